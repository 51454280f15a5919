"""τLDR (Campbell et al. 2022): a continuous-time chain on the classes, sampled by tau-leaping."""

import math
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from methods.base import Draw, Network, Sampler, check_between, total
from methods.chains import TINY, ChainMethod, Dense, Mixing, Transition, generalised_kl
from methods.domain import Domain
from methods.noise import Noise
from methods.posterior import cross_entropy, distinct, times

UNIFORM_MIXING = 10.0  # ∫β at t = 1 for the uniform kernel, which keeps e^−10 of the signal
CORRECT_BELOW, CORRECTOR_STEP = 0.1, 1.5
ROUNDING = 1e-14  # of the eigendecomposition


def integrated_rate(t: float) -> float:
    return 3 * (100**t - 1)


def _jump_variance(width: float) -> float:
    return sum(d**2 * math.exp(-((d / width) ** 2)) for d in range(-64, 65))


def local_rates(levels: int) -> tuple[Tensor, Tensor]:
    """Jump rates (K, K) without a diagonal, and the wide Gaussian law (K,) that they keep by detailed balance.

    At 256 levels the jumps have width 6 and the law σ = 512. Fewer levels scale both, and mix equally far.
    """
    level, width = torch.arange(levels, dtype=torch.float64), max(1.0, 6 * levels / 256)
    stationary = (-(((level - level.mean()) / (2 * levels)) ** 2) / 2).softmax(0)
    rates = (-(((level - level[:, None]) / width) ** 2)).exp() * (stationary / stationary[:, None]).clamp_max(1)
    speed = (levels / 256) ** 2 * _jump_variance(6) / _jump_variance(width)
    return speed * (rates * (rates > ROUNDING)).fill_diagonal_(0), stationary


class TauLDR(ChainMethod):
    """q(x_t | x_0) = exp(R ∫β) with ∫β = 3(100^t − 1), and `time` is log ∫β.

    The published `t_min` is 0.01. The default is lower, so that the factorised decoder costs next to nothing.
    """

    rates: Tensor
    eigenvalues: Tensor
    left: Tensor
    right: Tensor

    def __init__(
        self,
        domain: Domain,
        kernel: str = "auto",
        head: str = "auto",
        auxiliary: float = 0.001,
        t_min: float = 1e-4,
        correctors: int = 10,
    ) -> None:
        super().__init__(domain, kernel, head, auxiliary)
        check_between("t_min", t_min, 1e-6, 0.05)
        check_between("correctors", correctors, 1, 100)
        self.t_min, self.correctors = t_min, int(correctors)
        self.clean_time, self.noisy_time = (math.log(integrated_rate(t)) for t in (t_min, 1))
        self.speed = UNIFORM_MIXING / integrated_rate(1)
        if self.local:
            rates, stationary = local_rates(self.classes)
            root = stationary.sqrt()
            eigenvalues, vectors = torch.linalg.eigh(root[:, None] * (rates - rates.sum(1).diag()) / root)
            self.stationary = stationary.float()
            tables = {"rates": rates.float(), "eigenvalues": eigenvalues}
            for name, table in (tables | {"left": vectors / root[:, None], "right": vectors.T * root}).items():
                self.register_buffer(name, table)

    def transition(self, time: Tensor) -> Transition:
        if not self.local:
            return Mixing(-(-self.speed * time.exp()).expm1(), self.classes)
        decay = (distinct(time).exp()[:, None, None] * self.eigenvalues).clamp_min(-60).exp()
        return Dense(((self.left * decay) @ self.right).clamp_min(ROUNDING).float())

    def _rates(self, state: Tensor, into: bool) -> Tensor:
        """R(· → x) or R(x → ·), (B, D, K)."""
        if self.local:
            return (self.rates.T if into else self.rates)[state]
        return (1 - F.one_hot(state, self.classes)) * (self.speed / self.classes)

    def _reverse_rates(self, state: Tensor, marginal: Tensor) -> Tensor:
        """R̂(x → x′) = R(x′ → x) q(x′)/q(x), for a law q (B, D, K) of each position at this time."""
        return self._rates(state, into=True) * marginal / marginal.gather(-1, state[..., None]).clamp_min(TINY)

    def terms(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """The KL between the reverse jump rates given x_0 and the model's, per unit of u."""
        time = self.time_along(u)
        transition = self.transition(time)
        given = transition.row(x)
        state = noise.categorical(given)
        belief = self.belief(net, state, time)
        truth, model = (self._reverse_rates(state, q) for q in (given, transition.push(belief.softmax(-1))))
        auxiliary = cross_entropy(belief + transition.column(state).log(), x)
        dt_du = self.span * time.exp() / (math.log(100) * (time.exp() + 3))
        return self.span * time.exp() * total(generalised_kl(truth, model)), dt_du * auxiliary

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.domain.unit(self.diffuse(x, (3 * (100**u - 1)).log(), noise))

    def _leap(self, net: Network, state: Tensor, t: float, length: float, noise: Noise, corrector: bool) -> Tensor:
        """Poisson numbers of every jump at once. Levels add them up; classes take one of them."""
        time = times(math.log(integrated_rate(t)), state)
        rates = self._reverse_rates(state, self.transition(time).push(self.belief(net, state, time).softmax(-1)))
        if corrector:
            rates = rates + self._rates(state, into=False)
        counts = noise.poisson((length * rates).clamp_max(1e6))
        if not self.local:
            return torch.where(counts.any(-1), noise.categorical(counts), state)
        moves = (counts * (torch.arange(self.classes, device=state.device) - state[..., None])).sum(-1)
        return (state + moves.long()).clamp(0, self.classes - 1)

    def _grid(self, calls: int, correctors: int) -> list[float]:
        """The most equal steps of t that fit into the calls, with their correctors."""
        for points in range(calls, 1, -1):
            grid = torch.linspace(1, self.t_min, points, dtype=torch.float64)
            if points + correctors * int((grid[1:-1] < CORRECT_BELOW).sum()) <= calls:
                break
        return grid.tolist()

    def sample(self, net: Network, calls: int, noise: Noise, correctors: int = 0) -> Draw:
        state = self.sample_prior(noise)
        for index, (t, s) in enumerate(pairwise(grid := self._grid(calls, correctors))):
            length = integrated_rate(t) - integrated_rate(s)
            state = self._leap(net, state, t, length, noise, corrector=False)
            for _ in range(correctors if s < CORRECT_BELOW and index + 2 < len(grid) else 0):
                state = self._leap(net, state, s, CORRECTOR_STEP * length, noise, corrector=True)
        return self.read_out(net, state, self.clean_time, noise)

    def samplers(self) -> dict[str, Sampler]:
        return {"tau_leaping": self.sample, "tau_corrector": partial(self.sample, correctors=self.correctors)}
