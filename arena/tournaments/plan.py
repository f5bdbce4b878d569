"""A tournament's settings, and the line-ups, seatings, openings and seeds that they fix."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from dab_agents.external.protocol import check_seconds
from dab_agents.play import draw_openings
from dab_agents.rewards import load_reward
from dab_env._internal.jit import Array
from dab_env._internal.seeds import derive_each
from dab_env._internal.spelling import setting
from dab_env.batch import Batch
from dab_env.errors import SettingError, whole_number
from dab_env.game import Game
from dab_env.geometry import Size
from dab_env.positions import START_NAMES
from dab_env.rewards import Reward, RewardLike

MAX_NAMES = 32
MAX_NAMES_FACING_A_PANEL = 500
MAX_LINEUPS = 2000
MAX_SEATINGS = 4096
MAX_GAMES = 100_000_000
DEFAULT_GAMES = 200
DEFAULT_SEQUENTIAL_GAMES = 10_000
_LINES_FOR_EACH_OPENING_LINE = 12

Lineup: TypeAlias = tuple[int, ...]
"""The agents that play together, by their index in `Plan.agents`. One may repeat."""


@dataclass(frozen=True)
class Plan:
    """Everything that decides which games are played, and how they go."""

    names: tuple[str, ...]
    size: tuple[int, int]
    players: int
    games: int
    """For each line-up, in whole blocks; or with `payoffs`, for each seating."""
    seed: int
    opening: int
    gauntlet: bool
    sequential: bool
    mistakes: bool
    seconds: float | None
    panel: tuple[str, ...]
    start: str | None
    reward: Reward
    payoffs: bool
    """Whether every seating is played. Each order of play is then a line-up of its own."""
    shares_openings: bool = True
    """Whether every line-up gets the same openings. False only in a journal of version 1."""

    @property
    def settings(self) -> dict[str, Any]:
        """What the user chose. The reward is given by its name."""
        chosen = {field.name: getattr(self, field.name) for field in fields(self)}
        del chosen["shares_openings"]
        return chosen | {"reward": self.reward.name}

    @functools.cached_property
    def agents(self) -> tuple[str, ...]:
        """The names, each once."""
        return tuple(dict.fromkeys(self.names + self.panel))

    @functools.cached_property
    def lineups(self) -> tuple[Lineup, ...]:
        """Who meets whom. An agent meets only itself if there is nobody else."""
        if self.payoffs:
            seatings = itertools.product(range(len(self.agents)), repeat=self.players)
            return tuple(seating for seating in seatings if seating == min(rotations(seating)))
        entries = [self.agents.index(name) for name in self.names]
        groups: Iterable[Sequence[int]] = itertools.combinations(entries, self.players)
        if self.gauntlet or self.panel:
            panel = [self.agents.index(name) for name in self.panel]
            pairs = itertools.product(*((entries, panel) if panel else (entries[:1], entries[1:])))
            groups = ([one, *[other] * (self.players - 1)] for one, other in pairs)
        lineups = tuple(dict.fromkeys(tuple(sorted(group)) for group in groups))
        return tuple(lineup for lineup in lineups if len(set(lineup)) > 1) or lineups

    @property
    def blocks(self) -> int:
        """How many blocks each line-up plays. A block has a game for each rotation of seats."""
        return self.games if self.payoffs else self.games // self.players

    def first_position(self) -> Game:
        """Where every game begins, before its opening."""
        return Game(self.size, self.players, start=self.start)

    def new_batch(self, games: int) -> Batch:
        """That many games in the first position."""
        return Batch.of(self.first_position()).take(np.zeros(games, np.int64))

    def orders(self, lineup: int) -> Array:
        """By order of play, rotation and seat: who sits there, as an index into the line-up.

        A block rotates one order of play through the seats. Successive blocks use the different
        orders in turn, since it matters who moves after whom.
        """
        if self.payoffs:
            return np.array([rotations(tuple(range(self.players)))])
        return _rotated_orders(self.lineups[lineup])

    def members(self, lineup: int, first_block: int, blocks: int) -> Array:
        """By game and seat of some blocks: who sits there, as an index into the line-up."""
        orders = self.orders(lineup)
        chosen: Array = orders[np.arange(first_block, first_block + blocks) % len(orders)]
        return chosen.reshape(-1, self.players)

    def seating(self, lineup: int, first_block: int, blocks: int) -> Array:
        """By game and seat of some blocks: the agent that sits there."""
        return np.take(self.lineups[lineup], self.members(lineup, first_block, blocks))

    def open_blocks(self, lineup: int, first_block: int, blocks: int) -> tuple[Batch, Array]:
        """Some blocks' games after their openings, and a seed for each game and move number."""
        batch = self.new_batch(blocks * self.players)
        block, rotation = np.divmod(
            first_block * self.players + np.arange(len(batch)), self.players
        )

        def block_seeds(lineup: int) -> Array:
            root = np.random.SeedSequence([lineup, self.seed]).generate_state(1, np.uint64)
            return derive_each(root, block)

        opening_seeds = derive_each(block_seeds(0 if self.shares_openings else lineup), 0)
        draw_openings(batch, self.opening, opening_seeds)
        game_seeds = derive_each(block_seeds(lineup), 1 + rotation)
        return batch, derive_each(game_seeds[:, None], np.arange(batch.line_count))


def rotations(order: tuple[int, ...]) -> list[tuple[int, ...]]:
    """One order of play, with each of its members first in turn."""
    return [order[turn:] + order[:turn] for turn in range(len(order))]


@functools.lru_cache(MAX_LINEUPS)
def _rotated_orders(lineup: Lineup) -> Array:
    members_by_order: dict[Lineup, tuple[int, ...]] = {}
    for members in itertools.permutations(range(len(lineup))):
        order = tuple(lineup[member] for member in members)
        if order == min(rotations(order)):
            members_by_order.setdefault(order, members)
    return np.array([rotations(members) for _, members in sorted(members_by_order.items())])


def make_plan(
    names: Sequence[str],
    size: Size,
    players: int = 2,
    games: int | None = None,
    seed: int = 0,
    opening: int | None = None,
    gauntlet: bool = False,
    sequential: bool = False,
    mistakes: bool = False,
    seconds: float | None = None,
    panel: Sequence[str] = (),
    start: str | Game | None = None,
    reward: RewardLike = "win",
    payoffs: bool = False,
) -> Plan:
    """Checks the settings, and fills in those that are None."""
    first = Game(size, players, start=start)
    if first.over:
        raise SettingError("start is a finished game: leave at least one line undrawn")
    named = [name for name in START_NAMES if str(start).strip().lower() == name]
    start, players = named[0] if named else first.start, first.players
    if payoffs:
        _check_payoffs(names, players, bool(panel or gauntlet or sequential))
    else:
        _check_names(names, panel, players, gauntlet)
    if games is None:
        games = DEFAULT_SEQUENTIAL_GAMES if sequential else DEFAULT_GAMES
    games = whole_number("games", games, 1, MAX_GAMES)
    if opening is None:
        # A position that the user gave is played as it is, with no random opening.
        opening = 0 if start and not named else first.lines_left // _LINES_FOR_EACH_OPENING_LINE
    plan = Plan(
        names=tuple(names),
        size=first.size,
        players=players,
        games=games if payoffs else math.ceil(games / players) * players,
        seed=whole_number("seed", seed, 0),
        opening=whole_number("opening", opening, 0, first.lines_left // 2),
        gauntlet=bool(gauntlet),
        sequential=bool(sequential),
        mistakes=bool(mistakes),
        seconds=None if seconds is None else check_seconds("seconds", seconds),
        panel=tuple(panel),
        start=start,
        reward=load_reward(reward),
        payoffs=bool(payoffs),
    )
    plan.reward.check(plan.size, players)
    if len(plan.lineups) > MAX_LINEUPS:
        raise SettingError(
            f"that makes {len(plan.lineups):,} line-ups, and the limit is {MAX_LINEUPS:,}: "
            "enter fewer agents, or play a gauntlet"
        )
    if sequential and (len(plan.agents), len(plan.lineups)) != (2, 1):
        raise SettingError("a sequential test compares two agents: give two, in one line-up")
    if mistakes and players != 2:
        raise SettingError("mistakes can be solved only for two players: go without them")
    if mistakes and not plan.reward.is_win:
        raise SettingError(
            f"the solver counts mistakes in the ordinary game, and not under the reward "
            f"{plan.reward.name}: leave out {setting('mistakes')}"
        )
    return plan


def _check_payoffs(names: Sequence[str], players: int, has_other_schedule: bool) -> None:
    if has_other_schedule:
        others = ", ".join(map(setting, ("gauntlet", "panel", "sequential")))
        raise SettingError(f"a payoff table plays every seating in full: leave out {others}")
    if not names or len(set(names)) < len(names):
        raise SettingError("name each agent of a payoff table once: it takes every seat in turn")
    if len(names) > MAX_NAMES or len(names) ** players > MAX_SEATINGS:
        raise SettingError(
            f"a payoff table takes at most {MAX_NAMES} agents and {MAX_SEATINGS:,} seatings, and "
            f"{len(names)} agents make {len(names) ** players:,}: enter fewer"
        )


def _check_names(names: Sequence[str], panel: Sequence[str], players: int, gauntlet: bool) -> None:
    if panel and gauntlet:
        raise SettingError("a gauntlet is one agent against a panel: ask for one or the other")
    if len(panel) > MAX_NAMES:
        raise SettingError(f"a panel takes at most {MAX_NAMES} agents, not {len(panel)}")
    if len(names) > (MAX_NAMES_FACING_A_PANEL if panel else MAX_NAMES):
        raise SettingError(
            f"a tournament takes at most {MAX_NAMES} agents, or {MAX_NAMES_FACING_A_PANEL} "
            f"against a panel, not {len(names)}"
        )
    if panel and not names:
        example = setting("panel", ["easy", "hard"])
        raise SettingError(f"name the agents to rate, and then the panel, such as {example}")
    if not panel and len(names) < (least := 2 if gauntlet else players):
        example = " ".join(["hard", *["medium"] * (least - 1)])
        raise SettingError(
            f"name at least {least} agents, not {len(names)}: a name may repeat, as in `{example}`"
        )
