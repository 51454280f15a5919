from pathlib import Path

import pytest

from bench import run, sweep
from bench.errors import UserError
from bench.planning import plan
from helpers import finish, start


def configs(*arguments):
    return [cell.provisional for cell in sweep.cells(arguments)]


def test_a_bare_comma_sweeps_and_a_list_does_not():
    cells = configs("method=beta,dirichlet", "seed=range(3)", "metrics=[fid,w1]")
    assert [(c.method_name, c.seed) for c in cells] == [(m, s) for m in ("beta", "dirichlet") for s in range(3)]
    assert cells[0].metrics == ["fid", "w1"]
    assert [c.method_name for c in configs("method=glob(beta*)")] == ["beta", "beta_elbo"]


def test_the_command_line_beats_the_recipe_which_beats_the_budget():
    (paper,) = configs("dataset=cifar10", "budget=paper", "method=gaussian_vp", "net.dropout=0.2")
    assert (paper.net_name, paper.net["dropout"], paper.method["weighting"]) == ("ddpmpp", 0.2, "noise_mse")
    assert (paper.train.images, paper.train.batch_size, paper.train.optimizer) == (200_000_000, 288, "adam")
    assert (paper.eval.samples, paper.eval.fid_mode, paper.train.augment) == (50_000, "legacy_tensorflow", 0.12)
    (mnist,) = configs("dataset=binarized_mnist", "budget=paper", "train.batch_size=7")
    assert (mnist.net_name, mnist.train.augment, mnist.train.batch_size) == ("mnist35m", 0, 7)


def test_paths_and_names_stay_text():
    (config,) = configs("dataset=file", "dataset.path=données (1) ${x}.npz", "dataset.name=007")
    assert (config.dataset["path"], config.dataset["name"]) == ("données (1) ${x}.npz", "007")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("method=logistic_norml", "Did you mean logistic_normal"),
        ("dataset=CIFAR10", "Did you mean cifar10"),
        ("train.imags=5", "Did you mean train.images"),
        ("batch_size=5", "Did you mean train.batch_size"),
        ("metrics=[nll_variatonal]", "Did you mean nll_variational"),
        ("train.images=-1", "train.images=-1.*greater than 0"),
        ("seed=abc", "seed='abc'"),
        ("method", "key=value"),
        ("seed=range(1000000000)", "more than 10,000 cells"),
        ("method=glob(zzz*)", "no values"),
        ("method.sees=everything", "method.sees is one of logits, simplex"),
        ("+method.colour=red", "colour"),
        ("net.dropout=1.5", "net.dropout must lie between"),
        ("net.width=7", "multiple of 4"),
        ("sampler=huen", "Did you mean heun"),
        ("runtime.device=cuda:99", "CUDA devices"),
    ],
)
def test_mistakes_are_named_before_any_training(argument, message, bits):
    with pytest.raises(UserError, match=message):
        run.main([*bits, argument])
    assert not list(Path().glob("results/runs/*"))


def test_help_lists_the_choices_and_imports_no_torch():
    output = finish(start("--help", PYTHONPROFILEIMPORTTIME="1"))
    assert all(word in output for word in ("beta_elbo", "binarized_mnist", "paper", "nll_ode", "hydra"))
    assert " torch\n" not in output


def test_the_run_id_depends_on_what_determines_the_weights_and_on_nothing_else(bits):
    def ids(*extra):
        return [each.id for each in plan(sweep.cells([*bits, *extra]))]

    Path("copy.npy").write_bytes(Path("bits.npy").read_bytes())
    same = ["dataset.path=copy.npy", "results_dir=elsewhere", "launcher=slurm", "runtime.micro_batch=4", "nfe=5,9"]
    assert ids(*same, "metrics=[w1]", "method.t_max=1") == ids()
    changes = ["seed=1", "train.images=321", "net.dropout=0", "method.smoothing=0.02", "dataset.domain=interval"]
    assert len({*ids(), *(ids(change)[0] for change in changes)}) == 1 + len(changes)
