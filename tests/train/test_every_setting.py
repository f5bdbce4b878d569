"""No setting is accepted and then changes nothing, under any algorithm."""

import dataclasses
import hashlib
import tempfile
from pathlib import Path

import pytest
import torch

from dab_agents.networks.checkpoint import load_checkpoint
from dab_env import SettingError
from dab_train import TrainConfig, train
from dab_train.runs.metrics import read_metrics

FOLDER = Path(__file__).parents[2]
DQN = f"py:{FOLDER / 'examples/dqn.py'}:DQN"
BASE = TrainConfig(
    size=4,
    steps=2500,
    games=24,
    minibatch=32,
    network="resnet",
    network_options={"width": 8, "blocks": 1},
    stage_steps=(400, 800),
    cores=1,
    eval_against="easy",
    eval_games=10,
    eval_every=900,
)
GRAPH = {"network": "graph", "network_options": {"width": 16, "rounds": 1}}
# For each setting: another value, and any settings that both runs need for it to be tried.
CHANGES = {
    "size": (5, {}),
    "players": (3, {"curriculum": True}),
    "reward": ("misere", {"guidance": False}),
    "minutes": (0.03, {"steps": None, "minutes": 0.002}),
    "steps": (5000, {}),
    "clock": ("cpu", {}),
    "seed": (1, {}),
    "recipe": ("plain", {}),
    "init": ("ppo", {"network": None, "network_options": {}, "curriculum": True, "steps": 1}),
    "network": (f"py:{FOLDER / 'examples/tower.py'}:Tower", {}),
    "network_options": ({"width": 4, "blocks": 1}, {}),
    "width": (16, {}),
    "rounds": (2, GRAPH),
    "observation": ("planes", {}),
    "chain_features": (True, {"observation": "planes"}),
    "augment": (False, {}),
    "losses": ({"mine": lambda outputs, _: outputs["logits"].square().mean()}, {}),
    "loss_weights": ({"win": 3}, {}),
    "sims": (3, {}),
    "gae_lambda": (0.3, {}),
    "trace_power": (2, {}),
    "win_weight": (5, {}),
    "clip": (0.01, {}),
    "entropy": (0.3, {}),
    "exploration": (0.3, {}),
    "guidance": (False, {}),
    "label_nodes": (50, {}),
    "search_nodes": (2000, {}),
    "replay": (0.1, {}),
    "games": (20, {}),
    "opponents": ("random", {}),
    "opponent_weights": ((9, 1, 1, 1), {}),
    "self_play": (0.3, {}),
    "response_steps": (200, {"opponents": "past", "self_play": 0.2, "stage_steps": (0, 0)}),
    "curriculum": (False, {"stage_steps": None}),
    "stage_steps": ((1500, 2000), {}),
    "other_sizes": ((2,), {}),
    "earliest_start": (0.1, {}),
    "late_start_steps": (5000, {}),
    "empty_starts": (0.6, {}),
    "optimizer": (torch.optim.SGD, {}),
    "learning_rate": (0.003, {}),
    "schedule": ("cosine", {}),
    "decay_power": (3, {}),
    "weight_decay": (2, {}),
    "minibatch": (48, {}),
    "epochs": (2, {}),
    "eval_against": ("hard", {}),
    "eval_games": (30, {}),
    "eval_every": (500, {}),
    "exam": (True, {"size": 3, "stage_steps": None, "eval_every": 10**6}),
    "hold_out_exam": (
        False,
        {"size": 3, "stage_steps": None, "earliest_start": 0.1, "steps": 9000},
    ),
    "keep_snapshots": (1, {}),
    "device": ("cuda:99", {}),
    "precision": ("bfloat16", {"steps": 1}),
    "cores": (2, {"minibatch": 192}),
    "actors": (2, {}),
    "learner_threads": (2, {}),
}
_outcomes = {}


def outcome(config):
    """The weights, the evaluations and the snapshots of that run."""
    if (key := str(config.to_dict())) not in _outcomes:
        with tempfile.TemporaryDirectory() as folder:
            run = train(config, Path(folder, "run"), quiet=True).folder
            arrays = load_checkpoint(run).tensors.values()
            weights = hashlib.sha256(b"".join(each.tobytes() for each in arrays)).digest()
            marks = [
                {name: value for name, value in row.items() if name.startswith(("eval/", "exam/"))}
                for row in read_metrics(run)
            ]
            _outcomes[key] = weights, marks, len(list(run.glob("snapshots/*")))
    return _outcomes[key]


def test_every_setting_is_tried():
    assert {*CHANGES, "algorithm"} == {each.name for each in dataclasses.fields(TrainConfig)}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no loss reaches")
@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("algorithm", ["ppo", "alphazero", DQN], ids=["ppo", "alphazero", "dqn"])
def test_a_setting_changes_the_run_or_is_refused(algorithm, name):
    value, beside = CHANGES[name]
    usual = dataclasses.replace(BASE, algorithm=algorithm, **beside)
    try:
        changed = outcome(dataclasses.replace(usual, **{name: value}))
    except SettingError as refusal:
        assert name in str(refusal) or name in ("device", "loss_weights")
        assert algorithm != "ppo" or name in ("clock", "sims", "device")
    else:
        assert changed != outcome(usual)


@pytest.mark.slow
def test_the_same_settings_give_the_same_outcome():
    first = outcome(BASE)
    _outcomes.clear()
    assert outcome(BASE) == first
