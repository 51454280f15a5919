"""Carrying out a run: take its lock, train what is left, and measure what is missing."""

import hashlib
import logging
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from filelock import FileLock, Timeout

from bench import assembly, devices, provenance
from bench.cli import log
from bench.data import loading
from bench.data.dataset import subset
from bench.errors import UserError
from bench.evaluation import likelihoods, pictures, sampling
from bench.evaluation.chunks import Workers
from bench.evaluation.example_sets import ExampleSet, Features, first_rows
from bench.evaluation.quality import Quality
from bench.evaluation.subject import Subject
from bench.files import PARTIAL
from bench.interrupts import Interrupted, Stop
from bench.metrics import LIKELIHOODS, THROUGHPUT
from bench.ranks import Ranks
from bench.records import Result
from bench.runs import LOCK_FILE, LOG_FILE, Measurement, Run
from bench.training import checkpoints
from bench.training.loop import Diverged, Training


def _failure(error: Exception) -> Result:
    """A failed result. Records are shared, so the folders in its paths are cut."""
    log.error("Failed: %s", error, exc_info=not isinstance(error, UserError | Diverged))
    texts = f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
    reason, trace = (re.sub(r"(?<![\w:/.])/(?:[^/\n\"']+/)+", "", text) for text in texts)
    return Result(status="failed", reason=reason, details={"traceback": trace})


@contextmanager
def _exclusive(run: Run, ranks: Ranks, stop: Stop) -> Iterator[None]:
    """Hold the run's lock, which the system frees however the holder ends, and copy the log to the run's folder."""
    run.folder.mkdir(parents=True, exist_ok=True)
    lock, announced = FileLock(run.folder / LOCK_FILE), False

    def acquired() -> bool:
        try:
            return bool(ranks.leader and lock.acquire(timeout=1))
        except Timeout:
            return False

    while True:
        if ranks.any(stop.requested):
            raise Interrupted
        if ranks.any(acquired()):
            break
        if not announced:
            log.info("Waiting for another process that is working on %s", run.label)
            announced = True
    with ExitStack() as stack:
        if ranks.leader:
            stack.callback(lock.release)
            for leftover in run.folder.glob(f".*.pt{PARTIAL}"):  # from a process that was killed while saving
                leftover.unlink()
            handler = logging.FileHandler(run.folder / LOG_FILE, encoding="utf-8")
            log.addHandler(handler)
            stack.callback(handler.close)
            stack.callback(log.removeHandler, handler)
        yield


class Execution:
    def __init__(self, run: Run, ranks: Ranks, stop: Stop, download: bool) -> None:
        self.run, self.ranks, self.stop, self.config = run, ranks, stop, run.config
        self.cache = run.config.cache(download)
        assembly.import_from(run.config_dir)
        self.data = loading.load(self.config.dataset, self.cache)
        if self.data.fingerprint != run.data.fingerprint:
            raise UserError(f"The data of {run.dataset} have changed since this run was started. Start it again.")
        if assembly.method_version(self.config.method) != run.identity.method_version:
            raise UserError(
                f"The code of {self.config.method_name} has changed since this run was started. Start it again."
            )
        self.method = assembly.build_method(self.config.method, assembly.fit_domain(self.data)).to(ranks.device)

    @cached_property
    def trained(self) -> dict[str, Any]:
        """The chosen weights and the summary of training, which happens now if it has not yet."""
        stored = checkpoints.load(self.run.weights_path)
        if not self.ranks.any(stored is None) and stored is not None:
            return stored
        log.info("Training %s", self.run.label)
        result = Training(self.run, self.data, self.method, self.ranks, self.stop).finish()
        return self.ranks.share(result)  # every rank evaluates the leader's choice of checkpoint

    @cached_property
    def subject(self) -> Subject:
        weights = self.trained["weights"]
        model = assembly.build_model(self.config, self.data.shape, self.method)
        model.load_state_dict(weights)
        content = hashlib.sha256(b"".join(weight.numpy().tobytes() for weight in weights.values())).hexdigest()
        workers = Workers(self.ranks, self.stop, self.run.folder if self.ranks.leader else None)
        folder = self.run.folder / f"evaluation-{content[:12]}"
        return Subject(
            self.config, self.data, self.method, model.to(self.ranks.device).requires_grad_(False), workers, folder
        )

    @cached_property
    def quality(self) -> Quality:
        return Quality(Features(self.data, self.cache, self.subject.workers))

    def _result(self, measurement: Measurement) -> Result:
        summary, settings = self.trained["summary"], measurement.settings
        if measurement.metric == THROUGHPUT:
            return Result(value=summary["images_per_s"], details={"curve": summary["curve"]})
        if measurement.metric in LIKELIHOODS:
            x = subset(self.data.test, settings.get("examples") or settings["ode_examples"])
            return likelihoods.measure(self.subject, measurement.metric, x, settings)
        samples = sampling.samples(self.subject, measurement.sampler, settings["nfe"], settings["samples"])
        return self.quality.measure(measurement.metric, settings, samples)

    def _provenance(self) -> dict[str, Any]:
        summary = self.trained["summary"]
        return {
            **provenance.software(),
            "device": devices.describe(self.ranks.device),
            "training": {key: summary[key] for key in ("device", "precision", "code", "chosen_at_images")},
            "weights": "the average with the lowest validation loss",
            "dataset": loading.with_base_names(self.config.dataset),
            "runtime": self.config.runtime.model_dump(),
        }

    def measure(self, measurement: Measurement) -> bool:
        """One metric's failure leaves the others to go on."""
        summary, started = self.trained["summary"], time.perf_counter()
        try:
            result = self._result(measurement)
            result.details["seconds"] = round(time.perf_counter() - started, 2)
            log.info("  %s = %.4g", measurement.metric, result.value)
        except Exception as error:
            result = _failure(error)
        if self.ranks.leader:
            cost = {key: summary[key] for key in ("images_seen", "train_seconds", "parameters")}
            self.run.record(measurement, result, provenance=self._provenance(), **cost)
        return result.status == "ok"

    def save_grid(self, sampler: str, calls: int) -> None:
        scored = [m.settings for m in self.run.measurements if m.sampler == sampler and not m.unsupported]
        count = next((s["samples"] for s in scored if s["nfe"] == calls), pictures.GRID_SAMPLES)
        samples = ExampleSet.generated(sampling.samples(self.subject, sampler, calls, count))
        if self.ranks.leader:
            pictures.save_forward_process(self.subject, self.run.forward_path)
            pictures.save_grid(
                self.data, first_rows(samples, pictures.GRID_SAMPLES), self.run.grid_path(sampler, calls)
            )


def execute(run: Run, ranks: Ranks, stop: Stop, *, train_only: bool = False, download: bool = True) -> bool:
    """Whether all went well. A failure is recorded and logged, and an interruption is raised."""
    with _exclusive(run, ranks, stop):
        if ranks.leader and not run.finished:
            run.set_aside_orphans()
        training = [] if run.trained else [Measurement(metric=THROUGHPUT)]
        pending, grids = ranks.share((training, []) if train_only else (run.pending(), run.pending_grids()))
        if not pending and not grids:
            return True
        try:
            if ranks.leader:
                run.forget_failures()
                run.announce()
            execution = Execution(run, ranks, stop, download)
            outcomes = [execution.measure(measurement) for measurement in pending]
            for grid in grids:
                execution.save_grid(*grid)
        except Exception as error:
            failure = _failure(error)
            if ranks.leader or not isinstance(error, Diverged):
                with suppress(OSError):  # on a full disk the log is all that can tell
                    run.record_failure(failure)
            if ranks.size > 1 and not isinstance(error, Diverged):
                raise  # the other ranks may be waiting for this one, and only ending the job frees them
            return False
        return all(outcomes)
