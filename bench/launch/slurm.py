"""Submitting a sweep: a training array, an evaluation array that follows it, and a report."""

import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import submitit
from filelock import FileLock
from submitit.core.utils import FailedJobError, FailedSubmissionError

from bench.cli import log
from bench.config import Slurm
from bench.errors import UserError
from bench.launch import job, queue
from bench.metrics import THROUGHPUT
from bench.runs import Measurement, Run

MOST_KILLS = 3
TRAINING = Measurement(metric=THROUGHPUT).name


def _after_kill(folder: Path) -> list[str]:
    """Batch-script lines that requeue a job whose process was killed, a few times at most."""
    return [
        "status=$?",
        "job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_}${SLURM_ARRAY_TASK_ID:-$SLURM_JOB_ID}",
        f"kills={shlex.quote(str(folder))}/$job.kills",
        'if [ $status -eq 137 ] && [ "$(squeue -h -j "$job" -o %T)" = RUNNING ]; then',
        '  echo killed >>"$kills"',
        f'  [ "$(wc -l <"$kills")" -le {MOST_KILLS} ] && scontrol requeue "$job" && sleep {job.LONGEST_WAIT}',
        "fi",
        "exit $status",
    ]


def _missing(run: Run) -> set[str]:
    return {m.name for m in run.pending()} | {run.grid_path(*grid).name for grid in run.pending_grids()}


class Submission:
    """Jobs are held until SLURM has accepted them all, and cancelled if it has not."""

    def __init__(self, site: Slurm, folder: Path) -> None:
        self.site, self.folder = site, folder
        self.arrays: list[str] = []
        self.jobs: dict[str, list[queue.Job]] = {}  # by run

    def _executor(self, stage: str, dependency: str | None) -> submitit.SlurmExecutor:
        site, executor = self.site, submitit.SlurmExecutor(self.folder)
        flags: dict[str, Any] = {"hold": True, "requeue": True, "kill-on-invalid-dep": "yes"}
        shared = site.model_dump(include={"partition", "account", "qos", "setup"})
        executor.update_parameters(
            job_name=f"bench-{stage}", dependency=dependency, wckey=None, stderr_to_stdout=True, **shared
        )
        if stage == "report":
            executor.update_parameters(time=15, mem="2G", additional_parameters=flags | site.report)
            return executor
        executor.update_parameters(
            constraint=site.constraint,
            nodes=site.nodes,
            gpus_per_node=site.gpus or None,
            ntasks_per_node=site.tasks or max(1, site.gpus),
            cpus_per_task=site.cpus,
            time=site.minutes,
            mem=site.memory,
            array_parallelism=site.array_width,
            # A warning longer than the job would stop it as soon as it started.
            signal_delay_s=min(site.signal_seconds, site.minutes * 15) if site.minutes else site.signal_seconds,
            srun_args=["--kill-on-bad-exit=1", *([f"--cpus-per-task={site.cpus}"] if site.cpus else [])],
            teardown=_after_kill(self.folder),
            additional_parameters=flags | site.sbatch,
        )
        return executor

    def _submit(
        self, stage: str, dependency: str | None, function: Callable[..., None], *columns: list[Any]
    ) -> list[Any]:
        submitted = self._executor(stage, dependency).map_array(function, *columns)
        self.arrays.append(submitted[0].job_id.partition("_")[0])
        log.info("Submitted %s job %s, with %d to do", stage, self.arrays[-1], len(submitted))
        return submitted

    def stage(self, stage: Any, runs: Sequence[Run], dependency: str | None) -> None:
        if runs:
            requests = [run.model_dump_json() for run in runs]
            submitted = self._submit(stage, dependency, job.work, requests, [stage == "train"] * len(runs))
            for run, each in zip(runs, submitted, strict=True):
                covers = [TRAINING] if stage == "train" else sorted(_missing(run))
                entry = queue.Job(id=each.job_id, stage=stage, log=each.paths.stdout, covers=covers)
                self.jobs.setdefault(run.name, []).append(entry)

    def report(self, runs: Sequence[Run], earlier: Sequence[str]) -> None:
        requests = [run.model_dump_json() for run in runs]
        dependency = "afterany:" + ":".join([*self.arrays, *earlier])
        self._submit("report", dependency, job.report, [str(self.folder.parent)], [requests])


def _queue_missing(runs: Sequence[Run], site: Slurm, folder: Path) -> list[str]:
    active = queue.active()
    alive = {run.name: [each for each in queue.jobs_of(run) if each.id in active] for run in runs}
    needed = [run for run in runs if _missing(run) - {name for each in alive[run.name] for name in each.covers}]
    earlier = [each.id for jobs in alive.values() for each in jobs]
    if not needed:
        log.info("Nothing to submit: every run is done or already queued.")
        reports = (folder / "report-job").read_text().split() if earlier and (folder / "report-job").exists() else []
        return [*earlier, *reports]

    # Element i of the evaluation array follows element i of the training array, so runs to evaluate come first.
    fresh = [run for run in needed if not run.trained and not alive[run.name]]
    evaluated = [run for run in fresh if _missing(run) - {TRAINING}]
    others = [run for run in needed if run.trained or alive[run.name]]
    submission = Submission(site, folder)
    try:
        submission.stage("train", [*evaluated, *(run for run in fresh if not _missing(run) - {TRAINING})], None)
        if len(evaluated) == 1:  # submitit makes no array of one
            submission.stage("evaluate", evaluated, f"afterok:{submission.jobs[evaluated[0].name][0].id}")
        elif evaluated:
            submission.stage("evaluate", evaluated, f"aftercorr:{submission.arrays[0]}")
        blockers = [each.id for run in others for each in alive[run.name]]
        submission.stage("evaluate", others, "afterany:" + ":".join(blockers) if blockers else None)
        submission.report(runs, earlier)
        for run in needed:
            run.announce()
            run.forget_failures()
            queue.remember(run, [*alive[run.name], *submission.jobs[run.name]])
        (folder / "report-job").write_text(submission.arrays[-1])
        queue.command("scontrol", "release", ",".join(submission.arrays))
    except BaseException as error:
        if submission.arrays:
            queue.command("scancel", *submission.arrays)
        if isinstance(error, FailedJobError | FailedSubmissionError):
            raise UserError(f"SLURM refused the sweep, and nothing is queued. Check the site file.\n{error}") from error
        raise
    return [*earlier, *submission.arrays]


def submit(runs: Sequence[Run], site: Slurm) -> list[str]:
    """Queue what is neither done nor queued. Returns the ids of the jobs to wait for."""
    if not site.gpus and any(run.config.budget == "paper" for run in runs):
        log.warning("No GPU is requested for budget=paper. Set gpus in slurm/site.yaml.")
    jobs = []
    for results_dir in dict.fromkeys(run.config.results_dir for run in runs):
        folder = results_dir / "slurm"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "submit.lock"):
            jobs += _queue_missing([run for run in runs if run.config.results_dir == results_dir], site, folder)
    log.info("python -m bench.status shows the progress.")
    return jobs


def wait(jobs: Sequence[str]) -> None:
    pause = 0.5
    while True:
        try:
            if not set(jobs) & {name for each in queue.active() for name in (each, each.partition("_")[0])}:
                return
        except UserError as error:  # a busy controller is no reason to give up
            log.warning("%s", error)
        time.sleep(pause)
        pause = min(30.0, 1.05 * pause)
