"""Payoff tables and worst tables, against the recorded games."""

import json
from collections import defaultdict

import numpy as np
import pytest
from outsiders import Answering

from dab_arena import payoffs, run_tournament
from dab_env import Game, SettingError
from dab_env.rewards import Reward


def recorded(folder, players, reward="win"):
    """Each record's seats, moves and shares."""
    for path in sorted(folder.iterdir()):
        head, moves = path.read_text().split("moves:")
        seats = [row.split(": ", 1)[1] for row in head.splitlines() if row.startswith("seat ")]
        game = Game((2, 3), players, moves.split())
        yield tuple(seats), game.moves, Reward(reward)([game.scores])[0]


@pytest.mark.parametrize(
    ("names", "players", "reward"),
    [
        (["random", "hard", "easy"], 2, "win"),
        (["random", "hard", "easy"], 3, "win"),
        (["hard", "random"], 4, "teams"),
        (["medium"], 3, "boxes"),
    ],
)
def test_every_seating_has_the_shares_of_its_games(names, players, reward, tmp_path):
    table = payoffs(names, size="2x3", players=players, games=5, reward=reward, records=tmp_path)
    shares, openings = defaultdict(list), defaultdict(set)
    for seats, moves, game_shares in recorded(tmp_path, players, reward):
        seating = tuple(map(names.index, seats))
        shares[seating].append(game_shares)
        openings[seating].add(moves[0])
    assert table.names == names and table.values.shape == (len(names),) * players + (players,)
    assert len(shares) == len(names) ** players and min(map(len, shares.values())) >= 5
    assert len(set(map(frozenset, openings.values()))) == 1
    for seating, games in shares.items():
        assert table.values[seating] == pytest.approx(np.mean(games, 0), abs=1e-6)
    assert (table.low <= table.values).all() and (table.values <= table.high).all()
    assert (table.high - table.low > 0.4).all()  # Five openings say little.
    assert f"reward {reward}" in str(table)


def test_alpha_rank_takes_the_table_and_finds_the_stronger_agent():
    pytest.importorskip("matplotlib")
    from open_spiel.python.egt import alpharank

    table = payoffs(["random", "medium"], size=3, players=3, games=60, seed=1)
    weights = alpharank.compute(table.by_seat, alpha=5)[2]
    assert weights.reshape(2, 2, 2)[1, 1, 1] > 0.9


@pytest.mark.parametrize(
    ("names", "players", "settings"),
    [
        ("random hard easy medium", 3, {"games": 21}),
        ("hard hard random random", 4, {"games": 20}),
        ("random hard easy medium", 4, {"games": 8}),
        ("random hard easy", 3, {"games": 12, "gauntlet": True}),
        ("random hard", 3, {"games": 6, "payoffs": True}),
    ],
)
def test_the_worst_table_is_the_order_of_rivals_that_leaves_least(
    names, players, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr("dab_arena.tournaments.tally._MOST_GROUPS", 6)
    results = run_tournament(
        names.split(), size="2x3", players=players, records=tmp_path, **settings
    )
    tables = defaultdict(lambda: defaultdict(list))
    for seats, _, shares in recorded(tmp_path, players):
        for seat, name in enumerate(seats):
            if len(set(seats)) > 1:
                tables[name][seats[seat + 1 :] + seats[:seat]].append(shares[seat])
    for name, standing in results.standings.items():
        worst = standing.worst_table
        own = tables[name][tuple(worst.rivals)]
        assert worst.games == len(own)
        assert worst.win_rate.value == pytest.approx(np.mean(own))
        assert worst.win_rate.value == pytest.approx(min(map(np.mean, tables[name].values())))


def test_it_is_saved_and_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    table = payoffs({"$a^": "easy", "b": "hard"}, size=2, players=3, games=2)
    table.save_json(tmp_path / "table.json")
    assert json.loads((tmp_path / "table.json").read_text())["high"] == table.high.tolist()
    table.save_plot(tmp_path / "table.svg")
    picture = (tmp_path / "table.svg").read_text()
    assert "$a^, b" in picture and f"{table.values[1, 0, 1, 2]:.0%}" in picture


def test_it_warns_of_forfeits():
    with pytest.warns(UserWarning, match="quitter forfeited"):
        payoffs({"quitter": Answering(lambda game: None), "easy": "easy"}, size=2, games=2)


@pytest.mark.parametrize(
    ("agents", "settings", "words"),
    [
        (["easy", "easy"], {}, "each agent of a payoff table once"),
        ([], {}, "each agent of a payoff table once"),
        (["easy", "hard"], {"gauntlet": True}, "leave out"),
        (["easy", "hard"], {"sequential": True}, "leave out"),
        (["easy"], {"panel": ["hard"]}, "leave out"),
        ({str(number): "easy" for number in range(9)}, {"players": 4}, "4,096 seatings"),
    ],
)
def test_what_makes_no_table_is_refused(agents, settings, words):
    with pytest.raises(SettingError, match=words):
        payoffs(agents, **settings)
