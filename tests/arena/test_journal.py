import json
import shutil
from pathlib import Path

import pytest
from outsiders import Answering, untimed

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


def test_a_decided_test_plays_no_more(tmp_path):
    def decide():
        return run_tournament(["random", "easy"], sequential=True, journal=tmp_path / "journal")

    assert decide() == decide()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: [b"my notes\n"], "not a tournament's journal"),
        (lambda lines: [b"[" * 100_000], "not a tournament's journal"),
        (lambda lines: [lines[0].replace(b'"version": 1', b'"version": 2')], "newer release"),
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


def assert_contains(found, stored):
    """Later releases may add keys, and NumPy may draw other bootstrap weights."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_contains(found[key], {"value": value["value"]} if key == "rating" else value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_contains(*pair)
    else:
        assert found == pytest.approx(stored)
