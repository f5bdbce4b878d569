"""Is my idea better? Scores every run of each variant in the same way."""

import contextlib
import gc
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dab_agents.names import Player, display_name
from dab_agents.networks.spec import Code, name_of
from dab_arena.comparison import Comparison, RunScore
from dab_arena.entries import Entry, Run, as_list, kind_of, read_entry, read_variants
from dab_arena.exact import suite
from dab_arena.exact.exam import sit_exam
from dab_arena.sweep_file import read_sweep
from dab_arena.tournaments.entrants import name_entrants
from dab_arena.tournaments.plan import Plan
from dab_arena.tournaments.ratings import WHOLE
from dab_arena.tournaments.workers import WorkerPool
from dab_arena.training import Training
from dab_env import rewards
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env._internal.progress import notebook_progress
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import Size

_FEWEST_GAMES, _MOST_GAMES = 20, 100_000
_RUN = "the run"
_UNFAIR = "{} forfeited, so no score would be fair: {}"
_NAMESAKE = "other code of that name"
_STRANGERS = ("ppo", "ppo-only", "medium", "easy", "random", "mcts")
"""Beside Hard, the default panel has the first of these that no run has met."""


def compare(
    variants: Mapping[str, Run | Iterable[Run]] | AnyPath,
    against: Run | Iterable[Run] | None = None,
    *,
    size: Size | None = None,
    players: int | None = None,
    games: int | None = None,
    seed: int = 0,
    opening: int | None = None,
    reward: rewards.RewardLike | None = None,
    exam: bool = False,
    network: Code | Sequence[Code] = (),
    jobs: int = 1,
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Plays every run against a panel, on the same openings, and compares the variants.

    Args:
        variants: A sweep's folder, or each variant's runs by name. The first is the baseline.
        against: The panel, by default Hard and an opponent that no run has trained against.
            Each member in turn holds all the other seats.
        size: By default the one that the runs were trained for, as are `players` and `reward`.
        games: For each run against each member of the panel, by default 400.
        seed: As in `run_tournament`, and so are `opening` and `jobs`.
        exam: Score by the share of optimal lines in the exam, and play no games.
        network: Users' networks, as classes or `py:` names. Each run gets the one that it names.
        progress: Called with the runs scored and the runs in all.
    """
    networks = [name_of(each) for each in as_list(network)]
    sweep = read_sweep(variants) if isinstance(variants, str | os.PathLike) else None
    entries, unfinished, notes = read_variants(sweep.variants if sweep else variants, networks)
    queue = [(name, entry) for name in entries for entry in entries[name]]
    if sweep:
        notes += sweep.notes()
        unfinished = {name: sweep.count_unfinished(name) for name in sweep.variants}
        for name, entry in queue:
            if entry.training:
                entry.training.settings |= dict.fromkeys(sweep.namesakes[name], _NAMESAKE)
    trained = [entry.training for _, entry in queue if entry.training]
    boards: Sequence[Any] = [sweep] if sweep else trained
    if size is None:
        size = _common("size", [each.size for each in boards], 5)
    if players is None:
        players = _common("players", [each.players for each in boards], 2)
    if reward is None:
        reward = _trained_reward(trained)
    panel: dict[str, Player] = {}
    if exam:
        suite.check_two_players(players)
        if (against, games, opening) != (None, None, None):
            unused = ", ".join(map(setting, ("against", "games", "opening")))
            raise SettingError(f"the exam plays no games: leave out {unused}")
        if reward != "win":
            raise SettingError(f"the exam knows only the reward win: leave out {setting('exam')}")
    elif against is None:
        panel = {name: name for name in _default_panel([entry for _, entry in queue], players)}
    elif opponents := as_list(against):
        panel = name_entrants([read_entry(each, networks).player for each in opponents])[1]
    else:
        raise SettingError(f"name at least one opponent, as in {setting('against', ['hard'])}")
    games = whole_number("games", 400 if games is None else games, _FEWEST_GAMES, _MOST_GAMES)
    rivals = list(panel) or [_RUN]
    plan = Plan([_RUN], size, players, games, seed, opening, panel=rivals, reward=reward)
    jobs = whole_number("jobs", jobs, 1, MAX_THREADS)

    scores: dict[str, list[RunScore]] = {name: [] for name in entries}
    with notebook_progress("Runs", progress) as report:
        for done, (name, entry) in enumerate(queue, 1):
            scores[name].append(_score(entry, panel, plan, jobs))
            gc.collect()  # The run's agents are in reference cycles, and would otherwise pile up.
            report(done, len(queue))
    settings = {"size": list(plan.size), "players": plan.players, "seed": plan.seed}
    settings["reward"] = plan.reward.name
    if exam:
        settings["exam_suite"] = suite.VERSION
    else:
        settings |= {"against": list(panel), "games": plan.games, "opening": plan.opening}
    return Comparison(settings, scores, notes, unfinished)


def _default_panel(entries: list[Entry], players: int) -> list[str]:
    met = {kind_of(name) for each in entries if each.training for name in each.training.opponents}
    met |= {display_name(each.player) for each in entries}
    strangers = [name for name in _STRANGERS if players == 2 or name != "ppo-only"]
    return ["hard", *[name for name in strangers if name not in met][:1]]


def _trained_reward(runs: list[Training]) -> str:
    name = str(_common("reward", [run.settings["reward"] for run in runs if run.stored], "win"))
    if name not in rewards.BUILT_IN:
        raise SettingError(
            "the runs were trained for a reward of your own, and a file never imports code: "
            f"give {setting('reward', name)}"
        )
    return name


def _score(entry: Entry, panel: Mapping[str, Player], plan: Plan, jobs: int) -> RunScore:
    """With no panel, the run sits the exam."""
    agent = display_name(entry.player)
    if panel:
        table = _win_rates(entry.player, panel, plan, jobs)
    else:
        (sheet,) = sit_exam([entry.player], plan.size, plan.players, plan.seed)
        for reason in sheet.forfeits:
            raise SettingError(_UNFAIR.format(agent, reason))
        table = (sheet.boxes_lost == 0)[None].astype(float)
    by_opponent = dict(zip(panel, table.mean(axis=1).tolist(), strict=False))
    return RunScore(agent, float(table.mean()), by_opponent, table.mean(axis=0), entry.training)


def _win_rates(player: Player, panel: Mapping[str, Player], plan: Plan, jobs: int) -> Array:
    """One run's win rate, by member of the panel and by opening."""
    rates = np.zeros((len(panel), plan.blocks))
    with contextlib.ExitStack() as stack:
        for played in WorkerPool(plan, {_RUN: player, **panel}, jobs, stack).play([0] * len(panel)):
            for game, seat, reason in played.forfeits:
                loser = [display_name(player), *panel][played.seating[game, seat]]
                raise SettingError(_UNFAIR.format(loser, reason))
            wins = played.wins(plan.reward)[played.seating == 0].reshape(played.blocks, -1) / WHOLE
            rates[played.lineup, played.first_block + np.arange(played.blocks)] = wins.mean(axis=1)
    return rates


def _common(name: str, values: list[Any], default: Any) -> Any:
    """The value that all the runs were trained with."""
    if any(value != values[0] for value in values):
        raise SettingError(f"the runs differ in {name}: choose one with {setting(name)}")
    return values[0] if values else default
