"""dataset=file: the user's own data."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import FiniteFloat, PositiveInt, validate_call

from bench.config import Cache
from bench.data import arrays, domains, splits
from bench.data.dataset import DISCRETE, DOMAINS, Dataset, Layout, Units
from bench.data.raw import Raw
from bench.errors import UserError, unknown

Range = tuple[FiniteFloat, FiniteFloat]


def _read(path: Path, key: str | None) -> Raw:
    if not path.exists():
        raise UserError(f"There is no file {path}. Check dataset.path and dataset.test_path.")
    if path.suffix.lower() not in (".npy", ".npz"):
        raise UserError(f"Cannot read {path.name}. Save the examples as .npy or .npz.")
    raw = arrays.read(path, key)
    raw.refuse(~np.isfinite(raw.values), "is missing or not finite. Fill it in or remove the example.")
    return raw


def _arrange(x: np.ndarray, source: str, parts: bool) -> tuple[Layout, tuple[int, ...], np.ndarray]:
    """The layout, the shape of the positions, and the examples with their positions flattened."""
    shape = (x.shape[1:-1] or (1,)) if parts else x.shape[1:]
    if len(shape) > 3:
        raise UserError(f"{source} has shape {x.shape}. Use (N, D), (N, height, width) or (N, height, width, channels).")
    if len(shape) == 3 and shape[0] <= 4 < shape[2]:
        x, shape = np.moveaxis(x, 1, 3), (*shape[1:], shape[0])
    flat = x.reshape(len(x), -1, x.shape[-1]) if parts else x.reshape(len(x), -1)
    return "vector" if len(shape) == 1 else "image", shape if len(shape) == 3 else (*shape, 1), flat


def _units(bounds: Range | list[Range] | None, positions: int) -> Units:
    pairs = [(0.0, 1.0)] if bounds is None else [bounds] if isinstance(bounds, tuple) else bounds
    if len(pairs) not in (1, positions) or any(low >= high for low, high in pairs):
        raise UserError(f"dataset.range is [low,high] with low < high, or a list of {positions} such pairs.")
    return Units([low for low, _ in pairs], [high for _, high in pairs])


@validate_call(config={"coerce_numbers_to_str": True})
def load(
    cache: Cache,
    path: Path | None,
    test_path: Path | None = None,
    name: str | None = None,
    domain: str | None = None,
    classes: PositiveInt | None = None,
    range: Range | list[Range] | None = None,
    key: str | None = None,
    repeats: Literal["auto", "group", "keep"] = "auto",
) -> Dataset:
    if path is None:
        raise UserError("dataset=file needs dataset.path=FILE.")
    if domain is not None and domain not in DOMAINS:
        raise unknown("dataset.domain", domain, DOMAINS)
    raws = [_read(file, key) for file in (path, test_path) if file is not None]
    if raws[-1].values.shape[1:] != raws[0].values.shape[1:] or len(raws[-1].values) < 2:
        shapes = " and ".join(f"{raw.source} has shape {raw.values.shape}" for raw in raws)
        raise UserError(f"{shapes}. Each file needs several examples, all of one shape.")

    domain, units = domain or domains.infer(raws[0], range is not None), Units()
    if domain in DISCRETE:
        raws = [domains.as_indices(raw, domain) for raw in raws]
        classes = domains.class_count(raws, domain, classes)
        files = [domains.levels(raw, classes) for raw in raws]
    elif domain == "interval":
        classes, units = 0, _units(range, raws[0].values[0].size)
        files = [domains.interval(raw, units) for raw in raws]
    else:
        classes, files = raws[0].values.shape[-1], [domains.simplex(raw) for raw in raws]

    (layout, shape, examples), *given = (_arrange(x, path.name, domain == "simplex") for x in files)
    notes: list[str] = []
    if given:
        test = given[0][2]
        notes = [] if repeats == "keep" else splits.check_overlap(examples, test, raws[1].source)
        train, valid = splits.split(examples, 1, repeats, path.name)
    else:
        train, valid, test = splits.split(examples, 2, repeats, path.name)
    return Dataset(name or path.stem, domain, classes, layout, shape, train, valid, test, units, tuple(notes))
