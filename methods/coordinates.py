"""Ways to place data in the Euclidean space where Gaussian diffusion runs."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.base import total
from methods.domain import Domain


def log_simplex(z: Tensor) -> Tensor:
    """log x (..., K) from the log ratios z = log(x_i/x_K), (..., K − 1)."""
    return F.pad(z, (0, 1)).log_softmax(-1)


def log_ratios(log_x: Tensor) -> Tensor:
    """The inverse of `log_simplex`; x need not be normalised."""
    return log_x[..., :-1] - log_x[..., -1:]


class Coordinates(nn.Module, ABC):
    """A map from data to points z_0 (B, D, features). Class k of discrete data lands on the point E_k."""

    features: int
    reach = 1.0  # the largest coordinate of any data point

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain

    @abstractmethod
    def encode(self, x: Tensor) -> Tensor:
        """z_0, in float64."""

    @abstractmethod
    def decode(self, z: Tensor) -> Tensor:
        """The data that any point stands for, on the scale of `Draw` and unclipped."""

    @abstractmethod
    def log_jacobian(self, x: Tensor) -> Tensor:
        """log |dz_0/dx| (B,) of continuous data."""

    @abstractmethod
    def closeness(self, y: Tensor) -> Tensor:
        """−½‖y − E_k‖² (B, D, K), up to a term that does not depend on k."""

    @abstractmethod
    def average(self, probabilities: Tensor) -> Tensor:
        """Σ_k p_k E_k, from (B, D, K) to (B, D, features)."""

    @abstractmethod
    def spacing(self) -> float:
        """The least distance between two classes."""


class Line(Coordinates):
    """Ordered data v in [0, 1] on one axis, z_0 = 2v − 1."""

    features = 1
    levels: Tensor

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.register_buffer("levels", self.encode(torch.arange(domain.classes))[:, 0])

    def encode(self, x: Tensor) -> Tensor:
        return (2 * self.domain.unit(x) - 1)[..., None]

    def decode(self, z: Tensor) -> Tensor:
        return (z[..., 0] + 1) / 2

    def log_jacobian(self, x: Tensor) -> Tensor:
        return total(torch.full_like(x, math.log(2), dtype=torch.float64))

    def closeness(self, y: Tensor) -> Tensor:
        return (y - self.levels.to(y.dtype)).square() / -2

    def average(self, probabilities: Tensor) -> Tensor:
        return probabilities @ self.levels.to(probabilities.dtype)[:, None]

    def spacing(self) -> float:
        return float(self.levels.diff().min())


class LogitLine(Line):
    """z_0 = logit(margin + (1 − 2 margin) v): the unit cube, or the 2-simplex with margin ε_b."""

    def __init__(self, domain: Domain, margin: float) -> None:
        self.margin, self.span = margin, 1 - 2 * margin
        super().__init__(domain)
        self.reach = math.log((1 - margin) / margin)

    def encode(self, x: Tensor) -> Tensor:
        return (self.margin + self.span * self.domain.unit(x)).logit()[..., None]

    def decode(self, z: Tensor) -> Tensor:
        return (z[..., 0].sigmoid() - self.margin) / self.span

    def log_jacobian(self, x: Tensor) -> Tensor:
        point = self.margin + self.span * x.double()
        return total((self.span / (point * (1 - point))).log())


class OneHot(Coordinates):
    """Classes as one-hot vectors; a composition as 2x − 1 on its first K − 1 parts."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.features = domain.classes if domain.discrete else domain.classes - 1

    def encode(self, x: Tensor) -> Tensor:
        return F.one_hot(x, self.features).double() if self.domain.discrete else 2 * x[..., :-1].double() - 1

    def decode(self, z: Tensor) -> Tensor:
        if self.domain.discrete:
            return z.argmax(-1)
        parts = (z + 1) / 2
        return torch.cat([parts, 1 - parts.sum(-1, keepdim=True)], dim=-1)

    def log_jacobian(self, x: Tensor) -> Tensor:
        return total(torch.full_like(x[..., :-1], math.log(2), dtype=torch.float64))

    def closeness(self, y: Tensor) -> Tensor:
        return y

    def average(self, probabilities: Tensor) -> Tensor:
        return probabilities

    def spacing(self) -> float:
        return math.sqrt(2)


class LogRatios(Coordinates):
    """z_0 = log(x_i/x_K) after smoothing, which gives a vertex 1 − ε_b and every other class ε_b/(K − 1).

    With L = log((1 − ε_b)(K − 1)/ε_b), class k < K lands on L e_k and class K on −L·1.
    """

    def __init__(self, domain: Domain, smoothing: float) -> None:
        super().__init__(domain)
        self.features = domain.classes - 1
        self.floor = smoothing / self.features
        self.span = 1 - domain.classes * self.floor
        self.vertex = self.reach = math.log((1 - smoothing) / self.floor)

    def _smooth(self, x: Tensor) -> Tensor:
        point = F.one_hot(x, self.domain.classes) if self.domain.discrete else x
        return self.floor + self.span * point.double()

    def encode(self, x: Tensor) -> Tensor:
        return log_ratios(self._smooth(x).log())

    def decode(self, z: Tensor) -> Tensor:
        if self.domain.discrete:
            return self.closeness(z).argmax(-1)
        return (log_simplex(z).exp() - self.floor) / self.span

    def log_jacobian(self, x: Tensor) -> Tensor:
        return self.domain.positions * self.features * math.log(self.span) - total(self._smooth(x).log())

    def closeness(self, y: Tensor) -> Tensor:
        last = -y.sum(-1, keepdim=True) - self.vertex * (self.features - 1) / 2
        return self.vertex * torch.cat([y, last], dim=-1)

    def average(self, probabilities: Tensor) -> Tensor:
        return self.vertex * (probabilities[..., :-1] - probabilities[..., -1:])

    def spacing(self) -> float:
        return self.vertex * (2 if self.features == 1 else math.sqrt(2))
