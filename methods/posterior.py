"""The posterior form and the decoder, which every method with a per-position forward kernel shares."""

from abc import abstractmethod

import torch
from torch import Tensor

from methods.base import Draw, Method, Network, Unsupported, check_choice, total
from methods.domain import Domain
from methods.noise import Noise


def times(time: float, like: Tensor) -> Tensor:
    """The same time for each row of `like`."""
    return torch.full((1,), time, dtype=torch.float64, device=like.device).expand(len(like))


def distinct(time: Tensor) -> Tensor:
    """A single time if `times` made them all the same, so that a table for that time is built only once."""
    return time[:1] if time.stride(0) == 0 else time


class PosteriorMethod(Method):
    """A method that noises each position on its own.

    Each has its own `time`, a float64 tensor (B,) that runs from `clean_time` to `noisy_time`.
    """

    clean_time: float
    noisy_time: float
    log_marginals: Tensor

    def __init__(self, domain: Domain, prediction: str = "posterior", others: tuple[str, ...] = ("direct",)) -> None:
        super().__init__(domain)
        check_choice("prediction", prediction, ("auto", "posterior", *others))
        self.posterior_form = prediction == "posterior" or (prediction == "auto" and domain.few_classes)
        if self.posterior_form and not domain.discrete:
            raise Unsupported("the posterior form needs discrete data")
        if domain.marginals is not None:
            self.register_buffer("log_marginals", domain.marginals.log())

    @property
    def separation(self) -> float:
        """At the clean end, half the gap between two levels in standard deviations of the noise.

        A direct prediction cannot resolve hundreds of levels, so its likelihood stops where the noise is 0.4 of a
        level and the noisy data are still smooth.
        """
        return 4.0 if self.posterior_form or self.domain.few_classes else 1.25

    @property
    def span(self) -> float:
        return self.noisy_time - self.clean_time

    def time_along(self, u: Tensor) -> Tensor:
        return self.clean_time + self.span * u

    def equal_steps(self, points: int) -> list[float]:
        """A sampler's grid, from noisy to clean."""
        return torch.linspace(self.noisy_time, self.clean_time, points, dtype=torch.float64).tolist()

    @abstractmethod
    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        """A draw from the forward marginal q(state | x)."""

    @abstractmethod
    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        """log q(state_i | x_i = k), (B, D, K), up to a term that does not depend on k."""

    @abstractmethod
    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The network's input and time input."""

    def belief(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """Logits (B, D, K) of x_i given the other positions: the training marginals, corrected by the network."""
        if not self.posterior_form:
            return self.log_marginals
        correction = net(*self.observe(state, time))
        return correction + self.log_marginals.to(correction.dtype)

    def class_logits(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """log p(x_i = k | state) up to a constant, (B, D, K). At `clean_time` this is every method's decoder.

        A network that outputs zero makes it exact for independent positions.
        """
        return self.class_log_likelihood(state, time) + self.belief(net, state, time)

    def decoder_nll(self, net: Network, x: Tensor, state: Tensor) -> Tensor:
        """−log p(x | state) at `clean_time`, (B,)."""
        # A few rows at a time keep (B, D, 256) out of memory.
        rows = len(x) if self.posterior_form else max(1, 2**22 // self.log_marginals.numel())
        parts = zip(x.split(rows), state.split(rows), strict=True)
        return torch.cat([cross_entropy(self.class_logits(net, z, times(self.clean_time, z)), k) for k, z in parts])

    def decoder_term(self, net: Network, x: Tensor, noise: Noise) -> Tensor:
        """One draw of the decoder term of a variational bound."""
        return self.decoder_nll(net, x, self.diffuse(x, times(self.clean_time, x), noise))

    def as_values(self, classes: Tensor) -> Tensor:
        """Class indices on the scale of `Draw`."""
        return self.domain.unit(classes) if self.domain.ordered else classes

    def draw_classes(self, net: Network, state: Tensor, time: float, noise: Noise) -> Tensor:
        """A draw from the posterior over classes, on the scale of `Draw`."""
        return self.as_values(noise.categorical(self.class_logits(net, state, times(time, state)).softmax(-1)))

    def read_out(self, net: Network, state: Tensor, time: float, noise: Noise) -> Draw:
        """A sampler's last network call, which turns its final state into samples."""
        return Draw(self.draw_classes(net, state, time, noise))


def cross_entropy(logits: Tensor, x: Tensor) -> Tensor:
    """−Σ_i log softmax(logits_i)[x_i], (B,)."""
    return -total(logits.log_softmax(-1).gather(-1, x[..., None]))
