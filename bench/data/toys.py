"""The two one-dimensional distributions of the Beta diffusion paper, as interval data."""

import numpy as np

from bench.config import Cache
from bench.data.dataset import Dataset

VALID, TEST, TOTAL = 20_000, 100_000, 2_120_000


def _toy(name: str, values: np.ndarray) -> Dataset:
    valid, test, train = np.split(values[:, None], [VALID, VALID + TEST])
    return Dataset(name, "interval", 0, "vector", (1, 1), train, valid, test)


def atoms(cache: Cache) -> Dataset:
    return _toy("toy_atoms", np.random.RandomState(0).randint(1, 6, TOTAL) / 7)


def mixture(cache: Cache) -> Dataset:
    random = np.random.RandomState(0)  # unlike Generator, its stream is fixed across NumPy versions
    parts = [
        random.uniform(0.1, 0.2, TOTAL),
        0.3 + 0.1 * random.beta(1, 5, TOTAL),
        np.full(TOTAL, 0.5),
        0.6 + 0.1 * random.beta(0.5, 0.5, TOTAL),
        np.full(TOTAL, 0.8),
    ]
    return _toy("toy_mixture", np.choose(random.randint(5, size=TOTAL), parts))
