"""The entrants' names, and the agents that each job plays with."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from dab_agents.external.engine import ProgramAgent
from dab_agents.fingerprint import CHANGED
from dab_agents.names import Player, display_name, make_agent, parse_name
from dab_arena.tournaments.contestant import Conditions, Contestant
from dab_arena.tournaments.plan import Lineup, Plan
from dab_env.errors import SettingError

Entrant: TypeAlias = Player | tuple[str, Player]
"""A player, or the name to list it under and a player."""
Entrants: TypeAlias = Iterable[Entrant] | Mapping[str, Player]


def name_entrants(
    entrants: Entrants, earlier: Mapping[str, Player] | None = None
) -> tuple[list[str], dict[str, Player]]:
    """The name of each entry, and the player behind each name, the `earlier` ones included."""
    if isinstance(entrants, str) or not isinstance(entrants, Iterable):
        raise SettingError(f'give a list of agents, such as ["hard", "medium"], not {entrants!r}')
    names: list[str] = []
    players = dict(earlier or {})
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
    """Makes a team of agents for each job. The caller's own objects are shared by all teams."""

    def __init__(self, plan: Plan, players: Mapping[str, Player], stack: contextlib.ExitStack):
        self.plan, self._stack = plan, stack
        self.fingerprints: dict[str, str | None] = {}
        self._players = [players[name] for name in plan.agents]
        self._teams: list[Team] = []
        self.conditions = Conditions(plan.first_position(), plan.seed, plan.seconds)

    def new_team(self) -> "Team":
        """One job's agents. Making the first team checks every entrant."""
        team = self._stack.enter_context(contextlib.closing(Team(self)))
        if not self._teams:
            for index in range(len(self._players)):
                team.load((index,))
        team.load()
        self._teams.append(team)
        return team

    def cancel(self) -> None:
        """From any thread: stops waiting for the programs that were started here."""
        for team in self._teams:
            for each in team.agents.copy().values():
                if isinstance(each.agent, ProgramAgent) and each.is_named:
                    each.agent.cancel()

    def make(self, index: int, cleanup: contextlib.ExitStack) -> Contestant:
        """Loads an agent, and warns if it has changed since it was last loaded."""
        contestant = Contestant(self._players[index], self.conditions, cleanup)
        name, found = self.plan.agents[index], contestant.fingerprint
        if self.fingerprints.setdefault(name, found) != found:
            warnings.warn(f"{name} {CHANGED}", stacklevel=1)
        return contestant


class Team:
    """One job's agents. To spare memory, it holds only one at a time of those that face a panel."""

    def __init__(self, roster: Roster) -> None:
        self._roster, plan = roster, roster.plan
        self._always_loaded = [plan.agents.index(name) for name in plan.panel or plan.agents]
        self._cleanups: dict[int, contextlib.ExitStack] = defaultdict(contextlib.ExitStack)
        self.agents: dict[int, Contestant] = {}

    def load(self, lineup: Lineup = ()) -> None:
        """Loads the agents of `lineup`, and closes those that are no longer needed."""
        wanted = [*self._always_loaded, *lineup]
        for index in self.agents.keys() - wanted:
            del self.agents[index]
            self._cleanups.pop(index).close()
        for index in wanted:
            if index not in self.agents:
                self.agents[index] = self._roster.make(index, self._cleanups[index])

    def close(self) -> None:
        """Closes every agent, even if closing one raises an error."""
        with contextlib.ExitStack() as stack:
            for cleanup in self._cleanups.values():
                stack.push(cleanup)
