import math

import numpy as np
import pytest
import torch
from scipy import special, stats

from methods.coordinates import log_simplex
from methods.dirichlet import DirichletDiffusion
from methods.domain import Domain
from methods.noise import Noise
from methods.posterior import times
from methods.schedule import scalar
from methods.wright_fisher import WrightFisher, line_probabilities


def jacobi_ratio(v, tau, classes):
    """R(v) from the eigenfunction series of the Jacobi diffusion with (a, b) = (1, K − 1), started at 1."""
    n, b = np.arange(1, 60)[:, None], classes - 1
    norm = special.poch(b, n) / (special.poch(classes, n - 1) * (2 * n + classes - 1))
    polynomials = special.eval_jacobi(n, b - 1, 0, 1.0) * special.eval_jacobi(n, b - 1, 0, 2 * v - 1)
    return 1 + (np.exp(-n * (n + classes - 1) * tau / 2) * polynomials / norm).sum(0)


@pytest.mark.parametrize(
    ("a", "b", "speed", "t", "start", "v", "density"),
    [
        (1, 1, 1, 0.01, 1, 0.99, 27.02147634405),
        (1, 1, 1, 0.1, 1, 0.9, 2.656681783348),
        (1, 1, 1, 0.5, 1, 0.3, 0.1270439938321),
        (1, 1, 1, 4, 0, 0.2, 1.032969378747),
        (1, 1, 1, 0.2, 0.3, 0.6, 0.7755783029453),
        (1, 3, 0.5, 0.4, 1, 0.7, 2.405511675366),
        (1, 3, 0.5, 0.4, 0, 0.1, 3.763011438802),
        (2, 3, 1, 0.15, 0.8, 0.45, 0.8006229052034),
    ],
)
def test_the_mixture_reproduces_the_jacobi_transition_density(a, b, speed, t, start, v, density):
    q = line_probabilities(speed * t, a + b, 280 if t < 0.05 else 60)
    m, inherited = np.tril_indices(len(q))
    parts = q[m] * stats.binom.pmf(inherited, m, start) * stats.beta.pdf(v, a + inherited, b + m - inherited)
    assert parts.sum() == pytest.approx(density, rel=1e-10)


@pytest.mark.parametrize(("t", "mean"), [(1, 1.3703), (0.2, 9.3401), (0.1, 19.3367)])
def test_the_table_has_the_right_mean_number_of_lines(t, mean):
    q = WrightFisher(2, 7.0).lines(scalar(t)[None])[0]
    assert float(q @ torch.arange(len(q)).double()) == pytest.approx(mean, abs=2e-4)


@pytest.mark.parametrize(("classes", "t"), [(2, 0.3), (2, 3.0), (4, 0.7), (17, 2.0)])
def test_the_interpolated_density_and_score_match_the_series(classes, t):
    v, tau = np.linspace(0.05, 0.999, 40), 2 * t / classes
    log_r, log_slope = WrightFisher(classes, 8.0).log_ratio(torch.tensor(v).log()[None], scalar(t)[None])
    slope = (jacobi_ratio(v + 1e-6, tau, classes) - jacobi_ratio(v - 1e-6, tau, classes)) / 2e-6
    np.testing.assert_allclose(log_r[0].exp(), jacobi_ratio(v, tau, classes), rtol=1e-4)
    np.testing.assert_allclose(log_slope[0].exp(), slope, rtol=1e-4)


@pytest.mark.parametrize("classes", [2, 5, 256])
def test_forward_draws_relax_as_the_sde_says(classes):
    method, t = DirichletDiffusion(Domain.fit("categorical", classes, torch.arange(classes)[:, None])), 2.5
    x = torch.ones(1, 20_000, dtype=torch.long)
    own = log_simplex(method.diffuse(x, times(math.log(math.expm1(t)), x), Noise.seeded(1, 0))).exp()[0, :, 1]
    assert abs(own.mean() - (1 + (classes - 1) * math.exp(-t)) / classes) < 4 * own.std() / math.sqrt(len(own))


def test_the_prior_term_of_binarized_mnist_at_the_published_time():
    assert 784 * WrightFisher(2, 4.0).kl_to_flat(4.0) == pytest.approx(0.395, abs=5e-4)


def test_the_bound_equals_the_entropy_of_a_biased_bit():
    bits = (torch.arange(100_000) % 100 < 13).long()
    method = DirichletDiffusion(Domain.fit("binary", 2, bits[:, None]))
    u = (torch.arange(200, dtype=torch.float64) + 0.5) / 200
    loss = method.loss(lambda z, time: 0 * z, bits[:20_000].expand(200, -1), u, Noise.seeded(200, 0))
    assert float(loss.mean()) / 20_000 == pytest.approx(0.38639, abs=0.006)


def test_time_dilation_is_off_by_default_and_favours_the_mode():
    domain = Domain.fit("binary", 2, (torch.arange(1000) < 700).long()[:, None].expand(-1, 500))

    def share(**options):
        draw = DirichletDiffusion(domain, **options).sample_sde(lambda z, time: 0 * z, 300, Noise.seeded(16, 0))
        return float(draw.values.mean())

    assert share() == pytest.approx(0.7, abs=0.02)
    assert share(dilation=8.0) > 0.75
