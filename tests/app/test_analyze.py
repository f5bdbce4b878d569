import io
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from dab_agents import make_agent
from dab_app.cli import main
from dab_env import Batch, Game
from dab_env.records import read_record

RECORD = Path(__file__).parents[1] / "env" / "fixtures" / "record-1.txt"


@pytest.fixture
def analyze(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, flags="", status=0):
        Path("game.txt").write_text(content, encoding="utf-8")
        arguments = ["game.txt", "--table-mb", "8", "--seconds", "600", *flags.split()]
        assert main(["analyze", *arguments]) == status
        out, err = capsys.readouterr()
        return " ".join((err if status else out).split())

    return run


def test_a_finished_game_names_the_losing_move_and_writes_its_files(analyze):
    out = analyze(RECORD.read_text("utf-8"), "--json out/a.json --svg a.svg --gif a.gif")
    assert "16 Blue A1-B1 Blue +9 -> Coral +1 5 boxes D2-D3" in out
    assert "Blue lost the game at move 16, A1-B1: D2-D3 would have won." in out
    assert "~" not in out
    document = json.loads(Path("out/a.json").read_text())
    assert document["moves"] == read_record(RECORD).game.moves
    assert (document["version"], document["losing_move"], document["position"]) == (2, 16, None)
    assert document["reviews"][0]["exact"]["margin"] == -3
    assert document["reviews"][15]["boxes_thrown_away"] == 5
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    with Image.open("a.gif") as animation:
        assert animation.n_frames == 25


def test_an_unfinished_game_shows_its_loop_and_every_line(analyze):
    border = "A1-B1 B1-C1 A3-B3 B3-C3 A1-A2 A2-A3 C1-C2 C2-C3 "
    out = analyze("[b]Title\x1b[2J\n" + border + "B1-B2", "--size 2 --at 8 --json a.json")
    assert "[b]Title\\x1b[2J" in out
    assert "loop of 4 A1 B1 A2 B2" in out
    assert "Blue +4 A2-B2 B2-C2 B1-B2 B2-B3" in out
    position = json.loads(Path("a.json").read_text())["position"]
    assert position["exact"]["line_margins"] == dict.fromkeys(["2", "3", "7", "10"], -4)
    assert position["chains"][0]["is_loop"]


@pytest.mark.parametrize(
    ("moves", "size", "verdict"),
    [
        ("0 1 2 3", "1", "Coral was lost from the start"),
        ("0 2 4 1 5 3 6", "1x2", "Nobody lost"),
        ("[]", "2", "With best play from here, Coral wins by 2."),
    ],
)
def test_other_verdicts(analyze, moves, size, verdict):
    assert verdict in analyze(moves, f"--size {size}")


def test_estimates_are_marked(analyze):
    out = analyze("A1-B1 B1-C1", "--players 3 --size 2 --estimate-seconds 0.1")
    assert "1 Coral A1-B1 ~" in out
    assert "Green's estimated chance to win after each line" in out
    assert "Green's share of first place in the equilibrium after each line" in out
    assert "Only two players have perfect play" in out


@pytest.mark.parametrize("players", [2, 3])
def test_an_agents_policy_and_values_stand_beside_the_exact_ones(analyze, players):
    flags = f"--size 2 --players {players} --estimate-seconds 0"
    out = analyze("0 1 7", f"{flags} --agent ppo --json a.json --svg a.svg")
    game, agent = Game(2, players, [0, 1, 7]), make_agent("ppo")
    policy, value = agent.policy(game), agent.evaluate(Batch.of(game))[1][0, 0]
    saved = json.loads(Path("a.json").read_text())
    last, position = saved["opinions"][-1], saved["position"]
    assert (saved["agent"], len(saved["opinions"])) == ("ppo", 4)
    assert last["policy"] == pytest.approx({str(line): policy[line] for line in policy})
    assert last["values"][game.to_move] == pytest.approx(value)
    best = (position["exact"] or position["equilibrium"])["best_lines"]
    assert f"{sum(map(policy.get, best)):.0%} {value:.0%}" in out
    assert all(f"{game.line_name(line)} {policy[line]:.1%}" in out for line in policy)
    assert f"{max(policy.values()):.0%}" in Path("a.svg").read_text("utf-8")


NO_VALUES = """
from torch import nn
from dab_agents.ppo import TorchAgent

def make():
    return TorchAgent(nn.Sequential(nn.Flatten(), nn.LazyLinear(12)), observation="flat")
"""


@pytest.mark.parametrize(
    ("agent", "has_policy", "has_values"),
    [("hard", False, False), ("mcts:sims=4", True, True), ("py:mine.py:make", True, False)],
)
def test_an_agent_shows_only_what_it_has(analyze, agent, has_policy, has_values):
    Path("mine.py").write_text(NO_VALUES)
    out = analyze("0 1 7", f"--size 2 --agent {agent}")
    assert "Its line" in out
    assert ("Its policy" in out, "Its value" in out) == (has_policy, has_values)


def test_without_a_budget_it_says_what_is_unknown(analyze):
    out = analyze("A1-B1", "--seconds 0 --estimate-seconds 0")
    assert "1 Coral A1-B1 not solved" in out
    assert "The solver reached no move" in out


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("0 1 2 3".encode("utf-16"))))
    assert main(["analyze", "-", "--size", "1", "--table-mb", "1"]) == 0
    assert "Blue wins" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        ("A1-B1\nA1-C1", "", "game.txt: line 2: move 2, 'A1-C1'"),
        ("A1-B1", "--size 0", "not a board"),
        ("A1-B1", "--at 2", "--at must be a whole number from 0 to 1"),
        ("A1-B1", "--json ./game.txt", "would overwrite an input"),
        ("A1-B1", "--svg a --gif a", "would overwrite --svg"),
        ("A1-B1", "--agent nobody --json a", "unknown agent"),
        ("A1-B1", "--gif .", "is a folder"),
        ("A1-B1", "other.txt", "unexpected argument"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(analyze, content, flags, complaint):
    assert complaint in analyze(content, flags, status=2)
    assert [path.read_text() for path in Path().iterdir()] == [content]


def test_it_says_which_format_and_size_it_read(analyze):
    out = analyze("2,1\n(0, 0) - (1, 0)", "--json a.json")
    assert "Read a Dabble file: 1x2, 2 players, 1 move, unfinished." in out
    assert json.loads(Path("a.json").read_text())["read_as"] == "a Dabble file"


def test_a_diagram_is_analysed_once_its_flags_settle_it(analyze):
    board = "+--+--+--+\n|  |  |\n+--+--+  +\n12"
    assert "--scores" in analyze(board, status=2)
    assert "--to-move" in analyze(board, "--scores 0-2", status=2)
    out = analyze(board, "--scores 0-2 --to-move Blue --json a.json --gif a.gif")
    assert "Read a diagram: 1x3, 2 players, 8 lines set up, 0 moves" in out
    assert "With best play from here, Blue wins by 1." in out
    assert json.loads(Path("a.json").read_text())["start"] == read_record("a.json").game.start


def test_moves_after_a_set_up_are_reviewed(analyze):
    out = analyze("size: 2\nstart: swedish\nA2-B2 B1-B2 B2-C2", "--at 2")
    assert "8 lines set up, 2 moves" in out
    assert "1 Coral A2-B2 Blue +4 any 2 Blue B1-B2 Blue +4" in out
