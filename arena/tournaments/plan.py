"""A tournament's settings, and the line-ups, seatings, openings and seeds that they fix."""

import functools
import inspect
import itertools
import math
from collections.abc import Iterable, Sequence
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
from dab_env.rewards import RewardLike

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


class Plan:
    """Everything that decides which games are played, and how they go."""

    shares_openings = True
    """Whether every line-up gets the same openings. A journal of version 1 turns it off."""

    def __init__(
        self,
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
    ) -> None:
        """Checks the settings of `run_tournament`, and fills in those that are None."""
        self.first = first = Game(size, players, start=start)
        """Where every game begins, before its opening. It is shared, so never play in it."""
        if first.over:
            raise SettingError("start is a finished game: leave at least one line undrawn")
        self.size, self.players = first.size, first.players
        start_name = str(start).strip().lower()
        self.start = start_name if start_name in START_NAMES else first.start

        self.names, self.panel = list(names), list(panel)
        self.agents = list(dict.fromkeys([*names, *panel]))
        """The names, each once."""
        self.gauntlet, self.sequential = bool(gauntlet), bool(sequential)
        self.mistakes, self.payoffs = bool(mistakes), bool(payoffs)
        if payoffs:
            _check_payoffs(names, self.players, bool(panel or gauntlet or sequential))
        else:
            _check_names(names, panel, self.players, gauntlet)

        if games is None:
            games = DEFAULT_SEQUENTIAL_GAMES if sequential else DEFAULT_GAMES
        games = whole_number("games", games, 1, MAX_GAMES)
        self.blocks = games if payoffs else math.ceil(games / self.players)
        """How many blocks each line-up plays. A block has a game for each rotation of seats."""
        self.games = games if payoffs else self.blocks * self.players
        """For each line-up; or with `payoffs`, for each seating."""
        if opening is None:
            is_position = self.start not in (None, *START_NAMES)  # That is played as it is.
            opening = 0 if is_position else first.lines_left // _LINES_FOR_EACH_OPENING_LINE
        self.seed = whole_number("seed", seed, 0)
        self.opening = whole_number("opening", opening, 0, first.lines_left // 2)
        self.seconds = None if seconds is None else check_seconds("seconds", seconds)
        self.reward = load_reward(reward)
        self.reward.check(self.size, self.players)

        self.lineups = self._who_meets_whom()
        if len(self.lineups) > MAX_LINEUPS:
            raise SettingError(
                f"that makes {len(self.lineups):,} line-ups, and the limit is {MAX_LINEUPS:,}: "
                "enter fewer agents, or play a gauntlet"
            )
        if sequential and (len(self.agents), len(self.lineups)) != (2, 1):
            raise SettingError("a sequential test compares two agents: give two, in one line-up")
        if mistakes and players != 2:
            raise SettingError("mistakes can be solved only for two players: go without them")
        if mistakes and not self.reward.is_win:
            raise SettingError(
                f"the solver counts mistakes in the ordinary game, and not under the reward "
                f"{self.reward.name}: leave out {setting('mistakes')}"
            )

    @property
    def settings(self) -> dict[str, Any]:
        """What the user chose, ready for JSON."""
        chosen = {name: getattr(self, name) for name in SETTINGS}
        return chosen | {"size": list(self.size), "reward": self.reward.name}

    def _who_meets_whom(self) -> list[Lineup]:
        """An agent meets only itself if there is nobody else."""
        if self.payoffs:  # Each order of play is a line-up of its own.
            seatings = itertools.product(range(len(self.agents)), repeat=self.players)
            return [seating for seating in seatings if seating == min(rotations(seating))]
        entries = [self.agents.index(name) for name in self.names]
        groups: Iterable[Sequence[int]] = itertools.combinations(entries, self.players)
        if self.gauntlet or self.panel:
            panel = [self.agents.index(name) for name in self.panel]
            pairs = itertools.product(*((entries, panel) if panel else (entries[:1], entries[1:])))
            groups = ([one, *[other] * (self.players - 1)] for one, other in pairs)
        lineups = list(dict.fromkeys(tuple(sorted(group)) for group in groups))
        return [lineup for lineup in lineups if len(set(lineup)) > 1] or lineups

    def new_batch(self, games: int) -> Batch:
        """That many games in the first position."""
        return Batch.of(self.first).take(np.zeros(games, np.int64))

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
        block, rotation = np.divmod(np.arange(len(batch)), self.players)

        def block_seeds(lineup: int) -> Array:
            root = np.random.SeedSequence([lineup, self.seed]).generate_state(1, np.uint64)
            return derive_each(root, first_block + block)

        opening_seeds = derive_each(block_seeds(0 if self.shares_openings else lineup), 0)
        draw_openings(batch, self.opening, opening_seeds)
        game_seeds = derive_each(block_seeds(lineup), 1 + rotation)
        return batch, derive_each(game_seeds[:, None], np.arange(batch.line_count))


SETTINGS = tuple(inspect.signature(Plan).parameters)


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
