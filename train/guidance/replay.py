"""Labels that were costly to find are learnt more than once."""

from dab_env._internal.jit import Array
from dab_train.selfplay.samples import LABELLED, join_samples

REPLAY_SIZE = 32_768
REPLAY_FROM = 0.1
"""Labels are kept for replay if they cost this share of a game's budget."""


def costly_labels(samples: Array, label_nodes: int) -> Array:
    """The samples worth keeping."""
    is_costly = samples["nodes"] >= REPLAY_FROM * label_nodes
    kept: Array = samples[(samples["status"] == LABELLED) & is_costly]
    return kept


def with_labels(replay: Array, labels: list[Array]) -> Array:
    """A new replay buffer, in which these push out the oldest."""
    return join_samples([replay, *labels])[-REPLAY_SIZE:]
