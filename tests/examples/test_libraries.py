"""The examples for other libraries, and the environments inside those libraries' own adapters."""

import contextlib
import functools
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import dab_env

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, *arguments, folder):
    return subprocess.run(
        [sys.executable, EXAMPLES / name, "--size", "2", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
    )


def test_maskable_ppo_trains_and_enters_a_tournament(tmp_path):
    pytest.importorskip("sb3_contrib")
    result = run_example("maskable_ppo.py", "--minutes", "0.1", "--games", "4", folder=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"maskable_ppo.py:Player +8 ", result.stdout)
    assert "forfeit" not in result.stdout.lower()

    model = tmp_path / "runs" / "maskable_ppo.zip"
    saved = model.read_bytes()
    assert run_example("maskable_ppo.py", folder=tmp_path).returncode == 2
    assert model.read_bytes() == saved


@pytest.mark.parametrize(
    ("example", "library"),
    [("tianshou_dqn.py", "tianshou"), ("torchrl_ppo.py", "torchrl"), ("rllib_ppo.py", "ray")],
)
def test_an_example_trains_without_an_illegal_move(example, library, tmp_path):
    pytest.importorskip(library)
    result = run_example(example, "--steps", "2048", folder=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"Won \d+% of [1-9]\d* games against Medium", result.stdout)


def test_stable_baselines_changes_the_opponents_in_other_processes():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    make = functools.partial(gymnasium.make, "dab_agents:DotsAndBoxes-v0", size=2, seat=1)
    with contextlib.closing(vec_env.SubprocVecEnv([make], "spawn")) as envs:
        envs.env_method("set_opponents", {"easy": 0, "random": 1})
        envs.reset()
        assert envs.reset_infos[0]["opponents"].tolist() == [1]
        envs.set_attr("opponents", ["hard"])
        envs.reset()
        assert envs.reset_infos[0]["opponents"].tolist() == [0]


def test_tianshou_plays_the_aec_environment():
    tianshou_env = pytest.importorskip("tianshou.env")
    env = tianshou_env.PettingZooEnv(dab_env.env(1, 3, on_illegal="raise"))
    observation, _ = env.reset()
    for _ in range(4):
        observation, rewards, terminated, _, _ = env.step(np.argmax(observation["mask"]))
    assert (rewards, terminated) == ([1, -0.5, -0.5], True)


@pytest.mark.parametrize("make", [dab_env.env, dab_env.parallel_env])
def test_torchrl_plays_the_pettingzoo_environments(make):
    torchrl_envs = pytest.importorskip("torchrl.envs")
    env = torchrl_envs.PettingZooWrapper(make(2, 3, on_illegal="raise"), use_mask=True)
    step = env.reset()
    for _ in range(12):
        assert not step["done"].any()
        for group in env.group_map:
            step[group, "action"] = step[group, "action_mask"].int().argmax(-1)
        step = env.step_mdp(env.step(step))
    assert step["done"].all()
