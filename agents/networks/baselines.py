"""`--network mlp` and `--network resnet`. They are written just as a user's network is."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from dab_env.geometry import line_cells


class MLP(nn.Module):
    """Three hidden layers on either form of observation."""

    def __init__(self, observation_shape: tuple[int, ...], lines: int, players: int) -> None:
        super().__init__()
        width = 256
        self.body = nn.Sequential(
            *(nn.Flatten(), nn.Linear(math.prod(observation_shape), width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()),
        )
        self.policy, self.value = nn.Linear(width, lines), nn.Linear(width, players)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        return self.policy(hidden), self.value(hidden)


class ResidualBlock(nn.Module):
    """Updates each box from the junctions that it is joined to, and then the whole position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix, self.context = nn.Linear(2 * width, width), nn.Linear(width, width)
        self.out = nn.Linear(width, width)
        self.position = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, boxes: Tensor, position: Tensor, joined: Tensor, junctions: Tensor
    ) -> tuple[Tensor, Tensor]:
        hidden = self.mix(torch.cat([boxes, joined @ boxes], 2)) + self.context(position)
        boxes = boxes + self.out(hidden.relu())
        # A sum and not a mean, since the game turns on counts.
        return boxes, position + self.position(torch.cat([position, junctions @ boxes / 8], 2))


class ResNet(nn.Module):
    """Residual blocks with one cell for each box, and one vector for the whole position.

    A 3×3 kernel mixes boxes that a drawn line keeps apart, and cannot follow a chain. So a box's
    neighbours here are the junctions that undrawn lines lead to. It takes a board of any size.
    """

    observation = "planes-v1"

    def __init__(
        self,
        observation_shape: tuple[int, ...],
        lines: int,
        players: int,
        width: int = 48,
        blocks: int = 3,
    ) -> None:
        super().__init__()
        if len(observation_shape) != 3:
            raise ValueError("it needs planes as its observation")
        channels, height, breadth = observation_shape
        self.box_in, self.line_in = nn.Linear(2 * channels, width), nn.Linear(channels, width)
        self.position_in = nn.Linear(channels, width)
        self.blocks = nn.ModuleList(ResidualBlock(width) for _ in range(blocks))
        self.from_boxes, self.policy = nn.Linear(width, width), nn.Linear(width, 1)
        self.from_position = nn.Linear(width, width)
        self.value = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 2 * players))

        rows, cols = line_cells((height // 2, breadth // 2))
        box_rows, box_cols = np.mgrid[1:height:2, 1:breadth:2].reshape(2, 1, -1)
        is_side = abs(rows[:, None] - box_rows) + abs(cols[:, None] - box_cols) == 1
        self.cells = nn.Buffer(torch.tensor(rows * breadth + cols), persistent=False)
        self.sides = nn.Buffer(torch.tensor(is_side).float(), persistent=False)  # by line and box

    def forward(self, observations: Tensor) -> dict[str, Tensor]:
        cells = self.cells.expand(*observations.shape[:2], -1)
        lines, grid = observations.flatten(2).gather(2, cells).mT, observations[..., 1::2, 1::2]
        boxes = self.box_in(torch.cat([grid.flatten(2).mT, self.sides.T @ lines / 2], 2))
        position = self.position_in(observations[:, None, :, 0, 0])
        joined, junctions = self._joined(lines[..., 1:2])  # the second plane has the undrawn lines
        for block in self.blocks:
            boxes, position = block(boxes, position, joined, junctions)
        return self.heads(lines, boxes.unflatten(1, grid.shape[2:]), position[:, 0])

    def heads(self, lines: Tensor, boxes: Tensor, position: Tensor) -> dict[str, Tensor]:
        """The outputs. `boxes` is (batch, rows, cols, width), and `position` is (batch, width)."""
        around = self.sides @ self.from_boxes(boxes.flatten(1, 2))
        hidden = self.line_in(lines) + around + self.from_position(position)[:, None]
        values, margins = self.value(position).chunk(2, 1)
        return {"logits": self.policy(hidden.relu())[..., 0], "values": values, "margins": margins}

    def _joined(self, undrawn: Tensor) -> tuple[Tensor, Tensor]:
        """By pair of boxes, whether the second is a junction that the first leads to."""
        shared = self.sides.T @ (undrawn * self.sides)  # its diagonal counts each box's open sides
        junctions = (shared.diagonal(0, 1, 2)[:, None] > 2).to(shared.dtype)
        same = torch.eye(shared.shape[1], device=shared.device)
        adjacent = shared * (1 - same)
        through_chains = same + adjacent * (1 - junctions)
        for _ in range(3):  # each squaring doubles the reach, up to chains of eight
            through_chains = (through_chains @ through_chains).clamp(max=1)
        return through_chains @ adjacent * junctions * (1 - same), junctions


class _BlockV0(nn.Module):
    """Two convolutions. The board's mean goes between them, since chains are counted globally."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.pooled = nn.Linear(width, width)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        hidden = self.first(planes).add_(self.pooled(planes.mean((2, 3)))[..., None, None])
        result: Tensor = self.second(hidden.relu_()).add_(planes)
        return result.relu_()


class ResNetV0(nn.Module):
    """`resnet-v0`: plain 3×3 convolutions, with one cell for each dot."""

    def __init__(self, observation_shape: tuple[int, ...], lines: int, players: int) -> None:
        super().__init__()
        channels, height, breadth = observation_shape
        width, blocks = 32, 3
        self.body = nn.Sequential(
            nn.Conv2d(channels, width, 3, stride=2, padding=1),
            nn.ReLU(),
            *(_BlockV0(width) for _ in range(blocks)),
        )
        self.policy = nn.Sequential(nn.Conv2d(width, 4, 1), nn.PixelShuffle(2))
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, players))
        self.rows, self.cols = line_cells((height // 2, breadth // 2))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations)
        return self.policy(hidden)[:, 0, self.rows, self.cols], self.value(hidden.mean((2, 3)))
