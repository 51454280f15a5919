"""The probability-flow likelihood, once for every method that has a flow."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torchdiffeq import odeint

from methods.base import Network, Unsupported, total
from methods.flow import FlowMethod
from methods.noise import Noise
from methods.posterior import times

EXACT_TRACE_UP_TO = 8  # state dimensions; each costs a backward pass
WEIGHTED_UP_TO = 1024


class SolverFailure(Exception):
    """The ODE could not be solved to the tolerance."""


@dataclass(frozen=True)
class Solver:
    """Dormand–Prince 5(4) with equal relative and absolute tolerance."""

    tolerance: float = 1e-4
    max_calls: int = 5000
    exact_trace: bool = False


def _divergence(velocity: Tensor, state: Tensor, probe: Tensor | None) -> Tensor:
    """tr(∂velocity/∂state) (B,): vᵀJv for a Rademacher probe v (Skilling 1989, Hutchinson 1990), or else exact."""
    if probe is not None:
        return total(probe * torch.autograd.grad(velocity, state, probe)[0])
    columns = velocity.flatten(1).sum(0)
    diagonal = [torch.autograd.grad(v, state, retain_graph=True)[0].flatten(1)[:, i] for i, v in enumerate(columns)]
    return torch.stack(diagonal).sum(0)


def push_to_prior(
    method: FlowMethod, net: Network, state: Tensor, noise: Noise, solver: Solver
) -> tuple[Tensor, Tensor]:
    """Follow the flow from the clean end to the noisy one. Returns the final state, and ∫ div velocity (B,)."""
    dimensions, calls = state[0].numel(), 0
    # One probe serves the whole solve: a fresh one at each step would look like error to the step control.
    probe = None if solver.exact_trace or dimensions <= EXACT_TRACE_UP_TO else noise.signs(state)

    def dynamics(time: Tensor, joint: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        nonlocal calls
        calls += 1
        if calls > solver.max_calls:
            raise SolverFailure(f"no solution within {solver.max_calls} network calls")
        with torch.enable_grad():
            point = method.chart.to_state(joint[0], float(time)).detach().requires_grad_()
            velocity = method.velocity(net, point, time.detach().expand(len(point)))
            divergence = _divergence(velocity, point, probe)
        return method.chart.velocity(point.detach(), velocity.detach()), divergence / dimensions

    span = state.new_tensor([method.clean_time, method.noisy_time])
    # Little moves at the clean end, where an unbounded step could grow until it jumped over all that does.
    options = {"first_step": 0.05, "max_step": method.span / 5, "step_t": span[1:]}
    start = (method.chart.from_state(state, method.clean_time), state.new_zeros(len(state)))
    try:
        states, integrals = odeint(dynamics, start, span, rtol=solver.tolerance, atol=solver.tolerance, options=options)
    except AssertionError as error:  # how torchdiffeq reports a vanishing step or a non-finite state
        raise SolverFailure(str(error).split(":")[0]) from error
    return method.chart.to_state(states[-1], method.noisy_time), integrals[-1] * dimensions


@torch.no_grad()
def flow_terms(method: FlowMethod, net: Network, x: Tensor, noise: Noise, solver: Solver) -> dict[str, Tensor]:
    """Terms (B,) in nats that add up to one draw of the negative log likelihood.

    Discrete data get a bound, with z ~ q(z | x):  −log P(x) ≤ E[−log p(z) − log p(x | z) + log q(z | x)].
    Continuous data get the density −log p(z(x)) − log |dz/dx|. In both, log p(z) = log prior(z_1) + ∫ div.
    """
    if method.domain.discrete:
        time = times(method.clean_time, x)
        state = method.diffuse(x, time, noise)
        ends = {"encoder": method.forward_log_density(state, x, time), "decoder": method.decoder_nll(net, x, state)}
    else:
        state, log_jacobian = method.embed(x)
        ends = {"jacobian": -log_jacobian}
    final, divergence = push_to_prior(method, net, state, noise, solver)
    terms = {"prior": -method.prior_log_density(final), "divergence": -divergence, **ends}
    if not all(term.isfinite().all() for term in terms.values()):
        raise SolverFailure("a term is not finite")
    return terms


def weighted_flow_terms(
    method: FlowMethod, net: Network, x: Tensor, noise: Noise, solver: Solver, draws: int
) -> dict[str, Tensor]:
    """`flow_terms` averaged over `draws` encodings, and the (negative) gain of weighting them (Burda et al. 2016).

    The trace is then exact: noise inside the log-mean-exp would make the likelihood look better than it is.
    """
    if draws == 1 or not method.domain.discrete:
        return flow_terms(method, net, x, noise, solver)
    dimensions = method.sample_prior(noise)[0].numel()
    if dimensions > WEIGHTED_UP_TO:
        raise Unsupported(f"importance weighting needs an exact trace: at most {WEIGHTED_UP_TO} dimensions")
    exact = Solver(solver.tolerance, solver.max_calls, exact_trace=True)
    solves = [flow_terms(method, net, x, noise, exact) for _ in range(draws)]
    terms = {name: torch.stack([solve[name] for solve in solves]) for name in solves[0]}
    nll = torch.stack(list(terms.values())).sum(0)
    gain = math.log(draws) - (-nll).logsumexp(0) - nll.mean(0)
    return {**{name: term.mean(0) for name, term in terms.items()}, "weighting": gain}
