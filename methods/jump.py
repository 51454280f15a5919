"""JUMP, or Poisson diffusion (Chen and Zhou 2023), with the likelihood bound that its loss implies."""

import math
from itertools import pairwise

import torch
from torch import Tensor

from methods.base import Bound, Draw, Network, Sampler, check_between, per_example, total
from methods.chains import generalised_kl
from methods.domain import ORDERED, Domain
from methods.noise import Noise
from methods.posterior import PosteriorMethod, times

FIRST_RATE = 0.01  # below this the rate is linear in time, so that it starts from exactly 0


def rate_at(time: Tensor) -> Tensor:
    return FIRST_RATE * (-time).expm1()


class Jump(PosteriorMethod):
    """Counts z ~ Poisson(r x) for x in [0, 1]. The rate r = λα falls from λ to 0, and `time` is −log(1 + r/0.01).

    λ is `rate` on interval data. On levels it is as large as is needed to tell them apart.
    """

    domains = ORDERED
    space = "Count"
    in_channels = 1
    levels: Tensor
    mean: Tensor

    def __init__(self, domain: Domain, prediction: str = "auto", rate: float = math.exp(10)) -> None:
        super().__init__(domain, prediction)
        check_between("rate", rate, 1, 1e9)
        self.out_channels = domain.classes if self.posterior_form else 1
        self.register_buffer("levels", domain.unit(torch.arange(domain.classes)))
        if domain.discrete:  # √z has standard deviation ½ whatever its mean
            rate = (self.separation / float(self.levels.sqrt().diff().min())) ** 2
        self.clean_time, self.noisy_time = -math.log1p(rate / FIRST_RATE), 0.0
        examples = domain.unit(domain.examples)[..., None]
        self.register_buffer("mean", examples.mean(0).clamp_min(1e-3))
        self.variance = max(float(examples.var(0, correction=0).mean()), 1e-4)

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        return noise.poisson(rate_at(time)[:, None, None] * self.domain.unit(x)[..., None])

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        time = self.time_along(u)
        return self.diffuse(x, time, noise)[..., 0] / rate_at(time).clamp_min(1e-9)[:, None]

    def _gamma_posterior(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The shape and the mean of x given z, under a Gamma prior with the data's moments."""
        prior_rate = self.mean / self.variance
        shape = self.mean * prior_rate + state
        return shape, shape / (prior_rate + per_example(rate_at(time), state))

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        return 4 * self._gamma_posterior(state, time)[1].sqrt() - 2, (time + 6) / 8

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        return torch.xlogy(state, self.levels) - per_example(rate_at(time), state) * self.levels

    def denoise(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """The estimate of E[x | z], (B, D, 1), which is positive."""
        if self.posterior_form:
            return self.class_logits(net, state, time).softmax(-1) @ self.levels[:, None]
        shape, mean = self._gamma_posterior(state, time)
        return mean * (net(*self.observe(state, time)) / (1 + shape).sqrt()).clamp(-20, 20).exp()

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The integrand of ∫ E[x log(x/x̂) − x + x̂] dr: the KL between the true and the model's counting processes."""
        time = self.time_along(u)
        estimate = self.denoise(net, self.diffuse(x, time, noise), time)
        divergence = total(generalised_kl(self.domain.unit(x)[..., None], estimate))
        return self.span * (FIRST_RATE + rate_at(time)) * divergence

    def bounds(self) -> dict[str, Bound]:
        """Both processes start from z = 0, so the prior term is 0."""
        return {"continuous": Bound(lambda x: times(0, x), self.loss, self.decoder_term)}

    def sample(self, net: Network, calls: int, noise: Noise) -> Draw:
        """z_s = z_t + Poisson((r_s − r_t) x̂), with x̂ clipped to 1."""
        state, grid = noise.empty(self.domain.positions, 1, dtype=torch.float64).zero_(), self.equal_steps(calls)
        for t, s in pairwise(times(time, state) for time in grid):
            estimate = self.denoise(net, state, t).clamp_max(1)
            state = state + noise.poisson(per_example(rate_at(s) - rate_at(t), state) * estimate)
        end = times(self.clean_time, state)
        if self.posterior_form:
            values = self.draw_classes(net, state, self.clean_time, noise)
        else:
            values = self.denoise(net, state, end)[..., 0]
        return Draw(values, state[..., 0] / rate_at(end)[:, None])

    def samplers(self) -> dict[str, Sampler]:
        return {"chain": self.sample}
