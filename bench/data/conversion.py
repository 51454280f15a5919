"""Between the user's values and those that methods see, in both directions."""

from dataclasses import replace

import numpy as np

from bench.data.dataset import DISCRETE, Dataset, Units
from bench.data.domains import SUM_TOLERANCE, whole
from bench.data.raw import Raw, fold


def without_one_hot(raw: Raw) -> Raw:
    values = raw.values
    if not raw.textual and whole(values) and values.min() == 0 and values.shape[-1] > 1 and (values.sum(-1) == 1).all():
        return replace(raw, values=values.argmax(-1).reshape(len(values), *values.shape[1:-1] or (1,)), columns=())
    return raw


def _indices(raw: Raw, alphabets: tuple[tuple[str, ...], ...]) -> np.ndarray:
    columns = []
    for alphabet, column in zip(alphabets, raw.values.reshape(-1, len(alphabets)).T, strict=True):
        index = {fold(name): number for number, name in enumerate(alphabet)}
        names, inverse = np.unique(column, return_inverse=True)
        columns.append(np.array([index.get(fold(name), -1) for name in names], np.int16)[inverse])
    indices = np.stack(columns, axis=-1).reshape(raw.values.shape)
    raw.refuse(indices < 0, "does not occur in the training data. Correct it or remove the example.")
    return indices


def _levels(raw: Raw, classes: int, units: Units) -> np.ndarray:
    values = _indices(raw, units.alphabets) if units.alphabets else raw.values
    values = values if units.scale == 1 else values / units.scale
    if values.dtype.kind == "f":
        rounded = np.round(values)
        raw.refuse(np.abs(values - rounded) > 1e-3, "is not a whole number. Round it, or use dataset.domain=interval.")
        values = rounded
    outside = (values < 0) | (values > classes - 1)
    raw.refuse(outside, f"is outside 0 to {classes - 1}. Correct it, or change dataset.domain or dataset.classes.")
    return values.astype(np.uint8 if classes <= 256 else np.int16)


def _interval(raw: Raw, units: Units) -> np.ndarray:
    values = raw.values.reshape(len(raw.values), -1)
    precision = values.dtype if values.dtype.kind == "f" else float  # so that a float32 on a bound is not past it
    outside = (values < np.array(units.low, precision)) | (values > np.array(units.high, precision))
    stated = f"[{units.low[0]:g}, {units.high[0]:g}]" if len(units.low) == 1 else "the range of its column"
    remedy = "Correct it, or state the range with dataset.range=[low,high]"
    remedy += ", or choose columns with dataset.columns=[...]." if raw.columns else "."
    raw.refuse(outside.reshape(raw.values.shape), f"is outside {stated}. {remedy}")
    scaled = (values.astype(np.float64) - units.low) / np.subtract(units.high, units.low)
    return scaled.clip(0, 1).astype(np.float32).reshape(raw.values.shape)


def _simplex(raw: Raw, total: float) -> np.ndarray:
    raw.refuse(raw.values < 0, "is negative. The parts of a composition are shares.")
    sums = raw.values.sum(-1, dtype=np.float64)
    raw.refuse(np.abs(sums / total - 1) > SUM_TOLERANCE, f"does not sum to {total:g}. Correct or normalise it.")
    return (raw.values / sums[..., None]).astype(np.float32)


def encode(raw: Raw, domain: str, classes: int, units: Units) -> np.ndarray:
    """Checked examples (N, D), or (N, D, K) on the simplex."""
    if not raw.textual:
        raw.refuse(~np.isfinite(raw.values), "is not finite. Fill it in or remove the example.")
    if domain == "simplex":
        return _simplex(raw, units.scale).reshape(len(raw.values), -1, classes)
    x = _levels(raw, classes, units) if domain in DISCRETE else _interval(raw, units)
    return (np.moveaxis(x, 1, -1) if units.channels_first else x).reshape(len(x), -1)


def nameable(data: Dataset, x: np.ndarray) -> np.ndarray:
    """Whether each sample has a name for every class in it. A column with few categories leaves some unused."""
    sizes = [len(alphabet) for alphabet in data.units.alphabets]
    return np.all(x < np.array(sizes), axis=1) if sizes else np.ones(len(x), bool)


def decode(data: Dataset, x: np.ndarray) -> np.ndarray:
    """Samples in the user's shape, units and alphabet, and within the stated range."""
    units = data.units
    if units.alphabets:
        columns = x.reshape(-1, len(units.alphabets)).T
        return np.stack(
            [np.array(names)[column] for names, column in zip(units.alphabets, columns, strict=True)], -1
        ).reshape(x.shape)
    if data.domain == "simplex":
        parts = x.astype(np.float64).clip(1e-300)
        values = (units.scale * parts / parts.sum(-1, keepdims=True)).round(9)
    elif data.discrete:
        values = x * (int(units.scale) if units.scale >= 1 else units.scale)
    else:
        values = x.astype(np.float64)
    if units.channels_first:
        values = np.moveaxis(values.reshape(len(x), *data.shape), -1, 1).reshape(len(x), -1)
    if data.domain == "interval":
        values = (units.low + values * np.subtract(units.high, units.low)).clip(units.low, units.high)
    return values.reshape(len(x), *data.user_shape)
