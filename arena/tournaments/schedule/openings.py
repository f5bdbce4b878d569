"""Every block's opening and every move's seed, as functions of where they stand in the plan."""

from typing import Any

import numpy as np

from dab_agents.heuristic.simple import NO_LINE, any_safe_line
from dab_arena.tournaments.schedule.plan import Plan
from dab_env._internal.jit import Array, kernel
from dab_env._internal.seeds import derive
from dab_env.batch import Batch, batch_records
from dab_env.geometry import Board
from dab_env.rules import draw


def open_blocks(plan: Plan, lineup: int, first_block: int, blocks: int) -> tuple[Batch, Array]:
    """The games of some blocks after their openings, and a seed for each game and move number."""
    batch = plan.new_batch(blocks * plan.players)
    seeds = np.empty((len(batch), batch.line_count), np.uint64)
    opening_seed = _seed_of(plan, 0 if plan.shares_openings else lineup)
    lineup_seed = _seed_of(plan, lineup)
    _open(*batch_records(batch), opening_seed, lineup_seed, first_block, plan.opening, seeds)
    return batch, seeds


def _seed_of(plan: Plan, lineup: int) -> Any:
    return np.random.SeedSequence([lineup, plan.seed]).generate_state(1, np.uint64)[0]


@kernel
def _open(
    board: Board,
    states: Array,
    opening_seed: Any,
    lineup_seed: Any,
    first_block: int,
    opening: int,
    seeds: Array,
) -> None:
    for game in range(len(states)):
        state = states[game]
        block = first_block + game // state.players
        for move in range(opening):
            seed = derive(derive(derive(opening_seed, block), 0), move)
            line = any_safe_line(board, state, seed)
            if line != NO_LINE:
                draw(board, state, line)
        game_seed = derive(derive(lineup_seed, block), 1 + game % state.players)
        for move in range(board.lines):
            seeds[game, move] = derive(game_seed, move)
