"""From the cells of a sweep to runs. Everything that can be wrong with the input is found here, before training."""

from collections.abc import Sequence

import torch

from bench import assembly
from bench.config import Config
from bench.data import loading
from bench.data.dataset import Dataset
from bench.errors import UserError, unknown
from bench.evaluation import features
from bench.files import digest
from bench.metrics import LIKELIHOODS, METRICS, THROUGHPUT, feature_network
from bench.records import Identity
from bench.runs import PROTOCOL, Measurement, Run
from bench.sweep import Cell
from methods.base import Method, Unsupported
from methods.domain import Domain
from methods.flow import FlowMethod
from methods.likelihood import WEIGHTED_UP_TO

MOST_PIXEL_FEATURES = 4096


def likelihood_obstacle(metric: str, config: Config, data: Dataset, method: Method) -> str:
    if metric == "nll_variational":
        if not data.discrete:
            return "a bound on a probability needs discrete data; nll_ode gives the density"
        return "" if method.bounds() else "the method has no variational bound"
    if not isinstance(method, FlowMethod):
        return "the method has no probability-flow ODE"
    if config.eval.importance_samples > 1 and data.discrete and data.positions * method.in_channels > WEIGHTED_UP_TO:
        return f"importance weighting needs an exact trace, which is limited to {WEIGHTED_UP_TO} dimensions"
    return ""


def _sample_obstacle(measurement: Measurement, data: Dataset, method: Method) -> str:
    if measurement.sampler not in method.samplers():
        return f"no {measurement.sampler} sampler; the method has {', '.join(method.samplers())}"
    metric, network = measurement.metric, feature_network(measurement.metric, measurement.settings)
    if network not in (None, "pixels") and not (data.layout == "image" and data.ordered and data.shape[-1] in (1, 3)):
        return "needs grey or RGB images"
    width = data.positions * (1 if data.ordered else data.classes)
    if metric == "fd_pixels" and width > MOST_PIXEL_FEATURES:
        return f"{width} values an example is more than the limit of {MOST_PIXEL_FEATURES}"
    if metric in ("w1", "extreme_mass", "out_of_range", "out_of_range_state") and data.domain == "categorical":
        return "classes have no order"
    return ""


def _measurement(metric: str, config: Config, data: Dataset, method: Method | str) -> Measurement:
    measurement = Measurement(metric=metric, settings={k: getattr(config.eval, k) for k in METRICS[metric].settings})
    for key in {"examples", "ode_examples"} & measurement.settings.keys():
        measurement.settings[key] = min(measurement.settings[key] or len(data.test), len(data.test))
    if (config.eval.dinov2_reference or len(data.reference)) >= len(data.reference):
        measurement.settings.pop("dinov2_reference", None)  # the whole training set is one protocol, however asked for
    if METRICS[metric].uses_samples:
        measurement.settings["nfe"] = config.nfe
        measurement.sampler = _sampler(config, method)
    if isinstance(method, str):
        measurement.unsupported = method
    elif metric in LIKELIHOODS:
        measurement.unsupported = likelihood_obstacle(metric, config, data, method)
    elif METRICS[metric].uses_samples:
        measurement.unsupported = _sample_obstacle(measurement, data, method)
    return measurement


def _sampler(config: Config, method: Method | str) -> str:
    if config.sampler != "default":
        return config.sampler
    return "" if isinstance(method, str) else next(iter(method.samplers()))


class Planner:
    """Builds each domain, method and network once, however many cells share it."""

    def __init__(self) -> None:
        self.domains: dict[str, Domain] = {}
        self.methods: dict[str, Method | str] = {}
        self.checked_nets: set[str] = set()

    def method(self, config: Config, data: Dataset) -> Method | str:
        """The method, or the reason why it cannot run on these data."""
        key = digest([config.method, data.fingerprint])
        if key not in self.methods:
            if data.fingerprint not in self.domains:
                self.domains[data.fingerprint] = assembly.fit_domain(data)
            try:
                self.methods[key] = assembly.build_method(config.method, self.domains[data.fingerprint])
            except Unsupported as reason:
                self.methods[key] = str(reason)
        return self.methods[key]

    def run(self, cell: Cell) -> Run:
        config_dir = cell.config_dir and cell.config_dir.resolve()
        assembly.import_from(config_dir)
        options = loading.with_absolute_paths(cell.provisional.dataset)
        data = loading.load(options, cell.provisional.cache())
        config = cell.resolve(vectors=data.layout == "vector").model_copy(update={"dataset": options})
        if config.train.augment and not (data.layout == "image" and data.ordered):
            raise UserError(f"Augmentation needs images with ordered values, unlike {data.name}. Set train.augment=0.")
        version, method = assembly.method_version(config.method), self.method(config, data)
        if isinstance(method, Method) and digest(config.net) not in self.checked_nets:
            with torch.device("meta"):
                assembly.build_model(config, data.shape, method)
            self.checked_nets.add(digest(config.net))

        identity = Identity(
            protocol=PROTOCOL,
            data=data.fingerprint,
            method_name=config.method_name,
            method_version=version,
            method=_canonical(config.method),
            net=_canonical(config.net),
            train=config.train.model_dump(),
            seed=config.seed,
        )
        run = Run(
            config=config,
            dataset=data.name,
            space=assembly.target("method", config.method).space,
            data=data.summary(config.dataset_name),
            identity=identity,
            config_dir=config_dir,
        )
        run.measurements = [
            _measurement(name, config, data, method) for name in dict.fromkeys([THROUGHPUT, *config.metrics])
        ]
        if config.metrics and isinstance(method, Method) and _sampler(config, method) in method.samplers():
            run.grids = [(_sampler(config, method), config.nfe)]
        return run


def _canonical(options: dict[str, object]) -> dict[str, object]:
    """So that net.dropout=0 and net.dropout=0.0 are one run."""
    return {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in options.items()}


def plan(cells: Sequence[Cell]) -> list[Run]:
    """The distinct runs of a sweep, with their data and feature weights fetched."""
    loading.forget()
    planner, runs = Planner(), dict[object, Run]()
    for run in map(planner.run, cells):
        runs[run.folder] = run.including(runs[run.folder]) if run.folder in runs else run

    samplers = {name for method in planner.methods.values() if isinstance(method, Method) for name in method.samplers()}
    for cell in cells:
        if samplers and cell.provisional.sampler not in {"default", *samplers}:
            raise unknown("sampler", cell.provisional.sampler, sorted(samplers))
    needed = {
        (feature_network(m.metric, m.settings), run.config.cache()) for run in runs.values() for m in run.pending()
    }
    for network, cache in needed:
        if network is not None and network != "pixels":
            features.weights(network, cache)
    return list(runs.values())
