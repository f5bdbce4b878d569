"""Tournaments under other rewards."""

import csv
import json
import math

import numpy as np
import pytest
from outsiders import Answering, untimed

from dab_arena import evaluate, run_tournament
from dab_env import Game, SettingError
from dab_env.rewards import Reward


def squares(scores):
    """Shares that are no round fractions, and that favour the later seats."""
    weights = scores**2 + np.arange(scores.shape[1]) * math.pi
    return weights / weights.sum(1, keepdims=True)


def recorded_shares(folder, players, reward):
    """Each record's seats, and their shares."""
    for path in sorted(folder.iterdir()):
        head, moves = path.read_text().split("moves:")
        seats = [row.split(": ", 1)[1] for row in head.splitlines() if row.startswith("seat ")]
        yield seats, Reward(reward)([Game(3, players, moves.split()).scores])[0]


@pytest.mark.parametrize(
    ("reward", "players"), [("misere", 2), ("boxes", 2), ("rank", 3), ("teams", 4), (squares, 3)]
)
def test_the_figures_are_those_of_the_recorded_games_shares(reward, players, tmp_path):
    names = ["medium", *["random"] * (players - 1)]
    settings = {"size": 3, "players": players, "games": 24, "reward": reward}
    results = run_tournament(names, records=tmp_path, **settings)
    games = list(recorded_shares(tmp_path, players, reward))
    own = np.array([shares[seats.index("medium")] for seats, shares in games])
    standing, mean = results.standings["medium"], own.mean()
    assert standing.win_rate.value == pytest.approx(mean, abs=1e-6)
    assert standing.win_rate.low <= standing.win_rate.value <= standing.win_rate.high
    assert standing.by_seat[0] == pytest.approx(own[[s[0] == "medium" for s, _ in games]].mean())
    ahead = [np.sign(shares[seats.index("medium")] - shares).sum() for seats, shares in games]
    expected = (1 + np.mean(ahead) / (players - 1)) / 2
    assert results.cross_table["medium"]["random"] == pytest.approx(expected)
    wins, rivals = own.sum() + 0.5, (24 - own.sum()) / (players - 1) + 0.5
    elo = 400 * math.log10(rivals / wins)
    assert results.standings["random"].rating.value == pytest.approx(elo, abs=0.01)
    assert untimed(run_tournament(names, jobs=2, **settings)) == untimed(results)


def test_the_sequential_test_judges_by_the_reward():
    for reward, stronger in {"win": "medium", "boxes": "medium", "misere": "random"}.items():
        results = run_tournament(["medium", "random"], size=3, sequential=True, reward=reward)
        assert results.verdict.stronger == stronger
        assert results.standings[stronger].win_rate.low > 0.5 - 1e-6


@pytest.mark.parametrize(
    ("reward", "players"), [("misere", 2), ("boxes", 2), ("misere", 3), ("teams", 4)]
)
def test_a_forfeit_never_pays(reward, players):
    names = [("quitter", Answering(lambda game: None)), *["easy"] * (players - 1)]
    standings = run_tournament(names, size=3, players=players, games=12, reward=reward).standings
    assert standings["quitter"].win_rate.value == 0
    assert standings["easy"].win_rate.value == pytest.approx(1 / (players - 1))


def test_every_result_names_its_reward(tmp_path):
    assert evaluate("easy", size=2, games=2).reward == "win"
    assert evaluate("easy", size=2, games=2, reward=squares).reward.endswith(":squares")
    results = run_tournament(["easy", "medium"], size=2, games=2, reward="misere")
    results.save_json(tmp_path / "r.json")
    results.save_csv(tmp_path / "r.csv")
    assert json.loads((tmp_path / "r.json").read_text())["settings"]["reward"] == "misere"
    rows = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert {row["reward"] for row in rows} == {"misere"}
    assert "reward misere" in str(results) and "Win rate" not in str(results)


def test_a_reward_that_is_no_division_is_refused_before_any_game():
    never_asked = Answering(lambda game: pytest.fail("a game began"))
    with pytest.raises(SettingError, match=r"for the scores \[.*must sum to 1"):
        evaluate(never_asked, size=2, reward=lambda scores: scores)
