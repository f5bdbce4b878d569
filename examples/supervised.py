"""Learns 3×3 from solved positions alone, then sits the exam: `python examples/supervised.py`.

For a data set of your own, run `dab dataset --size 3 --observation flat --out FILE`, and name FILE.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dab_arena import exam, write_dataset


class Student:
    """A network on the observations, which draws its top line."""

    def __init__(self, data, width=256):
        self.form = str(data["observation"]), bool(data["chain_features"])
        inputs, lines = data["observations"][0].size, data["masks"].shape[1]
        hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.network = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, lines))

    def log_probs(self, observations, masks):
        logits = self.network(torch.as_tensor(observations).float())
        return logits.masked_fill(torch.as_tensor(masks) == 0, -1e9).log_softmax(dim=1)

    @torch.no_grad()
    def choose_batch(self, batch):
        return self.log_probs(batch.observe(*self.form), batch.masks()).argmax(dim=1)


def learn(student, data, epochs):
    """Raises the probability of drawing any one of the optimal lines."""
    is_optimal = torch.as_tensor(data["line_values"] == data["values"][:, None])
    optimizer = torch.optim.AdamW(student.network.parameters(), lr=2e-3)
    rng = np.random.default_rng(0)
    for epoch in range(1, epochs + 1):
        losses = []
        for rows in np.array_split(rng.permutation(len(is_optimal)), -(-len(is_optimal) // 256)):
            log_probs = student.log_probs(data["observations"][rows], data["masks"][rows])
            loss = -log_probs.masked_fill(~is_optimal[rows], -1e9).logsumexp(dim=1).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path("runs/solved-3x3.npz"))
    parser.add_argument("--positions", type=int, default=50_000, help="if FILE must be made")
    parser.add_argument("--epochs", type=int, default=10)
    flags = parser.parse_args()
    if not flags.file.exists():
        print(f"Solving {flags.positions:,} positions for {flags.file}")
        write_dataset(
            flags.file, 3, positions=flags.positions, observation="flat", chain_features=True
        )
    data = dict(np.load(flags.file))
    torch.manual_seed(0)
    student = Student(data)
    learn(student, data, flags.epochs)
    print(exam(student, size=data["size"]))


if __name__ == "__main__":
    main()
