"""Logistic-Normal diffusion on the simplex itself, with the paper's printed formulas corrected.

A point x (..., K − 1) holds the first K − 1 parts; the last is x_K = 1 − Σx. Its logits are z = log(x/x_K), and
J = dx/dz = diag(x) − xxᵀ. Every function costs O(K), except `diffusion_matrix`. A variance or a rate β is a
tensor that broadcasts against (..., 1).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from methods.coordinates import log_simplex
from methods.schedule import VPSchedule

Score = Callable[[Tensor, Tensor], Tensor]
"""∇_x log p_t(x), from x and t."""


def _sum(v: Tensor) -> Tensor:
    return v.sum(-1, keepdim=True)


def to_logits(x: Tensor) -> Tensor:
    return x.log() - torch.log1p(-_sum(x))


def from_logits(z: Tensor) -> Tensor:
    return log_simplex(z)[..., :-1].exp()


def jacobian_product(x: Tensor, v: Tensor) -> Tensor:
    """Jv = x ⊙ (v − x·v)."""
    return x * (v - _sum(x * v))


def log_density(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """log N(z; mean, variance·I) − Σ_{k≤K} log x_k, of shape (...)."""
    normal = -((to_logits(x) - mean).square() / variance + (2 * math.pi * variance).log()) / 2
    return (normal - x.log()).sum(-1) - torch.log1p(-x.sum(-1))


def score_from_logits(x: Tensor, logit_score: Tensor) -> Tensor:
    """∇_x log p_x from g = ∇_z log p_z: component i is (g_i − 1)/x_i + (Σg + 1)/x_K."""
    return (logit_score - 1) / x + (_sum(logit_score) + 1) / (1 - _sum(x))


def score(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """The gradient of `log_density` in x."""
    return score_from_logits(x, (mean - to_logits(x)) / variance)


def drift(x: Tensor, beta: Tensor) -> Tensor:
    """f = ½β[m − (Σm)x − Jz] with m = x ⊙ (1 − 2x), by Itô's lemma from dz = −½βz dt + √β dW."""
    m = x * (1 - 2 * x)
    return beta / 2 * (m - _sum(m) * x - jacobian_product(x, to_logits(x)))


def diffusion_matrix(x: Tensor, beta: Tensor) -> Tensor:
    """G = √β J, of shape (..., K − 1, K − 1). For a product with G, use `jacobian_product`."""
    return beta.sqrt()[..., None] * (torch.diag_embed(x) - x[..., :, None] * x[..., None, :])


def diffusion_divergence(x: Tensor, beta: Tensor) -> Tensor:
    """∇·(GGᵀ) = β x ⊙ [(K + 2)(‖x‖² − x) − 2Σx + 2]."""
    classes = x.shape[-1] + 1
    return beta * x * ((classes + 2) * (_sum(x.square()) - x) - 2 * _sum(x) + 2)


@dataclass(frozen=True)
class SimplexProcess:
    """dx = f dt + G dW, with its time reversal and its probability flow.

    The steps are Euler–Maruyama's, and too long a step can leave the simplex. The benchmark's own samplers run in
    logits, where none can.
    """

    schedule: VPSchedule = field(default_factory=VPSchedule)

    def kernel(self, x_0: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """The mean e^(−Λ/2) z_0 and variance 1 − e^(−Λ) of the logits of x_t given x_0."""
        integral = self.schedule.integral(t)
        return (-integral / 2).exp() * to_logits(x_0), -(-integral).expm1()

    def _score_term(self, x: Tensor, t: Tensor, score: Score) -> Tensor:
        """∇·(GGᵀ) + GGᵀ ∇log p_t."""
        beta = self.schedule.beta(t)
        return diffusion_divergence(x, beta) + beta * jacobian_product(x, jacobian_product(x, score(x, t)))

    def reverse_drift(self, x: Tensor, t: Tensor, score: Score) -> Tensor:
        """f − ∇·(GGᵀ) − GGᵀ ∇log p_t."""
        return drift(x, self.schedule.beta(t)) - self._score_term(x, t, score)

    def flow_velocity(self, x: Tensor, t: Tensor, score: Score) -> Tensor:
        """dx/dt = f − ½∇·(GGᵀ) − ½GGᵀ ∇log p_t."""
        return drift(x, self.schedule.beta(t)) - self._score_term(x, t, score) / 2

    def forward_step(self, x: Tensor, t: Tensor, h: float, increment: Tensor) -> Tensor:
        """From t to t + h, with the Brownian `increment` ~ N(0, h I)."""
        beta = self.schedule.beta(t)
        return x + h * drift(x, beta) + beta.sqrt() * jacobian_product(x, increment)

    def reverse_step(self, x: Tensor, t: Tensor, h: float, increment: Tensor, score: Score) -> Tensor:
        """From t to t − h."""
        return x - h * self.reverse_drift(x, t, score) + self.schedule.beta(t).sqrt() * jacobian_product(x, increment)
