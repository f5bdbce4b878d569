"""Is my idea better? Scores every run of each variant in the same way."""

import contextlib
import gc
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dab_agents.names import KINDS, Player, display_name, parse_name
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.spec import BUILT_IN, Code, name_of
from dab_agents.pool import is_collection
from dab_arena.comparison import Comparison, RunScore
from dab_arena.exact import suite
from dab_arena.exact.exam import optimal_answers
from dab_arena.exact.positions import check_two_players
from dab_arena.sweep_file import read_sweep
from dab_arena.tournaments.entrants import name_entrants
from dab_arena.tournaments.plan import Plan, make_plan
from dab_arena.tournaments.ratings import WHOLE
from dab_arena.tournaments.workers import WorkerPool
from dab_env._internal.cores import MAX_THREADS
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env._internal.spelling import setting
from dab_env.errors import SettingError, did_you_mean, whole_number
from dab_env.geometry import Size

_FEWEST_GAMES, _MOST_GAMES = 20, 100_000
_RUN = "the run"

Run: TypeAlias = Player | AnyPath
"""A run's folder, a checkpoint, an agent's name, or an object that can play."""


class _Entry(NamedTuple):
    """A run that is ready to load. Only a checkpoint has more than a `player`."""

    player: Player
    weights: str | None = None
    """A digest that is equal only for copies of one agent."""
    size: tuple[int, int] | None = None
    players: int | None = None


def compare(
    variants: Mapping[str, Run | Iterable[Run]] | AnyPath,
    against: Run | Iterable[Run] | None = None,
    *,
    size: Size | None = None,
    players: int | None = None,
    games: int | None = None,
    seed: int = 0,
    opening: int | None = None,
    exam: bool = False,
    network: Code | Sequence[Code] = (),
    jobs: int = 1,
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Plays every run against a panel, on the same openings, and compares the variants.

    Args:
        variants: A sweep's folder, or each variant's runs by name. The first is the baseline.
        against: The panel, by default Hard. Each member in turn holds all the other seats.
        size, players: By default those that the runs were trained for.
        games: For each run against each member of the panel, by default 400.
        seed, opening, jobs: As in `run_tournament`.
        exam: Score by the share of optimal lines in the exam, and play no games.
        network: Users' networks, as classes or `py:` names. Each run gets the one that it names.
        progress: Called with the runs scored and the runs in all.
    """
    networks = [name_of(each) for each in _as_list(network)]
    sweep = read_sweep(variants) if isinstance(variants, str | os.PathLike) else None
    entries, notes = _distinct_entries(sweep.variants if sweep else variants, networks)
    notes += sweep.notes() if sweep else []
    queue = [(name, entry) for name in entries for entry in entries[name]]
    trained = [sweep] if sweep else [entry for _, entry in queue if entry.weights]
    size = _common("size", trained, 5) if size is None else size
    players = _common("players", trained, 2) if players is None else players
    panel: dict[str, Player] = {}
    if exam:
        check_two_players(players)
        if (against, games, opening) != (None, None, None):
            unused = ", ".join(map(setting, ("against", "games", "opening")))
            raise SettingError(f"the exam plays no games: leave out {unused}")
    elif opponents := _as_list("hard" if against is None else against):
        panel = name_entrants([_entry(each, networks).player for each in opponents])[1]
    else:
        raise SettingError(f"name at least one opponent, as in {setting('against', ['hard'])}")
    games = whole_number("games", 400 if games is None else games, _FEWEST_GAMES, _MOST_GAMES)
    plan = make_plan([_RUN], size, players, games, seed, opening, panel=list(panel) or [_RUN])
    jobs = whole_number("jobs", jobs, 1, MAX_THREADS)

    scores: dict[str, list[RunScore]] = {name: [] for name in entries}
    for done, (name, entry) in enumerate(queue, 1):
        if exam:
            table = optimal_answers(entry.player, plan.size, plan.seed)[None]
        else:
            table = _win_rates(entry.player, panel, plan, jobs)
        by_opponent = dict(zip(panel, table.mean(axis=1).tolist(), strict=False))
        run = RunScore(
            display_name(entry.player), float(table.mean()), by_opponent, table.mean(axis=0)
        )
        scores[name].append(run)
        gc.collect()  # The run's agents are in reference cycles, and would otherwise pile up.
        if progress:
            progress(done, len(queue))
    settings = {"size": list(plan.size), "players": plan.players, "seed": plan.seed}
    judged = {"against": list(panel), "games": plan.games, "opening": plan.opening}
    return Comparison(settings | ({"exam_suite": suite.VERSION} if exam else judged), scores, notes)


def _win_rates(player: Player, panel: Mapping[str, Player], plan: Plan, jobs: int) -> Array:
    """One run's win rate, by member of the panel and by opening."""
    rates = np.zeros((len(panel), plan.blocks))
    with contextlib.ExitStack() as stack:
        for played in WorkerPool(plan, {_RUN: player, **panel}, jobs, stack).play([0] * len(panel)):
            for game, seat, reason in played.forfeits:
                loser = [display_name(player), *panel][played.seating[game, seat]]
                raise SettingError(f"{loser} forfeited, so no score would be fair: {reason}")
            wins = played.wins(plan.reward)[played.seating == 0].reshape(played.blocks, -1) / WHOLE
            rates[played.lineup, played.first_block + np.arange(played.blocks)] = wins.mean(axis=1)
    return rates


def _distinct_entries(
    variants: Any, networks: Sequence[str]
) -> tuple[dict[str, list[_Entry]], list[str]]:
    """Each variant's runs, without copies, and a note on everything that is left out."""
    if not (isinstance(variants, Mapping) and variants):
        raise SettingError(
            'give a sweep\'s folder, or runs by variant: {"old": [...], "new": [...]}'
        )
    entries, notes = {}, []
    for name, given in variants.items():
        runs = [_entry(run, networks) for run in _as_list(given)]
        distinct = list({run.weights or index: run for index, run in enumerate(runs)}.values())
        if len(distinct) < len(runs):
            notes.append(f"Some runs of {name} have the same weights, and count as one.")
        if distinct:
            entries[str(name)] = distinct
        elif entries:
            notes.append(f"{name} has no finished run, and is left out.")
        else:
            raise SettingError(f"the baseline, {name}, has no finished run to compare with")
    return entries, notes


def _entry(run: Any, networks: Sequence[str]) -> _Entry:
    """A folder or file plays as `ppo`. A checkpoint gets the user's network that it names."""
    if isinstance(run, os.PathLike) or (isinstance(run, str) and _kind(run) not in KINDS):
        if not Path(run).expanduser().exists():
            guess = did_you_mean(_kind(os.fspath(run)), KINDS)
            raise SettingError(f"{run} is neither a run's folder nor an agent's name{guess}")
        folder, run = os.fspath(run), f"ppo:{os.fspath(run)}"
        if parse_name(run).arguments != {"path": folder}:  # A file's name must not pass options.
            raise SettingError(f"{folder!r} cannot be part of an agent's name: rename it")
    options = parse_name(run).arguments if isinstance(run, str) else {}
    if (path := options.pop("path", None)) is None:
        return _Entry(name_entrants([run])[1].popitem()[1])
    checkpoint = load_checkpoint(path)
    if "network" not in options and checkpoint.network.name not in BUILT_IN:
        run += f",network={_matching_network(checkpoint.network.name, networks, path)}"
    digest = hashlib.sha256(repr((_kind(run), sorted(options.items()))).encode())
    for _, tensor in sorted(checkpoint.tensors.items()):
        digest.update(tensor.tobytes())
    return _Entry(run, digest.hexdigest(), checkpoint.size, checkpoint.players)


def _matching_network(trained: str, networks: Sequence[str], path: str) -> str:
    """`py:models/net.py:Net` and `py:models.net:Net` match. `__main__` matches any module."""

    def module_and_class(name: str) -> tuple[str, str]:
        module, _, attribute = name.removeprefix("py:").rpartition(":")
        # In a sweep's worker, a class that a function defined has only its own name.
        own_name = attribute.partition("#")[0].split(".")[-1]
        return Path(module).name.removesuffix(".py").split(".")[-1], own_name

    def is_alike(name: str) -> bool:
        modules, classes = zip(module_and_class(name), module_and_class(trained), strict=True)
        return classes[0] == classes[1] and (modules[0] == modules[1] or "__main__" in modules)

    matches = {trained} if trained in networks else set(filter(is_alike, networks))
    if len(matches) != 1:
        remedy = setting("network", trained)
        raise SettingError(
            f"{path} needs its network, and a file never imports code: give {remedy}"
        )
    return matches.pop()


def _common(name: str, runs: Sequence[Any], default: int) -> Any:
    """The setting that all the runs were trained with."""
    if len(values := {getattr(run, name) for run in runs}) > 1:
        raise SettingError(f"the runs differ in {name}: choose one with {setting(name)}")
    return values.pop() if values else default


def _kind(name: str) -> str:
    return display_name(name).partition(":")[0]


def _as_list(given: Any) -> list[Any]:
    return list(given) if is_collection(given) else [] if given is None else [given]
