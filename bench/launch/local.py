"""Running a sweep in this process, or in each process that torchrun started."""

import logging
from collections.abc import Sequence

from bench import ranks
from bench.cli import log
from bench.execution import execute
from bench.interrupts import Interrupted, catching_signals
from bench.runs import Run


def launch(runs: Sequence[Run]) -> int:
    """The exit status: 0, 1 if any run failed, or 128 plus the signal that stopped the sweep."""
    with catching_signals() as stop, ranks.join(runs[0].config.runtime.device) as group:
        if not group.leader:
            log.setLevel(logging.ERROR)
        outcomes = []
        try:
            for run in runs:
                if group.any(stop.requested):
                    raise Interrupted
                if group.share(run.finished):
                    log.info("Already done: %s", run.label)
                else:
                    outcomes.append(execute(run, group, stop))
        except Interrupted:
            log.warning("Stopped, with progress saved. Run the same command to resume.")
            return 128 + max(group.gather(stop.signals[0] if stop.signals else 0))
    return 0 if all(outcomes) else 1
