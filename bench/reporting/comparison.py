"""The main table of each group: methods down, metrics across."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bench.metrics import LIKELIHOODS, METRICS, THROUGHPUT
from bench.records import Record
from bench.reporting import cells
from bench.reporting.fairness import Group, differences, grouped
from bench.reporting.statistics import Summary, leader
from bench.reporting.table import Cell, Section, Table


def protocol(record: Record) -> dict[str, Any]:
    """The evaluation settings that a column shares. Network calls vary by row."""
    return {key: value for key, value in record.settings.items() if key != "nfe"}


def column_key(record: Record) -> tuple[int, str]:
    return list(METRICS).index(record.metric), json.dumps(protocol(record), sort_keys=True)


@dataclass
class Row:
    label: str
    space: str
    sampler: str
    allowed_calls: int | None
    summaries: dict[tuple[int, str], Summary]

    @property
    def calls(self) -> str:
        counted = [r.nfe for s in self.summaries.values() for r in s.good if r.sampler]
        return str(counted[0] if counted else self.allowed_calls or "")


def rows(group: Group, metrics: Iterable[str]) -> list[Row]:
    """A row for each method and sampler. What needs no sampler goes in the method's first row."""
    result, wanted = [], set(metrics)
    for label, records in group.methods.items():
        by_sampler = grouped((r for r in records if r.metric in wanted), lambda r: (r.sampler, r.settings.get("nfe")))
        unsampled = by_sampler.pop(("", None), [])
        for index, key in enumerate(sorted(by_sampler) or [("", None)] * bool(unsampled)):
            own = by_sampler.get(key, []) + (unsampled if index == 0 else [])
            result.append(
                Row(
                    label,
                    records[0].space,
                    *key,
                    {column: Summary(part) for column, part in grouped(own, column_key).items()},
                )
            )
    return result


def heading_of(record: Record, differs: str) -> str:
    label = "−log density" if record.metric == "nll_ode" and record.data.domain in ("interval", "simplex") else None
    label = label or METRICS[record.metric].label
    if "features" in record.settings:
        label += f" ({record.settings['features']})"
    return f"{label} [{differs}]" if differs else label


def column_cells(table_rows: Sequence[Row], key: tuple[int, str], sample: Record) -> list[Cell]:
    """The cells of one column. Samples are ranked only against those allowed as many network calls."""
    result = []
    by_calls = METRICS[sample.metric].uses_samples
    leaders = {
        calls: leader(
            [r.summaries[key] for r in table_rows if key in r.summaries and (not by_calls or r.allowed_calls == calls)]
        )
        for calls in {row.allowed_calls for row in table_rows}
    }
    for row in table_rows:
        summary = row.summaries.get(key)
        result.append(cells.measured(summary, leaders[row.allowed_calls] is summary) if summary else cells.EMPTY)
    return result


def reasons(group: Group, metrics: Collection[str]) -> list[str]:
    own = ((label, [r for r in records if r.metric in metrics]) for label, records in group.methods.items())
    return [note for label, records in own for note in cells.reasons(label, records)]


def table(group: Group, metrics: Iterable[str]) -> Table:
    wanted = set(metrics)
    records = [record for record in group.records if record.metric in wanted]
    table_rows = rows(group, wanted)
    sampled = any(row.sampler for row in table_rows)
    header = ["Method", "Seeds", *["Sampler", "NFE"] * sampled]
    lines = []
    for row in table_rows:
        seeds = len({record.seed for summary in row.summaries.values() for record in summary.records})
        lines.append([Cell(row.label), Cell(str(seeds)), *[Cell(row.sampler), Cell(row.calls)] * sampled])
    baselines = {name: [Cell(name)] + [cells.EMPTY] * (len(header) - 1) for name in ("independent pixels", "real data")}

    def add(heading: str, column: Sequence[Cell], baseline_row: str, baseline: str) -> None:
        header.append(heading)
        for line, cell in zip(lines, column, strict=True):
            line.append(cell)
        for name, line in baselines.items():
            line.append(Cell(baseline if name == baseline_row else ""))

    columns, notes = dict(sorted(grouped(records, column_key).items())), []
    for metric in dict.fromkeys(part[0].metric for part in columns.values()):
        keys = [key for key, part in columns.items() if part[0].metric == metric]
        for key, differs in zip(keys, differences([protocol(columns[key][0]) for key in keys]), strict=True):
            sample = next((record for record in columns[key] if record.status == "ok"), columns[key][0])
            base = cells.baseline(sample)
            base_row = "independent pixels" if metric in LIKELIHOODS else "real data"
            add(heading_of(sample, differs), column_cells(table_rows, key, sample), base_row, base)
            if metric in LIKELIHOODS and sample.status == "ok":
                summaries = [row.summaries.get(key) for row in table_rows]
                bits = [
                    Cell(cells.bound_sign(sample) + cells.bits_per_dimension(s.mean, sample))
                    if s and s.good
                    else cells.EMPTY
                    for s in summaries
                ]
                add("bits/dim", bits, base_row, base and cells.bits_per_dimension(sample.baseline or 0.0, sample))
            if sample.n:
                notes.append(f"{heading_of(sample, differs)} n = {sample.n:,}")

    shown = [line for line in baselines.values() if any(cell.text for cell in line[1:])]
    notes = ["; ".join(notes) + "."] * bool(notes) + cells.legend(records)
    notes += reasons(group, wanted)
    if group.differs:
        notes.append(f"Not comparable with the other results on this data set. Here {group.differs}.")
    if group.first.budget == "smoke":
        notes.append("A smoke run shows that the code runs. Its numbers mean nothing.")
    return Table(
        group.name, group.description, header, [Section("", lines), *[Section("", shown)] * bool(shown)], notes
    )


def tables(groups: Iterable[Group]) -> list[Table]:
    result = []
    for group in groups:
        metrics = {record.metric for record in group.records}
        result.append(table(group, metrics - {THROUGHPUT} or metrics))
    return result
