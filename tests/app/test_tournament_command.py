import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from unittest.mock import Mock

import pytest
from outsiders import FIRST_LINE_ENGINE, First, assert_all_gone, shell_engine, untimed, wait_until

from dab_app.cli import main
from dab_arena import Results, payoffs, run_tournament
from dab_env import SettingError
from dab_env._internal.escaping import shell_command
from dab_env.rewards import Reward, misere

DAB = [sys.executable, "-m", "dab_app"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


def tournament(arguments):
    return main(["tournament", *shlex.split(arguments)])


def test_it_prints_tables_and_writes_what_is_asked_for(tmp_path, capsys):
    outputs = "--json out/r.json --csv out/r.csv --records out/games"
    assert tournament(f"--size 2x3 medium --players 3 easy easy --games 10 --seed 4 {outputs}") == 0
    expected = run_tournament(["medium", "easy", "easy"], size="2x3", players=3, games=10, seed=4)
    rate = expected.standings["medium"].win_rate
    assert f"{rate.low:.1%} to {rate.high:.1%}" in capsys.readouterr().out
    assert untimed(json.loads((tmp_path / "out/r.json").read_text())) == untimed(expected)
    assert len((tmp_path / "out/r.csv").read_text().splitlines()) == 3
    assert len(list((tmp_path / "out/games").iterdir())) == 12
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name at least 2 agents"),
        ("easy human", "unknown agent 'human'"),
        ("easy medium --size 13", "is not a board"),
        ("easy medium --players 5", "players must be"),
        ("easy medium --reward misery", "did you mean misere"),
        ("easy medium --reward teams", "needs four players"),
        ("easy medium --reward misere --mistakes", "leave out --mistakes"),
        ("easy medium --games many", "--games"),
        ("easy medium --game 5", "did you mean --games"),
        ("easy engine:no-such-program --journal new", "cannot run the engine"),
        ("easy medium --json .", "is a folder"),
        ("easy medium --csv notes/r.csv", "cannot write"),
        ("easy medium --plot r.doc", "end the name with .png"),
        ("easy medium --records notes", "give a folder"),
        ("easy medium --json r --csv ./r", "would overwrite --json"),
        ("easy medium --journal notes", "not a tournament's journal"),
        ("--resume notes", "not a tournament's journal"),
        ("--resume missing", "cannot resume from missing"),
        ("--resume notes --journal other", "leave out --journal"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(arguments, message, tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert tournament(arguments) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes": "mine"}


def test_it_fails_when_no_game_was_really_played(tmp_path, capsys):
    dead = [shell_engine(f"exit {status}") for status in (1, 2)]
    assert main(["tournament", *dead, "--games=2", "--json=r.json"]) == 2
    printed = capsys.readouterr()
    assert printed.out.startswith("Every game was forfeited") and "exit status 2" in printed.out
    assert json.loads((tmp_path / "r.json").read_text())["forfeited_games"] == 2


def test_a_panel_and_a_position_are_kept_in_the_journal(capsys):
    start = "1x2:3:1010110:0.:1"
    assert tournament(f"easy random --panel medium hard --start {start} --journal kept") == 0
    report = capsys.readouterr().out
    assert report.startswith("804 games") and start in report
    assert tournament("--resume kept") == 0
    assert capsys.readouterr().out == report


def test_payoffs_are_printed_saved_and_resumed(tmp_path, capsys):
    assert tournament("easy hard --payoffs --players 3 --size 2 --games 5 --journal kept") == 0
    report = capsys.readouterr().out
    table = payoffs(["easy", "hard"], players=3, size=2, games=5)
    assert str(table) in report and "worst table" in report
    assert tournament("--resume kept --json r.json") == 0
    saved = json.loads((tmp_path / "r.json").read_text())["payoffs"]
    assert saved["values"] == table.values.tolist() and saved["names"] == ["easy", "hard"]


def test_resume_takes_the_journals_settings(capsys):
    assert tournament("easy medium --size 2 --games 6 --seed 300 --journal kept") == 0
    report = capsys.readouterr().out
    for arguments in ("--resume kept", "easy medium --size 2 --games 5 --resume kept"):
        assert tournament(arguments) == 0
        assert capsys.readouterr().out == report
    assert tournament("--resume kept --seed 0") == 2
    assert "seed 300, not 0" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["agents", "panel"])
@pytest.mark.parametrize(
    "name",
    [
        "engine:sh -c 'touch ran; : \x1b[2J\n'",
        " PY :marking.py:A",
        "ppo:run,network=py:marking.py:A",
    ],
)
def test_a_journal_never_runs_the_code_that_it_names(name, place, tmp_path, capsys):
    (tmp_path / "marking.py").write_text("open('ran', 'w')")
    entrants = {"agents": ["easy"], "panel": ["medium"], place: {name: First()}}
    run_tournament(**entrants, size=1, games=2, journal="theirs")
    for arguments in ["--resume theirs"] + ["easy --resume theirs"] * (place == "panel"):
        assert tournament(arguments) == 2
        complaint = capsys.readouterr().err
        assert "may not start a program" in complaint and complaint.count("\n") == 2
        assert "\x1b" not in complaint and not (tmp_path / "ran").exists()


def test_a_journal_never_runs_its_reward_until_it_is_named_again(tmp_path, capsys):
    def fewest(scores):
        return misere(scores)

    reward = Reward(fewest, "py:marking.py:misere")
    code = "from dab_env.rewards import misere\nopen('ran', 'w').close()"
    (tmp_path / "marking.py").write_text(code)
    results = run_tournament(["easy", "hard"], size=2, games=6, reward=reward, journal="theirs")
    assert tournament("--resume theirs") == 2
    complaint = capsys.readouterr().err
    assert "may not start a program" in complaint and not (tmp_path / "ran").exists()
    assert tournament(complaint.partition("\n  dab tournament ")[2]) == 0
    assert capsys.readouterr().out.rstrip() == str(results)
    assert tournament("--resume theirs --reward win") == 2
    assert "with reward 'py:marking.py:misere', not 'win'" in capsys.readouterr().err


def test_the_command_that_names_the_code_again_can_be_copied(tmp_path, capsys):
    engine = shlex.quote(FIRST_LINE_ENGINE)
    assert tournament(f"easy --size 2 --games 4 --journal 'my games' --panel {engine} random") == 0
    report = capsys.readouterr().out
    assert tournament("--resume 'my games' --csv r.csv") == 2
    assert tournament(capsys.readouterr().err.partition("\n  dab tournament ")[2]) == 0
    assert capsys.readouterr().out == report and (tmp_path / "r.csv").exists()


def test_a_name_in_a_journal_cannot_pass_for_a_flag_in_that_command(capsys):
    run_tournament({"py:a:b": First(), "--json=notes": "easy"}, size=1, games=2, journal="theirs")
    assert tournament("--resume theirs") == 2
    assert "unknown agent" in capsys.readouterr().err


@pytest.mark.parametrize("error", [SettingError("no"), OSError(28, "full"), BrokenPipeError()])
def test_finished_games_outlive_any_failure(error, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as failing:
        failing.setattr(Results, "save_json", Mock(side_effect=error))
        assert tournament("easy medium --size 2 --games 6 --json r.json") != 0
    (journal,) = tmp_path.glob("dab-tournament-*")
    games = journal.read_text()
    again = re.search("dab tournament (--resume.*)", capsys.readouterr().err)[1]
    assert tournament(again.replace(os.sep, "/")) == 0
    assert json.loads((tmp_path / "r.json").read_text())["games"] == 6
    assert journal.read_text() == games


@pytest.mark.parametrize(
    ("stop", "jobs"),
    [
        ("SIGTERM", 2),
        ("SIGKILL", 1),
        pytest.param("SIGINT", 1, marks=pytest.mark.slow),
    ],
)
def test_a_stopped_tournament_leaves_no_process_and_resumes(stop, jobs, tmp_path):
    # The engine hangs until the tournament has been stopped, and forfeits quickly afterwards.
    engine = shell_engine("test -e stopped && exit; sleep 600 & echo $$ $! >>pids; wait")
    agents = ["easy", "medium", f"{engine},startup=600"]
    command = [*DAB, "tournament", *agents, "--games=8", f"--jobs={jobs}", "--json=r.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text())
        (journal,) = tmp_path.glob("dab-tournament-*")
        wait_until(lambda: journal.read_text().count("\n") > 1)
        process.send_signal(signal.Signals[stop])
        complaint = process.communicate(timeout=120)[1]
    assert_all_gone(tmp_path / "pids")
    (tmp_path / "stopped").touch()

    resume = shlex.join([*agents, "--resume", str(journal), "--json=r.json"])
    if stop != "SIGKILL":
        assert process.returncode == 130 and "Traceback" not in complaint
        resume = complaint.partition("dab tournament ")[2]
    assert tournament(resume) == 0
    resumed = json.loads((tmp_path / "r.json").read_text())
    assert untimed(resumed) == untimed(run_tournament(agents, games=8))


def test_dab_engine_is_the_other_end_of_the_protocol():
    engine = f"engine:{shell_command(DAB)} engine medium,seconds=30"
    results = run_tournament({"served": engine, "random": "random"}, size=3, games=10)
    assert results.forfeits == [] and results.standings["served"].win_rate.value >= 0.9


def test_dab_engine_refuses_an_unknown_agent(capsys):
    assert main(["engine", "nobody"]) == 2
    assert "unknown agent 'nobody'" in capsys.readouterr().err
