"""--dry-run: what each run would cost on this device, from a few timed steps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from bench import assembly, devices, ranks
from bench.data import loading
from bench.data.dataset import Dataset
from bench.files import digest
from bench.metrics import THROUGHPUT, feature_network
from bench.nets.network import CountedNetwork
from bench.reporting import formats
from bench.reporting.table import Cell, Section, Table
from bench.runs import Run
from bench.training.trainer import Trainer
from methods.noise import Noise

ODE_CALLS = 200  # typical; the solver decides
FEATURE_WIDTH = 2048
CPU_WORK = 2**35  # the most examples x positions x parameters in a timed step on a CPU
GIGABYTE = 1e9


@dataclass
class Costs:
    """Seconds and bytes for one example, and for one step of the optimiser."""

    gradient: float
    update: float
    forward: float
    activations: float
    parameters: int


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    timings = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        timings.append(time.perf_counter() - started)
    return min(timings)


def measure(run: Run, data: Dataset, group: ranks.Ranks) -> Costs:
    config = run.config
    method = assembly.build_method(config.method, assembly.fit_domain(data)).to(group.device)
    with torch.device("meta"):
        parameters = sum(weight.numel() for weight in assembly.build_model(config, data.shape, method).parameters())
    rows = min(config.train.batch_size, config.runtime.micro_batch or config.train.batch_size)
    if group.device.type == "cpu":
        rows = min(rows, max(1, CPU_WORK // (data.positions * parameters)))
    trainer = Trainer(
        config.model_copy(update={"train": config.train.model_copy(update={"batch_size": rows})}), data, method, group
    )

    saved: dict[int, int] = {}

    def count(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def gradient() -> None:
        trainer.losses(next(trainer.batches.at(0)))[0].backward()

    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        gradient()
    activations = max(0, sum(saved.values()) - 4 * parameters) / rows
    gradient_seconds, step_seconds = _seconds(gradient, group.device), _seconds(trainer.step, group.device)

    net = CountedNetwork(trainer.average, data.shape[:-1], trainer.bfloat16)
    sampler, noise = next(iter(method.samplers().values())), Noise.seeded(rows, 0, device=group.device)
    with torch.no_grad():
        forward = _seconds(lambda: sampler(net, 3, noise), group.device) / (net.calls / 3)
    return Costs(
        gradient_seconds / rows, max(0.0, step_seconds - gradient_seconds), forward / rows, activations, parameters
    )


def _estimate(run: Run, data: Dataset, costs: Costs) -> tuple[float, float, float, float]:
    """Hours of training and of evaluation, and gigabytes of memory and of disk."""
    train, pending = run.config.train, run.pending()
    training = train.images * costs.gradient + train.steps * costs.update
    training += train.validations * train.validation_draws * costs.forward
    evaluation, disk = 0.0, 4.0 * costs.parameters * 11  # two checkpoints of five copies, and the weights
    for measurement in pending:
        settings = measurement.settings
        if measurement.metric == "nll_variational":
            evaluation += settings["examples"] * settings["draws"] * costs.forward
        elif measurement.metric == "nll_ode":
            evaluation += settings["ode_examples"] * ODE_CALLS * costs.gradient
    sampled = [m for m in pending if m.sampler]
    for _, calls, count in {(m.sampler, m.settings["nfe"], m.settings["samples"]) for m in sampled}:
        evaluation += count * calls * costs.forward
        disk += count * data.train[0].nbytes
    for network, _, _, count in {
        (feature_network(m.metric, m.settings), m.sampler, m.settings["nfe"], m.settings["samples"]) for m in sampled
    }:
        disk += 4 * FEATURE_WIDTH * count * (network not in (None, "pixels"))
    rows = min(train.batch_size, run.config.runtime.micro_batch or train.batch_size)
    memory = rows * costs.activations + 4 * costs.parameters * 5 + data.train.nbytes
    untrained = any(m.metric == THROUGHPUT for m in pending)
    return training * untrained / 3600, evaluation / 3600, memory / GIGABYTE, disk / GIGABYTE


def show(runs: Sequence[Run]) -> None:
    known: dict[str, Costs] = {}
    rows, hours, disk = [], 0.0, 0.0
    with ranks.join(runs[0].config.runtime.device) as group:
        for run in runs:
            cells = [run.dataset, run.config.method_name, str(run.config.seed), run.config.net_name, run.id]
            if run.finished:
                cells += ["unsupported" if run.measurements[0].unsupported else "done", "", "", ""]
            else:
                data = loading.load(run.config.dataset, run.config.cache())
                key = digest([run.identity.model_dump(exclude={"seed"}), run.config.runtime.micro_batch])
                known[key] = known.get(key) or measure(run, data, group)
                figures = _estimate(run, data, known[key])
                cells += [f"{figure:,.0f}" if figure >= 100 else f"{figure:.2g}" for figure in figures]
                hours, disk = hours + figures[0] + figures[1], disk + figures[3]
            rows.append([Cell(text) for text in cells])
        title = f"Estimated cost on one {devices.describe(group.device)}"
    header = ["Data", "Method", "Seed", "Net", "Run", "Training, hours", "Evaluation, hours", "Memory, GB", "Disk, GB"]
    notes = [
        f"In all: {hours:,.2f} hours and {disk:,.2f} GB of disk. Nothing was trained or submitted.",
        f"Evaluation assumes {ODE_CALLS} calls for an ODE solve and leaves out feature networks. Memory counts the "
        "tensors of training, without the libraries' own gigabyte.",
    ]
    formats.show([Table("estimate", title, header, [Section("", rows)], notes)])
