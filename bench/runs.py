"""A run, its measurements, and where their files are. This is what a job is given."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bench import records
from bench.cli import log
from bench.config import Config
from bench.files import digest, write_text
from bench.metrics import THROUGHPUT
from bench.records import DataSummary, Identity, Record, Result

PROTOCOL = 1  # raise it when a change to the harness changes the weights or the meaning of a metric
RUN_FILE, SWEEP_FILE, LOCK_FILE, LOG_FILE = "run.json", "sweep.json", "lock", "log.txt"


class Measurement(BaseModel):
    metric: str
    settings: dict[str, Any] = {}
    sampler: str = ""
    unsupported: str = ""  # the reason

    @property
    def name(self) -> str:
        return f"{self.metric}-{digest([self.settings, self.sampler])}"


class Run(BaseModel):
    """One set of weights. Cells of a sweep that differ only in evaluation share it."""

    format: Literal[1] = 1
    config: Config
    dataset: str
    space: str
    data: DataSummary
    identity: Identity
    measurements: list[Measurement] = []
    grids: list[tuple[str, int]] = []  # sampler and network calls
    config_dir: Path | None = None

    @property
    def id(self) -> str:
        return digest(self.identity.model_dump())

    @property
    def name(self) -> str:
        return f"{self.config.method_name}-{self.id}"

    @property
    def label(self) -> str:
        return f"{self.config.method_name} on {self.dataset}, seed {self.config.seed}"

    @property
    def folder(self) -> Path:
        """Checkpoints, samples, curves and the log."""
        return self.config.results_dir / "runs" / self.name

    @property
    def records_folder(self) -> Path:
        return self.config.results_dir / "records" / self.name

    @property
    def weights_path(self) -> Path:
        return self.folder / "weights.pt"

    def record_path(self, measurement: Measurement) -> Path:
        return self.records_folder / f"{measurement.name}.json"

    def grid_path(self, sampler: str, calls: int) -> Path:
        return self.records_folder / f"samples-{sampler}-{calls}.png"

    @property
    def forward_path(self) -> Path:
        return self.records_folder / "forward.png"

    def read_records(self) -> list[Record]:
        return records.read(map(self.record_path, self.measurements))[0]

    def pending(self) -> list[Measurement]:
        """The measurements that are missing or failed."""

        def done(measurement: Measurement) -> bool:
            return any(record.status != "failed" for record in records.read([self.record_path(measurement)])[0])

        return [m for m in self.measurements if not m.unsupported and not done(m)]

    def pending_grids(self) -> list[tuple[str, int]]:
        return [grid for grid in self.grids if not self.grid_path(*grid).exists()]

    @property
    def finished(self) -> bool:
        return not self.pending() and not self.pending_grids()

    @property
    def trained(self) -> bool:
        return self.weights_path.exists() and all(m.metric != THROUGHPUT for m in self.pending())

    def record(self, measurement: Measurement, result: Result, **extras: Any) -> None:
        record = Record(
            **dict(result),
            run_id=self.id,
            dataset=self.dataset,
            method=self.config.method_name,
            space=self.space,
            seed=self.config.seed,
            budget=self.config.budget,
            net=self.config.net_name,
            metric=measurement.metric,
            settings=measurement.settings,
            sampler=measurement.sampler,
            data=self.data,
            identity=self.identity,
            **extras,
        )
        records.write(self.record_path(measurement), record)

    def record_failure(self, result: Result) -> None:
        """Mark everything still to be measured as failed."""
        for measurement in self.pending():
            self.record(measurement, result)

    def record_unsupported(self) -> None:
        if all(measurement.unsupported for measurement in self.measurements):
            self.announce()  # no launcher will
        for measurement in self.measurements:
            if measurement.unsupported:
                self.record(measurement, Result(status="unsupported", reason=measurement.unsupported))

    def forget_failures(self) -> None:
        """A run that is being tried again has not failed yet."""
        for measurement in self.pending():
            self.record_path(measurement).unlink(missing_ok=True)

    def set_aside_orphans(self) -> None:
        """Training anew need not repeat lost weights, so what was measured on them must not share the new ones' row."""
        if any(self.folder.glob("*.pt")):
            return
        measured = [
            path
            for path in self.records_folder.glob("*.json")
            if any(record.status == "ok" for record in records.read([path])[0])
        ]
        if measured:
            shelf = self.config.results_dir / "superseded" / f"{self.name}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
            shelf.mkdir(parents=True)
            for path in [*self.records_folder.glob("*.png"), *measured]:
                path.rename(shelf / path.name)
            log.warning("The weights of %s are gone, so it starts again. Its old records are in %s", self.label, shelf)

    def announce(self) -> None:
        """Leave the request in the run's folder, for bench.status and for loading the run later."""
        write_text(self.folder / RUN_FILE, self.model_dump_json())

    def including(self, other: "Run") -> "Run":
        """This run with the measurements of another request for the same weights."""
        measurements = {m.name: m for m in [*other.measurements, *self.measurements]}
        grids = list(dict.fromkeys([*other.grids, *self.grids]))
        return self.model_copy(update={"measurements": list(measurements.values()), "grids": grids})


def announced(results_dir: Path) -> list[Run]:
    """The runs under a results folder, which may have been moved since."""
    runs = []
    for path in sorted(results_dir.glob(f"runs/*/{RUN_FILE}")):
        try:
            run = Run.model_validate_json(path.read_bytes())
        except ValidationError:
            log.warning("Skipping %s, which is damaged or was written by a newer version", path)
            continue
        run.config = run.config.model_copy(update={"results_dir": results_dir})
        runs.append(run)
    return runs
