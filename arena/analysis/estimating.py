"""The expert's estimates for the positions of a game that are not solved."""

from collections.abc import Callable, Mapping, Sequence

from dab_agents.expert import Assessment, Expert
from dab_arena.analysis.findings import Estimated, Exact
from dab_env.game import Game
from dab_env.rules import win_shares

_MOST_SECONDS = 1.0
_LEAST_SECONDS = 0.01


def estimate(
    positions: Sequence[Game],
    exact: Mapping[int, Exact],
    seconds: float,
    progress: Callable[[str], object],
) -> dict[int, Estimated]:
    """By the number of moves played. An unfinished game's last position gets half of the time."""
    *earlier, last = positions
    unsolved = [played for played in range(len(earlier)) if played not in exact]
    estimates: dict[int, Estimated] = {}
    if not last.over and not (len(earlier) in exact and exact[len(earlier)].line_margins):
        progress("Estimating every line of the last position")
        seconds /= 2 if unsolved else 1
        lines = last.legal_moves()
        assessment = _expert_for(seconds / 2, 1).assess(last)
        quick_expert = _expert_for(seconds / 2, len(lines) * (last.players - 1))
        estimates[len(earlier)] = _estimate_lines(lines, assessment, last, quick_expert)
    if unsolved:
        expert, moves = _expert_for(seconds, len(unsolved)), last.moves
        for played in reversed(unsolved):
            game = positions[played]
            progress(f"Estimating the position with {game.lines_left} lines left")
            estimates[played] = _estimate_lines([moves[played]], expert.assess(game), game, expert)
    return estimates


def _expert_for(seconds: float, positions: int) -> Expert:
    return Expert(seed=0, seconds=min(max(seconds / positions, _LEAST_SECONDS), _MOST_SECONDS))


def _estimate_lines(
    lines: list[int], assessment: Assessment, game: Game, expert: Expert
) -> Estimated:
    skipped = (line for line in lines if line not in assessment.line_chances)
    chances = assessment.line_chances | {
        line: _win_probability_after(expert, game, line) for line in skipped
    }
    return Estimated(assessment.win_chance, assessment.line, chances)


def _win_probability_after(expert: Expert, game: Game, line: int) -> float:
    """The mover's chance after a line that the search skipped as forced, equal or hopeless."""
    seat, game = game.to_move, game.copy()
    game.play(line)
    # An assessment gives only the mover's chance, so with three or more play round to `seat`.
    while game.players > 2 and game.to_move != seat and not game.over:
        game.play(expert.choose(game))
    if game.over:
        return float(win_shares(game.scores)[seat])
    chance = expert.assess(game).win_chance
    return chance if game.to_move == seat else 1 - chance
