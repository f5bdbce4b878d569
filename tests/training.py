"""What the tests of training share."""

import numpy as np
import torch
from torch import nn

from dab_agents import make_agent
from dab_agents.ppo.checkpoint import load_checkpoint
from dab_train import TrainConfig
from dab_train.runs.start import first_state, make_network
from dab_train.selfplay.actor import Actor, RolloutRequest
from dab_train.selfplay.curriculum import lesson_at

TINY = TrainConfig(
    size=3, steps=3000, seed=1, cores=2, width=16, rounds=1, games=16, minibatch=64, eval_games=10
)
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


def rollout(steps=10**9, **settings):
    """What an actor plays with a new run's weights, as if that many steps were done."""
    small = {"games": 40, "opponents": ["medium", "past"]}
    small |= {} if "network" in settings else {"width": 16, "rounds": 1}
    state = first_state(TrainConfig(**small | settings))
    config, weights = state.config, state.weights
    request = RolloutRequest(
        weights, [weights], state.pool.shares(), lesson_at(config, steps), (1,)
    )
    return Actor(config, make_network(config, 0), [make_agent("medium"), None]).play(request)


def assert_same_weights(first, second):
    np.testing.assert_equal(load_checkpoint(first).tensors, load_checkpoint(second).tensors)


def at_iteration(iteration, action):
    """A list of one callback."""
    return [lambda progress: progress.metrics["iterations"] == iteration and action(progress)]
