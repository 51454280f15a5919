"""Reflected diffusion on the unit cube (Lou and Ermon 2023)."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from methods.base import Bound, Draw, Network, Sampler, check_between, per_example, total
from methods.domain import ORDERED, Domain
from methods.flow import FlowMethod
from methods.noise import Noise
from methods.posterior import times
from methods.schedule import softplus

SERIES_FROM = 0.3  # σ at which five mirror images give way to six cosines; both are good to 1e-7 there
EDGE = 1e-9  # keeps logit z finite


def fold(y: Tensor) -> Tensor:
    return 1 - (1 - y.remainder(2)).abs()


def _by_images(z: Tensor, x: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    offsets = torch.stack([(image - z) / sigma for image in (x, -x, 2 - x, x - 2, x + 2)])
    exponents = offsets.square() / -2
    top = exponents.detach().amax(0)
    weights = (exponents - top).clamp_min(-60).exp()  # the clamp avoids slow denormal numbers
    mass = weights.sum(0)
    return top + (mass / sigma).log() - math.log(2 * math.pi) / 2, (weights * offsets).sum(0) / (mass * sigma)


def _by_cosines(z: Tensor, x: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    waves = math.pi * torch.arange(1, 7, dtype=z.dtype, device=z.device).reshape(-1, *[1] * z.ndim)
    amplitudes = 2 * ((waves * sigma).square() / -2).clamp_min(-60).exp() * (waves * x).cos()
    density = 1 + (amplitudes * (waves * z).cos()).sum(0)
    return density.log(), -(amplitudes * (waves * (waves * z).sin())).sum(0) / density


def kernel(z: Tensor, x: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """log q(z | x) and its derivative in z, for z (B, D, 1), x (B, D, 1) or (K,), and σ (B,)."""
    sigma = per_example(sigma, z)
    near, far = _by_images(z, x, sigma), _by_cosines(z, x, sigma.clamp_min(SERIES_FROM))
    return torch.where(sigma < SERIES_FROM, near[0], far[0]), torch.where(sigma < SERIES_FROM, near[1], far[1])


def _logit(z: Tensor) -> Tensor:
    return z.logit(EDGE)


def _log_slope(state: Tensor) -> Tensor:
    """log dz/d logit z, summed over an example."""
    return -total(softplus(state) + softplus(-state))


class ReflectedDiffusion(FlowMethod):
    """z = fold(x + σξ) in [0, 1]. The state is logit z, and `time` is log σ.

    The score is the kernel's own, at an estimate of x or averaged over the posterior, so no probability flows
    through the walls. With log σ uniform, the published weights σ² and g² are the same loss: the bound.
    """

    domains = ORDERED
    space = "Range-bounded"
    in_channels = 1
    levels: Tensor
    mean: Tensor

    def __init__(
        self, domain: Domain, prediction: str = "auto", sigma_min: float = 0.01, sigma_max: float = 5.0
    ) -> None:
        super().__init__(domain, prediction)
        check_between("sigma_min", sigma_min, 1e-5, 0.1)
        check_between("sigma_max", sigma_max, 0.5, 100)
        self.out_channels = domain.classes if self.posterior_form else 1
        if domain.discrete:
            sigma_min = 1 / (domain.classes - 1) / 2 / self.separation
        self.clean_time, self.noisy_time = math.log(sigma_min), math.log(sigma_max)
        examples = domain.unit(domain.examples)[..., None]
        self.register_buffer("levels", domain.unit(torch.arange(domain.classes)))
        self.register_buffer("mean", examples.mean(0))
        self.variance = max(float(examples.var(0, correction=0).mean()), 1e-4)

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        clean = self.domain.unit(x)[..., None]
        return _logit(fold(clean + per_example(time.exp(), clean) * noise.normal(clean)))

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.diffuse(x, self.time_along(u), noise).sigmoid()[..., 0]

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        return (state.sigmoid() - 0.5) * math.sqrt(12), (time + 1) / 4

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        return kernel(state.sigmoid(), self.levels.to(state.dtype), time.exp())[0]

    def _direct_estimate(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        sigma, mean = per_example(time.exp(), state), self.mean.to(state.dtype)
        gain = self.variance / (self.variance + sigma.square())
        return fold(mean + gain * (state.sigmoid() - mean) + sigma * gain.sqrt() * net(*self.observe(state, time)))

    def score(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """The estimate of ∇_z log p_t(z), (B, D, 1)."""
        if not self.posterior_form:
            return kernel(state.sigmoid(), self._direct_estimate(net, state, time), time.exp())[1]
        likelihood, scores = kernel(state.sigmoid(), self.levels.to(state.dtype), time.exp())
        return ((likelihood + self.belief(net, state, time)).softmax(-1) * scores).sum(-1, keepdim=True)

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The integrand of ∫ σ² E‖score error‖² d log σ."""
        time = self.time_along(u)
        state = self.diffuse(x, time, noise).float()
        target = kernel(state.sigmoid(), self.domain.unit(x).float()[..., None], time.exp())[1]
        return self.span * (2 * time).exp() * total((self.score(net, state, time) - target).square())

    def prior_term(self, x: Tensor) -> Tensor:
        """The χ² divergence from the uniform law, which is at least the KL and here next to nothing."""
        waves = math.pi * torch.arange(1, 7, dtype=torch.float64, device=x.device)
        amplitudes = (-(waves * math.exp(self.noisy_time)).square() / 2).exp()
        return 2 * total((amplitudes * (waves * self.domain.unit(x)[..., None]).cos()).square())

    def bounds(self) -> dict[str, Bound]:
        return {"continuous": Bound(self.prior_term, self.loss, self.decoder_term)}

    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """dz/d log σ = −σ² score, carried to the logit."""
        slope = (state.sigmoid() * (-state).sigmoid()).clamp_min(EDGE / 2)
        return -per_example((2 * time).exp(), state) * self.score(net, state, time) / slope

    def sample_prior(self, noise: Noise) -> Tensor:
        return _logit(noise.uniform(noise.empty(self.domain.positions, 1, dtype=torch.float64)))

    def prior_log_density(self, state: Tensor) -> Tensor:
        return _log_slope(state)

    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        return total(kernel(state.sigmoid(), self.domain.unit(x)[..., None], time.exp())[0]) + _log_slope(state)

    def embed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        state = x.double().logit(1e-6)[..., None]  # the density is continuous up to the walls
        return state, -_log_slope(state)

    def read_out(self, net: Network, state: Tensor, time: float, noise: Noise) -> Draw:
        if self.posterior_form:
            values = self.draw_classes(net, state, time, noise)
        else:
            values = self._direct_estimate(net, state, times(time, state))[..., 0]
        return Draw(values, state.sigmoid()[..., 0])

    def sample_sde(self, net: Network, calls: int, noise: Noise) -> Draw:
        """z ← fold(z + h·score + √h ξ), where h is the fall in σ²."""
        state, grid = self.sample_prior(noise), self.equal_steps(calls)
        for t, s in pairwise(grid):
            h = math.exp(2 * t) - math.exp(2 * s)
            moved = state.sigmoid() + h * self.score(net, state, times(t, state)) + math.sqrt(h) * noise.normal(state)
            state = _logit(fold(moved))
        return self.read_out(net, state, grid[-1], noise)

    def samplers(self) -> dict[str, Sampler]:
        return {"euler_maruyama": self.sample_sde, "heun": self.sample_heun}
