"""Networks that were written for other programs, in training, search and files."""

import argparse
import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from brute_force import position
from torch import nn
from training import TINY

from dab_agents import make_agent
from dab_agents.networks.baselines import MLP
from dab_agents.networks.checkpoint import load_checkpoint
from dab_agents.networks.network import network_that_plays
from dab_agents.networks.spec import name_of
from dab_agents.networks.state_dicts import read_state_dict
from dab_agents.ppo import PPOAgent, TorchAgent
from dab_agents.search import MCTS
from dab_env import Batch, FormatError, Game, SettingError
from dab_train import TrainConfig, resume, train

FIXTURES = Path(__file__).parent / "fixtures"
SHAPES = (7, 7, 7), 24, 2
SHORT = dataclasses.replace(TINY, steps=600)


def batch_of(players=2):
    return Batch.of(*(position((3, 3), left, left, players) for left in range(1, 25, 2)))


class Plain(nn.Module):
    """Its values are `(x, -x)`, which give the mover the probability that `tanh(x)` stands for."""

    def __init__(self, observation_shape, lines, players):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(observation_shape[0], 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(100, 16)
        )
        self.policy, self.value = nn.Linear(16, lines), nn.Linear(16, 1)

    def forward(self, observations):
        hidden = self.body(observations)
        return self.ending(self.policy(hidden), self.value(hidden))

    @staticmethod
    def ending(logits, x):
        return logits, torch.cat([x, -x], 1)


def ending_in(ending):
    return type("Ending", (Plain,), {"ending": staticmethod(ending)})


def seeded_module(kind):
    torch.manual_seed(0)
    return kind(*SHAPES)


def assert_evaluate_alike(found, expected, tolerance=1e-5):
    for own, theirs in zip(found.evaluate(batch_of()), expected.evaluate(batch_of()), strict=True):
        np.testing.assert_allclose(own, theirs, atol=tolerance)


ENDINGS = {
    "softmax and tanh": lambda logits, x: (logits.softmax(1), x.tanh()),
    "log_softmax and a vector": lambda logits, x: (logits.log_softmax(1), x.tanh().view(-1)),
    "squeezed, by name": lambda logits, x: {"logits": logits, "values": x.tanh().squeeze()},
    "a rescaled sigmoid": lambda logits, x: (logits, 2 * (2 * x).sigmoid() - 1),
    "softmax over seats": lambda logits, x: (logits, torch.cat([x, -x], 1).softmax(1)),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_way_to_end_a_network_plays_searches_and_saves_alike(tmp_path, ending):
    plain, module = TorchAgent(seeded_module(Plain)), seeded_module(ending_in(ENDINGS[ending]))
    assert_evaluate_alike(TorchAgent(module), plain)
    assert_evaluate_alike(make_agent(TorchAgent(module).save(tmp_path / "net", size=3)), plain)
    seeds = np.arange(len(batch_of()))
    found, expected = (MCTS(each, sims=4).search(batch_of(), seeds) for each in (module, plain))
    np.testing.assert_allclose(found.values, expected.values, atol=1e-3)


def test_a_network_with_softmax_and_tanh_learns_what_it_would_without_them(tmp_path):
    config = dataclasses.replace(SHORT, optimizer="adam")
    kinds = {"plain": Plain, "other": ending_in(ENDINGS["softmax and tanh"])}
    runs = [train(config, tmp_path / name, network=kinds[name], quiet=True) for name in kinds]
    assert_evaluate_alike(*(make_agent(run.agent) for run in runs), tolerance=0.01)


@pytest.mark.parametrize(
    ("ending", "players", "remedy"),
    [
        (lambda logits, x: (logits, x), 2, r"torch\.tanh"),
        (lambda logits, x: (logits, x.sigmoid()[:, 0]), 2, r"torch\.tanh"),
        (lambda logits, x: (logits, x.tanh() + 2), 2, "from -1 to 1"),
        (lambda logits, x: (logits, x.tanh()), 3, r"\(batch, players\)"),
        (lambda logits, x: (logits, x.tanh(), x.expand(-1, 2)), 2, "name them"),
        (lambda logits, x: {"logits": logits, "value": x.tanh()}, 2, 'a dict with "values"'),
        (lambda logits, x: {"logits": logits, "values": x.tanh(), "margin": x}, 2, '"margins"'),
        (lambda logits, x: {"logits": logits, "values": x.tanh(), "Margnis": x}, 2, '"margins"'),
    ],
)
def test_an_output_that_would_be_misread_or_dropped_is_refused(tmp_path, ending, players, remedy):
    config = TrainConfig(size=3, players=players, steps=1, network=ending_in(ending))
    with pytest.raises(SettingError, match=remedy):
        train(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


class SoftmaxInPlay(Plain):
    def ending(self, logits, x):
        return logits if self.training else logits.softmax(1), x.tanh()


def test_a_softmax_in_only_one_mode_is_refused(tmp_path):
    with pytest.raises(SettingError, match="only one of its modes"):
        train(SHORT, tmp_path, network=SoftmaxInPlay)


@pytest.mark.parametrize("ending", [lambda logits, x: logits, lambda logits, x: (logits, 9 * x)])
def test_a_module_without_usable_values_plays_but_predicts_none(tmp_path, ending):
    agent, plain = (TorchAgent(seeded_module(kind)) for kind in (ending_in(ending), Plain))
    for player in (agent, make_agent(agent.save(tmp_path / "net", size=3))):
        assert player.policy(Game(3)) == pytest.approx(plain.policy(Game(3)))
        assert np.isnan(player.predict(batch_of()).wins).all()
        with pytest.raises(SettingError, match="values"):
            player.evaluate(batch_of())


class Viewing(Plain):
    def forward(self, observations):
        hidden = self.body[3](self.body[:2](observations).view(len(observations), -1))
        return self.ending(self.policy(hidden), self.value(hidden))


def test_planes_come_channels_last_only_to_a_module_that_takes_them_so():
    layouts, plain = [], seeded_module(Plain)
    plain.register_forward_pre_hook(lambda _, given: layouts.append(given[0].is_contiguous()))
    assert_evaluate_alike(TorchAgent(seeded_module(Viewing)), TorchAgent(plain))
    assert not layouts[-1]


class SoftmaxAlone(nn.Module):
    def __init__(self, observation_shape, lines, players):
        super().__init__()
        self.policy = nn.Linear(observation_shape[0], lines)

    def forward(self, observations):
        return self.policy(observations).softmax(1)


def test_a_stored_checkpoint_with_a_softmax_and_no_values_still_plays():
    agent = PPOAgent(path=FIXTURES / "softmax-3.safetensors", network=SoftmaxAlone)
    assert [agent.choose(Game(1, moves=range(drawn))) for drawn in range(3)] == [1, 1, 3]


class WithMethods(Plain):
    def evaluate(self, *_):
        raise AssertionError("a module's own methods are never called")

    predict = policy_of = choose = save = load = check = evaluate


def test_a_modules_own_methods_are_left_alone(tmp_path):
    run = train(SHORT, tmp_path, network=WithMethods, quiet=True)
    assert make_agent(run.agent.replace("ppo:", "mcts:", 1) + ",sims=2").choose(Game(3)) < 24


def partly_compiled(module):
    module.body = torch.compile(module.body, backend="eager")
    return module


def transposed(module):
    module.policy.weight = nn.Parameter(module.policy.weight.detach().T.contiguous().T)
    return module


@pytest.mark.parametrize(
    "change",
    [
        lambda module: module.to(memory_format=torch.channels_last),
        transposed,
        lambda module: torch.compile(module, backend="eager"),
        partly_compiled,
    ],
    ids=["channels_last", "transposed", "compiled", "partly compiled"],
)
def test_whatever_is_saved_or_trained_loads_into_the_plain_class(tmp_path, change):
    def changed(*shapes):
        return change(Plain(*shapes))

    agent = TorchAgent(seeded_module(changed))
    assert_evaluate_alike(make_agent(agent.save(tmp_path / "net", size=3)), agent)
    run = train(dataclasses.replace(SHORT, steps=1), tmp_path / "run", network=changed, quiet=True)
    assert resume(run.folder, steps=600, network=changed, quiet=True).finished
    assert_evaluate_alike(PPOAgent(path=run.folder, network=Plain), make_agent(run.agent))
    assert load_checkpoint(run.folder).tensors.keys() == Plain(*SHAPES).state_dict().keys()


@pytest.mark.parametrize("is_archive", [True, False])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": state, "ema": {"x": torch.ones(1)}, "epoch": 3},
        lambda state: {"net": state, "optimizer": {"state": {}, "param_groups": []}},
        lambda state: {f"module._orig_mod.{name}": each for name, each in state.items()},
        lambda state: {name: each.bfloat16() for name, each in state.items()},
    ],
)
def test_a_state_dict_is_read_however_it_was_wrapped(tmp_path, wrap, is_archive):
    state, file = seeded_module(Plain).state_dict(), tmp_path / "best.pth.tar"
    torch.save(wrap(state), file, _use_new_zipfile_serialization=is_archive)
    found = {name: torch.tensor(each) for name, each in read_state_dict(file).items()}
    torch.testing.assert_close(found, dict(state), atol=2e-3, rtol=0)
    with pytest.raises(FormatError, match=r"is a torch file.*init="):
        make_agent(f"ppo:{file}")


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_torch_file_never_runs_code_and_other_files_are_not_taken_for_one(tmp_path):
    file, state = tmp_path / "model.pt", Plain(*SHAPES).state_dict()
    with_more = {"state_dict": state, "args": argparse.Namespace()}
    for saved in (Touching(tmp_path / "ran"), MLP(*SHAPES), with_more, {"a": state, "b": state}, 3):
        torch.save(saved, file)
        with pytest.raises(FormatError, match=r"torch\.save\(model\.state_dict"):
            read_state_dict(file)
    assert not (tmp_path / "ran").exists()
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(FormatError, match="damaged"):
        read_state_dict(file)
    others = FIXTURES / "run-1", FIXTURES / "resnet-2.safetensors", tmp_path / "missing"
    assert [read_state_dict(each) for each in others] == [None] * 3


SCRIPT = """
import torch
from dab_agents.ppo import TorchAgent
DEVICE = torch.device("cpu")

class Net(torch.nn.Module):
    def __init__(self, shape, lines, players):
        super().__init__()
        self.policy = torch.nn.Linear(shape[0], lines, device=DEVICE)

    def forward(self, observations):
        name = activation(self.policy(observations))
        return name

def activation(x):
    return x.{activation}()

def work():
    with open(__file__ + ".log", "a") as log:
        log.write("ran")
    return TorchAgent(Net(({width},), 4, 2), "flat").save(__file__ + ".net", size=1)

{start}
"""


@pytest.mark.slow
def test_a_class_in_the_training_script_is_loaded_without_running_the_script_again(tmp_path):
    width = Batch(1, 1).observe("flat").shape[1]
    guarded = 'if __name__ == "__main__":\n    print(work())'
    starts = {"sin": guarded, "cos": "name = work()\nprint(name)"}
    networks = {}
    for activation, start in starts.items():
        script = tmp_path / f"script_{activation}.py"
        script.write_text(SCRIPT.format(activation=activation, width=width, start=start))
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
        assert make_agent(done.stdout.strip()).choose(Game(1)) in range(4)
        assert Path(f"{script}.log").read_text() == "ran"
        networks[f"{script}.net"] = done.stdout.strip().partition("network=")[2]
    for file, network in networks.items():
        assert network_that_plays(load_checkpoint(file), [*networks.values()]) == network


def test_a_checkpoint_finds_its_class_among_others_of_the_same_name(tmp_path):
    def defined(scale):
        return ending_in(lambda logits, x: (scale * logits, x.tanh()))

    TorchAgent(defined(2)(*SHAPES)).save(tmp_path / "net", size=3)
    names = [name_of(defined(scale)) for scale in (1, 2, 3)]
    assert network_that_plays(load_checkpoint(tmp_path / "net"), names) == names[1]
    with pytest.raises(SettingError, match="does not give the outputs"):
        network_that_plays(load_checkpoint(tmp_path / "net"), names[::2])


def test_a_module_plays_in_one_thread_and_the_users_setting_is_put_back():
    seen, before = [], torch.get_num_threads()
    module = ending_in(lambda logits, x: seen.append(torch.get_num_threads()) or logits)(*SHAPES)
    torch.set_num_threads(3)
    try:
        TorchAgent(module).choose(Game(3))
        assert set(seen) == {1} and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
