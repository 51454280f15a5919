"""The score by which a checkpoint is chosen."""

import torch
from torch import Tensor

from bench.assembly import as_batch
from bench.data.dataset import Dataset, subset
from methods.base import Method, Network
from methods.noise import Noise
from methods.time_proposal import BINS, TimeProposal
from methods.variational import Integrand, integrate

_SEED = 7


def batch_size(data: Dataset, requested: int | None) -> int:
    """Examples in one forward pass without gradients."""
    return requested or min(4096, max(16, 2**15 // data.positions))


def mean_integral(
    integrand: Integrand, net: Network, x: Tensor, proposal: TimeProposal, draws: int, rows: int
) -> tuple[float, Tensor]:
    """The mean over x of ∫ integrand du, from about `draws` draws in all, and their tally. Its noise is fixed."""
    strata, total, tally = -(-draws // len(x)), 0.0, torch.zeros_like(proposal.moments)
    for index, part in enumerate(x.split(rows)):
        noise = Noise.seeded(len(part), _SEED, index, device=x.device)
        torch.manual_seed(noise.seeds[0] ^ 1)
        estimates, counted = integrate(integrand, net, part, noise, proposal, strata)
        total, tally = total + float(estimates.sum()), tally + counted
    return total / len(x), tally


def fit_proposal(integrand: Integrand, net: Network, x: Tensor, draws: int, rows: int) -> TimeProposal:
    """A proposal from a pilot run that covers every bin evenly."""
    proposal, examples = TimeProposal().to(x.device), x[: max(1, draws // BINS)]
    proposal.update(mean_integral(integrand, net, examples, proposal, BINS * len(examples), rows)[1])
    return proposal


class Validation:
    """The method's own loss on validation data, with the same times and noise for every checkpoint."""

    def __init__(self, method: Method, data: Dataset, draws: int, rows: int, device: torch.device) -> None:
        self.method, self.draws, self.rows = method, draws, rows
        self.x = as_batch(subset(data.valid, max(1, draws // 4)), device)

        def untrained(x: Tensor, time: Tensor) -> Tensor:
            return x.new_zeros(*x.shape[:2], method.out_channels)

        self.proposal = fit_proposal(method.loss, untrained, self.x, draws, rows)

    def __call__(self, net: Network) -> float:
        return mean_integral(self.method.loss, net, self.x, self.proposal, self.draws, self.rows)[0]
