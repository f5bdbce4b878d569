import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_game import PlainGame, whole_games

from dab_env import Batch, Game, IllegalMoveError, SettingError


def histories(batch):
    return [batch.game(index).moves for index in range(len(batch))]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(whole_games(longest_side=3), st.integers(0, 2**32))
def test_games_stepped_and_reset_out_of_step_follow_the_plain_game(game, seed):
    size, players, order = game
    rng, batch = np.random.default_rng(seed), Batch(4, size, players)
    plains = [PlainGame(size, players) for _ in range(len(batch))]
    for _ in range(2 * len(order)):
        games = rng.permutation(len(batch))[:3]
        lines = [int(rng.choice(plains[game].legal_moves())) for game in games]
        closed = [plains[game].play(line) for game, line in zip(games, lines, strict=True)]
        assert batch.step(lines, games).tolist() == closed
        for game, plain in enumerate(plains):
            assert np.flatnonzero(batch.masks()[game]).tolist() == plain.legal_moves()
            assert batch.moves[game, : len(plain.moves)].tolist() == plain.moves
            assert batch.scores[game].tolist() == plain.scores()
            assert batch.to_move[game] == plain.to_move
            assert batch.game(game).owners == plain.owners
            assert batch.over[game] == (not plain.legal_moves())
            if winners := plain.winners():
                shares = [(seat in winners) / len(winners) for seat in range(players)]
                assert batch.win_shares()[game].tolist() == shares
                plains[game] = PlainGame(size, players)
        batch.reset(batch.over)


def test_results_go_into_the_callers_arrays():
    batch = Batch.of(Game(1, moves=[0, 1, 2]), Game(1))
    closed, masks = np.full(2, 9, np.int8), np.full((2, 4), 9, np.int8)
    assert batch.step([3, 3], out=closed) is closed
    assert batch.masks(out=masks) is masks
    assert (closed.tolist(), masks.tolist()) == ([1, 0], [[0, 0, 0, 0], [1, 1, 1, 0]])


@pytest.mark.parametrize(
    ("lines", "games", "fault"),
    [
        ([3, 1, 0], None, "line 0 is already drawn in game 2"),
        ([3, 1, 4], None, "line 4 is off the board"),
        ([3, 1, -1], None, "line -1 is off the board"),
        (np.array([3, 1, 2**64 - 1], np.uint64), None, "off the board"),
        ([3, 1, 1], [0, 1, 1], "line 1 is already drawn in game 1"),
    ],
)
def test_one_bad_line_leaves_every_game_as_it_was(lines, games, fault):
    batch = Batch.of(Game(1, moves=[0, 1, 2]), Game(1), Game(1, moves=[0]))
    with pytest.raises(IllegalMoveError, match=fault):
        batch.step(lines, games)
    assert histories(batch) == [[0, 1, 2], [], [0]]
    assert (batch.to_move.tolist(), batch.scores.sum()) == ([1, 0, 1], 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda batch: batch.step([0]),
        lambda batch: batch.step([0.0, 1.0]),
        lambda batch: batch.step([[0], [1]]),
        lambda batch: batch.step([0], [2]),
        lambda batch: batch.step([0], [-1]),
        lambda batch: batch.step([0, 1], out=np.empty(2)),
        lambda batch: batch.step([0, 1], out=[0, 0]),
        lambda batch: batch.reset([True]),
        lambda batch: batch.masks(np.empty((2, 11), np.int8)),
        lambda batch: batch.masks(np.empty((12, 2), np.int8).T),
        lambda batch: batch.masks(np.broadcast_to(batch.masks(), (2, 12))),
        lambda batch: batch.observe("picture"),
        lambda batch: batch.observe(chain_features="yes"),
        lambda batch: batch.observe(seats=2),
        lambda batch: batch.observe(seats=[0, -1]),
        lambda batch: batch.observe(seats=[0]),
        lambda batch: batch.observe(out=batch.observe("flat")),
        lambda batch: batch.observe(out=batch.observe().astype(np.float64)),
        lambda batch: batch.game(2),
        lambda batch: batch.load(-1, Game(2)),
        lambda batch: batch.load(0, Game(3)),
        lambda batch: batch.load(0, Game(2, 3)),
        lambda batch: Batch(0),
        lambda batch: Batch(10**9),
        lambda batch: Batch.of(),
    ],
)
def test_bad_arguments_never_reach_a_kernel(call):
    batch = Batch(2, 2)
    with pytest.raises(SettingError):
        call(batch)
    assert histories(batch) == [[], []]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.int16, ">i8"])
def test_numbers_may_come_in_any_integer_array(dtype):
    def strided(*numbers):
        return np.array(numbers, dtype).repeat(2)[::2]

    batch, expected = Batch(3, 2), Batch(3, 2)
    expected.step([7, 5], [2, 0])
    batch.step(strided(7, 5), strided(2, 0))
    assert histories(batch.take(strided(2, 1, 0))) == [[7], [], [5]]
    seen = batch.observe(seats=strided(1, 1, 0))
    assert np.array_equal(seen, expected.observe(seats=[1, 1, 0]))


def test_the_views_cannot_be_written():
    batch = Batch(2, 2)
    for view in (batch.to_move, batch.lines_left, batch.scores, batch.moves):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 99


def test_games_go_in_and_come_out_as_copies():
    game = Game(2, moves=[5])
    batch = Batch.of(game)
    game.play(6)
    batch.game(0).play(7)
    assert histories(batch) == [[5]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alone(duplicate):
    batch = Batch.of(Game(1, moves=[0, 1, 2]), Game(1))
    twin = duplicate(batch)
    assert twin.step([3, 3]).tolist() == [1, 0]
    assert histories(twin) == [[0, 1, 2, 3], [3]]
    assert histories(batch) == [[0, 1, 2], []]
