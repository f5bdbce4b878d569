"""Trains the default recipe, and each change to it, for equal CPU time. About twenty minutes.

The learning curves are saved as runs/learning-curves.png.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from measure import describe, print_table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dab_arena import evaluate
from dab_train import TrainConfig, train

MINUTES = 1.5
GAMES = 2000
BASE = {"minutes": MINUTES, "clock": "cpu", "seed": 1, "eval_against": None}
CHANGES = {
    "the default": {},
    "--seed 2": {"seed": 2},
    "--no-guidance": {"guidance": False},
    "--no-curriculum": {"curriculum": False},
    "--schedule linear": {"schedule": "linear"},
    "--optimizer adam --learning-rate 0.003": {"optimizer": "adam", "learning_rate": 0.003},
    "--self-play 1": {"self_play": 1},
    "--replay 0": {"replay": 0},
    "--win-weight 0": {"win_weight": 0},
    "--earliest-start 0": {"earliest_start": 0},
    "--width 32 --rounds 3": {"width": 32, "rounds": 3},
    "--search-nodes 3000": {"search_nodes": 3000},
}


def row(name, change, axes):
    with tempfile.TemporaryDirectory() as folder:
        config = TrainConfig(**BASE | change)
        run = train(config, Path(folder, "run"), quiet=True)
        log = EventAccumulator(str(run.folder), size_guidance={"scalars": 0}).Reload()
        if "win_rate/hard" in log.Tags()["scalars"]:
            points = log.Scalars("win_rate/hard")
            minutes = [MINUTES * point.step / run.steps for point in points]
            axes.plot(minutes, [100 * point.value for point in points], label=name)
        rates = [
            describe(evaluate(run.agent, against, games=GAMES, seed=2003, opening=0))[0]
            for against in ("exact:lines=32", "hard")
        ]
    return name if not change else f"`{name}`", f"{run.steps / 1e6:.2f} M", *rates


def main():
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    axes.set_prop_cycle(color=plt.colormaps["Paired"].colors)  # twelve, where the default has ten
    rows = (row(name, change, axes) for name, change in CHANGES.items())
    print_table(["Recipe", "Steps", "Against `exact:lines=32`", "Against `hard`"], rows)
    axes.set(xlabel="CPU minutes", ylabel="Training games won against Hard (%)")
    axes.legend(fontsize=8, frameon=False)
    Path("runs").mkdir(exist_ok=True)
    figure.savefig("runs/learning-curves.png", dpi=110)


if __name__ == "__main__":
    main()
