"""Methods with a continuous state: what their likelihood needs, and the probability-flow sampler."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import pairwise

from torch import Tensor

from methods.base import Draw, Network, Unsupported
from methods.noise import Noise
from methods.posterior import PosteriorMethod, times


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


class FlowMethod(PosteriorMethod):
    """A method whose state (B, D, F) is unconstrained and has a probability-flow ODE."""

    chart = Chart()

    @abstractmethod
    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        """log q(state | x), (B,)."""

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

    def sample_heun(self, net: Network, calls: int, noise: Noise) -> Draw:
        """The probability flow by Heun's method, on equal steps of time."""

        def velocity(y: Tensor, time: float) -> Tensor:
            state = self.chart.to_state(y, time)
            return self.chart.velocity(state, self.velocity(net, state, times(time, state)))

        grid = self.equal_steps(heun_points(calls))
        y = heun(velocity, self.chart.from_state(self.sample_prior(noise), grid[0]), grid)
        return self.read_out(net, self.chart.to_state(y, grid[-1]), grid[-1], noise)


def heun_points(calls: int) -> int:
    """Grid points for two calls a step and one to read out."""
    return (calls + 1) // 2


def heun(velocity: Callable[[Tensor, float], Tensor], state: Tensor, grid: list[float]) -> Tensor:
    for t, s in pairwise(grid):
        slope = velocity(state, t)
        state = state + (s - t) / 2 * (slope + velocity(state + (s - t) * slope, s))
    return state
