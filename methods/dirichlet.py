"""Dirichlet diffusion (DDSM, Avdeyev et al. 2023), in the form that treats all classes alike."""

import math
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from methods.base import Bound, Draw, Network, Sampler, check_between, per_example, total
from methods.coordinates import log_ratios, log_simplex
from methods.domain import DISCRETE, Domain
from methods.flow import FlowMethod
from methods.noise import Noise
from methods.posterior import distinct, times
from methods.schedule import softplus
from methods.wright_fisher import WrightFisher


class DirichletDiffusion(FlowMethod):
    """dx = (s/2)(1 − Kx) dt + √(sC) dW on the simplex, with C = diag(x) − xxᵀ and s = 2/K.

    The state is log(x_i/x_K), and `time` is log(e^t − 1), which plays the part of −log SNR. A `dilation` above 1
    runs the reverse SDE that much faster below t = `dilate_below`, which biases samples towards modes.
    """

    domains = DISCRETE
    space = "Simplex"

    def __init__(
        self, domain: Domain, t_max: float | None = None, dilation: float = 1.0, dilate_below: float | None = None
    ) -> None:
        super().__init__(domain)
        self.classes = self.in_channels = self.out_channels = domain.classes
        t_max = 6.3 + math.log(self.classes) if t_max is None else t_max  # the prior term decays as (K e^−t)²
        check_between("t_max", t_max, math.log(self.classes), 20)
        dilate_below = math.inf if dilate_below is None else dilate_below
        check_between("dilation", dilation, 1, 100)
        check_between("dilate_below", dilate_below, 0, math.inf)
        self.kernel = WrightFisher(self.classes, t_max)
        self.speed, self.dilation, self.dilate_below = 2 / self.classes, dilation, dilate_below
        self.clean_time, self.noisy_time = (math.log(math.expm1(t)) for t in (self.kernel.t_min, t_max))

    def _diffuse(self, x: Tensor, time: Tensor, noise: Noise, dtype: torch.dtype) -> Tensor:
        cumulative = self.kernel.lines(softplus(time)).cumsum(-1)
        lines = torch.searchsorted(cumulative, noise.uniform(x.double()))
        exponentials = -noise.uniform(noise.empty(x.shape[1], self.classes, dtype=dtype)).clamp_min(1e-30).log()
        gammas = exponentials.scatter(-1, x[..., None], noise.gamma((1 + lines).to(dtype))[..., None])
        return log_ratios(gammas.log())

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        return self._diffuse(x, time, noise, torch.float64)

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        point = log_simplex(self.diffuse(x, self.time_along(u), noise)).exp()
        return point @ self.domain.unit(torch.arange(self.classes, device=x.device))

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        centred = log_simplex(state).exp() - 1 / self.classes
        return centred * math.sqrt(self.classes), (time - math.log(self.classes - 1)) / 4

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        return self.kernel.log_ratio(log_simplex(state), softplus(distinct(time)))[0]

    def _scores(self, net: Network, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior π, and the score R′(x_k)/R(x_k) that class k would give; both (B, D, K)."""
        log_r, log_slope = self.kernel.log_ratio(log_simplex(state), softplus(distinct(time)))
        return (log_r + self.belief(net, state, time)).softmax(-1), (log_slope - log_r).exp()

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The integrand of the bound, (s/2)(ĝ − g)ᵀ C (ĝ − g) dt/du, with ĝ_k = π_k R′(x_k)/R(x_k)."""
        time = self.time_along(u)
        state = self._diffuse(x, time, noise, torch.float32)
        posterior, scores = self._scores(net, state, time)
        error, point = (posterior - F.one_hot(x, self.classes)) * scores, log_simplex(state).exp()
        centred = error - (point * error).sum(-1, keepdim=True)
        return self.speed / 2 * self.span * time.sigmoid() * total(point * centred.square())

    def prior_term(self, x: Tensor) -> Tensor:
        return times(x.shape[1] * self.kernel.kl_to_flat(self.kernel.t_max), x)

    def bounds(self) -> dict[str, Bound]:
        return {"continuous": Bound(self.prior_term, self.loss, self.decoder_term)}

    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """d log(x_i/x_K)/dt = −(s/2)(ĝ_i − ĝ_K)."""
        posterior, scores = self._scores(net, state, time)
        return -self.speed / 2 * per_example(time.sigmoid(), state) * log_ratios(posterior * scores)

    def sample_prior(self, noise: Noise) -> Tensor:
        ones = noise.empty(self.domain.positions, self.classes, dtype=torch.float64).fill_(1)
        return log_ratios(noise.gamma(ones).log())

    def prior_log_density(self, state: Tensor) -> Tensor:
        return total(log_simplex(state)) + state.shape[1] * math.lgamma(self.classes)

    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        return self.prior_log_density(state) + total(self.class_log_likelihood(state, time).gather(-1, x[..., None]))

    def _sde_steps(self, steps: int) -> list[tuple[float, float]]:
        """(time, length in t) of each step. Where time is dilated, steps are that much denser and longer."""
        fine = torch.linspace(self.noisy_time, self.clean_time, 4097, dtype=torch.float64)
        factor = torch.where(softplus(fine) < self.dilate_below, self.dilation, 1.0).double()
        # Little happens at the noisy end, so steps grow there, as in the Karras grid.
        work = (factor * (-fine / 4).exp()).cumsum(0)
        marks = torch.searchsorted(work, torch.linspace(work[0], work[-1], steps + 1, dtype=torch.float64))
        t, knots = softplus(fine), marks.clamp_max(len(fine) - 1).tolist()
        return [(float(fine[i]), float(factor[i] * (t[i] - t[j]))) for i, j in pairwise(knots)]

    def sample_sde(self, net: Network, calls: int, noise: Noise) -> Draw:
        """The reverse SDE, which is the forward one plus the drift sCĝ, by a splitting that stays on the simplex.

        The drift multiplies x by e^(shĝ). Then n = K/(e^h − 1) lines are drawn from x, and a Dirichlet point from
        them: to first order in h that is the forward step. Nothing needs clipping.
        """
        state = self.sample_prior(noise)
        for time, h in self._sde_steps(calls - 1):
            posterior, scores = self._scores(net, state, times(time, state))
            point = (log_simplex(state) + self.speed * h * posterior * scores).softmax(-1)
            lines = noise.poisson(self.classes / math.expm1(max(h, 1e-9)) * point)
            state = log_ratios(noise.gamma(1 + lines).log())
        return self.read_out(net, state, self.clean_time, noise)

    def samplers(self) -> dict[str, Sampler]:
        return {"sde": self.sample_sde, "heun": self.sample_heun}
