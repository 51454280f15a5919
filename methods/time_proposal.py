"""Importance sampling of the time variable u, learned from the losses seen."""

import torch
from torch import Tensor, nn

BINS = 32
UNIFORM_SHARE = 0.1  # caps every weight at 10, whatever the estimate has missed


class TimeProposal(nn.Module):
    """A histogram on (0, 1) in proportion to the root mean square of the loss, which minimises the variance."""

    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(2, BINS, dtype=torch.float64))  # draws, and their Σ loss²

    def transform(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """From uniform draws (B,) to times u and weights 1/p(u). It is monotone, so strata stay strata."""
        count, squares = self.moments
        prior = squares.sum() / count.sum().clamp_min(1e-9) + 1e-30  # what an unvisited bin is taken to hold
        spread = torch.where(count > 0, squares / count.clamp_min(1e-300), prior).sqrt() + 1e-30
        mass = (1 - UNIFORM_SHARE) * spread / spread.sum() + UNIFORM_SHARE / BINS
        edges = mass.cumsum(0)
        cell = torch.searchsorted(edges, uniform).clamp_max(BINS - 1)
        u = (cell + 1 - (edges[cell] - uniform) / mass[cell]) / BINS
        return u.clamp(0, 1), 1 / (BINS * mass[cell])

    @staticmethod
    def tally(u: Tensor, loss: Tensor) -> Tensor:
        """The moments (2, BINS) of one batch; those of several batches add."""
        cell = (u * BINS).long().clamp_max(BINS - 1)
        values = torch.stack([torch.ones_like(u), loss.detach().double().square()])
        return u.new_zeros(2, BINS).index_add_(1, cell, values)

    def update(self, tally: Tensor, memory: float = 1.0) -> None:
        self.moments.mul_(memory).add_(tally)
