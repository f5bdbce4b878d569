"""Sets up the standard streams so that any terminal can show any text."""

import codecs
import io
import os
import sys
import unicodedata

_PLAIN = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212─━", "-"),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    **{"×": "x", "±": "+/-", "≥": ">=", "≤": "<=", "≈": "~", "→": "->", "·": ".", "│": "|"},
}
_PLAIN_ERRORS = "dab_plain"


def _plain_stand_in(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    character = error.object[error.start]
    unaccented = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return _PLAIN.get(character) or unaccented or "?", error.start + 1


def _locale_is_ascii() -> bool:
    """Python writes UTF-8 in the C locale, although whoever chose it asked for ASCII."""
    if os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8"):
        return False
    chosen = os.environ.get("LC_ALL") or os.environ.get("LANG")
    return bool(sys.flags.utf8_mode) and chosen in ("C", "POSIX")


def prepare_streams() -> None:
    """Makes the standard streams take any text: output falls back on ASCII look-alikes."""
    codecs.register_error(_PLAIN_ERRORS, _plain_stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "ascii" if _locale_is_ascii() else None
            stream.reconfigure(encoding=encoding, errors=_PLAIN_ERRORS)
    if isinstance(sys.stdin, io.TextIOWrapper):
        encoding = "utf-8" if sys.stdin.encoding == "ascii" else None
        try:
            sys.stdin.reconfigure(encoding=encoding, errors="replace")
        except (io.UnsupportedOperation, ValueError):
            return  # It is closed, or has been read from already.
