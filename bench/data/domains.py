"""Inferring the domain of a user's numbers, and checking them against it."""

import numpy as np

from bench.data.dataset import Units
from bench.data.raw import Raw
from bench.errors import UserError

MOST_CLASSES = 1024
SUM_TOLERANCE = 0.015  # three parts rounded to whole percents


def _whole(values: np.ndarray, tolerance: float = 0.0) -> bool:
    return values.dtype.kind != "f" or bool((np.abs(values - np.round(values)) <= tolerance).all())


def composition_total(values: np.ndarray) -> float | None:
    """1 or 100 if most rows are shares of that total. Any others are then errors, not another domain."""
    if values.shape[-1] > 1:
        sums = values.sum(-1, dtype=np.float64)
        for total in (1.0, 100.0):
            if (np.abs(sums / total - 1) <= SUM_TOLERANCE).mean() > 0.9:
                return total
    return None


def _scaled_bytes(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and values.max() <= 1 and not _whole(values) and _whole(values * 255.0, 1e-3)


def infer(raw: Raw, has_range: bool) -> str:
    values = raw.values

    def ask(finding: str, choices: str) -> UserError:
        return UserError(f"{raw.source} {finding}, so its domain is ambiguous. Set dataset.domain to {choices}.")

    if has_range:
        return "interval"
    if _whole(values):
        if values.min() >= 0 and values.max() <= 1:
            if composition_total(values):
                raise ask("looks one-hot", "categorical (one class a row) or binary (separate bits)")
            return "binary"
        if values.ndim > 2 and values.min() >= 0 and 127 < values.max() <= 255:
            return "quantized"
        raise ask("holds whole numbers", "quantized (ordered levels), categorical (unordered classes) or interval")
    if composition_total(values):
        return "simplex"
    if _scaled_bytes(values):
        # A density grows without limit on data that take few values.
        raise ask("holds multiples of 1/255", "quantized (8-bit data, with a true likelihood) or interval")
    return "interval"


def class_count(raws: list[Raw], domain: str, classes: int | None) -> int:
    if domain == "binary":
        return 2
    if classes is None:
        classes = int(max(raw.values.max() for raw in raws)) + 1
        if domain == "quantized" and raws[0].values.ndim > 2 and 128 < classes < 256:
            classes = 256
    if not 2 <= classes <= MOST_CLASSES:
        raise UserError(
            f"{raws[0].source} has {classes} classes or levels, and the limits are 2 and {MOST_CLASSES}. "
            "Number them from 0, set dataset.classes, or use dataset.domain=interval."
        )
    return classes


def as_indices(raw: Raw, domain: str) -> Raw:
    """Undo the two common encodings of discrete data: one-hot rows, and bytes divided by 255."""
    values = raw.values
    if domain == "categorical" and _whole(values) and values.max() == 1 and (values.sum(-1) == 1).all():
        values = values.argmax(-1).reshape(len(values), *values.shape[1:-1] or (1,))
    elif domain == "quantized" and _scaled_bytes(values):
        values = np.round(values * 255.0)
    return Raw(raw.source, values, raw.place)


def levels(raw: Raw, classes: int) -> np.ndarray:
    values = raw.values
    if not _whole(values):
        raw.refuse(values != np.round(values), "is not a whole number. Round it, or use dataset.domain=interval.")
    outside = (values < 0) | (values > classes - 1)
    raw.refuse(outside, f"is outside 0 to {classes - 1}. Correct it, or change dataset.domain or dataset.classes.")
    return values.astype(np.uint8 if classes <= 256 else np.int16)


def interval(raw: Raw, units: Units) -> np.ndarray:
    values = raw.values.reshape(len(raw.values), -1)
    # In the data's own precision, so that a float32 on a bound is not past it.
    low, high = (np.array(bound, values.dtype if values.dtype.kind == "f" else float) for bound in (units.low, units.high))
    outside = ((values < low) | (values > high)).reshape(raw.values.shape)
    stated = f"[{units.low[0]:g}, {units.high[0]:g}]" if len(low) == 1 else "its column's range"
    raw.refuse(outside, f"is outside {stated}. Correct it, or state the range with dataset.range=[low,high].")
    scaled = (values.astype(np.float64) - units.low) / np.subtract(units.high, units.low)
    return scaled.clip(0, 1).astype(np.float32).reshape(raw.values.shape)


def simplex(raw: Raw) -> np.ndarray:
    if not 2 <= raw.values.shape[-1] <= MOST_CLASSES:
        raise UserError(f"{raw.source}: a composition needs 2 to {MOST_CLASSES} parts along the last axis.")
    raw.refuse(raw.values < 0, "is negative. The parts of a composition are shares.")
    sums, total = raw.values.sum(-1, dtype=np.float64), composition_total(raw.values) or 1.0
    raw.refuse(np.abs(sums / total - 1) > SUM_TOLERANCE, f"does not sum to {total:g}. Correct or normalise it.")
    return (raw.values / sums[..., None]).astype(np.float32)
