"""What is particular to each of the other methods. Their bounds and samplers are tested with everyone's."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, linalg, stats

from methods import cir_simplex, d3pm, reflected, tau_ldr
from methods.chains import Dense, Mixing, discretised_logistic
from methods.domain import Domain
from methods.edm import EDM
from methods.jump import Jump
from methods.logistic_normal import LogisticNormal
from methods.noise import Noise
from methods.posterior import cross_entropy
from methods.schedule import scalar
from oracle import exact, mean_and_error

BYTES = Domain.fit("quantized", 256, torch.arange(256)[:, None])


@pytest.mark.parametrize(
    ("method", "reach"), [(EDM(BYTES), 1), (LogisticNormal(BYTES, prediction="edm", weighting="edm"), math.log(9))]
)
def test_edms_preconditioning_and_loss_are_the_published_ones(method, reach):
    x, u, seen = torch.tensor([[200]]), scalar(0.8)[None], []
    loss = method.loss(lambda y, time: seen.append(y) or 0 * y + 0.3, x, u, Noise.seeded(1, 0))
    sigma, z_0 = math.exp(-1.2 + 1.2 * stats.norm.ppf(0.8)), float(method.coordinates.encode(x)) / reach
    y, spread = z_0 + sigma * float(Noise.seeded(1, 0).normal(torch.empty(1, 1, 1))), math.hypot(sigma, 0.5)
    estimate = 0.25 / spread**2 * y + 0.5 * sigma / spread * 0.3
    assert float(seen[0]) == pytest.approx(y / spread, rel=1e-5)
    assert float(loss) == pytest.approx((spread / (0.5 * sigma)) ** 2 * (estimate - z_0) ** 2, rel=1e-4)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.15, 3))
def test_the_reflected_kernel_is_the_sum_over_all_mirror_images(z, x, sigma):
    point, shifts = scalar(z).requires_grad_(), 2 * torch.arange(-20, 21)
    truth = (
        torch.distributions.Normal(torch.cat([shifts + scalar(x), shifts - scalar(x)]), sigma)
        .log_prob(point)
        .logsumexp(0)
    )
    log_density, score = reflected.kernel(scalar(z).reshape(1, 1, 1), scalar(x)[None], scalar(sigma)[None])
    assert float(log_density) == pytest.approx(float(truth.detach()), abs=1e-6)
    assert float(score) == pytest.approx(float(torch.autograd.grad(truth, point)[0]), abs=1e-5)


def test_the_cir_test_vector():
    c = 1 / (1 - math.exp(-0.5))
    log_r, slope = cir_simplex.log_ratio(scalar(c * 0.8).log()[None], scalar(math.expm1(0.5)).log()[None])
    assert math.log(c) - c * 0.8 + float(log_r) == pytest.approx(-0.6091220287, abs=1e-9)
    assert c * (float(slope) - 1) == pytest.approx(-0.6755346463, abs=1e-9)


def test_the_gaussian_kernel_of_d3pm():
    beta, offsets = 1e-4 + 0.0199 * 499 / 999, np.arange(-16, 17)
    expected = (
        np.exp(-4 * linalg.toeplitz(np.arange(17)) ** 2 / 16**2 / beta) / np.exp(-4 * offsets**2 / 16**2 / beta).sum()
    )
    expected += np.diag(1 - expected.sum(1))
    np.testing.assert_allclose(d3pm.gaussian_steps(scalar(500.0)[None], 17)[0], expected, atol=1e-15)


@pytest.mark.parametrize("kernel", ["uniform", "gaussian"])
def test_chains_compose_and_match_the_matrix_exponential(kernel):
    domain, x = Domain.fit("quantized", 32, torch.arange(32)[:, None]), torch.arange(32)[None]
    steps, time = d3pm.D3PM(domain, kernel), scalar(300.0)[None]
    torch.testing.assert_close(
        steps.between(time, 40).push(steps.transition(time).row(x)), steps.transition(time + 40).row(x)
    )
    jumps = tau_ldr.TauLDR(domain, kernel)
    rates = jumps._rates(x, into=False)[0].double()
    expected = linalg.expm(7 * (rates - rates.sum(1).diag()).numpy())
    np.testing.assert_allclose(jumps.transition(scalar(7.0).log()[None]).row(x)[0], expected, atol=1e-6)
    np.testing.assert_allclose(jumps.stationary.numpy() @ expected, jumps.stationary, rtol=1e-5)


def test_mixing_is_its_dense_matrix():
    mixing, x, p = Mixing(torch.tensor([0.3]), 4), torch.tensor([[2, 0]]), torch.tensor([[[0.1, 0.2, 0.3, 0.4]]])
    dense = Dense(0.7 * torch.eye(4)[None] + 0.3 / 4)
    torch.testing.assert_close(
        [mixing.row(x), mixing.column(x), mixing.push(p)], [dense.row(x), dense.column(x), dense.push(p)]
    )


def test_the_logistic_head_is_a_truncated_discretised_logistic():
    mass = np.diff(stats.logistic(0.3, 0.2).cdf(np.linspace(-1 - 1 / 16, 1 + 1 / 16, 18)))
    head = discretised_logistic(torch.tensor([0.3]), torch.tensor([0.2]).log(), 17)
    np.testing.assert_allclose(head.softmax(-1), mass / mass.sum(), rtol=1e-5)


def test_the_masked_bound_is_the_continuous_time_one():
    problem, method, _ = exact("masked", "binary")
    method.observe = lambda state, time: (state, time)

    def net(state, time):  # imperfect, so that the bound is not simply the entropy
        return torch.stack([0 * state, state.roll(1, 1) - state.sum(1, keepdim=True) / 4], -1)

    x, noise = problem.draw(100_000)[0], Noise.seeded(100_000, 0)
    t = noise.uniform(noise.empty(dtype=torch.float64))
    state = x.masked_fill(noise.uniform(x.double()) < t[:, None], method.mask)
    gap, error = mean_and_error(
        method.loss(net, x, t, noise) - cross_entropy(method.class_logits(net, state, t), x) / t
    )
    assert abs(gap) < 3 * error < 0.1


def test_the_jump_bound_of_a_biased_bit_integrates_to_its_entropy(monkeypatch):
    method = Jump(Domain.fit("binary", 2, (torch.arange(1_000_000) < 300_000).long()[:, None]))
    monkeypatch.setattr(method, "diffuse", lambda x, time, noise: torch.zeros(2, 1, 1).double())

    def expected_loss(u):  # after one count the bit is certain, so only z = 0 costs anything
        u = scalar(u).expand(2)
        losses = method.loss(lambda z, time: z.new_zeros(2, 1, 2), torch.tensor([[0], [1]]), u, None)
        return 0.7 * float(losses[0]) + 0.3 * math.exp(-0.01 * math.expm1(-method.time_along(u)[0])) * float(losses[1])

    assert integrate.quad(expected_loss, 0, 1)[0] == pytest.approx(stats.entropy([0.3, 0.7]), abs=1e-5)
