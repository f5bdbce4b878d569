import json
import shutil
from pathlib import Path

import pytest
from outsiders import Answering, untimed

from dab_agents import make_agent
from dab_agents.networks.shipped import shipped_path, shipped_weights
from dab_arena import run_tournament
from dab_env import FormatError, SettingError

FIXTURES = Path(__file__).parent / "fixtures"


def play(journal=None, **settings):
    shaky = Answering(lambda game: game.legal_moves()[0] if sum(game.moves) % 11 else None)
    agents = ["easy", "medium", ("shaky", shaky)]
    settings = {"size": 2, "games": 20, "seed": 1, "mistakes": True} | settings
    return untimed(run_tournament(agents, journal=journal, **settings))


def stop_after(games):
    def progress(done, total):
        if done >= games:
            raise KeyboardInterrupt

    return progress


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_resumed_tournament_loses_no_game_and_counts_none_twice(jobs, tmp_path):
    journal, records = tmp_path / "journal.jsonl", tmp_path / "resumed"
    for games in (1, 10):
        with pytest.raises(KeyboardInterrupt):
            play(journal, jobs=jobs, records=records, progress=stop_after(games))
    counts = []
    resumed = play(journal, records=records, progress=lambda done, total: counts.append(done))
    assert counts[0] >= 10 and counts[-1] == 60
    assert resumed == play(records=tmp_path / "whole")
    assert contents(records) == contents(tmp_path / "whole")


def test_a_journal_cut_at_any_point_resumes(tmp_path):
    journal = tmp_path / "journal.jsonl"
    expected, whole = play(journal), journal.read_bytes()
    header = whole.index(b"\n") + 1
    for length in (0, header - 1, header, header + 1, len(whole) // 2, len(whole) - 1, len(whole)):
        journal.write_bytes(whole[:length])
        assert play(journal) == expected
        assert play(journal) == expected


def test_a_payoff_table_resumes(tmp_path):
    settings = {"payoffs": True, "players": 3, "mistakes": False, "games": 4, "reward": "rank"}
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path / "journal", progress=stop_after(40), jobs=2, **settings)
    assert play(tmp_path / "journal", **settings) == play(**settings)


def test_a_decided_test_plays_no_more(tmp_path):
    def decide():
        return run_tournament(["random", "easy"], sequential=True, journal=tmp_path / "journal")

    assert decide() == decide()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: [b"my notes\n"], "not a tournament's journal"),
        (lambda lines: [b"[" * 100_000], "not a tournament's journal"),
        (lambda lines: [lines[0].replace(b'"version": 3', b'"version": 4')], "newer release"),
        (lambda lines: [*lines[:2], *lines[1:]], "damaged at line 3"),
        (lambda lines: [lines[0], b"\0\xff\n", *lines[1:]], "damaged at line 2"),
        (lambda lines: [lines[0], b"[]\n"], "damaged at line 2"),
        (lambda lines: [lines[0], lines[1].replace(b'"moves": "', b'"moves": "AAAA')], "line 2"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_alone(spoil, message, tmp_path):
    journal = tmp_path / "journal.jsonl"
    play(journal)
    spoiled = b"".join(spoil(journal.read_bytes().splitlines(keepends=True)))
    journal.write_bytes(spoiled)
    with pytest.raises(FormatError, match=message):
        play(journal)
    assert journal.read_bytes() == spoiled


def test_another_tournaments_files_are_refused(tmp_path):
    play(tmp_path / "journal", records=tmp_path / "records")
    kept = contents(tmp_path / "records")
    with pytest.raises(SettingError, match="with seed 1, not 2"):
        play(tmp_path / "journal", seed=2)
    with pytest.raises(SettingError, match="choose another folder"):
        play(records=tmp_path / "records", seed=2)
    assert contents(tmp_path / "records") == kept


def test_two_tournaments_cannot_share_a_journal(tmp_path):
    with pytest.raises(SettingError, match="another tournament is writing"):
        play(tmp_path / "journal", progress=lambda *_: play(tmp_path / "journal"))


def test_format_1_still_opens_and_gives_the_same_results(tmp_path):
    found = play(shutil.copy(FIXTURES / "journal-1.jsonl", tmp_path), games=4)
    stored = (FIXTURES / "results-1.json").read_text()
    assert_contains(found, untimed(json.loads(stored)))


def test_format_1_goes_on_with_the_openings_that_it_began_with(tmp_path):
    journal = tmp_path / "journal"
    journal.write_text((FIXTURES / "journal-1.jsonl").read_text().splitlines()[0])
    stored = (FIXTURES / "results-1.json").read_text()
    assert_contains(play(journal, games=4), untimed(json.loads(stored)))


def test_format_2_still_opens(tmp_path):
    journal = shutil.copy(FIXTURES / "journal-2.jsonl", tmp_path)
    settings = {"size": (2, 3), "games": 4, "panel": ["medium"], "start": "icelandic"}
    results = run_tournament(["easy", "random"], journal=journal, **settings)
    assert Path(journal).read_bytes() == (FIXTURES / "journal-2.jsonl").read_bytes()
    assert results.games == 8


def test_format_3_still_opens(tmp_path):
    journal = shutil.copy(FIXTURES / "journal-3.jsonl", tmp_path)
    settings = {"size": 2, "players": 3, "games": 6, "reward": "rank"}
    results = run_tournament(["easy", "random", "medium"], journal=journal, **settings)
    assert Path(journal).read_bytes() == (FIXTURES / "journal-3.jsonl").read_bytes()
    assert results.games == 6


def swap_network(folder, _):
    shutil.copy(shipped_path((5, 5), 2), folder / "net.safetensors")


def edit(name):
    def change(folder, _):
        (folder / name).write_text((folder / name).read_text() + "# another\n")

    return change


def swap_shipped(_, monkeypatch):
    other = shipped_weights((5, 5), 2)
    monkeypatch.setattr("dab_agents.fingerprint.shipped_weights", lambda *_: other)


@pytest.mark.parametrize(
    ("agent", "change"),
    [
        (lambda: "ppo:net.safetensors", swap_network),
        (lambda: "expert:nodes=1,network=net.safetensors", swap_network),
        (lambda: make_agent("ppo:net.safetensors"), swap_network),
        (lambda: "ppo", swap_shipped),
        (lambda: "mcts:net.safetensors,sims=1", swap_network),
        (lambda: "mcts:sims=1", swap_shipped),
        (lambda: "engine:sh engine.sh", edit("engine.sh")),
        pytest.param(lambda: "py:mine.py:A", edit("helper.py"), marks=pytest.mark.slow),
        pytest.param(lambda: "py:mine:A", edit("mine.py"), marks=pytest.mark.slow),
        pytest.param(lambda: "py:mine:wrapped", swap_network, marks=pytest.mark.slow),
    ],
)
def test_a_changed_entrant_is_refused_by_name(agent, change, tmp_path, monkeypatch):
    def resume():
        return run_tournament({"it": agent(), "easy": "easy"}, size=1, games=2, journal="journal")

    monkeypatch.chdir(tmp_path)
    shutil.copy(shipped_path((3, 3), 2), "net.safetensors")
    Path("engine.sh").write_text("exit\n")
    Path("helper.py").write_text("class A:\n    def choose(self, game): return 0\n")
    Path("mine.py").write_text(
        "from helper import A\nfrom dab_agents import make_agent\n"
        "def wrapped(): return make_agent('ppo:net.safetensors')\n"
    )
    first, kept = resume().fingerprints, Path("journal").read_bytes()
    assert first["it"] and first["easy"] is None
    assert resume().fingerprints == first
    change(tmp_path, monkeypatch)
    with pytest.raises(SettingError, match=r"^it had other weights or code"):
        resume()
    assert Path("journal").read_bytes() == kept


@pytest.mark.slow
def test_a_torch_modules_weights_are_fingerprinted():
    import torch

    def found():
        return run_tournament({"it": agent, "easy": "easy"}, size=1, games=2).fingerprints["it"]

    agent = Answering(lambda game: game.legal_moves()[0])
    agent.net = torch.nn.Sequential(torch.nn.Linear(2, 2).bfloat16(), torch.nn.BatchNorm1d(2))
    first = found()
    assert found() == first
    agent.net[0].weight.data += 1
    assert found() != first


def assert_contains(found, stored):
    """The games' figures must be the same. Keys may be added, and intervals worked out better."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key not in ("low", "high"):
                assert_contains(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_contains(*pair)
    else:
        assert found == pytest.approx(stored)
