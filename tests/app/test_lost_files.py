"""No command, and no call that writes the same files, replaces an input or another kind of file."""

import shutil
import sys
from pathlib import Path

import pytest

from dab_agents.networks.baselines import MLP
from dab_agents.ppo import TorchAgent
from dab_app.cli import main
from dab_arena import run_tournament
from dab_env import SettingError

RUN = Path(__file__).parents[1] / "train/fixtures/run-4"
BOT = """
class Greedy:
    def __init__(self, book=""):
        open("started", "w").close()

    def choose(self, game):
        return game.legal_moves()[0]
"""
TOURNAMENT = "tournament py:bot.py:Greedy easy --size 1 --games 2"
ANALYZE = "analyze game.txt --seconds 0 --estimate-seconds 0"
WRITERS = [
    f"{TOURNAMENT} --json",
    f"{TOURNAMENT} --csv",
    f"{TOURNAMENT} --plot",
    "exam py:bot.py:Greedy --size 3 --positions 5 --json",
    "exploit py:bot.py:Greedy --size 1 --json",
    f"{ANALYZE} --json",
    f"{ANALYZE} --svg",
    f"{ANALYZE} --gif",
    "compare a= easy b= py:bot.py:Greedy --size 1 --games 20 --json",
    "compare a= easy b= py:bot.py:Greedy --size 1 --games 20 --plot",
    "plot run --out",
    "dataset --size 2 --positions 3 --jobs 1 --out",
]
OTHERS = {
    "bot.py": BOT,
    "game.txt": "A1-B1",
    "sweep.json": '{\n  "format": "dots-and-boxes sweep",\n  "version": 1\n}',
    "run/metrics.csv": "steps,eval/win_rate\n1,0.5\n",
    "paper.pdf": "%PDF-1.7",
    "mine.npz": "PK",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copytree(RUN, "run")
    for name, content in OTHERS.items():
        Path(name).write_text(content)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", [*WRITERS, "export run/policy.safetensors --out"])
def test_a_file_of_another_kind_is_refused_before_any_work(command, capsys):
    before = contents()
    for name in (*OTHERS, "run/policy.safetensors"):
        assert main([*command.split(), name]) == 2
        assert str(Path(name)) in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_an_empty_file_and_then_its_own(command):
    command = command.replace("py:bot.py:Greedy", "medium")  # which needs no process of its own
    is_plot = "plot" in command
    if is_plot:
        pytest.importorskip("matplotlib")
    file = Path("out.png" if is_plot else "out.npz")
    file.touch()
    for _ in range(2):
        assert main([*command.split(), file.name]) == 0
        assert file.stat().st_size


def test_an_input_is_kept_even_if_it_is_of_the_outputs_kind(capsys):
    run_tournament(["easy", "random"], size=1, games=2).save_json("results.json")
    before = contents()
    reading = TOURNAMENT.replace("Greedy", "Greedy,book=results.json")
    assert main(f"{reading} --json ./results.json".split()) == 2
    assert "would overwrite an input" in capsys.readouterr().err
    assert main(["exam", "easy", "--size", "3", "--json", "results.json"]) == 2
    assert contents() == before


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_pythons_calls_replace_only_their_own_kind(suffix):
    pytest.importorskip("matplotlib")
    results = run_tournament(["easy", "random"], size=1, games=2)
    agent = TorchAgent(MLP((7, 3, 3), 4, 2))
    writers = [results.save_json, results.save_csv, results.save_plot, lambda to: agent.save(to, 1)]
    files = [Path(f"{number}.{suffix}") for number in range(len(writers))]
    for write, file in 2 * [*zip(writers, files, strict=True)]:
        write(file)
    before = contents()
    for write, own in zip(writers, files, strict=True):
        for file in set(files) - {own}:
            with pytest.raises(SettingError, match="exists, and is not a"):
                write(file)
    assert contents() == before
