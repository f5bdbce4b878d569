import io
import pickle
import random
import shlex
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outsiders import FIRST_LINE_ENGINE, assert_all_gone, python_agent, shell_engine

from dab_agents import make_agent
from dab_agents.external import Forfeit
from dab_agents.external.engine_server import EngineServer
from dab_agents.external.protocol import format_request, parse_request
from dab_agents.heuristic.simple import Medium
from dab_agents.names import parse_name, with_seconds
from dab_env import Batch, DabError, Game, SettingError


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def served(name, requests, seed=0):
    answers = io.StringIO()
    EngineServer(name, seed).serve(io.StringIO(requests), answers)
    return answers.getvalue().splitlines()


@st.composite
def positions(draw):
    game = Game((draw(st.integers(1, 4)), draw(st.integers(1, 4))), draw(st.integers(2, 4)))
    for line in draw(st.lists(st.sampled_from(game.legal_moves()), unique=True)):
        game.play(line)
    return game


def test_a_request_is_written_as_documented():
    assert format_request(Game(5, 2, [0, 31]), 0.5) == "move 5 5 2 0.5 0 31"
    assert format_request(Game((3, 4), 3), 10) == "move 3 4 3 10"


@given(positions())
def test_requests_round_trip(game):
    read, seconds = parse_request(format_request(game, 0.25))
    assert (repr(read), seconds) == (repr(game), 0.25)


@given(st.lists(st.sampled_from(["move", "5", "2", "-1", "0", "nan", "A1-B1", "9" * 5000, "é"])))
def test_any_request_is_read_or_refused_clearly(words):
    try:
        game, _ = parse_request(" ".join(["move", *words]))
    except DabError as error:
        assert str(error)
    else:
        assert len(game.moves) == len(words) - 4


def test_the_server_answers_each_request_and_survives_bad_ones():
    requests = [
        "\ufeffmove 1 1 2 0.5 0 1 2\r",
        "",
        "hello",
        "move 1 1 2 0.5 0 0",
        "move 1 1 2 0.5 0 1 2 3",
        "move 99 1 2 0.5",
        "move 1 1 2 0.5 " + "0 " * 20_000,
        "MOVE  1 1 3 1\tA1-B1 a1a2 B1-B2",
        "quit",
        "move 1 1 2 0.5",
    ]
    first, *errors, last = served("medium", "\n".join(requests))
    assert (first, last) == ("3", "1")
    causes = ["cannot read", "already drawn", "is over", "not a board", "shorter"]
    for error, cause in zip(errors, causes, strict=True):
        assert error.startswith("error ") and cause in error


def test_the_server_gives_one_line_for_one_seed_and_position():
    assert len(set(served("random", "move 5 5 2 1\n" * 5))) == 1
    assert len({served("random", "move 5 5 2 1", seed)[0] for seed in range(10)}) > 1


def test_a_time_limit_goes_only_to_agents_that_have_set_none():
    def seconds(name):
        return with_seconds(parse_name(name), 0.25).arguments.get("seconds")

    names = "expert", "engine:x", "expert:seconds=2", "expert:nodes=9", "hard"
    assert list(map(seconds, names)) == [0.25, 0.25, 2, None, None]


def test_a_command_keeps_its_own_options():
    name = parse_name("engine:dab engine expert:nodes=9,threads=2,seconds=3")
    assert name.arguments == {"command": "dab engine expert:nodes=9,threads=2", "seconds": 3}


def test_an_engine_is_started_by_the_name_that_the_path_gives(monkeypatch):
    shell = shutil.which("sh")
    monkeypatch.setattr(shutil, "which", lambda name: shell)  # as Windows finds NAME.cmd
    with make_agent("engine:by-another-name -c 'read _; echo 3'") as engine:
        assert engine.choose(Game(3)) == 3


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\Users\O'Brien\e.exe -d 6", [r"C:\Users\O'Brien\e.exe", "-d", "6"]),
        (r'"C:\My Bots\e.exe" --in="D:\a b\" #1', [r"C:\My Bots\e.exe", "--in=D:\\a b\\", "#1"]),
        (r"\\server\bots\e.exe", [r"\\server\bots\e.exe"]),
    ],
)
def test_on_windows_a_command_keeps_its_backslashes_and_apostrophes(command, words, monkeypatch):
    monkeypatch.setattr("dab_agents.external.engine._IS_WINDOWS", True)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert make_agent(f"engine:{command}")._start.args == (words,)


def test_an_engine_plays_a_whole_game():
    game = Game(2)
    with make_agent(FIRST_LINE_ENGINE) as engine:
        while not game.over:
            game.play(engine.choose(game))
    assert game.moves == list(range(12))


@pytest.mark.parametrize("answer", ["3", " 3 \\r", "\\n\\nA2-B2", "b2 a2", "\\357\\273\\2773"])
def test_an_engine_may_answer_with_a_number_or_a_name(answer):
    with make_agent(shell_engine(f"read _; printf '{answer}\\n'")) as engine:
        assert engine.choose(Game(3)) == 3


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exit 3", "crashed: exit status 3"),
        ("yes | head -c 200000 >&2; echo oh no >&2; exit 1", r"exit status 1 \(oh no\)"),
        ("kill -9 $$", "crashed: killed by signal 9"),
        ("echo hello; wait", "answered 'hello', which is not a line"),
        ("echo -1; wait", "answered '-1', which is not a line"),
        ("echo 24; wait", "answered '24', which is not a line"),
        ("printf '\\377\\376\\n'; wait", "which is not a line"),
        ("yes | tr -d '\\n'", "which is not a line"),
        ("echo 0; wait", r"played A1-B1 \(line 0\), which is already drawn"),
        ("echo error no idea; read _; read _", "gave up: no idea"),
    ],
)
def test_a_failing_engine_forfeits_and_leaves_no_process(script, reason, tmp_path):
    pids = tmp_path / "pids"
    name = shell_engine(f"sleep 600 >/dev/null & echo $$ $! >>{pids}; {script}")
    with make_agent(name) as engine, pytest.raises(Forfeit, match=reason):
        engine.choose(Game(3, moves=[0]))
    assert_all_gone(pids)


@pytest.mark.parametrize("regroup", ["pass", "os.setpgid(0, 0)", "os.setsid()"])
@pytest.mark.parametrize("death", ["engine.close()", "os.kill(os.getpid(), 9)"])
@pytest.mark.slow
def test_an_engines_children_end_with_its_user_in_any_process_group(regroup, death, tmp_path):
    pids = tmp_path / "pids"
    script = f"sleep 600 & echo $$ $! >{pids}; read _; echo 0; wait"
    program = f"import os; {regroup}; os.execlp('sh', 'sh', '-c', {script!r})"
    name = "engine:" + shlex.join([sys.executable, "-c", program])
    user = (
        "import os; from dab_agents import make_agent; from dab_env import Game\n"
        f"engine = make_agent({name!r}); print(engine.choose(Game(2)), flush=True); {death}"
    )
    assert subprocess.run([sys.executable, "-c", user], stdout=subprocess.PIPE).stdout == b"0\n"
    assert_all_gone(pids)


@pytest.mark.parametrize("hang", ["trap '' TERM; wait", "yes ''", "printf 1; wait"])
def test_an_engine_has_twice_its_time_once_it_has_started(hang, tmp_path):
    pids = tmp_path / "pids"
    script = f"sleep 600 & echo $$ $! >>{pids}; read _; sleep 0.2; echo 5; read _; {hang}"
    with make_agent(shell_engine(script) + ",seconds=0.05") as engine:
        assert engine.choose(Game(3)) == 5
        with pytest.raises(Forfeit, match=r"no answer in 0\.1 s"):
            engine.choose(Game(3))
        assert_all_gone(pids)
        assert engine.choose(Game(3)) == 5


def test_a_module_in_the_current_folder_is_found(tmp_path, monkeypatch):
    source = "class Bot:\n def choose(self, game):\n  game.play(0)\n  return 'A1-A2'\nbot = Bot()"
    (tmp_path / "my_own_bot.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    for name in ("py:my_own_bot:Bot", "py:my_own_bot:bot", "py:my_own_bot.py:Bot"):
        game = Game(3)
        assert make_agent(name).choose(game) == 12
        assert game.moves == []


def test_a_factory_is_given_the_seed_if_it_asks():
    assert make_agent(python_agent("seeded"), seed=7).choose(Game()) == 7


def test_one_seed_gives_one_sequence_and_leaves_the_global_generators_alone():
    def lines(seed):
        agent = make_agent(python_agent("Dice"), seed)
        return [agent.choose(Game()) for _ in range(8)]

    before = pickle.dumps((random.getstate(), np.random.get_state()))
    assert lines(1) == lines(1) != lines(2)
    assert len(set(lines(1))) > 1
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("py", "needs a module and a factory"),
        ("py:only_a_module", "needs a module and a factory"),
        ("py:no_such_module:make", "there is no module 'no_such_module'"),
        ("py:no_such.module:make", "there is no module 'no_such.module'"),
        (python_agent("missing"), "has no 'missing'"),
        (python_agent("broken"), r"RuntimeError: no weights \(outsiders.py, line"),
        (python_agent("leaving"), "SystemExit"),
        (python_agent("not_an_agent"), r"must make an object with choose\(game\)"),
        ("engine", "needs a command"),
        ("engine:no-such-program --fast", "cannot run the engine 'no-such-program'"),
        ("engine:sh -c 'open", "no closing quotation"),
        ("engine:sh,seconds=0", "seconds must be a finite number from"),
        ("engine:sh,startup=-1", "startup must be a finite number from"),
    ],
)
def test_a_bad_name_says_what_is_wrong(name, message):
    with pytest.raises(SettingError, match=message):
        make_agent(name)


class Contrary(Medium):
    def choose(self, game):
        return game.legal_moves()[-1]


def test_a_subclasss_own_choose_is_honoured_wherever_it_plays():
    assert make_agent(Contrary()).choose_batch(Batch(2, 2)).tolist() == [11, 11]
    env = gymnasium.make("dab_agents:DotsAndBoxes-v0", size=2, opponents=Contrary(), seat=1)
    env.reset(seed=0)
    assert env.unwrapped.game.moves == [11]


def test_files_of_one_name_are_different_agents(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for line in range(3):
        (tmp_path / f"v{line}").mkdir()
        code = f"class A:\n    def choose(self, game): return {line}\n"
        (tmp_path / f"v{line}/twin.py").write_text(code)
    names = [f"py:{tmp_path}/v{line}/twin.py:A" for line in (0, 1, 2, 0)]
    assert [make_agent(name).choose(Game(2)) for name in names] == [0, 1, 2, 0]
