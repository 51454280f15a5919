"""Writing the report of a results folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from bench import records
from bench.cli import log
from bench.errors import UserError
from bench.files import atomic, read_json, write_json
from bench.records import Record
from bench.reporting import comparison, drawing, figures, formats, page, paper, simplex_figures
from bench.reporting.fairness import groups
from bench.reporting.table import Table

_PACKAGE = Path(__file__).parent.parent
REFERENCE = _PACKAGE / "reference" if (_PACKAGE / "reference").is_dir() else _PACKAGE.parent / "results/reference"
MANIFEST = ".report.json"  # the files of the last report, so that stale ones go and the user's own stay
COLUMNS = (
    *("dataset", "method", "seed", "run_id", "status", "metric", "value", "stderr", "n", "sampler", "nfe"),
    *("images_seen", "train_seconds", "parameters", "kind", "baseline", "budget", "net", "reason"),
)


def _results_csv(found: Sequence[Record]) -> str:
    rows = [
        [*(getattr(record, column) for column in COLUMNS), " ".join(f"{k}={v}" for k, v in record.settings.items())]
        for record in sorted(
            found, key=lambda r: (r.dataset, r.method, r.seed, r.run_id, r.metric, r.sampler, r.nfe or 0)
        )
    ]
    return formats.csv_text([[*COLUMNS, "settings"], *rows])


def _table_files(found: Sequence[Record], tables: Sequence[Table]) -> Iterator[tuple[str, str]]:
    yield "results.csv", _results_csv(found)
    yield "results.md", "\n".join(formats.markdown(table) for table in tables if table.measured)
    yield "all.tex", formats.latex_document(tables)
    for table in tables:
        for suffix, write in (("md", formats.markdown), ("csv", formats.table_csv), ("tex", formats.latex)):
            yield f"{table.name}.{suffix}", write(table)


def _write(results_dir: Path, files: dict[str, bytes]) -> None:
    with FileLock(results_dir / ".report.lock"):
        for name, content in files.items():
            if not (results_dir / name).is_file() or (results_dir / name).read_bytes() != content:
                with atomic(results_dir / name) as temporary:
                    temporary.write_bytes(content)
        stale = set(read_json(results_dir / MANIFEST).get("files", [])) - set(files)
        for path in (*results_dir.glob("tables/*"), *results_dir.glob("figures/*")):
            if path.relative_to(results_dir).as_posix() in stale:
                path.unlink()
        write_json(results_dir / MANIFEST, {"files": sorted(files)})


def _show_reference(results_dir: Path) -> None:
    shipped = records.read_all(REFERENCE)[0]
    if not shipped or (results_dir != Path("results") and not results_dir.exists()):
        raise UserError(f"There are no records in {results_dir}. Run python -m bench.run first, or set results_dir.")
    print(f"You have no runs in {results_dir} yet. These are the reference results that ship with the suite.")
    formats.show(table for table in paper.tables(groups(shipped)) if table.measured)


def build(results_dir: Path) -> bool:
    """Whether no run failed."""
    found, damaged = records.read_all(results_dir)
    for name in damaged:
        log.warning("Skipping the damaged record %s", name)
    if not found:
        _show_reference(results_dir)
        return True
    comparable = groups(found)
    overview, for_paper = comparison.tables(comparable), paper.tables(comparable)
    files = {f"tables/{name}": text.encode() for name, text in _table_files(found, [*overview, *for_paper])}
    with drawing.style():
        pictures = [picture for group in comparable for picture in figures.of_group(group, results_dir)]
        pictures += simplex_figures.figures()
    for picture in pictures:
        files |= {f"figures/{picture.name}.png": picture.png, f"figures/{picture.name}.pdf": picture.pdf}
    _write(results_dir, files | {"report.html": page.page(overview, for_paper, pictures, damaged).encode()})
    formats.show(table for table in (*for_paper, *overview) if table.measured)
    log.info("Wrote %s, with tables/ and figures/ beside it", results_dir / "report.html")
    return all(record.status != "failed" for record in found)
