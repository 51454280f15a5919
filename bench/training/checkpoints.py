"""Checkpoints of tensors and plain values: atomic, verified, and never the only copy."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from bench.cli import log
from bench.errors import UserError
from bench.files import atomic

FORMAT = 1


def save(path: Path, state: dict[str, Any]) -> None:
    try:
        with atomic(path) as temporary, temporary.open("wb") as file:
            torch.save({"format": FORMAT, **state}, file)
    except (OSError, RuntimeError) as error:  # torch wraps a failed write in a RuntimeError
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise OSError(f"cannot write {path.name} ({cause}). Free some disk space and run again to resume") from error


def load(path: Path) -> dict[str, Any] | None:
    """The saved state, or nothing if the file is absent or damaged."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load skips the checksums, and would accept flipped bits
                raise zipfile.BadZipFile("wrong checksum")
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError) as error:
        log.warning("Skipping the damaged %s (%s)", path, str(error).partition("\n")[0])
        return None
    if state.get("format") != FORMAT:
        raise UserError(f"{path} has format {state.get('format')}, and this version reads {FORMAT}. Upgrade.")
    return state


class Checkpoints:
    """A run's newest checkpoint, and the good one before it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.good: list[Path] = []

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("checkpoint-*.pt"), reverse=True)

    def resume(self) -> dict[str, Any] | None:
        for path in self._paths():
            if (state := load(path)) is not None:
                self.good = [path]
                return state
        return None

    def save(self, step: int, state: dict[str, Any]) -> None:
        path = self.folder / f"checkpoint-{step:010d}.pt"
        if path not in self.good:
            save(path, state)
            self.good = [path, *self.good[:1]]
            for old in set(self._paths()) - set(self.good):
                old.unlink()
