"""Short runs learn."""

import dataclasses
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from stand_in_process import run_on_stand_in
from training import AWKWARD, TINY

from dab_agents.networks.baselines import MLP
from dab_arena import evaluate
from dab_train import Collector, TrainConfig, train

GRAPH_NET = f"py:{Path(__file__).parents[2] / 'examples/graph_net.py'}:Net"
DQN = f"py:{Path(__file__).parents[2] / 'examples/dqn.py'}:DQN"
SMALL = {"width": 32, "rounds": 2}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        # With half the steps, one run in twenty ends in a passing dip.
        (SMALL | {"steps": 80_000}, 0.8),
        # No labels here, so only PPO's own term can do the work.
        slow(SMALL | {"steps": 200_000, "guidance": False}, 0.6),
        slow(
            {"steps": 100_000, "network": "mlp", "observation": "flat", "chain_features": True},
            0.55,
        ),
        slow({"steps": 80_000, "network": "resnet", "width": 16}, 0.75),
        slow(SMALL | {"steps": 80_000, "network": GRAPH_NET}, 0.75),
        slow(SMALL | {"steps": 40_000, "algorithm": "alphazero", "guidance": False}, 0.6),
        (SMALL | {"steps": 150_000, "players": 3}, 1 / 3),
        slow(SMALL | {"steps": 150_000, "players": 4}, 1 / 4),
    ],
    ids=["guided", "plain", "mlp", "resnet", "example", "alphazero", "three seats", "four seats"],
)
def test_a_short_run_learns_to_beat_medium(tmp_path, settings, least):
    config = TrainConfig(size=3, games=64, minibatch=128, cores=1, eval_against=None, **settings)
    result = train(config, tmp_path / "run", quiet=True)
    standing = evaluate(result.agent, "medium", size=3, players=config.players, games=1200, seed=1)
    assert standing.win_rate.low > least


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_training_on_cuda(tmp_path):
    result = train(TrainConfig(size=3, steps=80_000, device="cuda"), tmp_path / "run", quiet=True)
    assert evaluate(result.agent, "easy", size=3, games=400, seed=1).win_rate.low > 0.6


def trains_on_the_stand_in(stand_in, folder):
    def trains(name, **settings):
        config = dataclasses.replace(TINY, steps=600, device="standin", actors=1, **settings)
        train(config, Path(folder, name), quiet=True)

    devices = set()

    class Watched(MLP):
        def forward(self, observations):
            if threading.current_thread() is not threading.main_thread():
                devices.add(observations.device.type)
            return super().forward(observations)

    trains("ppo", network=Watched, search_nodes=2000, label_nodes=10)
    trains("alphazero", network=Watched, algorithm="alphazero", sims=2)
    assert devices == {"standin"}  # what the actors play and search with
    trains("awkward", network=AWKWARD, optimizer=torch.optim.AdamW)
    trains("dqn", width=16, rounds=1, algorithm=DQN, guidance=False)

    def policy(_, masks):
        arrays = masks.argmax(1), np.zeros(len(masks)), np.zeros((len(masks), 2))
        return tuple(torch.tensor(each).to("standin") for each in arrays)

    assert len(Collector(2, games=3).collect(policy)) == 36


@pytest.mark.slow
def test_a_run_plays_searches_and_learns_on_its_device(tmp_path):
    run_on_stand_in(trains_on_the_stand_in, tmp_path)
