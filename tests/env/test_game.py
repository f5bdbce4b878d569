import copy
import pickle
import random

import numpy as np
import pyspiel
import pytest
from hypothesis import given, settings
from plain_game import PlainGame, careful_order, positions, whole_games

from dab_env import Game, IllegalMoveError, NotationError, SettingError, symmetries

quick = settings(max_examples=60, deadline=None, derandomize=True)


def facts(game):
    return game.moves, game.legal_moves(), game.to_move, game.scores, game.owners, game.winners


def plain_facts(plain):
    moves, owners = list(plain.moves), list(plain.owners)
    return moves, plain.legal_moves(), plain.to_move, plain.scores(), owners, plain.winners()


def assert_follows_the_plain_game(size, players, order):
    game, plain = Game(size, players), PlainGame(size, players)
    past = []
    for line in order:
        past.append(plain_facts(plain))
        assert facts(game) == past[-1]
        assert not game.over
        assert game.play(line) == plain.play(line)
    assert facts(game) == plain_facts(plain)
    assert game.over
    for line in reversed(order):
        assert game.undo() == line
        assert facts(game) == past.pop()


@quick
@given(whole_games())
def test_play_and_undo_follow_the_plain_game(game):
    assert_follows_the_plain_game(*game)


@pytest.mark.parametrize("size", [(12, 12), (1, 12), (12, 1), (7, 7), (11, 12)])
def test_the_largest_boards_follow_the_plain_game(size):
    assert_follows_the_plain_game(size, 4, careful_order(size, random.Random(1)))


@quick
@given(whole_games(longest_side=7))
def test_play_follows_open_spiel_move_for_move(game):
    (rows, cols), _, order = game
    board = {"num_rows": rows, "num_cols": cols, "utility_margin": True}
    state = pyspiel.load_game("dots_and_boxes", board).new_initial_state()
    game = Game((rows, cols))
    for line in order:
        assert (game.to_move, game.legal_moves()) == (state.current_player(), state.legal_actions())
        assert game.line(state.action_to_string(line)[3:-1]) == line  # as in P1(h,0,2)
        game.play(line)
        state.apply_action(line)
    assert state.is_terminal()
    assert game.scores[0] - game.scores[1] == state.returns()[0]


@settings(quick, max_examples=200)
@given(positions(longest_side=7))
def test_chains_and_safe_lines_match_the_plain_game(position):
    game, plain = Game(*position), PlainGame(*position)
    assert sorted(game.chains()) == sorted(plain.chains())
    assert game.safe_moves() == plain.safe_moves()
    assert np.flatnonzero(game.mask()).tolist() == plain.legal_moves()


def test_a_ring_is_a_loop_until_it_is_opened():
    rim = ["A1-B1", "B1-C1", "A3-B3", "B3-C3", "A1-A2", "A2-A3", "C1-C2", "C2-C3"]
    game = Game(2, moves=rim)
    assert game.chains() == [((0, 1, 2, 3), (2, 3, 7, 10), True, False)]
    game.play("A2-B2")
    assert game.chains() == [((0, 1, 2, 3), (3, 7, 10), False, True)]


def test_a_line_that_closes_two_boxes_earns_one_more_move():
    game = Game((1, 3), moves=["A1-B1", "B1-C1", "A2-B2", "B2-C2", "A1-A2", "C1-C2"])
    assert (game.play("B1-B2"), game.to_move, game.scores) == (2, 0, [2, 0])
    assert (game.play("C1-D1"), game.to_move) == (0, 1)


def test_first_place_can_be_shared():
    game = Game((1, 2), 3, ["A1-B1", "A2-B2", "A1-A2", "B1-B2", "B1-C1", "B2-C2", "C1-C2"])
    assert (game.scores, game.winners) == ([1, 0, 1], [0, 2])


@quick
@given(whole_games())
def test_a_symmetry_gives_the_same_game(game):
    size, players, order = game
    for symmetry in symmetries(size):
        game, image = Game(size, players), Game(size, players)
        for line in order:
            assert game.play(line) == image.play(symmetry[line])


@pytest.mark.parametrize(("size", "count"), [(1, 8), (5, 8), (12, 8), ((2, 3), 4), ((1, 12), 4)])
def test_the_symmetries_are_a_group_with_the_identity_first(size, count):
    symmetries(size)[:] = 0
    maps = symmetries(size)
    assert maps[0].tolist() == Game(size).legal_moves()
    members = set(map(tuple, maps))
    assert len(maps) == len(members) == count
    assert {tuple(first[second]) for first in maps for second in maps} == members


@pytest.mark.parametrize(
    "duplicate",
    [Game.copy, copy.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))],
)
def test_a_copy_goes_on_alone_and_identically(duplicate):
    order = careful_order((3, 4), random.Random(2))
    game = Game((3, 4), 3, order[:25])
    before, twin = facts(game), duplicate(game)
    for line in order[25:]:
        twin.play(line)
    assert facts(game) == before
    assert facts(twin) == facts(Game((3, 4), 3, order))
    assert [twin.undo() for _ in order] == order[::-1]


def test_a_copy_of_a_subclass_is_initialised():
    class Noted(Game):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.notes = []

    twin = Noted(2, 3, [4]).copy()
    assert (type(twin), twin.notes, twin.moves) == (Noted, [], [4])


def test_repr_makes_the_same_game():
    game = Game((2, 3), 4, [3, 1, 4])
    assert facts(eval(repr(game))) == facts(game)


def test_results_are_plain_python_values_that_the_game_does_not_share():
    game = Game(1, moves=np.arange(3))
    assert type(game.play(np.array(3))) is int
    assert type(game.over) is bool
    assert {type(x) for x in [game.to_move, *game.moves, *game.scores, *game.winners]} == {int}
    game.moves.clear()
    game.mask()[:] = 1
    assert (game.moves, game.legal_moves()) == ([0, 1, 2, 3], [])


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (3, (3, 3)),
        ("3", (3, 3)),
        (" 3 X 5 ", (3, 5)),
        ("3×5", (3, 5)),
        ([1, 12], (1, 12)),
        (np.int64(4), (4, 4)),
        (np.array([2, 3]), (2, 3)),
    ],
)
def test_sizes_are_read(size, expected):
    assert Game(size).size == expected


@pytest.mark.parametrize(
    "size", [0, 13, -1, 2.0, True, None, "", "3x", "3x13", "five", (), (3,), (3, 3, 3), b"\3\3"]
)
def test_bad_sizes_are_refused(size):
    with pytest.raises(SettingError, match="from 1 to 12"):
        Game(size)


@pytest.mark.parametrize("players", [1, 5, 2.0, "2", None, True])
def test_bad_player_counts_are_refused(players):
    with pytest.raises(SettingError, match="from 2 to 4"):
        Game(3, players)


@pytest.mark.parametrize("moves", ["A1-B1", 3, None])
def test_moves_must_be_a_list(moves):
    with pytest.raises(SettingError, match="list of lines"):
        Game(3, moves=moves)


@pytest.mark.parametrize(
    ("move", "error"),
    [(0, IllegalMoveError), ("b1 a1", IllegalMoveError)]
    + [(move, NotationError) for move in (-1, 24, 2**70, 1.0, True, None, [1], "A1-B2")],
)
def test_a_refused_move_changes_nothing(move, error):
    game = Game(3, moves=[0])
    before = facts(game)
    with pytest.raises(error) as raised:
        game.play(move)
    assert isinstance(raised.value, ValueError)
    assert facts(game) == before


def test_there_is_nothing_before_the_start_or_after_the_end():
    with pytest.raises(IllegalMoveError, match="no move to undo"):
        Game(1).undo()
    with pytest.raises(IllegalMoveError, match="game is over"):
        Game(1, moves=range(4)).play(0)
