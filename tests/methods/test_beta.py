import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from torch.distributions import Beta, kl_divergence

from methods import logit_beta
from methods.beta import T_MIN, BetaDiffusion
from methods.domain import Domain
from methods.noise import Noise
from methods.posterior import times
from methods.schedule import scalar

BIT = Domain.fit("binary", 2, torch.tensor([[0], [1]]))
INTERVAL = Domain.fit("interval", 0, torch.linspace(0, 1, 11)[:, None])


def silent(x, time):
    return x.new_zeros(*x.shape[:2], 1)


@pytest.mark.parametrize(
    ("t", "mean", "scale"), [(0, 1.582056, 0.813049), (0.5, -1.784358, 0.148406), (1, -66.56608, 58.00731)]
)
def test_input_standardisation_matches_the_published_code(t, mean, scale):
    method = BetaDiffusion(BIT)
    moments = method.logit_moments(method.time_at(scalar(t))[None])
    assert [float(moment) for moment in moments] == pytest.approx([mean, scale], rel=2e-6)


@pytest.mark.parametrize(
    ("logit", "a", "tau"),
    [(-1.5, 1800, 0.0006740538), (-7, 8, 0.11962339), (-40, 0.02, 1512.2461), (-9, 0.02, 26.591122)],
)
def test_transport_vectors(logit, a, tau):
    assert float(logit_beta.transport(scalar(logit), scalar(a), 1e4)) == pytest.approx(tau, rel=1e-7)


@given(st.floats(-1, 3.99), st.floats(0.001, 0.999))
def test_transport_is_the_slope_of_a_quantile(log_a, quantile):
    a, h = 10**log_a, 1e-5
    at = [special.logit(stats.beta.ppf(quantile, s, 1e4 - s)) for s in (a * (1 - h), a, a * (1 + h))]
    slope = (at[2] - at[0]) / (2 * a * h)
    assert float(logit_beta.transport(scalar(at[1]), scalar(a), 1e4)) == pytest.approx(slope, rel=1e-4)


@given(*[st.floats(0.01, 1e4)] * 4)
def test_kl_agrees_with_torch(a, b, c, d):
    a, b, c, d = map(scalar, (a, b, c, d))
    assert float(logit_beta.kl(a, b, c, d)) == pytest.approx(float(kl_divergence(Beta(a, b), Beta(c, d))), abs=1e-7)


@pytest.mark.parametrize(("t", "s"), [(0.5, 0.3), (0.8, 0.76), (1.0, 0.95)])
def test_a_reverse_step_lands_on_the_forward_marginal(t, s):
    method, x, noise = BetaDiffusion(BIT), torch.ones(20_000, 1, dtype=torch.long), Noise.seeded(20_000, 0)
    time_t, time_s = (times(float(method.time_at(scalar(each))), x) for each in (t, s))
    step = logit_beta.sample(*method._conditional(method.rescale(x), time_t, time_s), noise)
    z = logit_beta.add(method.diffuse(x, time_t, noise), step).sigmoid().flatten()
    a = 1e4 * special.expit(10 - 23 * s) * 0.99
    assert stats.kstest(z, stats.beta(a, 1e4 - a).cdf).pvalue > 0.001


@pytest.mark.parametrize("objective", ["klub", "elbo"])
@pytest.mark.parametrize("t", [0.2, 0.5, 0.9])
def test_the_loss_is_accurate_for_a_small_error_of_a_float32_network(objective, t):
    method = BetaDiffusion(INTERVAL, objective, standardize=False)
    output = torch.tensor(0.03)
    u = scalar((t - T_MIN) / (1 - T_MIN))[None]
    loss = method.loss(lambda z, time: output.to(z).expand_as(z), torch.tensor([[0.5]]), u, Noise.seeded(1, 0))
    alpha_t, alpha_s = special.expit([10 - 23 * t, 10 - 23 * 0.95 * t])
    pair = [0.6 + 0.39 * float(output.double().sigmoid()), 0.6 + 0.39 * 0.5][:: 1 if objective == "klub" else -1]
    conditional = [Beta(scalar(1e4 * (alpha_s - alpha_t) * x), scalar(1e4 * (1 - alpha_s * x))) for x in pair]
    marginal = [Beta(scalar(1e4 * alpha_t * x), scalar(1e4 * (1 - alpha_t * x))) for x in pair]
    assert float(loss) == pytest.approx(
        float(0.99 * kl_divergence(*conditional) + 0.01 * kl_divergence(*marginal)), rel=1e-4
    )


def test_only_klub_is_least_at_the_posterior_mean():
    def slope(objective):
        method = BetaDiffusion(INTERVAL, objective, standardize=False)
        output = torch.zeros((), dtype=torch.float64, requires_grad=True)  # x̂ is the middle of the range
        x, u = torch.tensor([[0.0], [1.0]]), scalar(0.9).expand(2)
        method.loss(lambda z, time: output.expand_as(z), x, u, Noise.seeded(2, 0)).sum().backward()
        return abs(float(output.grad))

    assert slope("klub") < 1e-9 < 1e-3 < slope("elbo")


@pytest.mark.parametrize(("steps", "expected"), [(10, 2.68), (30, 1.25), (100, 1.52), (300, 3.12), (1000, 9.16)])
def test_the_chain_bound_on_a_fair_bit(steps, expected):
    method, count = BetaDiffusion(BIT), 200_000
    method.t_clean, method.standardize = 0.0, False
    u = (torch.arange(count, dtype=torch.float64) + 0.5) / count
    terms = method.chain_term(steps, silent, torch.arange(count)[:, None] % 2, u, Noise.seeded(count, 0))
    # The expected values are means of 4000 draws a step, so they carry more noise than these.
    error = float(terms.std()) * math.sqrt(1 / count + 1 / (4000 * steps))
    assert abs(float(terms.mean()) - expected) < 3 * error + 0.005


def test_both_published_time_grids():
    method = BetaDiffusion(BIT)
    geometric, uniform = (torch.tensor(method.chain_grid(n), dtype=torch.float64).neg().exp() for n in (350, 351))
    assert geometric.tolist() == pytest.approx([special.expit(-13) ** (1 - j / 350) for j in range(351)])
    t = [1 - j * (1 - 1e-5) / 350 for j in range(351)] + [0]
    assert uniform.tolist() == pytest.approx([special.expit(10 - 23 * each) for each in t])


def test_the_logit_density_integrates_to_one():
    mass, _ = integrate.quad(lambda y: float(logit_beta.log_density(scalar(y), scalar(8.0), 1e4).exp()), -15, -3)
    assert mass == pytest.approx(1, abs=1e-8)
