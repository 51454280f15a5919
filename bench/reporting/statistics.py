"""Means over seeds, and whether one row leads another beyond the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from bench.metrics import METRICS
from bench.records import Record

CONFIDENCE = 0.975


def _deviation(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else 0.0


@dataclass
class Summary:
    """One measurement of one method, over its seeds."""

    records: list[Record]

    @cached_property
    def good(self) -> list[Record]:
        return [record for record in self.records if record.status == "ok"]

    @property
    def complete(self) -> bool:
        return len(self.good) == len(self.records)

    @cached_property
    def values(self) -> np.ndarray:
        return np.array([record.value for record in self.good])

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds; with one seed, the measurement's own standard error."""
        return _deviation(self.values) if len(self.good) > 1 else self.good[0].stderr

    @cached_property
    def per_example(self) -> np.ndarray:
        return np.mean([record.per_example for record in self.good], axis=0)

    @property
    def solver_error(self) -> float:
        return abs(float(np.mean([record.details.get("solver_error", 0.0) for record in self.good])))


def difference(a: Summary, b: Summary) -> tuple[float, float | None, float]:
    """mean(a) − mean(b), its standard error if one can be had, and the degrees of freedom of that.

    Likelihoods are paired on the test examples. Variation between seeds adds to the error where there are several.
    """
    seeds = [_deviation(side.values) ** 2 / len(side.values) for side in (a, b)]
    freedom = [(variance, len(side.values) - 1) for variance, side in zip(seeds, (a, b), strict=True)]
    if len(a.per_example) == len(b.per_example) > 1:
        paired = a.per_example - b.per_example
        freedom.append((_deviation(paired) ** 2 / len(paired), len(paired) - 1))
    else:
        for side in (a, b):
            if len(side.values) == 1:
                if side.spread is None:
                    return a.mean - b.mean, None, 0.0
                freedom.append((side.spread**2, 10**6))
    variance = sum(part for part, _ in freedom)
    welch = sum(part**2 / count for part, count in freedom if count)
    return a.mean - b.mean, math.sqrt(variance), variance**2 / welch if welch else 10**6


def leader(summaries: Sequence[Summary]) -> Summary | None:
    """The best of several, if it beats each of the others at 95% confidence and by more than the solver's error."""
    ranked = [summary for summary in summaries if summary.good]
    better = METRICS[ranked[0].good[0].metric].better if len(ranked) > 1 else None
    if better is None:
        return None
    best = (min if better == "lower" else max)(ranked, key=lambda summary: summary.mean)
    for other in ranked:
        if other is not best:
            gap, error, freedom = difference(other, best)
            if (
                error is None
                or abs(gap) <= stdtrit(freedom, CONFIDENCE) * error + best.solver_error + other.solver_error
            ):
                return None
    return best if best.complete else None
