"""Drawing samples, once for all the metrics that use them."""

import numpy as np
import torch

from bench.data.dataset import Dataset
from bench.evaluation.chunks import Arrays, Chunks
from bench.evaluation.subject import SAMPLES, Subject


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
        raise FloatingPointError(f"the {sampler} sampler gave values that are not finite. Raise nfe, or try another")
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
