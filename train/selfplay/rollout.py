"""Playing whole games with the current policy. A rollout depends only on its request."""

import math
from typing import NamedTuple

import numpy as np

from dab_agents.agent import Agent
from dab_agents.heuristic.simple import NO_LINE, any_safe_line
from dab_agents.names import make_agent
from dab_agents.ppo.agent import agent_of, pick_line
from dab_agents.ppo.graph.encoding import Inputs, encode, kind_of_move
from dab_agents.ppo.graph.features import DOUBLE_CROSS, FREE_CAPTURE
from dab_agents.ppo.graph.inference import GROUP, Workspace, forward, new_workspace
from dab_agents.ppo.graph.weights import Weights
from dab_agents.solver.search import Search, clear_search
from dab_agents.solver.table import new_table
from dab_env._internal.jit import Array, inlined, int64, kernel
from dab_env._internal.seeds import derive, draw_seeds, uniform
from dab_env.batch import Batch, batch_records
from dab_env.geometry import MAX_PLAYERS, Board
from dab_env.rules import State, draw
from dab_train.config import LATEST_START, PAST, TrainConfig
from dab_train.guidance.search_labels import SearchLabeller
from dab_train.guidance.solver_labels import label_games
from dab_train.selfplay.samples import DRAWN, FIRST_OF_MOVE, PLAYED, UNUSED, Sample
from dab_train.selfplay.targets import set_targets

SELF = -1
ROUTINE_KEPT = 0.15
CUT_PROBABILITY = 0.2
"""A guided self-play game with no safe line left ends with this chance at each step."""


class RolloutRequest(NamedTuple):
    """What an actor is to play."""

    weights: Weights
    snapshots: list[Weights]
    shares: Array
    games: int
    seed: tuple[int, ...]


class Rollout(NamedTuple):
    """What came of it."""

    samples: Array
    results: Array
    """For each opponent, the policy's wins and its games."""
    steps: int
    """Lines drawn by any seat, the random starts aside."""


@kernel
def _start(board: Board, states: Array, lengths: Array, seeds: Array) -> None:
    for game in range(len(states)):
        for ply in range(lengths[game]):
            line = any_safe_line(board, states[game], derive(seeds[game], ply))
            if line != NO_LINE:
                draw(board, states[game], line)


@inlined
def _describe(board: Board, state: State, inputs: Inputs, position: int, sample: Sample) -> None:
    sample.status, sample.to_move = PLAYED, state.to_move
    for seat in range(MAX_PLAYERS):
        sample.scores[seat] = state.scores[seat]
    moves = 0
    for line in range(board.lines):
        sample.flags[line] = DRAWN if state.drawn[line] else 0
        if inputs.move_of_line[position, line] == moves:
            sample.flags[line] = FIRST_OF_MOVE
            sample.is_routine |= kind_of_move(inputs, position, moves) == FREE_CAPTURE
            sample.can_double_cross |= kind_of_move(inputs, position, moves) == DOUBLE_CROSS
            moves += 1


@kernel
def _act(
    board: Board,
    states: Array,
    weights: Weights,
    memory: Workspace,
    games: Array,
    seeds: Array,
    samples: Array,
    safe_lines: Array,
) -> None:
    """Samples and draws the policy's line in each listed game, and records it."""
    encoder, inputs, work = memory
    for start in range(0, len(games), GROUP):
        count = min(GROUP, len(games) - start)
        for position in range(count):
            encode(board, states[games[start + position]], encoder, inputs, position)
            safe_lines[games[start + position]] = encoder.chains.safe_lines
        forward(weights, inputs, work, count, int64(states[0].players))
        for position in range(count):
            game, seed = games[start + position], seeds[start + position]
            sample = samples[game, board.lines - states[game].lines_left]
            _describe(board, states[game], inputs, position, sample)
            sample.is_routine &= uniform(seed, -1000) >= ROUTINE_KEPT
            line = pick_line(board, inputs, work, position, np.float64(1), seed)
            move = inputs.move_of_line[position, line]
            sample.line, sample.kind = line, kind_of_move(inputs, position, move)
            sample.log_prob = math.log(work.probs[inputs.move_starts[position] + move] + 1e-30)
            for seat in range(MAX_PLAYERS):
                sample.margins[seat] = work.values[position, seat]
                sample.wins[seat] = work.values[position, MAX_PLAYERS + seat]
            draw(board, states[game], line)


class Actor:
    """Plays and labels rollouts, in one thread at a time."""

    def __init__(self, config: TrainConfig) -> None:
        self._config = config
        self._opponents = {name: make_agent(name) for name in config.opponents if name != PAST}
        for opponent in self._opponents.values():
            opponent.check(config.size, config.players)
        self._memory = new_workspace(config.width)
        self._search = Search.new()
        self._table = new_table(min(max(config.label_nodes / 1000, 1), 256))
        self._search_labeller = SearchLabeller(config.search_nodes) if config.search_nodes else None

    def close(self) -> None:
        """Releases the opponents."""
        for opponent in self._opponents.values():
            opponent.close()

    def play(self, request: RolloutRequest) -> Rollout:
        """Plays the request's games to their end, or until the solver can take over."""
        config, rng = self._config, np.random.default_rng(request.seed)
        batch = Batch(request.games, config.size, config.players)
        board, states = batch_records(batch)
        lengths = rng.uniform(config.earliest_start, LATEST_START, len(batch)) * batch.line_count
        lengths *= rng.random(len(batch)) >= config.empty_starts
        _start(board, states, lengths.astype(np.int64), draw_seeds(rng, len(batch)))
        lines_at_start = int(batch.lines_left.sum())

        opponent_of, seat = np.full(len(batch), SELF), rng.integers(config.players, size=len(batch))
        if (in_pool := rng.random(len(batch)) >= config.self_play_share).any():
            opponent_of[in_pool] = rng.choice(len(request.shares), in_pool.sum(), p=request.shares)
        samples = self._play_games(batch, request, opponent_of, seat, rng)

        steps = lines_at_start - int(batch.lines_left.sum())
        wins = batch.win_shares()[np.arange(len(batch)), seat]
        results = np.zeros((len(config.opponents), 2))
        np.add.at(
            results, opponent_of[in_pool], np.column_stack([wins, np.ones(len(batch))])[in_pool]
        )
        if config.is_guided:
            # Uneven budgets, so that hard positions are labelled too.
            budgets = config.label_nodes * 2 ** rng.uniform(-2, 1.5, len(batch))
            clear_search(self._search, self._table)
            label_games(
                self._search, self._table, board, states.copy(), samples, budgets.astype(np.int64)
            )
        if self._search_labeller:
            self._search_labeller.label(batch, samples, request.weights, rng)
        set_targets(samples, batch.scores, batch.over, config.gae_lambda, config.win_weight)
        return Rollout(
            samples[(samples["status"] != UNUSED) & (samples["is_routine"] == 0)], results, steps
        )

    def _play_games(
        self,
        batch: Batch,
        request: RolloutRequest,
        opponent_of: Array,
        seat: Array,
        rng: np.random.Generator,
    ) -> Array:
        snapshot = agent_of(request.snapshots[rng.integers(len(request.snapshots))], temperature=1)
        opponents: list[Agent] = [
            self._opponents.get(name, snapshot) for name in self._config.opponents
        ]
        samples = Sample.zeros((len(batch), batch.line_count))
        safe_lines, playing = np.ones(len(batch), np.int64), ~batch.over
        while playing.any():
            games = np.flatnonzero(playing & ((opponent_of == SELF) | (batch.to_move == seat)))
            seeds = draw_seeds(rng, len(games))
            _act(
                *batch_records(batch),
                request.weights,
                self._memory,
                games,
                seeds,
                samples,
                safe_lines,
            )
            for index, opponent in enumerate(opponents):
                games = np.flatnonzero(
                    (opponent_of == index) & (batch.to_move != seat) & ~batch.over
                )
                if len(games):
                    batch.step(
                        opponent.choose_batch(batch, games, draw_seeds(rng, len(games))), games
                    )
            playing &= ~batch.over
            if self._config.is_guided:
                playing &= (
                    (opponent_of != SELF)
                    | (safe_lines > 0)
                    | (rng.random(len(batch)) >= CUT_PROBABILITY)
                )
        return samples
