"""With an exact denoiser, a bound must be at least the true NLL, and within 0.05 nats of it."""

import math

import pytest
import torch
from scipy import stats

from methods.beta import BetaDiffusion
from methods.domain import Domain
from methods.flow import FlowMethod
from methods.gaussian_vp import GaussianVP
from methods.likelihood import Solver, SolverFailure, flow_terms, push_to_prior, weighted_flow_terms
from methods.logistic_normal import LogisticNormal
from methods.noise import Noise
from methods.reflected import ReflectedDiffusion
from methods.time_proposal import TimeProposal
from methods.variational import bound_terms, integrate
from oracle import CASES, FAMILIES, Problem, exact, mean_and_error

EXACT = Solver(1e-5, exact_trace=True)


def variational(bound, net, x, draws=24):
    proposal = TimeProposal()
    proposal.update(integrate(bound.diffusion, net, x[:200], Noise.seeded(len(x[:200]), 0), proposal, 16)[1])
    return bound_terms(bound, net, x, Noise.seeded(len(x), 1), proposal, draws)


def assert_valid_and_tight(terms, truth):
    gap, error = mean_and_error(sum(terms.values()) - truth)
    assert error < 0.03, "too noisy to tell"
    assert -3 * error - 1e-3 < gap < 0.05 + 3 * error  # 1e-3 allows for the solver


@pytest.mark.parametrize(("family", "problem"), [case for case in CASES if case[0] != "beta"])
def test_variational_bounds(family, problem):
    problem, method, net = exact(family, problem)
    x, truth = problem.draw(3000 if family == "dirichlet" else 6000)
    (bound,) = method.bounds().values()
    assert_valid_and_tight(variational(bound, net, x, 96 if family in ("d3pm", "tau_ldr") else 32), truth)


@pytest.mark.parametrize("problem", ["binary", "17_levels"])
def test_betas_chain_bounds_are_valid_and_marked_loose(problem):
    problem, method, net = exact("beta", problem)
    x, truth = problem.draw(500)
    for bound in method.bounds().values():
        gap, error = mean_and_error(sum(variational(bound, net, x, 8).values()) - truth)
        assert bound.loose and gap > 3 * error


@pytest.mark.parametrize(("family", "problem"), [case for case in CASES if issubclass(FAMILIES[case[0]], FlowMethod)])
def test_ode_bounds(family, problem):
    problem, method, net = exact(family, problem)
    x, truth = problem.draw(40 if (family, problem.classes) == ("dirichlet", 17) else 200)
    assert_valid_and_tight(flow_terms(method, net, x, Noise.seeded(len(x), 1), EXACT), truth)


@pytest.mark.parametrize("dropped", ["prior", "diffusion", "decoder"])
def test_every_term_of_the_variational_bound_is_needed(dropped):
    # A short span of times leaves much of the information to the two ends.
    problem, method, net = exact("gaussian_vp", "binary", t_max=0.4)
    method.clean_time = -0.5
    x, truth = problem.draw(3000)
    terms = variational(method.bounds()["continuous"], net, x)
    gap, error = mean_and_error(sum(terms.values()) - truth)
    assert gap > 0
    gap, error = mean_and_error(sum(terms.values()) - terms[dropped] - truth)
    assert gap < -3 * error


@pytest.mark.parametrize("dropped", ["prior", "divergence", "encoder", "decoder"])
def test_every_term_of_the_ode_bound_is_needed(dropped):
    problem, method, net = exact("gaussian_vp", "binary")
    method.clean_time = -2.0  # early enough for the decoder to matter, late enough for it to be nearly exact
    x, truth = problem.draw(1500)
    terms = flow_terms(method, net, x, Noise.seeded(len(x), 1), Solver(exact_trace=True))
    assert_valid_and_tight(terms, truth)
    with pytest.raises(AssertionError):
        assert_valid_and_tight({name: term for name, term in terms.items() if name != dropped}, truth)


@pytest.mark.parametrize(
    ("family", "classes"),
    [(f, k) for f in FAMILIES for k in (2, 17, 256) if k == 2 or "quantized" in FAMILIES[f].domains],
)
def test_uniform_noise_never_scores_below_log_k(family, classes):
    problem = Problem("binary" if classes == 2 else "quantized", classes, 2, uniform=True)
    method = FAMILIES[family](problem.domain)
    x, _ = problem.draw(50 if classes == 256 and family in ("d3pm", "tau_ldr", "dirichlet") else 400)
    weight = 0.3 * torch.randn(method.in_channels, method.out_channels, generator=torch.Generator().manual_seed(0))

    def net(z, time):  # arbitrary, and it sees both positions
        return (z + z.flip(1)).tanh() @ weight.to(z)

    results = [variational(bound, net, x, 8) for bound in method.bounds().values()]
    if isinstance(method, FlowMethod):
        results.append(flow_terms(method, net, x[:50], Noise.seeded(50, 0), Solver()))
    for terms in results:
        value, error = mean_and_error(sum(terms.values()))
        assert value > 2 * math.log(classes) - 3 * error


def test_the_direct_prediction_is_tight_on_256_levels_of_gaussian_data():
    edges = stats.norm(127.5, 25).cdf(torch.arange(257) - 0.5)
    probabilities = torch.tensor(edges).diff()
    x = torch.multinomial(probabilities, 40_000, True, generator=torch.Generator().manual_seed(0))[:, None]
    method, truth = GaussianVP(Domain.fit("quantized", 256, x)), -probabilities[x[:3000, 0]].log()
    assert not method.posterior_form
    assert_valid_and_tight(variational(method.bounds()["continuous"], lambda z, time: 0 * z, x[:3000], 96), truth)
    assert_valid_and_tight(flow_terms(method, lambda z, time: 0 * z, x[:3000], Noise.seeded(3000, 0), EXACT), truth)


def test_hutchinsons_estimate_has_the_exact_trace_as_its_mean():
    _, method, net = exact("gaussian_vp", "five_classes")
    state = 0.8 * torch.eye(5).double()[None, [1, 1]] + 0.05
    _, trace = push_to_prior(method, net, state, Noise.seeded(1, 0), EXACT)
    _, estimates = push_to_prior(method, net, state.expand(1000, -1, -1), Noise.seeded(1000, 0), Solver(1e-5))
    mean, error = mean_and_error(estimates)
    assert error > 0 and abs(mean - float(trace)) < 3 * error


def test_importance_weighting_tightens_a_loose_bound_but_never_past_the_truth():
    problem, method, net = exact("gaussian_vp", "binary")
    method.clean_time = 0.5  # so noisy that a factorised decoder loses much
    x, truth = problem.draw(600)
    (plain, _), (weighted, error) = (
        mean_and_error(sum(weighted_flow_terms(method, net, x, Noise.seeded(600, 0), Solver(), draws).values()) - truth)
        for draws in (1, 12)
    )
    assert -3 * error < weighted < plain / 2


def test_a_solve_that_fails_raises():
    problem, method, net = exact("gaussian_vp", "binary")
    x, noise = problem.draw(4)[0], Noise.seeded(4, 0)
    with pytest.raises(SolverFailure, match="within 10 network calls"):
        flow_terms(method, net, x, noise, Solver(max_calls=10))
    with pytest.raises(SolverFailure):
        flow_terms(method, lambda z, time: net(z, time) * torch.nan, x, noise, Solver())


def wavy(z, time):
    return 0.3 * (z + z.flip(-1)).sin()


@pytest.mark.parametrize("family", [GaussianVP, LogisticNormal, BetaDiffusion, ReflectedDiffusion])
def test_densities_on_an_interval_integrate_to_one(family):
    data = torch.linspace(0.4, 0.6, 100)[:, None]
    method = family(Domain.fit("interval", 0, data))
    # A model may leave the data's range.
    low, high = {LogisticNormal: (-0.124, 1.124), ReflectedDiffusion: (0, 1)}.get(family, (-0.3, 1.02))
    x = torch.linspace(low, high, 500).double()
    density = (-sum(flow_terms(method, wavy, x[:, None], Noise.seeded(500, 0), EXACT).values())).exp()
    assert float(torch.trapezoid(density, x)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", [GaussianVP, LogisticNormal])
def test_densities_on_the_simplex_integrate_to_one(family):
    data = torch.tensor(stats.dirichlet([20, 20, 20]).rvs(500, random_state=0))[:, None]
    cells = (torch.arange(60).double() + 0.5) / 60
    u, v = torch.cartesian_prod(cells, cells).T
    x = torch.stack([u, (1 - u) * v, (1 - u) * (1 - v)], -1)[:, None]
    terms = flow_terms(family(Domain.fit("simplex", 3, data)), wavy, x, Noise.seeded(len(x), 0), EXACT)
    assert float(((-sum(terms.values())).exp() * (1 - u)).mean()) == pytest.approx(1, abs=0.01)
