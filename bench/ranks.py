"""The processes that share a run: one, or those that torchrun or SLURM started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from bench import devices

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leader(self) -> bool:
        """The one rank that writes a run's checkpoints and records."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every rank's value. All ranks must call it, so it is also a barrier."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def share(self, value: T) -> T:
        """The leader's value, on every rank."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0)
        return values[0]

    def any(self, flag: bool) -> bool:
        """Whether any rank has the flag. It travels between CPUs, so the GPUs do not wait."""
        return bool(self.sum(torch.tensor(int(flag)))) if self.size > 1 else flag

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values


@contextmanager
def join(device_name: str, rendezvous: str = "env://") -> Iterator[Ranks]:
    """Join the process group that torchrun's variables describe, if there is one."""
    devices.keep_freed_memory()
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = devices.choose(device_name, int(os.environ.get("LOCAL_RANK", 0)))
    if size > 1:
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, rendezvous, timedelta(hours=2), size, rank)
    yield Ranks(device, rank, size)
    if size > 1:
        distributed.destroy_process_group()
