"""dataset=file: the user's own data."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import FiniteFloat, PositiveInt

from bench.config import Cache, Section
from bench.data import arrays, conversion, domains, fasta, image_folder, splits, tables
from bench.data.dataset import DISCRETE, DOMAINS, Dataset, Layout, Units
from bench.data.raw import Raw, fold
from bench.errors import UserError, unknown

Range = tuple[FiniteFloat, FiniteFloat]


class Options(Section):
    """The keys of configs/dataset/file.yaml."""

    path: Path | None = None
    test_path: Path | None = None
    name: str | None = None
    domain: str | None = None
    classes: PositiveInt | None = None
    range: Range | list[Range] | dict[str, Range] | None = None
    key: str | None = None
    columns: list[str] | None = None
    separator: Literal["comma", "semicolon", "tab", "space", "bar"] | None = None
    decimal: Literal["point", "comma"] | None = None
    repeats: Literal["auto", "group", "keep"] = "auto"


def read(path: Path, options: Options) -> Raw:
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check the path.")
    if path.is_dir():
        return image_folder.read(path)
    if suffix in fasta.SUFFIXES:
        return fasta.read(path)
    if suffix in tables.SUFFIXES:
        return tables.read(path, options.columns, options.domain == "categorical", options.separator, options.decimal)
    if suffix not in arrays.SUFFIXES:
        formats = ", ".join([*arrays.SUFFIXES, *tables.SUFFIXES, *fasta.SUFFIXES])
        raise UserError(f"Cannot read {path.name}. Give a folder of images, or one of {formats}.")
    raw = arrays.read(path, options.key)
    raw.refuse(~np.isfinite(raw.values), "is missing or not finite. Fill it in or remove the example.")
    return conversion.without_one_hot(raw) if options.domain == "categorical" else raw


def aligned(raw: Raw, columns: tuple[str, ...], shape: tuple[int, ...]) -> Raw:
    """Further examples, with their columns in the order of the training data."""
    raw = tables.select(raw, columns) if columns and raw.columns else raw
    if tuple(n for n in raw.values.shape[1:] if n > 1) != tuple(n for n in shape if n > 1):
        raise UserError(
            f"{raw.source} has examples of shape {raw.values.shape[1:]}, unlike the training data's {shape}."
        )
    return replace(raw, values=raw.values.reshape(len(raw.values), *shape))


def _ranges(bounds: Range | list[Range] | dict[str, Range] | None, raw: Raw) -> dict[str, Any]:
    if isinstance(bounds, dict):
        by_name = {fold(name): pair for name, pair in bounds.items()}
        tables.select(raw, list(bounds))
        if missing := [name for name in raw.columns if fold(name) not in by_name]:
            raise UserError(f"dataset.range has no range for {', '.join(missing)}. Add it, or set dataset.columns.")
        bounds = [by_name[fold(name)] for name in raw.columns]
    pairs, positions = [bounds or (0.0, 1.0)] if not isinstance(bounds, list) else bounds, raw.values[0].size
    if len(pairs) not in (1, positions) or any(low >= high for low, high in pairs):
        raise UserError(f"dataset.range is [low,high] with low < high, or a list of {positions} such pairs.")
    return {"low": [low for low, _ in pairs], "high": [high for _, high in pairs]}


def _arrangement(raw: Raw, domain: str) -> tuple[Layout, tuple[int, ...], bool]:
    """The layout, the shape of the positions, and whether the user's channels come first."""
    shape = (raw.values.shape[1:-1] or (1,)) if domain == "simplex" else raw.values.shape[1:]
    if len(shape) > 3:
        raise UserError(
            f"{raw.source} has shape {raw.values.shape}. Use (N, D), or for images (N, H, W) or (N, H, W, C)."
        )
    if len(shape) < 3:
        return raw.layout or ("vector" if len(shape) == 1 else "image"), (*shape, 1), False
    channels_first = domain != "simplex" and raw.layout is None and shape[0] <= 4 < shape[2]
    return "image", (*shape[1:], shape[0]) if channels_first else shape, channels_first


def load(cache: Cache, **keys: Any) -> Dataset:
    options = Options(**keys)
    if options.path is None:
        raise UserError("dataset=file needs dataset.path=FILE.")
    if options.domain is not None and options.domain not in DOMAINS:
        raise unknown("dataset.domain", options.domain, DOMAINS)
    first = read(options.path, options)
    raws, domain = [first], options.domain or domains.infer(first, options.range is not None)
    if options.test_path:
        raws.append(aligned(read(options.test_path, options), first.columns, first.values.shape[1:]))
    if any(raw.textual != first.textual or (raw.textual and domain not in ("binary", "categorical")) for raw in raws):
        raise UserError(f"{raws[-1].source} holds text where {domain} data need numbers. Check dataset.domain.")

    layout, shape, channels_first = _arrangement(first, domain)
    units = Units(columns=first.columns, shape=first.values.shape[1:], channels_first=channels_first)
    if first.textual:
        units = replace(units, alphabets=domains.alphabets(raws))
    elif domain == "interval":
        units = replace(units, **_ranges(options.range, first))
    else:
        units = replace(units, scale=domains.scale(first, domain))
    classes = domains.class_count(raws, domain, options.classes, units)
    if units.alphabets:
        domain = "binary" if classes == 2 else "categorical"

    examples, *given = (conversion.encode(raw, domain, classes, units) for raw in raws)
    notes = [] if domain in DISCRETE else domains.note_atoms(examples)
    if given and options.repeats != "keep":
        notes += splits.check_overlap(examples, given[0], raws[1].source)
    train, valid, test = *splits.split(examples, 2 - len(given), options.repeats, first.source), *given
    name = options.name or options.path.stem
    return Dataset(name, domain, classes, layout, shape, train, valid, test, units, tuple(notes))
