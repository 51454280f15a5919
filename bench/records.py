"""One small JSON file for each measurement. Everything that a report shows comes from these."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bench.files import write_text

Status = Literal["ok", "failed", "unsupported"]


class Result(BaseModel):
    """The outcome of a measurement."""

    model_config = ConfigDict(allow_inf_nan=False)

    status: Status = "ok"
    reason: str = ""
    value: float | None = None
    stderr: float | None = None
    n: int | None = None
    nfe: int | None = None  # network calls per example, as counted
    kind: Literal["", "bound", "loose bound", "density"] = ""
    baseline: float | None = None  # independent positions for a likelihood; real data for a sample metric
    baseline_stderr: float | None = None
    details: dict[str, Any] = {}
    per_example: list[float] = []  # for paired comparisons

    @model_validator(mode="after")
    def _has_value(self) -> "Result":
        if self.status == "ok" and self.value is None:
            raise ValueError("a successful measurement needs a value")
        return self


class DataSummary(BaseModel):
    source: str  # the config that loaded it: a built-in name, or "file"
    fingerprint: str
    domain: str
    classes: int
    dimensions: int
    sizes: dict[str, int]
    notes: list[str] = []


class Identity(BaseModel):
    """Everything that determines a run's weights. Its hash is the run's id."""

    protocol: int
    data: str
    method_name: str
    method_version: str
    method: dict[str, Any]
    net: dict[str, Any]
    train: dict[str, Any]
    seed: int


class Record(Result):
    format: Literal[1] = 1
    run_id: str
    dataset: str
    method: str
    space: str  # where the method diffuses
    seed: int
    budget: str
    net: str
    metric: str
    settings: dict[str, Any]  # the evaluation protocol
    sampler: str = ""
    images_seen: int | None = None
    train_seconds: float | None = None
    parameters: int | None = None
    data: DataSummary
    identity: Identity
    provenance: dict[str, Any] = {}


def write(path: Path, record: Record) -> None:
    write_text(path, record.model_dump_json() + "\n")


def read(paths: Iterable[Path]) -> tuple[list[Record], list[str]]:
    """The records that exist, and a line about each one that is damaged."""
    found, damaged = [], []
    for path in paths:
        try:
            found.append(Record.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            continue
        except ValidationError as error:
            problem = error.errors()[0]
            cause = "written by a newer version" if problem["loc"] == ("format",) else problem["msg"]
            damaged.append(f"{path.parent.name}/{path.name} ({cause})")
    return found, damaged


def read_all(results_dir: Path) -> tuple[list[Record], list[str]]:
    return read(sorted((results_dir / "records").glob("*/*.json")))
