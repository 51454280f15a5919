"""The layers of DDPM++. Activations are (B, C, H, W) in channels-last memory; a sequence has H = 1."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.nets.operations import activate, convolve, convolve_upsampled, mix_channels, upsample
from methods.noise import Noise

NEAR_ZERO = 1e-5  # initial gain of the layers that close a residual branch
HALF_VARIANCE = math.sqrt(0.5)


def linear(inputs: int, outputs: int, gain: float = 1.0, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    _initialise(layer, gain)
    return layer


def conv(inputs: int, outputs: int, kernel: tuple[int, int], gain: float = 1.0, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel[0] // 2, kernel[1] // 2))
    _initialise(layer, gain)
    return layer


def _initialise(layer: nn.Linear | nn.Conv2d, gain: float) -> None:
    nn.init.xavier_uniform_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def group_norm(channels: int) -> nn.GroupNorm:
    groups = next(g for g in range(min(32, channels // 4), 0, -1) if channels % g == 0)
    return nn.GroupNorm(groups, channels, eps=1e-6)


def sinusoids(time: Tensor, width: int) -> Tensor:
    """sin and cos of time · 10000^(−j/(n−1)) for j < n = width/2: (B,) to (B, width)."""
    angles = time[:, None] * torch.logspace(0, -4, width // 2, device=time.device)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Attention(nn.Module):
    """Single-head self-attention over all positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = group_norm(channels)
        self.qkv = linear(channels, 3 * channels, math.sqrt(0.2))
        self.project = linear(channels, channels, NEAR_ZERO)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm(x).permute(0, 2, 3, 1)
        query, key, value = self.qkv(tokens).flatten(1, 2)[:, None].chunk(3, dim=-1)
        mixed = self.project(F.scaled_dot_product_attention(query, key, value))
        return (x + mixed.reshape(tokens.shape).permute(0, 3, 1, 2)) * HALF_VARIANCE


class Block(nn.Module):
    """A residual block, which may halve or double the resolution and may end in attention."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        embedding: int,
        kernel: tuple[int, int],
        rate: float,
        attention: bool = False,
        resamples: bool = False,
    ) -> None:
        super().__init__()
        self.rate, self.resamples = rate, resamples
        self.norm_in, self.conv_in = group_norm(inputs), conv(inputs, outputs, kernel)
        self.condition = linear(embedding, outputs)
        self.norm_out, self.conv_out = group_norm(outputs), conv(outputs, outputs, kernel, NEAR_ZERO)
        self.shortcut = conv(inputs, outputs, (1, 1)) if inputs != outputs or resamples else None
        self.attention = Attention(outputs) if attention else nn.Identity()

    def forward(self, x: Tensor, embedding: Tensor, noise: Noise | None, size: torch.Size | None = None) -> Tensor:
        h, shift, skip_bias = activate(self.norm_in, x), self.condition(embedding), None
        if self.resamples and size is None:
            h, x = F.avg_pool2d(h, 2, ceil_mode=True), F.avg_pool2d(x, 2, ceil_mode=True)
        if self.shortcut is not None:  # it commutes with doubling, and is cheaper before it
            x, skip_bias = mix_channels(self.shortcut, x), self.shortcut.bias
        if size is None:
            h = convolve(self.conv_in, h, shift)
        else:
            h, x = convolve_upsampled(self.conv_in, h, size, shift), upsample(x, size)
        h = activate(self.norm_out, h, self.rate, noise)
        return self.attention(convolve(self.conv_out, h, skip_bias, x, HALF_VARIANCE))


class ResampleConv(nn.Module):
    """The original DDPM's change of resolution: a strided convolution down, or a convolution after doubling."""

    def __init__(self, channels: int, kernel: tuple[int, int], down: bool) -> None:
        super().__init__()
        self.conv = conv(channels, channels, kernel, stride=2 if down else 1)

    def forward(self, x: Tensor, embedding: Tensor, noise: Noise | None, size: torch.Size | None = None) -> Tensor:
        return self.conv(x) if size is None else convolve_upsampled(self.conv, x, size)
