"""How a run fails through no mistake in its settings."""

from dab_env.errors import DabError


class DivergedError(DabError):
    """The loss stopped being finite. The run folder keeps its last good state."""

    def __init__(self) -> None:
        super().__init__(
            "the loss is no longer finite, so training stopped with the last good checkpoint "
            "kept: start from it with --init and a lower --learning-rate"
        )
