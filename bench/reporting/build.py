"""Writing the report of a results folder."""

from collections.abc import Sequence
from pathlib import Path

from bench import records
from bench.cli import log
from bench.errors import UserError
from bench.files import atomic, write_text
from bench.records import Record
from bench.reporting import comparison, formats
from bench.reporting.fairness import groups

COLUMNS = (
    *("dataset", "method", "seed", "run_id", "status", "metric", "value", "stderr", "n", "sampler", "nfe"),
    *("images_seen", "train_seconds", "parameters", "kind", "baseline", "budget", "net", "reason"),
)


def _results_csv(found: Sequence[Record]) -> str:
    rows = [
        [*(getattr(record, column) for column in COLUMNS), " ".join(f"{k}={v}" for k, v in record.settings.items())]
        for record in sorted(found, key=lambda r: (r.dataset, r.method, r.seed, r.run_id, r.metric, r.sampler, r.nfe or 0))
    ]
    return formats.csv_text([[*COLUMNS, "settings"], *rows])


def build(results_dir: Path) -> bool:
    """Whether no run failed."""
    found, damaged = records.read_all(results_dir)
    for name in damaged:
        log.warning("Skipping the damaged record %s", name)
    if not found:
        raise UserError(f"There are no records in {results_dir}. Run python -m bench.run first, or set results_dir.")
    tables = comparison.tables(found)
    formats.show(tables)
    write_text(results_dir / "tables/results.csv", _results_csv(found))
    write_text(results_dir / "tables/results.md", "\n".join(map(formats.markdown, tables)))
    for group in groups(found):
        for run in {f"{record.method}-{record.run_id}" for record in group.records}:
            for grid in (results_dir / "records" / run).glob("samples-*.png"):
                with atomic(results_dir / "figures" / f"{group.name}-{run}-{grid.name}") as copy:
                    copy.write_bytes(grid.read_bytes())
    log.info("Wrote %s and %s", results_dir / "tables", results_dir / "figures")
    return all(record.status != "failed" for record in found)
