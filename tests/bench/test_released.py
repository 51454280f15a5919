"""What a released version stored still opens. tests/released holds each one's run of KEYS, half-way and done."""

import shutil
from pathlib import Path

import pytest

from bench import api, report, run
from helpers import ROOT, found, scores, weights

KEYS = ["budget=smoke", "net.width=16", "net.multipliers=[1]", "train.precision=float32", "runtime.device=cpu"]


@pytest.fixture(params=sorted((ROOT / "tests/released").iterdir()), ids=lambda folder: folder.name)
def released(request):
    shutil.copytree(request.param, "results")
    return request.param


def test_its_records_count_as_done_and_are_reported(released):
    assert run.main(KEYS) == 0 and report.main([]) == 0
    assert len(found()) == 4 and found() == found(released)
    assert "nll_ode" in Path("results/tables/results.csv").read_text()


def test_its_weights_give_the_likelihood_that_it_recorded(released):
    assert api.load(device="cpu").sample(3).shape[0] == 3
    next(Path("results/records").glob("*/nll_ode-*")).unlink()
    assert run.main(KEYS) == 0
    ((_, _, now),), ((_, _, then),) = (scores(folder, metric="nll_ode").values() for folder in ("results", released))
    assert now == pytest.approx(then, abs=0.01)


def test_its_checkpoint_resumes_to_the_weights_that_it_reached(released):
    shutil.rmtree("results/records")
    next(Path("results/runs").glob("*/weights.pt")).unlink()
    assert run.main([*KEYS, "metrics=[]"]) == 0
    assert "Resuming at 320 of 640" in next(Path("results/runs").glob("*/log.txt")).read_text()
    assert (weights() - weights(released)).norm() < 1e-3 * weights(released).norm()
