"""A payoff table: each seat's share for every seating of the agents."""

import itertools
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from dab_arena import reports
from dab_arena.estimates import estimate_rate
from dab_arena.tournaments.plan import Plan
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array

FORMAT = "dots-and-boxes payoffs"
VERSION = 1
_MOST_CELLS_LABELLED = 1024


@dataclass(frozen=True, eq=False)
class Payoffs(reports.Report):
    """Each seat's mean share, for every way to seat the agents."""

    names: list[str]
    values: Array
    """`values[i, j, k]` has each seat's share with agents i, j and k in that order of seats."""
    low: Array
    """The lower ends of the 95% intervals, in the shape of `values`."""
    high: Array
    """Their upper ends."""
    settings: dict[str, Any]
    """The tournament's. `games` counts those of each seating."""

    @property
    def by_seat(self) -> Array:
        """`values` with the seat's axis first, which is how OpenSpiel takes payoffs."""
        return np.moveaxis(self.values, -1, 0)

    def to_dict(self) -> dict[str, Any]:
        """The names, and the arrays as nested lists."""
        arrays = {name: getattr(self, name).tolist() for name in ("values", "low", "high")}
        return {"names": self.names, **arrays}

    def save_json(self, path: AnyPath) -> None:
        """Writes the table and its settings."""
        header = reports.json_header(FORMAT, VERSION)
        reports.write_json(path, header | {"settings": self.settings} | self.to_dict())

    def save_plot(self, path: AnyPath) -> None:
        """Draws a heat map for each seat, as PNG, SVG or PDF. Needs the `plot` extra."""
        labels, players = list(map(reports.plot_label, self.names)), self.settings["players"]
        others = [", ".join(each) for each in itertools.product(labels, repeat=players - 1)]
        width = 2 + 0.08 * max(map(len, others)) + players * (0.5 + 0.5 * len(labels))
        height = 2 + 0.06 * max(map(len, labels)) + 0.25 * len(others)
        with reports.saved_figure(path, max(width, 7), height) as figure:
            panels = figure.subplots(1, players, sharey=True)
            for seat, axes in enumerate(panels):
                self._draw_seat(axes, seat)
                axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
            panels[0].set_yticks(range(len(others)), others)
            panels[0].set_ylabel("The other seats, in order")
            figure.suptitle(self._title())

    def sections(self) -> Iterator[reports.Section]:
        seats = range(self.settings["players"])
        rows = [
            [*(self.names[agent] for agent in seating), *(self._cell(*seating, s) for s in seats)]
            for seating in np.ndindex(self.values.shape[:-1])
        ]
        header = [f"{title} {seat + 1}" for title in ("Seat", "Share") for seat in seats]
        yield f"{self._title()}, with 95% intervals", reports.text_table(header, rows, len(seats))

    def _title(self) -> str:
        caption = reports.game_caption(self.settings)
        return f"Shares in {self.settings['games']:,} games a seating {caption}"

    def _cell(self, *index: int) -> str:
        low, high = 100 * self.low[index], 100 * self.high[index]
        return f"{self.values[index]:.1%} ({low:.0f}-{high:.0f})"

    def _draw_seat(self, axes: Any, seat: int) -> None:
        """White is an equal share. Blue is more, and red is less."""
        shares = np.moveaxis(self.by_seat[seat], seat, -1).reshape(-1, len(self.names))
        colours = np.interp(shares, [0, 1 / self.settings["players"], 1], [0.2, 0.5, 0.8])
        axes.imshow(colours, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
        axes.set_title(f"Seat {seat + 1}")
        if self.values.size <= _MOST_CELLS_LABELLED:
            for (row, col), share in np.ndenumerate(shares):
                axes.text(col, row, f"{share:.0%}", ha="center", va="center", fontsize=9)


def payoff_table(plan: Plan, shares: Array) -> Payoffs:
    """From the mean `shares` by line-up, rotation and seat."""
    shape = (len(plan.agents),) * plan.players
    totals, rotations = np.zeros((*shape, plan.players)), np.zeros((*shape, 1))
    for lineup, lineup_shares in enumerate(shares):
        # Several rotations may give one seating, as when one agent holds every seat.
        for seating, seat_shares in zip(plan.seating(lineup, 0, 1), lineup_shares, strict=True):
            totals[tuple(seating)] += seat_shares
            rotations[tuple(seating)] += 1
    values = totals / rotations
    # Each opening counts once, so the intervals hold however alike the games that share it are.
    rates = [astuple(estimate_rate(share * plan.blocks, plan.blocks)) for share in values.flat]
    _, low, high = np.transpose(rates).reshape(3, *values.shape)
    return Payoffs(plan.agents, values, low, high, plan.settings)
