"""A data set in the form that methods see."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from bench.records import DataSummary

DISCRETE = ("binary", "categorical", "quantized")
DOMAINS = (*DISCRETE, "interval", "simplex")
Layout = Literal["vector", "sequence", "image"]


@dataclass(frozen=True)
class Units:
    """How to give samples back in the user's terms."""

    low: list[float] = field(default_factory=lambda: [0.0])  # of interval data: one value, or one per position
    high: list[float] = field(default_factory=lambda: [1.0])
    scale: float = 1.0  # the user's value for level 1, or for the whole of a composition
    alphabets: tuple[tuple[str, ...], ...] = ()  # names of the classes: one list, or one per position
    columns: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()  # of one of the user's examples
    channels_first: bool = False


@dataclass(frozen=True)
class Dataset:
    """Splits of shape (N, D), or (N, D, K) on the simplex. Interval data are scaled to [0, 1].

    `shape` arranges the D positions: (H, W, C) for an image, and (L, 1) for a sequence or a vector.
    """

    name: str
    domain: str
    classes: int
    layout: Layout
    shape: tuple[int, ...]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    units: Units = field(default_factory=Units)
    notes: tuple[str, ...] = ()

    @property
    def discrete(self) -> bool:
        return self.domain in DISCRETE

    @property
    def ordered(self) -> bool:
        return self.domain in ("binary", "quantized", "interval")

    @property
    def positions(self) -> int:
        return math.prod(self.shape)

    @property
    def user_shape(self) -> tuple[int, ...]:
        return self.units.shape or (self.shape[:-1] if self.shape[-1] == 1 else self.shape)

    @property
    def log_volume(self) -> float:
        """What a negative log density on [0, 1]^D gains in the user's units."""
        widths = np.subtract(self.units.high, self.units.low)
        return float(np.log(widths).mean() * self.positions) if self.domain == "interval" else 0.0

    @cached_property
    def reference(self) -> np.ndarray:
        """The whole published training set, which Fréchet distances compare samples with."""
        return np.concatenate([self.train, self.valid])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content and its splits; names and paths play no part."""
        content = hashlib.sha256(repr((self.domain, self.classes, self.shape, round(self.log_volume, 9))).encode())
        for split in (self.train, self.valid, self.test):
            content.update(repr((split.shape, split.dtype.str)).encode())
            content.update(np.ascontiguousarray(split).data)
        return content.hexdigest()[:16]

    @property
    def dimensions(self) -> int:
        return self.positions * (self.classes - 1 if self.domain == "simplex" else 1)

    def summary(self, source: str) -> DataSummary:
        return DataSummary(
            source=source,
            fingerprint=self.fingerprint,
            domain=self.domain,
            classes=self.classes,
            dimensions=self.dimensions,
            sizes={"train": len(self.train), "valid": len(self.valid), "test": len(self.test)},
            notes=list(self.notes),
        )

    def unit(self, x: np.ndarray) -> np.ndarray:
        """Levels on the scale [0, 1]; continuous data as they are."""
        return x / np.float32(self.classes - 1) if self.discrete else x

    def quantize(self, values: np.ndarray) -> np.ndarray:
        """A sampler's output as data. This is the one rounding step, the same for every method."""
        if not self.discrete:
            return values.astype(np.float32)
        levels = np.floor(values * (self.classes - 1) + 0.5) if self.ordered else values
        return levels.clip(0, self.classes - 1).astype(self.train.dtype)

    def to_bytes(self, x: np.ndarray) -> np.ndarray:
        """Examples as uint8 brightness, of shape (N, *shape); on the simplex the last axis holds the parts."""
        return np.floor(self.unit(x).clip(0, 1) * 255 + 0.5).astype(np.uint8).reshape(len(x), *self.shape[:-1], -1)


def subset(rows: np.ndarray, count: int | None) -> np.ndarray:
    """The same random rows for every method and seed; a split may be sorted, so never its first rows."""
    return rows[np.random.RandomState(0).permutation(len(rows))[:count]]
