"""Masked (absorbing-state) diffusion, as in MD4 and MDLM."""

import torch
from torch import Tensor
from torch.nn import functional as F

from methods.base import Bound, Draw, Network, Sampler
from methods.domain import DISCRETE, Domain
from methods.noise import Noise
from methods.posterior import PosteriorMethod, cross_entropy, times


class MaskedDiffusion(PosteriorMethod):
    """The state (B, D) holds classes, with K for the mask, and `time` is the share of positions masked.

    The network sees the state alone. The continuous-time bound ∫ E[Σ_masked −log π] dt/t is then exactly the mean
    over n = 1, ..., D of (D/n) E[Σ −log π] with n positions masked, whose weight cannot blow up.
    """

    domains = DISCRETE
    space = "Categorical"
    clean_time, noisy_time = 0.0, 1.0

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.mask = self.out_channels = domain.classes
        self.in_channels = 2 if domain.ordered else domain.classes + 1

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        order = noise.uniform(x.double()).argsort(-1)
        return x.masked_fill(order < (time * x.shape[1]).ceil()[:, None], self.mask)

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.domain.unit(x).masked_fill(self.diffuse(x, u, noise) == self.mask, 0.5)

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        hidden = state == self.mask
        if self.domain.ordered:
            seen = torch.stack([(2 * self.domain.unit(state) - 1) * ~hidden, hidden], dim=-1)
        else:
            seen = F.one_hot(state, self.mask + 1)
        return seen.float(), 3 * hidden.float().mean(-1)

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        possible = (state[..., None] == torch.arange(self.mask, device=state.device)) | (state == self.mask)[..., None]
        return torch.where(possible, 0.0, -torch.inf)

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        state = self.diffuse(x, u.clamp_min(1e-12), noise)
        return cross_entropy(self.class_logits(net, state, u), x) / (state == self.mask).double().mean(-1)

    def bounds(self) -> dict[str, Bound]:
        """The chain starts with everything masked and ends on the data, so its two ends cost nothing."""
        return {"continuous": Bound(lambda x: times(0, x), self.loss, lambda net, x, noise: times(0, x))}

    def sample(self, net: Network, calls: int, noise: Noise) -> Draw:
        """From t to s, each masked position is drawn with probability (t − s)/t."""
        state = noise.empty(self.domain.positions, dtype=torch.long).fill_(self.mask)
        for left in range(calls, 0, -1):
            classes = noise.categorical(self.class_logits(net, state, times(left / calls, state)).softmax(-1))
            state = torch.where(noise.uniform(state.double()) < 1 / left, classes, state)
        return Draw(self.as_values(state))

    def samplers(self) -> dict[str, Sampler]:
        return {"ancestral": self.sample}
