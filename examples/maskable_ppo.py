"""Trains Stable-Baselines3's MaskablePPO against Medium, then enters it in a tournament.

    python examples/maskable_ppo.py --size 5 --minutes 10

The model is saved, so that it can play again later, as `py:examples/maskable_ppo.py:Player`.
Set MASKABLE_PPO_MODEL to keep it somewhere other than runs/maskable_ppo.zip.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from dab_env import Batch, Game

MODEL = Path(os.environ.get("MASKABLE_PPO_MODEL", "runs/maskable_ppo.zip"))
VIEW = {"observation": "flat", "chain_features": True}


class Player:
    """The saved model as an agent."""

    def __init__(self) -> None:
        self.model = MaskablePPO.load(MODEL, device="cpu")

    def choose(self, game: Game) -> int:
        observation = Batch.of(game).observe(**VIEW)[0]
        line, _ = self.model.predict(observation, action_masks=game.mask(), deterministic=True)
        return int(line)


def train(size: str, opponent: str, minutes: float, seed: int) -> MaskablePPO:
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
    return model.learn(10**12, ConvertCallback(lambda *_: time_left() > 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", default="5")
    parser.add_argument("--opponent", default="medium")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--games", default="200")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    if not flags.minutes > 0:
        parser.error("--minutes must be more than 0")
    if MODEL.exists():
        parser.error(f"{MODEL} exists: move it, or set MASKABLE_PPO_MODEL to another path")
    MODEL.parent.mkdir(parents=True, exist_ok=True)

    model = train(flags.size, flags.opponent, flags.minutes, flags.seed)
    model.save(MODEL)
    print(f"Saved {MODEL} after {model.num_timesteps:,} steps.", flush=True)
    entrants = f"py:{os.path.relpath(__file__)}:Player", "easy", "medium"
    tournament = "tournament", *entrants, "--size", flags.size, "--games", flags.games
    sys.exit(subprocess.call([sys.executable, "-m", "dab_app", *tournament]))
