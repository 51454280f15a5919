"""The transition law of the Wright–Fisher (Jacobi) diffusion from a vertex of the simplex.

From class y the point is exactly Dirichlet(1 + m e_y), where m counts the ancestral lines that survive. Its density
is the flat Dirichlet's times R(x_y), with R(v) = Σ_m q_m (K)_m/m! · v^m. Time t runs at the balanced speed 2/K,
so that the mean relaxes as e^(−t).
"""

import math
from functools import cache

import mpmath
import numpy as np
import torch
from scipy.linalg import expm
from scipy.special import gammaln, poch
from torch import Tensor, nn

CLEAN_LINES = 30  # surviving lines at the least time: enough to identify the class for any K up to thousands
MOST_LINES = 96  # at least eight standard deviations more
DOUBLINGS = 14  # the table has 2^14 times
CELLS = 128


def line_probabilities(tau: float, theta: float, count: int) -> np.ndarray:
    """q_m for m < count at unit-speed time τ and total mutation rate θ, from the alternating series (Tavaré 1984).

    q_m = Σ_{k≥m} (−1)^(k−m) (θ + 2k − 1) Γ(θ + m + k − 1) / [Γ(θ + m) m! (k − m)!] · e^(−k(k + θ − 1)τ/2)
    """
    with mpmath.workdps(60 + 2 * count):
        time, rate = mpmath.mpf(tau), mpmath.mpf(theta)
        decay = [(rate + 2 * k - 1) * mpmath.exp(-k * (k + rate - 1) * time / 2) for k in range(2 * count + 40)]
        probabilities = []
        for m in range(count):
            factor = mpmath.gamma(rate + 2 * m - 1) / mpmath.gamma(rate + m) / mpmath.factorial(m)
            series = mpmath.mpf(0)
            for k in range(m, len(decay)):
                series += factor * decay[k]
                factor *= -(rate + m + k - 1) / (k - m + 1)
            probabilities.append(float(series))
    return np.array(probabilities)


@cache
def _line_table(classes: int, t_min: float, t_max: float) -> np.ndarray:
    """q_m on equally spaced times. The series is needed once; the death process carries it on without cancelling."""
    lines = np.arange(MOST_LINES)
    deaths = lines * (lines + classes - 1) / classes
    step = expm((np.diag(deaths[1:], -1) - np.diag(deaths)) * (t_max - t_min) / (2**DOUBLINGS - 1)).clip(0)
    table = line_probabilities(2 * t_min / classes, classes, MOST_LINES)[None]
    for _ in range(DOUBLINGS):
        table, step = np.concatenate([table, table @ step]), step @ step
        table[table < 1e-150], step[step < 1e-150] = 0, 0  # denormal numbers are very slow
    return table / table.sum(-1, keepdims=True)


class WrightFisher(nn.Module):
    """The law of m, and R with its derivative, at times from `t_min` to `t_max`."""

    table: Tensor
    powers: Tensor
    stretch: Tensor

    def __init__(self, classes: int, t_max: float) -> None:
        super().__init__()
        self.classes, self.t_min, self.t_max = classes, math.log1p((classes - 1) / CLEAN_LINES), t_max
        self.register_buffer("table", torch.from_numpy(_line_table(classes, self.t_min, t_max)))
        # Knots are uniform in v^¼, because log R bends most sharply near v = 0.
        lines, roots = np.arange(MOST_LINES)[:, None], np.linspace(0, 1, CELLS + 1)
        rising = np.exp(gammaln(classes + lines) - gammaln(classes) - gammaln(lines + 1))
        powers = [rising * poch(lines - n + 1, n) * roots ** (4 * (lines - n).clip(0)) for n in range(3)]
        self.register_buffer("powers", torch.from_numpy(np.stack(powers, axis=-1)).flatten(1))
        self.register_buffer("stretch", torch.from_numpy(4 * roots**3 / CELLS)[:, None])

    def lines(self, t: Tensor) -> Tensor:
        """q_m (B, M) at times t (B,)."""
        last = len(self.table) - 1
        position = ((t - self.t_min) / (self.t_max - self.t_min)).clamp(0, 1) * last
        row = position.long().clamp_max(last - 1)
        return self.table[row].lerp(self.table[row + 1], (position - row)[:, None])

    def log_ratio(self, log_v: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """log R(v) and log R′(v), shaped as log_v (B, ...), at times t (B,) or (1,), by Hermite interpolation."""
        derivatives = (self.lines(t) @ self.powers).reshape(len(t), CELLS + 1, 3)
        value = derivatives[..., :2].log()
        slope = derivatives[..., 1:] / derivatives[..., :2] * self.stretch
        rise, left, right = value.diff(dim=1), slope[:, :-1], slope[:, 1:]
        cubics = torch.stack([value[:, :-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])

        position = (log_v / 4).exp().flatten(1) * CELLS
        cell = position.detach().nan_to_num().long().clamp(0, CELLS - 1)
        by_example = cubics.to(log_v.dtype).permute(0, 3, 1, 2).expand(-1, -1, len(cell), -1)
        c = by_example.gather(3, cell.expand(4, 2, *cell.shape))
        s = position - cell
        log_r, log_slope = torch.addcmul(c[0], s, torch.addcmul(c[1], s, torch.addcmul(c[2], s, c[3])))
        return log_r.reshape(log_v.shape), log_slope.reshape(log_v.shape)

    def kl_to_flat(self, t: float) -> float:
        """KL(q_t(· | y) ‖ flat Dirichlet) = E[R log R] under x_y ~ Beta(1, K − 1)."""
        nodes, weights = (torch.from_numpy(a).to(self.table.device) for a in np.polynomial.legendre.leggauss(400))
        v = (nodes + 1) / 2
        log_r = self.log_ratio(v.log()[None], v.new_tensor([t]))[0][0]
        # Adding 1 − R, which has mean zero, keeps the integrand non-negative.
        integrand = log_r.exp() * log_r - log_r.expm1()
        return float((weights / 2 * (self.classes - 1) * (1 - v) ** (self.classes - 2) * integrand).sum())
