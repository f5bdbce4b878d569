"""What any network gives the trainer."""

from typing import NamedTuple

from torch import Tensor

ILLEGAL = -1e9
"""The logit of a move that does not exist. Finite, so that no product with it is NaN."""


class Prediction(NamedTuple):
    """One float32 row a position. Seats are counted from the mover."""

    log_policy: Tensor
    """Over the position's moves, padded with about ILLEGAL."""
    margins: Tensor | None
    """In BOX_UNITs, if the network predicts them."""
    win_logits: Tensor
