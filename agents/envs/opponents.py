"""The agents inside an environment, from the names and objects that a user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.envs.turns import NOT_COMPILED
from dab_agents.heuristic.simple import Easy, Medium, Random
from dab_agents.names import Player, make_agent
from dab_env.errors import SettingError
from dab_env.geometry import MAX_PLAYERS, Size, check_players

_LEVELS: dict[type[Agent], int] = {kind: kind.level for kind in (Random, Easy, Medium)}


class Opponents:
    """One agent for each seat but the learner's, in the order that they follow it."""

    def __init__(
        self, opponents: Player | Sequence[Player], size: Size, players: int | None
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
        # Each choice gets a seed from the environment's. This one only builds the agent.
        agent = make_agent(opponent, seed=0)
        if isinstance(opponent, str):
            self._made.append(agent)
        return agent
