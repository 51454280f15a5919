"""The three explanatory figures of the Logistic-Normal paper.

A report must work without torch, so the few formulas needed are restated here; a test holds them to
`methods.simplex_process`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.collections import LineCollection
from scipy.special import softmax

from bench.reporting.drawing import Picture, panels, render

CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(0.75)]])
DENSITIES = (((0.0, 0.0), (0.5, 0.5)), ((0.2, 0.35), (0.6, 0.8)))
VERTEX = np.log(0.99 * 2 / 0.01)  # with ε_b = 0.01


def density(x: np.ndarray, mean: Any, deviation: Any) -> np.ndarray:
    """The logistic-normal density at points (N, 3) of the simplex."""
    standardised = (np.log(x[:, :2] / x[:, 2:]) - mean) / deviation
    return np.exp(-np.square(standardised).sum(1) / 2) / (2 * np.pi * np.prod(deviation) * x.prod(1))


def signal(t: np.ndarray) -> np.ndarray:
    """The share of z_0 in the mean of z_t."""
    return np.exp(-(0.1 * t + 9.95 * t**2) / 2)


def _triangle(axis: Any) -> None:
    axis.fill(*CORNERS.T, fill=False, edgecolor="black", linewidth=0.8)
    for index, (corner, offset) in enumerate(zip(CORNERS, ((-10, -8), (2, -8), (-5, 4)), strict=True)):
        axis.annotate(f"x{index + 1}", corner, offset, textcoords="offset points")
    axis.set_aspect("equal")
    axis.set_axis_off()


def _densities() -> Picture:
    steps = np.linspace(0, 1, 70)
    x = np.array([(a, b, 1 - a - b) for a in steps for b in steps if a + b < 1 + 1e-9]).clip(1e-9)
    figure, axes = panels(2)
    for axis, (mean, deviation) in zip(axes, DENSITIES, strict=True):
        levels = axis.tricontourf(
            *(x @ CORNERS).T, density(x, mean, deviation), 10, cmap=sns.color_palette("mako_r", as_cmap=True)
        )
        figure.colorbar(levels, shrink=0.7)
        _triangle(axis)
        axis.set_title(f"μ = {mean}, σ = {deviation}", pad=14)
    return render(figure, "logistic-normal-densities", "Logistic-normal densities on the simplex of three classes.")


def _paths() -> Picture:
    random, t = np.random.RandomState(0), np.linspace(0, 0.5, 300)
    z = [VERTEX * np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0]])]
    for kept in signal(t[1:]) / signal(t[:-1]):
        z.append(kept * z[-1] + np.sqrt(1 - kept**2) * random.randn(3, 2))
    logits = np.stack(z, axis=1)
    points = softmax(np.pad(logits, ((0, 0), (0, 0), (0, 1))), axis=-1) @ CORNERS
    figure, axes = panels(2)
    for axis, paths in zip(axes, (logits, points), strict=True):
        for path, colour in zip(paths, sns.color_palette("colorblind", 3), strict=True):
            shades = sns.light_palette(colour, round(1.3 * len(t)), reverse=True)[: len(t) - 1]
            axis.add_collection(
                LineCollection(list(np.stack([path[:-1], path[1:]], axis=1)), colors=shades, linewidth=1)
            )
            axis.plot(*path[0], "o", color=colour)
    axes[0].set(xlabel="log(x1/x3)", ylabel="log(x2/x3)", aspect="equal")
    _triangle(axes[1])
    caption = (
        "The same three forward paths in the plane and on the simplex, from each class until t = 0.5, paler with time."
    )
    return render(figure, "logistic-normal-paths", caption)


def _kernel() -> Picture:
    t = np.linspace(0, 1, 200)
    figure, (axis,) = panels(1, size=(4.5, 2.8))
    axis.plot(t, signal(t), label="mean, as a share of the start")
    axis.plot(t, np.sqrt(1 - signal(t) ** 2), label="standard deviation")
    axis.set(xlabel="t")
    axis.legend(frameon=False)
    return render(figure, "logistic-normal-kernel", "The forward kernel of the logits, for β(t) = 0.1 + 19.9t.")


def figures() -> Iterator[Picture]:
    yield from (_densities(), _paths(), _kernel())
