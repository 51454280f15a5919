"""Running the commands, and reading what they leave."""

import os
import subprocess
import sys
import time
from pathlib import Path

import torch

from bench import records

ROOT = Path(__file__).parent.parent
PLUGINS = ["--config-dir", str(ROOT / "tests/plugins")]
QUICK = ["budget=smoke", "runtime.device=cpu", "train.precision=float32", "net.width=8", "train.images=320"]


def start(*arguments, module="run", **environment):
    command = [sys.executable, "-m", f"bench.{module}", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def finish(process, status=0):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == status, output
    return output


def found(results_dir="results", **fields):
    return [r for r in records.read_all(Path(results_dir))[0] if all(getattr(r, k) == v for k, v in fields.items())]


def scores(results_dir="results", **fields):
    """Everything measured but time."""
    return {
        (r.run_id, r.metric): (r.status, r.value, r.per_example)
        for r in found(results_dir, **fields)
        if r.metric != "train_images_per_s"
    }


def weights(results_dir="results", run="*"):
    (path,) = Path(results_dir).glob(f"runs/*{run}/weights.pt")
    return torch.cat([weight.flatten() for weight in torch.load(path, weights_only=True)["weights"].values()])


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return result
