"""Hard: counts chains, keeps control when that pays, and plays the ending perfectly.

Hard is a yardstick. Its choices are pinned by a test; stronger play belongs in the expert.
"""

from typing import Any

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.counting import boxes_of, count_chains, for_previous_seat, takers_best
from dab_agents.heuristic.perfect import Picker, free_capture, order_lines, perfect_line
from dab_agents.heuristic.simple import NO_LINE
from dab_agents.solver.search import MAX_LINES_LEFT
from dab_agents.solver.table import new_table
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.structs import Struct, field
from dab_env.batch import Batch, batch_arrays
from dab_env.chain_graph import Graph, settle
from dab_env.chains import NO_CHAIN, Chains, find_chains, open_ends
from dab_env.geometry import MAX_BOXES, MAX_LINES, Board
from dab_env.rules import State, draw, undraw

SMALL_BOARD = 25
PERFECT_FROM_SAFE_LINES = 4
"""Hard solves from this many safe lines on up to SMALL_BOARD boxes, and from 0 on larger boards."""
SOLVER_NODES = 1_000_000
SOLVER_TABLE_MB = 4
COUNTS_FROM_SAFE_LINES = 10
"""With more safe lines than this, the chains are too undecided to be worth counting."""
PLAY_OUTS = 600
_GAMES_AT_ONCE = 64
"""Ctrl-C is noticed only between groups of games."""


class HardMemory(Struct):
    """Hard's working memory."""

    picker: Picker = field(Picker.dtype)
    chains: Chains = field(Chains.dtype)
    graphs: Array = field(Graph.dtype, MAX_LINES + 1)
    candidates: Array = field(np.int64, MAX_LINES)
    listed: Array = field(np.uint8, MAX_BOXES)


@inlined
def _list_candidates(state: State, memory: HardMemory) -> int:
    """Writes the lines worth searching into `memory.candidates`, and returns their number.

    They are the lines of an opened chain, else the safe lines, else one line of each chain.
    """
    chains, order = memory.chains, memory.picker.order
    first = chains.of_line[order[0]]
    only_first = first == NO_CHAIN or open_ends(chains, first) > 0
    for chain in range(chains.total):
        memory.listed[chain] = False
    count = 0
    for place in range(state.lines_left):
        chain = chains.of_line[order[place]]
        if chain == first if only_first else not memory.listed[chain]:
            memory.candidates[count] = order[place]
            count += 1
        if chain != NO_CHAIN:
            memory.listed[chain] = True
    return count


@inlined
def _counted_lead(board: Board, state: State, memory: HardMemory, line: int, effort: int) -> int:
    """The mover's estimated final lead over its best rival, if it draws `line`."""
    players, seat = int64(state.players), state.to_move
    closed = draw(board, state, line)
    offered, kept = settle(board, state, memory.picker.search.chains, memory.graphs[0])
    undraw(board, state)
    rest = count_chains(memory.graphs, int64(0), players, effort)
    tally = takers_best(rest, offered, kept, players)
    tally = tally + closed if closed else for_previous_seat(tally, players)
    rival = 0
    for later in range(1, players):
        rival = max(rival, state.scores[(seat + later) % players] + boxes_of(tally, later))
    return int(state.scores[seat] + boxes_of(tally, 0) - rival)


@kernel
def hard_line(board: Board, state: State, memory: HardMemory, table: Array, seed: Any) -> int:
    """Hard's line for one game."""
    picker = memory.picker
    order_lines(board, state, picker, seed)
    line = free_capture(board, state, picker)
    if line != NO_LINE:
        return line
    find_chains(board, state, memory.chains)
    safe_lines = memory.chains.safe_lines
    horizon = PERFECT_FROM_SAFE_LINES if board.boxes <= SMALL_BOARD else 0
    if state.players == 2 and safe_lines <= horizon and state.lines_left <= MAX_LINES_LEFT:
        line = perfect_line(board, state, picker, table, int64(SOLVER_NODES))
        if line != NO_LINE:
            return line
    line = picker.order[0]
    if safe_lines <= COUNTS_FROM_SAFE_LINES:
        count, best = _list_candidates(state, memory), -MAX_BOXES - 1
        for place in range(count):
            lead = _counted_lead(board, state, memory, memory.candidates[place], PLAY_OUTS // count)
            if lead > best:
                best, line = lead, memory.candidates[place]
    return int(line)


@kernel
def _hard_lines(
    boards: Array, states: Array, memory: Array, table: Array, seeds: Array, lines: Array
) -> None:
    for game in range(len(states)):
        lines[game] = hard_line(boards[0], states[game], memory[0], table, seeds[game])


class Hard(Agent):
    """Counts chains and loops, double-crosses when that pays, and solves the ending."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed)
        self._memory, self._table = HardMemory.zeros(1), new_table(SOLVER_TABLE_MB)

    def _choose(self, batch: Batch, games: Array, seeds: Array, lines: Array) -> None:
        boards, states = batch_arrays(batch)
        for start in range(0, len(games), _GAMES_AT_ONCE):
            part = slice(start, start + _GAMES_AT_ONCE)
            copies = states.take(games[part])  # The search draws lines, and takes them back.
            _hard_lines(boards, copies, self._memory, self._table, seeds[part], lines[part])
