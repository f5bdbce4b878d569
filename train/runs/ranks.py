"""The processes of a run: one, or as many as torchrun started."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")


class Ranks:
    """This process's place among them. Rank 0 alone writes files and shows progress."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._is_shared = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if self._is_shared else 0
        self.count = distributed.get_world_size() if self._is_shared else 1

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in order of rank, on every rank."""
        if not self._is_shared:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def average_gradients(self, network: torch.nn.Module) -> None:
        """Gives every rank the mean gradient, in one message."""
        if not self._is_shared:
            return
        gradients = [each.grad for each in network.parameters() if each.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients]) / self.count
        distributed.all_reduce(flat)
        means = torch.split(flat, [each.numel() for each in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view_as(gradient))


@contextlib.contextmanager
def join_ranks(device: torch.device) -> Iterator[Ranks]:
    """Joins torchrun's group if there is one: Gloo on CPUs, and NCCL with a GPU for each rank."""
    if "WORLD_SIZE" not in os.environ or "RANK" not in os.environ or distributed.is_initialized():
        yield Ranks(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device)
    finally:
        distributed.destroy_process_group()
