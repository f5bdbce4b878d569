"""Evaluations, metrics, snapshots, callbacks and curves."""

import contextlib
import csv
import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from training import TINY, TINY_GRAPH, UNWATCHED, assert_same_weights, at_iteration

from dab_agents.networks.checkpoint import load_checkpoint
from dab_app.cli import main
from dab_app.learning_curves import learning_curves
from dab_arena import evaluate
from dab_arena.reports import plot_label
from dab_env import Game
from dab_train import resume, train
from dab_train.runs.monitor import SEED, Progress

WATCHED = dataclasses.replace(
    TINY_GRAPH, eval_every=300, eval_against="easy", eval_games=40, keep_snapshots=4
)


def rows_of(folder):
    with (folder / "metrics.csv").open() as file:
        return [
            {name: float(cell) for name, cell in row.items() if cell}
            for row in csv.DictReader(file)
        ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(WATCHED, tmp_path_factory.mktemp("runs") / "run", quiet=True)


def test_watching_changes_no_weight(run, tmp_path):
    def meddle(progress):
        progress.agent.choose(Game(3))
        progress.metrics.clear()
        np.random.seed(1), torch.rand(3)

    blind = dataclasses.replace(TINY_GRAPH, **UNWATCHED, keep_snapshots=0)
    train(blind, tmp_path, quiet=True, callbacks=[meddle])
    assert_same_weights(run.folder, tmp_path)
    assert not (tmp_path / "best.safetensors").exists() and not (tmp_path / "snapshots").exists()


def test_the_logged_win_rate_is_what_a_tournament_finds_and_the_best_is_kept(run):
    rates = [row["eval/win_rate"] for row in rows_of(run.folder) if "eval/win_rate" in row]
    assert len(rates) >= 9
    for file, rate in {"policy": rates[-1], "best": max(rates)}.items():
        found = evaluate(
            f"ppo:{run.folder}/{file}.safetensors", "easy", size=3, games=40, seed=SEED
        )
        assert found.win_rate.value == pytest.approx(rate)


@pytest.mark.parametrize(("every", "words"), [(1, "wins"), (10**6, "at 0.00M won")])
def test_a_win_rate_of_earlier_weights_is_shown_as_such(every, words, tmp_path, capsys):
    train(dataclasses.replace(WATCHED, eval_every=every), tmp_path, callbacks=[Progress.stop])
    assert f"M steps, {words} " in capsys.readouterr().err


def test_the_best_checkpoint_is_reported_from_games_that_did_not_choose_it(run):
    entry = load_checkpoint(run.folder / "best.safetensors").history[-1]
    seed = SEED + 1 + entry["iterations"]
    fresh = evaluate(f"ppo:{run.folder}/best.safetensors", "easy", size=3, games=40, seed=seed)
    assert entry["eval_win_rate"] == pytest.approx(fresh.win_rate.value)


def test_a_run_that_trains_against_its_yardstick_also_plays_one_that_it_never_meets(run, tmp_path):
    assert "unseen/win_rate" in rows_of(run.folder)[-1]
    train(dataclasses.replace(WATCHED, steps=1, opponents="medium"), tmp_path, quiet=True)
    assert "unseen/win_rate" not in rows_of(tmp_path)[-1]


def test_a_callbacks_own_metric_is_logged(tmp_path):
    def count(progress):
        progress.metrics["mine/twice"] = torch.tensor(2 * progress.steps)

    train(dataclasses.replace(TINY_GRAPH, steps=600), tmp_path, quiet=True, callbacks=[count])
    assert all(row["mine/twice"] == 2 * row["steps"] for row in rows_of(tmp_path)[1:])


@pytest.mark.parametrize("is_freed", [True, False])
def test_a_locked_metrics_file_loses_no_row_and_does_not_end_the_run(
    run, tmp_path, monkeypatch, is_freed
):
    real_open, locked = Path.open, []

    def as_on_windows(path, mode="r", *arguments, **keywords):
        if locked and path.name == "metrics.csv" and mode != "r":
            raise PermissionError(13, "Permission denied")
        return real_open(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", as_on_windows)
    callbacks = at_iteration(2, locked.append) + at_iteration(
        5, lambda _: is_freed and locked.clear()
    )
    with contextlib.nullcontext() if is_freed else pytest.warns(UserWarning, match="locked"):
        assert train(WATCHED, tmp_path, quiet=True, callbacks=callbacks).finished
    if not is_freed:
        (tmp_path / "metrics-while-locked.csv").replace(tmp_path / "metrics.csv")
    assert [row["steps"] for row in rows_of(tmp_path)] == [
        row["steps"] for row in rows_of(run.folder)
    ]


def test_snapshots_are_bounded_and_spread_over_the_run(run):
    steps = [
        load_checkpoint(path).history[-1]["steps"]
        for path in sorted(run.folder.glob("snapshots/*"))
    ]
    assert len(steps) == 4 and steps[-1] == run.steps
    assert np.diff([0, *steps]).max() < 0.45 * run.steps


def test_a_callback_sees_every_iteration_and_can_stop_the_run(tmp_path):
    seen = []
    callbacks = [seen.append, *at_iteration(3, lambda progress: progress.stop())]
    result = train(
        dataclasses.replace(TINY_GRAPH, exam=True), tmp_path, quiet=True, callbacks=callbacks
    )
    assert not result.finished and result.steps == seen[-1].steps
    assert [each.steps for each in seen] == [row["steps"] for row in rows_of(tmp_path)[1:]]
    assert len(seen) == 3 and {type(each) for each in seen[0].metrics.values()} == {float}
    assert {"eval/win_rate", "exam/optimal_rate", "policy/kl"} <= seen[1].metrics.keys()
    agents = {"latest": seen[-1].agent, "saved": result.agent, "first": seen[0].agent}
    margins = {name: evaluate(agent, size=3, games=40).margin for name, agent in agents.items()}
    assert margins["latest"] == margins["saved"] != margins["first"]


def test_a_callback_is_told_which_evaluations_are_new(tmp_path):
    seen = []
    train(
        dataclasses.replace(WATCHED, eval_every=900), tmp_path, quiet=True, callbacks=[seen.append]
    )
    logged = ["eval/win_rate" in row for row in rows_of(tmp_path)[1:]]
    assert [each.evaluated for each in seen] == logged and 2 < sum(logged) < len(logged)


def test_the_manual_lists_every_metric(run):
    manual = (Path(__file__).parents[2] / "docs/runs.md").read_text(encoding="utf-8")
    names = {
        name for row in rows_of(run.folder) for name in row if not name.startswith("win_rate/")
    }
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_callback_that_fails_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(TINY_GRAPH, tmp_path, quiet=True, callbacks=at_iteration(2, lambda _: 1 / 0))
    assert load_checkpoint(tmp_path).history[-1]["iterations"] == 2


def test_what_was_logged_after_the_last_save_is_logged_once(run, tmp_path):
    early = train(dataclasses.replace(WATCHED, steps=1), tmp_path / "early", quiet=True).folder
    killed = shutil.copytree(run.folder, tmp_path / "killed")
    shutil.copy(early / "state.safetensors", killed)
    with (killed / "metrics.csv").open("a") as file:
        file.write("9999,1")
    result = resume(killed, steps=1000, quiet=True)
    assert load_checkpoint(killed / "best.safetensors").history[-1]["steps"] <= result.steps
    steps = [row["steps"] for row in rows_of(killed)]
    assert steps == [row["steps"] for row in rows_of(run.folder)][: len(steps)]
    assert steps[-1] == result.steps == int(max(killed.glob("snapshots/*")).stem[5:])


def test_runs_that_differ_only_in_seed_share_a_curve(run, tmp_path, capsys):
    changes = {"seed": {"seed": 2}, "clip": {"clip": 0.3}}
    folders = [run.folder, *(tmp_path / name for name in changes)]
    for name, change in changes.items():
        train(dataclasses.replace(WATCHED, **change), tmp_path / name, quiet=True)
    band, single = learning_curves(folders, "eval/win_rate", "steps", pytest.fail)
    assert (band.label, single.label) == ("clip=0.2 (2 seeds)", plot_label(str(tmp_path / "clip")))
    assert len(band.values) == 2 and band.x[-1] == max(
        rows_of(each)[-1]["steps"] for each in folders[:2]
    )
    again = shutil.copytree(run.folder, tmp_path / "same seed")
    assert len(learning_curves([run.folder, again], "eval/win_rate", "steps", pytest.fail)) == 2
    plot = ["plot", *map(str, folders), "--out", str(tmp_path / "curves.png")]
    assert main([*plot, "--x", "cpu-minutes"]) == 0
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert main([*plot, "--metric", "policy/lk"]) == main([*plot, str(tmp_path)]) == 2
    errors = capsys.readouterr().err
    assert "did you mean policy/kl" in errors and "no metrics.csv" in errors


def test_a_dead_or_short_seed_is_reported_and_leaves_the_curve_whole(run, tmp_path):
    folders, notes = [run.folder], []
    for seed, rows_kept in ((2, 1), (3, 6)):
        folders.append(folder := shutil.copytree(run.folder, tmp_path / str(seed)))
        config, metrics = folder / "config.json", folder / "metrics.csv"
        config.write_text(config.read_text().replace('"seed": 1', f'"seed": {seed}'))
        metrics.write_text("".join(metrics.read_text().splitlines(True)[:rows_kept]))
    (curve,) = learning_curves(folders, "eval/win_rate", "steps", notes.append)
    assert curve.x[-1] == run.steps and np.isfinite(curve.values).any(0).all()
    assert "left out" in notes[0] and "ends early" in notes[1] and "(2 seeds)" in curve.label


def test_networks_that_share_a_name_get_a_curve_each(tmp_path):
    source = (Path(__file__).parents[2] / "examples/my_net.py").read_text()
    for seed, activation in enumerate(["ReLU", "Tanh"]):
        (tmp_path / "same_name.py").write_text(source.replace("ReLU", activation))
        config = dataclasses.replace(
            TINY, steps=1, seed=seed, network=f"py:{tmp_path}/same_name.py:Net"
        )
        train(config, tmp_path / activation, quiet=True)
    assert (
        len(learning_curves([tmp_path / "ReLU", tmp_path / "Tanh"], "loss/win", "steps", print))
        == 2
    )
