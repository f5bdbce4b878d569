"""The report's tables as HTML, for Jupyter."""

from collections.abc import Iterable
from html import escape

from rich.table import Table
from rich.text import Text

_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # or MathJax would read a name's dollar signs


def as_html(sections: Iterable[tuple[str, Table | Text]]) -> str:
    """Titles, and what stands under them. All of it is escaped."""
    parts = []
    for title, content in sections:
        if title:
            parts.append(f"<p><b>{escape(title)}</b></p>")
        if isinstance(content, Table):
            parts.append(_table(content))
        else:
            parts.append(f"<pre>{escape(content.plain)}</pre>")
    return f'<div class="{_NO_FORMULAS}">{"".join(parts)}</div>'


def _table(table: Table) -> str:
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
