"""Sample metrics. Each is measured on the samples, and then on as many real examples to show its floor."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from bench.evaluation import distances, histograms
from bench.evaluation.chunks import Chunks
from bench.evaluation.example_sets import ExampleSet, Features, first_rows
from bench.evaluation.histograms import BINS, histogram
from bench.metrics import HISTOGRAM_METRICS, feature_network
from bench.records import Result

MOST_COMPARED = 10_000  # examples in the metrics whose cost is quadratic
MOST_SORTED = 5_000_000  # values in W1 of continuous data
PAIRWISE = ("kid", "precision", "recall")
COPY_RATIO = 1 / 3

Score = Callable[[ExampleSet], Result]


def _mean(values: np.ndarray) -> Result:
    return Result(value=values.mean(), stderr=distances.standard_error(values), n=len(values))


class Quality:
    def __init__(self, features: Features) -> None:
        self.features, self.data = features, features.data
        self.test = features.shuffled("test", self.data.test)
        self._test_histogram = cache(lambda offset: histogram(self.data, self.test, offset))

    def _frechet(self, network: str, reference: int | None) -> Score:
        distance = distances.Frechet(self.features.reference_moments(network, reference))

        def score(examples: ExampleSet) -> Result:
            moments = distances.moments(self.features.of(examples, network))
            stderr = distance.standard_error(moments, self.features.of(examples, network))
            return Result(value=distance(moments), stderr=stderr, n=examples.chunks.count)

        return score

    def _compared(self, metric: str, network: str, count: int) -> Score:
        count = min(count, MOST_COMPARED)
        real = first_rows(self.features.of(self.features.reference(), network), count)

        def score(examples: ExampleSet) -> Result:
            fake = first_rows(self.features.of(examples, network), count)
            if metric == "kid":
                value, stderr = distances.kernel_distance(fake, real)
                return Result(value=value, stderr=stderr, n=len(fake))
            return _mean(distances.covered(fake, real) if metric == "precision" else distances.covered(real, fake))

        return score

    def _copied(self, examples: ExampleSet) -> Result:
        """The share that is three times closer to one training example than to any other (Yoon et al. 2023)."""
        queries = first_rows(self.features.of(examples, "pixels"), MOST_COMPARED)
        train = self.features.of(self.features.shuffled("train", self.data.train), "pixels")
        first, second = distances.nearest(queries, train, 2).T
        result = _mean(first <= COPY_RATIO * second + 1e-5)
        result.details = {"median_nearest_distance": float(np.median(first))}
        return result

    def _extreme_mass(self, examples: ExampleSet) -> Result:
        width = 0.0 if self.data.discrete else 1 / BINS
        ends = (((v <= width) | (v >= 1 - width)).mean(1) for v in self.features.of(examples, "pixels"))
        return _mean(np.concatenate(list(ends)))

    def _histograms(self, metric: str) -> Score:
        data, q = self.data, self._test_histogram(0.0)

        def score(examples: ExampleSet) -> Result:
            bins: Iterable[np.ndarray] = (histograms.bins_of(data, x) for x in examples)
            details = {}
            if metric != "w1":
                between = histograms.jensen_shannon if metric == "jsd" else histograms.hellinger
                distance = between(histogram(data, examples), q)
                if not data.discrete:  # an atom on a bin edge makes the plain value jump
                    details["offset_bins"] = between(histogram(data, examples, 0.5), self._test_histogram(0.5)).value
            elif data.discrete:
                distance = histograms.wasserstein(histogram(data, examples), q, np.linspace(0, 1, data.classes))
            else:
                rows = max(1, MOST_SORTED // data.test[0].size)
                distance, own = histograms.unbinned_wasserstein(first_rows(examples, rows), first_rows(self.test, rows))
                bins = [own]
            stderr = distance.standard_error(bins)
            return Result(value=distance.value, stderr=stderr, n=examples.chunks.count, details=details)

        return score

    def _floor(self, metric: str, count: int) -> tuple[str, ExampleSet] | None:
        """Real examples to score in place of the samples, apart from those that the metric compares with."""
        data, features = self.data, self.features
        if metric in ("copied", "extreme_mass"):  # shares, which do not depend on the count
            return "test examples", self.test
        name, source = ("train", data.train) if metric in HISTOGRAM_METRICS else ("test", data.test)
        if len(source) >= count:
            return f"{name} examples", features.shuffled(name, source, count)
        if metric in PAIRWISE:  # repeated examples would be each other's neighbours
            return None
        rows = np.random.RandomState(0).randint(len(data.reference), size=count)
        return "training examples drawn with replacement", features.real("resampled", data.reference, rows)

    def _scorer(self, metric: str, network: str | None, count: int, reference: int | None) -> Score:
        if metric in HISTOGRAM_METRICS:
            return self._histograms(metric)
        if network is None:
            return self._copied if metric == "copied" else self._extreme_mass
        return self._compared(metric, network, count) if metric in PAIRWISE else self._frechet(network, reference)

    def measure(self, metric: str, settings: dict[str, Any], samples: Chunks) -> Result:
        calls = int(samples.read(0)["calls"])
        if metric.startswith("out_of_range"):
            return _mean(np.concatenate([part[metric] for part in samples])).model_copy(update={"nfe": calls})
        network, reference = feature_network(metric, settings), settings.get("dinov2_reference")
        score = self._scorer(metric, network, samples.count, reference)
        result = score(ExampleSet.generated(samples))
        result.nfe = calls
        result.details["histogram"] = histogram(self.data, ExampleSet.generated(samples)).round(5).tolist()
        result.details["real_histogram"] = self._test_histogram(0.0).round(5).tolist()
        if network:
            result.details |= {"features": network, "reference_examples": reference or len(self.data.reference)}
        if floor := self._floor(metric, samples.count):
            real = score(floor[1])
            result.baseline, result.baseline_stderr, result.details["floor"] = real.value, real.stderr, floor[0]
        return result
