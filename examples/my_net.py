"""A network of your own: `dab train --network py:examples/my_net.py:Net`."""

from torch import nn


class Net(nn.Module):
    def __init__(self, observation_shape, lines, players):
        super().__init__()
        channels, height, width = observation_shape
        self.body = nn.Sequential(
            nn.Conv2d(channels, 32, 3, stride=2),  # one cell for each box, with its four sides
            nn.ReLU(),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * (height // 2) * (width // 2), 128),
            nn.ReLU(),
        )
        self.policy, self.value = nn.Linear(128, lines), nn.Linear(128, players)

    def forward(self, observations):
        hidden = self.body(observations)
        return self.policy(hidden), self.value(hidden)
