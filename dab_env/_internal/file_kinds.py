"""Tells whether a file is of a kind that this project writes, from its first and last bytes."""

import re
from pathlib import Path

ANIMATION = "a GIF animation"
BOARD_PICTURE = "an SVG picture"
CHECKPOINT = "a checkpoint"
DATA_SET = "a data set"
ONNX = "an exported network"
PLOT = "a plot"
RECORD = "a game's record"
STANDINGS = "a table of standings"

_SIGNATURES = {
    ANIMATION: rb"GIF8",
    BOARD_PICTURE: rb"<svg",
    CHECKPOINT: rb'.{8}\{"__metadata__".*dots-and-boxes checkpoint',
    DATA_SET: rb"PK.*exam_suite_version\.npy",
    ONNX: rb"\x08.*dots-and-boxes onnx",
    PLOT: rb"(\x89PNG|%PDF|<\?xml).*Matplotlib",
    RECORD: rb"dots-and-boxes record",
    STANDINGS: rb"(\xef\xbb\xbf)?agent,",
}
_END_BYTES = 2**16


def is_of_kind(path: Path, kind: str) -> bool:
    """`kind` is one of this module's constants, or else the `format` that a JSON file states."""
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, len(start)))
        end = file.read()
    signature = _SIGNATURES.get(kind) or rb'\{\s*"format": "%s"' % re.escape(kind).encode()
    return re.match(signature, start + end, re.DOTALL) is not None


def describe_kind(kind: str) -> str:
    """The kind, as words for a message."""
    return kind if kind in _SIGNATURES else f"a {kind} file"
