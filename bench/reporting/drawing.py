"""Turning a matplotlib figure into the same PDF and PNG bytes every time."""

import io
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib
import seaborn as sns
from matplotlib.figure import Figure


@dataclass
class Picture:
    name: str  # of its files
    caption: str
    png: bytes
    pdf: bytes


def style() -> AbstractContextManager[None]:
    # Without parse_math, a name that holds $ stays text.
    settings = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper"), "text.parse_math": False}
    return matplotlib.rc_context(settings | {"font.family": "DejaVu Sans", "pdf.fonttype": 42})


def panels(columns: int, rows: int = 1, size: tuple[float, float] = (3.6, 2.8)) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def render(figure: Figure, name: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    figure.set_layout_engine("none")  # laying out is most of the cost, and once is enough
    figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None, "Creator": None, "Producer": None})
    return Picture(name, caption, png.getvalue(), pdf.getvalue())
