"""dropout(SiLU(GroupNorm(x))), an image at a time while it is in the cache. Only x is kept for the backward pass."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bench.nets.cpu.simd import LANES, at_least, helper, inline, kernel, load, sigmoid, store, zeros

RUN = 64  # positions taken together for each vector of channels, whose constants then stay in registers


@inline
def _survival(bits: Any, at: int, dropped: int) -> Any:
    """0 for a dropped value, else the factor that keeps the mean."""
    return at_least(load(bits, at), dropped - 2**15) * (2**16 / (2**16 - dropped))


@inline
def _run(x: Any, image: int, first: int, c: int) -> Any:
    """The flat indices of channel c at the RUN positions from `first`."""
    _, positions, channels = x.shape
    start = image * positions * channels + c
    return range(start + first * channels, start + min(first + RUN, positions) * channels, channels)


@helper
def _average_groups(values: Any, groups: int) -> None:
    """Replace each of (C,) by the mean of its group."""
    size = len(values) // groups
    for first in range(0, len(values), size):
        total = 0.0
        for c in range(first, first + size):
            total += values[c]
        for c in range(first, first + size):
            values[c] = total / size


@helper
def _find_moments(x: Any, image: int, groups: int, eps: float, out: Any) -> None:
    """Fill out (2, C) with the mean and the inverse deviation of each channel's group."""
    _, positions, channels = x.shape
    # Sums are taken about one position's values, so that a large mean cannot cancel the variance.
    pivot, sums = x[image, positions // 2], np.zeros((2, channels), np.float32)
    for first in range(0, positions, RUN):
        for c in range(0, channels, LANES):
            origin, total, squares = load(pivot, c), zeros(), zeros()
            for at in _run(x, image, first, c):
                centred = load(x, at) - origin
                total, squares = total + centred, squares + centred * centred
            store(sums, c, load(sums, c) + total)
            store(sums, channels + c, load(sums, channels + c) + squares)
    mean, square = np.empty(channels), np.empty(channels)
    for c in range(channels):
        offset = sums[0, c] / positions
        mean[c] = pivot[c] + offset
        square[c] = sums[1, c] / positions - offset**2 + mean[c] ** 2
    _average_groups(mean, groups)
    _average_groups(square, groups)
    for c in range(channels):
        out[0, c], out[1, c] = mean[c], 1 / np.sqrt(max(square[c] - mean[c] ** 2, 0) + eps)


@kernel
def _forward(
    x: Any, weight: Any, bias: Any, groups: int, eps: float, bits: Any, dropped: int, out: Any, moments: Any
) -> None:
    images, positions, channels = x.shape
    for image in prange(images):
        own = moments[image]
        _find_moments(x, np.int64(image), groups, eps, own)
        for first in range(0, positions, RUN):
            for c in range(0, channels, LANES):
                mean, scale, shift = load(own, c), load(own, channels + c) * load(weight, c), load(bias, c)
                # Short loops let the CPU overlap the long chains of several sigmoids.
                for at in _run(x, np.int64(image), first, c):
                    store(out, at, sigmoid((load(x, at) - mean) * scale + shift))
                for at in _run(x, np.int64(image), first, c):
                    y = ((load(x, at) - mean) * scale + shift) * load(out, at)
                    store(out, at, y * _survival(bits, at, dropped) if dropped else y)


@kernel
def _backward(
    x: Any, weight: Any, bias: Any, groups: int, moments: Any, bits: Any, dropped: int, grad: Any, out: Any, sums: Any
) -> None:
    """Fills out with x's gradient, and adds each image's gradients of the bias and the weight to sums (B, 2, C)."""
    images, positions, channels = x.shape
    for image in prange(images):
        own, own_sums = moments[image], sums[image]
        for first in range(0, positions, RUN):
            for c in range(0, channels, LANES):
                mean, inverse, gain, shift = load(own, c), load(own, channels + c), load(weight, c), load(bias, c)
                for at in _run(x, np.int64(image), first, c):
                    store(out, at, sigmoid((load(x, at) - mean) * (inverse * gain) + shift))
                total, weighted = zeros(), zeros()
                for at in _run(x, np.int64(image), first, c):
                    unit, gate = (load(x, at) - mean) * inverse, load(out, at)
                    slope = load(grad, at) * gate * (1 + (unit * gain + shift) * (1 - gate))
                    if dropped:
                        slope = slope * _survival(bits, at, dropped)
                    store(out, at, slope * gain)
                    total, weighted = total + slope, weighted + slope * unit
                store(own_sums, c, load(own_sums, c) + total)
                store(own_sums, channels + c, load(own_sums, channels + c) + weighted)
        means = np.empty((2, channels), np.float32)  # the paths through the group's mean and through its variance
        for path in range(2):
            for c in range(channels):
                means[path, c] = own_sums[path, c] * weight[c] / positions
            _average_groups(means[path], groups)
        for first in range(0, positions, RUN):
            for c in range(0, channels, LANES):
                mean, inverse = load(own, c), load(own, channels + c)
                constant, linear = load(means, c), load(means, channels + c) * inverse
                for at in _run(x, np.int64(image), first, c):
                    store(out, at, (load(out, at) - constant - (load(x, at) - mean) * linear) * inverse)


class Activation(torch.autograd.Function):
    """x is (B, N, C). A value is dropped where its uniform int16 in `bits` is among the lowest `dropped` of 2^16."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float, bits: Tensor, dropped: int
    ) -> Tensor:
        x, bits = x.contiguous(), bits.contiguous()
        out, moments = torch.empty_like(x), x.new_empty(len(x), 2, x.shape[2])
        _forward(x, weight, bias, groups, eps, bits, dropped, out, moments)
        ctx.save_for_backward(x, weight, bias, moments, bits)
        ctx.groups, ctx.dropped = groups, dropped
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, moments, bits = ctx.saved_tensors
        out, sums = torch.empty_like(x), torch.zeros_like(moments)
        _backward(x, weight, bias, ctx.groups, moments, bits, ctx.dropped, grad.contiguous(), out, sums)
        bias_grad, weight_grad = sums.sum(0)
        return out, weight_grad, bias_grad, None, None, None, None
