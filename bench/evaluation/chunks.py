"""Long evaluations in chunks, which are shared between ranks and survive an interruption."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.files import atomic
from bench.interrupts import Interrupted, Stop
from bench.progress import Progress
from bench.ranks import Ranks

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Chunks:
    """Results for `count` examples, in files of `rows` each."""

    folder: Path
    count: int
    rows: int

    def __len__(self) -> int:
        return -(-self.count // self.rows)

    def path(self, index: int) -> Path:
        return self.folder / f"{self.count}-{self.rows}-{index}.npz"

    def span(self, index: int) -> slice:
        return slice(index * self.rows, min(self.count, (index + 1) * self.rows))

    def read(self, index: int) -> Arrays:
        with np.load(self.path(index)) as file:
            return dict(file)

    def __iter__(self) -> Iterator[Arrays]:
        return map(self.read, range(len(self)))


def save_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


@dataclass(frozen=True)
class Workers:
    ranks: Ranks
    stop: Stop
    progress_folder: Path | None = None

    def fill(self, chunks: Chunks, stage: str, compute: Callable[[int], Arrays]) -> Chunks:
        """Compute the chunks that are missing. All ranks call this together, and all raise if one does."""
        present = {path.name for path in chunks.folder.glob("*.npz")}
        missing = self.ranks.share([i for i in range(len(chunks)) if chunks.path(i).name not in present])
        done, problem = len(chunks) - len(missing), None
        try:
            with Progress(self.progress_folder, stage, done, len(chunks), "batch") as progress:
                for index in missing[self.ranks.rank :: self.ranks.size]:
                    self.stop.check()
                    save_arrays(chunks.path(index), compute(index))
                    done = min(len(chunks), done + self.ranks.size)
                    progress.set(done)
        except (Exception, Interrupted) as error:
            problem = error
        messages = self.ranks.gather(None if problem is None else f"{type(problem).__name__}: {problem}")
        if self.ranks.any(isinstance(problem, Interrupted)):
            raise Interrupted
        if problem is not None:
            raise problem
        if any(messages):
            raise RuntimeError(next(filter(None, messages)))
        return chunks
