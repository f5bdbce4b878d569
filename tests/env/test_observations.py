import hashlib
import random

import numpy as np
import pytest
from hypothesis import given, settings
from plain_game import PlainGame, careful_order, positions

from dab_env import Batch, Game, symmetries

FORMS = [(form, chains) for form in ("planes", "flat") for chains in (False, True)]


def basic_features(plain, observer):
    """As docs/environments.md lists them: ("line" or "box", where it is 1), or ("game", value)."""
    seats = [(observer + step) % plain.players for step in range(plain.players)]
    yield "line", plain.moves
    yield "line", plain.legal_moves()
    for seat in [None, *seats]:
        yield "box", [box for box, owner in enumerate(plain.owners) if owner == seat]
    for seat in seats:
        yield "game", seat == plain.to_move and not plain.winners()


def chain_features(plain):
    chains, legal = plain.chains(), plain.legal_moves()
    gifts = [line for line in legal if plain.fewest_open_sides(line) == 2]
    yield "line", [line for line in legal if plain.fewest_open_sides(line) == 1]
    yield "line", gifts
    yield "line", plain.safe_moves()
    double_crosses, middles = set(), set()
    for boxes, lines, _, is_open in chains:
        # Two boxes and two lines are the end of a chain; four and three are the end of a loop.
        if is_open and (len(boxes), len(lines)) in ((2, 2), (4, 3)):
            double_crosses.update(lines)
        if len(boxes) == 2:
            middles |= plain.sides[boxes[0]] & plain.sides[boxes[1]]
    yield "line", double_crosses.intersection(gifts)
    yield "line", middles.intersection(gifts)
    for drawn in (1, 2, 3):
        yield "box", [b for b in range(len(plain.sides)) if len(plain.open_sides(b)) == 4 - drawn]
    for length in (1, 2, 3, 4):
        yield "box", [box for boxes, *_ in chains if min(len(boxes), 4) == length for box in boxes]
    yield "box", [box for boxes, _, is_loop, _ in chains if is_loop for box in boxes]
    yield "box", [box for boxes, _, _, is_open in chains if is_open for box in boxes]
    yield "game", not plain.safe_moves()
    yield "game", len(plain.safe_moves()) % 2
    yield "game", sum(len(boxes) <= 2 for boxes, *_ in chains) % 2
    yield "game", sum(len(boxes) > 2 and not is_loop for boxes, _, is_loop, _ in chains) % 2
    yield "game", sum(is_loop for _, _, is_loop, _ in chains) % 2
    yield "game", (len(legal) - plain.owners.count(None)) % 2


def as_flat(plain, features):
    counts = {"line": len(plain.dots), "box": len(plain.sides)}
    vector = []
    for kind, ones in features:
        vector += [ones] if kind == "game" else [place in ones for place in range(counts[kind])]
    return np.array(vector, np.int8)


def as_planes(plain, features):
    planes = np.zeros((len(features), 2 * plain.rows + 1, 2 * plain.cols + 1), np.int8)
    for plane, (kind, ones) in zip(planes, features, strict=True):
        if kind == "game":
            plane[:] = ones
        elif kind == "box":
            for box in ones:
                plane[2 * (box // plain.cols) + 1, 2 * (box % plain.cols) + 1] = 1
        else:
            for line in ones:
                plane[tuple(np.add(*plain.dots[line]))] = 1
    return planes


def assert_matches_the_plain_game(position):
    plain, seats = PlainGame(*position), range(position[1])
    batch = Batch.of(*(Game(*position) for _ in seats))
    of_chains = list(chain_features(plain))
    for form, with_chains in FORMS:
        observations = batch.observe(form, with_chains, seats)
        for seat in seats:
            features = [*basic_features(plain, seat), *(of_chains if with_chains else ())]
            expected = (as_flat if form == "flat" else as_planes)(plain, features)
            assert observations.dtype == np.int8
            assert np.array_equal(observations[seat], expected)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(positions())
def test_every_form_from_every_seat_matches_the_plain_game(position):
    assert_matches_the_plain_game(position)


@pytest.mark.parametrize("played", [0, 150, 200, 312])
def test_the_largest_board_matches_the_plain_game(played):
    assert_matches_the_plain_game(((12, 12), 4, careful_order((12, 12), random.Random(1))[:played]))


def test_the_end_of_an_opened_loop_matches_the_plain_game():
    assert_matches_the_plain_game(((2, 2), 2, [0, 1, 4, 5, 6, 8, 9, 11, 2]))


@pytest.mark.parametrize(("form", "with_chains"), FORMS)
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_a_used_array_is_overwritten_with_the_movers_view(form, with_chains, dtype):
    order = careful_order((3, 3), random.Random(3))
    games = [Game(3, 3, order[:played]) for played in range(len(order) + 1)]
    alone = [Batch.of(game).observe(form, with_chains, game.to_move)[0] for game in games]
    out = np.full(np.shape(alone), 7, dtype)
    assert Batch.of(*games).observe(form, with_chains, out=out) is out
    assert np.array_equal(out, alone)


def test_turning_the_planes_is_turning_the_board():
    moves = careful_order((4, 4), random.Random(4))[:28]
    images = Batch.of(*(Game(4, 2, symmetry[moves]) for symmetry in symmetries(4)))
    planes = images.observe("planes", True)
    sides = planes[0], planes[0].swapaxes(1, 2)
    turned = {np.rot90(side, turns, (1, 2)).tobytes() for side in sides for turns in range(4)}
    assert {image.tobytes() for image in planes} == turned


def test_version_0_is_frozen():
    """Users' trained networks read these bytes. Other features need a new environment version."""
    order = [line * 23 % 60 for line in range(60)]
    batch = Batch.of(*(Game(5, 3, order[:played]) for played in range(61)))
    observations = b"".join(batch.observe(*form).tobytes() for form in FORMS)
    assert hashlib.sha256(observations).hexdigest()[:16] == "49f1f230b44b55d0"
