"""What runs inside a SLURM job. It gets plain text, and imports torch only after it can catch signals."""

import logging
import os
import time
from pathlib import Path

import submitit

from bench import cli
from bench.cli import log
from bench.config import Slurm
from bench.errors import UserError
from bench.interrupts import Interrupted, catching_signals
from bench.launch import queue
from bench.records import Result
from bench.runs import Run

LONGEST_WAIT = 600  # seconds; SLURM ends a job well before


def _restarts() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def _requeue(run: Run, job_id: str) -> None:
    assert isinstance(run.config.launcher, Slurm)
    if _restarts() >= run.config.launcher.max_requeues:
        reason = f"stopped after {_restarts()} requeues. Submit again to resume, or raise launcher.max_requeues"
        log.error("Failed: %s", reason)
        run.record_failure(Result(status="failed", reason=reason))
        raise SystemExit(1)
    try:
        # In any other state SLURM is already requeueing the job, or the user has cancelled it.
        if queue.active().get(job_id, ("", ""))[0] == "RUNNING":
            queue.command("scontrol", "requeue", job_id)
    except UserError as error:
        log.warning("%s", error)


def work(request: str, train_only: bool) -> None:
    cli.start_logging()
    run, environment = Run.model_validate_json(request), submitit.JobEnvironment()
    rank = environment.global_rank
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(environment.num_tasks), LOCAL_RANK=str(environment.local_rank))
    if rank:
        log.setLevel(logging.ERROR)
    # The ranks meet through a file, so there is no port to choose or to leave open.
    rendezvous = environment.paths.folder / f"{environment.job_id}_{_restarts()}.rendezvous"
    with catching_signals() as stop:
        from bench import devices, execution, ranks

        try:
            with ranks.join(run.config.runtime.device, f"file://{rendezvous}") as group:
                log.info("%s, on %d x %s", run.label, group.size, devices.describe(group.device))
                succeeded = execution.execute(run, group, stop, train_only=train_only, download=False)
        except Interrupted:
            log.info("Stopped by signal %s, with progress saved", stop.signals)
            if rank == 0:
                _requeue(run, environment.job_id)
            time.sleep(LONGEST_WAIT)  # a job that exits during a preemption's grace time is failed, not requeued
            raise SystemExit(143) from None
    if not succeeded:
        raise SystemExit(1)


def report(results_dir: str, requests: list[str]) -> None:
    """Record the runs whose jobs died without a word, then build the report."""
    from bench.reporting.build import build

    cli.start_logging()
    active = queue.active()
    for run in map(Run.model_validate_json, requests):
        silent = [measurement for measurement in run.pending() if not run.record_path(measurement).exists()]
        if silent and not any(job.id in active for job in queue.jobs_of(run)) and (job := queue.culprit(run)):
            failure = Result(status="failed", reason=queue.ending(job))
            for measurement in silent:
                run.record(measurement, failure)
    build(Path(results_dir))
