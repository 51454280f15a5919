"""Running a sweep in this process, or in each process that torchrun started."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from filelock import FileLock

from bench import ranks
from bench.cli import log
from bench.execution import execute
from bench.files import write_json
from bench.interrupts import Interrupted, catching_signals
from bench.runs import SWEEP_FILE, Run


@contextmanager
def _queued(runs: Sequence[Run]) -> Iterator[None]:
    """Tell bench.status that these runs are waiting their turn, for as long as this process lives."""
    path = runs[0].config.results_dir / "runs" / f".sweep-{uuid.uuid4().hex}"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path):
            for run in runs:
                run.announce()
                write_json(run.folder / SWEEP_FILE, {"lock": str(path)})
            yield
    finally:
        path.unlink(missing_ok=True)


def launch(runs: Sequence[Run]) -> int:
    """The exit status: 0, 1 if any run failed, or 128 plus the signal that stopped the sweep."""
    with catching_signals() as stop, ranks.join(runs[0].config.runtime.device) as group:
        if not group.leader:
            log.setLevel(logging.ERROR)
        unfinished = [run for run in runs if not group.share(run.finished)]
        if len(unfinished) < len(runs):
            log.info("Nothing left to do for %d of %d runs", len(runs) - len(unfinished), len(runs))
        try:
            with _queued(unfinished) if group.leader and unfinished else nullcontext():
                outcomes = [execute(run, group, stop) for run in unfinished]
        except Interrupted:
            log.warning("Stopped, with progress saved. Run the same command to resume.")
            return 128 + max(group.gather(stop.signals[0] if stop.signals else 0))
    return int(not all(outcomes))
