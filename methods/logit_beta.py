"""The Beta distribution in the coordinate ℓ = logit z. Use float64: these formulas cancel ten digits."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from methods.noise import Noise
from methods.schedule import softplus

NEGLIGIBLE = 25.0  # the tail integral stops where the density has fallen by e^25
NODES = 24


def sample(a: Tensor, b: Tensor, noise: Noise) -> Tensor:
    """The logit of a Beta(a, b) draw, log G_a − log G_b."""
    return noise.log_gamma(a) - noise.log_gamma(b)


def log_density(logit: Tensor, a: Tensor, eta: float) -> Tensor:
    """log q(ℓ; a) = aℓ − η softplus(ℓ) − ln B(a, η − a), for the logit of Beta(a, η − a)."""
    log_beta = a.lgamma() + (eta - a).lgamma() - a.new_tensor(eta).lgamma()
    return a * logit - eta * softplus(logit) - log_beta


def gamma_kl(p: Tensor, q: Tensor) -> Tensor:
    """KL(Gamma(p) ‖ Gamma(q)) = (p − q)ψ(p) − lnΓ(p) + lnΓ(q)."""
    return (p - q) * p.digamma() - p.lgamma() + q.lgamma()


def kl(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    """KL(Beta(a, b) ‖ Beta(c, d))."""
    return gamma_kl(a, c) + gamma_kl(b, d) - gamma_kl(a + b, c + d)


def kl_at_concentration(a: Tensor, c: Tensor, eta: float) -> Tensor:
    """KL(Beta(a, η − a) ‖ Beta(c, η − c)), where the third term of `kl` vanishes."""
    return gamma_kl(a, c) + gamma_kl(eta - a, eta - c)


def add(logit: Tensor, step: Tensor) -> Tensor:
    """The logit of z + (1 − z)p from those of z and p: log(e^ℓ + e^r + e^(ℓ + r))."""
    return torch.logaddexp(torch.logaddexp(logit, step), logit + step)


@cache
def _legendre(device: torch.device) -> tuple[Tensor, Tensor]:
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    return torch.tensor((nodes + 1) / 2, device=device), torch.tensor(weights / 2, device=device)


def transport(logit: Tensor, a: Tensor, eta: float) -> Tensor:
    """τ = dℓ/da at a fixed quantile of q(ℓ; a): ∫_ℓ^∞ (y − μ) q(y; a) dy / q(ℓ; a), with μ = ψ(a) − ψ(η − a).

    The integral over (−∞, ℓ), negated, is the same. Taking the side away from the mode keeps the integrand
    falling. Gauss–Legendre nodes spread as e^v − 1 cover both the scale 1 and the tail of length 1/a.
    """
    logit, a = logit[..., None], a[..., None]
    side = torch.where(logit > (a / (eta - a)).log(), 1.0, -1.0)
    at_start = softplus(logit)

    def log_ratio(distance: Tensor) -> Tensor:
        return a * side * distance - eta * (softplus(logit + side * distance) - at_start)

    with torch.no_grad():
        log_reach, bracket = torch.zeros_like(logit), 16.0
        for _ in range(9):  # bisection for a reach within e^±16
            bracket /= 2
            log_reach += torch.where(log_ratio(log_reach.exp()) > -NEGLIGIBLE, bracket, -bracket)
        extent = (log_reach + bracket).exp().log1p()
    nodes, weights = _legendre(logit.device)
    distance = (extent * nodes).expm1()
    centred = side * (logit - a.digamma() + (eta - a).digamma()) + distance
    return (centred * log_ratio(distance).exp() * ((distance + 1) * extent * weights)).sum(-1)
