"""Using the machine: the layout of a run's threads, and gradients shared out among them."""

import dataclasses
import os
import sys

import numpy as np
import pytest
import torch
from training import TINY, assert_same_weights, at_iteration, rollout

from dab_agents.ppo.graph.network import to_graphs
from dab_env import SettingError
from dab_train import TrainConfig, resume, train
from dab_train.networks.graph import GraphNetwork
from dab_train.networks.graph_inputs import SampleEncoder
from dab_train.runs import ranks
from dab_train.runs.folder import load_run
from dab_train.selfplay.curriculum import lesson_at


def gradients(module, prediction):
    """Of a loss in which every output has a weight of its own."""
    generator = torch.Generator().manual_seed(0)
    outputs = prediction.log_policy.clamp(min=-100), prediction.margins, prediction.win_logits
    module.zero_grad()
    sum((each * torch.randn(each.shape, generator=generator)).sum() for each in outputs).backward()
    return {name: each.grad.clone() for name, each in module.named_parameters()}


@pytest.mark.parametrize(("players", "cores", "size"), [(2, 1, 5), (3, 3, 4), (4, 8, 1)])
def test_the_kernels_give_torchs_predictions_and_gradients(players, cores, size):
    settings = {"size": size, "other_sizes": ["1x2", 1], "players": players, "guidance": False}
    config = TrainConfig(**settings, width=32, rounds=3, cores=cores)
    network, samples = GraphNetwork(config), rollout(**settings).samples
    module, rng = network.module(network.first_weights()), np.random.default_rng(0)
    for count in (1, 200, 7, 512):  # so that memory is grown, and reused
        picked = rng.choice(samples, count)
        by_kernels = network.forward(module, picked, torch.float32, rng).prediction
        inputs, _, _ = SampleEncoder(config).encode(picked)
        by_torch = module(to_graphs(inputs, count, torch.device("cpu"), torch.float32), players)
        torch.testing.assert_close(by_kernels, by_torch, atol=1e-4, rtol=1e-4)
        found, expected = gradients(module, by_kernels), gradients(module, by_torch)
        for name, each in expected.items():
            assert (found[name] - each).norm() <= 1e-3 * each.norm() + 1e-6, name


@pytest.mark.parametrize(
    ("settings", "layout"),
    [
        ({"cores": 1}, (2, 1)),
        ({"cores": 8}, (4, 8)),
        ({"cores": 8, "actors": 1}, (1, 8)),
        ({"cores": 8, "learner_threads": 3}, (4, 3)),
        ({"cores": 8, "network": "mlp"}, (4, 4)),
    ],
)
def test_threads_grow_with_the_cores_unless_they_are_given(settings, layout):
    assert TrainConfig(**settings).layout == layout


@pytest.mark.parametrize("games", [4, 5, 32, 191])
@pytest.mark.parametrize("actors", [1, 2, 3, 16])
def test_every_board_is_played_and_actors_get_equal_shares(games, actors):
    lesson = lesson_at(TrainConfig(games=games, other_sizes=[2, 4, 6], curriculum=False), 0)
    parts = np.array([lesson.part(actor, actors).games for actor in range(actors)])
    assert parts.sum() == games and (parts.sum(0) == lesson.games).all() and lesson.games.all()
    assert np.ptp(parts.sum(1)) <= 1


def test_fewer_games_than_boards_are_refused():
    with pytest.raises(SettingError, match="games must be at least 4"):
        TrainConfig(games=3, other_sizes=[2, 4, 6])


def test_a_run_takes_the_machines_cores_and_keeps_them_on_another(tmp_path, monkeypatch):
    config = dataclasses.replace(TINY, cores=None, size=4, minibatch=128, steps=4000)
    monkeypatch.setattr(ranks, "usable_cores", lambda: 6)
    whole = train(config, tmp_path / "whole", quiet=True)
    stop = at_iteration(3, lambda progress: progress.stop())
    moved = train(config, tmp_path / "moved", quiet=True, callbacks=stop)
    monkeypatch.setattr(ranks, "usable_cores", lambda: 1)
    assert not moved.finished and resume(moved.folder, quiet=True).finished
    assert load_run(moved.folder).config.cores == 6
    assert_same_weights(whole.folder, moved.folder)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives each thread a priority")
def test_actors_give_way_to_the_learner_and_the_caller_keeps_its_priority(tmp_path):
    own, seen = os.nice(0), []

    class Opponent:
        def choose(self, game):
            seen.append(os.nice(0))
            return game.legal_moves()[0]

    train(dataclasses.replace(TINY, opponents=[Opponent()]), tmp_path / "run", quiet=True)
    assert max(seen) == min(own + 5, 19)
    assert os.nice(0) == own


def test_ranks_on_one_machine_share_its_cores(monkeypatch):
    monkeypatch.setattr(ranks, "usable_cores", lambda: 8)
    for count, share in {1: 8, 3: 2, 16: 1}.items():
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(count))
        assert ranks.cores_of_rank() == share


def test_the_torch_twin_trains_too(tmp_path):
    assert train(dataclasses.replace(TINY, precision="bfloat16"), tmp_path, quiet=True).finished
