"""nll_variational and nll_ode, in nats per example."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch

from bench import devices
from bench.data.dataset import subset
from bench.evaluation.chunks import Arrays, Chunks
from bench.evaluation.distances import standard_error
from bench.evaluation.subject import ODE, VARIATIONAL, Subject
from bench.files import digest
from bench.records import Result
from bench.training.validation import fit_proposal, tightest
from methods.flow import FlowMethod
from methods.likelihood import Solver, SolverFailure, weighted_flow_terms
from methods.time_proposal import TimeProposal
from methods.variational import bound_terms

PILOT_DRAWS = 2048
CHECKED_EXAMPLES = 16  # solved again at a tenth of the tolerance
ALLOWED_SOLVER_ERROR = 0.02  # nats, times the square root of the dimension
TIGHTEST = 2e-6


def _pack(terms: dict[str, torch.Tensor], **extras: Any) -> Arrays:
    packed = {f"term/{name}": term.double().cpu().numpy() for name, term in terms.items()}
    return packed | {name: np.asarray(value) for name, value in extras.items()}


def _summarise(subject: Subject, x: np.ndarray, chunks: Chunks, **details: Any) -> Result:
    parts = list(chunks)
    names = [name for name in parts[0] if name.startswith("term/")]
    terms = {name.removeprefix("term/"): np.concatenate([part[name] for part in parts]) for name in names}
    if subject.data.log_volume:
        terms["jacobian"] += subject.data.log_volume
    nll = np.sum(list(terms.values()), axis=0)
    if not np.isfinite(nll).all():
        raise FloatingPointError(f"the likelihood of {(~np.isfinite(nll)).sum()} examples is not finite")
    result = Result(
        value=nll.mean(),
        stderr=standard_error(nll),
        n=len(nll),
        nfe=round(np.mean([part["calls"] for part in parts])),
        kind="bound" if subject.data.discrete else "density",
        details={"terms": {name: float(term.mean()) for name, term in terms.items()}, **details},
        per_example=nll.round(3).tolist(),
    )
    if subject.data.discrete:
        batches = torch.from_numpy(x).split(chunks.rows)
        independent = torch.cat([subject.method.domain.independent_nll(batch) for batch in batches]).numpy()
        result.baseline, result.baseline_stderr = float(independent.mean()), standard_error(independent)
    return result


def _choose_bound(subject: Subject, budget: int) -> tuple[str, TimeProposal]:
    """The method's tightest bound and a proposal for its times, both from validation data."""
    bounds, net = subject.method.bounds(), subject.network()
    x = subject.batch(subset(subject.data.valid, min(subject.rows, max(1, budget // 32))))
    name = tightest(bounds, net, x, budget, len(x))
    return name, fit_proposal(bounds[name].diffusion, net, x, budget, len(x))


def nll_variational(subject: Subject, x: np.ndarray, draws: int) -> Result:
    choose = cache(lambda: _choose_bound(subject, min(PILOT_DRAWS, len(x) * draws)))
    chunks = Chunks(subject.folder / f"nll_variational-{draws}", len(x), subject.rows)

    def compute(index: int) -> Arrays:
        (name, proposal), net, batch = choose(), subject.network(), subject.batch(x[chunks.span(index)])
        noise = subject.noise(len(batch), VARIATIONAL, index)
        terms = bound_terms(subject.method.bounds()[name], net, batch, noise, proposal, draws)
        return _pack(terms, calls=net.calls, bound=name)

    with devices.true_float32():
        subject.workers.fill(chunks, "nll_variational", compute)
    name = str(chunks.read(0)["bound"])
    result = _summarise(subject, x, chunks, bound=name)
    if subject.method.bounds()[name].loose:
        result.kind = "loose bound"
    return result


def nll_ode(subject: Subject, x: np.ndarray, ode_tolerance: float, importance_samples: int) -> Result:
    method, allowed = subject.method, ALLOWED_SOLVER_ERROR * subject.data.dimensions**0.5
    assert isinstance(method, FlowMethod)
    folder = subject.folder / f"nll_ode-{digest([ode_tolerance, importance_samples])}"

    @lru_cache(maxsize=2)  # with few examples, the check has already made the main solve
    def solve(rows_a_chunk: int, index: int, tolerance: float) -> Arrays:
        rows = x[index * rows_a_chunk :][:rows_a_chunk]
        net, noise = subject.network(), subject.noise(len(rows), ODE, index)
        solver = Solver(tolerance, subject.config.eval.ode_max_calls)
        terms = weighted_flow_terms(method, net, subject.batch(rows), noise, solver, importance_samples)
        return _pack(terms, calls=net.calls, nll=torch.stack(list(terms.values())).sum(0).cpu().numpy())

    def nll(tolerance: float) -> np.ndarray:
        return solve(check.count, 0, tolerance)["nll"]

    def calibrate(index: int) -> Arrays:
        """Tighten the tolerance until a tenth of it no longer changes the result."""
        tolerance = ode_tolerance
        while abs((errors := nll(tolerance) - nll(tolerance / 10)).mean()) > allowed and tolerance > TIGHTEST:
            tolerance /= 10
        if abs(errors.mean()) > 10 * allowed:
            raise SolverFailure(f"the solver's error is {errors.mean():.3g} nats even at a tolerance of {tolerance:g}")
        return {"errors": errors, "tolerance": np.array(tolerance)}

    check = Chunks(folder / "check", min(len(x), CHECKED_EXAMPLES), CHECKED_EXAMPLES)
    chunks = Chunks(folder, len(x), max(1, subject.rows // 2))  # the backward pass needs the memory
    with devices.true_float32():
        checked = subject.workers.fill(check, "nll_ode, solver error", calibrate).read(0)
        tolerance, errors = float(checked["tolerance"]), checked["errors"]
        subject.workers.fill(chunks, "nll_ode", lambda i: solve(min(len(x), chunks.rows), i, tolerance))
    details = {"solver_error": float(errors.mean()), "solver_error_stderr": standard_error(errors)}
    return _summarise(subject, x, chunks, tolerance=tolerance, **details)


def measure(subject: Subject, metric: str, x: np.ndarray, settings: dict[str, Any]) -> Result:
    if metric == "nll_variational":
        return nll_variational(subject, x, settings["draws"])
    return nll_ode(subject, x, settings["ode_tolerance"], settings["importance_samples"])
