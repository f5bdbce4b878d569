"""The agents inside an environment, from the names, objects and pools that a user gives."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dab_agents.agent import Agent
from dab_agents.envs.turns import NOT_COMPILED, Entry
from dab_agents.heuristic.simple import Easy, Medium, Random
from dab_agents.names import Player, display_name, make_agent
from dab_env._internal.jit import Array
from dab_env.errors import SettingError
from dab_env.geometry import MAX_PLAYERS, Size, check_players

Pool: TypeAlias = Player | Mapping[Any, float] | Sequence[tuple[Player, float]]
"""One opponent, or several with weights."""
OpponentChoice: TypeAlias = Pool | Sequence[Pool]
"""One pool for every other seat, or a pool for each."""

_LEVELS: dict[type[Agent], int] = {kind: kind.level for kind in (Random, Easy, Medium)}


class _Member(NamedTuple):
    agent: Agent
    is_ours: bool
    place: int
    threshold: float


def players_for(opponents: OpponentChoice, players: int | None) -> int:
    """`players`, or by default one more than the opponents, once they are known to fit."""
    count = len(_by_seat(opponents))
    if not 1 <= count < MAX_PLAYERS:
        raise SettingError(
            f"give 1 to {MAX_PLAYERS - 1} opponents, one a seat, not {count}: "
            'a pool has weights, as in {"easy": 1, "hard": 3}'
        )
    players = count + 1 if players is None else check_players(players)
    if count not in (1, players - 1):
        raise SettingError(
            f"{count} opponents do not fit {players} players: give one for each other seat, "
            'one for them all, or a pool with weights, as in {"easy": 1, "hard": 3}'
        )
    return players


class Opponents:
    """Every pool that a game still needs, end to end in `entries`, which `learners` point into."""

    def __init__(self, learners: Array, size: Size, players: int) -> None:
        self._learners, self._size, self._players = learners, size, players
        self._members: list[_Member] = []
        self.entries = Entry.zeros(0)
        self.given: list[OpponentChoice] = [()] * len(learners)
        """By game, what the user gave."""

    def agent(self, entry: int) -> Agent:
        """The agent of an entry."""
        return self._members[entry].agent

    def set(self, opponents: OpponentChoice, games: Sequence[int]) -> None:
        """Sets who plays in `games` from their next start. After an error nothing has changed."""
        players_for(opponents, self._players)
        with contextlib.ExitStack() as undo:
            pools = [self._pool(pool, undo) for pool in _by_seat(opponents)]
            undo.pop_all()
        firsts = np.cumsum([len(self._members), *map(len, pools[:-1])])
        self._members += [member for pool in pools for member in pool]
        self._learners["pools"][games, : self._players - 1] = firsts
        for game in games:
            self.given[game] = opponents
        self._drop_unused()
        rows = [
            (_LEVELS.get(type(member.agent), NOT_COMPILED), member.threshold)
            for member in self._members
        ]
        self.entries = np.array(rows, Entry.dtype)

    def close(self) -> None:
        """Closes the agents that were given by name. Objects belong to whoever gave them."""
        for entry, member in enumerate(self._members):
            if member.is_ours:
                self._members[entry] = member._replace(is_ours=False)
                member.agent.close()

    def _pool(self, pool: Pool, undo: contextlib.ExitStack) -> list[_Member]:
        weighted = _weighted(pool)
        sums = np.cumsum([weight for _, weight in weighted], dtype=float)
        members = []
        for place, (opponent, _) in enumerate(weighted):
            # Each choice gets a seed from the environment's. This one only builds the agent.
            agent, is_ours = make_agent(opponent, seed=0), isinstance(opponent, str)
            if is_ours:
                undo.callback(agent.close)
            agent.check(self._size, self._players)
            members.append(_Member(agent, is_ours, place, sums[place] / sums[-1]))
        return members

    def _drop_unused(self) -> None:
        """Lets go of pools that no game has or will draw on, so that self-play does not pile up."""
        pools, seated = (self._learners[key][:, : self._players - 1] for key in ("pools", "seated"))
        firsts = np.array([entry - each.place for entry, each in enumerate(self._members)])
        is_used = np.isin(firsts, np.union1d(pools, firsts[seated[~self._learners["ended"]]]))
        moved_to = np.maximum(np.cumsum(is_used) - 1, 0)
        pools[:], seated[:] = moved_to[pools], moved_to[seated]
        members, self._members = self._members, []
        for member, stays in zip(members, is_used, strict=True):
            if stays:
                self._members.append(member)
            elif member.is_ours:
                member.agent.close()


def _by_seat(opponents: Any) -> list[Pool]:
    return list(opponents) if _is_list(opponents) and not _are_pairs(opponents) else [opponents]


def _weighted(pool: Any) -> list[tuple[Player, float]]:
    if not (isinstance(pool, Mapping) or _are_pairs(pool)):
        return [(pool, 1)]
    weighted = list(pool.items() if isinstance(pool, Mapping) else pool)
    for opponent, weight in weighted:
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            name = display_name(opponent)
            raise SettingError(f"the weight of {name} must be 0 or more, not {weight!r}")
    if not any(weight for _, weight in weighted):
        raise SettingError("a pool needs an opponent with a weight above 0")
    return weighted


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _are_pairs(value: Any) -> bool:
    return (
        _is_list(value)
        and len(value) > 0
        and all(_is_list(pair) and len(pair) == 2 and not _is_list(pair[1]) for pair in value)
    )
