"""Random, Easy and Medium: agents that follow simple rules and do not search."""

from typing import Any

from dab_agents.agent import Agent
from dab_env._internal.jit import Array, DirectKernel, inlined, kernel
from dab_env._internal.seeds import below, uniform
from dab_env.batch import Batch, batch_arrays
from dab_env.chains import Chains, find_chains, gift, local_chains
from dab_env.geometry import MAX_BOXES, Board
from dab_env.rules import State, fewest_open_sides

RANDOM, EASY, MEDIUM = range(3)

EASY_TAKES = 0.6
"""How often Easy takes a box that is there for the taking."""
EASY_TAKES_CARE = 0.5
"""How often Easy looks for a safe line before it draws."""

NO_LINE = -1


@inlined
def _pick(board: Board, state: State, fewest: int, most: int, fraction: float) -> int:
    """Picks by `fraction`, in [0, 1), among lines whose `fewest_open_sides` is in a range."""
    count = 0
    for line in range(board.lines):
        sides = fewest_open_sides(board, state, line)
        count += (state.drawn[line] == 0) & (fewest <= sides) & (sides <= most)
    if count == 0:
        return NO_LINE
    skip, line = int(fraction * count), -1
    while skip >= 0:
        line += 1
        sides = fewest_open_sides(board, state, line)
        skip -= (state.drawn[line] == 0) & (fewest <= sides) & (sides <= most)
    return line


@kernel
def any_line(board: Board, state: State, seed: Any) -> int:
    """A random undrawn line."""
    return _pick(board, state, 1, 4, uniform(seed, 0))


@kernel
def any_capture(board: Board, state: State, seed: Any) -> int:
    """A random line that closes a box, or NO_LINE."""
    takeable = 0
    for box in range(board.boxes):
        takeable += state.open_sides[box] == 1
    return _pick(board, state, 1, 1, uniform(seed, 0)) if takeable else NO_LINE


@kernel
def any_safe_line(board: Board, state: State, seed: Any) -> int:
    """A random safe line, or NO_LINE."""
    return _pick(board, state, 3, 4, uniform(seed, 0))


@kernel
def easy_line(board: Board, state: State, seed: Any) -> int:
    """Sometimes takes a box, sometimes avoids a third side, and otherwise draws anywhere."""
    line = NO_LINE
    if uniform(seed, 1) < EASY_TAKES:
        line = any_capture(board, state, seed)
    if line == NO_LINE and uniform(seed, 2) < EASY_TAKES_CARE:
        line = any_safe_line(board, state, seed)
    if line == NO_LINE:
        line = _pick(board, state, 2, 4, uniform(seed, 0))
    return any_line(board, state, seed) if line == NO_LINE else line


@kernel
def medium_line(board: Board, state: State, chains: Chains, seed: Any) -> int:
    """Takes a box, else draws a safe line, else gives away as few boxes as it can."""
    line = any_capture(board, state, seed)
    if line == NO_LINE:
        line = any_safe_line(board, state, seed)
    if line != NO_LINE:
        return line
    find_chains(board, state, chains)
    smallest, ties = MAX_BOXES + 1, 0
    for candidate in range(board.lines):
        if not state.drawn[candidate]:
            boxes = gift(state, chains, chains.of_line[candidate])
            if boxes < smallest:
                smallest, ties = boxes, 0
            if boxes == smallest:
                ties += 1
                if below(seed, candidate, ties) == 0:
                    line = candidate
    return line


@kernel
def simple_line(level: int, board: Board, state: State, seed: Any) -> int:
    """The line that Random, Easy or Medium draws."""
    if level == MEDIUM:
        return medium_line(board, state, local_chains(), seed)
    return easy_line(board, state, seed) if level == EASY else any_line(board, state, seed)


@DirectKernel
def _simple_lines(
    level: int, boards: Array, states: Array, games: Array, seeds: Array, lines: Array
) -> None:
    for place in range(len(games)):
        lines[place] = simple_line(level, boards[0], states[games[place]], seeds[place])


class _Simple(Agent):
    level: int

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        boards, states = batch_arrays(batch)
        _simple_lines.call(self.level, boards, states, games, seeds, lines)


class Random(_Simple):
    """Draws any line."""

    level = RANDOM


class Easy(_Simple):
    """Takes an available box only some of the time, and often draws a careless third side."""

    level = EASY


class Medium(_Simple):
    """Always takes boxes, gives none away until it must, and then gives the smallest piece."""

    level = MEDIUM
