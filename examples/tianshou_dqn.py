"""Trains Tianshou's DQN against Medium. Its DQN obeys masks; its stock PPO does not.

python examples/tianshou_dqn.py --size 3 --steps 100000
"""

import argparse

import gymnasium
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--size", default="3")
parser.add_argument("--steps", type=int, default=100_000)
flags = parser.parse_args()


def make_env() -> gymnasium.Env:
    """Tianshou looks for the mask in the observation, under `mask`."""
    env = gymnasium.make(
        "dab_agents:DotsAndBoxes-v0",
        size=flags.size,
        opponents=["medium"],
        observation="flat",
        chain_features=True,
        reward="boxes",
        on_illegal="raise",
    )
    mask_space = gymnasium.spaces.MultiBinary(int(env.action_space.n))
    space = gymnasium.spaces.Dict(obs=env.observation_space, mask=mask_space)
    return gymnasium.wrappers.TransformObservation(
        env, lambda observation: {"obs": observation, "mask": env.action_masks()}, space
    )


env, envs = make_env(), DummyVectorEnv([make_env] * 16)
network = Net(
    state_shape=env.observation_space["obs"].shape,
    action_shape=env.action_space.n,
    hidden_sizes=[128, 128],
)
dqn = DQN(
    policy=DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.1),
    optim=AdamOptimizerFactory(lr=5e-4),
    gamma=1,
    n_step_return_horizon=3,
    target_update_freq=100,
)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(
            dqn, envs, VectorReplayBuffer(50_000, len(envs)), exploration_noise=True
        ),
        max_epochs=1,
        epoch_num_steps=flags.steps,
        collection_step_num_env_steps=64,
        update_step_num_gradient_steps_per_sample=1 / 16,
        batch_size=128,
    )
)
games = Collector(dqn, envs).collect(n_episode=400, reset_before_collect=True)
print(f"Won {(games.returns > 0).mean():.0%} of {len(games.returns)} games against Medium.")
