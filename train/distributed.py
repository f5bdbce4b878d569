"""The processes of a run, one or as many as torchrun started, with their devices and clocks."""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import torch
from torch import distributed
from torch.distributed.rendezvous import rendezvous

from dab_agents.external.loading import as_setting_error
from dab_agents.networks.network import Network
from dab_agents.networks.tensor_file import Tensors
from dab_env._internal.cores import MAX_THREADS, usable_cores
from dab_env.errors import DabError, SettingError

Value = TypeVar("Value")


class Ranks:
    """This process's place among them. Rank 0 alone writes files and shows progress."""

    def __init__(self) -> None:
        self.device = torch.device("cpu")
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self._is_shared = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if self._is_shared else 0
        self.count = distributed.get_world_size() if self._is_shared else 1

    def use_device(self, name: str) -> None:
        """Sets where this rank's networks run. A machine's ranks count up from the named GPU."""
        with as_setting_error(f"the device {name!r} cannot be used"):
            self.device = torch.device(name)
            if self.device.type == "cuda":
                index, count = (self.device.index or 0) + self.local_rank, torch.cuda.device_count()
                if index >= count:
                    raise SettingError(
                        f"this process needs cuda:{index}, and torch finds {count} CUDA devices: "
                        "use the cpu, or one process for each GPU"
                    )
                self.device = torch.device("cuda", index)
                torch.cuda.set_device(self.device)
            torch.zeros(1, device=self.device).item()

    def copy_of(self, network: Network, weights: Tensors, precision: str = "float32") -> Network:
        """A new network like that one, with those weights, on this rank's device."""
        made = network.copy()
        made.move_to(self.device, torch.bfloat16 if precision == "bfloat16" else torch.float32)
        made.load(weights)
        return made

    def alone(self) -> "Ranks":
        """This rank as if it were the only one."""
        single = copy.copy(self)
        single._is_shared, single.rank, single.count = False, 0, 1
        return single

    def from_first(self, action: Callable[[], Value]) -> Value:
        """What `action` gives on rank 0. If it refuses, every rank does, so none waits."""
        outcome: Any = None
        if self.rank == 0:
            try:
                outcome = action()
            except (DabError, OSError) as refusal:
                outcome = refusal
        if isinstance(outcome := self.gather(outcome)[0], Exception):
            raise outcome
        return cast(Value, outcome)

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, in order of rank, on every rank."""
        if not self._is_shared:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def average(self, tensors: list[torch.Tensor]) -> None:
        """Replaces each tensor with its mean over the ranks, in one message."""
        if self._is_shared and tensors:
            flat = torch.cat([each.flatten() for each in tensors]) / self.count
            distributed.all_reduce(flat)
            means = torch.split(flat, [each.numel() for each in tensors])
            for tensor, mean in zip(tensors, means, strict=True):
                tensor.copy_(mean.view_as(tensor))


class Stopwatch:
    """Times iterations alike on every rank. It starts with the first, after all compiling."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._last: tuple[float, float] | None = None

    def begin_iteration(self) -> None:
        """Marks the start of learning."""
        self._began = time.perf_counter()
        self._last = self._last or (self._began, time.process_time())

    def end_learning(self) -> None:
        """Marks the start of waiting for the actors."""
        self._learnt = time.perf_counter()

    def end_iteration(self, steps: int) -> tuple[float, float, dict[str, float]]:
        """The seconds since the last iteration ended, all ranks' CPU seconds, and the metrics."""
        assert self._last
        (then, cpu_then), now, cpu_now = self._last, time.perf_counter(), time.process_time()
        self._last = now, cpu_now
        seconds, cpu_seconds = zip(
            *self._ranks.gather((now - then, cpu_now - cpu_then)), strict=True
        )
        metrics = {
            "time/steps_per_second": steps / (now - self._began),
            "time/learning": self._learnt - self._began,
            "time/waiting_for_actors": now - self._learnt,
        }
        return seconds[0], sum(cpu_seconds), metrics


def cores_of_rank() -> int:
    """This process's share of the machine."""
    return min(max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), MAX_THREADS)


def is_under_torchrun() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_restart() -> bool:
    """Whether torchrun started it again, after a failure."""
    return os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") != "0"


@contextlib.contextmanager
def join_ranks() -> Iterator[Ranks]:
    """Joins torchrun's group if there is one: Gloo for the CPU, and NCCL for any GPUs."""
    if "WORLD_SIZE" not in os.environ or "RANK" not in os.environ or distributed.is_initialized():
        yield Ranks()
        return
    has_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    store, rank, count = next(rendezvous("env://"))
    # torchrun's store can outlive a restart, and with it the addresses of the dead ranks.
    attempt = (store.add("dab/joined", 1) - 1) // count
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if has_gpus else "gloo",
        store=distributed.PrefixStore(f"dab/{attempt}", store),  # type: ignore[attr-defined]
        rank=rank,
        world_size=count,
    )
    try:
        yield Ranks()
    finally:
        distributed.destroy_process_group()
