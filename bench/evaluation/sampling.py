"""Drawing samples, once for all the metrics that use them."""

from pathlib import Path

import numpy as np
import torch
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from bench.data.dataset import Dataset
from bench.evaluation.chunks import Arrays, Chunks
from bench.evaluation.subject import SAMPLES, Subject
from bench.files import atomic

GRID_SAMPLES = 64


def outside(data: Dataset, values: np.ndarray) -> np.ndarray:
    """Each sample's share of values that need clipping. A level is in range up to half a step past the last."""
    if data.domain == "categorical":
        return np.zeros(len(values))
    slack = 0.5 / (data.classes - 1) if data.discrete else 0.0
    return ((values < -slack) | (values > 1 + slack)).reshape(len(values), -1).mean(1)


@torch.no_grad()
def draw(subject: Subject, sampler: str, calls: int, count: int, chunk: int) -> Arrays:
    net = subject.network(fast=True)
    result = subject.method.samplers()[sampler](net, calls, subject.noise(count, SAMPLES, chunk))
    values = result.values.cpu().numpy()
    state = values if result.state is None else result.state.cpu().numpy()
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the {sampler} sampler gave values that are not finite. Raise nfe")
    return {
        "x": subject.data.quantize(values),
        "out_of_range": outside(subject.data, values),
        "out_of_range_state": outside(subject.data, state),
        "calls": np.array(net.calls),
    }


def samples(subject: Subject, sampler: str, calls: int, count: int) -> Chunks:
    chunks = Chunks(subject.folder / f"samples-{sampler}-{calls}", count, subject.rows)

    def compute(index: int) -> Arrays:
        span = chunks.span(index)
        return draw(subject, sampler, calls, span.stop - span.start, index)

    return subject.workers.fill(chunks, f"sampling ({sampler}, {calls} calls)", compute)


def save_grid(data: Dataset, x: np.ndarray, path: Path) -> None:
    """Images in a square; other data as one strip for each sample, with brightness for value."""
    pixels = torch.from_numpy(data.to_bytes(x))
    if data.layout == "image":
        images = pixels.permute(0, 3, 1, 2)
        picture = make_grid(images if images.shape[1] == 3 else images[:, :1], nrow=8, padding=1, pad_value=96)
    else:
        picture = pixels.flatten(1)[None]
    height, width = (max(1, 512 // side) for side in picture.shape[1:])
    if data.layout == "image":
        height = width = min(height, width)
    with atomic(path) as temporary:
        to_pil_image(picture.repeat_interleave(height, 1).repeat_interleave(width, 2)).save(temporary, "PNG")
