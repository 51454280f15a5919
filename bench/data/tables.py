"""Reading CSV and TSV tables: one example a row, all numbers or all categories."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data import delimited
from bench.data.raw import Raw, check_size, fold, read_text
from bench.errors import UserError, unknown

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}


def select(raw: Raw, names: Sequence[str]) -> Raw:
    """These columns in this order, whatever their letter case."""
    folded = [fold(column) for column in raw.columns]
    for name in names:
        if fold(name) not in folded:
            raise unknown(f"column of {raw.source}", name, raw.columns)
    indices = [raw.columns.index(name) if name in raw.columns else folded.index(fold(name)) for name in names]
    return replace(raw, values=raw.values[:, indices], columns=tuple(raw.columns[index] for index in indices))


def _decimal_mark(raw: Raw, cells: pd.Series, separator: str) -> str:
    with_comma, with_point = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    if with_comma.empty:
        return "point"
    if with_point.empty and (separator == ";" or not with_comma.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all()):
        return "comma"
    raise UserError(
        f"{raw.source}, {raw.place(int(with_comma.index[0]) // len(raw.columns))} holds {with_comma.iloc[0]!r}, where "
        "the comma may be the decimal mark or separate thousands. Set dataset.decimal=comma or dataset.decimal=point."
    )


def _as_numbers(raw: Raw, cells: pd.Series, separator: str, decimal: str | None) -> Raw:
    percent = cells.str.endswith("%").to_numpy().reshape(raw.values.shape)
    raw.refuse(percent != (percent.mean(0) > 0.5), "differs from its column in having a % sign. Use one form.")
    grouping = "," if (decimal or _decimal_mark(raw, cells, separator)) == "point" else r"\."
    plain = cells.str.replace(rf"(?:{grouping}|['’\s])(?=\d{{3}}(?!\d))|\s?%", "", regex=True).str.replace("−", "-")
    if grouping != ",":
        plain = plain.mask(plain.str.contains(".", regex=False), "").str.replace(",", ".")
    valid = plain.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").to_numpy(bool)
    raw.refuse(~valid.reshape(raw.values.shape), "is not a number. Correct it or remove the row.")
    return replace(raw, values=plain.to_numpy(object).astype(np.float64).reshape(raw.values.shape))


def read(
    path: Path, columns: Sequence[str] | None, categorical: bool, separator: str | None, decimal: str | None
) -> Raw:
    grid = delimited.parse(read_text(path), path.name, SEPARATORS.get(separator or ""))
    check_size(path.name, len(grid.rows), len(grid.header))
    raw = Raw(path.name, np.array(grid.rows, object), lambda index: f"line {grid.lines[index]}", tuple(grid.header))
    # A column without a heading is a row index.
    named = [name for name, column in zip(grid.header, raw.values.T, strict=True) if name and any(column)]
    if len(set(named)) < len(named):
        raise UserError(f"{path.name} has two columns with one name. Rename one.")
    raw = select(raw, columns or named)
    cells = pd.Series(raw.values.ravel(), dtype=object)
    missing = cells.str.casefold().isin(delimited.MISSING).to_numpy().reshape(raw.values.shape)
    raw.refuse(missing, "is a missing value. Fill it in or remove the row.")
    numeric = cells.str.fullmatch(delimited.NUMBER).to_numpy(bool).reshape(raw.values.shape).mean(0) > 0.5
    if categorical or not numeric.any():
        return raw
    if not numeric.all():
        numbers, texts = (",".join(np.array(raw.columns)[which]) for which in (numeric, ~numeric))
        raise UserError(
            f"{path.name} mixes numbers ({numbers}) and text ({texts}). Choose one kind with dataset.columns=[...], "
            "or read all as categories with dataset.domain=categorical."
        )
    return _as_numbers(raw, cells, grid.separator, decimal)
