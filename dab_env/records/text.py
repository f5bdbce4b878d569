"""From a file's bytes to numbered rows of plain text."""

import math
import re
import unicodedata
from typing import NamedTuple

import charset_normalizer

from dab_env.errors import FormatError
from dab_env.notation import DASHES

_ENCODINGS = {"utf_32": 0, "utf_16": 1, "utf_8": 2, "cp1252": 3, "utf_16_le": 4, "utf_16_be": 4}
"""By rank. Nearly any bytes can be read as UTF-16 with no byte-order mark, so that is last."""
_DOCUMENTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"%PDF")
_LINE_ENDS = ("\r\r\n", "\r\n", "\r", "\u2028", "\u2029", "\x85")
_PLAIN = str.maketrans(
    {
        **dict.fromkeys(DASHES + "\u00ad\u2043\u2e3a\u2e3b\ufe58", "-"),
        **dict.fromkeys("“”„«»", '"'),
        **dict.fromkeys("‘’‚", "'"),
        **dict.fromkeys("\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\x1a"),
    }
)
# What is left of a dash once a spreadsheet has taken UTF-8 for Windows-1252 and saved it again.
_GARBLED_DASH = re.compile("|".join(dash.encode().decode("cp1252") for dash in "–—−"))


class Row(NamedTuple):
    """One line of the file. Its number counts from 1, as an editor shows it."""

    number: int
    text: str
    """With one kind of dash, quote, space and digit, and nothing invisible."""
    original: str = ""


def decode(data: bytes) -> str:
    """The text of a file in any encoding that the manual lists."""
    if data.startswith(_DOCUMENTS):
        raise FormatError("this is a workbook or a document: save it as CSV or as plain text")
    # The library ranks by how much a reading looks like prose, which moves and boards do not.
    matches = charset_normalizer.from_bytes(data, cp_isolation=[*_ENCODINGS], threshold=math.inf)
    readings = [match for match in matches if "\0" not in str(match)]
    if not readings:
        raise FormatError("this is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8")
    return str(min(readings, key=lambda match: _ENCODINGS[match.encoding]))


def unify_line_ends(text: str) -> str:
    """`text` with a plain newline for every kind of line end."""
    for line_end in _LINE_ENDS:
        text = text.replace(line_end, "\n")
    return text


def rows_of(text: str, first: int = 1) -> list[Row]:
    """The text's rows, blank ones too, numbered from `first`."""
    plain = unicodedata.normalize("NFKC", _GARBLED_DASH.sub("-", text)).translate(_PLAIN)
    pairs = zip(plain.split("\n"), text.split("\n"), strict=True)
    return [Row(number, *pair) for number, pair in enumerate(pairs, first)]


def unpadded(text: str) -> str:
    """A row without the empty cells and the quotes that a spreadsheet adds."""
    text = text.strip(" \t,;")
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1].replace('""', '"')
    return text


def fault(row: int, text: str) -> FormatError:
    """The error for one line of the file."""
    return FormatError(f"line {row}: {text}")
