"""The network for vectors."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.nets.layers import NEAR_ZERO, linear, sinusoids
from bench.nets.operations import dropout
from methods.noise import Noise

TIME_FEATURES = 32
TIME_SCALE = 8.0


class MLP(nn.Module):
    """A residual MLP over all positions at once, with the UNet's signature. It is small enough to stay in float32."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        grid: tuple[int, ...],
        labels: int = 0,
        *,
        width: int,
        blocks: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if width < 1 or blocks < 1:
            raise ValueError("net.width and net.blocks must be at least 1")
        self.rate = dropout
        self.first = nn.Linear(math.prod(grid) * in_channels, width)
        self.embed = nn.Linear(TIME_FEATURES, width, bias=False)
        self.embed_labels = linear(labels, width, bias=False) if labels else None
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(blocks))
        self.last = linear(width, math.prod(grid) * out_channels, NEAR_ZERO)

    def forward(self, x: Tensor, time: Tensor, labels: Tensor | None = None, noise: Noise | None = None) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            h = self.first(x.flatten(1)) + self.embed(sinusoids(TIME_SCALE * time, TIME_FEATURES))
            if self.embed_labels is not None and labels is not None:
                h = h + self.embed_labels(labels)
            for block in self.blocks:
                h = h + block(dropout(F.silu(h), self.rate, noise))
            return self.last(F.silu(h)).reshape(*x.shape[:-1], -1)
