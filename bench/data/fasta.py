"""Reading FASTA: sequences of one length, in any case, wrapped or not."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from bench.data.raw import Raw, check_size, read_text
from bench.errors import UserError

SUFFIXES = (".fasta", ".fa", ".fna", ".faa", ".fas")


def read(path: Path) -> Raw:
    places: list[str] = []
    pieces: list[list[str]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip()
        if line.startswith(">"):
            places.append(f"line {number} ({line[:40]})")
            pieces.append([])
        elif pieces and not line.startswith((";", "#")):  # text above the first record is a title
            letters = "".join(line.split())
            if stray := re.search(r"[^A-Za-z*.-]", letters):
                raise UserError(f"{path.name}, line {number} holds {stray[0]!r}, which is not a residue. Remove it.")
            pieces[-1].append(letters.upper())
    sequences = ["".join(piece) for piece in pieces]
    if not any(sequences):
        raise UserError(f"{path.name} holds no sequences. In FASTA, each follows a line that starts with >.")
    length = Counter(map(len, filter(None, sequences))).most_common(1)[0][0]
    for place, sequence in zip(places, sequences, strict=True):
        if len(sequence) != length:
            raise UserError(
                f"{path.name}, {place} has {len(sequence)} letters, and most have {length}. Align or trim them."
            )
    check_size(path.name, len(sequences), length)
    return Raw(path.name, np.array(sequences).view("U1").reshape(-1, length), places.__getitem__, layout="sequence")
