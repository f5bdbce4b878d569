import io
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from outsiders import python_agent

from dab_app.cli import main
from dab_arena.analysis import analyze
from dab_env import Game
from dab_env.records import read_record, write_record

DAB_PLAY = [sys.executable, "-m", "dab_app", "play"]
ONE_BOX = "a1 b1\na2 b2\na1 a2\nb1 b2\n"


@pytest.fixture
def play(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)

    def run(arguments, typed="", status=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        assert main(["play", *arguments.split()]) == status
        out, err = capsys.readouterr()
        assert bool(err) == bool(status)
        return err or out

    return run


def test_an_agent_that_plays_one_board_brings_its_size(play):
    name = python_agent("OnlyTwoByThree")
    play(f"human {name} --start swedish", "save\n")
    assert read_record("game.txt").game.size == (2, 3)
    assert "only 2x3" in play(f"human {name} --size 3", status=2)


def test_with_no_names_it_is_3x3_against_medium(play):
    play("", "a1 b1\nsave\n")
    record = read_record("game.txt")
    assert (record.game.size, record.seats) == ((3, 3), ("human", "medium"))
    assert len(record.game.moves) == 2


@pytest.mark.parametrize("typed", ["A1-B1", "a1 b1", "a1, b1", "b1a1", "A1–B1", " h 0 0\r"])
def test_every_way_to_type_a_line(play, typed):
    assert "Coral draws A1-B1." in play("human human", typed + "\n")


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("a1 c1", "not neighbours"),
        ("a1 b2", "diagonal"),
        ("d1 e1", "off the board"),
        ("h -1 0", "off the board"),
        ("b1 a1", "already drawn"),
        ("[red]x\x1b[2J", "'[red]x\\x1b[2J' is not a line"),
        ("undi", "did you mean undo?"),
        ("save .", "is a folder"),
        ("save a\0b", "cannot be the name"),
    ],
)
def test_a_slip_is_explained_and_the_turn_is_kept(play, typed, complaint):
    out = play("human --size 3 human", f"a1 b1\n{typed}\n\nb1 c1\n")
    assert complaint in out
    assert "Blue draws B1-C1." in out
    assert "\x1b" not in out


def test_the_scoreboard_marks_whose_turn_it_is(play):
    last_rows = play("human:Ann human:[b]Bo easy --ascii", "a1 b1\n").splitlines()[-4:-1]
    assert [row.split() for row in last_rows] == [
        ["O", "Ann", "0"],
        [">", "X", "[b]Bo", "0", "to", "move"],
        ["^", "Green", "(easy)", "0"],
    ]


def test_a_finished_game_can_be_undone_and_saved(play):
    out = play("human human --size 1", ONE_BOX + "undo\nb1b2\nsave my game.txt\na1 b1\nhelp\n")
    assert out.count("Blue wins, 1 box to 0.") == 2
    assert "Take turns" not in out
    assert read_record("my game.txt").game.over


def test_undo_takes_back_the_computers_replies_too(play):
    out = play("human easy medium --seed 1", "undo\na1 b1\nundo\nhelp\nsave\nquit\na1 b1\n")
    assert "no move to undo" in out
    assert "Take turns" in out
    assert out.count("Coral draws") == 1
    assert read_record("game.txt").game.moves == []


@pytest.mark.parametrize("names", ["easy medium", "medium easy random medium"])
def test_computers_play_alone_and_a_seed_repeats_the_game(play, names):
    games = [play(f"{names} --size 2x3 --seed {seed}") for seed in (1, 1, 2, 1)]
    assert games[1] == games[3] != games[2]
    assert "Game over." in games[3].splitlines()[-1]


def test_hard_explains_its_double_cross_and_a_hint_finds_it(play):
    undrawn = {Game((2, 6)).line(name) for name in ("B1-B2", "B1-C1")} | set(range(25, 32))
    game = Game((2, 6), moves=[line for line in range(32) if line not in undrawn])
    write_record("g", game)
    assert "Try B1-C1." in play("human human --load g", "hint\n")
    assert "double-crosses, leaving two boxes" in play("hard hard --load g")


def test_the_first_prompt_mentions_help(play):
    prompts = [
        row for row in play("human human", "a1 b1\n").splitlines() if re.search(r"\w> ?", row)
    ]
    assert ["help" in prompt for prompt in prompts] == [True, False]


def test_review_finds_the_losing_move_and_retry_keeps_the_first_game(play):
    games = (Game(2, moves=random.Random(seed).sample(range(12), 12)) for seed in range(50))
    analysis = next(found for found in map(analyze, games) if found.losing_move)
    game, losing = analysis.game, analysis.losing_move
    write_record("g", game, ["human:Ann", "human:Bo"])
    typed = "next\nreview\nnext\nnxet\nback\nreview 99\nreview x\nretry\nsave\n"
    out = play("--load g --save g --ascii", typed)
    assert f"lost the game at move {losing.number}," in out
    numbers = [int(number) - losing.number for number in re.findall(r"^Move (\d+):", out, re.M)]
    assert numbers == [0, 1, 0]
    assert all(text in out for text in ("review first", "from 1 to 12", "review 12", "was better"))
    assert out.isascii() and max(map(len, out.splitlines())) <= 80
    assert read_record("g").game.over
    assert read_record("game.txt").game.moves == game.moves[: losing.number - 1]


def test_a_second_try_is_reviewed_only_from_where_it_began(play):
    write_record("g", Game(2, moves=range(12)), ["human:Ann", "human:Bo"])
    out = play("--load g", "review 11\nretry\nreview\nB2-B3\nreview 10\n")
    assert "no move to review" in out
    assert "before the practice game began" in " ".join(out.split())


def test_learned_varies_its_opening(play):
    write_record("g", Game(5, moves=[0, 7, 40, 18, 51]))
    games = {play(f"human ppo --load g --seed {seed}") for seed in range(8)}
    assert len(games) > 1


@pytest.mark.parametrize("start", ["swedish", "Icelandic", "2x2:2:101000110000:1...:1"])
def test_a_game_from_a_set_up_has_hints_undo_review_and_saves(play, start):
    first = Game(2, start=start)
    line = first.line_name(first.legal_moves()[0])
    typed = f"undo\nhint\n{line}\nundo\n{line}\nreview\nsave\n"
    out = play(f"human human --size 2 --start {start}", typed)
    assert all(text in out for text in ("no move to undo", "perfect play", "Took back", "Move 1:"))
    play("--load game.txt", "undo\nsave\n")
    assert read_record("game.txt").game == first


def test_a_diagram_loads_once_flags_settle_its_owners_and_mover(play):
    diagram = "+---+---+\n|   |   |\n+---+---+\n\n+   +   +\n"
    Path("d").write_text(diagram)
    assert "--scores" in play("--load d --to-move blue", status=2)
    assert "--to-move" in play("--load d --scores 0-2", status=2)
    play("--load d --scores 0-2 --to-move blue", "save\n")
    game, seats, _ = read_record("game.txt")
    assert (game.scores, game.to_move, game.lines_left) == ([0, 2], 1, 5)
    assert seats == ("medium", "human")
    assert Path("d").read_text() == diagram


def test_a_position_brings_its_own_size_players_and_mover(play):
    play("--start 1x2:3:1010110:1.:2", "save\n")
    assert read_record("game.txt").seats == ("medium", "medium", "human")


def test_a_saved_game_resumes_with_its_seats(play):
    play("medium human:Ann easy --size 2x3 --seed 1", "save g\n")
    before = read_record("g")
    line = before.game.line_name(before.game.legal_moves()[0])
    assert f"Ann draws {line}" in play("--load g", f"{line}\nsave\n")
    after = read_record("g")
    assert after.seats == before.seats
    assert after.game.moves[:2] == [*before.game.moves, after.game.line(line)]


def test_save_never_replaces_another_file_unasked(play):
    Path("game.txt").write_text("move,line\n1,A1-B1\n")
    out = play("--load game.txt --size 2", "save game.txt\nsave\n")
    assert "already exists" in out
    assert "Saved to game-2.txt" in out
    assert read_record("game-2.txt").seats == ("medium", "human")
    assert "already exists" in play("--save game.txt", status=2)
    assert Path("game.txt").read_text().startswith("move,line")
    play("", "save! game.txt\n")
    assert read_record("game.txt").game.size == (3, 3)


def test_the_save_flag_keeps_every_move(play):
    play("human human --save kept", "a1 b1\nb1 c1\n")
    assert read_record("kept").game.moves == [0, 1]


@pytest.mark.parametrize(
    "name",
    [
        "engine:touch ran",
        " ENGINE : touch ran",
        "py:os:getcwd",
        "ppo:run,network=py:net.py:Net",
        "expert: Network = py:net.py:Net",
    ],
)
def test_a_record_cannot_start_a_program(play, name):
    Path("net.py").write_text("open('ran', 'w').close()")
    write_record("g", Game(2), [name, "human"])
    assert "may not start a program" in play("--load g", status=2)
    assert not Path("ran").exists()
    assert "Coral>" in play("human easy --load g")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("human", "2 to 4 players"),
        ("human easy easy easy easy", "2 to 4 players"),
        ("--players 0", "from 2 to 4"),
        ("human easy --players 3", "2 names"),
        ("humna easy", "or human"),
        ("--size 13", "not a board"),
        ("--size 3 5", "2 to 4 players"),
        ("--seed -1", "seed"),
        ("--pace nan", "--pace"),
        ("--load missing", "cannot read missing"),
        ("--game 2", "--load"),
        ("--to-move blue", "--load"),
        ("--start danish", "swedish, icelandic"),
        ("--start swedish --load g", "give one of them"),
        ("--start 1x2:2:1010110:1.:1 --size 3", "1x2 position"),
        ("human easy easy --start 1x2:2:1010110:1.:1", "2 players"),
    ],
)
def test_a_bad_command_line(play, arguments, complaint):
    assert complaint in play(arguments, status=2)


def test_an_ascii_terminal_without_colour_and_ctrl_c():
    terminal, child_end = os.openpty()
    environment = os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "ascii", "TERM": "vt100"}
    with subprocess.Popen(
        [*DAB_PLAY, "human", "human", "--size", "1"],
        stdin=subprocess.PIPE,
        stdout=child_end,
        stderr=subprocess.PIPE,
        env=environment,
    ) as process:
        os.close(child_end)
        process.stdin.write(ONE_BOX.replace(" ", "–").encode())
        process.stdin.flush()
        shown = b""
        while b"leave>" not in shown:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        assert (process.wait(timeout=60), process.stderr.read()) == (130, b"")
    os.close(terminal)
    assert b"| X #" in shown
    assert shown.isascii()
    assert b"\x1b" not in shown


@pytest.mark.slow
def test_only_a_cold_start_says_that_it_is_compiling(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.check_output(DAB_PLAY, input=b"a1 b1\n", env=environment) for _ in range(2)
    )
    assert b"compiling" in cold.splitlines()[0]
    assert b"compiling" not in warm
