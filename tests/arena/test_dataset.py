import numpy as np
import pytest
from brute_force import line_values

from dab_agents.solver import DRAWN, Solver
from dab_arena import write_dataset
from dab_arena.exact import masks_in_exam
from dab_env import Batch, Game, SettingError


def dataset(path, **settings):
    write_dataset(path, **settings)
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def games_of(data):
    return [Game(data["size"], moves=moves[moves >= 0]) for moves in data["moves"]]


@pytest.mark.parametrize(
    ("size", "observation", "chain_features"),
    [((1, 1), "planes", False), ((2, 3), "planes", True), ((5, 5), "flat", False)],
)
def test_every_array_describes_the_game_that_its_moves_replay_to(
    size, observation, chain_features, tmp_path
):
    form = {"observation": observation, "chain_features": chain_features}
    data = dataset(tmp_path / "a.npz", size=size, positions=70, lines_left=10, **form)
    games = games_of(data)
    assert len(games) == 70
    assert (data["observations"] == Batch.of(*games).observe(**form)).all()
    for row, game in enumerate(games):
        values, safe = line_values(game), len(game.safe_moves())
        assert 1 <= game.lines_left <= 10
        assert data["masks"][row].tolist() == game.mask().tolist()
        assert data["line_values"][row].tolist() == [
            values.get(line, DRAWN) for line in range(game.line_count)
        ]
        assert data["values"][row] == max(values.values())
        assert data["to_move"][row] == game.to_move
        assert data["scores"][row].tolist() == np.roll(game.scores, game.to_move).tolist()
        phase = "opening" if safe > 8 else "middle" if safe else "ending"
        assert data["phase_names"][data["phases"][row]] == phase
    assert (data["format"], data["version"]) == ("dots-and-boxes data set", 1)


def test_a_seed_gives_one_file_for_any_number_of_jobs(tmp_path):
    told = []
    for name, settings in {"a": {"jobs": 1}, "b": {"jobs": 3}, "c": {"seed": 1}}.items():
        settings["progress"] = lambda *done: told.append(done)
        write_dataset(tmp_path / f"{name}.npz", (2, 2), positions=2100, **settings)
    first, again, other = (path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert first == again != other
    assert told[-1] == (2100, 2100)


@pytest.mark.parametrize("lines_left", [1, 4, 8, 14])
def test_the_exams_positions_are_left_out(lines_left, tmp_path):
    data = dataset(tmp_path / "a.npz", size=3, positions=1100, lines_left=lines_left)
    assert data["masks"].shape == (1100, 24)
    assert data["masks"].sum(axis=1).max() == lines_left
    assert not masks_in_exam(3, data["masks"]).any()
    for game in np.unique(data["games"])[::20]:
        moves = data["moves"][data["games"] == game]
        assert ((moves == moves.max(axis=0)) | (moves < 0)).all()


def test_careless_games_on_a_large_board_give_no_position_out_of_reach(tmp_path):
    games = games_of(dataset(tmp_path / "a.npz", size=7, positions=300))
    assert max(game.lines_left - game.owners.count(None) for game in games) <= 12


@pytest.mark.slow
def test_positions_that_outlast_the_first_budget_are_still_solved(tmp_path):
    data = dataset(tmp_path / "a.npz", size=5, positions=40, lines_left=39, seed=3)
    solver = Solver()
    solutions = [solver.solve(game) for game in games_of(data)]
    assert max(solution.nodes for solution in solutions) > 50_000
    assert data["values"].tolist() == [solution.value for solution in solutions]


def test_an_interruption_keeps_the_old_file_and_leaves_no_other(tmp_path):
    def interrupt(done, total):
        if done > 2000:
            raise KeyboardInterrupt

    path = tmp_path / "a.npz"
    write_dataset(path, 2, positions=1)
    old = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_dataset(path, 2, positions=10_000_000, progress=interrupt)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("a.npz", {"players": 3}, "no perfect play"),
        ("a.npz", {"lines_left": 60}, "at most 41"),
        ("a.npz", {"positions": 0}, "positions"),
        ("a.npz", {"jobs": 0}, "jobs"),
        ("a.npz", {"observation": "graph"}, "observation"),
        ("a.csv", {}, r"\.npz"),
    ],
)
def test_bad_settings_name_the_cause(name, settings, cause, tmp_path):
    with pytest.raises(SettingError, match=cause):
        write_dataset(tmp_path / name, **settings)
    assert list(tmp_path.iterdir()) == []
