import numpy as np
import pytest

from dab_env import Batch, Game, line_cells, observation_symmetries, symmetries


@pytest.mark.parametrize("size", [1, 3, (2, 4)])
@pytest.mark.parametrize("form", ["planes", "flat"])
@pytest.mark.parametrize(("players", "chain_features"), [(2, True), (3, False)])
def test_a_turned_observation_is_the_observation_of_the_turned_game(
    size, form, players, chain_features
):
    order = np.random.default_rng(players).permutation(Game(size).line_count)
    indices = observation_symmetries(size, players, form, chain_features)
    for length in range(0, len(order), 2):
        games = [Game(size, players, row[order[:length]]) for row in symmetries(size)]
        observations = Batch.of(*games).observe(form, chain_features)
        np.testing.assert_array_equal(observations[0].ravel()[indices], observations)


def test_line_cells_find_each_line_in_the_planes():
    rows, cols = line_cells((2, 3))
    batch = Batch.of(*(Game((2, 3), moves=[line]) for line in range(17)))
    np.testing.assert_array_equal(batch.observe()[:, 0, rows, cols], np.eye(17))
