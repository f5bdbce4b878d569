"""The calls that play a tournament."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

from dab_agents.names import Player, display_name
from dab_arena.reports import plain_text
from dab_arena.tournaments.entrants import Entrants, name_entrants
from dab_arena.tournaments.journal import Journal
from dab_arena.tournaments.payoffs import Payoffs
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.played import RecordFolder
from dab_arena.tournaments.report import forfeit_lines
from dab_arena.tournaments.results import Results, Standing
from dab_arena.tournaments.tally import Tally
from dab_arena.tournaments.workers import WorkerPool
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.files import AnyPath, check_writable
from dab_env._internal.progress import notebook_progress
from dab_env.errors import whole_number
from dab_env.game import Game
from dab_env.geometry import Size
from dab_env.rewards import RewardLike


def run_tournament(
    agents: Entrants,
    *,
    size: Size = 5,
    players: int = 2,
    games: int | None = None,
    seed: int = 0,
    opening: int | None = None,
    gauntlet: bool = False,
    sequential: bool = False,
    mistakes: bool = False,
    seconds: float | None = None,
    jobs: int = 1,
    journal: AnyPath | None = None,
    records: AnyPath | None = None,
    progress: Callable[[int, int], object] | None = None,
    panel: Entrants = (),
    start: str | Game | None = None,
    reward: RewardLike = "win",
    payoffs: bool = False,
) -> Results:
    """Plays a round robin, a gauntlet, or each agent against a panel, and returns the results.

    Args:
        agents: Names, objects that can play, or `(name to list it under, either)` pairs.
            One may repeat, to hold several seats.
        size: Boxes a side, or rows and columns.
        players: Seats in each game.
        games: Games for each line-up, rounded up to whole seat rotations. By default 200, or at
            most 10,000 for a sequential test.
        seed: One seed gives one set of games.
        opening: Random safe lines that start each block. By default a twelfth of the lines.
        gauntlet: Only the first agent meets each of the others, which fill the other seats.
        sequential: Stop once one of two agents is shown to be stronger.
        mistakes: Also count each agent's mistakes by phase, with the exact solver.
        seconds: Time a move for `expert`, `engine:` and `py:` agents that do not set their own.
        jobs: Threads. The results are the same for any number.
        journal: A file that takes the games as they finish. If it holds some, they are kept.
        records: A folder that takes a record of each game.
        progress: Called with the games finished and the games in all. Without it, a notebook
            shows a bar.
        panel: Opponents, given as `agents` are. Each agent meets each of these, and no other.
        start: A set-up for every game: "swedish", "icelandic", a position's text or a game. A
            position has no opening by default.
        reward: How each game's point is divided: "win", "boxes", "rank", "teams", "misere", a
            `py:` name, or a function of the final scores. A `win_rate` is the mean share.
        payoffs: Play every seating of the agents `games` times, and add the payoff table.
    """
    names, entered = name_entrants(agents)
    panel, entered = name_entrants(panel, entered)
    plan = Plan(
        names,
        size=size,
        players=players,
        games=games,
        seed=seed,
        opening=opening,
        gauntlet=gauntlet,
        sequential=sequential,
        mistakes=mistakes,
        seconds=seconds,
        panel=panel,
        start=start,
        reward=reward,
        payoffs=payoffs,
    )
    jobs = whole_number("jobs", jobs, 1, MAX_THREADS)
    if journal is not None:
        check_writable(journal)
    folder = None if records is None else RecordFolder(records, plan)
    tally, total = Tally(plan), plan.blocks * plan.players * len(plan.lineups)
    with contextlib.ExitStack() as stack:
        report = stack.enter_context(notebook_progress("Games", progress))
        workers = WorkerPool(plan, entered, jobs, stack)
        fingerprints = {name: workers.fingerprints[name] for name in plan.agents}
        log = None if journal is None else Journal(journal, plan, fingerprints, stack)
        for played in log.replay() if log else ():
            tally.add(played)
            if folder:
                folder.write(played)
        if folder:
            folder.check_unused([blocks * plan.players for blocks in tally.blocks])
        report(tally.games, total)
        finishing = workers.play(tally.blocks)
        while not tally.is_decided and (finished := next(finishing, None)):
            counted = tally.add(finished)
            if log:
                log.append(counted)
            if folder:
                folder.write(counted)
            report(tally.games, total)
    return tally.results(fingerprints)


def evaluate(
    agent: Player,
    against: Player = "medium",
    *,
    size: Size = 5,
    players: int = 2,
    games: int | None = None,
    seed: int = 0,
    opening: int | None = None,
    jobs: int = 1,
    start: str | Game | None = None,
    reward: RewardLike = "win",
) -> Standing:
    """How `agent` does when `against` holds every other seat. Its rating is the gap to `against`.

    The settings are those of `run_tournament`. It warns if either side forfeits a game.
    """
    name = f"the agent {display_name(agent)}"
    results = run_tournament(
        {name: agent, f"the opponent {display_name(against)}": against},
        size=size,
        players=players,
        games=games,
        seed=seed,
        opening=opening,
        gauntlet=True,
        jobs=jobs,
        start=start,
        reward=reward,
    )
    _warn_of_forfeits(results)
    return results.standings[name]


def payoffs(agents: Entrants, **settings: Any) -> Payoffs:
    """Each seat's share for every seating of the agents, each of which may hold several seats.

    The settings are those of `run_tournament`, and `games` counts those of each seating. It warns
    if an agent forfeits a game.
    """
    results = run_tournament(agents, payoffs=True, **settings)
    _warn_of_forfeits(results)
    assert results.payoffs
    return results.payoffs


def _warn_of_forfeits(results: Results) -> None:
    if results.forfeits:
        warnings.warn(str(plain_text(*forfeit_lines(results))), stacklevel=3)
