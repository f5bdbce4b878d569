"""The names under which entrants are listed."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from dab_agents.names import Player, display_name, make_agent, parse_name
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
