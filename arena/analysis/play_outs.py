"""Tests whether a move mattered, by playing games on from it and from another line."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.hard import Hard
from dab_agents.play import play_to_end
from dab_agents.ppo import PPOAgent
from dab_agents.solver import OutOfBudget
from dab_arena.analysis.findings import EquilibriumShares, PlayOuts
from dab_arena.estimates import estimate_rate
from dab_env._internal.jit import Array
from dab_env._internal.seeds import draw_seeds
from dab_env.batch import Batch
from dab_env.game import Game

_GAMES_A_ROUND = 16  # for each line and style
_MOST_ROUNDS = 8
_LEAST_CHANGE = 0.1
"""More rounds are played only while a seat's share of the wins differs by this much."""
_LEAST_SEPARATION = 0.05
"""The gap needed between two 95% intervals, since many moves are tested after every round."""
_LARGE_LOSS = 0.4
"""A mean loss of this much is a mistake even if some styles of play do not show it."""
_HOPELESS = 0.1
"""A mover who wins less often than this can only decide the game between the others."""
_SECONDS_A_LINE = {2: 2.5e-6, 3: 1e-6, 4: 1e-6}
"""By players, the work of a trial move for each undrawn line. Two have a larger network."""


class Trials:
    """Plays trial games in several styles, until `seconds` of work are spent."""

    def __init__(self, players: int, seconds: float) -> None:
        self._seconds = seconds
        # One style of play has blind spots that would pass for mistakes, so there are several.
        self._styles: list[Agent] = [PPOAgent(temperature=0.5), PPOAgent(temperature=1)]
        self._strong_mover = PPOAgent()
        if players > 2:  # Hard only plans endings, and with two players those are solved.
            self._styles.append(Hard())

    def compare(
        self, game: Game, played: int, other: int, equilibrium: EquilibriumShares | None = None
    ) -> PlayOuts | None:
        """The games that show `played` to cost the mover or to favour a rival, or else None."""
        rng, mover, lines = np.random.default_rng([played, other]), game.to_move, [played, other]
        exact_losses = []
        if equilibrium:
            exact_losses = [equilibrium.line_shares[other] - equilibrium.line_shares[played]]
        wins = np.zeros((len(lines), len(self._styles), game.players))
        for games in range(_GAMES_A_ROUND, _GAMES_A_ROUND * _MOST_ROUNDS + 1, _GAMES_A_ROUND):
            wins += self._play_round(game, lines, rng)
            after_played, after_other = (wins.mean(axis=1) / games).tolist()
            evidence = partial(PlayOuts, games * len(self._styles), after_played, after_other)
            is_more = np.vectorize(partial(_is_clearly_more, games))
            rose, fell = is_more(wins[0], wins[1]), is_more(wins[1], wins[0])  # by style and seat
            changes = (wins[0] - wins[1]) / games

            losses = -changes[:, mover]
            is_large = np.mean([*losses, *exact_losses]) >= _LARGE_LOSS
            is_large &= losses.min() > -_LEAST_CHANGE and losses.max() >= _LARGE_LOSS
            if fell[:, mover].all() or (is_large and fell[:, mover].any()):
                return evidence(mover)
            is_undecided = is_large or losses.min() >= _LEAST_CHANGE

            if game.players > 2 and max(after_played[mover], after_other[mover]) < _HOPELESS:
                for rival in np.delete(range(game.players), mover).tolist():
                    if rose[:, rival].all():
                        return evidence(rival)
                    is_undecided |= changes[:, rival].min() >= _LEAST_CHANGE
            if not is_undecided:
                break
        return None

    def _play_round(self, game: Game, lines: Sequence[int], rng: np.random.Generator) -> Array:
        """Wins by line, style and seat."""
        if self._seconds <= 0:
            raise OutOfBudget("the work for trial games is spent")
        styles = len(self._styles)
        batch = Batch.of(game).take([0] * len(lines) * styles * _GAMES_A_ROUND)
        batch.step(np.repeat(lines, styles * _GAMES_A_ROUND))
        self._seconds -= len(batch) * _SECONDS_A_LINE[game.players] * game.lines_left**2 / 2
        agents = [*self._styles, self._strong_mover]
        style_of_game = np.arange(len(batch)) % styles
        seating = np.repeat(style_of_game[:, None], game.players, axis=1)
        if game.players > 2:  # A good line may need a follow-up that Hard would not find.
            seating[:, game.to_move] = agents.index(self._strong_mover)
        seeds = draw_seeds(rng, len(batch) * game.line_count).reshape(len(batch), -1)
        play_to_end(batch, [agent.choose_batch for agent in agents], seating, seeds)
        wins: Array = batch.win_shares().reshape(len(lines), -1, styles, game.players).sum(axis=1)
        return wins


def _is_clearly_more(games: int, wins: float, other_wins: float) -> bool:
    higher, lower = (estimate_rate(count, games) for count in (wins, other_wins))
    return higher.low - lower.high >= _LEAST_SEPARATION
