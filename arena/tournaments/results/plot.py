"""A tournament's ratings and cross table as a picture."""

import importlib.util
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from dab_arena.tournaments.results.summary import Results, cross_table_columns
from dab_env._internal.escaping import printable
from dab_env._internal.files import AnyPath, atomic_file
from dab_env.errors import SettingError

FORMATS = ("png", "svg", "pdf")
_LONGEST_LABEL = 40


def plot_format(path: AnyPath) -> str:
    """The kind of picture that `path` asks for, if it can be made."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise SettingError(f"cannot plot to {path}: end the name with .png, .svg or .pdf")
    if importlib.util.find_spec("matplotlib") is None:
        raise SettingError("a plot needs the `plot` extra: pip install matplotlib")
    return kind


def save_plot(results: Results, path: AnyPath) -> None:
    """Draws the ratings with their intervals, beside the cross table."""
    kind = plot_format(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    width = 0.5 * len(cross_table_columns(results))
    height = len(results.standings) * (0.2 if results.settings.get("panel") else 0.5)
    # Names are text, whatever dollar signs or rare letters they hold.
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8.5 + width, 1.8 + height), dpi=150, layout="constrained")
        ratings, table = figure.subplots(1, 2, sharey=True, width_ratios=(5, 1 + width))
        _draw_ratings(ratings, results)
        _draw_cross_table(table, results)
        (rows, cols), players = results.settings["size"], results.settings["players"]
        figure.suptitle(f"{results.games:,} games on {rows}×{cols}, {players} players")
        with atomic_file(path) as file:
            figure.savefig(file, format=kind)


def _label(name: str) -> str:
    name, half = printable(name), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}"


def _draw_ratings(axes: Any, results: Results) -> None:
    estimates = [standing.rating for standing in results.standings.values()]
    value, low, high = np.array([list(vars(rating).values()) for rating in estimates]).T
    places = range(len(value))
    axes.axvline(0, color="0.8", zorder=0)
    axes.errorbar(value, places, xerr=[value - low, high - value], fmt="o", capsize=4)
    axes.set_yticks(
        places, [f"{at + 1}. {_label(name)}" for at, name in enumerate(results.standings)]
    )
    axes.set_xlabel(f"Elo above {_label(results.anchor)}, with 95% intervals")


def _draw_cross_table(axes: Any, results: Results) -> None:
    names, columns = list(results.standings), cross_table_columns(results)
    rates = np.array([[results.cross_table[a].get(b, np.nan) for b in columns] for a in names])
    axes.imshow(rates, cmap="RdBu", vmin=-0.4, vmax=1.4, aspect="auto")
    for row, col in np.argwhere(~np.isnan(rates)):
        axes.text(col, row, f"{rates[row, col]:.0%}", ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(columns)), [f"{names.index(name) + 1}." for name in columns])
    axes.set_xlabel("Finished ahead of")
