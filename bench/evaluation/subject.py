"""A trained model under evaluation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bench import devices
from bench.assembly import as_batch
from bench.config import Config
from bench.data.dataset import Dataset
from bench.evaluation.chunks import Workers
from bench.nets.network import CountedNetwork
from bench.training.validation import batch_size
from methods.base import Method
from methods.noise import Noise

VARIATIONAL, ODE, SAMPLES = range(100, 103)  # separate streams of noise


@dataclass(frozen=True)
class Subject:
    config: Config
    data: Dataset
    method: Method
    model: nn.Module
    workers: Workers
    folder: Path  # named after the weights, so that nothing computed from other weights is reused

    @property
    def device(self) -> torch.device:
        return self.workers.ranks.device

    @property
    def rows(self) -> int:
        return batch_size(self.data, self.config.runtime.eval_batch)

    @cached_property
    def _compiled(self) -> Callable[..., torch.Tensor]:
        return devices.compiled(self.model, self.config.runtime.compile)

    def network(self, fast: bool = False) -> CountedNetwork:
        """Plain float32, or if `fast` computed as in training. A stop request ends it at its next call."""
        bfloat16 = fast and devices.uses_bfloat16(self.config.train.precision, self.device)
        model = self._compiled if fast else self.model
        return CountedNetwork(model, self.data.shape[:-1], bfloat16, before_call=self.workers.stop.check)

    def batch(self, x: np.ndarray) -> torch.Tensor:
        return as_batch(x, self.device)

    def noise(self, count: int, stream: int, chunk: int) -> Noise:
        return Noise.seeded(count, self.config.seed, stream, chunk, device=self.device).seed_torch()
