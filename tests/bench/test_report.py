import csv
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import records, report
from bench.files import digest
from bench.records import DataSummary, Identity, Record
from bench.reporting import comparison, formats, paper, simplex_figures
from bench.reporting.fairness import groups
from bench.reporting.statistics import Summary, difference
from helpers import ROOT, finish, start
from methods import simplex_process

DIFFICULTY = 80 + 20 * np.random.RandomState(0).randn(100)  # of each test example, shared by all methods
AWKWARD = "=a_b % & # <b> $x$ \\ é 数"


def record(method="one", seed=0, shift=0.0, dataset="binarized_mnist", source=None, train=None, options=None, **fields):
    identity = Identity(
        protocol=1,
        data="f00",
        method_name=method,
        method_version="1",
        method=options or {},
        net={"width": 8},
        train={"images": 1000, "optimizer": "muon"} | (train or {}),
        seed=seed,
    )
    nll = DIFFICULTY + shift + np.random.RandomState(int(digest([method, seed])[:6], 16)).randn(100)
    defaults = {
        "metric": "nll_variational",
        "settings": {"examples": 100},
        "kind": "bound",
        "budget": "small",
        "n": 100,
    }
    defaults |= {"value": nll.mean(), "stderr": nll.std(ddof=1) / 10, "per_example": nll.tolist(), "baseline": 200.0}
    sizes = {"train": 800, "valid": 100, "test": 100}
    data = DataSummary(
        source=source or dataset, fingerprint="f00", domain="binary", classes=2, dimensions=784, sizes=sizes
    )
    names = {"dataset": dataset, "method": method, "space": "Gaussian", "net": "small"}
    return Record(
        run_id=digest(identity.model_dump()), seed=seed, data=data, identity=identity, **names, **defaults | fields
    )


def distance(method, value, nfe=50, metric="fid", **fields):
    fields |= {"settings": {"samples": 1000, "nfe": nfe}, "sampler": "chain", "nfe": nfe, "kind": "", "baseline": 1.0}
    return record(method, dataset="cifar10", metric=metric, value=value, stderr=None, per_example=[], **fields)


def table(found, name):
    (result,) = (each for each in paper.tables(groups(found)) if each.name == name)
    return result


def bold(found, name="table1-binarized_mnist"):
    rows = [row for section in table(found, name).sections for row in section.rows]
    return [row[name.startswith("table2")].text for row in rows if any(cell.bold for cell in row)]


def store(found, folder="results"):
    for index, each in enumerate(found):
        records.write(Path(folder) / f"records/{digest(each.method)}-{each.run_id}/{index}.json", each)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_row_has_the_mean_and_spread_over_seeds_and_bits_per_dimension():
    seeds = [record(seed=seed, value=value) for seed, value in enumerate([80, 82, 84])]
    row = table(seeds, "table1-binarized_mnist").sections[0].rows[0]
    assert [cell.text for cell in row] == [
        "one",
        "≤ 82.00 ± 2.00",
        f"≤ {82 / 784 / np.log(2):.4f}",
        "",
        "3",
        "measured",
    ]


def test_pairing_finds_a_lead_that_the_separate_error_bars_hide():
    close, clear = ([record("one"), record("two", shift=shift)] for shift in (0.05, 1.0))
    gap, error, _ = difference(*(Summary([each]) for each in reversed(clear)))
    assert gap < clear[0].stderr and error == pytest.approx(np.sqrt(2) / 10, rel=0.2)
    assert (bold(close), bold(clear)) == ([], ["one"])


def test_no_bold_when_seeds_disagree_or_the_solver_could_explain_the_lead():
    assert not bold([record("one", 0, -3), record("one", 1, 3), record("two", 0, 1), record("two", 1, 1)])
    assert not bold([record("one", details={"solver_error": -2.0}), record("two", shift=1.0)])
    assert not bold([distance("one", 3.0), distance("two", 30.0)], "table2-cifar10")  # one seed has no error bar
    seeds = [distance(m, v + seed / 10, seed=seed) for m, v in (("one", 3), ("two", 5)) for seed in range(3)]
    assert bold(seeds, "table2-cifar10") == ["one"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"train": {"images": 2000}}, "train.images=2000"),
        ({"train": {"optimizer": "adam"}}, "train.optimizer=adam"),
        ({"train": {"augment": 0.1}}, "train.augment=0.1"),
        ({"settings": {"examples": 50}}, "examples=50"),
    ],
)
def test_rows_under_different_conditions_are_split_and_the_difference_named(change, named):
    found = [record("one"), record("two", shift=9, **change)]
    sections = table(found, "table1-binarized_mnist").sections
    assert len(sections) == 3 and not bold(found)
    assert [section.rows[0][0].text for section in sections if named in section.heading] == ["two"]


def test_options_of_one_method_are_never_averaged():
    found = [record(options={"sees": sees, "same": 1}) for sees in ("logits", "simplex")]
    assert list(groups(found)[0].methods) == ["one (sees=logits)", "one (sees=simplex)"]


def test_smoke_runs_stay_out_of_paper_tables_and_quoted_rows_stay_with_the_real_data_set():
    assert not any(each.measured for each in paper.tables(groups([record(budget="smoke")])))
    lookalike = [record(source="file")]
    assert not table(lookalike, "table1-binarized_mnist").measured
    assert "77.92" not in formats.markdown(table(lookalike, "table1-file-binarized_mnist"))


def test_every_row_of_the_two_papers_is_quoted():
    text = {each.name: formats.markdown(each) for each in paper.tables([])}
    nlls = "77.92 78.04 76.93 77.58 79.20 81.30 84.68 86.43 88.33"
    assert set(nlls.split()) <= set(text["table1-binarized_mnist"].split())
    fids = "3.17 4.00 2.90 2.83 1.97 3.86 80.08 8.92 18.96 7.34 3.74 4.80 3.06 3.72"
    assert set(fids.split()) <= set(text["table2-cifar10"].split()) and "protocol not stated" in text["table2-cifar10"]
    assert "| KLUB, batch 288 | 16.09 | 5.96 | 3.31 | 3.10 | 3.08 | 3.06 |" in text["calls-cifar10"]
    assert all("Quoted, not measured here" in each for each in text.values())


def test_quality_by_network_calls():
    found = [distance(method, 100 / nfe + extra, nfe) for method, extra in (("a", 0), ("b", 1)) for nfe in (20, 50)]
    assert "| b, chain | 6.00 | 3.00 |  |" in formats.markdown(table(found, "calls-cifar10"))


def test_failed_and_unsupported_cells_show_their_reason():
    missing = {"value": None, "stderr": None, "per_example": []}
    found = [record(), record(seed=1, status="failed", reason="out of memory", **missing)]
    found.append(record("two", status="unsupported", reason="no bound", **missing))
    for each in (table(found, "table1-binarized_mnist"), *comparison.tables(groups(found))):
        assert all(text in formats.markdown(each) for text in ("(1 failed)", "seed 1", "out of memory", "no bound"))


@pytest.fixture
def awkward():
    found = [record(AWKWARD, dataset=AWKWARD, source="file"), record("[two]", shift=5, dataset=AWKWARD, source="file")]
    store([*found, *(distance(AWKWARD, 100 / nfe, nfe) for nfe in (20, 50))])


def test_the_report_is_the_same_twice_without_torch_and_skips_a_damaged_record(awkward):
    Path("results/records/x").mkdir()
    Path("results/records/x/cut.json").write_text('{"status": "o')
    output = finish(start(module="report", PYTHONPROFILEIMPORTTIME="1", PYTHONHASHSEED="1"))
    assert "x/cut.json" in output and " torch\n" not in output
    first = contents("results")
    shutil.copytree("results/records", "again/records")
    assert report.main(["results_dir=again"]) == 0
    assert contents("again") == first
    assert {path.suffix for path in first if path.parent.name == "figures"} == {".pdf", ".png"}

    page = Path("results/report.html").read_text()
    assert "=a_b % &amp; # &lt;b&gt;" in page and "# <b>" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for path in Path("results/tables").glob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(path.read_text().splitlines()) for cell in row)


@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("CI"), reason="needs pdflatex")
def test_the_latex_compiles_and_names_stay_text(awkward):
    assert report.main([]) == 0
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=batchmode", "all.tex"], cwd="results/tables", check=True
    )
    text = subprocess.check_output(["pdftotext", "results/tables/all.pdf", "-"], text=True)
    assert "% & # <b> $x$ \\" in text and "[two]" in text


def test_a_new_report_removes_its_stale_files_but_not_the_users(awkward):
    report.main([])
    Path("results/tables/mine.tex").touch()
    shutil.rmtree("results/records")
    store([record()])
    report.main([])
    assert Path("results/tables/mine.tex").exists() and not list(Path("results/tables").glob("*file-*"))


def test_without_runs_the_reference_is_shown_and_nothing_is_written(capsys):
    assert report.main([]) == 0
    assert "reference results" in (output := capsys.readouterr().out) and "logistic_normal" in output
    assert not Path("results").exists()


def test_the_reference_tables_follow_from_the_reference_records():
    shutil.copytree(ROOT / "results/reference/records", "copy/records")
    assert report.main(["results_dir=copy"]) == 0
    assert contents("copy/tables") == contents(ROOT / "results/reference/tables")


def test_the_figures_formulas_are_the_methods():
    x, variance = torch.tensor([[0.2, 0.5, 0.3]]).double(), torch.tensor([0.36, 0.64]).double()
    expected = simplex_process.log_density(x[:, :2], torch.tensor([0.2, 0.35]).double(), variance).exp()
    np.testing.assert_allclose(simplex_figures.density(x.numpy(), (0.2, 0.35), (0.6, 0.8)), expected, rtol=1e-6)
    mean, _ = simplex_process.SimplexProcess().kernel(x[0, :2], torch.tensor(0.4))
    np.testing.assert_allclose(simplex_figures.signal(0.4) * np.log([0.2 / 0.3, 0.5 / 0.3]), mean, rtol=1e-6)
