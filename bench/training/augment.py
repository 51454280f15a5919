"""EDM's geometric augmentation. The network is told the parameters, which are zero in evaluation, so none leaks."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from methods.noise import Noise

LABELS = 9


def _rotation(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=-1).reshape(-1, 2, 2)


def draw_labels(probability: float, noise: Noise) -> Tensor:
    """(B, 9): x-flip, y-flip, scale, rotation (2), anisotropy (2) and translation (2)."""
    uniform, normal = noise.uniform(noise.empty(10)).T, noise.normal(noise.empty(4)).T
    y_flip, scale, rotate, stretch, translate = uniform[:5] < probability
    angle = (2 * uniform[7] - 1) * math.pi * rotate
    axis = (2 * uniform[8] - 1) * math.pi * (uniform[9] < 0.5)
    labels = [
        (uniform[5] < 0.5).float(),
        (y_flip & (uniform[6] < 0.5)).float(),
        normal[0] * scale,
        angle.cos() - 1,
        angle.sin(),
        normal[1] * stretch * axis.cos(),
        normal[1] * stretch * axis.sin(),
        *(normal[2:] * translate),
    ]
    return torch.stack(labels, dim=1)


def transform(x: Tensor, labels: Tensor, shape: tuple[int, ...], levels: int) -> Tensor:
    """Warp images (B, H·W·C) bicubically and round them back to their `levels` (0 for interval data)."""
    height, width, _ = shape
    stretch = 2 ** (0.2 * labels[:, 5:7].norm(dim=1))
    axis = _rotation(torch.atan2(labels[:, 6], labels[:, 5]))
    # From output to input pixels, about the centre.
    matrix = torch.diag_embed(1 - 2 * labels[:, :2]) @ _rotation(torch.atan2(labels[:, 4], labels[:, 3] + 1))
    matrix = matrix @ axis @ torch.diag_embed(torch.stack([1 / stretch, stretch], dim=1)) @ axis.mT
    matrix = matrix * 2 ** (-0.2 * labels[:, 2, None, None])
    size = torch.stack([labels.new_full((), side) for side in (width, height)])  # a copy from the host would wait
    matrix = matrix * size / size[:, None]  # grid_sample's coordinates span each side, square or not
    theta = torch.cat([matrix, matrix @ (-2 * 0.125 * labels[:, 7:, None])], dim=2)

    images = x.reshape(-1, *shape).permute(0, 3, 1, 2).float()
    grid = F.affine_grid(theta, list(images.shape), align_corners=False)
    warped = F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False).permute(0, 2, 3, 1).flatten(1)
    return warped.round().clamp(0, levels - 1).long() if levels else warped.clamp(0, 1)
