"""Trains Stable-Baselines3's MaskablePPO against Medium and its past selves, then rates it.

    python examples/maskable_ppo.py --size 5 --minutes 10

The model is saved, so that it can play again later, as `py:examples/maskable_ppo.py:Player`.
Set MASKABLE_PPO_MODEL to keep it somewhere other than runs/maskable_ppo.zip.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from dab_env import Batch

MODEL = Path(os.environ.get("MASKABLE_PPO_MODEL", "runs/maskable_ppo.zip"))
VIEW = {"observation": "flat", "chain_features": True}
STEPS_A_SNAPSHOT, SNAPSHOTS_KEPT = 50_000, 5


class Player:
    """A policy as an agent: by default the saved model's."""

    def __init__(self, policy=None, deterministic: bool = True) -> None:
        self.policy = policy or MaskablePPO.load(MODEL, device="cpu").policy
        self.deterministic = deterministic

    def choose_batch(self, batch: Batch):
        lines, _ = self.policy.predict(
            batch.observe(**VIEW), action_masks=batch.masks(), deterministic=self.deterministic
        )
        return lines


def train(size: str, opponent: str, self_play: float, minutes: float, seed: int) -> MaskablePPO:
    settings = {"size": size, "opponents": [opponent], "reward": "boxes", **VIEW}
    envs = make_vec_env(lambda: gymnasium.make("dab_agents:DotsAndBoxes-v0", **settings), 64)
    end = time.monotonic() + 60 * minutes

    def time_left() -> float:
        return max(0, end - time.monotonic()) / (60 * minutes)

    model = MaskablePPO(
        "MlpPolicy",
        VecNormalize(envs, norm_obs=False, gamma=1),
        learning_rate=lambda _: 1e-3 * time_left(),
        n_steps=64,
        batch_size=512,
        n_epochs=3,
        gamma=1,
        gae_lambda=0.9,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [256, 256]},
        seed=seed,
        device="cpu",
    )
    snapshots = deque(maxlen=SNAPSHOTS_KEPT)

    def add_snapshot(*_: object) -> bool:
        policy = model.policy_class(
            model.observation_space, model.action_space, model.lr_schedule, **model.policy_kwargs
        )
        policy.load_state_dict(model.policy.state_dict())
        snapshots.append(Player(policy, deterministic=False))
        pool = {opponent: 1 - self_play} | dict.fromkeys(snapshots, self_play / len(snapshots))
        envs.env_method("set_opponents", pool)  # set_attr would stop at the Monitor wrapper
        return True

    add_snapshot()
    snapshotting = EveryNTimesteps(STEPS_A_SNAPSHOT, ConvertCallback(add_snapshot))
    return model.learn(10**12, [snapshotting, ConvertCallback(lambda *_: time_left() > 0)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", default="5")
    parser.add_argument("--opponent", default="medium")
    parser.add_argument("--self-play", type=float, default=0.2, help="the share of games")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--games", default="200")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    if not flags.minutes > 0:
        parser.error("--minutes must be more than 0")
    if not 0 <= flags.self_play <= 1:
        parser.error("--self-play must be from 0 to 1")
    if MODEL.exists():
        parser.error(f"{MODEL} exists: move it, or set MASKABLE_PPO_MODEL to another path")
    MODEL.parent.mkdir(parents=True, exist_ok=True)

    model = train(flags.size, flags.opponent, flags.self_play, flags.minutes, flags.seed)
    model.save(MODEL)
    print(f"Saved {MODEL} after {model.num_timesteps:,} steps.", flush=True)
    entrants = f"py:{os.path.relpath(__file__)}:Player", "easy", "medium"
    tournament = "tournament", *entrants, "--size", flags.size, "--games", flags.games
    sys.exit(subprocess.call([sys.executable, "-m", "dab_app", *tournament]))
