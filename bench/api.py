"""Using a finished run from Python.

from bench.api import load

model = load("logistic_normal")       # a method's name, a run's id, or a folder name under results/runs
samples = model.sample(100)           # in the data's own shape, units and alphabet
nats = model.score(samples)           # one negative log likelihood for each example
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench import devices, runs
from bench.config import Eval
from bench.data import conversion, export, loading, user
from bench.data.raw import Raw
from bench.errors import UserError, unknown
from bench.evaluation import likelihoods, sampling
from bench.execution import Execution
from bench.interrupts import Stop
from bench.metrics import LIKELIHOODS
from bench.planning import likelihood_obstacle
from bench.ranks import Ranks
from bench.runs import Run
from bench.training import checkpoints

MOST_ROUNDS = 100  # times the requested samples that may be drawn to replace those without a name


class Model:
    """A run's chosen weights, with its `method`, its `network` and its `data`."""

    def __init__(self, run: Run, device: str = "auto") -> None:
        if checkpoints.load(run.weights_path) is None:
            raise UserError(f"{run.name} has no usable weights. Run its command again to finish it.")
        self.run = run
        self._subject = Execution(run, Ranks(devices.choose(device)), Stop(), download=True).subject
        self._subject = replace(self._subject, workers=replace(self._subject.workers, progress_folder=None))
        self.method, self.network, self.data = self._subject.method, self._subject.model, self._subject.data

    def _draw(self, count: int, sampler: str | None, nfe: int | None, seed: int) -> np.ndarray:
        sampler, calls = sampler or next(iter(self.method.samplers())), nfe or self.run.config.nfe
        if sampler not in self.method.samplers():
            raise unknown("sampler", sampler, self.method.samplers())
        if count < 1 or calls < 3 or seed < 0:
            raise UserError("Ask for at least one sample and three network calls, with a seed of 0 or more.")
        subject = replace(self._subject, config=self.run.config.model_copy(update={"seed": seed}))
        parts, missing = [], count
        for chunk in range(MOST_ROUNDS * -(-count // subject.rows)):
            x = sampling.draw(subject, sampler, calls, min(missing, subject.rows), chunk)["x"]
            parts.append(x[conversion.nameable(self.data, x)])
            if not (missing := missing - len(parts[-1])):
                return np.concatenate(parts)
        raise UserError("Nearly every sample holds a category that its column lacks. Train for longer.")

    def sample(self, count: int, sampler: str | None = None, nfe: int | None = None, seed: int = 0) -> np.ndarray:
        """Samples as the training data were given. A table's columns are in the order of `data.units.columns`."""
        return conversion.decode(self.data, self._draw(count, sampler, nfe, seed))

    def write_samples(
        self, path: str | Path, count: int, sampler: str | None = None, nfe: int | None = None, seed: int = 0
    ) -> None:
        """To .npz, .csv or .fasta, or as PNGs in a folder. Nothing is overwritten."""
        export.check(self.data, Path(path))
        export.write(self.data, self._draw(count, sampler, nfe, seed), Path(path))

    def _encode(self, examples: Any) -> np.ndarray:
        data = self.data
        if isinstance(examples, str | Path):
            keys = {key: value for key, value in self.run.config.dataset.items() if key in user.Options.model_fields}
            raw = user.read(Path(examples), user.Options(**keys))
        else:
            columns = tuple(map(str, examples.columns)) if isinstance(examples, pd.DataFrame) else ()
            values = np.asarray(examples)
            if values.dtype.kind == "U" and values.ndim == 1 and data.layout == "sequence":
                values = values.view("U1").reshape(len(values), -1)
            raw = Raw("The examples", values, columns=columns)
        raw = user.aligned(raw, data.units.columns, data.user_shape)
        if not data.units.alphabets and raw.textual:
            raw = replace(raw, values=raw.values.astype(np.float64))
        return conversion.encode(raw, data.domain, data.classes, data.units)

    def score(self, examples: Any, metric: str | None = None, **settings: Any) -> np.ndarray:
        """The negative log likelihood, in nats, of each example in an array, a DataFrame or a file.

        `metric` defaults to the ODE where the method has one. `settings` are keys of `eval`, such as `draws`. Each
        value is one random estimate: their mean is a bound, though a single value may fall below the truth.
        """
        config = self.run.config
        config = config.model_copy(update={"eval": Eval(**config.eval.model_dump() | settings)})
        obstacles = {name: likelihood_obstacle(name, config, self.data, self.method) for name in LIKELIHOODS}
        metric = metric or ("nll_variational" if obstacles["nll_ode"] else "nll_ode")
        if metric not in obstacles:
            raise unknown("metric", metric, obstacles)
        if obstacles[metric]:
            raise UserError(f"There is no {metric} here: {obstacles[metric]}.")
        with tempfile.TemporaryDirectory() as folder:
            subject = replace(self._subject, config=config, folder=Path(folder))
            return np.array(
                likelihoods.measure(subject, metric, self._encode(examples), config.eval.model_dump()).per_example
            )


def load(
    name: str = "", results_dir: str | Path = "results", device: str = "auto", data_path: str | Path | None = None
) -> Model:
    """The one trained run that `name` picks. Give `data_path` if the training file has moved."""
    trained = [run for run in runs.announced(Path(results_dir).expanduser()) if run.weights_path.exists()]
    matches = [run for run in trained if name in ("", run.name, run.config.method_name) or run.id.startswith(name)]
    if len(matches) != 1:
        listing = "".join(f"\n  {run.name}: {run.label}, budget {run.config.budget}" for run in matches or trained)
        problem = "Several runs match" if matches else "No trained run matches"
        raise UserError(
            f"{problem} {name!r} in {results_dir}. " + (f"Name one of:{listing}" if listing else "Train one.")
        )
    (run,) = matches
    if data_path is not None:
        dataset = loading.with_absolute_paths(run.config.dataset | {"path": str(data_path)})
        run.config = run.config.model_copy(update={"dataset": dataset})
    return Model(run, device)
