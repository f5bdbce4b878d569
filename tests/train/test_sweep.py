"""Each check and each run takes seconds to start, so one test tries much at once."""

import dataclasses
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import safetensors.numpy
import torch
from outsiders import wait_until
from training import TINY, assert_same_weights

import dab_train
from dab_agents import make_agent
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.shipped import shipped_path
from dab_app.cli import main
from dab_app.learning_curves import learning_curves
from dab_arena import compare
from dab_env import Game, SettingError
from dab_train import TrainConfig, resume, sweep, train

SHORT = dataclasses.replace(
    TINY, steps=600, cores=1, actors=None, width=16, rounds=1, opponents="easy", eval_against="easy"
)
ONLY = {"only": {}}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def saved_at(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("policy.safetensors")}


@pytest.mark.slow
def test_a_callback_follows_each_run_here_and_can_stop_it():
    seen, agents = [], []

    def track(progress):
        seen.append((progress.variant, progress.seed, progress.evaluated, threading.get_ident()))
        progress.metrics["mine"] = 7
        if progress.evaluated:
            agents.append(progress.agent)
            progress.stop()

    config = dataclasses.replace(SHORT, steps=10**6, eval_every=500)
    result = sweep(config, ONLY, [4], "sweep", callbacks=[track], quiet=True)
    here = threading.get_ident()
    assert seen == [("only", 4, False, here)] * (len(seen) - 1) + [("only", 4, True, here)]
    ((run, reason),) = result.failures.items()
    assert result.runs == {"only": []} and "stopped" in reason and reason in str(result)
    assert "mine" in (run / "metrics.csv").read_text()
    assert agents[0].policy(Game(3)) == make_agent(f"ppo:{run}").policy(Game(3))
    with pytest.raises(SettingError, match="no finished run"):
        compare(result)


MODULES = {
    "plain.py": ("from plain import VALUE", "VALUE"),
    "pkg/aux.py": ("import pkg.aux", "pkg.aux.VALUE"),
    "inner.py": ("def inner():\n    import inner\n    return inner.VALUE", "inner()"),
    "by_getattr.py": ("import by_getattr", "getattr(by_getattr, 'VALUE')"),
    "held.py": ("import held\nclass Holder: cfg = held", "Holder().cfg.VALUE"),
    "default.py": ("import default\ndef given(module=default): return module.VALUE", "given()"),
    "flags.py": ("import flags\nFLAGS = argparse.Namespace(a={1: flags.VALUE})", "FLAGS.a[1]"),
    "nested.py": ("import nested\nTREE = Space(a=Space(b=nested.VALUE))", "TREE.a.b"),
    "by_name.py": ("", "importlib.import_module('by_name').VALUE"),
    "executed.py": ("", "runpy.run_path('executed.py')['VALUE']"),
    "site-packages/installed.py": (
        "sys.path.append('site-packages')",
        "__import__('installed').VALUE",
    ),
}
READERS = {
    "data.txt": "float(open('data.txt').read())",
    "table.npy": "np.load('table.npy').sum()",
    "teacher.pt": "torch.load('teacher.pt').sum()",
    "teacher.safetensors": "safetensors.torch.load_file('teacher.safetensors')['a'].sum()",
    "shards/2.txt": "sum(float(each.read_text()) for each in Path('shards').iterdir())",
    "optional.txt": "optional()",
    "late.txt": "float(Path('late.txt').read_text()) if len(CALLS) > 6 else 0",
    "$LOSS_SCALE": "float(os.environ.get('LOSS_SCALE'))",
}
LOSS = """
import argparse, importlib, os, runpy, sys
from pathlib import Path
from types import SimpleNamespace as Space
import numpy as np, safetensors.torch, torch
{imports}
CALLS = []
def optional():
    try:
        return float(Path("optional.txt").read_text())
    except FileNotFoundError:
        return 0
def loss(outputs, samples):
    CALLS.append(1)
    count = Path("count.txt")  # A file that the run rewrites is an output.
    count.write_text(count.read_text() + "x")
    return sum([{values}]) * outputs["values"].square().mean() / 100
"""
ENGINE = """
import sys
for line in sys.stdin:
    print(sorted(set(range(24)) - set(map(int, line.split()[5:])))[1 - {}], flush=True)
"""
OPPONENTS = ["ppo:rival.safetensors", f'engine:"{sys.executable}" engine.py']


def write_inputs(value, monkeypatch):
    for module in MODULES:
        write(module, f"VALUE = {value}\n")
        os.utime(module, (1e9, 1e9))  # The same size and time, as after a quick edit.
    for file in ("data.txt", "late.txt"):
        write(file, str(value))
    for file in ("shards/2.txt", "optional.txt"):
        write(file, "2") if value == 2 else Path(file).unlink(missing_ok=True)
    np.save("table.npy", np.full(2, value))
    torch.save(torch.full([2], value), "teacher.pt")
    safetensors.numpy.save_file({"a": np.full(2, value)}, "teacher.safetensors")
    shutil.copy(shipped_path((1 + 2 * value, 1 + 2 * value), 2), "rival.safetensors")
    write("engine.py", ENGINE.format(value))
    monkeypatch.setenv("LOSS_SCALE", str(value))


@pytest.mark.slow
def test_a_run_is_reused_only_while_all_that_it_read_is_unchanged(tmp_path, monkeypatch, capsys):
    imports = "\n".join(top for top, _ in MODULES.values())
    values = [*(value for _, value in MODULES.values()), *READERS.values()]
    write("loss.py", LOSS.format(imports=imports, values=", ".join(values)))
    write("shards/1.txt", "1")
    write("count.txt", "")
    shutil.copytree(Path(dab_train.__file__).parent, "toolkit/dab_train")
    monkeypatch.syspath_prepend(tmp_path / "toolkit")
    trainer = Path("toolkit/dab_train/trainer.py")
    source = trainer.read_text(encoding="utf-8")

    def run(value):
        write_inputs(value, monkeypatch)
        trainer.write_text(f"{source}\nEDITED = {value}\n", encoding="utf-8")
        config = dataclasses.replace(SHORT, steps=2000, opponents=OPPONENTS)
        (folder,) = sweep(config, ONLY, 1, "sweep", losses={"mine": "py:loss.py:loss"}).runs["only"]
        return folder, capsys.readouterr().err

    first, _ = run(1)
    times = saved_at("sweep")
    second, said = run(2)
    assert second != first and "only trains anew" in said
    edited = *MODULES, *READERS, "trainer.py", "rival.safetensors", "engine.py"
    assert not [name for name in edited if name not in said]
    assert "count.txt" not in said
    with pytest.raises(AssertionError):
        assert_same_weights(first, second)
    times |= saved_at(second)
    assert run(1)[0] == first and saved_at("sweep") == times


@pytest.mark.slow
def test_a_file_that_is_edited_during_a_sweep_stops_the_runs_that_would_mix_with_the_rest():
    source = "def loss(outputs, samples): return {} * outputs['values'].square().mean()"
    write("loss.py", source.format(1))
    config = dataclasses.replace(SHORT, losses={"mine": "py:loss.py:loss"})
    edit = [lambda progress: write("loss.py", source.format(2))]
    result = sweep(config, ONLY, 2, "sweep", callbacks=edit, jobs=1, quiet=True)
    ((failed, reason),) = result.failures.items()
    assert len(result.runs["only"]) == 1 and "loss.py changed during the sweep" in reason
    assert not saved_at(failed)


NET = """
import importlib, os, sys, torch
sys.path.append(os.path.dirname(__file__) + "/src")
import settings
class Net(torch.nn.Module):
    def __init__(self, observation_shape, lines, players):
        super().__init__()
        shape = settings.WIDTH, importlib.import_module("blocks").WIDTH
        self.body = torch.nn.Sequential(
            torch.nn.Flatten(), *map(torch.nn.LazyLinear, (*shape, lines + players))
        )
    def forward(self, observations):
        outputs = self.body(observations)
        return outputs[:, 2:], outputs[:, :2]
"""


@pytest.mark.slow
def test_each_variant_trains_and_plays_with_its_own_helpers():
    for folder, width in (("old", 3), ("new", 5)):
        write(f"{folder}/net.py", NET)
        write(f"{folder}/src/settings.py", f"WIDTH = {width}")
        write(f"{folder}/blocks.py", f"WIDTH = {width + 1}")
    config = dataclasses.replace(SHORT, network_options={})
    train(config, "before", network="py:old/net.py:Net", quiet=True)  # This process has old's now.
    networks = {name: f"py:{name}/net.py:Net" for name in ("old", "new")}
    variants = {name: {"network": network} for name, network in networks.items()}
    result = sweep(config, variants, 1, "sweep", quiet=True)
    shapes = [
        load_checkpoint(run).tensors["body.2.weight"].shape for (run,) in result.runs.values()
    ]
    assert shapes == [(4, 3), (6, 5)]
    assert len(compare(result, "easy", games=20, network=networks.values()).scores) == 2


SCRIPT = """
import copy, sys, torch
from dab_train import TrainConfig, sweep
torch.manual_seed(int(sys.argv[1]))
TEACHER = torch.nn.Linear(2, 2).requires_grad_(False)
NAMES = {"values", "logits", "more", "names"}
class Loss:
    def __call__(self, outputs, samples):
        return len(NAMES) * TEACHER(outputs["values"]).square().mean()
if sys.argv[2:]:
    copy.copy(Loss())
config = TrainConfig(size=2, steps=100, games=16, width=16, rounds=1, eval_against=None)
print(*sweep(config, {"only": {}}, 1, losses={"mine": Loss()}).runs["only"])
"""


@pytest.mark.slow
def test_an_object_with_no_file_is_reused_only_if_its_pickle_is_the_same():
    def run(script, *arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    first, times = run(SCRIPT, "1"), saved_at("runs")
    assert run(f"\n\n{SCRIPT}", "1", "copied").stdout == first.stdout and saved_at("runs") == times
    other = run(SCRIPT, "2")
    assert other.stdout != first.stdout and "cannot be shown to be unchanged" in other.stderr


@pytest.mark.slow
def test_a_variant_differs_only_in_what_it_names(capsys):
    def scaled(scale):
        return lambda outputs, samples: scale * outputs["values"].square().mean()

    nothing = scaled(0)

    config = dataclasses.replace(SHORT, games=None, minibatch=None, opponents=None, label_nodes=50)
    variants = {
        "baseline": {},
        "unguided": {"guidance": False},
        "plain": {"guidance": False, "recipe": "plain"},
        "without": {"losses": {}},
        "namesake": {"losses": {"nothing": scaled(1)}},
        "wild": {"learning_rate": 1e30},
    }
    result = sweep(config, variants, [7], "sweep", losses={"nothing": nothing})
    assert "baseline and without have the same weights" in capsys.readouterr().err
    ((failed, reason),) = result.failures.items()
    assert failed.parent.name.startswith("wild") and "learning rate" in reason
    train(dataclasses.replace(config, seed=7), "alone", losses={"nothing": nothing}, quiet=True)
    assert_same_weights(result.runs["baseline"][0], "alone")

    compared = compare(result, games=20)
    changed = compared.differences["unguided"]
    assert changed.pop("guidance") == (True, False)
    assert "label_nodes" in changed and all(None in pair for pair in changed.values())
    assert compared.differences["plain"]["learning_rate"]
    assert compared.differences["without"]["losses"][1] == {}
    assert list(compared.differences["namesake"]) == ["losses"]
    assert "without has the same weights as baseline" in compared.verdict
    assert "wild has no finished run" in compared.verdict


@pytest.mark.slow
def test_a_run_that_is_extended_by_hand_or_not_asked_for_is_left_out_with_a_note(capsys):
    extended, kept = sweep(SHORT, ONLY, [1, 2], "sweep", quiet=True).runs["only"]
    (curve,) = learning_curves([Path("sweep")], "eval/win_rate", "steps", print)
    assert curve.label == "only (2 seeds)"
    resume(extended, steps=1500, quiet=True)
    compared = compare("sweep", "easy", games=20)
    assert [run.agent for run in compared.runs["only"]] == [f"ppo:{kept}"]
    assert str(extended) in str(compared)

    times = saved_at("sweep")
    (again,) = sweep(SHORT, ONLY, [1], "sweep").runs["only"]
    assert load_checkpoint(again).history[-1]["config"]["steps"] == SHORT.steps
    assert times.items() < saved_at("sweep").items()
    for said in (capsys.readouterr().err, str(compare("sweep", "easy", games=20))):
        assert str(extended) in said and str(kept) in said


@pytest.mark.slow
def test_a_released_sweep_trains_anew_and_loses_nothing(capsys):
    shutil.copytree(Path(__file__).parents[1] / "arena/fixtures/sweep-1", "sweep")
    files = {path: path.read_bytes() for path in Path("sweep").glob("*/*/*")}
    config = TrainConfig(size=2, steps=200, games=16, minibatch=32, width=16, rounds=1)
    (new,) = sweep(config, {"baseline": {}}, 1, "sweep").runs["baseline"]
    assert "no record of what its runs read" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in files} == files
    assert new / "policy.safetensors" not in files


@pytest.mark.slow
def test_a_sweep_that_is_interrupted_or_killed_goes_on_to_the_same_weights():
    write(
        "a.toml", "size = 3\nsteps = 12000\ngames = 16\nwidth = 16\nrounds = 1\n[variants.only]\n"
    )
    words = ["sweep", "a.toml", "--seeds", "1", "--out"]
    assert main([*words, "whole"]) == 0

    def interrupt(progress):
        if progress.steps > 3000:
            raise KeyboardInterrupt(progress.steps)

    config = TrainConfig(size=3, steps=12000, games=16, width=16, rounds=1)
    with pytest.raises(KeyboardInterrupt) as interrupted:
        sweep(config, ONLY, 1, "broken", callbacks=[interrupt], quiet=True)
    (run,) = Path("broken").glob("*/seed-1")
    assert load_checkpoint(run).history[-1]["steps"] == interrupted.value.args[0]

    logged = (run / "metrics.csv").stat().st_size
    with psutil.Popen([sys.executable, "-m", "dab_app", *words, "broken"]) as process:
        wait_until(lambda: (run / "metrics.csv").stat().st_size > logged, 600)
        workers = process.children()
        process.kill()
    assert workers and not psutil.wait_procs(workers, 20)[1]
    assert main([*words, "broken"]) == 0
    assert_same_weights(Path("whole", *run.parts[1:]), run)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ({"entropy": -1}, "variant last: entropy"),
        ({"entrpy": 1}, "did you mean entropy"),
        ({"size": 4}, "one size"),
        ({"seed": 4}, "same seeds"),
        ({"clock": "wall"}, "cpu clock"),
        (3, "table of settings"),
        slow({"opponents": "hrad"}, "variant last: unknown agent"),
        slow({"losses": {"mine": lambda outputs, samples: outputs["missing"]}}, "mine fails"),
        slow({"losses": {"mine": lambda outputs, samples: os._exit(3)}}, "exit status 3"),
        slow({"epochs": 1}, "first and last have the same settings"),
    ],
)
def test_every_variant_is_checked_before_the_first_run_starts(variant, cause):
    with pytest.raises(SettingError, match=cause):
        sweep(SHORT, {"first": {}, "last": variant}, out="sweep", quiet=True)
    assert not Path("sweep").exists()


@pytest.mark.slow
def test_a_shared_setting_that_no_variant_uses_is_refused():
    with pytest.raises(SettingError, match="sims= has no effect"):
        sweep(dataclasses.replace(SHORT, sims=4), ONLY, out="sweep", quiet=True)


@pytest.mark.parametrize("name", ["../up", "", "a/b", ".hidden"])
def test_a_variants_name_stays_inside_the_folder(name):
    with pytest.raises(SettingError, match="suits a folder"):
        sweep(SHORT, {name: {}}, out="sweep", quiet=True)
