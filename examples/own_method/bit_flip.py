"""A complete method: bits are flipped at random, and the network guesses the clean ones."""

from itertools import pairwise

import torch

from methods.base import Bound, Draw, Method, total

STEPS = 100


def flip_chance(step):
    """The chance (B, 1) that a bit differs from the data after this many steps: ½ at the last."""
    return step[:, None] / STEPS / 2


def step_back(z, clean, s, t):
    """P(bit is 1 at step s), given the bit z at step t and the chance `clean` that it started as 1."""
    before = clean + flip_chance(s) * (1 - 2 * clean)
    between = (flip_chance(t) - flip_chance(s)) / (1 - 2 * flip_chance(s))
    arrives = torch.where(z == 1, 1 - between, between)
    return before * arrives / (before * arrives + (1 - before) * (1 - arrives))


class BitFlip(Method):
    domains = frozenset({"binary"})
    in_channels = out_channels = 1

    def guess(self, net, z, t):
        return net(2 * z[..., None] - 1, t / STEPS)[..., 0].clamp(-15, 15).sigmoid()

    def loss(self, net, x, u, noise):
        """STEPS times the KL between the true and the model's reverse step, at the step that u picks."""
        t, x = (u * STEPS).ceil().clamp_min(1), x.double()
        z = (x - (noise.uniform(x) < flip_chance(t)).double()).abs()
        p, q = step_back(z, x, t - 1, t), step_back(z, self.guess(net, z, t), t - 1, t)
        return STEPS * total(p.xlogy(p) - p * q.log() + (1 - p).xlogy(1 - p) - (1 - p) * (1 - q).log())

    def bounds(self):
        """The last step is pure noise and the first is in the loss, so the prior and decoder terms are 0."""
        return {"chain": Bound(lambda x: 0 * total(x), self.loss, lambda net, x, noise: 0 * total(x))}

    def sample(self, net, calls, noise):
        z = (noise.uniform(noise.empty(self.domain.positions)) < 0.5).double()
        grid = torch.linspace(STEPS, 0, min(calls, STEPS) + 1).round().to(z)[:, None].expand(-1, len(z))
        for t, s in pairwise(grid):
            z = (noise.uniform(z) < step_back(z, self.guess(net, z, t), s, t)).double()
        return Draw(z)

    def samplers(self):
        return {"ancestral": self.sample}
