"""Histograms of all positions' values, and distances between them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from bench.data.dataset import Dataset
from bench.evaluation.distances import standard_error

BINS = 100


def _edges(offset: float = 0.0) -> np.ndarray:
    return (np.arange(BINS + 1 + (offset > 0)) - offset) / BINS


def histogram(data: Dataset, batches: Iterable[np.ndarray], offset: float = 0.0) -> np.ndarray:
    """Shares of all values: by level, or in 100 left-closed bins. Values out of range are lost, not renormalised."""
    counts, values = np.zeros(()), 0
    for x in batches:
        if data.discrete:
            counts = counts + np.bincount(x.ravel(), minlength=data.classes)
        else:
            counts = counts + np.histogram(x.astype(np.float64), _edges(offset))[0]
        values += x.size
    return counts / values


def bins_of(data: Dataset, x: np.ndarray) -> np.ndarray:
    """Where `histogram` counts each value, (N, D). A value out of range is one past the last bin."""
    x = x.reshape(len(x), -1)
    return x if data.discrete else np.where(x < 0, BINS, np.digitize(x, _edges()) - 1 - (x == 1))


class Distance(NamedTuple):
    """Of the histogram p from q."""

    value: float
    gradient: np.ndarray  # ∂value/∂p, wherever p > 0

    def standard_error(self, bins: Iterable[np.ndarray]) -> float | None:
        """From the draw of the examples behind p, by the delta method. Their bins come in (N, D) batches."""
        influence = np.append(self.gradient, 0.0)
        return standard_error(np.concatenate([influence[batch].mean(1) for batch in bins]))


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.divide(a, b, out=np.ones_like(a), where=b > 0)


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> Distance:
    """½KL(p‖m) + ½KL(q‖m) with m = (p + q)/2, in nats."""
    middle = (p + q) / 2
    return Distance(float(rel_entr(p, middle).sum() + rel_entr(q, middle).sum()) / 2, -np.log(_ratio(middle, p)) / 2)


def hellinger(p: np.ndarray, q: np.ndarray) -> Distance:
    """‖√p − √q‖/√2."""
    value = float(np.sqrt(np.square(np.sqrt(p) - np.sqrt(q)).sum() / 2))
    return Distance(value, (1 - np.sqrt(_ratio(q, p))) / (4 * value) if value else 0 * p)


def wasserstein(p: np.ndarray, q: np.ndarray, points: np.ndarray) -> Distance:
    """∫|P − Q|, where P and Q are the distribution functions of masses p and q on the sorted points."""
    excess, gaps = np.cumsum(p - q), np.diff(points, append=points[-1])
    return Distance(float(np.abs(excess) @ gaps), np.cumsum((np.sign(excess) * gaps)[::-1])[::-1])


def unbinned_wasserstein(a: np.ndarray, b: np.ndarray) -> tuple[Distance, np.ndarray]:
    """W1 between the values of a (N, D) and of b, with a bin for each distinct value, and the bins (N, D) of a."""
    points, bins = np.unique(np.concatenate([a.ravel(), b.ravel()], dtype=np.float64), return_inverse=True)
    p, q = (np.bincount(part, minlength=len(points)) / len(part) for part in np.split(bins, [a.size]))
    return wasserstein(p, q, points), bins[: a.size].reshape(len(a), -1)
