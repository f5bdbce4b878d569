"""Training speed and memory on 5×5, beside Stable-Baselines3's MaskablePPO if it is installed."""

import importlib.util
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
from measure import peak_megabytes, peak_megabytes_of, print_table, seconds

from dab_agents.ppo.checkpoint import load_checkpoint

RECIPES = {
    "plain PPO": ["--no-guidance"],
    "with solver guidance": [],
    "plain PPO, float32": ["--no-guidance", "--precision", "float32"],
    "three players": ["--players", "3"],
}


def our_row(name, flags):
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        command = [sys.executable, "-m", "dab_train", "--minutes", "0.2", "--out", str(run), *flags]
        megabytes = peak_megabytes_of(command)
        (totals,) = load_checkpoint(run).history
    return name, f"{totals['steps'] / totals['seconds']:,.0f}", f"{megabytes:.0f} MB"


def peer_row(decisions=8192):
    from sb3_contrib import MaskablePPO

    env = gymnasium.make("dab_agents:DotsAndBoxes-v0", size=5, opponents=["medium"])
    model = MaskablePPO("MlpPolicy", env, seed=1)
    spent = seconds(lambda: model.learn(decisions), time.perf_counter)
    # The opponent inside draws about as many lines again.
    return (
        "MaskablePPO, its defaults",
        f"{2 * decisions / spent:,.0f}",
        f"{peak_megabytes():.0f} MB",
    )


def rows():
    for name, flags in RECIPES.items():
        yield our_row(name, flags)
    if importlib.util.find_spec("sb3_contrib"):
        yield peer_row()


if __name__ == "__main__":
    print_table(["Trainer", "Lines drawn a second", "Peak memory"], rows())
