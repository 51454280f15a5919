import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.func import grad, hessian, jacrev

from methods import simplex_process as simplex
from methods.schedule import scalar

BETA, VARIANCE, PROCESS = scalar(1.7)[None], scalar(0.7)[None], simplex.SimplexProcess()
points = st.lists(st.floats(-2, 2), min_size=1, max_size=5).map(lambda z: simplex.from_logits(torch.tensor(z).double()))


def test_the_corrected_test_vector():
    x, mean, one = torch.tensor([0.2, 0.5]).double(), torch.tensor([0.5, -0.25]).double(), scalar(1.0)
    assert simplex.drift(x, one).tolist() == pytest.approx([0.105978, -0.114126], abs=1e-6)
    assert simplex.diffusion_divergence(x, one).tolist() == pytest.approx([0.21, -0.225], abs=1e-6)
    assert simplex.score(x, mean, VARIANCE).tolist() == pytest.approx([5.489701, -0.151695], abs=1e-6)


@given(points)
def test_density_and_score_against_autograd(x):
    mean = torch.linspace(-1, 1, len(x)).double()
    normal = torch.distributions.Normal(mean, VARIANCE.sqrt()).log_prob(simplex.to_logits(x)).sum()
    torch.testing.assert_close(simplex.log_density(x, mean, VARIANCE), normal + jacrev(simplex.to_logits)(x).logdet())
    torch.testing.assert_close(simplex.score(x, mean, VARIANCE), grad(simplex.log_density)(x, mean, VARIANCE))


@given(points)
def test_drift_and_diffusion_against_itos_lemma(x):
    z = simplex.to_logits(x)
    jacobian, laplacian = jacrev(simplex.from_logits)(z), hessian(simplex.from_logits)(z).diagonal(0, 1, 2).sum(-1)
    torch.testing.assert_close(simplex.drift(x, BETA), BETA / 2 * (laplacian - jacobian @ z))
    torch.testing.assert_close(simplex.diffusion_matrix(x, BETA), BETA.sqrt() * jacobian)
    torch.testing.assert_close(simplex.jacobian_product(x, z), jacobian @ z)
    covariance = jacrev(lambda x: simplex.diffusion_matrix(x, BETA) @ simplex.diffusion_matrix(x, BETA).T)(x)
    torch.testing.assert_close(simplex.diffusion_divergence(x, BETA), covariance.diagonal(0, 1, 2).sum(-1))


@given(points, st.floats(0.05, 1))
def test_the_simplex_flow_is_the_logit_flow_pushed_forward(x, t):
    t, z = scalar(t), simplex.to_logits(x)
    mean, variance = PROCESS.kernel(x.flip(0), t)
    in_logits = -PROCESS.schedule.beta(t) / 2 * (z + (mean - z) / variance)
    velocity = PROCESS.flow_velocity(x, t, lambda x, t: simplex.score(x, mean, variance))
    torch.testing.assert_close(velocity, jacrev(simplex.from_logits)(z) @ in_logits)


def test_the_density_integrates_to_one_on_the_triangle():
    cells = (torch.arange(600).double() + 0.5) / 600
    u, v = torch.cartesian_prod(cells, cells).T
    density = simplex.log_density(torch.stack([u, (1 - u) * v], -1), torch.tensor([0.5, -0.25]), VARIANCE).exp()
    assert float((density * (1 - u)).mean()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("reverse", [False, True])
def test_simplex_and_logit_processes_agree_along_one_brownian_path(reverse):
    start = torch.tensor([0.2, 0.5]).double().expand(40, 2)
    path = torch.randn(3200, 40, 2, generator=torch.Generator().manual_seed(0)).double() * math.sqrt(0.1 / 3200)

    def gap(steps):
        x, z, h = start, simplex.to_logits(start), 0.1 / steps
        for index, increment in enumerate(path.reshape(steps, -1, 40, 2).sum(1)):
            t = scalar(0.3 - index * h if reverse else 0.2 + index * h)
            beta, (mean, variance) = PROCESS.schedule.beta(t), PROCESS.kernel(start, t)
            if reverse:
                x = PROCESS.reverse_step(x, t, h, increment, lambda x, t: simplex.score(x, *PROCESS.kernel(start, t)))
                z = z + h * beta * (z / 2 + (mean - z) / variance) + beta.sqrt() * increment
            else:
                x = PROCESS.forward_step(x, t, h, increment)
                z = z - h * beta * z / 2 + beta.sqrt() * increment
        return float((x - simplex.from_logits(z)).abs().mean())

    coarse, fine = gap(200), gap(3200)
    assert fine < 1e-3
    assert fine < coarse / 2.5  # strong order ½ predicts a quarter
