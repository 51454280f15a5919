"""Training a run to the end of its budget, from wherever it had got to."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from bench import devices, provenance
from bench.cli import log
from bench.data.dataset import Dataset
from bench.interrupts import Interrupted, Stop
from bench.nets.network import CountedNetwork
from bench.progress import Progress
from bench.ranks import Ranks
from bench.runs import Run
from bench.training import checkpoints
from bench.training.trainer import Trainer
from bench.training.validation import Validation, batch_size
from methods.base import Method

BURST = 20  # steps between reads of the loss, each of which makes the host wait for the device
WARM_UP = 2  # steps after each start that the throughput leaves out


class Diverged(Exception):
    """The loss is not finite. Every rank raises it at the same step."""


@dataclass
class History:
    """What a run has measured about itself so far."""

    seconds: float = 0.0
    steady_seconds: float = 0.0
    steady_images: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)  # images, seconds, validation loss and bound
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    code: list[str] = field(default_factory=list)  # more than one if the code changed on the way

    @property
    def best(self) -> dict[str, float]:
        return min(self.curve, key=lambda point: point["loss"])


class Training:
    def __init__(self, run: Run, data: Dataset, method: Method, ranks: Ranks, stop: Stop) -> None:
        self.run, self.ranks, self.stop, self.train = run, ranks, stop, run.config.train
        self.trainer = Trainer(run.config, data, method, ranks)
        rows = batch_size(data, run.config.runtime.eval_batch)
        self.validation = Validation(method, data, self.train.validation_draws, rows, ranks.device)
        self.averaged_net = CountedNetwork(self.trainer.average, data.shape[:-1], self.trainer.bfloat16)
        count = self.train.validations
        self.validation_steps = {-(-self.train.steps * (index + 1) // count) for index in range(count)}
        self.checkpoints, self.history = checkpoints.Checkpoints(run.folder), History()
        if state := self.checkpoints.resume():
            self.trainer.load_state_dict(state["trainer"])
            self.history = History(**state["history"])
            log.info("Resuming at %s of %s images", f"{self.trainer.images_seen:,}", f"{self.train.images:,}")
        self.history.code = list(dict.fromkeys([*self.history.code, provenance.software()["code"]]))

    def _burst(self, steps: int, steady: bool) -> tuple[float, bool]:
        """Take up to `steps` steps. Returns their mean loss, and whether a signal cut them short."""
        losses: list[torch.Tensor] = []
        started, stopping = time.perf_counter(), False
        while len(losses) < steps and not stopping:
            losses.append(self.trainer.step())
            stopping = self.ranks.any(self.stop.requested)
            if self.trainer.steps_done in self.validation_steps:
                break
        loss = float(torch.stack(losses).mean())
        elapsed = time.perf_counter() - started
        self._require_finite(loss + float(self.trainer.optimizer.usual_norm), "loss or its gradient")
        self.history.seconds += elapsed
        if steady:
            self.history.steady_seconds += elapsed
            self.history.steady_images += len(losses) * self.train.batch_size
        return loss, stopping

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            raise Diverged(f"non-finite {what} by step {self.trainer.steps_done}. Lower train.lr and train.muon_lr")

    def _validate(self) -> float:
        loss = self.validation.loss(self.averaged_net)
        self._require_finite(loss, "validation loss")
        point = {"images": self.trainer.images_seen, "seconds": round(self.history.seconds, 2), "loss": loss}
        if (nll := self.validation.nll(self.averaged_net)) is not None and math.isfinite(nll):
            point["nll"] = round(nll, 3)
        self.history.curve.append(point)
        if self.history.best is point:
            weights = self.trainer.average.state_dict()
            self.history.best_weights = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
        return loss

    def _save(self) -> None:
        if self.ranks.leader:
            state = {"trainer": self.trainer.state_dict(), "history": vars(self.history)}
            self.checkpoints.save(self.trainer.steps_done, state)

    def _loop(self, progress: Progress, curves: SummaryWriter | None) -> None:
        saved, steady = time.monotonic(), False
        while self.trainer.steps_done < self.train.steps:
            loss, stopping = self._burst(BURST if steady else WARM_UP, steady)
            steady, scalars = True, {"loss/train": loss}
            if self.trainer.steps_done in self.validation_steps:
                scalars["loss/validation"] = self._validate()
                if progress.bar.disable:  # a log file gets lines where a terminal gets a bar
                    log.info("  %d images, validation loss %.4g", self.trainer.images_seen, scalars["loss/validation"])
            if stopping or time.monotonic() - saved >= self.run.config.runtime.checkpoint_seconds:
                self._save()
                saved = time.monotonic()
            if stopping:
                self.ranks.gather(None)  # no rank may exit before the leader has saved
                raise Interrupted
            progress.set(self.trainer.steps_done)
            for name, value in scalars.items() if curves else ():
                curves.add_scalar(name, value, self.trainer.images_seen)  # type: ignore[union-attr]

    def summary(self) -> dict[str, Any]:
        history = self.history
        images, seconds = history.steady_images, history.steady_seconds
        return {
            "images_seen": self.trainer.images_seen,
            "train_seconds": round(history.seconds, 2),
            "parameters": sum(weight.numel() for weight in self.trainer.optimizer.weights),
            "images_per_s": images / seconds if images else self.trainer.images_seen / history.seconds,
            "chosen_at_images": history.best["images"],
            "curve": history.curve,
            "code": history.code,
            "device": f"{self.ranks.size} x {devices.describe(self.ranks.device)}",
            "precision": "bfloat16" if self.trainer.bfloat16 else "float32",
        }

    def finish(self) -> dict[str, Any]:
        """Train what is left, and store the averaged weights that were best on validation data."""
        folder = self.run.folder if self.ranks.leader else None
        curves = SummaryWriter(str(folder / "tensorboard"), purge_step=self.trainer.images_seen + 1) if folder else None
        try:
            with Progress(folder, "training", self.trainer.steps_done, self.train.steps, "step") as progress:
                self._loop(progress, curves)
        finally:
            if curves:
                curves.close()
        self._save()
        result = {"weights": self.history.best_weights, "summary": self.summary()}
        if self.ranks.leader:
            checkpoints.save(self.run.weights_path, result)
        return result
