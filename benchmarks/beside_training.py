"""`evaluate` of a user's convolutional network, while a run trains on the same cores."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, Popen

import numpy as np
import torch
from measure import print_table, seconds
from torch import nn

from dab_agents.ppo import TorchAgent
from dab_arena import evaluate

GAMES, ROUNDS = 200, 5


@contextlib.contextmanager
def training() -> Iterator[None]:
    """A run in another process, from its first iteration to the end of the block."""
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        command = [sys.executable, "-m", "dab_app", "train", "--minutes", "30", "--out", run]
        with Popen(command, stdout=DEVNULL, stderr=DEVNULL) as trainer:
            try:
                while not (run / "metrics.csv").exists():
                    if trainer.poll() is not None:
                        sys.exit("the run ended before its first iteration")
                    time.sleep(0.5)
                yield
            finally:
                trainer.kill()


def evaluation_seconds(agent: TorchAgent, threads: int) -> float:
    torch.set_num_threads(threads)
    return seconds(lambda: evaluate(agent, games=GAMES, seed=1), time.perf_counter)


if __name__ == "__main__":
    layers = nn.Conv2d(7, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()
    tower = TorchAgent(nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 11 * 11, 60)))
    settings = torch.get_num_threads(), 1
    with training():
        rounds = [[evaluation_seconds(tower, each) for each in settings] for _ in range(ROUNDS)]
    usual, single = np.median(rounds, axis=0)
    header = ["`evaluate` beside a run", "Seconds", "With one torch thread", "Ratio"]
    row = [f"{GAMES} games", f"{usual:.2f}", f"{single:.2f}", f"{usual / single:.1f}×"]
    print_table(header, [row])
