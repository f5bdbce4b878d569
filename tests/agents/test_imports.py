"""The code that was named is the code that plays, whatever else has been loaded."""

import importlib
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dab_agents import make_agent
from dab_agents.external.loading import load_object, source_files
from dab_arena import run_tournament
from dab_env import Game, SettingError

BOT = "{top}\nclass Bot:\n    def choose(self, game):\n        {inside}\n        return {answer}\n"
ADD_LIB = "import os, sys; sys.path.insert(0, os.path.dirname(__file__) + '/lib')"
UNPICKLE = "pickle.loads(b'crules\\nRule\\n.').line"
STYLES = {
    "at the top": ("rules.py", "import rules", "", "rules.LINE"),
    "in a function": ("rules.py", "", "from rules import LINE", "LINE"),
    "by importlib": ("rules.py", "import importlib", "", "importlib.import_module('rules').LINE"),
    "by pickle": ("rules.py", "import pickle", "", UNPICKLE),
    "in a package": ("kit/rules.py", "", "from kit import rules", "rules.LINE"),
    "with no __init__": ("loose/rules.py", "", "import loose.rules", "loose.rules.LINE"),
    "relatively": ("kit/rules.py", "import kit", "", "kit.lazily().LINE"),
    "from its own path": ("lib/rules.py", ADD_LIB, "import rules", "rules.LINE"),
}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    yield
    for name in list(sys.modules):
        if name.partition(".")[0] in ("bot", "rules", "kit", "loose"):
            del sys.modules[name]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_bot(folder, line, style="at the top"):
    helper, top, inside, answer = STYLES[style]
    write(folder / helper, f"LINE = {line}\nclass Rule: line = LINE\n")
    write(folder / "kit/__init__.py", "def lazily():\n    from . import rules\n    return rules\n")
    write(folder / "bot.py", BOT.format(top=top, inside=inside, answer=answer))
    return f"{folder}/bot.py:Bot"


@pytest.mark.parametrize("style", STYLES)
def test_each_agent_has_its_own_helpers(style, tmp_path):
    agents = [make_agent("py:" + write_bot(tmp_path / f"v{n}", n, style)) for n in range(3)]
    assert [agents[n].choose(Game(2)) for n in (2, 0, 1, 2, 0)] == [2, 0, 1, 2, 0]
    assert [pickle.loads(pickle.dumps(agent)).choose(Game(2)) for agent in agents] == [0, 1, 2]


@pytest.mark.parametrize("style", [style for style in STYLES if style != "by pickle"])
def test_so_has_an_object_that_is_called_directly_as_a_network_is(style, tmp_path):
    bots = [load_object(write_bot(tmp_path / f"v{n}", n, style))() for n in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda bot: bot.choose(None), bots[::-1] * 9)) == [2, 1, 0] * 9
    assert [type(pickle.loads(pickle.dumps(bot))) for bot in bots] == list(map(type, bots))


def test_such_objects_are_unpickled_in_a_child_process(tmp_path):
    bots = [load_object(write_bot(tmp_path / f"v{n}", n, "relatively"))() for n in range(2)]
    code = (
        f"import pickle, sys; sys.path = {sys.path}\n"  # as multiprocessing hands it on
        "print(*(bot.choose(None) for bot in pickle.load(sys.stdin.buffer)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(bots[::-1]))
    assert printed.split() == [b"1", b"0"]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_each_entrant_has_its_own_helpers(jobs, tmp_path):
    names = ["py:" + write_bot(tmp_path / f"v{n}", 90 + n) for n in range(2)]
    forfeits = run_tournament(names, size=2, games=4, opening=0, jobs=jobs).forfeits
    assert {each.agent: each.reason[9:11] for each in forfeits} == {names[0]: "90", names[1]: "91"}


@pytest.mark.parametrize("name", ["py:bot.py:Bot", "py:bot:Bot"])
@pytest.mark.parametrize("style", ["at the top", "in a function", "in a package"])
def test_an_edit_reaches_the_next_agent_and_not_the_last(name, style, tmp_path):
    agents = []
    for line in range(3):
        write_bot(tmp_path, line, style)
        os.utime(STYLES[style][0], (1, 1))  # The same size and time, as after a quick edit.
        agents.append(make_agent(name))
        assert agents[-1].choose(Game(2)) == line
    write(tmp_path / "bot.py", BOT.format(top="", inside="", answer=7))
    assert [agent.choose(Game(2)) for agent in (*agents, make_agent(name))] == [0, 1, 2, 7]


def test_the_programs_own_modules_are_left_alone(tmp_path):
    write_bot(tmp_path / "mine", 1)
    sys.path.insert(0, str(tmp_path / "mine"))
    assert make_agent("py:" + write_bot(tmp_path / "other", 2)).choose(Game(2)) == 2
    bot = importlib.import_module("bot")
    write_bot(tmp_path / "mine", 3)
    assert make_agent("py:bot:Bot").choose(Game(2)) == 3
    assert sys.modules["bot"] is bot and bot.Bot().choose(None) == 1


def test_a_module_is_run_once_while_it_is_unchanged(tmp_path):
    from outsiders import First

    assert load_object("outsiders:First") is First
    target = write_bot(tmp_path, 1)
    assert load_object(target) is load_object("bot:Bot") is importlib.import_module("bot").Bot
    assert source_files(target, with_neighbours=True) == [
        tmp_path / "bot.py",
        tmp_path / "rules.py",
    ]


def test_a_missing_helper_is_not_borrowed_from_another_agent(tmp_path):
    make_agent("py:" + write_bot(tmp_path / "one", 1))
    write(tmp_path / "two/bot.py", "import rules")
    with pytest.raises(SettingError, match=r"No module named 'rules' \(bot.py, line 1\)"):
        make_agent("py:two/bot.py:Bot")


def test_one_agents_helper_does_not_hide_a_library_from_another(tmp_path):
    write(tmp_path / "one/filelock.py", "")
    write(tmp_path / "one/bot.py", "import filelock")
    write(tmp_path / "two/bot.py", "import filelock")
    library = importlib.import_module("filelock")
    assert load_object("one/bot.py:filelock") is not library
    assert load_object("two/bot.py:filelock") is library


@pytest.mark.parametrize("file", ["random.py", "bot.v2.py", "my bot.py", "numpy.py", "kit.py"])
def test_a_file_may_have_any_name(file, tmp_path):
    write_bot(tmp_path / "mine", 4)
    (tmp_path / "mine/bot.py").rename(tmp_path / "mine" / file)
    before = sys.modules["random"], sys.modules["numpy"]
    bot = load_object(f"mine/{file}:Bot")()
    assert pickle.loads(pickle.dumps(bot)).choose(None) == 4
    assert (sys.modules["random"], sys.modules["numpy"]) == before
