"""D3PM (Austin et al. 2021): a chain of 1000 steps on the classes."""

import math
from functools import lru_cache, reduce
from itertools import pairwise

import torch
from torch import Tensor

from methods.base import Draw, Network, Sampler, total
from methods.chains import TINY, ChainMethod, Dense, Mixing, Transition, generalised_kl
from methods.domain import Domain
from methods.noise import Noise
from methods.posterior import cross_entropy, distinct, times

STEPS = 1000
NEGLIGIBLE = 1e-18  # smaller entries are dropped, so that no product of two is a slow denormal number


def gaussian_steps(step: Tensor, levels: int) -> Tensor:
    """Q_t (B, K, K) with Q_ij ∝ exp(−4(i − j)²/((K − 1)²β_t)) off the diagonal, and β_t from 1e-4 to 0.02."""
    beta = 1e-4 + (0.02 - 1e-4) * (step - 1) / (STEPS - 1)
    offsets = torch.arange(1 - levels, levels, device=step.device)
    profile = (-4 * offsets.square() / (levels - 1) ** 2 / beta[:, None]).softmax(-1)
    jumps = (profile * (offsets != 0) * (profile > NEGLIGIBLE)).unfold(1, levels, 1).flip(1)
    return jumps + torch.diag_embed(1 - jumps.sum(-1))


def _product(first: Tensor, second: Tensor) -> Tensor:
    product = first @ second
    return product * (product > NEGLIGIBLE)


@lru_cache(maxsize=1)
def _gaussian_marginals(levels: int) -> Tensor:
    """Q_1 ⋯ Q_t for t = 0, ..., 1000."""
    table, product = torch.empty(STEPS + 1, levels, levels), torch.eye(levels, dtype=torch.float64)
    for step in range(STEPS + 1):
        if step:
            product = _product(product, gaussian_steps(torch.tensor([step], dtype=torch.float64), levels)[0])
        table[step] = product
    return table


def _kept(step: Tensor) -> Tensor:
    """The cosine schedule: the chance that no uniform jump has happened by a step."""
    return (math.pi / 2 * (step / STEPS + 0.008) / 1.008).cos().clamp_min(0) / math.cos(math.pi / 2 * 0.008 / 1.008)


class D3PM(ChainMethod):
    """`time` is the step, from 1 to 1000."""

    marginals: Tensor

    def __init__(self, domain: Domain, kernel: str = "auto", head: str = "auto", auxiliary: float = 0.001) -> None:
        super().__init__(domain, kernel, head, auxiliary)
        self.clean_time, self.noisy_time = 1.0, float(STEPS)
        if self.local:
            self.register_buffer("marginals", _gaussian_marginals(self.classes))

    def transition(self, time: Tensor) -> Transition:
        return Dense(self.marginals[distinct(time).long()]) if self.local else Mixing(1 - _kept(time), self.classes)

    def between(self, s: Tensor, steps: int) -> Transition:
        """q(x_{s + steps} | x_s)."""
        if not self.local:
            return Mixing(1 - _kept(s + steps) / _kept(s), self.classes)
        matrices = (gaussian_steps(distinct(s) + i + 1, self.classes) for i in range(steps))
        return Dense(reduce(_product, matrices).float())

    def _reverse(self, earlier: Tensor, arrival: Tensor) -> Tensor:
        """q(x_s | x_t) ∝ q(x_s) q(x_t | x_s), from those two factors (B, D, K)."""
        joint = earlier * arrival + TINY
        return joint / joint.sum(-1, keepdim=True)

    def terms(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """999 times KL(q(x_{t−1} | x_t, x_0) ‖ p(x_{t−1} | x_t)) at a step from 2 to 1000; step 1 is the decoder."""
        time = (2 + (STEPS - 1) * u).floor().clamp_max(STEPS)
        state = self.diffuse(x, time, noise)
        belief, before = self.belief(net, state, time), self.transition(time - 1)
        arrival = self.between(time - 1, 1).column(state)
        truth, model = (self._reverse(p, arrival) for p in (before.row(x), before.push(belief.softmax(-1))))
        auxiliary = cross_entropy(belief + self.class_log_likelihood(state, time), x)
        return (STEPS - 1) * total(generalised_kl(truth, model)).double(), (STEPS - 1) * auxiliary

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.domain.unit(self.diffuse(x, self.time_along(u).round(), noise))

    def sample(self, net: Network, calls: int, noise: Noise) -> Draw:
        """Ancestral sampling, which skips steps if fewer than 1000 calls are allowed."""
        state = self.sample_prior(noise)
        for t, s in pairwise(round(step) for step in self.equal_steps(min(calls, STEPS))):
            earlier = self.transition(times(s, state)).push(self.belief(net, state, times(t, state)).softmax(-1))
            state = noise.categorical(self._reverse(earlier, self.between(times(s, state), t - s).column(state)))
        return self.read_out(net, state, self.clean_time, noise)

    def samplers(self) -> dict[str, Sampler]:
        return {"ancestral": self.sample}
