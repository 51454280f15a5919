"""The figures of a group of comparable runs."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from PIL import Image

from bench.cli import log
from bench.metrics import HISTOGRAM_METRICS, METRICS, THROUGHPUT
from bench.records import Record
from bench.reporting import comparison
from bench.reporting.drawing import Picture, panels, render
from bench.reporting.fairness import Group, grouped
from bench.reporting.paper import DISTANCES

MOST_PANELS = 24


def _good(group: Group, *metrics: str) -> Iterator[tuple[str, Record]]:
    for label, records in group.methods.items():
        yield from ((label, record) for record in records if record.status == "ok" and record.metric in metrics)


def _palette(labels: Any) -> dict[str, Any]:
    names = list(dict.fromkeys(labels))
    return dict(zip(names, sns.color_palette("colorblind" if len(names) <= 10 else "husl", len(names)), strict=True))


def _lines(axis: Any, frame: pd.DataFrame, x: str, y: str, legend: bool = True, **options: Any) -> None:
    sns.lineplot(
        frame, x=x, y=y, hue="method", palette=_palette(frame.method), errorbar="sd", ax=axis, legend=legend, **options
    )
    if legend:
        sns.move_legend(axis, "upper left", bbox_to_anchor=(1, 1), frameon=False, title=None)


def quality_against_calls(group: Group) -> Iterator[Picture]:
    labels = {record.run_id: label for label, record in _good(group, *METRICS)}
    records = [record for _, record in _good(group, *DISTANCES, *HISTOGRAM_METRICS)]
    for index, (_, column) in enumerate(sorted(grouped(records, comparison.column_key).items())):
        sample, y = column[0], METRICS[column[0].metric].label
        if len({record.settings["nfe"] for record in column}) > 1:
            point = ["method", "sampler", "network calls"]
            frame = pd.DataFrame(
                [(labels[r.run_id], r.sampler, r.nfe, r.value, r.stderr) for r in column], columns=[*point, y, "error"]
            )
            legend_rows = frame.method.nunique() + frame.sampler.nunique() + 2
            figure, (axis,) = panels(1, size=(7, max(3.4, 0.25 * legend_rows)))
            _lines(axis, frame, "network calls", y, style="sampler", markers=True)
            one_seed, values = frame.drop_duplicates(point, keep=False).dropna(), frame[y]
            axis.vlines(
                one_seed["network calls"],
                one_seed[y] - one_seed.error,
                one_seed[y] + one_seed.error,
                colors=list(one_seed.method.map(_palette(frame.method))),
                linewidth=1,
            )
            if sample.baseline:
                axis.set_title(f"Real data score {sample.baseline:.3g}")
                if sample.baseline > min(values) / 4:  # a line far below would flatten the curves
                    axis.axhline(sample.baseline, color="grey", linestyle=":")
            axis.set(xscale="log", yscale="log" if max(values) > 3 * min(values) else "linear")
            for scale in (axis.xaxis, axis.yaxis):
                scale.set_major_formatter("{x:g}")
                scale.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
            caption = f"{y} of {sample.n:,} samples against network calls; a dotted line is real data."
            caption += " Bands are the standard deviation over seeds, and bars the standard error of one seed."
            yield render(figure, f"calls-{group.name}-{sample.metric}-{index}", f"{caption} {group.description}.")


def learning_curves(group: Group) -> Iterator[Picture]:
    y, rows = "validation bound, nats", []
    for label, record in _good(group, THROUGHPUT):
        for point in record.details.get("curve", []):
            if "nll" in point:
                rows.append(
                    {
                        "method": label,
                        "thousands of images": point["images"] / 1e3,
                        y: point["nll"],
                        "seconds": point["seconds"],
                    }
                )
    if rows:
        frame = pd.DataFrame(rows)
        frame["seconds of training"] = frame.groupby(["method", "thousands of images"]).seconds.transform("mean")
        figure, axes = panels(2, size=(4.2, 3))
        _lines(axes[0], frame, "thousands of images", y, legend=False, marker="o")
        _lines(axes[1], frame, "seconds of training", y, marker="o")
        caption = (
            "The variational bound on validation data during training. A bound marked loose in the tables is so here."
        )
        yield render(figure, f"learning-{group.name}", f"{caption} {group.description}.")


def _panels_for(count: int, size: tuple[float, float], most_columns: int) -> tuple[Any, list[Any]]:
    columns = min(count, most_columns)
    figure, axes = panels(columns, -(-count // columns), size)
    for unused in axes[count:]:
        unused.set_axis_off()
    return figure, axes[:count]


def _first_seed_with_most_calls(records: list[Record]) -> Record:
    return min(records, key=lambda record: (record.seed, -record.settings["nfe"], -(record.n or 0), record.sampler))


def histograms(group: Group) -> Iterator[Picture]:
    having = {label: [r for r in records if "histogram" in r.details] for label, records in group.methods.items()}
    chosen = [(label, _first_seed_with_most_calls(records)) for label, records in having.items() if records][
        :MOST_PANELS
    ]
    if chosen:
        figure, axes = _panels_for(len(chosen), (3.2, 2.3), 3)
        for axis, (label, record) in zip(axes, chosen, strict=True):
            real, drawn = record.details["real_histogram"], record.details["histogram"]
            continuous = record.data.domain in ("interval", "simplex")
            edges = np.linspace(0, 1, len(real) + 1) if continuous else np.arange(len(real) + 1) - 0.5
            axis.stairs(real, edges, fill=True, color="0.8", label="test data")
            axis.stairs(drawn, edges, color=_palette(group.methods)[label], linewidth=1.2, label="samples")
            axis.set(title=textwrap.fill(label, 40), xlabel="value" if continuous else "level", ylabel="share")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
        yield render(
            figure, f"histograms-{group.name}", f"Values in the samples and in the test data. {group.description}."
        )


def _stored(group: Group, results_dir: Path, pattern: str) -> Iterator[tuple[str, str, np.ndarray]]:
    """For each method, the pictures of its first seed that has any: one for each sampler."""
    for label, records in group.methods.items():
        runs = sorted({(record.seed, f"{record.method}-{record.run_id}") for record in records})
        found = (
            sorted((results_dir / "records" / run).glob(pattern), key=lambda p: (len(p.name), p.name))
            for _, run in runs
        )
        most_calls = {path.stem.rpartition("-")[0]: path for path in next(filter(None, found), [])}
        for path in most_calls.values():
            try:
                with Image.open(path) as image:
                    yield label, path.stem, np.asarray(image.convert("RGB"))
            except OSError:
                log.warning("Skipping the damaged picture %s/%s", path.parent.name, path.name)


def stored_pictures(group: Group, results_dir: Path) -> Iterator[Picture]:
    kinds = {
        "samples": ("Samples, not selected.", (2.8, 3.1), 3),
        "forward": (
            "Each method's forward process on one training image, in ten equal steps of its own time.",
            (6, 0.85),
            1,
        ),
    }
    for kind, (caption, size, columns) in kinds.items():
        if pictures := list(_stored(group, results_dir, f"{kind}*.png"))[:MOST_PANELS]:
            figure, axes = _panels_for(len(pictures), size, columns)
            for axis, (label, stem, pixels) in zip(axes, pictures, strict=True):
                sampler, _, calls = stem.removeprefix("samples-").rpartition("-")
                axis.imshow(pixels, interpolation="none")
                axis.set_title(textwrap.fill(label, 40) + (f"\n{sampler}, {calls} calls" if sampler else ""))
                axis.set_axis_off()
            yield render(figure, f"{kind}-{group.name}", f"{caption} {group.description}.")


def of_group(group: Group, results_dir: Path) -> Iterator[Picture]:
    yield from stored_pictures(group, results_dir)
    for kind in (learning_curves, quality_against_calls, histograms):
        yield from kind(group)
