"""Show each run: queued, running, done, unsupported, stopped or failed.

python -m bench.status [results_dir=results]
"""

import shutil
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from bench import cli, runs
from bench.errors import UserError
from bench.files import read_json
from bench.launch import queue
from bench.progress import PROGRESS_FILE
from bench.reporting import formats
from bench.reporting.table import Cell, Section, Table
from bench.runs import LOCK_FILE, LOG_FILE, SWEEP_FILE, Run


def _held(path: Path) -> bool:
    try:
        if path.is_file():
            with FileLock(path, timeout=0):
                pass
    except Timeout:
        return True
    return False


def _progress(run: Run, running: bool) -> str:
    progress = read_json(run.folder / PROGRESS_FILE)
    if not progress:
        return "starting" if running else "not started"
    left = f", {timedelta(seconds=round(progress['left']))} left" if running and progress["left"] else ""
    return f"{progress['stage']} {progress['share']:.0%}{left}"


def describe(run: Run, active: dict[str, tuple[str, str]]) -> tuple[str, str]:
    """A run's state, and what there is to say about it."""
    if all(measurement.unsupported for measurement in run.measurements):
        return "unsupported", run.measurements[0].unsupported
    if run.finished:
        return "done", ""
    alive = [(job, *active[job.id]) for job in queue.jobs_of(run) if job.id in active]
    if _held(run.folder / LOCK_FILE) or any(state == "RUNNING" for _, state, _ in alive):
        return "running", _progress(run, running=True)
    culprit = queue.culprit(run)
    log = culprit.log if culprit else run.folder / LOG_FILE
    if failed := [record for record in run.read_records() if record.status == "failed"]:
        return "failed", f"{failed[0].reason.splitlines()[0]} (log: {log})"
    if alive:
        job, _, reason = alive[0]
        return "queued", f"job {job.id} ({reason}); {_progress(run, running=False)}"
    if _held(Path(read_json(run.folder / SWEEP_FILE).get("lock", ""))):
        return "queued", _progress(run, running=False)
    if culprit and run.config.launcher.name == "slurm":
        return "failed", f"{queue.ending(culprit)} (log: {log})"
    return "stopped", f"{_progress(run, running=False)}; run the same command to resume"


def main(argv: Sequence[str]) -> int:
    options = cli.simple_options(cli.parser("status", __doc__).parse_args(argv).overrides, results_dir="results")
    found = runs.announced(Path(options["results_dir"]).expanduser())
    if not found:
        raise UserError(f"There are no runs in {options['results_dir']}. Start some, or set results_dir.")
    active = queue.active() if shutil.which("squeue") and any(map(queue.jobs_of, found)) else {}
    rows = [
        [
            Cell(text)
            for text in (run.dataset, run.config.method_name, str(run.config.seed), run.id, *describe(run, active))
        ]
        for run in sorted(found, key=lambda run: (run.dataset, run.config.method_name, run.config.seed))
    ]
    header = ["Data", "Method", "Seed", "Run", "State", "Detail"]
    formats.show([Table("status", f"Runs in {options['results_dir']}", header, [Section("", rows)])])
    return 0


if __name__ == "__main__":
    cli.execute(main)
