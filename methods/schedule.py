"""The variance-preserving noise schedule."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class VPSchedule:
    """β(t) = β_min + (β_max − β_min) t, with integral Λ(t). The signal keeps the share α_t = e^(−Λ) of its power."""

    beta_min: float = 0.1
    beta_max: float = 20.0

    def beta(self, t: Tensor) -> Tensor:
        return self.beta_min + (self.beta_max - self.beta_min) * t

    def integral(self, t: Tensor) -> Tensor:
        return t * (self.beta_min + (self.beta_max - self.beta_min) * t / 2)

    def log_noise_ratio(self, t: Tensor) -> Tensor:
        """−log SNR = log((1 − α_t)/α_t)."""
        return self.integral(t).expm1().log()

    def inverse(self, log_noise_ratio: Tensor) -> Tensor:
        """The t at which −log SNR takes this value."""
        integral = softplus(log_noise_ratio)
        root = (self.beta_min**2 + 2 * (self.beta_max - self.beta_min) * integral).sqrt()
        return 2 * integral / (root + self.beta_min)


def softplus(x: Tensor) -> Tensor:
    """log(1 + e^x). torch's own switches to x above 20, which costs float64 half its digits."""
    return -torch.nn.functional.logsigmoid(-x)


def scalar(value: float) -> Tensor:
    return torch.tensor(value, dtype=torch.float64)
