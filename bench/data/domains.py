"""Inferring the domain and the units of a user's data."""

import numpy as np

from bench.data.dataset import Units
from bench.data.raw import Raw, fold
from bench.errors import UserError

MOST_CLASSES = 1024
SUM_TOLERANCE = 0.015  # three parts rounded to whole percents


def whole(values: np.ndarray, tolerance: float = 0.0) -> bool:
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
    return values.dtype.kind == "f" and values.max() <= 1 and not whole(values) and whole(values * 255.0, 1e-3)


def _black_and_white(raw: Raw) -> bool:
    return raw.values.max() == 255 and bool(((raw.values == 0) | (raw.values == 255)).all())


def infer(raw: Raw, has_range: bool) -> str:
    values = raw.values

    def ask(finding: str, choices: str) -> UserError:
        return UserError(f"{raw.source} {finding}, so its domain is ambiguous. Set dataset.domain to {choices}.")

    if raw.textual:
        return "categorical"
    if has_range:
        return "interval"
    if whole(values):
        if values.min() >= 0 and values.max() <= 1:
            if composition_total(values):
                raise ask("looks one-hot", "categorical (one class a row) or binary (separate bits)")
            return "binary"
        if raw.layout == "image":
            return "binary" if _black_and_white(raw) else "quantized"
        if values.ndim > 2 and values.min() >= 0 and 127 < values.max() <= 255:
            return "quantized"
        shares = "simplex (shares of a whole), " if composition_total(values) else ""
        raise ask("holds whole numbers", f"{shares}quantized (ordered levels), categorical (classes) or interval")
    if composition_total(values):
        return "simplex"
    if _scaled_bytes(values):
        # A density grows without limit on data that take few values.
        raise ask("holds multiples of 1/255", "quantized (8-bit data, with a true likelihood) or interval")
    return "interval"


def scale(raw: Raw, domain: str) -> float:
    """The user's value for level 1, or for the whole of a composition."""
    if domain == "simplex":
        return composition_total(raw.values) or 1.0
    if domain == "binary" and _black_and_white(raw):
        return 255.0
    return 1 / 255 if domain == "quantized" and _scaled_bytes(raw.values) else 1.0


def alphabets(raws: list[Raw]) -> tuple[tuple[str, ...], ...]:
    """The names of the classes, in their commonest spelling: one list for sequences, or one for each column."""
    values = np.concatenate([raw.values for raw in raws])
    result = []
    for column in values.reshape(1, -1) if raws[0].layout == "sequence" else values.T:
        names, counts = np.unique(column, return_counts=True)
        spellings = {fold(name): str(name) for name in names[np.argsort(counts, kind="stable")]}
        result.append(tuple(spellings[name] for name in sorted(spellings)))
    return tuple(result)


def class_count(raws: list[Raw], domain: str, classes: int | None, units: Units) -> int:
    if domain == "interval":
        return 0
    if units.alphabets:
        classes = max(map(len, units.alphabets))
    elif domain in ("binary", "simplex"):
        classes = 2 if domain == "binary" else raws[0].values.shape[-1]
    elif classes is None:
        classes = round(max(float(raw.values.max()) for raw in raws) / units.scale) + 1
        eight_bit = raws[0].layout == "image" or units.scale < 1 or (raws[0].values.ndim > 2 and 128 < classes < 256)
        classes = 256 if domain == "quantized" and eight_bit else classes
    if not 2 <= classes <= MOST_CLASSES:
        raise UserError(
            f"{raws[0].source} has {classes} classes, levels or parts, and the limits are 2 and {MOST_CLASSES}. Number "
            "them from 0, leave out identifiers with dataset.columns, or use dataset.domain=interval."
        )
    return classes


def note_atoms(x: np.ndarray) -> list[str]:
    """A note for the tables if continuous data (N, ...) keep taking the same values at a position."""
    ordered = np.sort(x[:: -(-len(x) // 100)].reshape(-1, x[0].size), axis=0)
    if (ordered[5:] == ordered[:-5]).any():  # six of at most a hundred examples
        return ["Many values repeat exactly, so a density can grow without limit: do not rank methods by it."]
    return []
