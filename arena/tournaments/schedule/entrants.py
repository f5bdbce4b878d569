"""Who has entered: their names, and an agent for each that one thread may use."""

import contextlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from dab_agents.agent import Agent
from dab_agents.external.base import ExternalAgent, Forfeit
from dab_agents.external.subprocess_agent import SubprocessAgent
from dab_agents.names import Player, build_agent, display_name, make_agent, parse_name, with_limits
from dab_agents.warm_up import warm_up
from dab_arena.tournaments.schedule.plan import Plan
from dab_env.errors import SettingError

Entrant: TypeAlias = Player | tuple[str, Player]
"""A player, or the name to list it under and a player."""


def name_entrants(
    entrants: Iterable[Entrant] | Mapping[str, Player],
) -> tuple[list[str], dict[str, Player]]:
    """The name of each entry, and the player behind each name."""
    if isinstance(entrants, str) or not isinstance(entrants, Iterable):
        raise SettingError(f'give a list of agents, such as ["hard", "medium"], not {entrants!r}')
    names: list[str] = []
    players: dict[str, Player] = {}
    for entrant in entrants.items() if isinstance(entrants, Mapping) else entrants:
        given, player = entrant if isinstance(entrant, tuple) else (None, entrant)
        if isinstance(player, str):
            player = display_name(player)
            parse_name(player)
        else:
            make_agent(player)  # refuses an object that cannot play
        name = stem = display_name(player) if given is None else str(given)
        count = 1
        while not _same(players.setdefault(name, player), player):
            if given is not None or isinstance(player, str):
                raise SettingError(f"two agents are called {name!r}: give each its own name")
            count += 1
            name = f"{stem} {count}"
        names.append(name)
    return names, players


def _same(first: Player, second: Player) -> bool:
    return first is second or (isinstance(first, str) and first == second)


class Roster:
    """Makes agents from names. The caller's own objects cannot be copied, so jobs take turns."""

    def __init__(self, plan: Plan, players: Mapping[str, Player], stack: contextlib.ExitStack):
        self._plan, self._stack = plan, stack
        self._players = [players[name] for name in plan.agents]
        self._turns = threading.Lock()
        self._external: list[ExternalAgent] = []

    def new_agents(self) -> Sequence[Agent]:
        """One job's agents, ready to be timed."""
        team = list(map(self._agent, self._players))
        for agent in team:
            agent.check(self._plan.size, self._plan.players)
        for agent in team:
            if isinstance(agent, ExternalAgent):
                self._external.append(agent)
                continue
            with contextlib.suppress(Forfeit):  # The referee will rule on it, in a real game.
                warm_up(agent, self._plan.size, self._plan.players)
        return team

    def turn(self, agent: int) -> contextlib.AbstractContextManager[object]:
        """To be held while an agent thinks."""
        return contextlib.nullcontext() if isinstance(self._players[agent], str) else self._turns

    def cancel(self) -> None:
        """Stops waiting for the programs that were started here."""
        for agent in self._external:
            if not any(agent is player for player in self._players):
                agent.cancel()

    def _agent(self, player: Player) -> Agent:
        if not isinstance(player, str):
            return make_agent(player)
        name = with_limits(parse_name(player), seconds=self._plan.seconds)
        seed = self._plan.seed
        if name.kind == "py":
            board = self._plan.size, self._plan.players
            return self._stack.enter_context(SubprocessAgent(*board, seed=seed, **name.arguments))
        return self._stack.enter_context(build_agent(name, seed))
