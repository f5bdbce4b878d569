"""An agent that is asked about given positions, with a tournament's time limits and forfeits."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from dab_agents.external.protocol import check_seconds
from dab_agents.names import Player
from dab_arena.tournaments.contestant import Conditions, Contestant
from dab_arena.tournaments.entrants import name_entrants
from dab_arena.tournaments.played import Forfeited
from dab_arena.tournaments.workers import BatchSizer
from dab_env._internal.jit import Array
from dab_env._internal.progress import notebook_progress
from dab_env.batch import MAX_GAMES, Batch
from dab_env.errors import whole_number

Progress: TypeAlias = Callable[[int, int | None], None]
"""Called with the number of positions done, and the total if it is known."""


class Candidate:
    """Asks an agent about many positions, a few at a time if it is slow."""

    def __init__(self, name: str, contestant: Contestant, on_asked: Callable[[], None]) -> None:
        self.name, self._contestant, self._on_asked = name, contestant, on_asked
        self.asked = 0
        self._sizer = BatchSizer(MAX_GAMES)

    def answers(
        self, batch: Batch, games: Array, seeds: Array
    ) -> Iterator[tuple[Array, Array, list[Forfeited]]]:
        """Yields `games` a group at a time, with lines and forfeits. `seeds` covers the batch."""
        while len(group := games[: self._sizer.size]):
            games = games[len(group) :]
            forfeits: list[Forfeited] = []
            with self._sizer.timing(len(group)):
                lines = self._contestant.lines(batch, group, seeds[group], forfeits)
            self.asked += len(group)
            self._on_asked()
            yield group, lines, forfeits


@contextlib.contextmanager
def load_candidates(
    agents: Sequence[Player], conditions: Conditions, progress: Progress | None, total: int | None
) -> Iterator[list[Candidate]]:
    """Loads and checks every agent. Those that were given by name are closed afterwards."""
    whole_number("seed", conditions.seed, 0)
    if conditions.seconds is not None:
        check_seconds("seconds", conditions.seconds)
    candidates: list[Candidate] = []

    def report_progress() -> None:
        report(sum(candidate.asked for candidate in candidates), total)

    with contextlib.ExitStack() as stack:
        report = stack.enter_context(notebook_progress("Positions", progress))
        for name, player in name_entrants(agents)[1].items():
            contestant = Contestant(player, conditions, stack)
            candidates.append(Candidate(name, contestant, report_progress))
        yield candidates
