"""Latin hypercube sampling of the noise in repeated draws for the same examples."""

import torch
from torch import Tensor

from methods.noise import Noise

GROUP = 8  # draws; a power of two, so that every odd stride visits all of its cells


class LatinNoise(Noise):
    """Noise for a group of draws, over which each value falls once in each eighth of its distribution.

    Every value starts in a random eighth of its own, so any one draw has exactly the law of plain noise, and means
    stay unbiased. Only uniform and normal values, and those made from them, are spread in this way.
    """

    def __init__(self, source: Noise) -> None:
        vars(self).update(vars(source), _bit_streams=source._bit_streams)  # the same streams, which both advance
        self._walks: dict[tuple[int, torch.Size], tuple[Tensor, Tensor]] = {}
        self._member = self._requests = 0

    def member(self, index: int) -> Noise:
        """Begin draw `index` of the group."""
        self._member, self._requests = index, 0
        return self

    def uniform(self, like: Tensor) -> Tensor:
        # Two requests in one draw must be independent, so each follows a walk of its own.
        key = self._requests, like.shape
        self._requests += 1
        if key not in self._walks:
            choice = (super().uniform(like.float()) * GROUP**2).to(torch.uint8)
            self._walks[key] = choice % GROUP, (choice // GROUP) | 1
        start, stride = self._walks[key]
        cell = (start + stride * self._member) % GROUP
        return ((cell + super().uniform(like)) / GROUP).clamp_max(1 - torch.finfo(like.dtype).eps / 2)

    def normal(self, like: Tensor) -> Tensor:
        return torch.special.ndtri(self.uniform(like.double()).clamp_min(2**-53)).to(like.dtype)
