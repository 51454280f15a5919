"""Against the real SLURM of slurm/test-cluster.sh."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import run, runs, status, sweep
from bench.data import builtin
from bench.errors import UserError
from bench.evaluation import features
from bench.launch import queue, slurm
from helpers import PLUGINS, ROOT, found, scores, until, weights

pytestmark = [pytest.mark.slurm, pytest.mark.xdist_group("slurm")]


@pytest.fixture(autouse=True)
def cluster(monkeypatch):
    assert "ClusterName             = test" in queue.command("scontrol", "show", "config")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    yield
    if jobs := queue.active():
        queue.command("scancel", *jobs)
    until(lambda: not queue.active())


@pytest.fixture
def command(bits):
    return [*bits, *PLUGINS, "method=scripted", "metrics=[nll_variational,fd_pixels]", "train.images=6400", "net=mlp"]


@pytest.fixture
def slow(monkeypatch):
    """While this file exists, a training step takes half a second."""
    path = Path("slow")

    def begin():
        monkeypatch.setenv("TRACE", str(Path.cwd()))
        path.touch()
        return path

    return begin


def training_jobs(method="scripted"):
    mine = [each for each in runs.announced(Path("results")) if each.config.method_name == method]
    return [queue.jobs_of(each)[0].id for each in sorted(mine, key=lambda each: each.config.seed)]


def trainer_pids(job):
    """The processes that have trained for a job, in order."""
    raw = queue.command("squeue", "-h", "-j", job, "-o", "%A").strip()
    trace = Path(f"step-{raw}")
    return list(dict.fromkeys(trace.read_text().split())) if trace.exists() else []


def states(job):
    return queue.command("sacct", "-nXPD", "-o", "State", "-j", job).split()


def wait():
    slurm.wait(list(queue.active()))


def test_a_sweep_survives_a_crash_a_preemption_a_requeue_and_a_kill(command, slow, capsys):
    assert run.main([*command, "seed=0,1,2", "results_dir=calm"]) == 0
    gate, on_slurm = slow(), [*command, "launcher=slurm", "runtime.checkpoint_seconds=0"]
    assert run.main([*on_slurm, "seed=0", "launcher.gpus=1"]) == 0
    assert run.main([*on_slurm, "seed=1,2"]) == 0
    preempted, requeued, killed = training_jobs()
    until(lambda: len({path.parent for path in Path("results/runs").glob("*/checkpoint-*.pt")}) == 3)

    queued = queue.active().keys()
    assert run.main([*on_slurm, "seed=0,1,2"]) == 0
    assert queue.active().keys() == queued
    capsys.readouterr()
    status.main([])
    assert capsys.readouterr().out.count("running") == 3

    queue.command("sbatch", "-p", "urgent", "--gres=gpu:2", "--wrap", "true")
    until(lambda: "PREEMPTED" in states(preempted))
    queue.command("scontrol", "requeue", requeued)
    os.kill(int(trainer_pids(killed)[0]), signal.SIGKILL)
    until(lambda: "REQUEUED" in states(requeued) and "REQUEUED" in states(killed))
    gate.unlink()
    assert run.main([*on_slurm, "method=scripted,crashing", "seed=0", "--wait"]) == 1
    wait()

    assert scores(method="scripted") == scores("calm")
    for each in runs.announced(Path("calm")):
        assert weights("results", each.id).equal(weights("calm", each.id))
    for each in runs.announced(Path("results")):
        log = queue.jobs_of(each)[0].log.read_text()
        assert ("Resuming at" if each.config.method_name == "scripted" else "Traceback") in log
    until(lambda: states(training_jobs("crashing")[0]) == ["FAILED"])
    assert "a bug in the method" in found(method="crashing")[0].details["traceback"]
    assert "a bug in the method" in Path("results/tables/results.md").read_text()


def test_a_job_outlives_its_time_limit(command, slow):
    assert run.main([*command, "results_dir=calm"]) == 0
    gate = slow()
    assert run.main([*command, "launcher=slurm", "launcher.minutes=1"]) == 0
    until(lambda: "REQUEUED" in states(training_jobs()[0]))
    gate.unlink()
    wait()
    assert weights().equal(weights("calm")) and scores() == scores("calm")
    assert sum(len(path.read_text().split()) for path in Path().glob("step-*")) == 200  # no step was repeated


def test_a_job_of_two_tasks_then_a_new_metric_without_training(command):
    assert run.main([*command, "train.images=320", "results_dir=calm"]) == 0
    Path("slurm").mkdir()
    Path("slurm/site.yaml").write_text("gpus: 2\nmemory: 1G\naccount: lab\nsetup: [touch set-up-ran]\n")
    assert run.main([*command, "train.images=320", "launcher=slurm", "--wait"]) == 0
    assert found()[0].provenance["training"]["device"].startswith("2 x")
    assert (weights() - weights("calm")).norm() < 1e-3 * weights("calm").norm()
    assert Path("set-up-ran").exists() and Path("results/tables/results.csv").exists()

    assert (
        run.main([*command, "train.images=320", "launcher=slurm", "metrics=[w1]", "launcher.sbatch.begin=now+1hour"])
        == 0
    )
    assert queue.command("squeue", "-h", "-o", "%j").split() in (
        ["bench-evaluate", "bench-report"],
        ["bench-report", "bench-evaluate"],
    )


def test_a_cancelled_job_stays_cancelled_and_the_report_says_so(command, slow):
    slow()
    assert run.main([*command, "launcher=slurm"]) == 0
    (job,) = training_jobs()
    until(lambda: trainer_pids(job))
    queue.command("scancel", job)
    wait()
    assert list(Path("results/runs").glob("*/checkpoint-*.pt"))
    assert f"job {job} ended as CANCELLED" in Path("results/tables/results.md").read_text()


@pytest.mark.parametrize("setting", ["launcher.partition=nowhere", "launcher.report.partition=nowhere"])
def test_a_refused_submission_says_why_and_queues_nothing(command, setting):
    with pytest.raises(UserError, match=r"(?s)SLURM refused.*[Ii]nvalid partition"):
        run.main([*command, "launcher=slurm", "seed=0,1", setting])
    until(lambda: not queue.active(), 5)
    assert not list(Path("results/runs").glob("*/jobs.json"))


def test_sixty_runs_are_three_submissions(command):
    assert run.main([*command, "launcher=slurm", "seed=range(60)", "launcher.sbatch.begin=now+1hour"]) == 0
    jobs = queue.active()
    assert len(jobs) == 121 and len({job.partition("_")[0] for job in jobs}) == 3


@pytest.mark.parametrize(
    ("script", "count"), [("table1", 36), ("table2", 33), ("klub_vs_elbo", 4), ("logistic_normal_paper", 1)]
)
def test_the_paper_sweeps_are_accepted(script, count, monkeypatch):
    def stand_in(name, levels, shape):
        images = np.random.RandomState(0).randint(levels, size=(3, 8, *shape))
        monkeypatch.setattr(builtin, name, lambda cache: builtin._images(name, levels, shape, *images))

    stand_in("binarized_mnist", 2, (28, 28, 1))
    stand_in("cifar10", 256, (32, 32, 3))
    monkeypatch.setattr(features, "weights", lambda name, cache: None)
    printed = subprocess.check_output([ROOT / f"slurm/{script}.sh"], env={"PYTHON": "/bin/echo"}, text=True).split()
    assert printed[:2] == ["-m", "bench.run"] and len(sweep.cells(printed[2:])) >= count
    assert run.main([*printed[2:], "launcher.gpus=2", "launcher.sbatch.begin=now+1hour"]) == 0
    assert len(queue.active()) == 2 * count + 1
    assert sys.executable in next(Path("results/slurm").glob("*_submission.sh")).read_text()
