"""Solved positions for supervised learning and offline RL, as a `.npz` file."""

import contextlib
import threading
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from dab_agents.solver import Solver
from dab_arena.exact import suite
from dab_arena.exact.candidate import Progress
from dab_arena.exact.npz import Arrays, write_npz
from dab_arena.exact.positions import CAPTURES, batch_after, depths, line_effects, phases
from dab_arena.exact.sampling import Sampler, weighted_order
from dab_arena.tournaments.mistakes import PHASES
from dab_arena.tournaments.played import padded_moves
from dab_env._internal.cores import MAX_THREADS, usable_cores
from dab_env._internal.file_kinds import DATA_SET
from dab_env._internal.files import AnyPath, check_writable
from dab_env._internal.jit import Array
from dab_env._internal.progress import notebook_progress
from dab_env._internal.waiting import submit_ahead, wait_for
from dab_env.batch import Batch
from dab_env.errors import SettingError, whole_number
from dab_env.geometry import Size, line_count, parse_size
from dab_env.observations.planes import Form, Observer

FORMAT = "dots-and-boxes data set"
VERSION = 1
MAX_POSITIONS = 100_000_000

# A position's depth is its lines left less its boxes left, and sets the cost of solving it.
# `lines_left` is turned into a depth by assuming that no box has been taken yet.
_USUAL_DEPTH, _DEEPEST = 7, 16
_QUICK_DEPTH = 12
_USUAL_MOST_LINES, _MOST_LINES = 64, 80
_WHOLE_GAME_LINES = 24
_CHUNK = 1024
_POSITIONS_A_GAME = 4
_CAPTURE_WEIGHT = 0.25
"""Positions with a box to take are sampled less, or they would be most of the data."""
_SOLVED_AT_ONCE = 32
_QUICK_NODES = 50_000
_TABLE_MB = 32
_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class _Settings:
    size: tuple[int, int]
    seed: int
    most_lines_left: int
    observation: Form
    chain_features: bool


def write_dataset(
    path: AnyPath,
    size: Size = 5,
    players: int = 2,
    *,
    positions: int = 100_000,
    seed: int = 0,
    lines_left: int | None = None,
    observation: Form = "planes",
    chain_features: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Writes solved positions with at most `lines_left` lines left, none of them in the exam.

    One seed gives one file, for any number of `jobs`. By default every core works. These arrays
    have a row for each position, and are int16 unless stated:

    - `observations`, int8: the mover's view, as in the environments.
    - `masks`, int8: 1 for each undrawn line.
    - `line_values`: the mover's net remaining boxes after each line, or -999 if it is drawn.
    - `values`: the best of those.
    - `scores`: the mover's boxes, and then the other's.
    - `to_move`, int8: the mover's seat.
    - `phases`, int8: a place in `phase_names`.
    - `moves`: the lines drawn so far, in order, padded with -1.
    - `games`, int64: the game that it came from. Split by this to validate.

    The file also holds `format`, `version`, `size`, `seed`, `most_lines_left`, `observation`,
    `chain_features`, `exam_suite_version` and `phase_names`.
    """
    suite.check_two_players(players)
    board = parse_size(size)
    Observer(board, players, observation, chain_features)  # checks them
    settings = _Settings(
        size=board,
        seed=whole_number("seed", seed, 0, 2**63 - 1),
        most_lines_left=_most_lines_left(board, lines_left),
        observation=observation,
        chain_features=bool(chain_features),
    )
    positions = whole_number("positions", positions, 1, MAX_POSITIONS)
    jobs = usable_cores() if jobs is None else whole_number("jobs", jobs, 1, MAX_THREADS)
    if Path(path).suffix.lower() != ".npz":
        raise SettingError(f"a data set is a NumPy archive, so its name must end in .npz: {path}")
    check_writable(path, DATA_SET)
    about = {"format": FORMAT, "version": VERSION, "exam_suite_version": suite.VERSION}
    about |= {"phase_names": PHASES, **asdict(settings)}
    with (
        notebook_progress("Positions", progress) as report,
        contextlib.closing(_chunks(settings, positions, jobs, report)) as chunks,
    ):
        write_npz(path, positions, chunks, about)


def _most_lines_left(size: tuple[int, int], asked: int | None) -> int:
    lines, boxes = line_count(*size), size[0] * size[1]
    if asked is None:
        return lines if lines <= _WHOLE_GAME_LINES else min(boxes + _USUAL_DEPTH, _USUAL_MOST_LINES)
    most = min(whole_number("lines left", asked, 1), lines)
    reach = min(boxes + _DEEPEST, _MOST_LINES)
    if most > reach:
        raise SettingError(
            f"positions with {most} lines left take too long to solve: "
            f"on {size[0]}×{size[1]}, ask for at most {reach}"
        )
    return most


def _chunks(
    settings: _Settings, positions: int, jobs: int, report: Callable[[int, int], object]
) -> Generator[Arrays, None, None]:
    """The chunks in order. Threads work only a little ahead of the writer, to bound memory."""
    cancelled, own = threading.Event(), threading.local()
    workers: list[_Worker] = []

    def work(first: int) -> Arrays:
        if not hasattr(own, "worker"):
            own.worker = _Worker(settings, cancelled)
            workers.append(own.worker)
        chunk: Arrays = own.worker.chunk(first, min(_CHUNK, positions - first))
        return chunk

    threads = ThreadPoolExecutor(jobs)
    try:
        for future in submit_ahead(threads, work, range(0, positions, _CHUNK), 2 * jobs):
            is_done = False
            while not is_done:
                is_done = wait_for(future, _PROGRESS_SECONDS).done()
                report(sum(worker.solved for worker in workers), positions)
            yield future.result()
    finally:
        cancelled.set()
        threads.shutdown(cancel_futures=True)


class _Worker:
    """One thread's agents and solver. A chunk depends only on the settings and its place."""

    def __init__(self, settings: _Settings, cancelled: threading.Event) -> None:
        self._settings, self._cancelled = settings, cancelled
        rows, cols = settings.size
        self._sampler = Sampler(settings.size, min(rows * cols + _USUAL_DEPTH, _USUAL_MOST_LINES))
        self._solver = Solver(_TABLE_MB)
        self.solved = 0

    def chunk(self, first: int, count: int) -> Arrays:
        settings = self._settings
        batch, games = self._sample(np.random.default_rng([settings.seed, first]), count)
        masks, line_values = batch.masks(), self._solve(batch)
        return {
            "observations": batch.observe(settings.observation, settings.chain_features),
            "masks": masks,
            "line_values": line_values,
            "values": line_values.max(axis=1),
            "scores": np.where(batch.to_move[:, None], batch.scores[:, ::-1], batch.scores),
            "to_move": batch.to_move.astype(np.int8),
            "phases": phases(settings.size, masks),
            "moves": padded_moves(batch),
            "games": first + games,
        }

    def _sample(self, rng: np.random.Generator, count: int) -> tuple[Batch, Array]:
        """Positions in a random order, and the number of the game that each came from."""
        size, most = self._settings.size, self._settings.most_lines_left
        # At most a quarter of a game's positions, so plenty remain once some are ruled out.
        games = self._sampler.play(-(-count // np.clip(most // 4, 1, _POSITIONS_A_GAME)), rng)
        masks = games.masks(most)
        weights = np.where((line_effects(size, masks) == CAPTURES).any(axis=-1), _CAPTURE_WEIGHT, 1)
        weights[suite.masks_in_exam(size, masks)] = 0
        # With many boxes gone early, a position can be far harder than its lines left suggest.
        weights[depths(size, masks) > max(most - size[0] * size[1], _QUICK_DEPTH)] = 0
        picked, plies = np.divmod(weighted_order(weights.ravel(), rng)[:count], most)
        return batch_after(size, games.moves[picked], line_count(*size) - most + plies), picked

    def _solve(self, batch: Batch) -> Array:
        """Solves in short calls, so that progress shows and Ctrl-C works."""
        values = np.empty((len(batch), batch.line_count), np.int16)
        order = np.argsort(batch.lines_left, kind="stable")
        for games in np.split(order, range(_SOLVED_AT_ONCE, len(order), _SOLVED_AT_ONCE)):
            for game in self._solve_within(batch, games, _QUICK_NODES, values):
                nodes = _SOLVED_AT_ONCE * _QUICK_NODES
                while len(self._solve_within(batch, game[None], nodes, values)):
                    nodes += nodes // 8
        return values

    def _solve_within(self, batch: Batch, games: Array, nodes: int, values: Array) -> Array:
        """Fills in the values of some games, and returns those that need more nodes."""
        if self._cancelled.is_set():
            raise CancelledError
        solved, values[games] = self._solver.line_values_batch(batch, games, nodes)
        self.solved += int(solved.sum())
        unsolved: Array = games[~solved]
        return unsolved
