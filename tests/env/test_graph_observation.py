"""`graph`, `planes-v1` and `planes-v2`, the observations that describe moves."""

import hashlib

import numpy as np
import pytest
from brute_force import line_values, position

from dab_env import Batch, Game, SettingError, line_cells, symmetries


def games_of(size, players):
    lines = Game(size).line_count
    return [position(size, left, left, players, left % 3) for left in range(lines, -1, -1)]


@pytest.mark.parametrize(("size", "players"), [((1, 1), 2), ((3, 4), 3), ((5, 5), 2)])
def test_a_batch_of_graphs_is_its_games_graphs_side_by_side(size, players):
    games = games_of(size, players)
    batch = Batch.of(*games)
    whole = batch.observe("graph")
    assert ((whole.move_of_line >= 0) == batch.masks()).all()
    edges = list(zip(*whole.edge_index.tolist(), whole.edge_kind.tolist(), strict=True))
    assert sorted(edges) == sorted((second, first, kind) for first, second, kind in edges)
    for index, game in enumerate(games):
        own = Batch.of(game).observe("graph")
        nodes, moves = (
            np.flatnonzero(each == index) for each in (whole.node_batch, whole.move_batch)
        )
        assert (whole.nodes[nodes] == own.nodes).all() and (whole.moves[moves] == own.moves).all()
        assert (whole.positions[index] == own.positions[0]).all()
        assert (whole.move_of_line[index] == np.append(moves, -1)[own.move_of_line[0]]).all()
        assert (whole.move_ends[moves] == np.append(nodes, -1)[own.move_ends]).all()
        is_own = whole.node_batch[whole.edge_index[1]] == index
        assert (whole.edge_index[:, is_own] == nodes[own.edge_index]).all()


def test_junctions_are_joined_by_safe_lines_and_by_chains():
    graph = Batch.of(Game((1, 4), moves=[1, 5])).observe("graph")  # the second box is a chain
    edges = zip(*graph.edge_index.tolist(), graph.edge_kind.tolist(), strict=True)
    assert sorted(edges) == [(0, 1, 1), (1, 0, 1), (1, 2, 0), (2, 1, 0)]
    chain = graph.move_of_line[0, 9]
    assert graph.move_of_line[0, 10] == chain and graph.move_ends[chain].tolist() == [0, 1]


@pytest.mark.parametrize("name", ["planes-v1", "planes-v2"])
@pytest.mark.parametrize("players", [2, 4])
def test_planes_that_count_start_with_the_chain_planes_and_turn_with_the_board(players, name):
    games = games_of((4, 4), players)
    planes, binary = Batch.of(*games).observe(name), Batch.of(*games).observe("planes", True)
    assert planes.dtype == np.float32 and (planes[:, : binary.shape[1]] == binary).all()
    mirrored = Batch.of(*(Game(4, players, symmetries(4)[1][game.moves]) for game in games))
    assert (mirrored.observe(name) == planes[..., ::-1]).all()


@pytest.mark.parametrize(("size", "players"), [((1, 1), 2), ((3, 4), 3), ((5, 5), 4)])
def test_planes_v2_add_to_planes_v1_once_few_safe_lines_are_left(size, players):
    games = games_of(size, players)
    planes, earlier = (Batch.of(*games).observe(each) for each in ("planes-v2", "planes-v1"))
    assert (planes[:, : earlier.shape[1]] == earlier).all()
    for game, own in zip(games, planes, strict=True):
        assert (own == Batch.of(game).observe("planes-v2")[0]).all()
    assert planes[:, earlier.shape[1] :].any()
    assert size == (1, 1) or not planes[0, earlier.shape[1] :].any()


def test_a_playout_is_exact_where_only_separate_chains_are_left():
    (rows, cols), found = line_cells((2, 4)), 0
    for seed in range(1500):
        game = position((2, 4), 6 + seed % 6, seed, careful=seed % 2)
        graph = Batch.of(game).observe("graph")
        kinds = graph.moves[graph.move_of_line[0], :10].argmax(1)
        if len(graph.nodes) or graph.positions[0, 51]:  # a junction or a loop
            continue
        best, leads, signs = Batch.of(game).observe("planes-v2")[0, 75:78, rows, cols].T * 8
        values, lead = line_values(game), np.diff(game.scores)[0] * (2 * game.to_move - 1)
        if len({kinds[line] for line in values} & {6, 7, 8, 9}) == 0:  # nothing is on offer
            assert best[0] == lead + max(values.values())
            for line in (line for line in values if kinds[line] != 3):  # not a pair's end
                assert leads[line] == lead + values[line] and signs[line] == 8 * np.sign(
                    leads[line]
                )
        assert leads[list(values)].max() == lead + max(values.values())
        found += 1
    assert found > 100


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_playout_says_who_opens_the_first_long_piece_and_what_it_is_worth(players):
    game = Game((1, 7), players, moves=range(14))  # one chain of seven boxes, between two walls
    game.undo(), game.undo()  # and without the wall below its last two, which are junctions
    rows, cols = line_cells((1, 7))
    control, *openers = Batch.of(game).observe("planes-v2")[0, -1 - players :, rows, cols].T
    assert np.argmax(openers, 0)[[14, 12]].tolist() == [0, 2 % players]
    assert control[12] == 7 / 8


@pytest.mark.parametrize(
    ("observation", "digest"),
    [("graph", "ce3f1a2faee2"), ("planes-v1", "4b8b04ab8948"), ("planes-v2", "be73ce600c3f")],
)
def test_the_features_are_frozen(observation, digest):
    moves = [23 * ply % 40 for ply in range(40)]
    seen = Batch.of(*(Game(4, 3, moves[:ply]) for ply in range(41))).observe(observation)
    arrays = vars(seen).values() if observation == "graph" else [seen]
    assert hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:12] == digest


@pytest.mark.parametrize("observation", ["graph", "planes-v1", "planes-v2"])
@pytest.mark.parametrize("settings", [{"chain_features": True}, {"seats": 1}])
def test_what_they_cannot_obey_is_refused(observation, settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        Batch(1).observe(observation, **settings)
