"""A network on a device, tested on the stand-in."""

import numpy as np
import pytest
import torch
from brute_force import position
from stand_in_process import run_on_stand_in
from training import Awkward

from dab_agents.networks.baselines import MLP, ResNet
from dab_agents.networks.checks import check_trainable
from dab_agents.networks.graph.module import GraphNetwork
from dab_agents.networks.network import Network
from dab_agents.networks.spec import NetworkSpec
from dab_agents.ppo import PPOAgent, TorchAgent
from dab_agents.search import MCTS
from dab_env import Batch, SettingError


def network_of(kind, **options):
    spec = NetworkSpec(kind.__name__, getattr(kind, "observation", "planes"), False, options)
    return Network(spec, (3, 3), 2, 0, kind)


def positions(count, size=(3, 3)):
    return Batch.of(*(position(size, 1 + seed % 12, seed) for seed in range(20))).take(
        np.arange(count) % 20
    )


def assert_same_predictions(found, expected, batch):
    for own, theirs in zip(found.evaluate(batch), expected.evaluate(batch), strict=True):
        np.testing.assert_allclose(own, theirs, atol=1e-4)


def works_wholly_there(stand_in, kind, **options):
    on_cpu, moved, batch = network_of(kind, **options), network_of(kind, **options), positions(21)
    moved.move_to(stand_in.DEVICE, torch.float32)
    check_trainable(moved)
    twin, replica = moved.copy(), moved.replica((3, 3), 2)
    agents = [each.evaluator() for each in (moved, twin, replica)]
    weights = {name: each * 2 for name, each in on_cpu.weights().items()}
    for network in (on_cpu, moved, twin):
        network.load(weights)
    np.testing.assert_equal(replica.weights(), on_cpu.weights())
    assert moved.probe() == on_cpu.probe()
    for agent in agents:
        assert {each.device for each in agent.module.parameters()} == {stand_in.DEVICE}
        assert_same_predictions(agent, on_cpu.evaluator(), batch)

    stand_in.COUNTS.clear()
    log_probs = replica.forward(batch)["log_probs"]
    assert log_probs.device == stand_in.DEVICE and stand_in.COUNTS["waits"] == 0
    agents[0].predict(positions(1100))
    assert stand_in.COUNTS["waits"] == 1
    torch.testing.assert_close(
        log_probs.cpu(), on_cpu.forward(batch)["log_probs"], atol=1e-3, rtol=0
    )
    assert MCTS(agents[0], sims=2).search(batch).lines.shape == (21,)
    return moved


def every_kind_of_network_works_there(stand_in):
    works_wholly_there(stand_in, Awkward)
    works_wholly_there(stand_in, GraphNetwork, width=16, rounds=1)
    moved = works_wholly_there(stand_in, ResNet, width=8, blocks=1)
    smaller = moved.replica((2, 2), 2).evaluator()
    assert smaller.predict(positions(3, (2, 2))).logits.shape == (3, 12)


def a_module_may_move_itself(stand_in, folder):
    class Moving(MLP):
        def __init__(self, *shapes):
            super().__init__(*shapes)
            self.to(stand_in.DEVICE)

    class Insisting(Moving):
        def forward(self, observations):
            return super().forward(observations.to(stand_in.DEVICE))

    for kind in (Moving, Insisting):
        network = network_of(kind)
        assert network.device == stand_in.DEVICE
        check_trainable(network)
        TorchAgent(network.module).save(f"{folder}/saved", size=3)
        saved = PPOAgent(path=f"{folder}/saved", network=kind)
        assert_same_predictions(saved, network_of(MLP).evaluator(), positions(5))
    with pytest.raises(SettingError, match="leaves a tensor on standin:0"):
        network.move_to(torch.device("cpu"), torch.float32)
    network = network_of(Moving)
    network.move_to(torch.device("cpu"), torch.float32)
    assert network.replica((3, 3), 2).forward(positions(2))["values"].is_cpu


class Forgetful(MLP):
    def forward(self, observations):
        return super().forward(observations * torch.ones(7))


def a_tensor_left_behind_is_named(stand_in):
    with pytest.raises(SettingError, match=r"leaves a tensor on cpu .* register_buffer"):
        network_of(Forgetful).move_to(stand_in.DEVICE, torch.float32)


def all_of_these(stand_in, folder):
    """One process runs them all, since starting it takes most of the time."""
    every_kind_of_network_works_there(stand_in)
    a_module_may_move_itself(stand_in, folder)
    a_tensor_left_behind_is_named(stand_in)


@pytest.mark.slow
def test_a_network_works_on_a_device(tmp_path):
    run_on_stand_in(all_of_these, tmp_path)
