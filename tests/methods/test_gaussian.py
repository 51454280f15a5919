import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from methods import gaussian_samplers
from methods.domain import Domain
from methods.gaussian_vp import GaussianVP
from methods.logistic_normal import LogisticNormal
from methods.noise import Noise
from methods.posterior import times
from methods.schedule import VPSchedule, scalar


def domain(kind, classes, positions=1):
    return Domain.fit(kind, classes, torch.arange(classes)[:, None].expand(-1, positions))


@given(st.floats(1e-5, 1))
def test_the_schedule_and_its_inverse(t):
    time = VPSchedule().log_noise_ratio(scalar(t))
    assert float((-time).sigmoid()) == pytest.approx(math.exp(-0.1 * t - 9.95 * t**2))
    assert float(VPSchedule().inverse(time)) == pytest.approx(t)


def test_logistic_normal_vectors():
    binary = LogisticNormal(domain("binary", 2, 784))
    assert float(binary.prior_term(torch.ones(1, 784, dtype=torch.long))) == pytest.approx(0.36, abs=0.005)
    assert binary.coordinates.levels.tolist() == pytest.approx([-math.log(99), math.log(99)])
    assert LogisticNormal(domain("quantized", 256)).coordinates.levels[[0, -1]].tolist() == pytest.approx(
        [-2.197, 2.197], abs=1e-3
    )
    vertices = LogisticNormal(domain("categorical", 3)).coordinates.encode(torch.arange(3)[None])[0]
    torch.testing.assert_close(vertices, math.log(198) * torch.tensor([[1.0, 0], [0, 1], [-1, -1]]).double())


@pytest.mark.parametrize("family", [GaussianVP, LogisticNormal])
@given(st.sampled_from(["categorical", "quantized"]), st.integers(2, 256))
def test_structured_coordinates_agree_with_a_table_of_class_points(family, kind, classes):
    coordinates, random = family(domain(kind, classes)).coordinates, torch.Generator().manual_seed(classes)
    points = coordinates.encode(torch.arange(classes)[None])[0]
    y = torch.randn(1, 3, coordinates.features, generator=random).double()
    expected = -torch.cdist(y, points[None]).square() / 2
    torch.testing.assert_close(coordinates.closeness(y).log_softmax(-1), expected.log_softmax(-1))
    torch.testing.assert_close(coordinates.average(expected.softmax(-1)), expected.softmax(-1) @ points)
    assert coordinates.spacing() == pytest.approx(float(torch.pdist(points).min()))
    decoded = coordinates.decode(points[None])[0] * (classes - 1 if kind == "quantized" else 1)
    assert decoded.tolist() == pytest.approx(list(range(classes)), abs=1e-9)


def test_on_bits_logistic_normal_is_vp_shifted_in_log_snr():
    bits, x, u = domain("binary", 2, 6), torch.tensor([[0, 1, 1, 0, 1, 0]]), scalar(0.0)[None]

    def net(z, time):
        return torch.cat([z.roll(1, 1), z.sin() * time[:, None, None]], dim=-1)

    vp = GaussianVP(bits).noise_error(net, x, u + 1, Noise.seeded(1, 0))
    shifted = LogisticNormal(bits).noise_error(net, x, u + 1 + 2 * math.log(math.log(99)), Noise.seeded(1, 0))
    assert float(shifted) == pytest.approx(float(vp), rel=1e-4)


def test_the_network_can_see_the_simplex_point():
    method = LogisticNormal(domain("categorical", 3), sees="simplex")
    state = torch.tensor([[[0.2 / 0.3, 0.5 / 0.3]]]).log()
    assert (method.observe(state, times(0, state))[0] / 2 + 1 / 3).flatten().tolist() == pytest.approx([0.2, 0.5])


def test_plain_noise_mse_is_the_published_loss():
    method, u = GaussianVP(domain("quantized", 256, 50), "noise", "noise_mse"), scalar(0.4)[None]
    loss = method.loss(lambda z, time: 0 * z + 0.5, torch.full((1, 50), 7), u, Noise.seeded(1, 0))
    epsilon = Noise.seeded(1, 0).normal(torch.empty(1, 50, 1))
    assert float(loss) == pytest.approx(float((0.5 - epsilon).square().sum()), rel=1e-4)


def test_the_ancestral_step_is_the_gaussian_posterior():
    (t, s), z, x = (1.0, -0.5), scalar(0.7)[None], 0.3
    alpha_t, alpha_s = (1 / (1 + math.exp(time)) for time in (t, s))
    r = alpha_t / alpha_s
    mean = (math.sqrt(alpha_s) * (1 - r) * x + math.sqrt(r) * (1 - alpha_s) * z) / (1 - alpha_t)
    expected = mean + math.sqrt((1 - alpha_s) * (1 - r) / (1 - alpha_t)) * Noise.seeded(1, 0).normal(z)
    step = gaussian_samplers.exponential(lambda *_: x, z, [t, s], Noise.seeded(1, 0), stochastic=True, multistep=False)
    torch.testing.assert_close(step, expected)


@pytest.mark.parametrize("sampler", ["dpmpp", "heun"])
def test_deterministic_samplers_converge_at_second_order(sampler):
    # With no network output the direct prediction is exact for Gaussian data, whose flow is linear.
    data = torch.tensor(stats.norm(0.5, 0.2).ppf((torch.arange(1000) + 0.5) / 1000))[:, None]
    method = GaussianVP(Domain.fit("interval", 0, data))

    def spread(time):
        return math.sqrt((method.variance + math.exp(time)) / (1 + math.exp(time)))

    z = method.sample_prior(Noise.seeded(1, 0)) * spread(method.sample_time) / spread(method.noisy_time)
    truth = method.coordinates.decode(z / gaussian_samplers.signal(method.sample_time))
    draws = [method.samplers()[sampler](lambda z, time: 0 * z, calls, Noise.seeded(1, 0)) for calls in (81, 161)]
    coarse, fine = (abs(float(draw.state - truth)) for draw in draws)
    assert 3.3 < coarse / fine < 4.8


def central_data():
    return Domain.fit("interval", 0, torch.tensor(stats.norm(0.5, 0.1).ppf((torch.arange(1000) + 0.5) / 1000))[:, None])


@pytest.mark.parametrize("family", [GaussianVP, LogisticNormal])
@pytest.mark.parametrize("sampler", ["dpmpp_sde", "dpmpp", "heun", "ancestral", "euler_maruyama"])
def test_a_network_that_extrapolates_badly_cannot_carry_samples_away(family, sampler):
    strayed = torch.zeros(2000, dtype=torch.bool)

    def steep_in_the_tails(z, time):  # as a trained MLP is, where it saw no data
        strayed.logical_or_(z.flatten().abs() > 3)
        return 200 * (z - z.clamp(-3, 3))

    sample = family(central_data()).samplers()[sampler]
    values = sample(steep_in_the_tails, 200, Noise.seeded(2000, 0)).values
    exact = sample(lambda z, time: 0 * z, 200, Noise.seeded(2000, 0)).values
    assert set(strayed.tolist()) == {False, True}
    assert torch.equal(values[~strayed], exact[~strayed])
    assert (values - 0.5).abs().max() < 2.1


@pytest.mark.parametrize("prediction", ["direct", "noise", "edm"])
def test_an_ordinary_network_gets_the_published_sampler(prediction):
    method = GaussianVP(central_data(), prediction)

    def imperfect(z, time):  # at high noise, a small error in ε̂ puts ẑ_0 far outside the data's range
        return z + 0.2 * z.sin() if prediction == "noise" else 0.2 * z.sin()

    noise = Noise.seeded(200, 0)
    grid = gaussian_samplers.karras_grid(method.noisy_time, method.sample_time, 30)
    state = gaussian_samplers.heun_in_noise_ratio(
        lambda z, time: method.denoise(imperfect, z, times(time, z)), method.sample_prior(noise), grid, noise
    )
    expected = method.coordinates.decode(method.denoise(imperfect, state, times(grid[-1], state)))
    assert torch.equal(method.samplers()["heun"](imperfect, 59, Noise.seeded(200, 0)).values, expected)
