"""Distances between sets of feature vectors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

NEIGHBOURS = 3
_BLOCK = 1024


def standard_error(values: np.ndarray) -> float | None:
    """Of the mean of independent values. One value has none."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None


class Moments(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


def _in_blocks(batches: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
    """Join small batches, since each one costs a pass over the covariance matrix."""
    waiting: list[np.ndarray] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= _BLOCK:
            yield np.concatenate(waiting, dtype=np.float64)
            waiting = []
    if waiting:
        yield np.concatenate(waiting, dtype=np.float64)


def moments(batches: Iterable[np.ndarray]) -> Moments:
    """Mean and unbiased covariance of (N, F) batches, in float64 and in memory that does not grow with N."""
    count, origin, sums, products = 0, np.zeros(()), np.zeros(()), np.zeros(())
    for block in _in_blocks(batches):
        if not np.isfinite(block).all():
            raise FloatingPointError("the features hold NaN or infinite values")
        origin = origin if count else block.mean(0)  # centring avoids cancellation
        centred = block - origin
        count, sums, products = count + len(block), sums + centred.sum(0), products + centred.T @ centred
    return Moments(origin + sums / count, (products - np.outer(sums, sums) / count) / (count - 1))


class Frechet:
    """‖μ − μ'‖² + tr(Σ + Σ' − 2(Σ^½ Σ' Σ^½)^½) to a reference, by symmetric eigendecompositions, so always real."""

    def __init__(self, reference: Moments) -> None:
        values, vectors = np.linalg.eigh(reference.covariance)
        self.reference, self.root = reference, vectors * np.sqrt(values.clip(0))

    def __call__(self, other: Moments) -> float:
        cross = np.sqrt(np.linalg.eigvalsh(self.root.T @ other.covariance @ self.root).clip(0)).sum()
        shift = np.square(self.reference.mean - other.mean).sum()
        return max(0.0, float(shift + self.reference.covariance.trace() + other.covariance.trace() - 2 * cross))

    def standard_error(self, other: Moments, batches: Iterable[np.ndarray]) -> float | None:
        """Of the distance, from the draw of the (N, F) batches whose moments are `other`, by the delta method.

        An example at c from their mean has the influence 2(μ' − μ)·c + ‖c‖² − cᵀΣ^½ (Σ^½ Σ' Σ^½)^−½ Σ^½ c.
        """
        values, vectors = np.linalg.eigh(self.root.T @ other.covariance @ self.root)
        kept = values > 1e-14 * values.max(initial=0)
        transport, shift = self.root @ (vectors[:, kept] * values[kept] ** -0.25), other.mean - self.reference.mean
        centred = (block - other.mean for block in _in_blocks(batches))
        influence = [2 * c @ shift + np.square(c).sum(1) - np.square(c @ transport).sum(1) for c in centred]
        return standard_error(np.concatenate(influence))


def kernel_distance(a: np.ndarray, b: np.ndarray, block: int = 1000) -> tuple[float, float | None]:
    """KID: unbiased MMD² with the kernel (x·y/F + 1)³, averaged over disjoint blocks, and its standard error."""
    blocks, estimates = max(1, min(len(a), len(b)) // block), []
    for x, y in zip(np.array_split(a, blocks), np.array_split(b[: max(len(a), block)], blocks), strict=True):
        x, y = x.astype(np.float64), y.astype(np.float64)
        xx, yy, xy = ((p @ q.T / a.shape[1] + 1) ** 3 for p, q in ((x, x), (y, y), (x, y)))
        estimates.append(sum((k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (xx, yy)) - 2 * xy.mean())
    return float(np.mean(estimates)), standard_error(np.array(estimates))


def _distances(queries: np.ndarray, points: np.ndarray) -> torch.Tensor:
    return torch.cdist(torch.from_numpy(queries).double(), torch.from_numpy(points).double())


def nearest(queries: np.ndarray, batches: Iterable[np.ndarray], count: int) -> np.ndarray:
    """The `count` least distances (N, count) from each query to the points in the batches."""
    best = torch.full((len(queries), count), torch.inf, dtype=torch.float64)
    for block in _in_blocks(batches):
        best = torch.cat([best, _distances(queries, block)], dim=1).topk(count, largest=False).values
    return best.numpy()


def covered(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each query is within some point's distance to its third neighbour (Kynkäänniemi et al. 2019)."""
    blocks = np.array_split(points, -(-len(points) // _BLOCK))
    inside = torch.zeros(len(queries), dtype=torch.bool)
    for block in blocks:
        radii = torch.from_numpy(nearest(block, blocks, NEIGHBOURS + 1)[:, -1])
        inside |= (_distances(queries, block) <= radii + 1e-5).any(1)
    return inside.numpy()
