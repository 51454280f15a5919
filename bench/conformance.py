"""The checks of bench.check, on a distribution whose likelihood is known in every domain."""

import itertools
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench import api, assembly, planning, sweep
from bench.cli import log
from bench.data.dataset import DOMAINS
from bench.errors import UserError
from bench.execution import execute
from bench.interrupts import Stop
from bench.metrics import LIKELIHOODS
from bench.nets.mlp import MLP
from bench.nets.network import CountedNetwork
from bench.ranks import Ranks
from methods.base import Method, Unsupported
from methods.domain import Domain
from methods.noise import Noise

POSITIONS, AGREEMENT = 3, 0.9
SAMPLES, SCORED, CALLS = 2000, 500, 200
RECOVERED = 0.4  # of the distance that independent positions have from the truth
RECIPE = {"net.width": 64, "net.blocks": 2, "net.dropout": 0.0, "train.images": 150_000, "train.batch_size": 250}

Check = tuple[str, bool, str]


class Problem:
    """Three positions that each copy one hidden class with probability 0.9. Continuous data fill a cell uniformly."""

    def __init__(self, domain: str) -> None:
        self.domain, self.classes = domain, 3 if domain in ("categorical", "quantized") else 2
        self.outcomes = np.array(list(itertools.product(range(self.classes), repeat=POSITIONS)))
        agrees = self.outcomes[:, :, None] == np.arange(self.classes)
        self.probabilities = np.where(agrees, AGREEMENT, (1 - AGREEMENT) / (self.classes - 1)).prod(1).mean(1)

    def draw(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Examples, and their true negative log likelihoods."""
        random = np.random.RandomState(seed)
        rows = random.choice(len(self.outcomes), count, p=self.probabilities)
        x, nll = self.outcomes[rows], -np.log(self.probabilities[rows])
        if self.domain in ("interval", "simplex"):
            x, nll = (x + random.rand(*x.shape)).astype(np.float32) / 2, nll - POSITIONS * np.log(2)
        return np.stack([x, 1 - x], -1) if self.domain == "simplex" else x, nll

    def distance(self, x: np.ndarray) -> float:
        """Total variation from the truth, as a share of that of independent positions."""
        if self.domain in ("interval", "simplex"):
            x = (x[..., 0] if self.domain == "simplex" else x) >= 0.5
        index = np.ravel_multi_index(tuple(x.T.astype(int)), (self.classes,) * POSITIONS)
        shares = np.bincount(index, minlength=len(self.outcomes)) / len(x)
        return np.abs(shares - self.probabilities).sum() / np.abs(1 / len(shares) - self.probabilities).sum()


def _attempt(name: str, check: Callable[[], tuple[bool, str]]) -> Check:
    try:
        return name, *check()
    except Exception as error:
        log.error("%s", name, exc_info=True)
        return name, False, f"{type(error).__name__}: {error}"


def _network(method: Method) -> CountedNetwork:
    torch.manual_seed(0)
    model = MLP(method.in_channels, method.out_channels, (POSITIONS,), width=16, blocks=1)
    torch.nn.init.normal_(model.last.weight, std=0.05)
    return CountedNetwork(model, (POSITIONS,))


def _gradients(method: Method, x: torch.Tensor) -> tuple[bool, str]:
    net, u = _network(method), torch.linspace(1e-9, 1 - 1e-9, len(x), dtype=torch.float64)
    loss = method.loss(net, x, u, Noise.seeded(len(x), 0))
    if loss.shape != (len(x),):
        return False, f"the loss has shape {tuple(loss.shape)}; it needs one value for each example"
    gradient = torch.cat([g.flatten() for g in torch.autograd.grad(loss.sum(), list(net.model.parameters()))])  # type: ignore[attr-defined]
    finite = bool(loss.isfinite().all() and gradient.isfinite().all() and gradient.any())
    return finite, f"the loss and its gradient are {'' if finite else 'not all '}finite and informative from u = 0 to 1"


@torch.no_grad()
def _calls(method: Method, x: torch.Tensor) -> tuple[bool, str]:
    for (name, sampler), allowed in itertools.product(method.samplers().items(), (3, 8, 25)):
        net = _network(method)
        values = sampler(net, allowed, Noise.seeded(len(x), 0)).values
        if not 0 < net.calls <= allowed:
            return False, f"{name} made {net.calls} network calls where {allowed} were allowed"
        if values.shape != x.shape or not values.isfinite().all():
            return False, f"{name} must give finite values of shape {tuple(x.shape)}, and gave {tuple(values.shape)}"
    return bool(method.samplers()), f"{', '.join(method.samplers()) or 'no sampler'} within the calls allowed"


def _likelihood(model: api.Model, problem: Problem, metric: str) -> tuple[bool, str]:
    x, truth = problem.draw(SCORED, seed=1)
    gaps = model.score(x, metric) - truth
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() > -3 * error), f"{gaps.mean():.3f} ± {error:.3f} nats above the truth; it may not be below"


def _recovery(model: api.Model, problem: Problem, sampler: str) -> tuple[bool, str]:
    distance = problem.distance(model.sample(SAMPLES, sampler, CALLS))
    return (
        distance < RECOVERED,
        f"{distance:.0%} as far from the truth as independent positions; the limit is {RECOVERED:.0%}",
    )


def _trained_checks(cell: sweep.Cell, problem: Problem, folder: Path) -> Iterator[Check]:
    np.save(folder / "known.npy", problem.draw(20_000, seed=0)[0])
    data = {"dataset": "file", "dataset.path": str(folder / "known.npy"), "dataset.domain": problem.domain}
    overrides = {"method": cell.choices["method"], **cell.values, **data, **RECIPE, "net": "mlp", "metrics": []}
    overrides |= {"results_dir": str(folder), "train.validations": 1}
    (run,) = planning.plan([sweep.Cell(overrides, cell.config_dir, sweep.group_options(cell.config_dir))])
    if not execute(run, Ranks(torch.device("cpu")), Stop()):
        yield "training", False, run.read_records()[0].reason
        return
    model = api.Model(run, "cpu")
    for metric in LIKELIHOODS:
        if not planning.likelihood_obstacle(metric, run.config, model.data, model.method):
            yield _attempt(f"{metric} on {problem.domain} data", partial(_likelihood, model, problem, metric))
    for sampler in model.method.samplers():
        yield _attempt(f"samples of {sampler}", partial(_recovery, model, problem, sampler))


def checks(cell: sweep.Cell) -> Iterator[Check]:
    options = cell.provisional.method
    assembly.import_from(cell.config_dir and cell.config_dir.resolve())
    assembly.method_version(options)
    declared, supported = set(getattr(assembly.target("method", options), "domains", ())), []
    if not declared or declared - set(DOMAINS):
        raise UserError(f"The class needs `domains`, a set of some of: {', '.join(DOMAINS)}.")
    for problem in map(Problem, DOMAINS):
        x = assembly.as_batch(problem.draw(256, seed=0)[0], torch.device("cpu"))
        try:
            method = assembly.build_method(options, Domain.fit(problem.domain, problem.classes, x))
        except Unsupported as reason:
            yield f"{problem.domain} data", True, f"unsupported: {reason}"
            continue
        supported.append(problem)
        yield _attempt(f"gradients on {problem.domain} data", partial(_gradients, method, x))
        yield _attempt(f"calls on {problem.domain} data", partial(_calls, method, x[:5]))
    if not supported:
        yield "support", False, "with these options the method runs on no domain"
        return
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield from _trained_checks(cell, supported[0], Path(folder))
    finally:
        log.setLevel(level)
