"""The computers on the seat menu, and which workers answer for them, for hints and for reviews."""

import asyncio
import hashlib
import itertools
import os
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from dab_agents.names import display_name, make_agent
from dab_app.web.limits import Limits
from dab_app.web.refusal import Reason, Refusal
from dab_app.web.room import LEVELS, MIN_PLAYERS, SIZES
from dab_app.web.workers import Workers
from dab_env.errors import SettingError
from dab_env.game import Game
from dab_env.geometry import MAX_PLAYERS

_SEARCH_SECONDS = 1.0
_REVIEW_SECONDS = 0.5
_DEEP_REVIEW_SECONDS = 10.0
_QUEUED_DEEP_REVIEWS = 8
_DEEP_REVIEW_NICENESS = 10  # Any nicer, and it would hardly finish on a busy machine.
LONGEST_LABEL = 200
_LABELLED = re.compile(r"([^:=]+)=(.+)", re.DOTALL)
_NUMBERS_ONLY = re.compile(r"[^:]+(:(\w+=[\d.]+,?)+)?")


class ExtraAgent(NamedTuple):
    """An agent named by `--agent`. Browsers and the database know only its label."""

    name: str
    games: frozenset[tuple[int, int]]
    """Each size and number of players that it can play."""


class Computers:
    """Every computer of one server. Each kind of work has its own workers and queue."""

    def __init__(self, limits: Limits, agent_flags: Iterable[str]) -> None:
        self.extra = _load_extra_agents(agent_flags)
        # These two take microseconds, so they need no worker.
        self._instant = {name: make_agent(name) for name in ("easy", "medium")}
        size = limits.workers, limits.queued_requests
        self._quick, self._search = Workers(*size), Workers(*size)
        self._operator_agents = Workers(*size, agents_kept=len(self.extra))
        self._reviews = Workers(*size)
        self._deep_reviews = Workers(1, _QUEUED_DEEP_REVIEWS, _DEEP_REVIEW_NICENESS)

    @property
    def labels(self) -> dict[str, str]:
        """The seat menu: what a browser may send, and what it shows."""
        return LEVELS | {label: label for label in self.extra}

    async def choose(self, computer: str, game: Game) -> int:
        """A computer's line. A game under way waits its turn, however long the queue."""
        if computer in self._instant:
            return self._instant[computer].choose(game)
        workers, name = self._workers_for(computer), computer
        if computer in self.extra:
            name = self.extra[computer].name
        elif computer == "expert":
            name = f"expert:seconds={workers.time_limit(_SEARCH_SECONDS)}"
        return int(await workers.ask("choose", game, agent=name))

    async def hint(self, game: Game) -> Any:
        """The `line`, `exact` and `text` of a hint."""
        self._search.require_capacity()
        return await self._search.ask(
            "hint", game, seconds=self._search.time_limit(_SEARCH_SECONDS)
        )

    async def policy(self, game: Game) -> Any:
        """Under `policy`, how likely the network is to draw each free line."""
        self._quick.require_capacity()
        return await self._quick.ask("policy", game)

    async def review(self, game: Game, deep: bool = False, **details: Any) -> Any:
        """The fields of a `Review`. Its work is fixed, so load makes it later but no different."""
        workers = self._deep_reviews if deep else self._reviews
        workers.require_capacity()
        seconds = _DEEP_REVIEW_SECONDS if deep else _REVIEW_SECONDS
        return await workers.ask("review", game, seconds=seconds, **details)

    def require_capacity(self, computer: str | None) -> None:
        """Refuses a computer that is not on the menu, or whose queue is full."""
        if computer is not None and computer not in self._instant:
            self._workers_for(computer).require_capacity()

    def require_playable(self, computer: str | None, size: int, players: int) -> None:
        """Refuses one of the operator's agents a game that it was not made for."""
        agent = self.extra.get(computer or "")
        if agent and (size, players) not in agent.games:
            raise Refusal(
                Reason.INVALID, f"{computer} cannot play {size}×{size} with {players} players."
            )

    async def warm_up(self) -> None:
        """Starts workers and has them compile, before anybody is waiting for one."""
        async with asyncio.TaskGroup() as groups:
            groups.create_task(self._quick.warm_up(partial(self.choose, "hard"), self.policy))
            groups.create_task(self._search.warm_up(partial(self.choose, "expert"), self.hint))
        # Reviews use the same kernels, which are compiled by now.
        await self._reviews.warm_up(partial(self.review, names=["Ann", "Bo"]))

    async def close_reviews(self) -> None:
        """Ends the reviews under way, with a Refusal."""
        await asyncio.gather(self._reviews.close(), self._deep_reviews.close())

    async def close(self) -> None:
        """Stops every worker."""
        groups = self._quick, self._search, self._operator_agents
        await asyncio.gather(self.close_reviews(), *(group.close() for group in groups))

    def _workers_for(self, computer: str) -> Workers:
        if computer in self.extra:
            return self._operator_agents
        if computer not in LEVELS:
            raise Refusal(Reason.INVALID, "This server does not offer that computer.")
        return self._search if computer == "expert" else self._quick


def _load_extra_agents(arguments: Iterable[str]) -> dict[str, ExtraAgent]:
    """Loads each `NAME` or `LABEL=NAME` once, so that a mistake shows when the server starts."""
    agents: dict[str, ExtraAgent] = {}
    for argument in arguments:
        labelled = _LABELLED.fullmatch(argument)
        name = display_name(labelled[2] if labelled else argument)
        label = (labelled and labelled[1].strip()) or public_label(name)
        if label in (*agents, *LEVELS, *LEVELS.values()):
            raise SettingError(f"the seat menu already has {label!r}: give --agent LABEL={name}")
        if len(label) > LONGEST_LABEL:
            raise SettingError(
                f"--agent needs a label of at most {LONGEST_LABEL} characters: give LABEL=NAME"
            )
        agents[label] = ExtraAgent(name, _playable_games(name))
    return agents


def public_label(name: str) -> str:
    """What visitors may see of an agent's name: all of it only if its options are numbers.

    Any other option may be a path or a command. A short hash takes its place, so that stored
    games find the same agent after a restart.
    """
    if _NUMBERS_ONLY.fullmatch(name):
        return name
    return f"{name.partition(':')[0]} #{hashlib.sha256(os.fsencode(name)).hexdigest()[:4]}"


def _playable_games(name: str) -> frozenset[tuple[int, int]]:
    games, errors = set(), []
    with make_agent(name) as agent:
        for size, players in itertools.product(SIZES, range(MIN_PLAYERS, MAX_PLAYERS + 1)):
            try:
                agent.check((size, size), players)
                games.add((size, players))
            except SettingError as error:
                errors.append(error)
    if not games:
        raise SettingError(f"{name} can play none of the browser's boards: {errors[0]}")
    return frozenset(games)
