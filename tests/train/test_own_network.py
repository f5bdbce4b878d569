import dataclasses
import functools
import os
import random
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from outsiders import Dice
from training import AWKWARD, TINY, UNWATCHED, Awkward, assert_same_weights, at_iteration

from dab_agents import make_agent
from dab_agents.networks.baselines import MLP, ResNet
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.graph.module import GraphNetwork
from dab_agents.ppo import PPOAgent, TorchAgent
from dab_app.cli import main
from dab_arena import evaluate
from dab_env import Batch, DabError, Game, SettingError, line_cells
from dab_train import resume, train
from dab_train.runs import state
from dab_train.runs.metrics import read_metrics

EXAMPLE = Path(__file__).parents[2] / "examples/my_net.py"
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"players": 3},
        {"guidance": False, "optimizer": "adam"},
        {"algorithm": "alphazero", "sims": 2},
    ],
)
def test_an_awkward_network_resumes_exactly_and_plays_by_name(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(state, "SNAPSHOT_EVERY", 2)
    config = dataclasses.replace(TINY, steps=1500, network=AWKWARD, **settings)
    whole = train(config, tmp_path / "whole", quiet=True)
    stop = at_iteration(3, lambda progress: progress.stop())
    assert not train(config, tmp_path / "broken", quiet=True, callbacks=stop).finished
    torch.manual_seed(99)
    assert resume(tmp_path / "broken", quiet=True, network=AWKWARD).steps == whole.steps
    assert_same_weights(whole.folder, tmp_path / "broken")
    saved = load_checkpoint(whole.folder).tensors
    assert saved["gain"] == 3 and saved["body.1.running_mean"].any()
    assert whole.agent == f"ppo:{whole.folder},network={AWKWARD}"
    assert evaluate(whole.agent, size=3, players=config.players, games=6).forfeits == 0


@pytest.mark.parametrize("network", [Awkward, "mlp", "resnet"])
def test_the_policy_that_learns_is_the_one_that_acted(tmp_path, network):
    """Despite dropout, batch normalisation and turned boards."""
    seen = []
    config = dataclasses.replace(TINY, size="2x3", steps=1, learning_rate=0, guidance=False)
    train(config, tmp_path, quiet=True, network=network, callbacks=[seen.append])
    assert seen[0].metrics["policy/kl"] < 1e-8


class Capturing(torch.nn.Module):
    """Always takes a box if it can, whichever way the board is turned."""

    def __init__(self, observation_shape, lines, players):
        super().__init__()
        self.cells = line_cells((observation_shape[1] // 2, observation_shape[2] // 2))
        self.values, self.gain = torch.zeros(players), torch.nn.Parameter(torch.tensor(60.0))

    def forward(self, observations):
        captures, safe = (observations[:, plane, *self.cells] for plane in (7, 9))
        return self.gain * captures + 30 * safe, self.values.expand(len(observations), -1)


def test_augmentation_turns_the_lines_back_with_the_board(tmp_path):
    seen = []
    config = dataclasses.replace(
        TINY,
        size=4,
        steps=1,
        games=64,
        opponents="random",
        self_play=0,
        chain_features=True,
        guidance=False,
    )
    train(config, tmp_path, quiet=True, network=Capturing, callbacks=[seen.append])
    assert seen[0].metrics["win_rate/random"] > 0.95


def test_a_class_that_cannot_be_imported_plays_resumes_and_fine_tunes(tmp_path):
    class Local(Awkward):
        pass

    run = train(dataclasses.replace(TINY, steps=1), tmp_path / "run", quiet=True, network=Local)
    probs, values = make_agent(run.agent).evaluate(Batch.of(Game(3, moves=[5])))
    assert probs[0, 5] == 0 and [probs.sum(), values.sum()] == pytest.approx([1, 1])
    assert PPOAgent(path=run.folder, network=Local).policy(Game(3, moves=[5]))[0] == probs[0, 0]
    assert resume(run.folder, steps=500, quiet=True, network=Local).finished
    tuning = dataclasses.replace(TINY, steps=1, init=run.folder)
    assert (
        len(
            load_checkpoint(
                train(tuning, tmp_path / "tuned", quiet=True, network=Local).folder
            ).history
        )
        == 2
    )
    for name, cause in {
        f"ppo:{run.folder},network=mlp": "do not fit",
        f"expert:network={run.folder}": "never imports code",
    }.items():
        with pytest.raises(SettingError, match=cause):
            make_agent(name)
    with pytest.raises(SettingError, match="made for, 3x3"):
        make_agent(run.agent).choose(Game(4))


LOSS = """
def extra(outputs, samples):
    return outputs["values"].square().mean()
"""


def test_only_a_name_that_the_user_gives_imports_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    source = EXAMPLE.read_text() + LOSS + "open('imported', 'w').close()\n"
    Path("marking.py").write_text(source)
    code = "--network py:marking.py:Net --losses extra=py:marking.py:extra"
    assert main(f"train --size 3 --steps 1 --games 4 {code} --out run".split()) == 0
    Path("imported").unlink()
    Path("marking.py").write_text(source + "# So that it would be run again.")
    with pytest.raises(SettingError, match=r"ppo:run,network=py:marking\.py:Net"):
        make_agent("ppo:run")
    for option in ("network=", "network= ", "network=graph", "network=mlp"):
        with pytest.raises(SettingError):
            make_agent(f"ppo:run,{option}")
    with pytest.raises(SettingError, match="add network="):
        train(dataclasses.replace(TINY, init="run"), "tuned")
    for words in ("--config run", "--config run --network py:marking.py:Net", "--resume run"):
        capsys.readouterr()
        assert main(["train", *words.split()]) == 2
        error = capsys.readouterr().err
        assert error.endswith(f"{code}\n")
    assert not Path("imported").exists()
    command = error.partition(": dab ")[2].replace(os.sep, "/")
    assert main([*shlex.split(command), "--steps", "400"]) == 0
    assert Path("imported").exists()


def test_relative_paths_still_work_when_a_run_resumes_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copytree(FIXTURES / "run-1", tmp_path / "home/old")
    shutil.copy(EXAMPLE, tmp_path / "home/moved_net.py")
    monkeypatch.chdir(tmp_path / "home")
    names = {"network": "py:moved_net.py:Net", "opponents": "ppo:old", "eval_against": "ppo:old"}
    train(dataclasses.replace(TINY, steps=1, **names), "run", quiet=True)
    monkeypatch.chdir(tmp_path)
    run = resume("home/run", steps=600, quiet=True, network="py:home/moved_net.py:Net")
    assert make_agent(run.agent).choose(Game(3)) in range(24)
    assert Path.cwd() == tmp_path


def with_extras(extend):
    """Awkward, with `extend(self)` run as it is made."""

    class Extended(Awkward):
        def __init__(self, *shapes):
            super().__init__(*shapes)
            extend(self)

    return Extended


def test_a_loaded_network_is_the_trained_one_whatever_buffers_it_has(tmp_path):
    def add_buffers(module):
        module.register_buffer("attention_mask", torch.full((3, 3), -np.inf).triu(1))
        noise = torch.randn(24) + torch.tensor(np.random.randn(24) * random.random()).float()
        module.policy.register_buffer("noise", noise, persistent=False)
        module.policy.register_forward_hook(lambda layer, _, logits: logits + layer.noise)

    network, config = with_extras(add_buffers), dataclasses.replace(TINY, steps=600)
    for name, change in {"first": {}, "tuned": {"seed": 2, "init": tmp_path / "first"}}.items():
        seen, config = [], dataclasses.replace(config, **change)
        run = train(config, tmp_path / name, quiet=True, network=network, callbacks=[seen.append])
        assert (
            evaluate(run.agent, size=3, games=20).margin
            == evaluate(seen[-1].agent, size=3, games=20).margin
        )
        assert not np.isnan(load_checkpoint(run.folder).tensors["attention_mask"]).any()


def test_a_class_that_a_notebook_defines_again_leaves_earlier_runs_alone(tmp_path, monkeypatch):
    runs = []
    for number, parent in enumerate([Awkward, MLP]):
        network = type("Again", (parent,), {"__module__": "__main__"})
        monkeypatch.setattr(sys.modules["__main__"], "Again", network, raising=False)
        runs.append(
            train(
                dataclasses.replace(TINY, steps=1),
                tmp_path / str(number),
                quiet=True,
                network=network,
            )
        )
    assert all(make_agent(run.agent).choose(Game(3)) in range(24) for run in runs)


def hide_a_layer(module):
    layers = [module.policy]
    del module.policy
    module.policy = lambda hidden: layers[0](hidden)


def add_unseeded_noise(module):
    noise = torch.tensor(np.random.default_rng().random(24)).float()
    module.policy.register_forward_hook(lambda _, __, logits: logits + noise)


def faulty(change):
    class Faulty(Awkward):
        def forward(self, observations):
            return change(*super().forward(observations))

    return Faulty


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (faulty(lambda logits, values: logits), "two tensors"),
        (faulty(lambda logits, values: (values, logits)), r"logits .* \(batch, lines\)"),
        (faulty(lambda logits, values: (logits, values[:, 0])), r"values .* \(batch, players\)"),
        (faulty(lambda logits, values: (logits.squeeze(), values)), r"shape \(24,\)"),
        (faulty(lambda logits, values: (logits / 0, values)), "logits are not finite"),
        (faulty(lambda logits, values: (logits, values * np.nan)), "values are not finite"),
        (faulty(lambda logits, values: (logits.detach(), values)), "logits have no gradient"),
        (faulty(lambda logits, values: (logits, values.detach())), "values have no gradient"),
        (faulty(lambda logits, values: {"policy": logits, "values": values}), 'no "logits"'),
        (
            faulty(lambda *both: {"logits": both[0], "values": both[1], "margins": both[0]}),
            "margins",
        ),
        (with_extras(add_unseeded_noise), "different logits"),
        (lambda *_, made=Awkward((7, 7, 7), 24, 2): made, "share their layers"),  # noqa: B008
        (faulty(lambda logits, values: logits @ values), r"fails on .*test_own_network.py, line"),
        (with_extras(hide_a_layer), "not registered"),
        (
            with_extras(lambda self: self.register_buffer("half_", torch.ones(1).bfloat16())),
            "saved",
        ),
        (torch.nn.ReLU, "observation_shape, lines, players"),
        (lambda *_: 3, "not a torch.nn.Module"),
        (torch.nn.ReLU(), "a class"),
    ],
)
def test_a_faulty_network_is_told_so_before_training(tmp_path, network, cause):
    with pytest.raises(SettingError, match=cause):
        train(TINY, tmp_path / "run", network=network)
    assert not (tmp_path / "run").exists()


def test_a_network_that_is_random_even_when_evaluated_is_warned_of(tmp_path):
    noisy = faulty(lambda logits, values: (logits + torch.rand_like(logits), values))
    with pytest.warns(UserWarning, match="random"):
        train(dataclasses.replace(TINY, steps=1), tmp_path, quiet=True, network=noisy)


def test_a_run_of_format_2_still_plays_and_resumes(tmp_path):
    run = shutil.copytree(FIXTURES / "run-2", tmp_path / "run")
    policy = PPOAgent(path=run, network=Awkward).policy(Game((1, 2), moves=[0, 4]))
    assert list(policy.values()) == pytest.approx([0.1565, 0.1924, 0.2629, 0.198, 0.1902], abs=1e-3)
    assert resume(run, steps=1000, quiet=True, network=Awkward).steps >= 1000


class WithOwners(ResNet):
    def __init__(self, observation_shape, lines, players, width=8):
        super().__init__(observation_shape, lines, players, width, blocks=1)
        self.owners = torch.nn.Conv2d(observation_shape[0], players, 3, stride=2)

    def forward(self, observations):
        return super().forward(observations) | {"owners": self.owners(observations)}


def owners_loss(outputs, samples):
    return torch.nn.functional.cross_entropy(outputs["owners"], samples.final_owners)


def test_a_users_head_learns_from_their_loss_on_every_board_and_then_plays_on_others(tmp_path):
    config = dataclasses.replace(
        TINY, size=4, network_options={"width": 4}, loss_weights={"owners": 0.5}
    )
    run = train(config, tmp_path, quiet=True, network=WithOwners, losses={"owners": owners_loss})
    _, first, *_, last = read_metrics(tmp_path)
    assert last["loss/owners"] < 0.95 * first["loss/owners"]
    others = sum(last[f"loss/{name}"] for name in ("policy", "win", "margin", "guidance"))
    bonuses = sum(
        last[f"loss/{name}"] * last[f"schedule/{name}"] for name in ("entropy", "exploration")
    )
    assert last["loss/total"] == pytest.approx(others + bonuses + 0.5 * last["loss/owners"])
    assert len(load_checkpoint(tmp_path).tensors["box_in.weight"]) == 4
    assert (
        evaluate(PPOAgent(path=run.folder, network=WithOwners), size="2x7", games=4).forfeits == 0
    )
    with pytest.raises(SettingError, match="--losses owners="):
        resume(tmp_path, network=WithOwners)


def test_a_loss_under_a_built_in_name_replaces_that_term(tmp_path):
    def nothing(outputs, samples):
        return 0 * outputs["logits"].sum()

    config = dataclasses.replace(TINY, steps=600, network="mlp", guidance=False, weight_decay=0)
    train(dataclasses.replace(config, learning_rate=0), tmp_path / "start", quiet=True)
    losses = dict.fromkeys(("policy", "entropy", "exploration"), nothing)
    train(config, tmp_path / "run", quiet=True, losses=losses)
    before, after = (load_checkpoint(tmp_path / name).tensors for name in ("start", "run"))
    assert (before["policy.weight"] == after["policy.weight"]).all()
    assert (before["value.weight"] != after["value.weight"]).any()


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda outputs, samples: outputs["owners"], "mine fails: KeyError"),
        (lambda outputs, samples: outputs["values"], "one number"),
        (lambda outputs, samples: outputs["values"].sum() * np.nan, "mine is no longer finite"),
    ],
)
def test_a_faulty_loss_is_named_before_training(tmp_path, loss, cause):
    with pytest.raises(DabError, match=cause):
        train(TINY, tmp_path / "run", network="mlp", losses={"mine": loss})
    assert not (tmp_path / "run").exists()


def test_one_seed_gives_one_result_with_many_threads_and_a_random_loss(tmp_path):
    def noisy(outputs, samples):
        return (outputs["values"] * torch.randn(2) * np.random.rand()).mean()

    config = dataclasses.replace(
        TINY,
        cores=8,
        actors=4,
        games=96,
        minibatch=400,
        size=4,
        width=8,
        steps=2500,
        opponents=[Dice(), "past"],
        self_play=0.5,
    )
    for name in "ab":
        train(config, tmp_path / name, quiet=True, network=WithOwners, losses={"noisy": noisy})
        assert_same_weights(tmp_path / "a", tmp_path / name)


class Stateful(torch.nn.Module):
    """Has a normaliser, a spectral norm, an RNN, and batch normalisation both live and frozen."""

    def __init__(self, observation_shape, lines, players):
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.first = torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(343, 16))
        self.live, self.frozen = torch.nn.BatchNorm1d(16), torch.nn.BatchNorm1d(16)
        self.rnn, self.last = torch.nn.GRU(16, 16), torch.nn.Linear(16, lines + players)

    def train(self, mode=True):
        super().train(mode)
        self.frozen.eval()
        return self

    def forward(self, observations):
        if self.training:
            self.mean = self.mean.lerp(observations.mean(), 0.5)
        assert self.rnn.training or not self.checks_rnn or not torch.is_grad_enabled()
        hidden = self.frozen(self.live(self.first(observations.flatten(1) - self.mean)))
        return self.last(self.rnn(hidden[None])[0][0]).split([24, 2], 1)

    checks_rnn = False


def test_a_module_keeps_up_its_own_state_as_in_any_training_loop(tmp_path, monkeypatch):
    check_rnn = at_iteration(1, lambda _: monkeypatch.setattr(Stateful, "checks_rnn", True))
    config = dataclasses.replace(TINY, learning_rate=0.02, weight_decay=0)
    train(config, tmp_path, quiet=True, network=Stateful, callbacks=check_rnn)
    module = Stateful((7, 7, 7), 24, 2).eval()
    module.load_state_dict(
        {k: torch.tensor(v) for k, v in load_checkpoint(tmp_path).tensors.items()}
    )
    assert module.mean > 0.1 and module.live.running_mean.any()
    assert not module.frozen.running_mean.any()
    assert torch.linalg.matrix_norm(module.first.weight, 2) < 1.3


def test_code_that_was_edited_after_training_is_refused_unless_it_computes_the_same(tmp_path):
    file = shutil.copy(EXAMPLE, tmp_path / "edited_net.py")
    config = dataclasses.replace(TINY, steps=600, network=f"py:{file}:Net")
    run = train(config, tmp_path / "run", quiet=True)
    file.write_text(EXAMPLE.read_text() + "# A comment.")
    make_agent(run.agent)
    file.write_text(EXAMPLE.read_text().replace("ReLU", "Tanh"))
    with pytest.raises(SettingError, match="does not give the outputs"):
        make_agent(run.agent)
    with pytest.raises(SettingError, match="does not give the outputs"), pytest.warns(match="code"):
        resume(run.folder, network=config.network)


def test_a_partial_is_stored_as_its_class_and_options(tmp_path):
    network = functools.partial(ResNet, width=4, blocks=1)
    run = train(dataclasses.replace(TINY, steps=1), tmp_path, quiet=True, network=network)
    unstorable = dataclasses.replace(TINY, network=functools.partial(ResNet, width=np.int64(4)))
    assert "#" in unstorable.to_dict()["network"]  # so it cannot pass for the plain class
    assert run.agent == f"ppo:{tmp_path}" and make_agent(run.agent).choose(Game(2)) in range(12)


@pytest.mark.parametrize("is_acting", [True, False])
def test_a_network_that_gives_nan_by_itself_is_not_told_to_lower_its_rate(tmp_path, is_acting):
    broken = []

    def spoil(logits, values):
        return logits * (np.nan if broken and torch.is_grad_enabled() != is_acting else 1), values

    config = dataclasses.replace(TINY, **UNWATCHED)
    with pytest.raises(DabError, match="look in the network"):
        train(
            config,
            tmp_path,
            quiet=True,
            network=faulty(spoil),
            callbacks=at_iteration(1, broken.append),
        )


@pytest.mark.parametrize("change", ["subclass", "patch"])
def test_a_changed_graph_network_is_what_trains_and_plays(tmp_path, monkeypatch, change):
    forward = GraphNetwork.forward

    def prefers_late_moves(self, graph):
        outputs = forward(self, graph)
        return outputs | {"logits": outputs["logits"] + 20 * torch.arange(len(graph.moves))}

    network = type("Changed", (GraphNetwork,), {"forward": prefers_late_moves})
    if change == "patch":
        monkeypatch.setattr(network := GraphNetwork, "forward", prefers_late_moves)
    config = dataclasses.replace(TINY, steps=1, width=16, rounds=1, guidance=False)
    run = train(config, tmp_path, quiet=True, network=network)
    assert read_metrics(tmp_path)[-1]["policy/entropy"] < 0.01
    assert make_agent(run.agent).choose(Game(3)) == 23


class WithBuffers(ResNet):
    def __init__(self, *shapes):
        super().__init__(*shapes, width=8, blocks=1)
        for name in ("cells", "sides"):
            self.register_buffer(name, getattr(self, name).clone())  # now persistent


@pytest.mark.parametrize("network", [ResNet, WithBuffers])
@pytest.mark.parametrize("size", [(3, 2), (4, 4)])
def test_on_another_board_a_network_uses_that_boards_tables(tmp_path, network, size):
    run = train(
        dataclasses.replace(TINY, size="2x3", steps=1), tmp_path, quiet=True, network=network
    )
    batch, weights = Batch.of(Game(size, moves=[0, 4, 9])), load_checkpoint(tmp_path).tensors
    module = network(batch.observe("planes-v1").shape[1:], batch.line_count, 2)
    module.load_state_dict(
        {name: torch.tensor(weights[name]) for name, _ in module.named_parameters()}, strict=False
    )
    found = PPOAgent(path=run.folder, network=network).evaluate(batch)[0]
    np.testing.assert_allclose(found, TorchAgent(module).evaluate(batch)[0], atol=1e-6)


def test_an_edit_to_the_helper_of_a_loss_is_pointed_out_on_resuming(tmp_path):
    source = "from scaling import SCALE, scaled\ndef loss(out, _): return scaled(out['values'])"
    helper = "SCALE = {}\ndef scaled(values): return SCALE * values.square().mean()"
    (tmp_path / "scaled_loss.py").write_text(source)
    (tmp_path / "scaling.py").write_text(helper.format(1))
    losses = {"mine": f"py:{tmp_path}/scaled_loss.py:loss"}
    config = dataclasses.replace(TINY, steps=1, network="mlp", losses=losses, eval_games=2)
    run = train(config, tmp_path / "run", quiet=True)
    (tmp_path / "scaling.py").write_text(helper.format(2))
    with pytest.warns(UserWarning, match="not what the run had"):
        resume(run.folder, losses=losses, quiet=True)


def test_a_loss_that_is_detached_or_has_changed_is_pointed_out(tmp_path):
    config = dataclasses.replace(TINY, steps=1, network="mlp")
    with pytest.warns(UserWarning, match="mine has no gradient"):
        train(
            config,
            tmp_path,
            quiet=True,
            losses={"mine": lambda out, _: out["values"].sum().detach()},
        )
    with pytest.warns(UserWarning, match="not what the run had"):
        resume(tmp_path, quiet=True, losses={"mine": lambda out, _: out["values"].sum()})
