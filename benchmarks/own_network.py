"""What the collector, `TorchAgent` and the trainer add to the cost of a user's network."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import torch
from cores import NETWORKS, measured_run, timed
from measure import print_table, rate

import dab_env
from dab_agents.networks.spec import find_code
from dab_agents.ppo import TorchAgent
from dab_arena import evaluate
from dab_env import Batch
from dab_train import Collector, estimate_advantages
from dab_train.guidance import solver as labels


def first_free_line(observations, masks):
    """Stands for a network that takes no time."""
    return masks.argmax(1), np.zeros(len(masks)), np.zeros((len(masks), 2))


def pettingzoo_game(env):
    env.reset()
    for _ in range(60):
        env.step(env.last()[0]["action_mask"].argmax())
    return 60


def collecting():
    env = dab_env.raw_env()
    yield "a loop over `raw_env`", f"{rate(lambda: pettingzoo_game(env)):,.0f}"
    for name, settings in {"planes": {}, "with chain features": {"chain_features": True}}.items():
        collector = Collector(5, games=256, **settings)
        steps = rate(lambda collector=collector: len(collector.collect(first_free_line)))
        yield f"`Collector`, 256 games, {name}", f"{steps:,.0f}"
    collector = Collector(5, games=256)
    steps = rate(lambda: len(collector.collect(first_free_line).observations))
    yield "`Collector`, 256 games, and then the rollout's `observations`", f"{steps:,.0f}"
    rollout = collector.collect(first_free_line)
    steps = rate(lambda: len(estimate_advantages(rollout, rollout.win_shares)[0]))
    yield "`estimate_advantages`", f"{steps:,.0f}"


class OneAtATime:
    def __init__(self, module):
        self.module = module

    @torch.no_grad()
    def choose(self, game):
        logits = self.module(torch.from_numpy(Batch.of(game).observe("flat")).float())[0].numpy()
        return np.where(game.mask(), logits, -np.inf).argmax()


def playing():
    torch.set_num_threads(1)
    layers = torch.nn.Linear(197, 128), torch.nn.ReLU(), torch.nn.Linear(128, 60)
    module = torch.nn.Sequential(*layers)
    single = rate(lambda: evaluate(OneAtATime(module), games=200).games)
    batched = rate(lambda: evaluate(TorchAgent(module, "flat"), games=2000).games)
    yield "`choose`, one game at a time", f"{single:,.0f}", "1×"
    yield "`TorchAgent`", f"{batched:,.0f}", f"{batched / single:.0f}×"


def training():
    """The network's part is its forward passes, and autograd's backward passes."""
    for name in ("`graph_net.py`", "`resnet`"):
        network, spent = find_code(NETWORKS[name]), Counter()
        with (
            patch.object(network, "forward", timed(network.forward, spent, "network")),
            patch("torch.autograd.grad", timed(torch.autograd.grad, spent, "network")),
            patch.object(labels, "_solve", timed(labels._solve, spent, "solver")),
        ):
            mean = measured_run(spent, network=network)
        own, solver = (mean[part] / mean["cpu_seconds"] for part in ("network", "solver"))
        speed, cores = (mean[total] / mean["seconds"] for total in ("steps", "cpu_seconds"))
        shares = (f"{share:.0%}" for share in (own, solver, 1 - own - solver))
        yield name, f"{speed:,.0f}", f"{cores:.2f}", *shares


if __name__ == "__main__":
    print_table(["Collecting", "Steps a second"], collecting())
    print_table(["A small MLP against Medium", "Games a second", "Ratio"], playing())
    header = ["Training", "Steps a second", "Cores busy", "Network", "Solver", "The trainer's own"]
    print_table(header, training())
