"""From a file's bytes, in whatever encoding, to numbered rows of plain text."""

import codecs
import re
import unicodedata
from typing import NamedTuple

from dab_env.errors import FormatError
from dab_env.notation import DASHES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DOCUMENTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"%PDF")
_SAMPLE = 4096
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
_LINE_END = re.compile(r"\r*\n|[\r\u2028\u2029\x85]")


class Row(NamedTuple):
    """One line of the file. Its number counts from 1, as an editor shows it."""

    number: int
    text: str


class RowError(Exception):
    """A fault at one line of the file."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(f"line {row}: {fault}")


def decode(data: bytes) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, with or without a byte-order mark."""
    if data.startswith(_DOCUMENTS):
        raise FormatError("this is a workbook or a document: save it as CSV or as plain text")
    try:
        text = data.decode(_wide_encoding(data) or "utf-8")
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    if "\0" in text:
        raise FormatError("this is not text: give a game record or a list of moves")
    return text


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    sample = data[:_SAMPLE]
    for encoding, high_bytes in (("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return None


def unify_line_ends(text: str) -> str:
    """`text` with a plain newline for every kind of line end."""
    return _LINE_END.sub("\n", re.sub(r"\r\r\r+", lambda run: "\n" * len(run[0]), text))


def plain(text: str) -> str:
    """`text` with one kind of dash, quote, space and digit, and nothing invisible."""
    text = unicodedata.normalize("NFKC", _GARBLED_DASH.sub("-", text)).translate(_PLAIN)
    return re.sub(r"-{2,}", "-", re.sub(r" {2,}", " ", text))
