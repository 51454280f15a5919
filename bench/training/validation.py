"""Scores on validation data, by which checkpoints and settings are chosen."""

import torch
from torch import Tensor

from bench.assembly import as_batch
from bench.data.dataset import Dataset, subset
from methods.base import Bound, Method, Network
from methods.noise import Noise
from methods.time_proposal import BINS, TimeProposal
from methods.variational import Integrand, integrate

_SEED = 7


def batch_size(data: Dataset, requested: int | None) -> int:
    """Examples in one forward pass without gradients."""
    return requested or min(4096, max(16, 2**15 // data.positions))


def _noise(x: Tensor, index: int) -> Noise:
    return Noise.seeded(len(x), _SEED, index, device=x.device).seed_torch()


def mean_integral(
    integrand: Integrand, net: Network, x: Tensor, proposal: TimeProposal, draws: int, rows: int
) -> tuple[float, Tensor]:
    """The mean over x of ∫ integrand du, from about `draws` draws in all, and their tally. Its noise is fixed."""
    strata, total, tally = -(-draws // len(x)), 0.0, torch.zeros_like(proposal.moments)
    for index, part in enumerate(x.split(rows)):
        estimates, counted = integrate(integrand, net, part, _noise(part, index), proposal, strata)
        total, tally = total + float(estimates.sum()), tally + counted
    return total / len(x), tally


def fit_proposal(integrand: Integrand, net: Network, x: Tensor, draws: int, rows: int) -> TimeProposal:
    """A proposal from a pilot run that covers every bin evenly."""
    proposal, examples = TimeProposal().to(x.device), x[: max(1, draws // BINS)]
    proposal.update(mean_integral(integrand, net, examples, proposal, BINS * len(examples), rows)[1])
    return proposal


@torch.no_grad()
def mean_bound(bound: Bound, net: Network, x: Tensor, proposal: TimeProposal, draws: int, rows: int) -> float:
    ends = 0.0
    for index, part in enumerate(x.split(rows)):
        ends += float((bound.prior(part) + bound.decoder(net, part, _noise(part, index))).sum())
    return ends / len(x) + mean_integral(bound.diffusion, net, x, proposal, draws, rows)[0]


def tightest(bounds: dict[str, Bound], net: Network, x: Tensor, draws: int, rows: int) -> str:
    if len(bounds) == 1:
        return next(iter(bounds))
    return min(bounds, key=lambda name: mean_bound(bounds[name], net, x, TimeProposal().to(x.device), draws, rows))


class Validation:
    """Every checkpoint is scored with the same examples, times and noise."""

    def __init__(self, method: Method, data: Dataset, draws: int, rows: int, device: torch.device) -> None:
        self.method, self.draws, self.rows = method, draws, rows
        self.x = as_batch(subset(data.valid, max(1, draws // 4)), device)

        def untrained(x: Tensor, time: Tensor) -> Tensor:
            return x.new_zeros(*x.shape[:2], method.out_channels)

        self.proposal = fit_proposal(method.loss, untrained, self.x, draws, rows)
        self.bound: tuple[Bound, TimeProposal] | None = None
        if data.discrete and (bounds := method.bounds()):
            bound = bounds[tightest(bounds, untrained, self.x[:16], 512, rows)]
            self.bound = bound, fit_proposal(bound.diffusion, untrained, self.x, draws, rows)

    def loss(self, net: Network) -> float:
        """The method's own objective, which chooses the checkpoint."""
        return mean_integral(self.method.loss, net, self.x, self.proposal, self.draws, self.rows)[0]

    def nll(self, net: Network) -> float | None:
        """The variational bound, for the learning curve."""
        return (
            None if self.bound is None else mean_bound(self.bound[0], net, self.x, self.bound[1], self.draws, self.rows)
        )
