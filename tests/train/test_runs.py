import dataclasses
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dab_agents import make_agent
from dab_agents.ppo.checkpoint import load_checkpoint
from dab_app.cli import main
from dab_env import DabError, Game, SettingError
from dab_train import TrainConfig, loop, resume, train, trainer
from dab_train.runs.folder import load_run, lock_folder
from dab_train.runs.progress import ProgressReport

RUN_1 = Path(__file__).parent / "fixtures/run-1"
TINY = TrainConfig(size=3, steps=3000, seed=1, width=16, rounds=1, games=16, minibatch=64)
SAVING_OFTEN = "import dab_train.trainer as t; t.SECONDS_BETWEEN_SAVES = 0"


def assert_same_weights(first, second):
    for one, other in zip(
        load_checkpoint(first).weights, load_checkpoint(second).weights, strict=True
    ):
        np.testing.assert_array_equal(one, other)


def at_iteration(monkeypatch, iteration, action):
    update = ProgressReport.update

    def update_and_act(report, state, metrics):
        update(report, state, metrics)
        if state.totals.iterations == iteration:
            action(state)

    monkeypatch.setattr(ProgressReport, "update", update_and_act)


def flags(config):
    return config.command().split()[2:]


def test_a_run_writes_its_config_logs_and_history(tmp_path, capsys):
    assert main(["train", *flags(TINY), "--out", str(tmp_path / "run")]) == 0
    printed = capsys.readouterr()
    assert f"ppo:{tmp_path / 'run'}" in printed.out
    assert "hard" in printed.err
    config = json.loads((tmp_path / "run/config.json").read_text())
    assert set(config) == {"format", "version", *dataclasses.asdict(TINY)}
    tags = EventAccumulator(str(tmp_path / "run")).Reload().Tags()["scalars"]
    assert {"policy/kl", "policy/double_cross_rate", "win_rate/hard"} <= set(tags)
    (run,) = load_checkpoint(tmp_path / "run").history
    assert (run["command"], run["seed"]) == (TINY.command(), 1)
    assert run["steps"] >= TINY.steps


def test_one_seed_gives_one_result_and_another_gives_another(tmp_path):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        train(dataclasses.replace(TINY, seed=seed), tmp_path / name, quiet=True)
    assert_same_weights(tmp_path / "first", tmp_path / "again")
    with pytest.raises(AssertionError):
        assert_same_weights(tmp_path / "first", tmp_path / "other")


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch, players, stop):
    monkeypatch.setattr(loop, "SNAPSHOT_EVERY", 2)
    config = dataclasses.replace(TINY, players=players)
    whole = train(config, tmp_path / "whole", quiet=True)
    at_iteration(monkeypatch, 4, lambda _: signal.raise_signal(stop))
    broken = train(config, tmp_path / "broken", quiet=True)
    assert not broken.finished
    assert 0 < broken.steps < whole.steps == resume(broken.folder, quiet=True).steps
    assert_same_weights(whole.folder, broken.folder)


def test_a_full_disk_leaves_the_last_whole_checkpoint(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(TINY, tmp_path / "whole", quiet=True)
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
        at_iteration(patch, 4, lambda _: patch.setattr(os, "fsync", no_space))
        with pytest.raises(OSError, match="No space"):
            train(TINY, tmp_path / "run", quiet=True)
    assert load_run(tmp_path / "run").totals.iterations == 3
    resume(tmp_path / "run", quiet=True)
    assert_same_weights(tmp_path / "whole", tmp_path / "run")


def test_a_loss_that_is_not_finite_stops_with_the_last_good_state(tmp_path):
    with pytest.raises(DabError, match="finite"):
        train(dataclasses.replace(TINY, learning_rate=1e30), tmp_path / "run", quiet=True)
    assert make_agent(f"ppo:{tmp_path / 'run'}").choose(Game(1)) in range(4)
    assert all(np.abs(matrix).max() < 100 for matrix in load_run(tmp_path / "run").weights)


def test_nothing_is_overwritten_and_a_folder_has_one_trainer(tmp_path):
    run = train(TINY, tmp_path / "run", quiet=True).folder
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/todo.txt").write_text("keep")
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    for out, cause in {run: "--resume", "notes": "not empty", "notes/todo.txt": "a file"}.items():
        with pytest.raises(SettingError, match=cause):
            train(TINY, tmp_path / out)
    with lock_folder(run, is_new=False), pytest.raises(SettingError, match="another trainer"):
        resume(run, steps=10_000)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before


def test_fine_tuning_keeps_the_shape_and_the_history(tmp_path):
    config = TrainConfig(size="2x3", players=4, steps=1, games=4, learning_rate=0, init=RUN_1)
    result = train(config, tmp_path / "run", quiet=True)
    assert_same_weights(RUN_1, result.folder)
    assert len(load_checkpoint(result.folder).history) == 2


def test_a_run_of_format_1_still_resumes(tmp_path):
    run = shutil.copytree(RUN_1, tmp_path / "run")
    before = load_run(run)
    assert before.totals.steps > 0 and len(before.replay) and before.optimizer
    assert resume(run, steps=before.totals.steps + 500, quiet=True).steps > before.totals.steps


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 13", "size"),
        ("--players 5", "players"),
        ("--minutes -1", "minutes"),
        ("--minutes nan", "minutes"),
        ("--minutes 1 --steps 5", "not both"),
        ("--seed -1", "seed"),
        ("--width 20", "multiple of 16"),
        ("--device tpu", "device"),
        ("--device cuda:99", "CUDA"),
        ("--opponents hrad", "unknown agent"),
        ("--players 3 --opponents exact", "two-player"),
        ("--players 3 --search-nodes 9", "two players"),
        ("--init nowhere", "no file"),
        ("--resume nowhere", "no run"),
        (f"--resume {RUN_1} --size 5", "cannot change"),
        ("--minuets 3", "--minutes"),
    ],
)
def test_mistakes_get_a_short_message_and_leave_no_folder(
    tmp_path, monkeypatch, capsys, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == []


def wait_for_progress(folder, process):
    while not ((folder / "policy.safetensors").exists() and load_run(folder).totals.iterations > 2):
        assert process.poll() is None
        time.sleep(0.05)


def start_ranks(count, *arguments):
    """Real ranks on loopback, as torchrun would start them, saving at every iteration."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    script = f"{SAVING_OFTEN}; import runpy; runpy.run_module('dab_train', run_name='__main__')"
    return [
        subprocess.Popen(
            [sys.executable, "-c", script, *map(str, arguments)],
            env=os.environ
            | (group | {"RANK": str(rank), "WORLD_SIZE": str(count)} if count > 1 else {}),
        )
        for rank in range(count)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
def test_after_kill_9_a_run_resumes_to_the_same_weights(tmp_path, ranks):
    arguments = flags(dataclasses.replace(TINY, steps=40_000))
    whole = start_ranks(ranks, *arguments, "--out", tmp_path / "whole")
    assert [each.wait(300) for each in whole] == [0] * ranks
    doomed = start_ranks(ranks, *arguments, "--out", tmp_path / "run")
    wait_for_progress(tmp_path / "run", doomed[0])
    doomed[-1].kill()
    assert all(each.wait(300) != 0 for each in doomed)
    assert load_run(tmp_path / "run").progress < 1
    assert [each.wait(300) for each in start_ranks(ranks, "--resume", tmp_path / "run")] == [
        0
    ] * ranks
    assert_same_weights(tmp_path / "whole", tmp_path / "run")


@pytest.mark.slow
def test_torchrun_gives_each_rank_its_own_games_and_writes_one_run(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launch, "-m", "dab_train", *flags(TINY), "--out", tmp_path / "run"]
    assert subprocess.check_output(command, text=True, timeout=600).count("Trained for") == 1
    state = load_run(tmp_path / "run")
    assert state.totals.ranks == 2
    assert len(np.unique(state.replay["flags"], axis=0)) > 0.8 * len(state.replay)
    assert len(list((tmp_path / "run").glob("events.*"))) == 1


@pytest.mark.slow
def test_the_example_trains_and_reports(tmp_path):
    example = Path(__file__).parents[2] / "examples/train.py"
    printed = subprocess.check_output([sys.executable, example, "0.02"], cwd=tmp_path, text=True)
    assert "hard" in printed
