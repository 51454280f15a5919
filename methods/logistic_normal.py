"""Logistic-Normal diffusion: Gaussian VP in the coordinates z = log(x_i/x_K).

`methods.simplex_process` has the same process written on the simplex.
"""

from typing import Any

from torch import Tensor

from methods.base import check_between, check_choice
from methods.coordinates import Coordinates, LogitLine, LogRatios, log_simplex
from methods.domain import Domain
from methods.gaussian_vp import GaussianVP


class LogisticNormal(GaussianVP):
    """`smoothing` is ε_b, on the simplex. Ordered data go to [margin, 1 − margin] in the unit cube.

    The network `sees` the `logits` z_t or the `simplex` point x_t. Other options are those of `GaussianVP`.
    """

    space = "Range-bounded"

    def __init__(
        self, domain: Domain, smoothing: float = 0.01, margin: float = 0.1, sees: str = "logits", **options: Any
    ) -> None:
        check_between("smoothing", smoothing, 1e-6, 0.4)
        check_between("margin", margin, 1e-6, 0.4)
        check_choice("sees", sees, ("logits", "simplex"))
        coordinates: Coordinates
        if domain.ordered:
            coordinates = LogitLine(domain, smoothing if domain.kind == "binary" else margin)
        else:
            coordinates = LogRatios(domain, smoothing)
        super().__init__(domain, coordinates=coordinates, **options)
        self.sees = sees

    def observe(self, state: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        logits, time_input = super().observe(state, time)
        if self.sees == "logits":
            return logits, time_input
        point = log_simplex(state).exp()
        return 2 * (point[..., :-1] - 1 / point.shape[-1]), time_input
