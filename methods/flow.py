"""Methods with a continuous state: the posterior form, the decoder, and the probability-flow sampler."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from methods.base import Draw, Method, Network, Unsupported, check_choice, total
from methods.domain import Domain
from methods.noise import Noise

SEPARATION = 4.0  # at the clean end, half the gap between two classes in standard deviations of the noise


class Chart:
    """The coordinates y in which a solver follows the flow; here, the state itself.

    Straighter paths need fewer steps. Densities and divergences always refer to the state, so no Jacobian enters.
    """

    def from_state(self, state: Tensor, time: float) -> Tensor:
        return state

    def to_state(self, y: Tensor, time: float) -> Tensor:
        return y

    def velocity(self, state: Tensor, velocity: Tensor) -> Tensor:
        """dy/d time, from d state/d time."""
        return velocity


class FlowMethod(Method):
    """A method whose state (B, D, F) is unconstrained and has a probability-flow ODE.

    Each method has its own `time`, a float64 tensor (B,) that runs from `clean_time` to `noisy_time`.
    """

    clean_time: float
    noisy_time: float
    log_marginals: Tensor
    chart = Chart()

    def __init__(self, domain: Domain, prediction: str) -> None:
        super().__init__(domain)
        check_choice("prediction", prediction, ("auto", "posterior", "direct", "noise"))
        self.posterior_form = prediction == "posterior" or (prediction == "auto" and domain.few_classes)
        if self.posterior_form and not domain.discrete:
            raise Unsupported("the posterior form needs discrete data")
        if domain.marginals is not None:
            self.register_buffer("log_marginals", domain.marginals.log())

    @abstractmethod
    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        """A draw from the forward marginal q(state | x)."""

    @abstractmethod
    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        """log q(state | x), (B,)."""

    @abstractmethod
    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        """log q(state_i | x_i = k), (B, D, K), up to a term that does not depend on k."""

    @abstractmethod
    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The network's input and time input."""

    @abstractmethod
    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """d state / d time along the probability flow."""

    @abstractmethod
    def sample_prior(self, noise: Noise) -> Tensor:
        """A float64 state at `noisy_time`."""

    @abstractmethod
    def prior_log_density(self, state: Tensor) -> Tensor:
        """The log density (B,) of `sample_prior`."""

    def embed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Continuous data as a noise-free state at `clean_time`, and log |d state / dx| (B,)."""
        raise Unsupported("this method has no density on continuous data")

    def class_logits(self, net: Network, state: Tensor, time: Tensor, likelihood: Tensor | None = None) -> Tensor:
        """log p(x_i = k | state) up to a constant, (B, D, K).

        It is log marginal_ik + log q(state_i | k), which is exact for independent positions, plus the network's
        correction in the posterior form. At `clean_time` this is every method's decoder.
        """
        if likelihood is None:
            likelihood = self.class_log_likelihood(state, time)
        logits = likelihood + self.log_marginals.to(likelihood.dtype)
        return logits + net(*self.observe(state, time)) if self.posterior_form else logits

    def decoder_nll(self, net: Network, x: Tensor, state: Tensor) -> Tensor:
        """−log p(x | state) at `clean_time`, (B,)."""
        # Without a network call, a few rows at a time keep (B, D, 256) out of memory.
        rows = len(x) if self.posterior_form else max(1, 2**22 // self.log_marginals.numel())
        parts = []
        for classes, states in zip(x.split(rows), state.split(rows), strict=True):
            log_probs = self.class_logits(net, states, times(self.clean_time, states)).log_softmax(-1)
            parts.append(-total(log_probs.gather(-1, classes[..., None])))
        return torch.cat(parts)

    def decoder_term(self, net: Network, x: Tensor, noise: Noise) -> Tensor:
        """One draw of the decoder term of a variational bound."""
        return self.decoder_nll(net, x, self.diffuse(x, times(self.clean_time, x), noise))

    def draw_classes(self, net: Network, state: Tensor, time: float, noise: Noise) -> Tensor:
        """A draw from the posterior over classes, on the scale of `Draw`."""
        classes = noise.categorical(self.class_logits(net, state, times(time, state)).softmax(-1))
        return self.domain.unit(classes) if self.domain.ordered else classes

    def read_out(self, net: Network, state: Tensor, time: float, noise: Noise) -> Draw:
        """A sampler's last network call, which turns its final state into samples."""
        return Draw(self.draw_classes(net, state, time, noise))

    def sample_heun(self, net: Network, calls: int, noise: Noise) -> Draw:
        """The probability flow by Heun's method, on equal steps of time."""

        def velocity(y: Tensor, time: float) -> Tensor:
            state = self.chart.to_state(y, time)
            return self.chart.velocity(state, self.velocity(net, state, times(time, state)))

        grid = torch.linspace(self.noisy_time, self.clean_time, heun_points(calls), dtype=torch.float64).tolist()
        y = heun(velocity, self.chart.from_state(self.sample_prior(noise), grid[0]), grid)
        return self.read_out(net, self.chart.to_state(y, grid[-1]), grid[-1], noise)


def times(time: float, like: Tensor) -> Tensor:
    """The same time for each row of `like`."""
    return torch.full((len(like),), time, dtype=torch.float64, device=like.device)


def heun_points(calls: int) -> int:
    """Grid points for two calls a step and one to read out."""
    return (calls + 1) // 2


def heun(velocity: Callable[[Tensor, float], Tensor], state: Tensor, grid: list[float]) -> Tensor:
    for t, s in pairwise(grid):
        slope = velocity(state, t)
        state = state + (s - t) / 2 * (slope + velocity(state + (s - t) * slope, s))
    return state
