"""The exam's solved positions, which ship in `suites/`. `build_suite.py` makes them."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dab_agents.solver.solver import DRAWN
from dab_arena.exact.positions import batch_after
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import Size, check_players, line_count, parse_size, symmetries

FORMAT = "dots-and-boxes exam suite"
VERSION = 1
"""Papers quote it, so a released suite never changes. A new one gets a new version."""
FOLDER = Path(__file__).with_name("suites")
SIZES = ((3, 3), (4, 4), (5, 5), (7, 7))
SKILLS = ("double_cross", "take_all", "sacrifice", "which_piece")


@dataclass(frozen=True)
class Suite:
    """One board's positions, a row each, in a random order. It is shared, so never write to it."""

    size: tuple[int, int]
    moves: Array
    drawn: Array
    """How many of a row's moves lead to its position."""
    line_values: Array
    phases: Array
    skills: Array
    """One of SKILLS, or an empty string."""

    def batch(self) -> Batch:
        """The positions, as new games."""
        return batch_after(self.size, self.moves, self.drawn)


def check_two_players(players: int) -> None:
    """Raises a SettingError unless there are two."""
    if check_players(players) != 2:
        raise SettingError(f"{players} players have no perfect play: compare them in a tournament")


def file_name(size: tuple[int, int]) -> str:
    """The name of a board's suite."""
    return f"{size[0]}x{size[1]}-v{VERSION}.jsonl"


@functools.cache
def load_suite(size: tuple[int, int]) -> Suite:
    """The suite for a board, or a SettingError if it has none."""
    if size not in SIZES:
        sides = ", ".join(str(rows) for rows, _ in SIZES)
        raise SettingError(f"there is no exam for {size[0]}×{size[1]}: choose a size from {sides}")
    text = (FOLDER / file_name(size)).read_text(encoding="utf-8")
    _, *rows = map(json.loads, text.splitlines())
    moves = np.zeros((len(rows), line_count(*size)), np.int16)
    values = np.zeros_like(moves)
    for place, row in enumerate(rows):
        moves[place, : len(row["moves"])] = row["moves"]
        values[place, row["moves"]] = DRAWN
        values[place, values[place] != DRAWN] = row["values"]
    return Suite(
        size=size,
        moves=moves,
        drawn=np.array([len(row["moves"]) for row in rows]),
        line_values=values,
        phases=np.array([row["phase"] for row in rows]),
        skills=np.array([row["skill"] or "" for row in rows]),
    )


def in_exam(batch: Batch) -> Array:
    """Whether each game's lines are those of an exam position, or of a mirror image of one."""
    return masks_in_exam(batch.size, batch.masks())


def masks_in_exam(size: Size, masks: ArrayLike) -> Array:
    """`in_exam` for masks: one row a position, with a 1 for each undrawn line."""
    board, masks = parse_size(size), np.asarray(masks)
    if masks.shape[-1:] != (line_count(*board),):
        raise SettingError(f"each mask must have {line_count(*board)} entries, one for each line")
    if board not in SIZES:
        return np.zeros(masks.shape[:-1], bool)
    known, hashes = _exam_hashes(board), (masks != 0).astype(np.uint64) @ _line_codes(board)[:, 0]
    found: Array = known[np.searchsorted(known, hashes) % len(known)] == hashes
    return found


@functools.cache
def _exam_hashes(size: tuple[int, int]) -> Array:
    masks = load_suite(size).line_values != DRAWN
    return np.unique(masks.astype(np.uint64) @ _line_codes(size))


@functools.cache
def _line_codes(size: tuple[int, int]) -> Array:
    """By line and symmetry, a random code. A position's hash is the sum for its undrawn lines."""
    codes: Array = np.random.PCG64(0).random_raw(line_count(*size))[symmetries(size).T]
    return codes
