"""What Markov chains on the classes themselves share: transition matrices, the network's view, and its heads."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from methods.base import Bound, Network, Unsupported, check_between, check_choice, per_example, total
from methods.domain import DISCRETE, Domain
from methods.noise import Noise
from methods.posterior import PosteriorMethod, times

TINY = 1e-30
LOCAL_KERNEL_LEVELS = range(16, 257)  # with fewer the published kernels do not mix; with more their tables are huge


@dataclass(frozen=True)
class Dense:
    """A matrix Q from row to column: (B, K, K), or (1, K, K) for all examples."""

    matrix: Tensor

    def row(self, x: Tensor) -> Tensor:
        """Q[x, ·], from (B, D) to (B, D, K)."""
        return self.matrix[torch.arange(len(self.matrix), device=x.device)[:, None], x]

    def column(self, x: Tensor) -> Tensor:
        """Q[·, x]."""
        return Dense(self.matrix.mT).row(x)

    def push(self, p: Tensor) -> Tensor:
        """pQ, for p (B, D, K)."""
        return p @ self.matrix


@dataclass(frozen=True)
class Mixing:
    """Q = (1 − mixed) I + mixed · 11ᵀ/K, at a cost linear in K."""

    mixed: Tensor  # (B,)
    classes: int

    def row(self, x: Tensor) -> Tensor:
        return self.push(F.one_hot(x, self.classes).float())

    column = row

    def push(self, p: Tensor) -> Tensor:
        return per_example(1 - self.mixed, p) * p + per_example(self.mixed, p) / self.classes


Transition = Dense | Mixing


def discretised_logistic(location: Tensor, log_scale: Tensor, levels: int) -> Tensor:
    """Log probabilities (B, D, K) of equally spaced levels on [−1, 1], up to a constant, from (B, D, 1) each."""
    inverse, half = (-log_scale.clamp(-9, 5)).exp(), 1 / (levels - 1)
    centred = torch.linspace(-1, 1, levels, device=location.device) - location
    # σ(a) − σ(b) = σ(a) σ(−b) (1 − e^(b − a)), and the last factor is the same for every level.
    return F.logsigmoid(inverse * (centred + half)) + F.logsigmoid(inverse * (half - centred))


class ChainMethod(PosteriorMethod):
    """The state (B, D) holds classes.

    `kernel`: jumps go to any class (`uniform`) or to nearby levels (`gaussian`). `head`: the network gives `logits`,
    or the location and scale of a discretised `logistic`. `auxiliary` weighs a cross-entropy added to the bound.
    """

    domains = DISCRETE
    space = "Categorical"
    stationary: Tensor

    def __init__(self, domain: Domain, kernel: str, head: str, auxiliary: float) -> None:
        super().__init__(domain)
        check_choice("kernel", kernel, ("auto", "uniform", "gaussian"))
        check_choice("head", head, ("auto", "logits", "logistic"))
        check_between("auxiliary", auxiliary, 0, 1e3)
        can_be_local = domain.kind == "quantized" and domain.classes in LOCAL_KERNEL_LEVELS
        if kernel == "gaussian" and not can_be_local:
            raise Unsupported("the gaussian kernel needs 16 to 256 ordered levels")
        if head == "logistic" and not domain.ordered:
            raise Unsupported("the logistic head needs ordered levels")
        self.local = can_be_local and kernel != "uniform"
        self.logistic = head == "logistic" or (head == "auto" and not domain.few_classes)
        self.classes, self.auxiliary = domain.classes, auxiliary
        self.in_channels = 1 if domain.ordered else domain.classes
        self.out_channels = 2 if self.logistic else domain.classes
        self.register_buffer("stationary", torch.full((domain.classes,), 1 / domain.classes))

    @abstractmethod
    def transition(self, time: Tensor) -> Transition:
        """q(x_t | x_0)."""

    @abstractmethod
    def terms(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """The integrand of the bound, and the cross-entropy on the same scale; both (B,)."""

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        return noise.categorical(self.transition(time).row(x))

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        return self.transition(time).column(state).clamp_min(TINY).log()

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        seen = 2 * self.domain.unit(state)[..., None] - 1 if self.domain.ordered else F.one_hot(state, self.classes)
        return seen.float(), 3 * (time - self.clean_time) / self.span

    def belief(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        if not self.logistic:
            return super().belief(net, state, time)
        seen, time_input = self.observe(state, time)
        location, log_scale = net(seen, time_input).chunk(2, dim=-1)
        return discretised_logistic((seen + location).tanh(), log_scale - 2, self.classes)

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        bound, cross_entropy = self.terms(net, x, u, noise)
        return bound + self.auxiliary * cross_entropy

    def prior_term(self, x: Tensor) -> Tensor:
        final = self.transition(times(self.noisy_time, x)).row(x)
        return total(generalised_kl(final, self.stationary)).double()

    def bounds(self) -> dict[str, Bound]:
        return {"chain": Bound(self.prior_term, lambda *arguments: self.terms(*arguments)[0], self.decoder_term)}

    def sample_prior(self, noise: Noise) -> Tensor:
        return noise.categorical(self.stationary.expand(noise.count, self.domain.positions, -1))


def generalised_kl(p: Tensor, q: Tensor) -> Tensor:
    """p log(p/q) − p + q, element by element: the KL between two Poisson rates, and never negative."""
    return p * (p.clamp_min(TINY).log() - q.clamp_min(TINY).log()) - p + q
