"""Samples: positions with named arrays, which algorithms make and losses read."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from torch import Tensor

from dab_agents.networks.network import Network
from dab_agents.networks.torch_agent import CPU, to_device
from dab_env._internal.jit import Array
from dab_env.batch import Batch
from dab_env.errors import SettingError
from dab_env.geometry import line_count
from dab_train.positions import Turn, pack, unpack
from dab_train.rollout import Rollout


class Samples:
    """Rows of one board, as the network saw them, with seats counted from the mover.

    Each array is an attribute, which gives it as a tensor. One whose name ends in `positions`
    is given and read as a Batch. Indexing takes some of the rows.
    """

    def __init__(
        self, size: tuple[int, int], arrays: dict[str, Array], network: Network | None = None
    ) -> None:
        self.size = size
        """The board's rows and columns."""
        self.arrays = arrays
        """Every array by name, in NumPy."""
        self._network = network

    @classmethod
    def of(cls, rollout: Rollout, **arrays: Array | Batch) -> Self:
        """The rollout's `positions`, `actions`, `log_probs` and `final_owners`, with `arrays`."""
        samples = cls(rollout.ends.size, {"positions": pack(rollout.positions)})
        answers = rollout.answers.keys() & {"actions", "log_probs"}
        own = {name: rollout.answers[name] for name in sorted(answers)}
        return samples.replace(**own | {"final_owners": rollout.final_owners} | arrays)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, which have the same arrays."""
        names = parts[0].arrays
        arrays = {name: np.concatenate([part.arrays[name] for part in parts]) for name in names}
        return cls(parts[0].size, arrays)

    def replace(self, **arrays: Array | Batch) -> Self:
        """The same rows, with these arrays added or replaced."""
        stored = {name: _stored(name, value, len(self)) for name, value in arrays.items()}
        return type(self)(self.size, self.arrays | stored)

    def turned(self, rng: np.random.Generator) -> Self:
        """Each row under a random symmetry: positions, `actions`, and arrays by line or by box."""
        turn, arrays = Turn.random(self.size, len(self), rng), dict(self.arrays)
        for name, array in self.arrays.items():
            if name.endswith("positions"):
                arrays[name] = turn.packed(array)
            elif name == "actions":
                arrays[name] = turn.line(array)
            elif array.shape[1:] == (line_count(*self.size),):
                arrays[name] = turn.by_line(array)
            elif array.shape[1:] == self.size:
                arrays[name] = turn.by_box(array)
        return type(self)(self.size, arrays)

    def __len__(self) -> int:
        return len(self.arrays["positions"])

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.size, {name: array[rows] for name, array in self.arrays.items()})

    def __getattr__(self, name: str) -> Any:
        arrays = vars(self).get("arrays", {})  # which is missing while samples are unpickled
        if name not in arrays:
            raise AttributeError(f"these samples have no {name}, only {', '.join(arrays)}")
        is_batch = name.endswith("positions")
        value = unpack(arrays[name], self.size) if is_batch else self._tensor(arrays[name])
        setattr(self, name, value)
        return value

    @functools.cached_property
    def observations(self) -> Any:
        """In a loss: what `forward` was given."""
        if self._network is None:
            raise SettingError("samples have observations only in a loss: use their positions")
        return self._network.observe(self.positions)

    @functools.cached_property
    def masks(self) -> Tensor:
        """True for each undrawn line."""
        return self._tensor(self.arrays["positions"][:, : line_count(*self.size)] == 0)

    @functools.cached_property
    def final_owners(self) -> Tensor:
        """By row and column, the seat that ends up with each box."""
        if (self.arrays["final_owners"] < 0).any():
            raise SettingError(
                "games are played to their end only if a loss reads samples.final_owners the first "
                "time that it is called: read it every time"
            )
        return self._tensor(self.arrays["final_owners"].astype(np.int64))

    def _tensor(self, array: Array) -> Tensor:
        return to_device(array.copy(), self._network.device if self._network else CPU)


class ReplayBuffer:
    """The latest samples, up to `capacity`. As an algorithm's attribute, it is saved."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.boards: dict[tuple[int, int], Samples] = {}
        """What it holds, by the board's size."""

    def add(self, samples: Samples) -> None:
        """Adds the samples. Past its capacity, each board forgets the same share of its oldest."""
        size = samples.size
        joined = Samples.join([self.boards[size], samples]) if size in self.boards else samples
        self.boards[size] = joined
        if (count := len(self)) > self.capacity:
            self.boards = {
                size: held[len(held) - len(held) * self.capacity // count :]
                for size, held in self.boards.items()
            }

    def __len__(self) -> int:
        return sum(map(len, self.boards.values()))

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Random samples of one board, which is drawn in proportion to how many it has."""
        held = [self.boards[size] for size in sorted(self.boards)]
        board = held[rng.choice(len(held), p=np.array([*map(len, held)]) / len(self))]
        return board[rng.integers(len(board), size=count)]


def _stored(name: str, value: Array | Batch, rows: int) -> Array:
    if isinstance(value, Batch) != name.endswith("positions"):
        raise SettingError(f"in samples, only a Batch has a name that ends in positions: {name}")
    array = pack(value) if isinstance(value, Batch) else np.asarray(value)
    if array.shape[:1] != (rows,):
        raise SettingError(f"{name} has shape {array.shape}, and the samples have {rows} rows")
    return array.astype(np.float32) if array.dtype == np.float64 else array
