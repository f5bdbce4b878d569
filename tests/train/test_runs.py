import contextlib
import dataclasses
import errno
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training import AWKWARD, TINY, TINY_GRAPH, assert_same_weights, at_iteration

from dab_agents import make_agent
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.tensor_file import read_tensors
from dab_app.cli import main
from dab_env import DabError, Game, SettingError
from dab_train import TrainConfig, resume, train
from dab_train.runs import monitor, state
from dab_train.runs.folder import claim_run, load_run

RUN_1 = Path(__file__).parent / "fixtures/run-1"
RANK_SCRIPT = """import runpy, dab_train.runs.monitor
dab_train.runs.monitor.SECONDS_BETWEEN_SAVES = 0
runpy.run_module("dab_train", run_name="__main__")"""


def flags(config):
    return config.command().split()[2:]


def test_a_run_writes_its_config_logs_and_history(tmp_path, capsys):
    assert main(["train", *flags(TINY_GRAPH), "--out", str(tmp_path / "run")]) == 0
    printed = capsys.readouterr()
    assert f"ppo:{tmp_path / 'run'}" in printed.out
    assert "hard" in printed.err
    config = json.loads((tmp_path / "run/config.json").read_text())
    assert set(config) == {"format", "version", *dataclasses.asdict(TINY_GRAPH)}
    tags = EventAccumulator(str(tmp_path / "run")).Reload().Tags()["scalars"]
    assert {"policy/kl", "policy/double_cross_rate", "win_rate/hard"} <= set(tags)
    (run,) = load_checkpoint(tmp_path / "run").history
    assert run["command"].startswith("dab train --size 3 --players 2 --seed 1 --steps 3000")
    assert "width=16" in run["command"] and "--entropy" not in run["command"]
    assert (run["seed"], run["config"]["entropy"]) == (1, config["entropy"])
    assert run["steps"] >= TINY_GRAPH.steps


def test_one_seed_gives_one_result_and_another_gives_another(tmp_path):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        train(dataclasses.replace(TINY_GRAPH, seed=seed), tmp_path / name, quiet=True)
    assert_same_weights(tmp_path / "first", tmp_path / "again")
    with pytest.raises(AssertionError):
        assert_same_weights(tmp_path / "first", tmp_path / "other")


@pytest.mark.parametrize(("players", "stop"), [(2, signal.SIGINT), (3, signal.SIGTERM)])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch, players, stop):
    monkeypatch.setattr(state, "SNAPSHOT_EVERY", 2)
    config = dataclasses.replace(TINY_GRAPH, players=players)
    whole = train(config, tmp_path / "whole", quiet=True)
    interrupt = at_iteration(4, lambda _: signal.raise_signal(stop))
    broken = train(
        config, tmp_path / "broken", quiet=True, callbacks=interrupt, raise_on_interrupt=False
    )
    assert not broken.finished
    assert 0 < broken.steps < whole.steps == resume(broken.folder, quiet=True).steps
    assert_same_weights(whole.folder, broken.folder)


def test_a_full_disk_leaves_the_last_whole_checkpoint(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(TINY_GRAPH, tmp_path / "whole", quiet=True)
    with monkeypatch.context() as patch:
        patch.setattr(monitor, "SECONDS_BETWEEN_SAVES", 0)
        fill = at_iteration(3, lambda _: patch.setattr(os, "fsync", no_space))
        with pytest.raises(OSError, match="No space"):
            train(TINY_GRAPH, tmp_path / "run", quiet=True, callbacks=fill)
    assert load_run(tmp_path / "run").totals.iterations == 3
    resume(tmp_path / "run", quiet=True)
    assert_same_weights(tmp_path / "whole", tmp_path / "run")


def test_a_loss_that_is_not_finite_stops_with_the_last_good_state(tmp_path):
    with pytest.raises(DabError, match="finite"):
        train(dataclasses.replace(TINY_GRAPH, learning_rate=1e30), tmp_path / "run", quiet=True)
    assert make_agent(f"ppo:{tmp_path / 'run'}").choose(Game(1)) in range(4)
    assert all(np.abs(matrix).max() < 100 for matrix in load_run(tmp_path / "run").weights.values())


def test_nothing_is_overwritten_and_a_folder_has_one_trainer(tmp_path):
    run = train(TINY_GRAPH, tmp_path / "run", quiet=True).folder
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/todo.txt").write_text("keep")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for out, cause in {run: "resume it", "notes": "not empty", "notes/todo.txt": "a file"}.items():
        with pytest.raises(SettingError, match=cause):
            train(TINY_GRAPH, tmp_path / out)
    with contextlib.ExitStack() as stack, pytest.raises(SettingError, match="another trainer"):
        claim_run(run, stack)
        resume(run, steps=10_000)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_fine_tuning_keeps_the_shape_and_the_history(tmp_path):
    config = TrainConfig(size="2x3", players=4, steps=1, games=4, learning_rate=0, init=RUN_1)
    result = train(config, tmp_path / "run", quiet=True)
    assert_same_weights(RUN_1, result.folder)
    assert len(load_checkpoint(result.folder).history) == 2


def test_a_run_of_format_1_still_resumes(tmp_path):
    run = shutil.copytree(RUN_1, tmp_path / "run")
    before = load_run(run)
    assert (
        before.totals.steps > 0
        and len(before.replay["replay"][before.config.board])
        and before.optimizer
    )
    assert (before.config.actors, before.config.learner_threads) == (2, 1)
    assert not before.config.curriculum and not before.config.trace_power
    with pytest.warns(UserWarning, match="learning rate"):
        assert resume(run, steps=before.totals.steps + 500, quiet=True).steps > before.totals.steps


def test_a_run_of_format_3_still_resumes_with_labels_from_each_board(tmp_path):
    run = shutil.copytree(RUN_1.with_name("run-3"), tmp_path / "run")
    before = load_run(run)
    assert before.config.boards == [(4, 4), (2, 2), (3, 3)] and (3, 3) in before.replay["replay"]
    assert resume(run, steps=before.totals.steps + 500, quiet=True).steps > before.totals.steps


def test_a_run_of_format_4_still_plays_and_resumes(tmp_path):
    run = shutil.copytree(RUN_1.with_name("run-4"), tmp_path / "run")
    before, checkpoint = load_run(run), load_checkpoint(run)
    assert (
        before.config.pool.weights == (1, 2) and before.replay["replay"][2, 2].search_policy.any()
    )
    assert checkpoint.probe  # so loading it below checks that it gives the outputs that it gave
    assert make_agent(f"ppo:{run}").choose(Game(2)) in range(12)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*code is not what")  # bytecode differs by Python
        result = resume(run, steps=before.totals.steps + 200, quiet=True)
    assert result.steps > before.totals.steps


def test_a_run_of_format_5_still_resumes_with_its_optimiser_and_its_replay(tmp_path):
    run = shutil.copytree(RUN_1.with_name("run-5"), tmp_path / "run")
    before = load_run(run)
    assert before.config.reward == "boxes" and len(before.replay["replay"][2, 2]) > 100
    with pytest.warns(UserWarning, match="learning rate"):
        result = resume(run, steps=600, quiet=True, optimizer="py:torch.optim:AdamW")
    assert result.steps > before.totals.steps


@pytest.mark.parametrize("name", ["run-1", "run-2", "run-3", "run-4", "run-5"])
def test_the_settings_of_a_released_run_still_start_a_run(tmp_path, name):
    codes = {"run-2": ["--network", AWKWARD], "run-5": ["--optimizer", "py:torch.optim:AdamW"]}
    code = codes.get(name, [])
    words = ["--config", str(RUN_1.with_name(name)), "--steps", "1", "--out", str(tmp_path)]
    assert main(["train", *words, *code]) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 5", "cannot change"),
        ("--width 32", "cannot change"),
        ("--network mlp", "cannot change"),
        ("--opponents ppo", "cannot change"),
        ("--opponents hard", "cannot change"),
        ("--optimizer adam", "cannot change"),
        ("--reward boxes", "cannot change"),
        ("--algorithm alphazero", "cannot change"),
        ("--steps 100", "already past"),
    ],
)
def test_a_resume_that_cannot_be_obeyed_changes_nothing(tmp_path, capsys, arguments, cause):
    run = shutil.copytree(RUN_1, tmp_path / "run")
    assert main(["train", "--resume", str(run), *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert all(each.read_bytes() == (run / each.name).read_bytes() for each in RUN_1.iterdir())


def test_two_runs_at_once_get_a_default_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inner, config = [], dataclasses.replace(TINY_GRAPH, steps=1)

    class StartsAnother:
        """It is first asked after the outer run has started, and before that has a folder."""

        def choose(self, game):
            if not inner:
                inner.append(train(config, quiet=True))
            return game.legal_moves()[0]

    outer = train(dataclasses.replace(config, opponents=[StartsAnother()]), quiet=True)
    assert {inner[0].folder, outer.folder} == {Path("runs/run-1"), Path("runs/run-2")}


@pytest.mark.parametrize("game", ["--size 3 --players 4", "--size 1x2", "--size 1 --network mlp"])
def test_one_tiny_game_a_rollout_is_enough(tmp_path, game):
    assert (
        main(["train", *flags(TINY), *f"{game} --games 1 --steps 300 --out {tmp_path}".split()])
        == 0
    )


@pytest.mark.parametrize("network", ["graph", "mlp"])
def test_divergence_is_a_failure_and_no_mistake_in_the_command(tmp_path, capsys, network):
    diverging = dataclasses.replace(TINY, learning_rate=1e30, network=network)
    assert main(["train", *flags(diverging), "--out", str(tmp_path)]) == 1
    assert "lower the learning rate" in capsys.readouterr().err
    assert make_agent(f"ppo:{tmp_path}").choose(Game(3)) in range(24)


def test_an_extended_run_is_the_run_that_was_longer_from_the_start(tmp_path):
    train(TINY_GRAPH, tmp_path / "long", quiet=True)
    short = train(dataclasses.replace(TINY_GRAPH, steps=1000), tmp_path / "extended", quiet=True)
    assert short.finished and resume(short.folder, steps=TINY_GRAPH.steps, quiet=True).finished
    assert_same_weights(tmp_path / "long", short.folder)


def test_ctrl_c_saves_and_then_ends_a_loop_over_runs(tmp_path):
    interrupt = at_iteration(2, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(TINY_GRAPH, tmp_path, quiet=True, callbacks=interrupt)
    assert load_run(tmp_path).totals.iterations == 2


def alterations(tensors, header):
    """Each spoils one field of a run's state."""
    for name, array in tensors.items():
        if name in ("replay/kind", "replay/is_routine", "replay/can_double_cross"):
            continue  # nothing reads these any more
        yield {key: each for key, each in tensors.items() if key != name}, header
        yield tensors | {name: np.concatenate([array, array])}, header
        if array.dtype.kind == "f":
            yield tensors | {name: array * np.nan}, header
    for name in ("replay/line", "replay/to_move", "replay/status", "pool/results"):
        yield tensors | {name: -1 - tensors[name].astype(float)}, header
    for key in ("totals", "config"):
        for name in header[key].keys() - {"init", "device"}:
            for value in ("x", -1):
                yield tensors, header | {key: header[key] | {name: value}}
    for key, value in {"snapshots": 0, "ancestry": 3, "totals": {}, "config": []}.items():
        yield tensors, header | {key: value}


@pytest.mark.slow
def test_a_released_state_with_any_field_spoilt_is_refused(tmp_path):
    tensors, header = read_tensors(RUN_1 / "state.safetensors", "dots-and-boxes run", 1)
    for spoilt, spoilt_header in alterations(tensors, header):
        metadata = {"dots-and-boxes": json.dumps(spoilt_header)}
        safetensors.numpy.save_file(spoilt, tmp_path / "state.safetensors", metadata)
        with pytest.raises(DabError):
            resume(tmp_path, quiet=True)


def wait_for_progress(folder, process):
    while not ((folder / "policy.safetensors").exists() and load_run(folder).totals.iterations > 2):
        assert process.poll() is None
        time.sleep(0.05)


def start_ranks(count, *arguments):
    """Real ranks on loopback, as torchrun would start them, saving at every iteration."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    return [
        subprocess.Popen(
            [sys.executable, "-c", RANK_SCRIPT, *map(str, arguments)],
            env=os.environ
            | (group | {"RANK": str(rank), "WORLD_SIZE": str(count)} if count > 1 else {}),
        )
        for rank in range(count)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "network"), [(1, "graph"), (2, "graph"), (2, AWKWARD)])
def test_after_kill_9_a_run_resumes_to_the_same_weights(tmp_path, ranks, network):
    arguments = flags(dataclasses.replace(TINY, steps=10_000, network=network))
    whole = start_ranks(ranks, *arguments, "--out", tmp_path / "whole")
    assert [each.wait(300) for each in whole] == [0] * ranks
    doomed = start_ranks(ranks, *arguments, "--out", tmp_path / "run")
    wait_for_progress(tmp_path / "run", doomed[0])
    doomed[-1].kill()
    assert all(each.wait(300) != 0 for each in doomed)
    assert load_run(tmp_path / "run").progress < 1
    resumed = start_ranks(ranks, "--resume", tmp_path / "run", "--network", network)
    assert [each.wait(300) for each in resumed] == [0] * ranks
    assert_same_weights(tmp_path / "whole", tmp_path / "run")
    if network == AWKWARD:  # What no rank has used does not decay.
        first, last = (load_run(tmp_path / "run").snapshots[0], load_run(tmp_path / "run").weights)
        assert (first["unused.weight"] == last["unused.weight"]).all()


@pytest.mark.slow
def test_torchrun_gives_each_rank_its_own_games_and_writes_one_run(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launch, "-m", "dab_train", *flags(TINY_GRAPH), "--out", tmp_path / "run"]
    assert subprocess.check_output(command, text=True, timeout=600).count("Trained for") == 1
    saved = load_run(tmp_path / "run")
    assert saved.totals.ranks == 2
    positions = saved.replay["replay"][3, 3].arrays["positions"]
    assert len(np.unique(positions, axis=0)) > 0.8 * len(positions)
    assert len(list((tmp_path / "run").glob("events.*"))) == 1


@pytest.mark.slow
def test_a_run_on_two_nodes_loses_one_and_goes_on_from_its_last_save(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"127.0.0.1:{probe.getsockname()[1]}"
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)
    config = dataclasses.replace(TINY_GRAPH, steps=10_000)

    def start_node(is_host):
        launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--max-restarts=3"]
        launch += ["--rdzv-backend=c10d", f"--rdzv-endpoint={endpoint}", "--local-addr=127.0.0.1"]
        launch += [f"--rdzv-conf=is_host={is_host},keep_alive_interval=1,last_call_timeout=1"]
        command = [*launch, "rank.py", *flags(config), "--out", "run"]
        own_store = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}  # as docs/training.md says
        return psutil.Popen(command, cwd=tmp_path, stderr=log, env=os.environ | own_store)

    with (tmp_path / "log").open("w") as log:
        nodes = [start_node(True), start_node(False)]
        try:
            wait_for_progress(tmp_path / "run", nodes[0])
            for process in [nodes[1], *nodes[1].children(recursive=True)]:
                process.kill()
            saved = load_run(tmp_path / "run").totals.steps
            nodes[1] = start_node(False)
            assert [node.wait(300) for node in nodes] == [0, 0]
        finally:
            for node in nodes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    node.terminate()
    went_on = re.findall(r"Going on from step ([\d,]+)", (tmp_path / "log").read_text())
    assert saved <= int(went_on[0].replace(",", "")) < config.steps
    whole = start_ranks(2, *flags(config), "--out", tmp_path / "whole")
    assert [each.wait(300) for each in whole] == [0, 0]
    assert_same_weights(tmp_path / "whole", tmp_path / "run")


@pytest.mark.slow
def test_torchrun_restarts_a_dead_rank_from_the_last_save(tmp_path):
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [
        *launch,
        "--max-restarts=1",
        "rank.py",
        *flags(dataclasses.replace(TINY_GRAPH, steps=8000)),
    ]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as torchrun:
        try:
            wait_for_progress(tmp_path / "runs/run-1", torchrun)
            torchrun.children()[-1].kill()
            assert "Going on from step" in torchrun.communicate(timeout=200)[1]
            assert torchrun.returncode == 0
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                torchrun.terminate()
    assert [load_run(run).progress for run in (tmp_path / "runs").iterdir()] == [1]


@pytest.mark.slow
def test_the_example_trains_and_reports(tmp_path):
    example = Path(__file__).parents[2] / "examples/train.py"
    printed = subprocess.check_output([sys.executable, example, "0.02"], cwd=tmp_path, text=True)
    assert "hard" in printed


def test_the_torch_module_trains_in_bfloat16(tmp_path):
    config = dataclasses.replace(TINY_GRAPH, precision="bfloat16", steps=600)
    assert train(config, tmp_path, quiet=True).finished
