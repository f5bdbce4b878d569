"""Rewards, optimisers, schedules and algorithms of one's own are obeyed, and resume exactly."""

import collections
import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from training import (
    TINY,
    TINY_GRAPH,
    UNWATCHED,
    Awkward,
    assert_same_weights,
    at_iteration,
    seen_by_a_loss,
)

from dab_agents import make_agent
from dab_agents.networks.baselines import MLP
from dab_agents.networks.checkpoint import load_checkpoint
from dab_app.cli import main
from dab_arena import evaluate
from dab_env import Game, SettingError
from dab_env.rewards import Reward
from dab_train import PPO, Algorithm, Samples, TargetNetwork, resume, train
from dab_train.runs.metrics import read_metrics
from dab_train.runs.monitor import SEED

DQN_FILE = Path(__file__).parents[2] / "examples/dqn.py"
DQN = f"py:{DQN_FILE}:DQN"
SHORT = dataclasses.replace(TINY_GRAPH, steps=1200, **UNWATCHED)
ADAMW = functools.partial(torch.optim.AdamW, betas=(0.9, 0.95))
OWN_HEAD = torch.nn.Linear(2, 1)

pytestmark = pytest.mark.filterwarnings("ignore:no loss reaches")


def fewest(scores):
    last = scores == scores.min(1, keepdims=True)
    return last / last.sum(1, keepdims=True)


class Fading(PPO):
    """Its acting depends on a count that its update keeps."""

    def __init__(self, config, network):
        super().__init__(config, network)
        self.updates, self.seen, self.phase = 0, np.zeros(1), "early"

    def act(self, policy, positions, seeds):
        return super().act(
            policy, positions, seeds + np.uint64(self.updates + self.seen[0] + len(self.phase))
        )

    def update(self, samples, learner, rng):
        super().update(samples, learner, rng)
        self.phase = "late"
        self.updates, self.seen[0] = self.updates + 1, self.seen[0] + len(samples)


@pytest.mark.parametrize(
    "part",
    [
        {"reward": fewest, "guidance": False},
        {"optimizer": ADAMW},
        {"optimizer": "py:torch.optim:NAdam"},
        {"schedule": lambda progress: 1 - progress / 2},
        {"algorithm": DQN, "guidance": False},
        {"algorithm": DQN, "size": 4, "players": 3, "steps": 2500},
        {"algorithm": Fading},
    ],
    ids=lambda part: next(iter(part)),
)
def test_a_part_of_ones_own_must_be_given_again_and_then_resumes_exactly(tmp_path, part):
    config = dataclasses.replace(SHORT, **part)
    train(config, tmp_path / "whole", quiet=True)
    stop = at_iteration(3, lambda progress: progress.stop())
    assert not train(config, tmp_path / "broken", quiet=True, callbacks=stop).finished
    with pytest.raises(SettingError, match=f"give again the run's own {next(iter(part))}"):
        resume(tmp_path / "broken")
    resume(tmp_path / "broken", quiet=True, **config.code())
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_a_part_cannot_be_exchanged_for_another_when_a_run_resumes(tmp_path):
    train(dataclasses.replace(SHORT, steps=1, optimizer=ADAMW), tmp_path, quiet=True)
    for other in ("adam", torch.optim.SGD, functools.partial(torch.optim.AdamW, betas=(0.5, 0.5))):
        with pytest.raises(SettingError, match=r"optimizer is .*0\.95.* cannot change"):
            resume(tmp_path, steps=999, optimizer=other)


def test_a_part_whose_code_has_changed_is_pointed_out(tmp_path):
    train(dataclasses.replace(SHORT, steps=1, schedule=lambda _: 1), tmp_path, quiet=True)
    with pytest.raises(SettingError, match=r"resume\(folder, \*\*config.code\(\)\)"):
        resume(tmp_path)
    with pytest.warns(UserWarning, match="not what the run had"):
        resume(tmp_path, quiet=True, schedule=lambda _: 0.5)


def test_parts_are_named_on_the_command_line_and_in_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts.py").write_text(
        "def half(progress):\n    return 0.5\n"
        "def even(scores):\n    return scores * 0 + 1 / scores.shape[1]\n"
    )
    Path("a.toml").write_text('schedule = "py:parts.py:half"\nreward = "py:parts.py:even"')
    words = "train --size 2 --steps 1 --games 8 --no-guidance --config a.toml --out run"
    assert main([*words.split(), "--optimizer", "py:torch.optim:SGD", "--algorithm", DQN]) == 0
    last, stored = read_metrics(Path("run"))[-1], json.loads(Path("run/config.json").read_text())
    assert last["schedule/learning_rate"] == stored["learning_rate"] / 2
    assert last["eval/win_rate"] == 0.5 and "loss/q" in last
    assert main(["train", "--config", "run", "--out", "again"]) == 2


def test_a_torch_optimiser_takes_exactly_its_own_steps_at_the_schedules_rate(tmp_path):
    rates = []

    class Ascending(torch.optim.Optimizer):
        def __init__(self, parameters, lr):
            super().__init__(parameters, {"lr": lr})

        def step(self):
            rates.append(self.param_groups[0]["lr"])
            for each in self.param_groups[0]["params"]:
                each.data += rates[-1]

    config = dataclasses.replace(SHORT, learning_rate=1e-3, schedule=lambda done: 1 - done)
    train(dataclasses.replace(config, learning_rate=0), tmp_path / "start", quiet=True)
    train(dataclasses.replace(config, optimizer=Ascending), tmp_path / "run", quiet=True)
    before, after = (load_checkpoint(tmp_path / name).tensors for name in ("start", "run"))
    assert max(rates) == 1e-3 > 2 * rates[-1] > 0
    for name in before:
        np.testing.assert_allclose(after[name] - before[name], sum(rates), atol=1e-5)


@pytest.mark.parametrize("algorithm", ["ppo", "alphazero"])
@pytest.mark.parametrize(
    ("reward", "players"), [("misere", 2), ("boxes", 3), ("rank", 3), ("teams", 4), (fewest, 4)]
)
def test_the_value_targets_are_the_rewards_shares(algorithm, reward, players):
    settings = {"algorithm": algorithm, "reward": reward, "players": players, "guidance": False}
    for _, samples in seen_by_a_loss(size=2, gae_lambda=1, trace_power=0, games=8, **settings):
        scores = torch.nn.functional.one_hot(samples.final_owners, players).sum((1, 2))
        np.testing.assert_allclose(samples.wins, Reward(reward)(scores.numpy()), atol=1e-6)


def test_a_run_evaluates_itself_by_its_reward_and_says_so(tmp_path, capsys):
    config = dataclasses.replace(TINY_GRAPH, steps=1, reward="misere", guidance=False)
    run = train(config, tmp_path)
    standing = evaluate(run.agent, size=3, games=10, seed=SEED, against="hard", reward="misere")
    assert read_metrics(tmp_path)[-1]["eval/win_rate"] == standing.win_rate.value > 0.5
    assert "by the reward misere" in capsys.readouterr().err


class Forgetful(PPO):
    def __init__(self, config, network):
        super().__init__(config, network)
        self.recent = collections.deque()


class Counting(Fading):
    def act(self, policy, positions, seeds):
        self.updates += 1
        return super().act(policy, positions, seeds)


class Late(PPO):
    def update(self, samples, learner, rng):
        self.target = TargetNetwork(self.network)


class Unfinished(Algorithm):
    def targets(self, rollout, labels, rng):
        return Samples.of(rollout)

    def losses(self):
        return {"mine": lambda outputs, samples: samples.returns.sum()}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reward": lambda scores: scores, "guidance": False}, r"for the scores \[\d, \d\]"),
        ({"reward": fewest}, "guidance"),
        ({"schedule": lambda progress: 0.5 - progress}, "share at 0.999"),
        ({"schedule": lambda: 1}, "the schedule fails"),
        ({"optimizer": functools.partial(torch.optim.SGD, lr=1)}, "give learning_rate"),
        ({"optimizer": torch.optim.LBFGS}, "the optimiser fails"),
        ({"algorithm": DQN, "clip": 0.1}, "no effect with DQN"),
        ({"algorithm": Forgetful}, "Forgetful.recent is a deque"),
        ({"algorithm": Counting}, "make it in update"),
        ({"algorithm": Late}, "make target in its constructor"),
        ({"algorithm": type("Bare", (Algorithm,), {})}, "must define losses"),
        ({"algorithm": type("Odd", (PPO,), {"act": lambda *_: [0]})}, "dict that has actions"),
        ({"algorithm": type("Typo", (PPO,), {"loss_weights": lambda _: {"wn": 2}})}, "mean win"),
        ({"algorithm": Unfinished}, "samples have no returns"),
        (
            {"losses": {"exploration": lambda out, _: out["logits"].sum()}, "exploration": 0},
            "weight 0",
        ),
        (
            {"losses": {"own": lambda out, _: OWN_HEAD(out["values"]).sum()}},
            "never learn",
        ),
    ],
)
def test_a_part_that_could_not_be_obeyed_is_refused_before_training(tmp_path, settings, cause):
    with pytest.raises(SettingError, match=cause):
        train(dataclasses.replace(SHORT, **settings), tmp_path / "run", quiet=True)
    assert not (tmp_path / "run").exists()


def test_a_name_in_adam_parameters_must_be_a_parameters(tmp_path):
    network = type("Listing", (MLP,), {"adam_parameters": ["policy"]})
    with pytest.raises(SettingError, match=r"did you mean policy\.weight"):
        train(TINY, tmp_path / "run", network=network)


class WithSpares(MLP):
    def __init__(self, *shapes):
        super().__init__(*shapes)
        self.extra, self.idle = torch.nn.Linear(2, 2), torch.nn.Parameter(torch.ones(3))

    def forward(self, observations):
        logits, values = super().forward(observations)
        return {"logits": logits, "values": values, "spare": self.extra(values)}


def test_a_run_names_each_output_and_parameter_that_no_loss_reaches(tmp_path):
    config = dataclasses.replace(TINY, steps=1, network=WithSpares, **UNWATCHED)
    with pytest.warns(UserWarning, match="output spare, .*extra.bias, .*extra.weight, .*idle$"):
        train(config, tmp_path / "a", quiet=True)
    with pytest.warns(UserWarning, match="reaches the parameter idle$"):
        losses = {"spare": lambda outputs, _: outputs["spare"].mean()}
        train(config, tmp_path / "b", quiet=True, losses=losses)


@pytest.mark.parametrize("algorithm", ["ppo", "alphazero"])
def test_dropout_is_applied_unless_there_is_a_ratio_to_protect_and_then_the_run_says_so(
    recwarn, algorithm
):
    modes = []

    class Watched(Awkward):
        def forward(self, observations):
            modes.append((torch.is_grad_enabled(), self.training))
            return super().forward(observations)

    seen_by_a_loss(size=2, network=Watched, algorithm=algorithm)
    is_on = [training for has_gradient, training in modes if has_gradient][-1]
    is_said = any("dropout is off" in str(each.message) for each in recwarn)
    assert is_on == (algorithm == "alphazero") != is_said


def test_the_dqn_example_is_short_and_public_and_its_run_plays(tmp_path):
    source = DQN_FILE.read_text()
    assert (
        len(source.splitlines()) <= 100
        and "dab_train." not in source
        and "._" not in source.replace(".__init__", "")
    )
    run = train(dataclasses.replace(SHORT, algorithm=DQN, steps=1), tmp_path, quiet=True)
    assert make_agent(run.agent).choose(Game(3)) in range(24)
