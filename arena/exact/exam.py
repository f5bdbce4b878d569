"""An agent's lines in the suite's positions, marked against their exact values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dab_agents.names import Player
from dab_agents.solver.solver import DRAWN
from dab_arena.estimates import Z_SCORE, Estimate, estimate_rate
from dab_arena.exact.candidate import Candidate, Progress, load_candidates
from dab_arena.exact.marks import ExamResult, Marks, WrongAnswer
from dab_arena.exact.suite import SKILLS, VERSION, Suite, check_two_players, load_suite
from dab_arena.tournaments.contestant import Conditions
from dab_arena.tournaments.mistakes import PHASES
from dab_arena.tournaments.played import NO_MOVE
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds, generator
from dab_env.errors import whole_number
from dab_env.game import Game
from dab_env.geometry import Size, parse_size

WORST_KEPT = 50
_MOST_EARLY_FORFEITS = 10
"""An agent that forfeits this many positions before it answers one is not asked the rest."""


def exam(
    agent: Player,
    size: Size = 5,
    players: int = 2,
    *,
    seed: int = 0,
    positions: int | None = None,
    seconds: float | None = None,
    progress: Progress | None = None,
) -> ExamResult:
    """Asks an agent for its line in each solved position of a board's suite, and marks it.

    `positions` asks only the first so many. `seconds` is the time a move, as in a tournament.
    """
    return sit_exam([agent], size, players, seed, positions, seconds, progress)[0].result()


def sit_exam(
    agents: Sequence[Player],
    size: Size,
    players: int,
    seed: int,
    positions: int | None = None,
    seconds: float | None = None,
    progress: Progress | None = None,
) -> list["MarkSheet"]:
    """`exam` for several agents, all of which are loaded before any is asked."""
    check_two_players(players)
    suite = load_suite(parse_size(size))
    count = len(suite.moves)
    if positions is not None:
        count = min(count, whole_number("positions", positions, 1))
    conditions = Conditions(Game(suite.size), seed, seconds)
    with load_candidates(agents, conditions, progress, len(agents) * count) as candidates:
        return [MarkSheet(candidate, suite, count, seed) for candidate in candidates]


class MarkSheet:
    """Asks an agent about a suite's first `count` positions, and compares with the exact values."""

    def __init__(self, candidate: Candidate, suite: Suite, count: int, seed: int) -> None:
        self._name, self._suite, self._seed = candidate.name, suite, seed
        batch, places, seeds = suite.batch(), np.arange(count), draw_seeds(generator(seed), count)
        self._lines, self.forfeits = np.full(count, NO_MOVE), Counter[str]()
        for games in np.split(places, [_MOST_EARLY_FORFEITS]):
            if self.forfeits.total() == _MOST_EARLY_FORFEITS and len(games):
                reason = f"was not asked, having forfeited the first {_MOST_EARLY_FORFEITS}"
                self.forfeits[reason] = len(games)
                break
            for group, answers, forfeits in candidate.answers(batch, games, seeds):
                self._lines[group] = answers
                self.forfeits.update(forfeit.reason for forfeit in forfeits)

        values, movers = suite.line_values[places], batch.to_move[places]
        lead = batch.scores[places, movers] - batch.scores[places, 1 - movers]
        best = values.max(axis=1)
        worst = values.min(axis=1, where=values != DRAWN, initial=-DRAWN)
        chosen = np.where(self._lines == NO_MOVE, worst, values[places, self._lines])
        self.boxes_lost = (best - chosen) // 2  # A box that changes hands moves the margin by 2.
        self._win_at_stake = (lead + best > 0) & (lead + worst <= 0)
        self._gave_away = self._win_at_stake & (lead + chosen <= 0)

    def result(self) -> ExamResult:
        """The marks in all, by phase and by skill, with the costliest lines."""
        order = np.lexsort((-self.boxes_lost, ~self._gave_away))
        wrong = order[(self.boxes_lost[order] > 0) & (self._lines[order] != NO_MOVE)]
        return ExamResult(
            **vars(self._marks(np.ones(len(self._lines), bool))),
            agent=self._name,
            size=self._suite.size,
            suite_version=VERSION,
            suite_positions=len(self._suite.moves),
            seed=int(self._seed),
            by_phase=self._marks_by(PHASES, self._suite.phases),
            by_skill=self._marks_by(SKILLS, self._suite.skills),
            forfeits=dict(self.forfeits.most_common()),
            worst=list(map(self._wrong_answer, wrong[:WORST_KEPT].tolist())),
        )

    def _marks(self, chosen: Array) -> Marks:
        lost, won = self.boxes_lost[chosen], int(self._win_at_stake[chosen].sum())
        kept = won - int(self._gave_away[chosen].sum())
        mean, spread = float(lost.mean()), Z_SCORE * float(lost.std()) / len(lost) ** 0.5
        return Marks(
            positions=len(lost),
            optimal_rate=estimate_rate(int((lost == 0).sum()), len(lost)),
            won_positions=won,
            win_kept_rate=estimate_rate(kept, won) if won else None,
            boxes_lost=Estimate(mean, max(mean - spread, 0.0), mean + spread),
        )

    def _marks_by(self, names: tuple[str, ...], labels: Array) -> dict[str, Marks]:
        labels = labels[: len(self._lines)]
        return {name: self._marks(labels == name) for name in names if name in labels}

    def _wrong_answer(self, place: int) -> WrongAnswer:
        suite, values = self._suite, self._suite.line_values[place]
        return WrongAnswer(
            position=place,
            moves=suite.moves[place, : suite.drawn[place]].tolist(),
            line=int(self._lines[place]),
            best_lines=np.flatnonzero(values == values.max()).tolist(),
            boxes_lost=int(self.boxes_lost[place]),
            gave_away_win=bool(self._gave_away[place]),
            phase=str(suite.phases[place]),
            skill=str(suite.skills[place]) or None,
        )
