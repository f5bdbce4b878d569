import ctypes
import itertools
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
import tyro

from dab_app.commands.exit_status import run_command
from dab_app.commands.flags import parse_flags
from dab_env import SettingError


@dataclass(frozen=True)
class Flags:
    names: tyro.conf.Positional[tuple[str, ...]] = ()
    size: str = "5"
    max_games: int = 1
    device: Literal["cpu", "cuda"] = "cpu"
    quiet: bool = False
    rate: float = 0.1
    anneal: bool = True

    def __post_init__(self):
        if self.max_games < 0:
            raise SettingError("games cannot be negative")


def test_flags_may_stand_anywhere_among_the_names():
    flags = [["--size", "3x5"], ["--quiet"], ["--no-anneal"], ["--max-games=7"]]
    expected = Flags(("a", "b"), "3x5", 7, quiet=True, anneal=False)
    for places in itertools.combinations_with_replacement(range(3), len(flags)):
        slots = [[], ["a"], ["b"]]
        for place, flag in zip(places, flags, strict=True):
            slots[place] += flag
        assert parse_flags(Flags, "x", sum(slots, [])) == expected  # noqa: RUF017


def test_a_name_may_start_with_a_dash():
    assert parse_flags(Flags, "x", ["-", "--quiet", "--", "--b"]).names == ("-", "--b")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a --sixe 3", "unknown flag --sixe (did you mean --size?)"),
        ("--max-games many", "--max-games takes a whole number, not 'many'"),
        ("--rate fast", "--rate takes a number, not 'fast'"),
        ("--max-games=1.5", "--max-games takes a whole number, not '1.5'"),
        ("--max-games -1", "games cannot be negative"),
    ],
)
def test_a_bad_flag_gets_one_line_and_status_2(arguments, message, capsys):
    assert run_command("x", lambda: parse_flags(Flags, "x", arguments.split())) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(f"x: {message}")


@pytest.mark.parametrize(
    ("arguments", "words"), [("a --size", "Missing value"), ("--device tpu", "invalid choice")]
)
def test_any_other_mistake_gets_tyros_own_message(arguments, words, capsys):
    assert run_command("x", lambda: parse_flags(Flags, "x", arguments.split())) == 2
    err = capsys.readouterr().err
    assert words in err and "x --help" in err and "x1b" not in err


def test_a_bad_path_is_named_and_cannot_drive_the_terminal(tmp_path, capsys):
    assert run_command("x", (tmp_path / "\x1b[2J").read_text) == 2
    cause = "Invalid argument" if os.name == "nt" else "No such file or directory"
    assert capsys.readouterr().err == f"x: {tmp_path}{os.sep}\\x1b[2J: {cause}\n"


def test_ctrl_c_is_quiet_and_a_bug_is_not():
    def throw(error, cause=None):
        raise error from cause

    assert run_command("x", lambda: throw(KeyboardInterrupt())) == 130
    assert run_command("x", lambda: throw(SystemError(), KeyboardInterrupt())) == 130
    with pytest.raises(KeyError):
        run_command("x", lambda: throw(KeyError()))


@pytest.mark.parametrize("then_fails", [False, True])
def test_ctrl_c_in_a_callback_from_c_is_not_lost(then_fails, capsys):
    @ctypes.CFUNCTYPE(None)
    def callback():
        raise KeyboardInterrupt

    def compile_something():
        callback()
        if then_fails:
            raise RuntimeError("no compiled object")
        for _ in range(3000):
            time.sleep(0.01)

    assert run_command("x", compile_something) == 130
    assert capsys.readouterr().err == ""


def run_printing(text, **options):
    script = f"""
from dab_app.commands.exit_status import run_command
raise SystemExit(run_command("x", lambda: print({text!a})))"""
    return subprocess.run([sys.executable, "-c", script], stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("setting", [{"PYTHONIOENCODING": "ascii"}, {"LC_ALL": "C"}])
def test_an_ascii_terminal_gets_look_alikes(setting):
    if "LC_ALL" in setting and os.name == "nt":
        pytest.skip("Windows has no C locale")
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONUTF8", "PYTHONIOENCODING")}
    done = run_printing("5×5 ± 1–2 Zoë 棋", stdout=subprocess.PIPE, env=inherited | setting)
    assert done.stdout.splitlines() == [b"5x5 +/- 1-2 Zoe ?"]


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = run_printing("text", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        done = run_printing("text", stdout=full)
    assert (done.returncode, done.stderr) == (2, b"x: No space left on device\n")
