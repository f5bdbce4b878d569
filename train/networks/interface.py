"""The loop's whole view of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import nn

from dab_agents.agent import Agent
from dab_agents.ppo.prediction import Prediction
from dab_agents.ppo.tensor_file import Tensors
from dab_env._internal.jit import Array
from dab_env.batch import Batch

Act: TypeAlias = Callable[[Batch, Array, Array, Array], None]
"""`act(batch, games, seeds, samples)` samples a line in each listed game, and draws it.

It records the position, the choice and the network's values in `samples`, by game and ply.
With guidance it may first make free captures, which leave no sample.
"""


class Forward(NamedTuple):
    """A minibatch through the network. A move is one of its outputs: a line, or equal lines."""

    prediction: Prediction
    moves: Array
    """The move that each sample played."""
    move_flags: Array
    """By sample and move: its labels, or 0 if there is no such move."""


class Network(ABC):
    """A kind of network. Weights are plain arrays, so that threads and files can share them."""

    predicts_margins: bool
    """Whether its values include each seat's margin, beside its probability of winning."""

    @abstractmethod
    def first_weights(self) -> Tensors:
        """Random weights, from the run's seed."""

    @abstractmethod
    def agent(self, weights: Tensors, temperature: float) -> Agent:
        """A player."""

    @abstractmethod
    def actor(self, weights: Tensors) -> Act:
        """The policy for one rollout, in one thread."""

    @abstractmethod
    def module(self, weights: Tensors) -> nn.Module:
        """A module for the learner to train."""

    @abstractmethod
    def hidden_matrices(self, module: nn.Module) -> dict[str, tuple[int, ...]]:
        """The parameters that suit Muon, each with its shape as a matrix or a stack of them."""

    @abstractmethod
    def forward(
        self, module: nn.Module, samples: Array, dtype: torch.dtype, rng: np.random.Generator
    ) -> Forward:
        """Predictions, with gradients."""

    def update_buffers(self, module: nn.Module, samples: Array) -> None:  # noqa: B027
        """Called after each iteration's updates, with some of its samples."""
