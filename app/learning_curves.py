"""Learning curves of several runs, with a band over those that differ only in their seed."""

import contextlib
import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from dab_agents.networks.checkpoint import load_checkpoint
from dab_arena.reports import plot_label, saved_figure
from dab_arena.sweep_file import SWEEP_FILE, read_sweep
from dab_env._internal.escaping import printable
from dab_env._internal.jit import Array
from dab_env.errors import DabError, SettingError, did_you_mean
from dab_train.runs.metrics import METRICS_FILE, read_metrics
from dab_train.runs.settings_file import read_document

Axis: TypeAlias = Literal["steps", "minutes", "cpu-minutes"]

_COLUMNS = {"steps": ("steps", 1), "minutes": ("seconds", 60), "cpu-minutes": ("cpu_seconds", 60)}
_POINTS = 200
_LONGEST_SETTINGS = 30
_SHORT = 0.9
"""A run that ends before this share of its curve's longest is reported."""


class Curve(NamedTuple):
    """Runs of one recipe. `values` is by run and point, and NaN where a run has no figure."""

    label: str
    x: Array
    values: Array


def learning_curves(
    folders: Sequence[Path], metric: str, axis: Axis, say: Callable[[str], object]
) -> list[Curve]:
    """One curve for each variant of a sweep, and for each recipe among the other runs."""
    folders = list(dict.fromkeys(folders))
    sweeps = {each: read_sweep(each) for each in folders if (each / SWEEP_FILE).exists()}
    groups = []
    for folder, sweep in sweeps.items():
        prefix = f"{folder}: " if len(sweeps) > 1 else ""
        groups += [(prefix + name, runs) for name, runs in sweep.variants.items()]
        for note in sweep.notes():
            say(note)
    groups += _by_recipe([each for each in folders if each not in sweeps])
    curves, logged = [], set[str]()
    column, unit = _COLUMNS[axis]
    for label, runs in groups:
        points = {}
        for run in runs:
            rows = read_metrics(run)
            logged.update(*rows)
            if pairs := [(row[column] / unit, row[metric]) for row in rows if metric in row]:
                points[run] = np.array(pairs).T
            else:
                say(f"{run} has logged no {metric}, and is left out.")
        if not points:
            say(f"{label} has no run to draw.")
            continue
        start, end = min(x[0] for x, _ in points.values()), max(x[-1] for x, _ in points.values())
        for run in (run for run, (x, _) in points.items() if x[-1] < _SHORT * end):
            say(f"{run} ends early, so from there on {label} is of the other seeds.")
        x = np.linspace(start, end, _POINTS) if len(points) > 1 else next(iter(points.values()))[0]
        values = np.array([np.interp(x, xs, ys, np.nan, np.nan) for xs, ys in points.values()])
        seeds = f" ({len(points)} seeds)" * (len(points) > 1)
        curves.append(Curve(plot_label(label) + seeds, x, values))
    if not curves:
        guess = did_you_mean(metric, logged, 0.3)
        raise SettingError(f"no run has logged {metric!r}{guess}: see a run's {METRICS_FILE}")
    return curves


def _by_recipe(folders: list[Path]) -> list[tuple[str, list[Path]]]:
    """Groups the runs that have the same settings and code, each with a seed of its own."""
    groups: dict[tuple[str, str, int], list[Path]] = {}
    taken = set()
    for folder in folders:
        if not (folder / METRICS_FILE).exists():
            raise SettingError(f"{folder} has no {METRICS_FILE}: name a run's or a sweep's folder")
        settings, code = read_document(folder), ""
        seed, recipe = settings.pop("seed", None), json.dumps(settings)
        with contextlib.suppress(DabError, LookupError):
            checkpoint = load_checkpoint(folder)
            shapes = sorted((name, each.shape) for name, each in checkpoint.tensors.items())
            code = str((checkpoint.history[-1].get("code"), shapes))
        repeat = next(each for each in itertools.count() if (recipe, code, each, seed) not in taken)
        taken.add((recipe, code, repeat, seed))
        groups.setdefault((recipe, code, repeat), []).append(folder)
    recipes = [json.loads(recipe) for recipe, _, _ in groups]
    names = dict.fromkeys(name for recipe in recipes for name in recipe)
    varying = [name for name in names if len({repr(each.get(name)) for each in recipes}) > 1]
    labels = [", ".join(f"{name}={recipe.get(name)}" for name in varying) for recipe in recipes]
    labelled = []
    for label, runs in zip(labels, groups.values(), strict=True):
        is_telling = labels.count(label) == 1 and 0 < len(label) <= _LONGEST_SETTINGS
        labelled.append((label if is_telling and len(runs) > 1 else str(runs[0]), runs))
    return labelled


def save_curves(curves: Sequence[Curve], path: Path, metric: str, axis: Axis) -> None:
    """Draws each curve's mean, in a band from its lowest run to its highest."""
    with saved_figure(path, 9, max(4.2, 0.5 + 0.22 * len(curves))) as figure:
        axes: Any = figure.subplots()
        lines = []
        for index, (_, x, values) in enumerate(curves):
            known, color = np.ma.masked_invalid(values), f"C{index % 10}"
            style = ("-", "--", ":", "-.")[index // 10 % 4]  # there are ten colours
            marker = "." if len(x) < 3 else ""
            lines += axes.plot(x, known.mean(0), color=color, linestyle=style, marker=marker)
            axes.fill_between(x, known.min(0), known.max(0), color=color, alpha=0.15, linewidth=0)
        labels = [curve.label for curve in curves]
        figure.legend(lines, labels, loc="outside right upper", frameon=False, fontsize=9)
        axes.set(xlabel=axis, ylabel=printable(metric))
        axes.grid(alpha=0.3)
