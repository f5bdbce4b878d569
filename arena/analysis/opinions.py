"""What an agent thinks of each position of a game."""

import contextlib
from dataclasses import dataclass

import numpy as np

from dab_agents.agent import Agent
from dab_agents.names import Player
from dab_agents.networks.evaluator import Evaluator
from dab_agents.pool import load_opponent
from dab_agents.search import MCTS
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.game import Game


@dataclass(frozen=True)
class Opinion:
    """An agent's view of one position."""

    line: int
    """The line that it draws."""
    policy: dict[int, float] | None
    """Each undrawn line's probability, if it is a network or a search."""
    values: list[float] | None
    """By seat, the expected share of first place, if it has a value head."""


def opinions(player: Player, game: Game) -> list[Opinion]:
    """An opinion of the position before each move, and of the last one unless the game is over."""
    count = len(game.moves) + (not game.over)
    positions = [Game(game.size, game.players, game.moves[:at], game.start) for at in range(count)]
    with contextlib.ExitStack() as stack:
        agent = load_opponent(player, game.size, game.players, stack)
        return [_opinion(agent, position) for position in positions]


def _opinion(agent: Agent, game: Game) -> Opinion:
    batch, thinker = Batch.of(game), getattr(agent, "chooser", agent)  # a `py:` name's own object
    line = agent.choose_batch(batch, seeds=[0]).item()
    policy: dict[int, float] | None = None
    values: Array | None = None
    if isinstance(thinker, MCTS):
        found = thinker.search(batch, seeds=[0])
        policy = {line: found.policy[0, line].item() for line in game.legal_moves()}
        values = found.values[0]
    elif isinstance(thinker, Evaluator):
        policy = thinker.policy(game)
        with contextlib.suppress(SettingError):  # It has no value head.
            values = thinker.evaluate(batch)[1][0]
    return Opinion(line, policy, None if values is None else np.roll(values, game.to_move).tolist())
