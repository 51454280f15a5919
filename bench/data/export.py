"""Writing samples as PNGs, .npz, CSV or FASTA."""

from pathlib import Path

import numpy as np
from PIL import Image

from bench.data import fasta
from bench.data.conversion import decode
from bench.data.dataset import Dataset
from bench.errors import UserError
from bench.files import atomic, write_text
from bench.reporting.formats import csv_text


def default_suffix(data: Dataset) -> str:
    if data.layout == "image":
        return "" if data.ordered and data.shape[-1] in (1, 3) else ".npz"
    return ".fasta" if data.layout == "sequence" else ".csv"


def check(data: Dataset, path: Path) -> None:
    """Refuse, before any sampling, a path that cannot hold these data or would overwrite something."""
    suffix = path.suffix.lower()
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise UserError(f"{path} already exists. Choose another name, or remove it.")
    if suffix not in (".npz", ".csv", *(fasta.SUFFIXES if data.layout == "sequence" else ()), default_suffix(data)):
        usual = default_suffix(data) or "a folder name, for PNGs"
        raise UserError(f"Samples of {data.name} cannot go to {path.name}. Use .npz or .csv, or {usual}.")


def write(data: Dataset, x: np.ndarray, path: Path) -> None:
    check(data, path)
    suffix, values = path.suffix.lower(), decode(data, x)
    if suffix == ".npz":
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, samples=values)
    elif suffix == ".csv":
        rows = values.reshape(len(x), -1)
        header = data.units.columns or [f"column_{index + 1}" for index in range(rows.shape[1])]
        write_text(path, csv_text([header, *rows.tolist()]))
    elif suffix:
        write_text(path, "".join(f">sample_{index}\n{''.join(row)}\n" for index, row in enumerate(values)))
    else:
        path.mkdir(parents=True, exist_ok=True)
        for index, pixels in enumerate(data.to_bytes(x)):
            Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(path / f"{index:06d}.png")
