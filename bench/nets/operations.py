"""The costly steps of a residual block, each by the fastest route for its input. Activations are (B, C, H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.nets.cpu.activation import Activation
from bench.nets.cpu.simd import AVX512, LANES
from bench.nets.cpu.winograd import Convolution
from methods.noise import Noise


def _eager_on_cpu(x: Tensor) -> bool:
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def _suits_cpu_kernels(x: Tensor, *channels: int) -> bool:
    plain = _eager_on_cpu(x) and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and all(count % LANES == 0 for count in channels)


def _suits_winograd(layer: nn.Conv2d, x: Tensor) -> bool:
    # The kernel checks no bounds, so an input of the wrong width must go to torch, which refuses it.
    fits = layer.kernel_size == (3, 3) and layer.stride == (1, 1) and x.shape[1] == layer.in_channels
    return fits and _suits_cpu_kernels(x, layer.in_channels, layer.out_channels)


def _dropped(rate: float, noise: Noise | None) -> int:
    """Out of 2^16. Without `noise` (evaluation) nothing is."""
    return 0 if noise is None else round(rate * 2**16)


def dropout(x: Tensor, rate: float, noise: Noise | None) -> Tensor:
    """Dropout of (B, ..., C)."""
    if noise is None or not (dropped := _dropped(rate, noise)):
        return x
    if not _eager_on_cpu(x):
        return F.dropout(x, rate)
    mask = noise.int16(x[0].numel()).reshape(x.shape) >= dropped - 2**15
    return x * mask.to(x.dtype).mul_(2**16 / (2**16 - dropped))


def activate(norm: nn.GroupNorm, x: Tensor, rate: float = 0.0, noise: Noise | None = None) -> Tensor:
    """dropout(SiLU(norm(x)))."""
    if not _suits_cpu_kernels(x, x.shape[1]):
        return dropout(F.silu(norm(x)).permute(0, 2, 3, 1), rate, noise).permute(0, 3, 1, 2)
    dropped = _dropped(rate, noise)
    bits = noise.int16(x[0].numel()) if noise and dropped else torch.empty(0, 0, dtype=torch.int16)
    h = Activation.apply(
        x.permute(0, 2, 3, 1).flatten(1, 2), norm.weight, norm.bias, norm.num_groups, norm.eps, bits, dropped
    )
    return h.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


def convolve(
    layer: nn.Conv2d, x: Tensor, shift: Tensor | None = None, residual: Tensor | None = None, gain: float = 1.0
) -> Tensor:
    """gain · (layer(x) + shift + residual), with a shift (B, C) or (C,) for all positions."""
    assert layer.bias is not None
    bias = torch.atleast_2d(layer.bias if shift is None else layer.bias + shift)
    if _suits_winograd(layer, x):
        residual = None if residual is None else residual.permute(0, 2, 3, 1)
        h = Convolution.apply(x.permute(0, 2, 3, 1), layer.weight, bias.expand(len(x), -1), residual, gain)
        return h.permute(0, 3, 1, 2)
    h = F.conv2d(x, layer.weight, None, layer.stride, layer.padding).add_(bias[:, :, None, None])
    h = h if residual is None else h.add_(residual)
    return h if gain == 1 else h.mul_(gain)


def project(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b of (B, N, C) or (B, H, W, C)."""
    if AVX512 and _eager_on_cpu(x):  # torch's convolutions use it on every make of CPU, and its matrix products do not
        grid = x.reshape(len(x), -1, *x.shape[-2:]).permute(0, 3, 1, 2)
        return F.conv2d(grid, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


def mix_channels(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """A 1x1 convolution without its bias."""
    return project(x.permute(0, 2, 3, 1), layer.weight.flatten(1)).permute(0, 3, 1, 2)


def upsample(x: Tensor, size: torch.Size) -> Tensor:
    """Nearest-neighbour doubling, cropped to `size` where halving had rounded up."""
    doubled = F.interpolate(x, scale_factor=(2.0 if size[0] > 1 else 1.0, 2.0))
    return doubled[:, :, : size[0], : size[1]]


def convolve_upsampled(layer: nn.Conv2d, x: Tensor, size: torch.Size, shift: Tensor | None = None) -> Tensor:
    """layer(upsample(x)) + shift. A 4x4 transposed convolution does it in 4/9 of the work, and Winograd in 1/4."""
    if _suits_winograd(layer, x) or size != (2 * x.shape[2], 2 * x.shape[3]):
        return convolve(layer, upsample(x, size), shift)
    kernel = 4 * F.avg_pool2d(layer.weight, 2, stride=1, padding=1).flip(2, 3).transpose(0, 1)
    h = F.conv_transpose2d(x, kernel, layer.bias, stride=2, padding=1)
    return h if shift is None else h.add_(shift[:, :, None, None])
