"""What a method may know about the training data."""

from dataclasses import dataclass

import torch
from torch import Tensor

DISCRETE = frozenset({"binary", "categorical", "quantized"})
ORDERED = frozenset({"binary", "quantized", "interval"})
FEW_LEVELS = 32  # up to here a softmax over the levels is cheap beside the network


@dataclass(frozen=True)
class Domain:
    """A kind of data, with statistics of the training set.

    A batch of D positions is (B, D) integers below K for `binary`, `categorical` and `quantized` data,
    (B, D) reals in [0, 1] for `interval` data, and (B, D, K) rows that sum to 1 for `simplex` data.
    """

    kind: str
    classes: int  # K; 0 for interval data
    examples: Tensor  # a few thousand training examples, for moments
    marginals: Tensor | None  # (D, K) smoothed class frequencies of discrete data

    @classmethod
    def fit(cls, kind: str, classes: int, train: Tensor) -> "Domain":
        examples = train[:: -(-len(train) // 4096)]
        if kind not in DISCRETE:
            return cls(kind, classes, examples, None)
        positions = train.shape[1]
        offsets = torch.arange(positions) * classes
        counts = torch.full((positions * classes,), 0.5, dtype=torch.float64)  # Jeffreys' prior
        for rows in train.split(max(1, 2**22 // positions)):
            counts += torch.bincount((rows + offsets).flatten(), minlength=len(counts))
        table = counts.reshape(positions, classes)
        return cls(kind, classes, examples.long(), table / table.sum(-1, keepdim=True))

    @property
    def positions(self) -> int:
        return self.examples.shape[1]

    @property
    def discrete(self) -> bool:
        return self.kind in DISCRETE

    @property
    def ordered(self) -> bool:
        return self.kind in ORDERED

    @property
    def few_classes(self) -> bool:
        """Whether the posterior form is the default: always for classes, and for ordered levels when few."""
        return self.kind == "categorical" or (self.discrete and self.classes <= FEW_LEVELS)

    def unit(self, x: Tensor) -> Tensor:
        """Ordered data on the scale [0, 1], in float64: level k is k/(K − 1)."""
        return x.double() / (self.classes - 1) if self.discrete else x.double()

    def independent_nll(self, x: Tensor) -> Tensor:
        """−log probability (B,) of discrete x (B, D) when every position follows its own training frequencies."""
        assert self.marginals is not None
        return -self.marginals.log().T.gather(0, x.long()).sum(-1)
