"""Gaussian variance-preserving diffusion (Song et al. 2021)."""

import math
from functools import partial

import torch
from torch import Tensor

from methods import gaussian_samplers as steps
from methods.base import Bound, Draw, Network, Sampler, check_between, check_choice, per_example, total
from methods.coordinates import Coordinates, Line, OneHot
from methods.domain import Domain
from methods.flow import FlowMethod, heun_points
from methods.noise import Noise
from methods.posterior import times
from methods.schedule import VPSchedule, scalar

T_MIN = 1e-5
# EDM's constants, for data in [−1, 1]; other coordinates scale them by their reach.
EDM_DATA_SCALE, EDM_LOG_MEAN, EDM_LOG_SPREAD = 0.5, -1.2, 1.2
FARTHEST_ESTIMATE = 4.0  # in reaches; wide, so that a model can still be seen to leave the range


def signal_and_noise(time: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """√α and σ = √(1 − α) at time = −log SNR, shaped to broadcast against `like`."""
    return per_example((-time).sigmoid().sqrt(), like), per_example(time.sigmoid().sqrt(), like)


def normal_log_density(standardised: Tensor) -> Tensor:
    return -total(standardised.square() + math.log(2 * math.pi)) / 2


class GaussianVP(FlowMethod):
    """z_t = √α_t z_0 + σ_t ε, where `time` is −log SNR = log(σ_t²/α_t).

    `prediction`: the network corrects the `posterior` logits, makes a preconditioned `direct` estimate of z_0, or
    predicts the `noise`. `weighting`: train on the `bound`, or on `noise_mse` with uniform t. With `edm`,
    they are the preconditioning, and the noise distribution and loss weight, of Karras et al. (2022).
    """

    domains = frozenset({"binary", "categorical", "quantized", "interval", "simplex"})
    space = "Gaussian"
    mean: Tensor

    def __init__(
        self,
        domain: Domain,
        prediction: str = "auto",
        weighting: str = "bound",
        t_max: float = 1.0,
        t_sample: float = 1e-3,
        coordinates: Coordinates | None = None,
    ) -> None:
        super().__init__(domain, prediction, ("direct", "noise", "edm"))
        check_choice("weighting", weighting, ("bound", "noise_mse", "edm"))
        check_between("t_max", t_max, 0.2, 2)
        check_between("t_sample", t_sample, T_MIN, 0.1)
        self.predicts_noise, self.weighting, self.t_max = prediction == "noise", weighting, t_max
        self.coordinates = coordinates or (Line(domain) if domain.ordered else OneHot(domain))
        self.schedule = VPSchedule()
        self.in_channels = self.coordinates.features
        self.out_channels = domain.classes if self.posterior_form else self.coordinates.features

        self.noisy_time = self.time_at(t_max)
        self.clean_time = self.time_at(T_MIN)
        if domain.discrete:
            self.clean_time = min(2 * math.log(self.coordinates.spacing() / 2 / self.separation), self.noisy_time - 1)
        self.sample_time = max(self.clean_time, self.time_at(t_sample))

        rows = max(16, 2**22 // (domain.positions * self.coordinates.features))
        z_0 = self.coordinates.encode(domain.examples[:: -(-len(domain.examples) // rows)])
        self.register_buffer("mean", z_0.mean(0))
        self.power = max(float(z_0.square().mean()), 1e-4)
        self.variance = max(float(z_0.var(0, correction=0).mean()), 1e-4)
        if prediction == "edm":  # the direct prediction, with fixed moments in place of the data's
            self.mean.zero_()
            self.power = self.variance = (EDM_DATA_SCALE * self.coordinates.reach) ** 2

    def time_at(self, t: float) -> float:
        return float(self.schedule.log_noise_ratio(scalar(t)))

    def time_of(self, u: Tensor) -> Tensor:
        """The time at which the schedule's t is the share u of its range."""
        return self.schedule.log_noise_ratio(T_MIN + (self.t_max - T_MIN) * u)

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        signal, sigma = signal_and_noise(time, state)
        return state / (signal.square() * self.power + sigma.square()).sqrt(), (time - math.log(self.power)) / 8

    def class_log_likelihood(self, state: Tensor, time: Tensor) -> Tensor:
        signal, sigma = signal_and_noise(time, state)
        return self.coordinates.closeness(state / signal) * (signal / sigma).square()

    def denoise(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        """The estimate of E[z_0 | z_t], (B, D, F)."""
        if self.posterior_form:
            return self.coordinates.average(self.class_logits(net, state, time).softmax(-1))
        signal, sigma = signal_and_noise(time, state)
        output = net(*self.observe(state, time))
        if self.predicts_noise:
            return (state - sigma * output) / signal
        # With no output this is exact for Gaussian data, the direct counterpart of the posterior form's head start.
        mean = self.mean.to(state.dtype)
        gain = self.variance / (signal.square() * self.variance + sigma.square())
        return mean + gain * signal * (state - signal * mean) + sigma * gain.sqrt() * output

    def _add_noise(self, z_0: Tensor, time: Tensor, noise: Noise) -> Tensor:
        signal, sigma = signal_and_noise(time, z_0)
        return signal * z_0 + sigma * noise.normal(z_0)

    def diffuse(self, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        return self._add_noise(self.coordinates.encode(x), time, noise)

    def noisy_view(self, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        return self.coordinates.decode(self.diffuse(x, self.time_of(u), noise))

    def noise_error(self, net: Network, x: Tensor, time: Tensor, noise: Noise) -> Tensor:
        """‖ε̂ − ε‖² = SNR · ‖ẑ_0 − z_0‖², (B,)."""
        z_0 = self.coordinates.encode(x).float()
        return total((self.denoise(net, self._add_noise(z_0, time, noise), time) - z_0).square()) * (-time).exp()

    def diffusion_term(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        """The integrand of ½ ∫ E‖ε̂ − ε‖² d log SNR, with log SNR linear in u."""
        return self.span / 2 * self.noise_error(net, x, self.time_along(u), noise)

    def loss(self, net: Network, x: Tensor, u: Tensor, noise: Noise) -> Tensor:
        if self.weighting == "bound":
            return self.diffusion_term(net, x, u, noise)
        if self.weighting == "noise_mse":
            return self.noise_error(net, x, self.time_of(u), noise)
        log_ratio = EDM_LOG_MEAN + EDM_LOG_SPREAD * torch.special.ndtri(u.clamp(1e-9, 1 - 1e-9))
        time = 2 * (log_ratio + math.log(self.coordinates.reach))
        return (1 + (2 * log_ratio).exp() / EDM_DATA_SCALE**2) * self.noise_error(net, x, time, noise)

    def prior_term(self, x: Tensor) -> Tensor:
        """KL(q(z_1 | x) ‖ N(0, I))."""
        alpha = 1 / (1 + math.exp(self.noisy_time))
        return total(alpha * (self.coordinates.encode(x).square() - 1) - math.log1p(-alpha)) / 2

    def bounds(self) -> dict[str, Bound]:
        return {"continuous": Bound(self.prior_term, self.diffusion_term, self.decoder_term)}

    def velocity(self, net: Network, state: Tensor, time: Tensor) -> Tensor:
        signal, _ = signal_and_noise(time, state)
        return signal / 2 * (signal * state - self.denoise(net, state, time))

    def sample_prior(self, noise: Noise) -> Tensor:
        return noise.normal(noise.empty(*self.mean.shape, dtype=torch.float64))

    def prior_log_density(self, state: Tensor) -> Tensor:
        return normal_log_density(state)

    def forward_log_density(self, state: Tensor, x: Tensor, time: Tensor) -> Tensor:
        signal, sigma = signal_and_noise(time, state)
        standardised = (state - signal * self.coordinates.encode(x)) / sigma
        return normal_log_density(standardised) - state[0].numel() * sigma.flatten().log()

    def embed(self, x: Tensor) -> tuple[Tensor, Tensor]:
        signal = steps.signal(self.clean_time)
        z_0 = self.coordinates.encode(x)
        return signal * z_0, self.coordinates.log_jacobian(x) + z_0[0].numel() * math.log(signal)

    def _sampling_estimate(self, net: Network, state: Tensor, time: float) -> Tensor:
        """`denoise`, held within ±(4·reach + σ/√α). The second term is what an error of 1 in ε̂ adds.

        In the far tails a network extrapolates to impossible values, and each step would push the state further out.
        """
        limit = FARTHEST_ESTIMATE * self.coordinates.reach + math.exp(time / 2)
        return self.denoise(net, state, times(time, state)).clamp(-limit, limit)

    def read_out(self, net: Network, state: Tensor, time: float, noise: Noise) -> Draw:
        if self.posterior_form:
            values = self.draw_classes(net, state, time, noise)
        else:
            values = self.coordinates.decode(self._sampling_estimate(net, state, time))
        return Draw(values, self.coordinates.decode(state / steps.signal(time)))

    def samplers(self) -> dict[str, Sampler]:
        solvers: dict[str, tuple[steps.Solver, bool]] = {
            "dpmpp_sde": (partial(steps.exponential, stochastic=True, multistep=True), False),
            "dpmpp": (partial(steps.exponential, stochastic=False, multistep=True), False),
            "heun": (steps.heun_in_noise_ratio, False),
            "ancestral": (partial(steps.exponential, stochastic=True, multistep=False), True),
            "euler_maruyama": (partial(steps.euler_maruyama, schedule=self.schedule), True),
        }
        return {name: partial(self._sample, solver, uniform_t) for name, (solver, uniform_t) in solvers.items()}

    def _sample(self, solver: steps.Solver, uniform_t: bool, net: Network, calls: int, noise: Noise) -> Draw:
        points = heun_points(calls) if solver is steps.heun_in_noise_ratio else calls
        if uniform_t:
            grid = steps.uniform_grid(self.noisy_time, self.sample_time, points, self.schedule)
        else:
            grid = steps.karras_grid(self.noisy_time, self.sample_time, points)
        state = solver(partial(self._sampling_estimate, net), self.sample_prior(noise), grid, noise)
        return self.read_out(net, state, grid[-1], noise)
