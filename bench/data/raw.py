"""A user's examples as read, before their domain is known."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_path

from bench.data.dataset import Layout
from bench.errors import UserError

MOST_VALUES = 500_000_000
MOST_POSITIONS = 200_000
MOST_TEXT_BYTES = 200_000_000


def fold(name: object) -> str:
    """What two spellings of one name share: case, spacing and the form of an accent play no part."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _row(index: int) -> str:
    return f"row {index} (counting from 0)"


@dataclass(frozen=True)
class Raw:
    source: str  # the file's name
    values: np.ndarray  # (N, ...) numbers, or text
    place: Callable[[int], str] = _row  # where the user finds an example
    columns: tuple[str, ...] = ()
    layout: Layout | None = None  # if the format says

    @property
    def textual(self) -> bool:
        return self.values.dtype.kind in "UO"

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise an error about the first example where `bad` (N, ...) is true."""
        if bad.any():
            where, value = np.unravel_index(bad.argmax(), bad.shape), ""
            if bad.shape == self.values.shape:
                column = f", column {self.columns[where[1]]}" if self.columns else ""
                value = f"{column} holds {self.values.item(where)!r}, which"
            raise UserError(f"{self.source}, {self.place(int(where[0]))}{value} {problem}")


def check_size(source: str, examples: int, per_example: int) -> None:
    if examples * per_example > MOST_VALUES or per_example > MOST_POSITIONS:
        raise UserError(
            f"{source} has {examples:,} examples of {per_example:,} values. The limits are {MOST_VALUES:,} values in "
            f"all and {MOST_POSITIONS:,} in one example. Use fewer or smaller examples."
        )


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_TEXT_BYTES:
        raise UserError(f"{path.name} is past the limit of {MOST_TEXT_BYTES:,} bytes of text. Save it as .npy.")
    text = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None:
        raise UserError(f"{path.name} is not a text file. Save it as UTF-8.")
    return str(text)
