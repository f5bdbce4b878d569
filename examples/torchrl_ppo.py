"""Trains TorchRL's PPO against Medium, with masked actions.

python examples/torchrl_ppo.py --size 3 --steps 102400
"""

import argparse

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import DTypeCastTransform, GymWrapper, RewardSum, SerialEnv, TransformedEnv
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--size", default="3")
parser.add_argument("--steps", type=int, default=102_400)
flags = parser.parse_args()


def make_env() -> GymWrapper:
    """TorchRL reads the mask most simply as a part of the observation."""
    env = gymnasium.make(
        "dab_agents:DotsAndBoxes-v0",
        size=flags.size,
        opponents=["medium"],
        observation="flat",
        chain_features=True,
        reward="boxes",
        on_illegal="raise",
    )
    mask_space = gymnasium.spaces.Box(0, 1, (env.action_space.n,), bool)
    space = gymnasium.spaces.Dict(observation=env.observation_space, mask=mask_space)
    masked = gymnasium.wrappers.TransformObservation(
        env, lambda observation: {"observation": observation, "mask": env.action_masks()}, space
    )
    return GymWrapper(masked, categorical_action_encoding=True)


env = TransformedEnv(SerialEnv(16, make_env), RewardSum())
env.append_transform(DTypeCastTransform(torch.int8, torch.float32, ["observation"]))
features, lines = (env.observation_spec[key].shape[-1] for key in ("observation", "mask"))
actor = ProbabilisticActor(
    TensorDictModule(MLP(features, lines, num_cells=[128, 128]), ["observation"], ["logits"]),
    in_keys=["logits", "mask"],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(features, 1, num_cells=[128, 128]))
advantage = GAE(gamma=1, lmbda=0.9, value_network=critic)
ppo = ClipPPOLoss(actor, critic, normalize_advantage=True)
optimizer = torch.optim.Adam(ppo.parameters(), lr=1e-3)

collector = Collector(
    env,
    actor,
    frames_per_batch=1024,
    total_frames=flags.steps,
    auto_register_policy_transforms=False,
)
for rollout in collector:
    with torch.no_grad():
        steps = advantage(rollout).reshape(-1)
    for _ in range(4):
        for minibatch in torch.randperm(len(steps)).split(256):
            losses = ppo(steps[minibatch])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
    won = steps["next", "episode_reward"][steps["next", "done"]] > 0
    print(f"Won {won.float().mean():.0%} of {len(won)} games against Medium.")
