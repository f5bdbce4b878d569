"""A tournament's settings, and the line-ups and seatings that follow from them."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dab_env._internal.jit import Array
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import Size, check_players, line_count, parse_size

MAX_NAMES = 32
MAX_LINEUPS = 2000
MAX_GAMES = 100_000_000
DEFAULT_GAMES = 200
DEFAULT_SEQUENTIAL_GAMES = 10_000
_LINES_FOR_EACH_OPENING_LINE = 12

Lineup: TypeAlias = tuple[int, ...]
"""The agents that play together, by their place in `Plan.agents`, in order. One may repeat."""


@dataclass(frozen=True)
class Plan:
    """Everything that decides which games are played, and how they go."""

    names: tuple[str, ...]
    size: tuple[int, int]
    players: int
    games: int
    """For each line-up: whole blocks, each of which has one game for every rotation of seats."""
    seed: int
    opening: int
    gauntlet: bool
    sequential: bool
    mistakes: bool
    seconds: float | None

    @functools.cached_property
    def agents(self) -> tuple[str, ...]:
        """The names, each once."""
        return tuple(dict.fromkeys(self.names))

    @functools.cached_property
    def lineups(self) -> tuple[Lineup, ...]:
        """Who meets whom. An agent meets only itself if there is nobody else."""
        entries = [self.agents.index(name) for name in self.names]
        groups: Iterable[Sequence[int]] = itertools.combinations(entries, self.players)
        if self.gauntlet:
            groups = ([entries[0], *[other] * (self.players - 1)] for other in entries[1:])
        lineups = tuple(dict.fromkeys(tuple(sorted(group)) for group in groups))
        return tuple(lineup for lineup in lineups if len(set(lineup)) > 1) or lineups

    @property
    def blocks(self) -> int:
        """How many blocks each line-up plays."""
        return self.games // self.players

    @property
    def line_count(self) -> int:
        """How many lines the board has."""
        return line_count(*self.size)

    def seating(self, lineup: int, first_block: int, blocks: int) -> Array:
        """The agent in each seat of each game of some blocks.

        A block rotates one order through the seats. Blocks take the different orders in turn, since
        it matters who moves after whom.
        """
        orders = _rotated_orders(self.lineups[lineup])
        chosen: Array = orders[np.arange(first_block, first_block + blocks) % len(orders)]
        return chosen.reshape(-1, self.players)


@functools.lru_cache(MAX_LINEUPS)
def _rotated_orders(lineup: Lineup) -> Array:
    def rotations(order: Lineup) -> list[Lineup]:
        return [order[turn:] + order[:turn] for turn in range(len(order))]

    orders = {min(rotations(order)) for order in itertools.permutations(lineup)}
    return np.array([rotations(order) for order in sorted(orders)])


def make_plan(
    names: Sequence[str],
    size: Size,
    players: int,
    games: int | None,
    seed: int,
    opening: int | None,
    gauntlet: bool,
    sequential: bool,
    mistakes: bool,
    seconds: float | None,
) -> Plan:
    """Checks the settings, and fills in those that are None."""
    board, players = parse_size(size), check_players(players)
    _check_names(names, players, gauntlet)
    if games is None:
        games = DEFAULT_SEQUENTIAL_GAMES if sequential else DEFAULT_GAMES
    if opening is None:
        opening = line_count(*board) // _LINES_FOR_EACH_OPENING_LINE
    plan = Plan(
        names=tuple(names),
        size=board,
        players=players,
        games=-(-whole_number("games", games, 1, MAX_GAMES) // players) * players,
        seed=whole_number("seed", seed, 0),
        opening=whole_number("opening", opening, 0, line_count(*board) // 2),
        gauntlet=bool(gauntlet),
        sequential=bool(sequential),
        mistakes=bool(mistakes),
        seconds=seconds,
    )
    if len(plan.lineups) > MAX_LINEUPS:
        raise SettingError(
            f"that makes {len(plan.lineups):,} line-ups, and the limit is {MAX_LINEUPS:,}: "
            "enter fewer agents, or play a gauntlet"
        )
    if sequential and (len(plan.agents), len(plan.lineups)) != (2, 1):
        raise SettingError("a sequential test compares two agents: give two, in one line-up")
    if mistakes and players != 2:
        raise SettingError("mistakes can be solved only for two players: go without them")
    return plan


def _check_names(names: Sequence[str], players: int, gauntlet: bool) -> None:
    if len(names) > MAX_NAMES:
        raise SettingError(f"a tournament takes at most {MAX_NAMES} agents, not {len(names)}")
    if len(names) < (least := 2 if gauntlet else players):
        example = " ".join(["hard", *["medium"] * (least - 1)])
        raise SettingError(
            f"name at least {least} agents, not {len(names)}: a name may repeat, as in `{example}`"
        )
