"""The metrics by name: what each is called in a table, and which settings define it."""

from dataclasses import dataclass
from typing import Any, Literal

THROUGHPUT = "train_images_per_s"
LIKELIHOODS = ("nll_variational", "nll_ode")
HISTOGRAM_METRICS = ("w1", "jsd", "hellinger")


@dataclass(frozen=True)
class Metric:
    label: str
    settings: tuple[str, ...] = ("samples",)  # keys of `eval`
    better: Literal["lower", "higher"] | None = "lower"
    features: str | None = None  # the feature network, where the metric's name fixes it

    @property
    def uses_samples(self) -> bool:
        return "samples" in self.settings


METRICS = {
    "nll_variational": Metric("NLL, variational", ("examples", "draws")),
    "nll_ode": Metric("NLL, ODE", ("ode_examples", "ode_tolerance", "importance_samples")),
    "fid": Metric("FID", ("samples", "fid_mode"), features="inception"),
    "kid": Metric("KID", ("samples", "fid_mode"), features="inception"),
    "fd_dinov2": Metric("FD (DINOv2-S)", ("samples", "dinov2_reference"), features="dinov2"),
    "fd_pixels": Metric("FD (pixels)", features="pixels"),
    "precision": Metric("Precision", ("samples", "features", "fid_mode"), "higher"),
    "recall": Metric("Recall", ("samples", "features", "fid_mode"), "higher"),
    "copied": Metric("Copied", better=None),
    "out_of_range": Metric("Out of range"),
    "out_of_range_state": Metric("State out of range"),
    "extreme_mass": Metric("Mass at the ends", better=None),
    "w1": Metric("W1"),
    "jsd": Metric("JSD"),
    "hellinger": Metric("Hellinger"),
    THROUGHPUT: Metric("Images/s", (), None),
}


def feature_network(metric: str, settings: dict[str, Any]) -> str | None:
    """For a metric that compares features: pixels, dinov2 or inception-<mode>."""
    name = METRICS[metric].features or settings.get("features")
    return f"inception-{settings['fid_mode']}" if name == "inception" else name
