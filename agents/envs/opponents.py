"""The agents inside an environment, from the names and objects that a user gives."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from dab_agents.agent import Agent
from dab_agents.envs.turns import NOT_COMPILED
from dab_agents.external.python import Chooser, Guest
from dab_agents.heuristic.simple import Easy, Medium, Random
from dab_agents.names import make_agent
from dab_env.errors import SettingError
from dab_env.geometry import MAX_PLAYERS, Size, check_players

Opponent: TypeAlias = str | Chooser

_LEVELS: dict[type[Agent], int] = {kind: kind.level for kind in (Random, Easy, Medium)}


class Opponents:
    """One agent for each seat but the learner's, in the order that they follow it."""

    def __init__(
        self, opponents: Opponent | Sequence[Opponent], size: Size, players: int | None
    ) -> None:
        is_list = isinstance(opponents, Sequence) and not isinstance(opponents, str)
        given = list(opponents) if is_list else [opponents]  # type: ignore[arg-type]
        if not 1 <= len(given) < MAX_PLAYERS:
            raise SettingError(f"give 1 to {MAX_PLAYERS - 1} opponents, not {len(given)}")
        self.players = len(given) + 1 if players is None else check_players(players)
        if len(given) not in (1, self.players - 1):
            raise SettingError(
                f"{len(given)} opponents do not fit {self.players} players: "
                "give one for each other seat, or one for them all"
            )
        self._made: list[Agent] = []
        try:
            agents = [self._agent(opponent) for opponent in given]
            for agent in agents:
                agent.check(size, self.players)
        except BaseException:
            self.close()
            raise
        self.agents = agents * ((self.players - 1) // len(agents))
        self.levels = np.array([_LEVELS.get(type(agent), NOT_COMPILED) for agent in self.agents])

    def close(self) -> None:
        """Closes the agents that were given by name. Objects belong to whoever gave them."""
        while self._made:
            self._made.pop().close()

    def _agent(self, opponent: Any) -> Agent:
        if isinstance(opponent, Agent):
            return opponent
        if isinstance(opponent, str):
            # Each choice gets a seed from the environment's. This one only builds the agent.
            self._made.append(make_agent(opponent, seed=0))
            return self._made[-1]
        if callable(getattr(opponent, "choose", None)) and not isinstance(opponent, type):
            return Guest(opponent, type(opponent).__name__)
        raise SettingError(
            f"an opponent is an agent's name or an object with choose(game), not {opponent!r}"
        )
