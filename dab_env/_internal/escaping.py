"""Escapes users' text, so that a terminal or a shell cannot take it for a command."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")
_JOINERS = "\u200c\u200d"  # These are invisible, but part of Persian names and of many emoji.


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(
        character if character.isprintable() or character in _JOINERS else ascii(character)[1:-1]
        for character in text
    )


def shell_command(words: Iterable[str]) -> str:
    """A command that the user can paste into this system's shell."""
    return " ".join(map(_quoted_for_windows if os.name == "nt" else shlex.quote, words))


def _quoted_for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # The space forces quotes, without which cmd would obey `&`, and PowerShell split at a comma.
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]
