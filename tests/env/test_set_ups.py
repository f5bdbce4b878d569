"""Games that start from a position, and games as values."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import dab_env
from dab_env import Batch, Game, IllegalMoveError, SettingError
from dab_env.render import board_image, board_svg, board_text, game_gif


def cut_games(count=40):
    """Yields a game, one that starts from its position, and the lines left in any order."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        game = Game(rng.integers(1, 6, 2), int(rng.integers(2, 5)))
        lines = rng.permutation(game.line_count).tolist()
        for line in lines[: rng.integers(1, len(lines) + 1)]:
            game.play(line)
        yield game, Game.from_position(game.position()), lines[len(game.moves) :]


def facts(game):
    return game.mask().tolist(), game.owners, game.scores, game.to_move, game.chains()


def test_a_set_up_plays_on_as_the_game_that_it_came_from():
    for game, set_up, rest in cut_games():
        text = game.position()
        assert (game.start, set_up.start, set_up.moves) == (None, text, [])
        for line in rest:
            assert facts(set_up) == facts(game)
            assert set_up.play(line) == game.play(line)
        assert (set_up.moves, set_up.start, set_up.winners) == (rest, text, game.winners)
        assert [set_up.undo() for _ in rest] == rest[::-1]
        with pytest.raises(IllegalMoveError, match="no move to undo"):
            set_up.undo()
        assert set_up.position() == text


@pytest.mark.parametrize(
    "twin_of",
    [
        Game.copy,
        copy.deepcopy,
        lambda game: pickle.loads(pickle.dumps(game)),
        lambda game: eval(repr(game)),
        lambda game: Batch.of(game).game(0),
        lambda game: Batch.of(Game(game.size, game.players), game).take([1, 1]).copy().game(1),
    ],
)
def test_every_kind_of_copy_keeps_the_set_up(twin_of):
    games = [Game.from_lines(2, [], to_move=1), *(game for _, game, _ in cut_games(10))]
    for game in games:
        for line in game.legal_moves()[:3]:
            game.play(line)
        twin = twin_of(game)
        assert game.start and (twin.start, twin.moves) == (game.start, game.moves)
        assert facts(twin) == facts(game)


def test_a_batch_lists_the_set_ups_lines_and_forgets_them_on_reset():
    batch = Batch.of(Game(1, moves=[0], start="icelandic"))
    assert batch.moves[0, :3].tolist() == [1, 2, 0]
    batch.reset()
    batch.step([3])
    assert (batch.game(0).start, batch.game(0).moves) == (None, [3])


def test_taken_games_are_independent_and_in_order():
    batch = Batch(3, 2)
    batch.step([0, 1, 2])
    taken = batch.take([2, 0, 2])
    taken.step([3, 4, 5])
    assert taken.moves[:, :2].tolist() == [[2, 3], [0, 4], [2, 5]]
    assert batch.lines_left.tolist() == [11] * 3 and len(batch.take([False, True, False])) == 1
    for games in ([], [3]):
        with pytest.raises(SettingError):
            batch.take(games)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("swedish", "A1-B1 B1-C1 C1-D1 A3-B3 B3-C3 C3-D3 A1-A2 A2-A3 D1-D2 D2-D3"),
        (" Icelandic", "A3-B3 B3-C3 C3-D3 A1-A2 A2-A3"),
    ],
)
def test_named_starts(name, lines):
    game = Game("2x3", 3, start=name)
    assert game == Game.from_lines("2x3", lines.split(), players=3) == Game("2x3", 3, start=game)
    assert (game.to_move, game.moves) == (0, [])


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("danish", "swedish, icelandic or a position"),
        (3, "swedish, icelandic or a position"),
        ("1x2:2:1010110", "is not a position"),
        ("1x2:2:101011:..:0", "7 lines, not 6"),
        ("1x2:2:1010110:0:0", "2 boxes, not 1"),
        ("1x2:2:1010110:..:0", "row 1, column 1 is closed but has no owner"),
        ("1x2:2:1010110:01:0", "row 1, column 2 is open but has an owner"),
        ("1x2:2:1010110:2.:0", "owner must be a whole number from 0 to 1"),
        ("1x2:2:1010110:0.:2", "seat to move must be a whole number from 0 to 1"),
        ("1x2:3:1010110:0.:2", "1x2 position of 3 players"),
        (Game(2), "2x2 position of 2 players"),
    ],
)
def test_a_bad_start_is_explained(start, message):
    with pytest.raises(SettingError, match=message):
        Game((1, 2), start=start)


def test_one_box_has_no_swedish_start():
    with pytest.raises(SettingError, match="larger board"):
        Game(1, start="swedish")


def test_games_are_equal_when_their_positions_are():
    rng = np.random.default_rng(1)
    games = [
        Game(size, players, rng.permutation(7)[: rng.integers(4, 8)])
        for size in ("1x2", "2x1")
        for players in (2, 3)
        for _ in range(20)
    ]
    for one in games:
        for other in games:
            same = one.position() == other.position()
            assert (one == other) == (one.key() == other.key()) == same
    assert 20 < len({game.key() for game in games}) < len(games)
    assert games[0] != games[0].position()


def test_a_dict_knows_a_game_by_identity():
    one, other = Game(), Game()
    names = {one: "one", other: "other"}
    one.play(0)
    assert (names[one], names[other]) == ("one", "other")


def test_pictures_show_the_set_up():
    for game, set_up, rest in cut_games(4):
        for line in rest[:1]:
            game.play(line)
            set_up.play(line)
            assert board_text(set_up) == board_text(game)
            assert board_image(set_up) == board_image(game)
            assert sorted(set_up._repr_svg_().split()) == sorted(board_svg(game).split())
    assert game_gif(Game(1, moves=[0], start="icelandic")) != game_gif(Game(1, moves=[0]))


def test_an_environment_starts_from_a_name_a_text_or_a_set_up_game():
    swedish = Game(3, start="swedish")
    for start in ("swedish", swedish.position(), swedish):
        for made, options in ((start, None), ((), {"start": start})):
            env = dab_env.env(size=3, start=made)
            env.reset(options=options)
            assert env.last()[0]["action_mask"].tolist() == swedish.mask().tolist()


def test_the_rules_run_as_plain_python():
    code = """
import numpy as np
from dab_env import Batch, Game
game = Game(12, 3, start="icelandic")
for line in np.random.default_rng(0).permutation(game.legal_moves())[:200]:
    game.play(line)
game.undo()
batch = Batch.of(game, game)
batch.step(game.legal_moves()[:2])
print(game, game.chains(), game.scores, batch.game(1).position(), batch.win_shares())
"""
    plain, compiled = (
        subprocess.check_output(
            [sys.executable, "-W", "error::RuntimeWarning", "-c", code],
            env=os.environ | {"NUMBA_DISABLE_JIT": disabled},
        )
        for disabled in "10"
    )
    assert plain == compiled
