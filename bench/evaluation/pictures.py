"""The pictures stored with a run's records: its samples, and its forward process."""

from pathlib import Path

import numpy as np
import torch
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from bench.data.dataset import Dataset, subset
from bench.evaluation.subject import Subject
from bench.files import atomic
from methods.noise import Noise

GRID_SAMPLES = 64
FORWARD_STEPS = 10
SIDE = 512  # pixels, roughly


def _save(picture: torch.Tensor, zoom: tuple[int, int], path: Path) -> None:
    with atomic(path) as temporary:
        to_pil_image(picture.repeat_interleave(zoom[0], 1).repeat_interleave(zoom[1], 2)).save(temporary, "PNG")


def _save_images(pixels: torch.Tensor, columns: int, path: Path) -> None:
    images = pixels.permute(0, 3, 1, 2)
    picture = make_grid(images if images.shape[1] == 3 else images[:, :1], nrow=columns, padding=1, pad_value=96)
    zoom = max(1, SIDE // max(picture.shape[1:]))
    _save(picture, (zoom, zoom), path)


def save_grid(data: Dataset, x: np.ndarray, path: Path) -> None:
    """Images in a square; other data as one strip for each sample, with brightness for value."""
    pixels = torch.from_numpy(data.to_bytes(x))
    if data.layout == "image":
        _save_images(pixels, 8, path)
    else:
        _save(pixels.flatten(1)[None], (max(1, SIDE // len(x)), max(1, SIDE // pixels[0].numel())), path)


def save_forward_process(subject: Subject, path: Path) -> None:
    """One training image, and then noisier and noisier views of it."""
    data = subject.data
    if data.layout == "image" and data.ordered:
        x = subject.batch(subset(data.train, 1)).expand(FORWARD_STEPS, -1)
        u = torch.linspace(0, 1, FORWARD_STEPS + 1, dtype=torch.float64, device=x.device)[1:]
        views = subject.method.noisy_view(x, u, Noise.seeded(len(x), 0, device=x.device))
        if views is not None:
            frames = torch.cat([subject.method.domain.unit(x[:1]), views]).clamp(0, 1).mul(255).round()
            _save_images(frames.byte().cpu().reshape(-1, *data.shape), len(frames), path)
