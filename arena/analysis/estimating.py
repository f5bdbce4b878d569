"""Estimates for the positions of a game that are not solved.

The expert gives each position a chance and a best line. That is too rough to call a move a
mistake, so the moves that differ from its line are then tested by play-outs.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dab_agents.expert import Assessment, Expert
from dab_agents.heuristic.hard import Hard
from dab_agents.ppo import PPOAgent
from dab_agents.solver import OutOfBudget
from dab_arena.analysis.findings import Estimated, MoveReview
from dab_arena.analysis.play_outs import Trials
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.game import Game

_NODES_A_SECOND = 2_000_000
_FEWEST_NODES, _MOST_NODES = 2_000, 2_000_000  # for one position
_EXPERTS_SHARE = 0.3
"""The expert's part of the work on the moves. The play-outs get the rest."""
_WORTH_TESTING, _DOUBTFUL = 0.02, 0.15
"""Lines are compared by play-outs if they seem to differ by the first. If the work runs out
before a pair that differs by the second, the analysis counts as cut short."""
_network, _hard = functools.cache(PPOAgent), functools.cache(Hard)


def estimate_position(game: Game, seconds: float) -> Estimated:
    """An estimate for every line of one position."""
    lines, assessment = game.legal_moves(), _expert_for(seconds / 2, 1).assess(game)
    return _estimate_lines(game, lines, assessment, _expert_for(seconds / 2, len(lines)))


def estimate_moves(
    positions: Sequence[Game],
    moves: Sequence[MoveReview],
    first_judged: int,
    seconds: float,
    progress: Callable[[str], object],
) -> list[MoveReview]:
    """The moves with their estimates. Those from number `first_judged` on are also tested."""
    expert, estimated = _expert_for(_EXPERTS_SHARE * seconds, len(moves)), {}
    for move in reversed(moves):
        game = positions[move.number - 1]
        progress(f"Estimating the position with {game.lines_left} lines left")
        estimate = _estimate_lines(game, [move.line], expert.assess(game), expert)
        estimated[move.number] = replace(move, estimate=estimate)

    progress("Playing games on from the doubtful moves")
    doubts = [
        (doubt, number, other)
        for number, move in estimated.items()
        if number >= first_judged
        for doubt, other in _doubts(positions[number - 1], move)
        if doubt >= _WORTH_TESTING
    ]
    trials = Trials(positions[0].players, (1 - _EXPERTS_SHARE) * seconds)
    for doubt, number, other in sorted(doubts, reverse=True):
        move = estimated[number]
        if move.chance_thrown_away:
            continue
        try:
            estimated[number] = _tested(positions[number - 1], move, other, trials)
        except OutOfBudget:
            if doubt >= _DOUBTFUL:
                estimated[number] = replace(move, is_untested=True)
    return list(estimated.values())


def _expert_for(seconds: float, positions: int) -> Expert:
    nodes = int(seconds * _NODES_A_SECOND / positions)
    return Expert(seed=0, nodes=min(max(nodes, _FEWEST_NODES), _MOST_NODES))


def _estimate_lines(
    game: Game, lines: list[int], assessment: Assessment, expert: Expert
) -> Estimated:
    """Adds to an assessment those of `lines` that it skipped as forced, equal or hopeless."""
    chances = dict(assessment.line_chances)
    for line in (line for line in lines if line not in chances):
        later = game.copy()
        later.play(line)
        # The expert gives only the mover's chance, which with two players settles the other's.
        if later.over or (game.players > 2 and later.to_move != game.to_move):
            chances[line] = float(_chances_after(game, [line])[0, game.to_move])
        else:
            chance = expert.assess(later).win_chance
            chances[line] = chance if later.to_move == game.to_move else 1 - chance
    return Estimated(assessment.win_chance, assessment.line, chances)


def _chances_after(game: Game, lines: list[int]) -> Array:
    """By line and seat, the network's estimate of the chance to win."""
    batch = Batch.of(game).take([0] * len(lines))
    batch.step(lines)
    from_mover = _network().evaluate(batch)[1]
    return np.array(list(map(np.roll, from_mover, batch.to_move)))


def _doubts(game: Game, move: MoveReview) -> Iterator[tuple[float, int]]:
    """Lines that might have been drawn instead, each with how much that may have mattered."""
    assert move.estimate
    # In a lost position the expert's line may be as large a gift, so other players' are tried too.
    others = {move.estimate.best_line}
    for agent in (_hard(), _network()):
        others.update(agent.choose_batch(Batch.of(game), seeds=[0]).tolist())
    if move.equilibrium and move.line not in move.equilibrium.best_lines:
        others.add(max(move.equilibrium.best_lines, key=_network().policy(game).__getitem__))
    for other in others - {move.line}:
        after_played, after_other = _chances_after(game, [move.line, other])
        loss = after_other[move.seat] - after_played[move.seat]
        if move.equilibrium:
            shares = move.equilibrium.line_shares
            loss = max(loss, shares[other] - shares[move.line])
        # A gift counts for less, so that moves which lose the mover's own chance are tested first.
        gift = (after_played - after_other).max() * (1 - after_played[move.seat])
        yield max(loss, gift / 3), other


def _tested(game: Game, move: MoveReview, other: int, trials: Trials) -> MoveReview:
    """The move, with what play-outs show about it beside `other`."""
    found = trials.compare(game, move.line, other, move.equilibrium)
    if found is None or (move.play_outs and found.seat != move.seat):
        return move
    better, worse = found.after_best[move.seat], found.after_played[move.seat]
    estimate = Estimated(better, other, {other: better, move.line: worse}, found)
    return replace(move, estimate=estimate)
