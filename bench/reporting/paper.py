"""The tables of a paper, one of each kind for each data set. Published figures stand in sections of their own."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from bench.metrics import HISTOGRAM_METRICS, LIKELIHOODS, METRICS, THROUGHPUT
from bench.records import Record
from bench.reporting import cells, comparison
from bench.reporting.cells import EMPTY
from bench.reporting.comparison import Row
from bench.reporting.fairness import Group, dataset_key, grouped
from bench.reporting.statistics import Summary, difference
from bench.reporting.table import Cell, Section, Table

DISTANCES = ("fid", "fd_dinov2", "fd_pixels")
QUOTED = "Quoted, not measured here"


@cache
def quoted() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("quoted.yaml").read_bytes())


def _cite(source: str, protocol: str = "protocol not stated") -> Cell:
    return Cell(f"{source}; {protocol}")


@dataclass
class Column:
    """One metric under one protocol in one group: the rows that may be ranked together."""

    group: Group
    sample: Record
    rows: list[Row]
    summaries: list[Summary]
    cells: list[Cell]

    @property
    def heading(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in comparison.protocol(self.sample).items())
        return f"{comparison.heading_of(self.sample, settings)}; {self.group.heading}"


@dataclass
class OnData:
    """The groups of one data set."""

    key: str
    groups: Sequence[Group]

    @property
    def name(self) -> str:
        return self.groups[0].first.dataset if self.groups else self.key

    def columns(self, metrics: Sequence[str]) -> Iterator[Column]:
        for group in self.groups:
            for metric in metrics:
                rows = comparison.rows(group, [metric])
                for key in sorted({key for row in rows for key in row.summaries}):
                    present = [row for row in rows if key in row.summaries]
                    summaries = [row.summaries[key] for row in present]
                    sample = next((s.good[0] for s in summaries if s.good), summaries[0].records[0])
                    yield Column(group, sample, present, summaries, comparison.column_cells(present, key, sample))

    def table(
        self,
        kind: str,
        title: str,
        header: list[str],
        metrics: Collection[str],
        own: list[Section],
        published: list[Section],
    ) -> Iterator[Table]:
        records = [record for group in self.groups for record in group.records if record.metric in metrics]
        notes = cells.legend(records) if own else []
        notes += sorted({note for group in self.groups for note in comparison.reasons(group, metrics)})
        if len(own) > 1:
            notes.append("Rows are ranked only within their section.")
        if own or published:
            notes += [quoted()["sources"]] * bool(published)
            yield Table(f"{kind}-{self.key}", f"{title}, {self.name}", header, own + published, notes, bool(own))


def _seeds(summary: Summary) -> Cell:
    return Cell(str(len(summary.good)))


def likelihood_table(data: OnData) -> Iterator[Table]:
    sections, density = [], any(group.first.data.domain in ("interval", "simplex") for group in data.groups)
    for column in data.columns(LIKELIHOODS):
        sample, good = column.sample, [summary for summary in column.summaries if summary.good]
        best, lines = min(good, key=lambda summary: summary.mean, default=None), []
        for row, summary, cell in zip(column.rows, column.summaries, column.cells, strict=True):
            bits = behind = EMPTY
            if summary.good and best is not None:
                bits = Cell(cells.bound_sign(sample) + cells.bits_per_dimension(summary.mean, sample))
                behind = EMPTY if summary is best else Cell("+" + cells.number(*difference(summary, best)[:2]))
            lines.append([Cell(row.label), cell, bits, behind, _seeds(summary)])
        if sample.baseline is not None:
            bits = Cell(cells.bits_per_dimension(sample.baseline, sample))
            lines.append([Cell("independent pixels"), Cell(cells.baseline(sample)), bits, EMPTY, EMPTY])
        if good or not density or sample.metric == "nll_ode":
            sections.append(Section(column.heading, lines))
    header = [
        "Method",
        "−log density (nats)" if density else "NLL (nats)",
        "bits/dim",
        "Behind the best, paired",
        "Seeds",
    ]
    published = []
    if figures := quoted()["nll"].get(data.key):
        header.append("Source")
        for line in (line for section in sections for line in section.rows):
            line.append(Cell("measured"))
        order = 1 if figures["unit"] == "nats" else -1
        lines = [
            [Cell(name), *[Cell(value), EMPTY][::order], EMPTY, EMPTY, _cite(*rest)]
            for name, value, *rest in figures["rows"]
        ]
        published = [Section(QUOTED, lines)]
    yield from data.table("table1", "Table 1: likelihood", header, LIKELIHOODS, sections, published)


def distance_table(data: OnData) -> Iterator[Table]:
    sections = []
    for column in data.columns(DISTANCES):
        lines = [
            [
                Cell(row.space),
                Cell(row.label),
                cell,
                _seeds(summary),
                Cell(f"measured; {row.sampler}, {row.calls} calls" if summary.good else ""),
            ]
            for row, summary, cell in zip(column.rows, column.summaries, column.cells, strict=True)
        ]
        lines.sort(key=lambda line: line[0].text)
        if column.sample.baseline is not None:
            lines.append([EMPTY, Cell("real data"), Cell(cells.baseline(column.sample)), EMPTY, Cell("measured")])
        sections.append(Section(column.heading, lines))
    lines = [
        [Cell(space), Cell(name), Cell(value), EMPTY, _cite(*rest)]
        for space, name, value, *rest in quoted()["fid"].get(data.key, [])
    ]
    header = ["Diffusion space", "Method", "Distance", "Seeds", "Source"]
    published = [Section(f"FID. {QUOTED}", lines)] * bool(lines)
    yield from data.table("table2", "Table 2: sample quality", header, DISTANCES, sections, published)


def calls_table(data: OnData) -> Iterator[Table]:
    """Quality by network calls, which on CIFAR-10 is Beta diffusion's table of KLUB against ELBO."""
    columns = [column for column in data.columns(DISTANCES) if len({row.allowed_calls for row in column.rows}) > 1]
    figures = quoted()["calls"].get(data.key, {"rows": {}})
    counts = {row.allowed_calls or 0 for column in columns for row in column.rows}
    calls = sorted(counts.union(*figures["rows"].values()))
    sections = []
    for column in columns:
        by_method: dict[str, dict[int | None, Cell]] = {}
        for row, cell in zip(column.rows, column.cells, strict=True):
            by_method.setdefault(f"{row.label}, {row.sampler}", {})[row.allowed_calls] = cell
        lines = [[Cell(label), *(found.get(n, EMPTY) for n in calls)] for label, found in by_method.items()]
        seeds = " to ".join(map(str, sorted({f(len(s.good) for s in column.summaries) for f in (min, max)})))
        sections.append(Section(f"{column.heading}; seeds: {seeds}", lines))
    lines = [[Cell(label), *(Cell(found.get(n, "")) for n in calls)] for label, found in figures["rows"].items()]
    published = [Section(f"FID. {QUOTED}: {figures['source']}", lines)] if lines else []
    header = ["Network calls allowed", *map(str, calls)]
    yield from data.table("calls", "Sample quality by network calls", header, DISTANCES, sections, published)


def toy_table(data: OnData) -> Iterator[Table]:
    figures, sections = quoted()["toy"]["rows"].get(data.key), []
    if not figures:
        return
    merged: dict[tuple[str, int], dict[tuple[str, ...], dict[str, Cell]]] = {}
    for column in data.columns(HISTOGRAM_METRICS):
        sample = column.sample
        lines = merged.setdefault((column.group.heading, sample.settings["samples"]), {})
        for row, summary, cell in zip(column.rows, column.summaries, column.cells, strict=True):
            lines.setdefault((row.label, f"{row.sampler}, {row.calls}", _seeds(summary).text), {})[sample.metric] = cell
        if sample.baseline is not None:
            lines.setdefault(("real data", "", ""), {})[sample.metric] = Cell(cells.baseline(sample))
    for (heading, count), lines in merged.items():
        rows = [
            [*map(Cell, who), *(found.get(metric, EMPTY) for metric in HISTOGRAM_METRICS)]
            for who, found in lines.items()
        ]
        sections.append(Section(f"{count:,} samples; {heading}", rows))
    rows = [[Cell(name), EMPTY, EMPTY, *map(Cell, values)] for name, values in figures.items()]
    header = ["Method", "Sampler, calls", "Seeds", *(METRICS[metric].label for metric in HISTOGRAM_METRICS)]
    published = [Section(f"{QUOTED}: {quoted()['toy']['source']}", rows)]
    yield from data.table("toy", "Synthetic data", header, HISTOGRAM_METRICS, sections, published)


def cost_table(data: OnData) -> Iterator[Table]:
    sections = []
    for group in data.groups:
        lines = []
        for label, records in group.methods.items():
            speeds = [record for record in records if record.metric == THROUGHPUT and record.status == "ok"]
            for device, runs in sorted(grouped(speeds, _device).items()):
                ids = {record.run_id for record in runs}
                evaluation = sum(
                    r.details.get("seconds", 0) for r in records if r.run_id in ids and r.metric != THROUGHPUT
                )
                minutes = (
                    sum(record.train_seconds or 0 for record in runs) / len(runs) / 60,
                    evaluation / len(runs) / 60,
                )
                texts = [label, str(len(runs)), f"{runs[0].parameters:,}", f"{Summary(runs).mean:,.0f}"]
                lines.append([*map(Cell, [*texts, *map(cells.number, minutes), device])])
        sections += [Section(group.heading, lines)] * bool(lines)
    header = ["Method", "Seeds", "Parameters", "Images/s", "Training, minutes", "Evaluation, minutes", "Device"]
    if sections:
        yield Table(f"cost-{data.key}", f"Cost of a run, {data.name}", header, sections, ["Means over seeds."])


def _device(record: Record) -> str:
    training = record.provenance.get("training", {})
    return f"{training.get('device', '')}, {training.get('precision', '')}"


def tables(groups: Sequence[Group]) -> list[Table]:
    """Smoke runs never enter."""
    by_data: dict[str, list[Group]] = {key: [] for key in (*quoted()["nll"], *quoted()["toy"]["rows"])}
    for group in groups:
        if group.first.budget != "smoke":
            by_data.setdefault(dataset_key(group.first), []).append(group)
    kinds = (likelihood_table, distance_table, calls_table, toy_table, cost_table)
    return [table for kind in kinds for item in sorted(by_data.items()) for table in kind(OnData(*item))]
