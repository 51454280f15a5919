"""The main job, from the command line to the tables."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench import report, run, status
from bench.launch import estimate
from bench.training.trainer import Trainer
from helpers import PLUGINS, QUICK, found, scores, weights

FIVE = "method=logistic_normal,beta,beta_elbo,gaussian_vp,dirichlet"


def test_five_methods_from_one_command_to_a_table(capsys, monkeypatch):
    assert run.main([*QUICK, FIVE]) == 0
    assert "independent pixels" in capsys.readouterr().out
    assert report.main([]) == 0
    with Path("results/tables/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 5 * 4 and {row["status"] for row in rows} == {"ok"}
    assert {row["images_seen"] for row in rows} == {"320"}
    for record in found(metric="nll_variational"):
        assert set(record.details["terms"]) == {"prior", "diffusion", "decoder"}
        assert sum(record.details["terms"].values()) == pytest.approx(record.value)
        assert record.stderr == pytest.approx(np.std(record.per_example, ddof=1) / 4, rel=1e-3)
        assert record.kind == ("loose bound" if "beta" in record.method else "bound")
    assert len({record.baseline for record in found(metric="nll_ode")}) == 1  # the same test examples
    grids = list(Path("results/records").glob("*/samples-*.png"))
    assert len(grids) == 5 and all(np.array(Image.open(grid)).std() > 30 for grid in grids)
    assert str(Path.cwd()) not in "".join(path.read_text() for path in Path("results/records").glob("*/*.json"))

    before = scores()
    monkeypatch.setattr(Trainer, "step", lambda self: pytest.fail("trained again"))
    assert run.main([*QUICK, FIVE]) == 0
    assert scores() == before
    assert run.main([*QUICK, "metrics=[w1,out_of_range_state]", "sampler=heun,ancestral", "nfe=4,9"]) == 0
    assert {(r.sampler, r.nfe) for r in found(metric="w1")} == {
        ("heun", 3),
        ("heun", 9),
        ("ancestral", 4),
        ("ancestral", 9),
    }


def test_training_learns_what_independent_pixels_cannot(bits):
    assert (
        run.main(
            [*bits, FIVE, "net=mlp", "net.width=32", "train.images=6400", "eval.ode_examples=40", "metrics=[nll_ode]"]
        )
        == 0
    )
    for record in found(metric="nll_ode"):
        assert record.value < record.baseline - 2  # the truth is 3.6 nats below


RANDOM = np.random.RandomState(0)
DOMAINS = {
    "categorical": (RANDOM.randint(4, size=(60, 7)), {"beta"}),
    "quantized": (RANDOM.randint(256, size=(60, 2, 3)), set()),
    "interval": (RANDOM.rand(60, 3).round(1), {"dirichlet"}),
    "simplex": (np.vstack([np.eye(3), RANDOM.dirichlet([1, 1, 1], 57)]), {"beta", "dirichlet"}),
}


@pytest.mark.parametrize("domain", DOMAINS)
def test_every_domain_runs_or_is_unsupported(domain, capsys):
    values, unsupported = DOMAINS[domain]
    np.save("data.npy", values)
    data = ["dataset=file", "dataset.path=data.npy", f"dataset.domain={domain}", "train.images=64"]
    assert run.main([*QUICK, *data, "method=logistic_normal,beta,gaussian_vp,dirichlet"]) == 0
    likelihoods = found(metric="nll_ode")
    assert len(likelihoods) == 4 and {r.method for r in likelihoods if r.status != "ok"} == unsupported
    continuous = domain in ("interval", "simplex")
    assert {r.kind for r in likelihoods if r.status == "ok"} == {"density" if continuous else "bound"}
    assert ("−log density" in (output := capsys.readouterr().out)) == continuous
    assert (f"not defined on {domain} data" in output) == bool(unsupported)


def test_a_density_is_in_the_users_units():
    values = np.random.RandomState(0).rand(60, 2).astype(np.float32)
    for name, scale in (("metres", 1), ("quarters", 4)):
        np.save(f"{name}.npy", values * scale)
        data = ["dataset=file", f"dataset.path={name}.npy", f"dataset.range=[0,{scale}]"]
        assert run.main([*QUICK, *data, "metrics=[nll_ode]"]) == 0
    (metres,), (quarters,) = (found(dataset=name, metric="nll_ode") for name in ("metres", "quarters"))
    assert quarters.value - metres.value == pytest.approx(2 * np.log(4))


def test_a_non_finite_loss_fails_its_run_and_the_sweep_goes_on(bits, capsys):
    assert run.main([*bits, *PLUGINS, "method=scripted", "method.fault='nan',null", "metrics=[fd_pixels]"]) == 1
    failed, good = sorted(found(metric="fd_pixels"), key=lambda record: record.status)
    assert (failed.status, good.status) == ("failed", "ok") and "non-finite loss" in failed.reason
    assert report.main([]) == 1
    assert "non-finite loss" in Path("results/tables/results.md").read_text()
    capsys.readouterr()
    status.main([])
    output = capsys.readouterr().out
    assert "done" in output and "non-finite loss" in output and "log.txt" in output


def test_a_failed_solve_is_reported_and_the_other_metrics_stand(bits):
    assert run.main([*bits, "eval.ode_max_calls=5"]) == 1
    assert {r.metric: r.status for r in found() if r.status != "ok"} == {"nll_ode": "failed"}
    assert found(metric="nll_ode")[0].value is None
    assert run.main(bits) == 0
    assert "solver_error" in found(metric="nll_ode")[0].details


def test_test_data_play_no_part_in_training(bits):
    for name in ("zeros", "ones"):
        np.save(f"{name}.npy", getattr(np, name)((9, 4, 4), bool))
        assert (
            run.main(
                [*bits, f"dataset.test_path={name}.npy", "dataset.repeats=keep", "metrics=[]", f"results_dir={name}"]
            )
            == 0
        )
    assert weights("zeros").equal(weights("ones"))
    assert [record.metric for record in found("ones")] == ["train_images_per_s"]


def test_a_dry_run_estimates_and_writes_nothing(bits, capsys, monkeypatch):
    monkeypatch.setattr(estimate, "_seconds", lambda work, device: [work(), 3.6][1])  # a step of 32 images
    assert run.main([*bits, "train.images=3200000,32000000", "--dry-run"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if "logistic_normal" in line]
    assert [row[5] for row in rows] == ["100", "1,000"]
    assert not Path("results").exists()


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu(bits):
    for device in ("cpu", "cuda"):
        settings = [f"runtime.device={device}", "train.precision=auto", "train.images=6400", "eval.draws=256"]
        assert run.main([*bits, FIVE, *settings, "eval.examples=40", f"results_dir={device}"]) == 0
    for cpu, cuda in zip(*(found(device, metric="nll_variational") for device in ("cpu", "cuda")), strict=True):
        assert cuda.value == pytest.approx(cpu.value, rel=0.1)
