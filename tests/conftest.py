import os

os.environ["OMP_NUM_THREADS"] = "1"  # two test workers share two cores, and subprocesses must round as we do

import numpy as np
import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    if item.get_closest_marker("slurm") and not os.environ.get("SLURM_CONF", "").startswith("/tmp/"):
        # Never a real cluster: these tests preempt and cancel jobs.
        if os.environ.get("CI"):
            pytest.fail("CI must start slurm/test-cluster.sh")
        pytest.skip("start slurm/test-cluster.sh under /tmp and export SLURM_CONF")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working directory and an empty cache."""
    from bench import cli, sweep

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    sweep._compose.cache_clear()
    cli.log.setLevel("INFO")


@pytest.fixture
def bits(tmp_path):
    """Arguments for a quick run on 4x4 binary images."""
    from helpers import QUICK

    random = np.random.RandomState(0)
    np.save(tmp_path / "bits.npy", (random.rand(400, 1, 1) < 0.5) ^ (random.rand(400, 4, 4) < 0.15))
    return [*QUICK, "dataset=file", f"dataset.path={tmp_path}/bits.npy"]
