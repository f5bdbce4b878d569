import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from dab_app.cli import main
from dab_arena import exam, exploitability
from dab_env import Game
from dab_env.records import parse_record, read_record
from dab_env.render import board_text


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dab(arguments):
    return main(shlex.split(arguments))


def test_exam_reports_each_agent_with_its_worst_boards(capsys):
    assert dab("exam easy --size 3 medium --worst 2 --seed 5 --json out/exam.json") == 0
    out, saved = capsys.readouterr().out, json.loads(Path("out/exam.json").read_text())
    assert (saved["format"], saved["version"]) == ("dots-and-boxes exam", 1)
    for name in ("easy", "medium"):
        expected = exam(name, 3, seed=5)
        assert saved["agents"][name] == json.loads(json.dumps(expected.to_dict()))
        assert f"{expected.optimal_rate.value:.1%}" in out
        assert str(board_text(Game(3, moves=expected.worst[1].moves))) in out
    assert out.count("\nPosition ") == 4
    assert max(map(len, out.splitlines())) <= 80


def test_exploit_writes_records_that_replay_to_the_stated_margins(capsys):
    assert dab("exploit medium --size 2 --json exploit.json --records games") == 0
    assert "worst game in seat 1" in capsys.readouterr().out
    saved = json.loads(Path("exploit.json").read_text())["seats"]
    for seat, row in zip(exploitability("medium", 2), saved, strict=True):
        record = read_record(f"games/seat-{seat.seat + 1}.txt")
        own, other = np.roll(record.game.scores, seat.seat)
        assert own - other == row["guaranteed_margin"] == seat.guaranteed_margin
        assert record.seats[seat.seat] == "medium"
        assert parse_record(row["record"]).game.moves == row["moves"] == record.game.moves
    assert dab("analyze games/seat-1.txt --estimate-seconds 0") == 0


def test_exploit_gives_each_seat_of_three_its_best_response(capsys):
    assert dab("exploit medium --size 2 --players 3 --json exploit.json --records games") == 0
    assert "Best share" in capsys.readouterr().out
    saved = json.loads(Path("exploit.json").read_text())
    assert (saved["players"], len(saved["seats"])) == (3, 3)
    for seat, row in enumerate(saved["seats"]):
        record = read_record(f"games/seat-{seat + 1}.txt")
        assert record.seats[seat] == "best response"
        assert row["best_share"] == (seat in record.game.winners) / len(record.game.winners)


def test_dataset_takes_its_flags(capsys):
    flags = "--size 2x3 --positions 9 --seed 2 --lines-left 5 --observation flat --chain-features"
    assert dab(f"dataset {flags} --jobs 1 --out data/p.npz") == 0
    assert "9 positions" in capsys.readouterr().out
    with np.load("data/p.npz") as data:
        assert data["masks"].shape == (9, 17) and data["observations"].ndim == 2
        assert (data["seed"], data["most_lines_left"], data["chain_features"]) == (2, 5, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("exam", "name at least one agent"),
        ("exam easy hrad", "did you mean hard"),
        ("exam easy --players 3", "no perfect play"),
        ("exam easy --worst 51", "--worst"),
        ("exam easy --json .", "is a folder"),
        ("exploit", "name one agent"),
        ("exploit easy hard", "name one agent"),
        ("exploit easy --players 5", "from 2 to 4"),
        ("dataset", "--out"),
        ("dataset --players 3 --out a.npz", "no perfect play"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, capsys):
    assert dab(arguments) == 2
    out, error = capsys.readouterr()
    assert cause in error and error.count("\n") == 1 and not out


def test_a_large_board_is_refused_with_the_command_to_use_instead(capsys):
    assert dab("exploit hard --size 5") == 2
    assert "--size 5x5 --opponents hard --self-play 0" in capsys.readouterr().err
