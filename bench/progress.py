"""Progress, for the terminal and for bench.status."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from tqdm import tqdm

from bench.files import write_json

PROGRESS_FILE = "progress.json"
SECONDS_BETWEEN_WRITES = 2.0


class Progress:
    """`folder` is the run's; without one (on the other ranks) nothing is shown."""

    def __init__(self, folder: Path | None, stage: str, done: int, total: int, unit: str) -> None:
        self.folder, self.stage, self.first, self.total = folder, stage, done, total
        self.bar = tqdm(desc=stage, initial=done, total=total, unit=unit, leave=False, disable=not folder or None)
        self.started, self.written = time.monotonic(), -SECONDS_BETWEEN_WRITES
        self.set(done)

    def set(self, done: int) -> None:
        self.bar.update(done - self.bar.n)
        elapsed = time.monotonic() - self.started
        if self.folder and (elapsed - self.written >= SECONDS_BETWEEN_WRITES or done == self.total):
            left = elapsed * (self.total - done) / (done - self.first) if done > self.first else None
            with suppress(OSError):  # a full disk is reported where something is at stake
                write_json(self.folder / PROGRESS_FILE, {"stage": self.stage, "share": done / self.total, "left": left})
            self.written = elapsed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()
