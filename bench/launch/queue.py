"""What SLURM is doing with a run's jobs."""

import shutil
import subprocess
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from bench.errors import UserError
from bench.files import read_json, write_json
from bench.runs import Run

JOBS_FILE = "jobs.json"


class Job(BaseModel):
    id: str
    stage: Literal["train", "evaluate"]
    log: Path
    covers: list[str]  # names of the measurements and grids that it will make


def command(*words: str) -> str:
    if not shutil.which(words[0]):
        raise UserError(f"There is no {words[0]} here. Use a cluster's login node, or launcher=local.")
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode:
        raise UserError(f"{words[0]} failed: {result.stderr.strip()}")
    return result.stdout


def active() -> dict[str, tuple[str, str]]:
    """The state and the reason of each of this user's jobs that has not ended."""
    lines = command("squeue", "--me", "--all", "--noheader", "--array", "--format=%i|%T|%r").splitlines()
    return {job: (state, reason) for job, state, reason in (line.split("|", 2) for line in lines)}


def jobs_of(run: Run) -> list[Job]:
    return [Job(**job) for job in read_json(run.folder / JOBS_FILE).get("jobs", [])]


def remember(run: Run, jobs: list[Job]) -> None:
    write_json(run.folder / JOBS_FILE, {"jobs": [job.model_dump(mode="json") for job in jobs]})


def culprit(run: Run) -> Job | None:
    """The job that should have finished an unfinished run."""
    stage = "evaluate" if run.trained else "train"
    jobs = jobs_of(run)
    return next((job for job in reversed(jobs) if job.stage == stage), jobs[-1] if jobs else None)


def ending(job: Job) -> str:
    """Why a job that left no record ended."""
    try:
        state = command("sacct", "--noheader", "--allocations", "--parsable2", "--format=State", "--jobs", job.id)
    except UserError:  # a cluster need not keep accounts
        state = ""
    how = f" as {state.split()[0]}" if state.split() else ""
    return f"SLURM job {job.id} ended{how} before it finished. See slurm/{job.log.name}; submit again to resume"
