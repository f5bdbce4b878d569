"""What every report shares: tables for a terminal or Jupyter, JSON files, and pictures."""

import contextlib
import importlib.util
import io
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dab_env._internal.escaping import printable
from dab_env._internal.file_kinds import PLOT
from dab_env._internal.files import AnyPath, atomic_file, check_writable, write_atomically
from dab_env.errors import SettingError

Section: TypeAlias = tuple[str, Table | Text]
"""A title, and the table or text under it."""

WIDTH = 80
_UNLIMITED_WIDTH = 10_000
_LONGEST_LABEL = 40
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # MathJax would otherwise read dollar signs.


class Report:
    """A result that prints as tables, and that Jupyter shows as tables."""

    def sections(self) -> Iterable[Section]:
        """The tables and texts, with their titles."""
        raise NotImplementedError

    def __str__(self) -> str:
        text = io.StringIO()
        # In Jupyter, Rich would otherwise display the tables and write nothing to the file.
        console = Console(file=text, width=_UNLIMITED_WIDTH, color_system=None, force_jupyter=False)
        _print(self.sections(), console)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        parts = []
        for title, content in self.sections():
            if title:
                parts.append(f"<p><b>{escape(title)}</b></p>")
            if isinstance(content, Table):
                parts.append(_html_table(content))
            else:
                parts.append(f"<pre>{escape(content.plain)}</pre>")
        return f'<div class="{_NO_FORMULAS}">{"".join(parts)}</div>'


def print_sections(sections: Iterable[Section], width: int | None = None) -> None:
    """Prints to standard output. With no `width`, lines are folded only to fit a terminal."""
    console = Console()
    usual = max(console.width, WIDTH) if sys.stdout.isatty() else _UNLIMITED_WIDTH
    console.width = width or usual
    _print(sections, console)


def _print(sections: Iterable[Section], console: Console) -> None:
    for index, (title, content) in enumerate(sections):
        if index:
            console.print()
        if title:
            console.print(Text("\n".join(map(printable, title.split("\n"))), "bold"))
        console.print(content)


def plain_text(*lines: str) -> Text:
    """Lines that may hold users' text, which is never read as markup or terminal codes."""
    return Text("\n".join(map(printable, lines)))


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> Table:
    """A table whose first `names` columns hold text that may fold, and the rest hold figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in header[:names]:
        table.add_column(plain_text(title), overflow="fold")
    for title in header[names:]:
        table.add_column(plain_text(title), justify="right", overflow="fold", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain_text, row))
    return table


def counted(count: int, noun: str) -> str:
    """`1 box`, or `2 boxes`."""
    plural = "es" if noun.endswith("x") else "s"
    return f"{count} {noun}{'' if count == 1 else plural}"


def _html_table(table: Table) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        marked = (
            f'<{tag} style="text-align: {column.justify}">{escape(str(cell))}</{tag}>'
            for column, cell in zip(table.columns, cells, strict=True)
        )
        return f"<tr>{''.join(marked)}</tr>"

    head = row("th", (column.header for column in table.columns))
    rows = zip(*(column.cells for column in table.columns), strict=True)
    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def json_header(format_name: str, format_version: int) -> dict[str, Any]:
    """The keys that start every results file: its format, and the release that wrote it."""
    release = version("dots-and-boxes-rl")
    return {"format": format_name, "version": format_version, "release": release}


def write_json(path: AnyPath, document: Mapping[str, Any]) -> None:
    """Writes a results file."""
    check_writable(path, document["format"])
    write_atomically(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def plot_format(path: AnyPath) -> str:
    """The kind of picture that `path` names. Raises a SettingError if it cannot be drawn."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise SettingError(f"cannot plot to {path}: end the name with .png, .svg or .pdf")
    if importlib.util.find_spec("matplotlib") is None:
        raise SettingError("a plot needs the `plot` extra: pip install matplotlib")
    return kind


@contextlib.contextmanager
def saved_figure(path: AnyPath, width: float, height: float) -> Iterator[Any]:
    """A Matplotlib figure of that size in inches, which is written to `path` after the block."""
    kind = plot_format(path)
    check_writable(path, PLOT)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Users' names are plain text, whatever dollar signs or rare letters they hold.
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), dpi=150, layout="constrained")
        yield figure
        with atomic_file(path) as file:
            figure.savefig(file, format=kind)


def game_caption(settings: Mapping[str, Any]) -> str:
    """The board, the players and the reward of a result's `settings`, for a title."""
    (rows, cols), reward = settings["size"], plot_label(settings["reward"])
    return f"on {rows}×{cols}, {settings['players']} players, reward {reward}"


def plot_label(name: str) -> str:
    """A name for a picture. A long one loses its middle."""
    name, half = printable(name), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}"
