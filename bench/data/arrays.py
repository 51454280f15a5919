"""Reading .npy and .npz files, without unpickling."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bench.data.raw import Raw, check_size
from bench.errors import UserError, unknown

SUFFIXES = (".npy", ".npz")


def _shape(file: IO[bytes]) -> tuple[int, ...]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape = read_header(file)[0]
    file.seek(0)
    return shape


def _read(file: IO[bytes], source: str) -> np.ndarray:
    shape = _shape(file)
    if not shape or 0 in shape:
        raise UserError(f"{source} holds no examples: its shape is {shape}. The first axis must count examples.")
    check_size(source, shape[0], math.prod(shape[1:]))
    return npy.read_array(file, allow_pickle=False)


def _choose(archive: zipfile.ZipFile, source: str, key: str | None) -> str:
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if key is not None:
        if key not in names:
            raise unknown(f"array in {source}", key, names)
        return key
    # Labels and other side arrays have at most one axis.
    candidates = names if len(names) == 1 else [n for n in names if len(_shape(archive.open(f"{n}.npy"))) > 1]
    if len(candidates) != 1:
        raise UserError(f"{source} holds the arrays {names}. Choose one with dataset.key=NAME.")
    return candidates[0]


def read(path: Path, key: str | None) -> Raw:
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                values = _read(file, path.name)
        else:
            with zipfile.ZipFile(path) as archive:
                values = _read(archive.open(f"{_choose(archive, path.name, key)}.npy"), path.name)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"Cannot read {path.name}: {error}. Save one numeric array with numpy.save or savez."
        ) from error
    if values.dtype.kind not in "biuf":
        raise UserError(f"{path.name} holds values of type {values.dtype}. Save them as numbers.")
    return Raw(path.name, values[:, None] if values.ndim == 1 else values)
