"""An exact best response: the search, over every line of one seat, for its best game.

An agent plays the other seats. Given its seed it has one answer to each position, so only the
responder has choices. Positions are swept in order of the responder's greatest possible share of
first place, then of its leading rival's boxes, then of the lines drawn. No move goes back in that
order, so equal positions meet and are merged, and the first finished game is the best.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dab_arena.exact.candidate import Candidate
from dab_arena.exact.positions import batch_after
from dab_arena.tournaments.played import NO_MOVE
from dab_env._internal.jit import Array
from dab_env._internal.seeds import derive_each, draw_seeds, generator
from dab_env.batch import Batch, batch_records
from dab_env.game import Game
from dab_env.geometry import line_count
from dab_env.rules import win_shares

MAX_LINES = 24
_GAMES_AT_ONCE = 512
_GAMES_A_MERGE = 20_000
_MOST_BYTES = 100_000_000
"""The limit on waiting positions, which keeps the whole process under 500 MB."""
_MERGES_CHECKED = 64
"""How many of each level's duplicate games the agent is also asked about, since its answer may
depend on the order of the moves, or on a clock."""

# A key holds, from its lowest bit: the undrawn lines, the mover, and two bits for each box's owner.
_MOVER_SHIFT, _OWNERS_SHIFT = MAX_LINES, MAX_LINES + 2


class NoAnswer(Exception):
    """The agent gave no line. The arguments are the game so far, and the reason."""


class _Level:
    """The positions that are equally promising, and have one number of lines drawn."""

    def __init__(self, responder: int, drawn: int) -> None:
        self._responder = responder
        self.keys = np.empty(0, np.int64)
        self.moves = np.empty((0, drawn), np.int8)
        """For each of the sorted keys, the moves of the first game that reached it."""
        self.duplicates: list[tuple[int, Array]] = []
        """A sample of the later games, with the agent to move."""
        self._unmerged: list[tuple[Array, Array]] = []
        self._unmerged_count = 0

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return int((len(self.keys) + self._unmerged_count) * (8 + self.moves.shape[1]))

    def add(self, keys: Array, moves: Array) -> None:
        if self._unmerged_count > _GAMES_A_MERGE + len(self.keys) // 16:
            self.merge()
        self._unmerged.append((keys, moves))
        self._unmerged_count += len(keys)

    def merge(self) -> None:
        """Takes the new positions among the games that were added into `keys` and `moves`."""
        keys, moves = map(np.concatenate, zip(*self._unmerged, strict=True))
        self._unmerged, self._unmerged_count = [], 0
        distinct, firsts = np.unique(keys, return_index=True)
        places = np.searchsorted(self.keys, distinct)
        is_new = places == np.searchsorted(self.keys, distinct, side="right")
        self.keys = np.insert(self.keys, places[is_new], distinct[is_new])
        self.moves = np.insert(self.moves, places[is_new], moves[firsts[is_new]], axis=0)
        agents_turns = np.flatnonzero(_mover(keys) != self._responder)
        later = np.setdiff1d(agents_turns, firsts[is_new], assume_unique=True)
        self.duplicates += [(keys[row], moves[row].copy()) for row in _sample(later)]


def _mover(keys: Array) -> Array:
    return keys >> _MOVER_SHIFT & 3


def _sample(items: Any) -> Any:
    return items[:: len(items) // _MERGES_CHECKED + 1]


class BestResponse:
    """The search for the best game of the seat `responder`. It may raise NoAnswer."""

    def __init__(
        self, candidate: Candidate, size: tuple[int, int], players: int, responder: int, seed: int
    ) -> None:
        self._candidate, self._size, self._players = candidate, size, players
        self._responder, self._seed = responder, draw_seeds(generator(seed), 1)[0]
        self._levels: dict[tuple[float, int, int], _Level] = {}
        self._bounds = -1.0, MAX_LINES
        self.is_consistent = True

    def best_game(self, share_above: float = -1, rival_below: int = MAX_LINES) -> Game | None:
        """The best game, if the responder's share and its leading rival's boxes are in bounds."""
        self._bounds = share_above, rival_below
        self._add(Batch(1, self._size, self._players))
        while self._levels:
            level = self._levels.pop(min(self._levels))
            level.merge()
            if level.moves.shape[1] == line_count(*self._size):
                return Game(self._size, self._players, level.moves[0])
            answers = self._expand(level.keys, level.moves)
            for key, duplicate in _sample(level.duplicates):
                answer = self._ask(self._batch(duplicate[None]))[0]
                self.is_consistent &= bool(answer == answers[np.searchsorted(level.keys, key)])
        return None

    def play(self, respond: Callable[[Game], int] | None = None) -> Game:
        """One game, with the responder's lines chosen by `respond`, or else by the agent too."""
        game = Game(self._size, self._players)
        while not game.over:
            if respond and game.to_move == self._responder:
                game.play(respond(game))
            else:
                game.play(self._ask(Batch.of(game))[0])
        return game

    def _expand(self, keys: Array, moves: Array) -> Array:
        """Adds the positions that follow from these, and returns the agent's line in each."""
        is_agents = _mover(keys) != self._responder
        answers = np.full(len(keys), NO_MOVE, np.int8)
        for rows, batch in self._batches(moves, np.flatnonzero(is_agents)):
            answers[rows] = lines = self._ask(batch)
            batch.step(lines)
            self._add(batch)
        for _, batch in self._batches(moves, np.flatnonzero(~is_agents)):
            games, lines = np.nonzero(batch.masks())
            children = batch.take(games)
            children.step(lines)
            self._add(children)
        return answers

    def _batches(self, moves: Array, rows: Array) -> Iterator[tuple[Array, Batch]]:
        for start in range(0, len(rows), _GAMES_AT_ONCE):
            part = rows[start : start + _GAMES_AT_ONCE]
            yield part, self._batch(moves[part])

    def _batch(self, moves: Array) -> Batch:
        return batch_after(self._size, moves, moves.shape[1], self._players)

    def _ask(self, batch: Batch) -> Array:
        seeds = derive_each(self._seed, self._keys(batch) % (1 << _MOVER_SHIFT))
        lines = np.empty(len(batch), np.int64)
        for games, answers, forfeits in self._candidate.answers(batch, batch.select(None), seeds):
            if forfeits:
                raise NoAnswer(batch.game(forfeits[0].game), forfeits[0].reason)
            lines[games] = answers
        return lines

    def _add(self, batch: Batch) -> None:
        """Puts games, which all have the same number of lines drawn, in their levels."""
        keys, drawn = self._keys(batch), batch.line_count - int(batch.lines_left[0])
        at_best = batch.scores.copy()
        at_best[:, self._responder] += batch_records(batch)[1]["boxes_left"]
        shares = win_shares(at_best)[:, self._responder]
        rivals = np.delete(at_best, self._responder, axis=1).max(axis=1)
        share_above, rival_below = self._bounds
        waiting = (shares > share_above) & (rivals < rival_below)
        while waiting.any():
            first = waiting.argmax()
            games = (shares == shares[first]) & (rivals == rivals[first])
            place = -shares[first], rivals[first], drawn
            if place not in self._levels:
                self._levels[place] = _Level(self._responder, drawn)
            self._levels[place].add(keys[games], batch.moves[games, :drawn].astype(np.int8))
            waiting &= ~games
        if sum(level.nbytes for level in self._levels.values()) > _MOST_BYTES:
            raise MemoryError

    def _keys(self, batch: Batch) -> Array:
        board, states = batch_records(batch)
        owners = states["owner"][:, : board.boxes].clip(0)  # The lines show which have no owner.
        keys: Array = (
            batch.masks() @ (1 << np.arange(batch.line_count))
            | batch.to_move.astype(np.int64) << _MOVER_SHIFT
            | owners @ (1 << 2 * np.arange(board.boxes)) << _OWNERS_SHIFT
        )
        return keys
