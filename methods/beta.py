"""Beta diffusion (Zhou et al. 2023), with a probability-flow ODE that the paper does not have."""

import math
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from methods import logit_beta
from methods.base import Bound, Draw, Network, Sampler, check_between, check_choice, per_example, total
from methods.domain import Domain
from methods.flow import Chart, FlowMethod
from methods.noise import Noise
from methods.posterior import distinct, times
from methods.schedule import VPSchedule, scalar, softplus

T_MIN = 1e-5
GEOMETRIC_UP_TO = 350  # network calls; the published sampler changes grid here
CHAIN_LENGTHS = (5, 10, 15, 20, 30, 50, 100, 200)


class LogRatioToAlpha(Chart):
    """y = log(z/α), which settles at log x, while logit z goes on moving by hundreds of noise widths."""

    def from_state(self, state: Tensor, time: float) -> Tensor:
        return time - softplus(-state)

    def to_state(self, y: Tensor, time: float) -> Tensor:
        log_z = (y - time).clamp_max(-1e-9)  # only a trial step can overshoot z = 1
        return log_z - (-log_z.expm1()).log()

    def velocity(self, state: Tensor, velocity: Tensor) -> Tensor:
        return 1 + (-state).sigmoid() * velocity


class BetaDiffusion(FlowMethod):
    """z_t ~ Beta(ηα_t x, η(1 − α_t x)) with x = shift + scale · data. The state is logit z, and `time` is −log α_t.

    The loss weighs the conditional KL from t to s = `step_ratio` · t by `omega`, and the marginal KL by the rest.
    `objective="klub"` puts the estimate first in each KL, and "elbo" second. Neither is a likelihood bound.
    """

    domains = frozenset({"binary", "quantized", "interval"})
    space = "Range-bounded"
    in_channels = 1
    chart = LogRatioToAlpha()
    mean: Tensor
    levels: Tensor

    def __init__(
        self,
        domain: Domain,
        objective: str = "klub",
        prediction: str = "auto",
        eta: float = 10_000.0,
        scale: float = 0.39,
        shift: float = 0.6,
        omega: float = 0.99,
        step_ratio: float = 0.95,
        schedule: str = "sigmoid",
        standardize: bool = True,
        grid: str = "auto",
    ) -> None:
        super().__init__(domain, prediction)
        check_choice("objective", objective, ("klub", "elbo"))
        check_choice("schedule", schedule, ("sigmoid", "vp"))
        check_choice("grid", grid, ("auto", "uniform", "geometric"))
        check_between("eta", eta, 1, 1e8)
        check_between("shift", shift, 1e-6 if standardize or domain.discrete else 0, 1)
        check_between("scale", scale, 1e-3, 1 - shift + 1e-12)
        check_between("omega", omega, 0, 1)
        check_between("step_ratio", step_ratio, 0, 0.9999)
        self.objective, self.eta, self.scale, self.shift = objective, float(eta), scale, shift
        self.omega, self.step_ratio, self.schedule = omega, step_ratio, schedule
        self.standardize, self.grid = standardize, grid
        self.out_channels = domain.classes if self.posterior_form else 1
        self.register_buffer("levels", self.rescale(torch.arange(domain.classes))[:, 0])
        if domain.marginals is None:
            self.register_buffer("mean", self.rescale(domain.examples).mean(0))
        else:
            self.register_buffer("mean", domain.marginals @ self.levels[:, None])
        self.t_clean = self._t_where_levels_separate() if domain.discrete else T_MIN
        self.clean_time, self.noisy_time = (float(self.time_at(scalar(t))) for t in (self.t_clean, 1.0))

    def time_at(self, t: Tensor) -> Tensor:
        """−log α_t, for logit α_t = 10 − 23t or for the VP schedule."""
        return softplus(23 * t - 10) if self.schedule == "sigmoid" else VPSchedule().integral(t)

    def _t_where_levels_separate(self) -> float:
        # arcsin √z has standard deviation 1/(2√η) whatever its mean.
        t = torch.linspace(T_MIN, 0.9, 901, dtype=torch.float64)
        angles = ((-self.time_at(t)).exp()[:, None] * self.levels).sqrt().asin()
        separate = t[math.sqrt(self.eta) * angles.diff().amin(-1) >= self.separation]
        return float(separate.max()) if len(separate) else T_MIN

    def rescale(self, x: Tensor) -> Tensor:
        """Data (B, D) to x (B, D, 1) in [shift, shift + scale], never exactly 0."""
        return (self.shift + self.scale * self.domain.unit(x)).clamp_min(1e-9)[..., None]

    def _to_unit(self, x: Tensor) -> Tensor:
        return (x[..., 0] - self.shift) / self.scale

    def _shape(self, x: Tensor, time: Tensor) -> Tensor:
        """a = ηα_t x, the marginal's first parameter."""
        return self.eta * (-time).exp()[:, None, None] * x

    def _marginal_draw(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        a = self._shape(x, time)
        return logit_beta.sample(a, self.eta - a, noise)

    def _conditional(self, x: Tensor, time_t: Tensor, time_s: Tensor) -> tuple[Tensor, Tensor]:
        """z_s = z_t + (1 − z_t)p, where p ~ Beta(η(α_s − α_t)x, η(1 − α_s x))."""
        a_s = self._shape(x, time_s)
        return a_s * per_example(-(time_s - time_t).expm1(), x), self.eta - a_s

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        return self._marginal_draw(self.rescale(x), time, noise)

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.diffuse(x, self.time_at(u), noise).sigmoid()[..., 0]

    def logit_moments(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """The published mean and scale (B,) of logit z_t for x uniform on its range.

        The scale leaves out the covariance of the two Gamma terms, so it is not quite the standard deviation.
        """
        x = self.shift + self.scale * torch.linspace(0, 1, 101, dtype=torch.float64, device=time.device)
        a = self.eta * (-time).exp()[:, None] * x
        shapes = torch.stack([a, self.eta - a])
        width, psi = shapes[..., -1] - shapes[..., 0], shapes.digamma()
        means = (shapes[..., -1].lgamma() - shapes[..., 0].lgamma()) / width
        within = (psi[..., -1] - psi[..., 0]) / width
        between = (torch.trapezoid(psi.square(), dx=0.01) - means.square()).clamp_min(0)
        return means[0] - means[1], (within + between).sum(0).sqrt()

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        if self.standardize:
            mean, scale = self.logit_moments(distinct(time))
            state = (state - per_example(mean, state)) / per_example(scale, state)
        minus_logit = time.expm1().log()
        # Linear in t for both schedules: logit α diverges at the VP schedule's clean end, where little else changes.
        return state, minus_logit / 8 if self.schedule == "sigmoid" else 3 * VPSchedule().inverse(minus_logit)

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        a = self._shape(self.levels, time)
        return a * state - (a.lgamma() + (self.eta - a).lgamma())

    def denoise(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """x̂ (B, D, 1), within the range of x by construction."""
        if self.posterior_form:
            return self.class_logits(net, state, time).softmax(-1) @ self.levels[:, None]
        seen, time_input = self.observe(state, time)
        output = net(seen, time_input) + (seen if self.standardize else 0)
        return self.shift + self.scale * output.clamp(-30, 30).sigmoid()

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        t = T_MIN + (1 - T_MIN) * u
        time_t, time_s = self.time_at(t), self.time_at(self.step_ratio * t)
        truth = self.rescale(x)
        estimate = self.denoise(net, self._marginal_draw(truth, time_t, noise), time_t)
        p, q = (estimate, truth) if self.objective == "klub" else (truth, estimate)
        conditional = logit_beta.kl(*self._conditional(p, time_t, time_s), *self._conditional(q, time_t, time_s))
        marginal = logit_beta.kl_at_concentration(self._shape(p, time_t), self._shape(q, time_t), self.eta)
        return total(self.omega * conditional + (1 - self.omega) * marginal)

    def prior_term(self, x: Tensor) -> Tensor:
        time = times(self.noisy_time, x)
        shapes = self._shape(self.rescale(x), time), self._shape(self.mean, time)
        return total(logit_beta.kl_at_concentration(*shapes, self.eta))

    def chain_term(self, steps: int, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """`steps` times KL(q(z_s | z_t, x) ‖ q(z_s | z_t, x̂)) at the step of a uniform t grid that u picks."""
        index = (u * steps).floor().clamp_max(steps - 1)
        time_s, time_t = (self.time_at(self.t_clean + (1 - self.t_clean) * i / steps) for i in (index, index + 1))
        truth = self.rescale(x)
        estimate = self.denoise(net, self._marginal_draw(truth, time_t, noise), time_t)
        step_kl = logit_beta.kl(*self._conditional(truth, time_t, time_s), *self._conditional(estimate, time_t, time_s))
        return steps * total(step_kl)

    def bounds(self) -> dict[str, Bound]:
        # A step's KL does not vanish with its length, so the bound has a best number of steps and stays loose.
        return {
            f"chain of {steps} steps": Bound(self.prior_term, partial(self.chain_term, steps), self.decoder_term, True)
            for steps in CHAIN_LENGTHS
        }

    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """dℓ/d time = (da/d time) τ(ℓ; a), at a = ηαx̂."""
        a = self._shape(self.denoise(net, state, time), time)
        return -a * logit_beta.transport(state, a, self.eta)

    def _start_from_mean(self, noise: Noise) -> Tensor:
        """The published prior: the marginal at t = 1 of the mean training example."""
        return self._marginal_draw(self.mean, times(self.noisy_time, noise.empty()), noise)

    def sample_prior(self, noise: Noise) -> Tensor:
        """The flow's prior mixes over each position's levels: z_1 keeps a trace of x, and a flow forgets nothing."""
        if not self.domain.discrete:
            return self._start_from_mean(noise)
        x = noise.categorical(self.log_marginals.exp().expand(noise.count, -1, -1))
        return self.diffuse(x, times(self.noisy_time, x), noise)

    def prior_log_density(self, state: Tensor) -> Tensor:
        centres, weights = (self.levels, self.log_marginals) if self.domain.discrete else (self.mean, 0.0)
        a = self._shape(centres, state.new_tensor([self.noisy_time]))
        rows = state.split(max(1, 2**22 // (self.domain.positions * a.shape[-1])))
        return torch.cat([total((logit_beta.log_density(z, a, self.eta) + weights).logsumexp(-1)) for z in rows])

    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        return total(logit_beta.log_density(state, self._shape(self.rescale(x), time), self.eta))

    def embed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        alpha = math.exp(-self.clean_time)
        z = alpha * self.rescale(x)
        return z.logit(), total((alpha * self.scale / (z * (1 - z))).log())

    def _state_as_data(self, state: Tensor, time: float) -> Tensor:
        return self._to_unit(state.sigmoid() * math.exp(time))

    def read_out(self, net: Network, state: Tensor, time: float, noise: Noise) -> Draw:
        if self.posterior_form:
            values = self.draw_classes(net, state, time, noise)
        else:
            values = self._to_unit(self.denoise(net, state, times(time, state)))
        return Draw(values, self._state_as_data(state, time))

    def chain_grid(self, calls: int) -> list[float]:
        """The calls + 1 times of the published sampler: geometric in α, or uniform in t and then t = 0."""
        if self.grid == "geometric" or (self.grid == "auto" and calls <= GEOMETRIC_UP_TO):
            return torch.linspace(self.noisy_time, 0, calls + 1, dtype=torch.float64).tolist()
        return self.time_at(torch.cat([torch.linspace(1, T_MIN, calls, dtype=torch.float64), torch.zeros(1)])).tolist()

    def sample_chain(self, net: Network, calls: int, noise: Noise, output_state: bool = False) -> Draw:
        """The published chain. Its sample is the last x̂, or with `output_state` the last z/α."""
        grid = self.chain_grid(calls)
        state = self._start_from_mean(noise)
        for t, s in pairwise(grid):
            estimate = self.denoise(net, state, times(t, state))
            step = logit_beta.sample(*self._conditional(estimate, times(t, state), times(s, state)), noise)
            state = logit_beta.add(state, step)
        final = self._state_as_data(state, grid[-1])
        return Draw(final if output_state else self._to_unit(estimate), final)

    def samplers(self) -> dict[str, Sampler]:
        return {
            "chain": self.sample_chain,
            "chain_state": partial(self.sample_chain, output_state=True),
            "heun": self.sample_heun,
        }
