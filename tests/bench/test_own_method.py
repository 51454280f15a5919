import shutil
import sys
from pathlib import Path

import pytest

from bench import check, run, sweep
from bench.errors import UserError
from helpers import ROOT, finish, found, start

EXAMPLE = ROOT / "examples/own_method"


@pytest.fixture
def own(monkeypatch):
    """A copy of the documented example, outside the package."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield Path(shutil.copytree(EXAMPLE, "mine", ignore=shutil.ignore_patterns("__pycache__")))
    sys.modules.pop("bit_flip", None)


def edit(own, old, new):
    source = (own / "bit_flip.py").read_text()
    assert old in source
    (own / "bit_flip.py").write_text(source.replace(old, new))
    sys.modules.pop("bit_flip", None)


@pytest.mark.parametrize("method", sweep.group_options()["method"])
def test_every_built_in_method_conforms(method):
    assert check.main([f"method={method}"]) == 0


def test_the_documented_example_conforms_and_runs_and_an_edit_retrains_it(own, bits):
    source = (EXAMPLE / "bit_flip.py").read_text()
    assert source in (ROOT / "docs/own-methods.md").read_text() and source.count("\n") < 60
    assert check.main(["method=bit_flip", "--config-dir", "mine"]) == 0
    command = [*bits, "--config-dir", "mine", "method=glob(bit*)"]
    assert run.main(command) == 0
    assert {r.metric: r.status for r in found() if "nll" in r.metric} == {
        "nll_variational": "ok",
        "nll_ode": "unsupported",
    }
    edit(own, "STEPS = 100", "STEPS = 5")
    assert run.main(command) == 0
    assert len({record.run_id for record in found()}) == 2


@pytest.mark.parametrize(
    ("old", "new", "failure"),
    [
        ("return STEPS * total", "return STEPS / 2 * total", "FAIL nll_variational"),
        ("min(calls, STEPS) + 1", "STEPS + 1", "FAIL calls"),
        ("return Draw(z)", "return Draw(torch.cat([z[:, :1].roll(1, 0), z[:, 1:]], 1))", "FAIL samples"),
        (".clamp(-15, 15).sigmoid()", ".sqrt()", "FAIL gradients"),
    ],
)
def test_each_check_catches_its_fault(own, old, new, failure, capsys):
    edit(own, old, new)
    assert check.main(["method=bit_flip", "--config-dir", "mine"]) == 1
    assert failure in capsys.readouterr().out


def test_a_config_with_a_built_in_name_is_refused(own):
    (own / "method/bit_flip.yaml").rename(own / "method/beta.yaml")
    with pytest.raises(UserError, match="has the name of a built-in method"):
        run.main(["method=beta", "--config-dir", "mine"])


def test_a_folder_that_hides_the_methods_package_is_named():
    Path("methods").mkdir()
    Path("methods/__init__.py").touch()
    assert "hides this suite's `methods` package" in finish(start("budget=smoke"), 2)
