"""A user's examples as read, before their domain is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.errors import UserError

MOST_VALUES = 500_000_000
MOST_POSITIONS = 200_000


@dataclass(frozen=True)
class Raw:
    source: str  # the file's name
    values: np.ndarray  # (N, ...)
    place: Callable[[int], str] = lambda index: f"row {index} (counting from 0)"

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise an error about the first example where `bad` (N, ...) is true."""
        if bad.any():
            where = np.unravel_index(bad.argmax(), bad.shape)
            value = f" holds {self.values[where]}, which" if bad.shape == self.values.shape else ""
            raise UserError(f"{self.source}, {self.place(int(where[0]))}{value} {problem}")


def check_size(source: str, examples: int, per_example: int) -> None:
    if examples * per_example > MOST_VALUES or per_example > MOST_POSITIONS:
        raise UserError(
            f"{source} has {examples:,} examples of {per_example:,} values. The limits are {MOST_VALUES:,} values in "
            f"all and {MOST_POSITIONS:,} in one example. Use fewer or smaller examples."
        )
