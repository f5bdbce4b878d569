"""Training speed and memory on 5×5, beside MaskablePPO if Stable-Baselines3 is installed."""

import importlib.util
import shutil
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
from measure import peak_megabytes, peak_megabytes_of, print_table, seconds

from dab_agents.networks.checkpoint import load_checkpoint

RECIPES = {
    "with the solver's labels": ["--minutes", "0.3"],
    "plain PPO": ["--minutes", "0.3", "--no-guidance"],
    "three players": ["--minutes", "0.3", "--players", "3"],
}


def trainer_row(name, flags, folder):
    run = folder / "run"
    command = [sys.executable, "-m", "dab_train", "--out", str(run), "--precision", "float32"]
    megabytes = peak_megabytes_of([*command, *flags])
    (totals,) = load_checkpoint(run).history
    shutil.rmtree(run)
    speed, cores = (totals[each] / totals["seconds"] for each in ("steps", "cpu_seconds"))
    return name, f"{speed:,.0f}", f"{cores:.2f}", f"{megabytes:.0f} MB"


def peer_row(decisions=8192):
    from sb3_contrib import MaskablePPO

    env = gymnasium.make("dab_agents:DotsAndBoxes-v0", size=5, opponents=["medium"])
    model = MaskablePPO("MlpPolicy", env, seed=1)
    spent = seconds(lambda: model.learn(decisions), time.perf_counter)
    # The opponent inside draws about as many lines again.
    return (
        "MaskablePPO, its defaults",
        f"{2 * decisions / spent:,.0f}",
        "",
        f"{peak_megabytes():.0f} MB",
    )


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in RECIPES.items():
            # Without the curriculum, so that every step is on 5×5.
            yield trainer_row(name, [*flags, "--no-curriculum"], Path(folder))
    if importlib.util.find_spec("sb3_contrib"):
        yield peer_row()


if __name__ == "__main__":
    print_table(["Trainer", "Lines drawn a second", "Cores busy", "Peak memory"], rows())
