"""The interface between a method and the harness."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from methods.domain import Domain
from methods.noise import Noise

Network = Callable[[Tensor, Tensor], Tensor]
"""Maps an input (B, D, in_channels) and a time input (B,) of order one to (B, D, out_channels)."""


class Unsupported(Exception):
    """This combination has no meaning. It becomes an `unsupported` cell that shows the message."""


class Draw(NamedTuple):
    """Samples before clipping and rounding.

    Ordered data are (B, D) on the scale [0, 1], classes are (B, D) indices, and compositions are (B, D, K).
    """

    values: Tensor
    state: Tensor | None = None  # the sampler's final state on the same scale, where it has one


Sampler = Callable[[Network, int, Noise], Draw]
"""Draws `noise.count` samples with at most the given number of network calls."""


@dataclass(frozen=True)
class Bound:
    """−log p(x) ≤ prior(x) + E diffusion(net, x, u, noise) + E decoder(net, x, noise), with u ~ U(0, 1).

    Each term is (B,), in nats.
    """

    prior: Callable[[Tensor], Tensor]
    diffusion: Callable[[Network, Tensor, Tensor, Noise], Tensor]
    decoder: Callable[[Network, Tensor, Noise], Tensor]
    loose: bool = False  # true if a gap remains even with an exact denoiser


class Method(nn.Module, ABC):
    """A diffusion method. It has no parameters; it is a Module so that its tables follow `.to(device)`."""

    version: ClassVar[int] = 1  # raise it whenever the method's numbers change
    domains: ClassVar[frozenset[str]]
    space: ClassVar[str] = "Other"  # the heading under which Table 2 lists it
    in_channels: int
    out_channels: int

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        if domain.kind not in self.domains:
            raise Unsupported(f"not defined on {domain.kind} data, only on {', '.join(sorted(self.domains))}")
        self.domain = domain

    @abstractmethod
    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The loss (B,) of x at the times that u (B,) in (0, 1) stands for, from clean to noisy.

        The training objective is its mean over uniform u. The harness chooses how to draw u.
        """

    @abstractmethod
    def samplers(self) -> dict[str, Sampler]:
        """The samplers by name. The first is the default."""

    def bounds(self) -> dict[str, Bound]:
        """Variational bounds on discrete data. Of several, the harness takes the best on validation data."""
        return {}

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor | None:
        """Ordered data at the times u, as brightness (B, D) in [0, 1], for the figure of the forward process."""
        return None


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"method.{name} is one of {', '.join(choices)}, not {value!r}")


def check_between(name: str, value: float, low: float, high: float) -> None:
    if not (isinstance(value, int | float) and low <= value <= high):
        raise ValueError(f"method.{name} must lie between {low:g} and {high:g}, not {value!r}")


def per_example(values: Tensor, like: Tensor) -> Tensor:
    """Shape (B,) values so that they broadcast against `like` (B, ...), in its precision."""
    return values.to(like.dtype).reshape(-1, *[1] * (like.ndim - 1))


def total(values: Tensor) -> Tensor:
    """Sum (B, ...) to (B,)."""
    return values.flatten(1).sum(-1)
