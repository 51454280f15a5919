"""Muon (Jordan et al. 2024): momentum, then the nearest orthogonal matrix.

torch.optim.Muon takes matrices one at a time and always in bfloat16, which many CPUs only emulate. This one takes
all of a shape together, in the precision that the device is fast in.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
QUINTIC = (3.4445, -4.775, 2.0315)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton–Schulz steps, which take the singular values of (N, rows, columns) close to 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    a, b, c = QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def _matrix(weight: Tensor) -> Tensor:
    """A view of a linear or channels-last convolution weight, with one row per output."""
    return weight.permute(0, 2, 3, 1).flatten(1) if weight.ndim == 4 else weight


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, bfloat16: bool) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([_matrix(weight.grad) for weight in weights])
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp_(state["momentum"], MOMENTUM).to(self.dtype)).float()
            rate = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            if weights[0].ndim == 4:
                updates = updates.unflatten(2, (*weights[0].shape[2:], -1)).permute(0, 1, 4, 2, 3)
            if group["weight_decay"]:
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, updates.unbind(), alpha=-rate)
