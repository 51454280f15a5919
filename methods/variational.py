"""Monte Carlo estimates of a variational bound."""

from collections.abc import Callable

import torch
from torch import Tensor

from methods.base import Bound, Network
from methods.latin import GROUP, LatinNoise
from methods.noise import Noise
from methods.time_proposal import TimeProposal

Integrand = Callable[[Network, Tensor, Tensor, Noise], Tensor]


@torch.no_grad()
def integrate(
    integrand: Integrand, net: Network, x: Tensor, noise: Noise, proposal: TimeProposal, draws: int, latin: bool = False
) -> tuple[Tensor, Tensor]:
    """An unbiased estimate (B,) of ∫_0^1 E integrand du from one draw in each of `draws` strata, and its tally.

    With `latin`, the noise is stratified as well as the times.
    """
    estimate = torch.zeros(len(x), dtype=torch.float64, device=x.device)
    tally = torch.zeros_like(proposal.moments)
    for stratum in range(draws):
        if latin and stratum % GROUP == 0:
            group = LatinNoise(noise)
        u, weight = proposal.transform((stratum + noise.uniform(estimate)) / draws)
        value = integrand(net, x, u, group.member(stratum % GROUP) if latin else noise)
        estimate += weight * value / draws
        tally += proposal.tally(u, value)
    return estimate, tally


@torch.no_grad()
def bound_terms(
    bound: Bound, net: Network, x: Tensor, noise: Noise, proposal: TimeProposal, draws: int
) -> dict[str, Tensor]:
    """The prior, diffusion and decoder terms (B,), in nats."""
    diffusion, _ = integrate(bound.diffusion, net, x, noise, proposal, draws, latin=True)
    return {"prior": bound.prior(x), "diffusion": diffusion, "decoder": bound.decoder(net, x, noise).double()}
