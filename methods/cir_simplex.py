"""Cox–Ingersoll–Ross simplex diffusion (Richemond et al. 2022), with a = b = 1."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from methods.base import Bound, Draw, Network, Sampler, check_choice, per_example, total
from methods.domain import Domain
from methods.flow import FlowMethod
from methods.gaussian_samplers import karras_grid
from methods.noise import Noise
from methods.posterior import cross_entropy, times

CLEAN_RATE, NOISY_TIME = 30.0, 7.0


def log_ratio(log_w: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
    """The true class's log density over Gamma(1)'s, log I_0(ρ) − u, and its derivative r in w, where ρ = 2√(uw)."""
    log_rate = per_example(-time, log_w)
    rho = 2 * ((log_rate + log_w) / 2).exp()
    scaled = torch.special.i0e(rho)
    return scaled.log() + rho - log_rate.exp(), 2 * log_rate.exp() * torch.special.i1e(rho) / (rho * scaled)


class CIRSimplex(FlowMethod):
    """Each of K coordinates follows dy = (1 − y) dt + √(2y) dW from the one-hot vector.

    The state is log w with w = y/(1 − e^(−t)), and `time` is log(e^t − 1). In those terms every coordinate is
    Gamma(1), but for the true class, which is Gamma(1 + Poisson(u)) with u = e^(−time).
    `weighting`: train on the `bound`, or on the `cross_entropy` of the posterior.
    """

    domains = frozenset({"binary", "categorical"})
    space = "Simplex"

    def __init__(self, domain: Domain, weighting: str = "bound") -> None:
        super().__init__(domain)
        check_choice("weighting", weighting, ("bound", "cross_entropy"))
        self.weighting, self.clean_time, self.noisy_time = weighting, -math.log(CLEAN_RATE), NOISY_TIME
        self.classes = self.in_channels = self.out_channels = domain.classes

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        jumps = noise.poisson((-time).exp()[:, None].expand(x.shape))
        return noise.gamma(1 + jumps[..., None] * F.one_hot(x, self.classes)).log()

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.diffuse(x, self.time_along(u), noise).softmax(-1)[..., 1]

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        # √w has noise of one size throughout, while log w has a long tail that says nothing.
        spread = (1 + per_example((-time).exp(), state) / self.classes).sqrt()
        return 2 * ((state / 2).exp() - 1) / spread, time / 4

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        return log_ratio(state, time)[0]

    def _scores(self, net: Network, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior π, and the score r_k that class k would add; both (B, D, K)."""
        likelihood, scores = log_ratio(state, time)
        return (likelihood + self.belief(net, state, time)).softmax(-1), scores

    def diffusion_term(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The integrand of ∫ E Σ_k w_k (r̂_k − r_k)² d time, with r̂_k = π_k r(w_k)."""
        time = self.time_along(u)
        state = self.diffuse(x, time, noise).float()
        posterior, scores = self._scores(net, state, time)
        return self.span * total(state.exp() * ((posterior - F.one_hot(x, self.classes)) * scores).square()).double()

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        if self.weighting == "bound":
            return self.diffusion_term(net, x, u, noise)
        time = self.time_along(u)
        return cross_entropy(self.class_logits(net, self.diffuse(x, time, noise), time), x)

    def prior_term(self, x: Tensor) -> Tensor:
        nodes, weights = map(torch.from_numpy, np.polynomial.laguerre.laggauss(40))
        log_r = log_ratio(nodes.log()[None], nodes.new_tensor([self.noisy_time]))[0][0]
        return times(x.shape[1] * float(weights @ (log_r.exp() * log_r - log_r.expm1())), x)

    def bounds(self) -> dict[str, Bound]:
        return {"continuous": Bound(self.prior_term, self.diffusion_term, self.decoder_term)}

    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """d log w/d time = −r̂."""
        posterior, scores = self._scores(net, state, time)
        return -posterior * scores

    def sample_prior(self, noise: Noise) -> Tensor:
        return noise.gamma(noise.empty(self.domain.positions, self.classes, dtype=torch.float64).fill_(1)).log()

    def prior_log_density(self, state: Tensor) -> Tensor:
        return total(state - state.exp())

    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        return self.prior_log_density(state) + total(self.class_log_likelihood(state, time).gather(-1, x[..., None]))

    def sample_sde(self, net: Network, calls: int, noise: Noise) -> Draw:
        """The reverse SDE is the forward one plus the drift 2w r̂: apply that, then an exact forward step."""
        state, grid = self.sample_prior(noise), karras_grid(self.noisy_time, self.clean_time, calls, rho=-2)
        for t, s in pairwise(grid):
            moved = (state - 2 * (t - s) * self.velocity(net, state, times(t, state))).exp()
            state = (noise.gamma(1 + noise.poisson(moved / math.expm1(t - s))) * -math.expm1(s - t)).log()
        return self.read_out(net, state, grid[-1], noise)

    def samplers(self) -> dict[str, Sampler]:
        return {"sde": self.sample_sde, "heun": self.sample_heun}
