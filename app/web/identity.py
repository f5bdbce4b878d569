"""Room codes, seat tokens and people's names."""

import hashlib
import secrets
import unicodedata

from dab_app.web.refusal import Reason, Refusal

CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
"""No vowels, so a code spells no word, and no digits to mistake for letters."""
CODE_LENGTH = 6
NAME_LENGTH = 20
TOKEN_LENGTH = 32

_JOINERS = "\u200c\u200d"  # invisible, but part of Persian names and of many emoji


def new_code() -> str:
    """A random room code."""
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))


def normalize_code(typed: str) -> str:
    """A code without the case, spaces and punctuation that it was typed with."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed))).upper()


def new_token() -> str:
    """The secret that proves a browser's right to its seat."""
    return secrets.token_urlsafe(TOKEN_LENGTH * 3 // 4)


def hash_token(token: str) -> str:
    """What the server keeps of a token, so that a copy of the database opens no seat."""
    return hashlib.sha256(token.encode()).hexdigest()


def normalize_name(typed: str) -> str:
    """A name on one line, without characters that could disturb the text around it."""
    visible = (
        letter
        for letter in unicodedata.normalize("NFC", typed)
        if letter.isspace()
        or letter in _JOINERS
        or unicodedata.category(letter) not in ("Cc", "Cf", "Cs")
    )
    name = " ".join("".join(visible).split()).strip(_JOINERS + " ")
    if len(name) > NAME_LENGTH:
        raise Refusal(Reason.INVALID, f"A name can have at most {NAME_LENGTH} characters.")
    return name
