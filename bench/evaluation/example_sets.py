"""Sets of examples, generated or real, and their features."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bench.config import Cache
from bench.data.dataset import Dataset, subset
from bench.evaluation import features
from bench.evaluation.chunks import Chunks, Workers, save_arrays
from bench.evaluation.distances import Moments, moments

REAL_ROWS = 500


@dataclass(frozen=True)
class ExampleSet:
    chunks: Chunks  # its size, and where what is computed from it goes
    read: Callable[[int], np.ndarray]

    @classmethod
    def generated(cls, chunks: Chunks) -> "ExampleSet":
        return cls(chunks, lambda index: chunks.read(index)["x"])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.read, range(len(self.chunks)))


def first_rows(batches: Iterable[np.ndarray], count: int) -> np.ndarray:
    kept: list[np.ndarray] = []
    for batch in batches:
        kept.append(batch)
        if sum(map(len, kept)) >= count:
            break
    return np.concatenate(kept)[:count]


class Features:
    """Features of one data set's examples. Those of real data are cached under its fingerprint."""

    def __init__(self, data: Dataset, cache_: Cache, workers: Workers) -> None:
        self.data, self.workers = data, workers
        self.folder = cache_.folder / "features" / data.fingerprint
        self._extractor = cache(lambda name: features.extractor(name, cache_, workers.ranks.device))

    def real(self, name: str, source: np.ndarray, rows: np.ndarray) -> ExampleSet:
        chunks = Chunks(self.folder / name, len(rows), REAL_ROWS)
        return ExampleSet(chunks, lambda index: source[rows[chunks.span(index)]])

    def shuffled(self, name: str, source: np.ndarray, count: int | None = None) -> ExampleSet:
        return self.real(name, source, subset(np.arange(len(source)), count))

    def reference(self, count: int | None = None) -> ExampleSet:
        return self.shuffled("reference", self.data.reference, count)

    def _pixels(self, x: np.ndarray) -> np.ndarray:
        values = (
            np.eye(self.data.classes, dtype=np.float32)[x] if self.data.domain == "categorical" else self.data.unit(x)
        )
        return values.reshape(len(x), -1)

    def of(self, examples: ExampleSet, name: str) -> Iterator[np.ndarray]:
        """Batches (N, F) of features. A network's are saved before anything is made of them."""
        if name == "pixels":
            return map(self._pixels, examples)
        chunks = replace(examples.chunks, folder=examples.chunks.folder / name)
        self.workers.fill(
            chunks, f"features ({name})", lambda i: {"x": self._extractor(name)(self.data.to_bytes(examples.read(i)))}
        )
        return iter(ExampleSet.generated(chunks))

    def reference_moments(self, name: str, count: int | None = None) -> Moments:
        if name == "pixels":
            return moments(self.of(self.reference(count), name))
        path = self.folder / (f"{name}-{count}.npz" if count else f"{name}.npz")
        if self.workers.ranks.any(not path.exists()):
            save_arrays(path, moments(self.of(self.reference(count), name))._asdict())
        with np.load(path) as file:
            return Moments(**file)
