"""A model in the form that a method calls it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from methods.noise import Noise


@dataclass
class CountedNetwork:
    """Arranges a method's (B, D, F) as the data's grid, applies autocast to the model alone, and counts the calls."""

    model: Callable[..., Tensor]
    grid: tuple[int, ...]
    bfloat16: bool = False
    labels: Tensor | None = None  # augmentation parameters
    noise: Noise | None = None  # turns dropout on
    before_call: Callable[[], None] = lambda: None
    calls: int = 0

    def __call__(self, x: Tensor, time: Tensor) -> Tensor:
        self.before_call()
        self.calls += 1
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.bfloat16):
            output = self.model(x.float().reshape(len(x), *self.grid, -1), time.float(), self.labels, self.noise)
        return output.reshape(*x.shape[:2], -1).to(x.dtype)
