import json
from pathlib import Path

import numpy as np
import pytest
from brute_force import play_out, position

from dab_agents import make_agent
from dab_agents.solver import solve
from dab_arena import evaluate
from dab_env import Batch, Game, IllegalMoveError, SettingError

PINNED = json.loads((Path(__file__).parent / "fixtures/hard-games.json").read_text())
EVERYONE = ["random", "easy", "medium", "hard", "ppo", "ppo:temperature=1", "expert:nodes=2000"]


def closes(game, line):
    return game.copy().play(line)


def gift(game, line):
    after = game.copy()
    after.play(line)
    while captures := [each for each in after.legal_moves() if closes(after, each)]:
        after.play(captures[0])
    return sum(after.scores) - sum(game.scores)


def corridors(*lengths, players=2):
    """A board of one row for each chain, with that many boxes left in the row."""
    board = Game((len(lengths), max(lengths)))
    links = {
        board.line(f"v {row} {col}") for row, length in enumerate(lengths) for col in range(length)
    }
    # A short row's chain would end in a finished box, so those rows leave by the top or bottom.
    for row, length in enumerate(lengths):
        edge = f"h {row and row + 1} {length - 1}"
        links.add(board.line(f"v {row} {length}" if length == max(lengths) else edge))
    return Game(board.size, players, sorted(set(range(board.line_count)) - links))


@pytest.mark.parametrize("name", EVERYONE)
@pytest.mark.parametrize(
    ("size", "players"), [((1, 1), 2), ((2, 5), 3), ((4, 4), 4), ((12, 12), 2)]
)
def test_any_position_gets_a_legal_line_and_is_left_alone(name, size, players):
    agent = make_agent(name, seed=0)
    for seed, share in enumerate([1, 0.6, 0.5, 0.45, 0.3, 0.1, 0]):
        left = max(int(share * Game(size).line_count), 1)
        game = position(size, left, seed, players, careful=seed != 4)
        moves = game.moves
        assert agent.choose(game) in game.legal_moves()
        assert game.moves == moves


@pytest.mark.parametrize("name", [*EVERYONE, "exact:lines=20"])
def test_a_choice_depends_only_on_its_position_and_seed(name):
    games = [position((4, 4), 14 + seed, seed) for seed in range(20)]
    seeds = np.arange(20)
    together = make_agent(name, seed=1).choose_batch(Batch.of(*games), seeds=seeds)
    other = make_agent(name, seed=2)
    apart = [other.choose_batch(Batch.of(games[each]), seeds=[each])[0] for each in seeds[::-1]]
    assert together.tolist() == apart[::-1]


@pytest.mark.parametrize("name", EVERYONE)
def test_a_finished_game_is_refused(name):
    with pytest.raises(IllegalMoveError, match="over"):
        make_agent(name).choose(Game(1, moves=range(4)))


@pytest.mark.parametrize("name", ["random", "medium", "hard", "ppo:temperature=1"])
def test_choose_plays_as_a_batch_of_one_does(name):
    game, alone, batched = Game(3), make_agent(name, 1), make_agent(name, 1)
    while not game.over:
        line = alone.choose(game)
        assert type(line) is int and [line] == batched.choose_batch(Batch.of(game)).tolist()
        game.play(line)


def test_medium_takes_then_plays_safe_then_gives_the_least():
    medium = make_agent("medium", seed=0)
    for seed in range(4):
        game = position((4, 4), 24, seed)
        while not game.over:
            line = medium.choose(game)
            if any(closes(game, each) for each in game.legal_moves()):
                assert closes(game, line)
            else:
                assert gift(game, line) == min(gift(game, each) for each in game.legal_moves())
            game.play(line)


def test_easy_sometimes_misses_a_box_and_sometimes_gives_one():
    easy = make_agent("easy", seed=0)
    offered, quiet = Game(3, moves=["A1-B1", "A1-A2", "A2-B2"]), position((3, 3), 15, seed=1)
    taken = np.mean([closes(offered, easy.choose(offered)) for _ in range(200)])
    careless = np.mean([easy.choose(quiet) not in quiet.safe_moves() for _ in range(200)])
    assert 0.4 < taken < 0.8
    assert 0.2 < careless < 0.6


@pytest.mark.parametrize(
    ("name", "size", "safe_lines", "lines_left"),
    [("hard", 5, 4, 0), ("hard", 4, 4, 0), ("hard", 7, 0, 0), ("exact:lines=33", 5, 0, 33)],
)
def test_endings_are_played_perfectly(name, size, safe_lines, lines_left):
    agent, careless, checked = make_agent(name, seed=0), make_agent("easy", seed=0), 0
    for seed in range(4):
        game = position((size, size), int(0.6 * Game(size).line_count), seed)
        while not game.over:
            line = agent.choose(game)
            if len(game.safe_moves()) <= safe_lines or game.lines_left <= lines_left:
                assert line in solve(game).best_moves
                checked += 1
            game.play(careless.choose(game) if game.lines_left % 7 == seed else line)
    assert checked > 50


def test_hard_hands_out_a_pair_by_its_middle():
    for players in (2, 3):
        game = corridors(2, 2, players=players)
        chosen = {game.line_name(make_agent("hard", seed).choose(game)) for seed in range(20)}
        assert chosen == {"B1-B2", "B2-B3"}


@pytest.mark.parametrize(
    ("lengths", "players", "double_crosses"),
    [
        ((6, 3), 2, True),
        ((1, 3), 2, False),
        # With three, the taker's double-cross would give the last chain to the third seat...
        ((6, 3), 3, False),
        # ...unless another piece comes first, so that the turn comes round again.
        ((4, 8, 3), 3, True),
    ],
)
def test_hard_keeps_control_only_when_that_pays(lengths, players, double_crosses):
    game, row = corridors(*lengths, players=players), len(lengths) - 1
    game.play(f"v {row} 0")
    game.play(f"v {row} 1")
    assert (closes(game, make_agent("hard", seed=0).choose(game)) == 0) == double_crosses


@pytest.mark.parametrize("pinned", PINNED, ids=lambda each: f"{each['size']}-{each['players']}")
def test_hard_is_a_fixed_yardstick(pinned):
    agents = [make_agent("hard", pinned["seed"] + seat) for seat in range(pinned["players"])]
    assert play_out(agents, Game(pinned["size"], pinned["players"])).moves == pinned["moves"]


@pytest.mark.parametrize(
    ("agent", "against", "players", "least"),
    [
        ("medium", "easy", 2, 0.9),
        ("hard", "medium", 2, 0.93),
        ("hard", "exact:lines=0", 2, 0.85),
        ("hard", "medium", 3, 0.42),
        ("hard", "medium", 4, 0.3),
    ],
)
def test_the_levels_are_in_order(agent, against, players, least):
    assert evaluate(agent, against, players=players, games=600, seed=1).win_rate.value >= least


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hrad", "did you mean hard"),
        ("", "unknown agent"),
        ("hard:lines=3", "no option"),
        ("medium:fast", "takes none"),
        ("exact:lines=many", "whole number"),
        ("exact:lines=200", "from 0 to 128"),
        ("exact:lines=1,lines=2", "twice"),
        ("ppo:temperature=-1", "temperature"),
        ("ppo:temperature=nan", "a number"),
        ("ppo:nowhere", "no file"),
        ("expert:seconds=0", "seconds"),
        ("expert:seconds=1,nodes=5", "not both"),
        ("expert:threads=0", "threads"),
    ],
)
def test_bad_names_name_the_cause(name, cause):
    with pytest.raises(SettingError, match=cause):
        make_agent(name)
