"""Solvers of the reverse Gaussian process. Time is −log SNR, and a grid runs from noisy to clean."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from methods.flow import heun
from methods.noise import Noise
from methods.schedule import VPSchedule, scalar

Denoiser = Callable[[Tensor, float], Tensor]
Solver = Callable[[Denoiser, Tensor, list[float], Noise], Tensor]


def signal(time: float) -> float:
    return (1 + math.exp(time)) ** -0.5


def sigma(time: float) -> float:
    return signal(-time)


def uniform_grid(noisy: float, clean: float, points: int, schedule: VPSchedule) -> list[float]:
    """Equal steps of the schedule's t, as in the papers."""
    start, end = (schedule.inverse(scalar(time)) for time in (noisy, clean))
    return schedule.log_noise_ratio(torch.linspace(start, end, points, dtype=torch.float64)).tolist()


def karras_grid(noisy: float, clean: float, points: int, rho: float = 7.0) -> list[float]:
    """Equal steps of ς^(1/ρ), where ς = σ/√α = e^(time/2) (Karras et al. 2022)."""
    start, end = (math.exp(time / 2 / rho) for time in (noisy, clean))
    return (2 * rho * torch.linspace(start, end, points, dtype=torch.float64).log()).tolist()


def exponential(
    denoise: Denoiser, z: Tensor, grid: list[float], noise: Noise, *, stochastic: bool, multistep: bool
) -> Tensor:
    """Steps that are exact while the estimate ẑ_0 stays fixed (DPM-Solver++, Lu et al. 2022).

    With h = (t − s)/2 and c = 2 for the SDE or 1 for the ODE:
    z_s = (√α_s/√α_t) e^(−ch) z_t + √α_s (1 − e^(−ch)) ẑ_0, plus noise of variance σ_s² (1 − e^(−2h)) for the SDE.
    The one-step SDE is ancestral sampling. `multistep` extrapolates ẑ_0 to the middle of the step.
    """
    previous: tuple[Tensor, float] | None = None
    for t, s in pairwise(grid):
        h = (t - s) / 2
        estimate = target = denoise(z, t)
        if multistep and previous is not None:
            target = estimate + h / (2 * previous[1]) * (estimate - previous[0])
        previous = estimate, h
        kept = math.exp(-2 * h if stochastic else -h)
        z = signal(s) * (kept / signal(t) * z + (1 - kept) * target)
        if stochastic:
            z = z + sigma(s) * math.sqrt(1 - kept) * noise.normal(z)
    return z


def euler_maruyama(denoise: Denoiser, z: Tensor, grid: list[float], noise: Noise, *, schedule: VPSchedule) -> Tensor:
    """z ← z + hβ(z/2 + score) + √(hβ) ξ, with score = (√α ẑ_0 − z)/σ²."""
    t = schedule.inverse(torch.tensor(grid, dtype=torch.float64))
    for time, step in zip(grid[:-1], (-t.diff() * schedule.beta(t[:-1])).tolist(), strict=True):
        score = (signal(time) * denoise(z, time) - z) / sigma(time) ** 2
        z = z + step * (z / 2 + score) + math.sqrt(step) * noise.normal(z)
    return z


def heun_in_noise_ratio(denoise: Denoiser, z: Tensor, grid: list[float], noise: Noise) -> Tensor:
    """Heun's method on dy/dς = (y − ẑ_0)/ς with y = z/√α, where the paths are nearly straight."""

    def velocity(y: Tensor, ratio: float) -> Tensor:
        time = 2 * math.log(ratio)
        return (y - denoise(signal(time) * y, time)) / ratio

    return signal(grid[-1]) * heun(velocity, z / signal(grid[0]), [math.exp(time / 2) for time in grid])
