"""What the tests of training share."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dab_agents.networks.checkpoint import load_checkpoint
from dab_train import TrainConfig, train

TINY = TrainConfig(
    size=3, steps=3000, seed=1, cores=2, actors=2, games=16, minibatch=64, eval_games=10
)
UNWATCHED = {"eval_against": None, "eval_games": TrainConfig.eval_games}
TINY_GRAPH = dataclasses.replace(TINY, width=16, rounds=1)
AWKWARD = f"py:{__file__}:Awkward"


class Awkward(nn.Module):
    """Has dropout, batch normalisation, and tied, lazy, frozen and unused weights."""

    def __init__(self, observation_shape, lines, players):
        super().__init__()
        shared, twin = nn.Linear(16, 16), nn.Linear(16, 16)
        twin.weight = shared.weight
        self.body = nn.Sequential(
            *(nn.Conv2d(observation_shape[0], 8, 3), nn.BatchNorm2d(8), nn.Flatten()),
            *(nn.LazyLinear(16), nn.Dropout(0.5), shared, nn.ReLU(), twin),
        )
        self.policy, self.value = nn.Linear(16, lines), nn.Linear(16, players)
        self.unused = nn.Linear(8, 8)
        self.gain = nn.Parameter(torch.tensor(3.0), requires_grad=False)

    def forward(self, observations):
        hidden = self.body(observations)
        return self.gain * self.policy(hidden), self.value(hidden)


def seen_by_a_loss(reads=(), **settings):
    """The outputs and samples of a short run whose weights do not change, as a loss sees them."""
    seen = []

    def watch(outputs, samples):
        seen.append((outputs, samples))
        return torch.tensor(0.0 * len([getattr(samples, name) for name in reads]))

    usual = {"steps": 1, "games": 40, "minibatch": 128, "learning_rate": 0, "eval_against": None}
    if not {"network", "init"} & settings.keys():
        usual |= {"width": 16, "rounds": 1}
    with tempfile.TemporaryDirectory() as folder:
        config = TrainConfig(**usual | settings, cores=1)
        train(config, Path(folder, "run"), losses={"watch": watch}, quiet=True)
    return seen


def rows_of(seen):
    """Each sample as its game and its place among the samples that it came with."""
    for _, samples in seen:
        for row in range(len(samples)):
            yield samples, row


def assert_same_weights(first, second):
    np.testing.assert_equal(load_checkpoint(first).tensors, load_checkpoint(second).tensors)


def at_iteration(iteration, action):
    """A list of one callback."""
    return [lambda progress: progress.metrics["iterations"] == iteration and action(progress)]
