"""Random draws that do not depend on how a batch is split between devices."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


def derive_seed(*key: int) -> int:
    """One well-mixed 63-bit seed for a tuple of non-negative integers."""
    # The length goes first because SeedSequence ignores trailing zeros.
    return int(np.random.SeedSequence([len(key), *key]).generate_state(1, np.uint64)[0] >> 1)


class Noise:
    """The randomness of one batch: consecutive blocks of rows, each with its own stream.

    A block's draws depend on its seed alone, so a batch gets the same noise on one device or on many.
    Every tensor passed in has one row per example.
    """

    def __init__(self, seeds: Sequence[int], rows: Sequence[int], device: torch.device) -> None:
        self.seeds, self.rows, self.device = list(seeds), list(rows), device
        self.count = sum(rows)
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]

    @classmethod
    def seeded(cls, count: int, *key: int, device: torch.device | str = "cpu") -> "Noise":
        """A single stream for `count` examples."""
        return cls([derive_seed(*key)], [count], torch.device(device))

    def seed_torch(self) -> "Noise":
        """Also fix torch's global generator, for whatever draws without this object, such as CUDA's dropout."""
        torch.default_generator.manual_seed(self.seeds[0] ^ 1)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(self.seeds[0] ^ 1)
        return self

    def draw(self, sample: Callable[[Tensor, torch.Generator], Tensor], parameter: Tensor) -> Tensor:
        """Apply `sample(rows of parameter, generator)` to each block."""
        blocks = parameter.detach().split(self.rows)
        return torch.cat([sample(block, stream) for block, stream in zip(blocks, self._generators, strict=True)])

    def empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A (count, *shape) template for the draws that take only a shape."""
        return torch.empty(self.count, *shape, dtype=dtype, device=self.device)

    def uniform(self, like: Tensor) -> Tensor:
        """U[0, 1)."""
        return self.draw(lambda x, stream: x.new_empty(x.shape).uniform_(generator=stream), like)

    def normal(self, like: Tensor) -> Tensor:
        return self.draw(lambda x, stream: x.new_empty(x.shape).normal_(generator=stream), like)

    def signs(self, like: Tensor) -> Tensor:
        """Rademacher draws, ±1."""
        return (self.uniform(like) < 0.5).to(like.dtype) * 2 - 1

    def poisson(self, rate: Tensor) -> Tensor:
        return self.draw(torch.poisson, rate)

    def gamma(self, shape: Tensor) -> Tensor:
        """Gamma(shape, 1). Below a shape of 1 the draws underflow: use `log_gamma`."""
        return self.draw(torch._standard_gamma, shape)

    def log_gamma(self, shape: Tensor) -> Tensor:
        """log G_a = log G_{a+1} + (log U)/a, exact however small the shape a is."""
        return self.gamma(shape + 1).log() + torch.log1p(-self.uniform(shape)) / shape

    def categorical(self, weights: Tensor) -> Tensor:
        """Indices (B, ...) drawn in proportion to non-negative `weights` (B, ..., K)."""
        cumulative = weights.cumsum(-1)
        total = cumulative[..., -1:]
        return (cumulative < (1 - self.uniform(total)) * total).sum(-1)

    @cached_property
    def _bit_streams(self) -> list[np.random.SFC64]:
        return [np.random.SFC64(seed) for seed in self.seeds]

    def int16(self, width: int) -> Tensor:
        """(count, width) uniform 16-bit integers on the CPU, many times faster than torch's own generator."""
        words = -(-width // 4)
        raw = [stream.random_raw((rows, words)) for stream, rows in zip(self._bit_streams, self.rows, strict=True)]
        return torch.from_numpy(np.concatenate(raw).view(np.int16))[:, :width]
