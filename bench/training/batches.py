"""Which examples, times and noise each step gets.

All are functions of the seed and the step. So there is no position to save, and a run sees the same batches on any
number of devices.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from bench.errors import UserError
from bench.ranks import Ranks
from methods.noise import Noise

BLOCKS = 16  # streams of noise in a batch; up to this many devices reproduce a single one
_ORDER, _STEP = range(2)


class MicroBatch(NamedTuple):
    rows: torch.Tensor  # of the training set
    uniform: torch.Tensor  # stratified over the global batch
    noise: Noise
    last: bool


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, examples: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(examples)


class Batches:
    def __init__(self, examples: int, batch_size: int, micro_batch: int | None, seed: int, ranks: Ranks) -> None:
        if batch_size < ranks.size:
            raise UserError(f"train.batch_size={batch_size} leaves some of the {ranks.size} devices idle. Raise it.")
        self.examples, self.batch_size, self.seed, self.device = examples, batch_size, seed, ranks.device
        micro_batch = micro_batch or batch_size
        blocks = min(batch_size, max(BLOCKS, ranks.size, -(-batch_size // micro_batch)))
        self.edges = np.arange(blocks + 1) * batch_size // blocks
        own = np.array_split(np.arange(blocks), ranks.size)[ranks.rank]
        per_pass = micro_batch // int(np.diff(self.edges).max())
        self.groups = [own] if micro_batch >= batch_size else np.array_split(own, -(-len(own) // per_pass))

    def _rows(self, step: int) -> np.ndarray:
        epochs, places = np.divmod(step * self.batch_size + np.arange(self.batch_size), self.examples)
        orders = (_epoch_order(self.seed, int(e), self.examples)[places[epochs == e]] for e in np.unique(epochs))
        return np.concatenate(list(orders))

    def at(self, step: int) -> Iterator[MicroBatch]:
        """This rank's share of a step."""
        random = np.random.default_rng([self.seed, _STEP, step])
        uniform = (np.arange(self.batch_size) + random.random(self.batch_size)) / self.batch_size
        rows, seeds = self._rows(step), random.integers(2**63, size=len(self.edges) - 1)
        for group in self.groups:
            span = slice(self.edges[group[0]], self.edges[group[-1] + 1])
            noise = Noise(seeds[group].tolist(), np.diff(self.edges)[group].tolist(), self.device)
            own_rows, own_times = (
                torch.from_numpy(a[span]).to(self.device, non_blocking=True) for a in (rows, uniform)
            )
            yield MicroBatch(own_rows, own_times, noise, group is self.groups[-1])
