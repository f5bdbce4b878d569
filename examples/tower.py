"""An ordinary convolutional tower: `dab train --network py:examples/tower.py:Tower`."""

import torch
from torch import nn

from dab_env import line_cells


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, hidden):
        return (hidden + self.second(self.first(hidden).relu())).relu()


class Tower(nn.Module):
    """With `stride=2` the blocks see one cell for each dot, and cost a third as much."""

    def __init__(self, observation_shape, lines, players, width=32, blocks=3, stride=2):
        super().__init__()
        channels, height, breadth = observation_shape
        self.stem = nn.Conv2d(channels, width, 3, stride, padding=1)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(blocks)))
        self.enlarge = nn.ConvTranspose2d(width, width, 3, stride, padding=1)
        self.skip = nn.Conv2d(channels, width, 1)
        self.policy = nn.Conv2d(width, 1, 1)
        self.value = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 2 * players))
        self.rows, self.cols = map(torch.tensor, line_cells((height // 2, breadth // 2)))

    def forward(self, observations):
        hidden = self.blocks(self.stem(observations).relu())
        cells = (self.enlarge(hidden) + self.skip(observations)).relu()
        logits = self.policy(cells)[:, 0, self.rows, self.cols]
        values, margins = self.value(hidden.mean((2, 3))).chunk(2, 1)
        return {"logits": logits, "values": values, "margins": margins}
