"""Masked self-play with RLlib's PPO on the PettingZoo environment, then a match with Medium.

    python examples/rllib_ppo.py --size 3 --steps 100000

RLlib pins its own Gymnasium, so give it a virtual environment of its own, with `ray[rllib]`.
One network plays every seat. Its env runner and its learner are driven here, in this process, so
no Ray cluster starts. To scale up, drop RAY_ENABLE_AUTO_CONNECT and call `config.build_algo()`.
"""

import argparse
import os

os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME
from ray.tune import register_env
from torch import nn

import dab_env
from dab_arena import evaluate

VIEW = {"observation": "flat", "chain_features": True}
POLICY = "shared"
WIDTH = 256


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """Reads the environment's own keys. RLlib's masking example wants `observations` instead."""

    def setup(self):
        inputs = self.observation_space["observation"].shape[0]
        self.body = nn.Sequential(
            nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.policy, self.value = nn.Linear(WIDTH, self.action_space.n), nn.Linear(WIDTH, 1)

    def _forward(self, batch, **kwargs):
        seen = batch[Columns.OBS]
        logits = self.policy(self.body(seen["observation"].float()))
        # A finite floor, since a finished game's mask is all zero.
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(self.body(batch[Columns.OBS]["observation"].float())).squeeze(-1)


class Player:
    """The module as an agent, which a tournament asks about many games at once."""

    def __init__(self, module):
        self.module = module

    def choose_batch(self, batch):
        seen = {"observation": batch.observe(**VIEW), "action_mask": batch.masks()}
        tensors = {key: torch.from_numpy(array) for key, array in seen.items()}
        output = self.module.forward_inference({Columns.OBS: tensors})
        return output[Columns.ACTION_DIST_INPUTS].argmax(dim=1)


def make_config(size, seed):
    # Each seat has a trajectory of its own, so a capture that keeps the turn needs no care.
    settings = {"reward": "boxes", "on_illegal": "raise", **VIEW}
    register_env("dots", lambda _: PettingZooEnv(dab_env.env(size, **settings)))
    modules = {POLICY: RLModuleSpec(MaskedModule)}
    return (
        PPOConfig()
        .environment("dots")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=32)
        .multi_agent(policies={POLICY}, policy_mapping_fn=lambda *_, **__: POLICY)
        .rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=modules))
        .training(
            lr=1e-3,
            gamma=1.0,
            lambda_=0.8,
            train_batch_size_per_learner=2048,
            minibatch_size=256,
            num_epochs=4,
            entropy_coeff=0.01,
            vf_loss_coeff=0.05,
            vf_clip_param=100,
            use_kl_loss=False,
        )
        .debugging(seed=seed)
    )


def train(config, steps):
    runner = MultiAgentEnvRunner(config)
    learners = config.build_learner_group(spaces=runner.get_spaces())
    batch_size = config.train_batch_size_per_learner
    for done in range(0, steps, batch_size):
        runner.module.set_state(learners.get_weights())
        learners.update(
            episodes=runner.sample(num_timesteps=batch_size),
            timesteps={NUM_ENV_STEPS_SAMPLED_LIFETIME: done + batch_size},
            num_epochs=config.num_epochs,
            minibatch_size=config.minibatch_size,
            shuffle_batch_per_epoch=True,
        )
    runner.module.set_state(learners.get_weights())
    return runner.module[POLICY]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", default="3")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()

    player = Player(train(make_config(flags.size, flags.seed), flags.steps))
    rate = evaluate(player, "medium", size=flags.size, games=flags.games, seed=flags.seed).win_rate
    interval = f"{rate.low:.0%} to {rate.high:.0%}"
    print(f"Won {rate.value:.0%} of {flags.games} games against Medium ({interval}).")
