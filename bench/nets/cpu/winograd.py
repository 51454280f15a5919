"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray 2016), which needs a quarter of the multiplications.

A 4x4 tile of the output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, where x is the 6x6 tile of the input around it. Summed over
channels, the 36 products are matrix products. Images are contiguous (B, H, W, C).
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bench.nets.cpu.simd import LANES, helper, inline, kernel, load, scalar, store, zeros

# The polynomials are evaluated at 0, ±P, ±Q and ∞. Points near 1 in size keep the rounding small.
P, Q = 0.625, 1.5
BLOCK = 96  # tiles that a thread takes from input to output at a time, so that they stay in its cache
ROWS = 6  # of a matrix product, summed in registers


def _weight_transform() -> Tensor:
    """G ⊗ G, (36, 9)."""
    points = np.array([0, P, -P, Q, -Q])
    lagrange = (points[:, None] - points + np.eye(5)).prod(1, keepdims=True)
    g = np.vstack([np.vander(points, 3, increasing=True) / lagrange, [0, 0, 1]])
    return torch.from_numpy(np.kron(g, g)).float()


_G = _weight_transform()
_G_FLIPPED = _G.flip(1)


@inline
def _b_transposed(x0: Any, x1: Any, x2: Any, x3: Any, x4: Any, x5: Any) -> Any:
    even_p, odd_p, even_q, odd_q = x4 - Q**2 * x2, x3 - Q**2 * x1, x4 - P**2 * x2, x3 - P**2 * x1
    first, last = even_p - P**2 * (x2 - Q**2 * x0), x5 - Q**2 * x3 - P**2 * odd_p
    return first, even_p + P * odd_p, even_p - P * odd_p, even_q + Q * odd_q, even_q - Q * odd_q, last


@inline
def _a(x0: Any, x1: Any, x2: Any, x3: Any) -> Any:
    even_p, odd_p, even_q, odd_q = x0 + P**2 * x2, x1 + P**2 * x3, x0 + Q**2 * x2, x1 + Q**2 * x3
    return x0, even_p + P * odd_p, even_p - P * odd_p, even_q + Q * odd_q, even_q - Q * odd_q, x3


@inline
def _a_transposed(m: Any) -> Any:
    even_p, odd_p, even_q, odd_q = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    last = m[5] + P**3 * odd_p + Q**3 * odd_q
    return m[0] + even_p + even_q, P * odd_p + Q * odd_q, P**2 * even_p + Q**2 * even_q, last


@inline
def _load_six(array: Any, at: int, step: int) -> Any:
    first = load(array, at), load(array, at + step), load(array, at + 2 * step)
    return first + (load(array, at + 3 * step), load(array, at + 4 * step), load(array, at + 5 * step))  # noqa: RUF005


@inline
def _store_all(array: Any, at: int, step: int, values: Any) -> None:
    for index in range(len(values)):
        store(array, at + index * step, values[index])


@helper
def _to_tiles(x: Any, strips: Any, lines: Any, tiles: Any, halo: bool) -> None:
    """Fill tiles (36, T, C) with Bᵀ x B of the 6x6 tiles, or without `halo` with A x Aᵀ of the 4x4 ones."""
    _, height, width, channels = x.shape
    row, line, plane = width * channels, lines.shape[1] * channels, tiles.shape[1] * channels
    to = 0
    for strip in strips:
        image, y = divmod(strip, (height + 3) // 4)
        top, below = (image * height + 4 * y) * row, height - 4 * y
        for i in range(0, row, LANES):
            at = top + i
            x1, x2 = load(x, at), load(x, at + row) if below > 1 else zeros()
            x3 = load(x, at + 2 * row) if below > 2 else zeros()
            x4 = load(x, at + 3 * row) if below > 3 else zeros()
            if halo:
                x0, x5 = load(x, at - row) if y else zeros(), load(x, at + 4 * row) if below > 4 else zeros()
                _store_all(lines, channels + i, line, _b_transposed(x0, x1, x2, x3, x4, x5))
            else:
                _store_all(lines, channels + i, line, _a(x1, x2, x3, x4))
        for r in range(6):
            for t in range((width + 3) // 4):
                for c in range(0, channels, LANES):
                    x0, x1, x2, x3, x4, x5 = _load_six(lines, r * line + 4 * t * channels + c, channels)
                    values = _b_transposed(x0, x1, x2, x3, x4, x5) if halo else _a(x1, x2, x3, x4)
                    _store_all(tiles, to + 6 * r * plane + t * channels + c, plane, values)
        to += (width + 3) // 4 * channels


@helper
def _from_tiles(tiles: Any, strips: Any, lines: Any, out: Any, bias: Any, residual: Any, gain: float) -> None:
    """out = gain · (Aᵀ tiles A + bias + residual). An empty bias or residual is left out."""
    _, height, width, channels = out.shape
    row, line, plane = width * channels, lines.shape[1] * channels, tiles.shape[1] * channels
    at = 0
    for strip in strips:
        image, y = divmod(strip, (height + 3) // 4)
        for r in range(6):
            for t in range((width + 3) // 4):
                for c in range(0, channels, LANES):
                    values = _a_transposed(_load_six(tiles, at + 6 * r * plane + t * channels + c, plane))
                    _store_all(lines, r * line + 4 * t * channels + c, channels, values)
        at += (width + 3) // 4 * channels
        for column in range(0, row, channels):
            for c in range(0, channels, LANES):
                values = _a_transposed(_load_six(lines, column + c, line))
                shift = load(bias, image * channels + c) if len(bias) else zeros()
                for r in range(4):
                    if 4 * y + r < height:
                        to = (image * height + 4 * y + r) * row + column + c
                        store(out, to, gain * (values[r] + (shift + load(residual, to) if len(residual) else shift)))


@inline
def _products(a: Any, at: int, down: int, along: int, b: Any, start: int, step: int, depth: int, sums: Any) -> Any:
    """sums[r] + Σ_k a[at + r·down + k·along] · b[start + k·step :][:LANES], for r < ROWS and k < depth."""
    s0, s1, s2, s3, s4, s5 = sums
    for k in range(depth):
        i, v = at + k * along, load(b, start + k * step)
        s0, s1, s2 = s0 + scalar(a, i) * v, s1 + scalar(a, i + down) * v, s2 + scalar(a, i + 2 * down) * v
        i += 3 * down
        s3, s4, s5 = s3 + scalar(a, i) * v, s4 + scalar(a, i + down) * v, s5 + scalar(a, i + 2 * down) * v
    return s0, s1, s2, s3, s4, s5


@helper
def _filter(tiles: Any, count: int, filters: Any, out: Any) -> None:
    """out (36, T, K) = tiles (36, T, C) @ filters, which are stored as (36, K/LANES, C, LANES)."""
    (_, room, inputs), outputs, zero = tiles.shape, out.shape[2], zeros()
    for point in range(36):
        for k in range(0, outputs, LANES):
            for t in range(point * room, point * room + count, ROWS):
                start, sums = (point * outputs + k) * inputs, (zero, zero, zero, zero, zero, zero)
                sums = _products(tiles, t * inputs, inputs, 1, filters, start, LANES, inputs, sums)
                _store_all(out, t * outputs + k, outputs, sums)


@helper
def _correlate(tiles: Any, others: Any, count: int, out: Any) -> None:
    """out (36, at least C, K) += tiles (36, T, C)ᵀ @ others (36, T, K). The rows of out past C get rubbish."""
    (_, room, inputs), outputs = tiles.shape, out.shape[2]
    for point in range(36):
        for c in range(0, inputs, ROWS):
            for k in range(0, outputs, LANES):
                to, first = (point * out.shape[1] + c) * outputs + k, point * room
                sums = _load_six(out, to, outputs)
                sums = _products(
                    tiles, first * inputs + c, 1, inputs, others, first * outputs + k, outputs, count, sums
                )
                _store_all(out, to, outputs, sums)


@helper
def _scratch(planes: int, rows: int, channels: int) -> Any:
    """Zeros that start on a cache line."""
    block = np.zeros(planes * rows * channels + LANES, np.float32)
    start = LANES - np.int64(block.ctypes.data) // 4 % LANES
    return block[start : start + planes * rows * channels].reshape(planes, rows, channels)


@kernel
def _convolve(
    x: Any, filters: Any, out: Any, bias: Any, residual: Any, gain: float, other: Any, correlations: Any
) -> None:
    """Each of len(correlations) threads takes a share of the strips, which are rows of tiles.

    Unless `other` is empty, it also adds to its correlations the gradient of ⟨other, out⟩ by the filters.
    """
    images, height, width, inputs = x.shape
    outputs, threads, across = out.shape[3], len(correlations), (width + 3) // 4
    total = images * ((height + 3) // 4)
    together = max(1, min(BLOCK // across, total))
    room = (together * across + ROWS) | 1  # odd, or the 36 planes would compete for the same places in the cache
    for thread in prange(threads):
        tiles, products = _scratch(36, room, inputs), _scratch(36, room, outputs)
        # A strip between its vertical and its horizontal transform, with zeros on either side.
        x_lines, other_lines = _scratch(6, 4 * across + 2, inputs), _scratch(6, 4 * across + 2, outputs)
        out_lines = _scratch(6, 4 * across + 1, outputs)
        end = total * (thread + 1) // threads
        for first in range(total * thread // threads, end, together):
            strips = range(first, min(first + together, end))
            _to_tiles(x, strips, x_lines, tiles, True)
            _filter(tiles, len(strips) * across, filters, products)
            _from_tiles(products, strips, out_lines, out, bias, residual, gain)
            if len(other):
                _to_tiles(other, strips, other_lines, products, False)
                _correlate(tiles, products, len(strips) * across, correlations[thread])


def _filters(weight: Tensor, g: Tensor) -> Tensor:
    """G w Gᵀ of (K, C, 3, 3), in the layout of `_filter`."""
    return g @ weight.unflatten(0, (-1, LANES)).permute(3, 4, 0, 2, 1).reshape(9, -1)


def _threads(x: Tensor) -> int:
    return min(torch.get_num_threads(), -(-x[..., 0].numel() // (8 * BLOCK)))


class Convolution(torch.autograd.Function):
    """gain · (conv(x, weight) + bias + residual) of x (B, H, W, C), with weight (K, C, 3, 3) and bias (B, K).

    C and K are multiples of LANES.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None, gain: float) -> Tensor:
        x, out = x.contiguous(), x.new_empty(*x.shape[:3], len(weight))
        ctx.save_for_backward(x if weight.requires_grad else x[:0].clone(), weight)
        ctx.gain, residual = gain, out[:0] if residual is None else residual.contiguous()
        _convolve(
            x, _filters(weight, _G), out, bias.contiguous(), residual, gain, out[:0], x.new_empty(_threads(x), 0, 0, 0)
        )
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        # x's gradient is a convolution with the flipped weight, and the weight's is the gradient of ⟨x, that⟩.
        x, weight = ctx.saved_tensors
        grad = (grad if ctx.gain == 1 else grad * ctx.gain).contiguous()
        outputs, inputs = weight.shape[:2]
        filters, x_grad = _filters(weight.transpose(0, 1), _G_FLIPPED), grad.new_empty(*grad.shape[:3], inputs)
        correlations = grad.new_zeros(_threads(grad), 36 if len(x) else 0, -(-outputs // ROWS) * ROWS, inputs)
        _convolve(grad, filters, x_grad, grad.new_empty(0, 0), x_grad[:0], 1.0, x, correlations)
        weight_grad = None
        if len(x):
            summed = _G_FLIPPED.T @ correlations.sum(0).flatten(1)
            weight_grad = summed.view(3, 3, -1, inputs)[:, :, :outputs].permute(2, 3, 0, 1)
        bias_grad = grad.sum((1, 2)) if ctx.needs_input_grad[2] else None
        return x_grad, weight_grad, bias_grad, grad if ctx.needs_input_grad[3] else None, None
