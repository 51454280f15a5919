"""Numbers and failures as the text of a cell."""

import math
from collections.abc import Sequence

from bench.metrics import LIKELIHOODS
from bench.records import Record
from bench.reporting.statistics import Summary
from bench.reporting.table import Cell

EMPTY = Cell("")


def number(value: float, spread: float | None = None) -> str:
    """Three significant digits, and at least two decimals below a thousand."""
    size = max(abs(value), spread or 0.0)
    decimals = (
        0 if size >= 1000 and not spread else 2 if size == 0 else min(6, max(2, 2 - math.floor(math.log10(size))))
    )
    text = f"{value:.{decimals}f}"
    return text if spread is None else f"{text} ± {spread:.{decimals}f}"


def baseline(record: Record) -> str:
    """What real data or independent pixels score, with its standard error."""
    return "" if record.baseline is None else number(record.baseline, record.baseline_stderr)


def bits_per_dimension(nats: float, record: Record) -> str:
    return f"{nats / math.log(2) / record.data.dimensions:.4f}"


def bound_sign(record: Record) -> str:
    return "≤ " if record.kind.endswith("bound") else ""


def measured(summary: Summary, bold: bool = False) -> Cell:
    if not summary.good:
        return Cell("failed" if any(record.status == "failed" for record in summary.records) else "unsupported")
    record = summary.good[0]
    text = bound_sign(record) + number(summary.mean, summary.spread) + " (loose)" * (record.kind == "loose bound")
    if not summary.complete:
        text += f" ({len(summary.records) - len(summary.good)} failed)"
    return Cell(text, bold)


def reasons(label: str, records: Sequence[Record]) -> list[str]:
    """A note for each distinct reason why a method's measurements are missing."""
    metrics: dict[tuple[str, str], set[str]] = {}
    for record in records:
        if record.status != "ok":
            who = f"{label}, seed {record.seed}" if record.status == "failed" else label
            metrics.setdefault((who, f"{record.status}: {record.reason}"), set()).add(record.metric)
    return [f"{who} ({', '.join(sorted(names))}) {why}" for (who, why), names in sorted(metrics.items())]


def legend(records: Sequence[Record]) -> list[str]:
    """How to read the numbers of a table that holds these records."""
    good = [record for record in records if record.status == "ok"]
    notes = [
        "± is the standard deviation over seeds; with one seed it is the standard error, which covers evaluation "
        "noise only. Bold is a lead over every other row at 95% confidence."
    ]
    if any(record.metric in LIKELIHOODS for record in good):
        density = any(record.kind == "density" for record in good)
        notes.append(
            "Negative log densities in nats per example: they do not compare with bounds on discrete data."
            if density
            else "NLL is in nats per example, and ≤ marks an upper bound."
        )
    if any(record.metric.startswith("fd_") for record in good):
        notes.append("FD is a Fréchet distance in the features named. It is not FID, and does not compare with one.")
    if any(record.kind == "loose bound" for record in good):
        notes.append("A loose bound keeps a gap even with a perfect network: judge that method by its ODE bound.")
    if errors := [abs(record.details["solver_error"]) for record in good if "solver_error" in record.details]:
        notes.append(f"The ODE solver's estimated error is at most {max(errors):.2g} nats.")
    if floors := sorted({record.details["floor"] for record in good if "floor" in record.details}):
        notes.append(f"Real data: {' or '.join(floors)}, scored in place of the samples.")
    for sizes in sorted({tuple(record.data.sizes[split] for split in ("train", "valid", "test")) for record in good}):
        notes.append("The data have {:,} training, {:,} validation and {:,} test examples.".format(*sizes))
    code = {c for r in good for c in (r.provenance.get("code"), *r.provenance.get("training", {}).get("code", ()))}
    if len(code) > 1:
        notes.append(f"These records come from {len(code)} states of the code; each record names its own.")
    return notes + sorted({note for record in records for note in record.data.notes})
