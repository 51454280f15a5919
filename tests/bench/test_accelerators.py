"""What makes a step fast on a GPU, checked on the CPU as far as it can be."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from bench import assembly, run, sweep
from bench.data.dataset import Dataset
from bench.ranks import Ranks
from bench.training.trainer import Trainer
from helpers import QUICK, found
from methods.base import Unsupported

METHODS = sweep.group_options()["method"]
WAITS = {"item", "tolist", "numpy", "cpu", "nonzero", "unique", "masked_select", "tensor", "new_tensor"}
WAITS |= {"__bool__", "__int__", "__float__", "__index__"}


def trainer(*keys, levels=2, device="cpu"):
    config = sweep.cells([*QUICK, *keys])[0].provisional
    x = np.random.RandomState(0).randint(levels, size=(64, 16)).astype(np.uint8)
    data = Dataset("random", "binary" if levels == 2 else "quantized", levels, "image", (4, 4, 1), x, x, x)
    method = assembly.build_method(config.method, assembly.fit_domain(data)).to(device)
    return Trainer(config, data, method, Ranks(torch.device(device)))


def warmed_trainers(name, device):
    for levels in (2, 40):
        try:
            subject = trainer(f"method={name}", "net.width=4", "train.augment=0.1", levels=levels, device=device)
        except Unsupported:
            continue
        subject.step()
        yield subject


class Waits(TorchFunctionMode):
    """Collects the calls that would make a host wait for its device."""

    def __init__(self):
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        indices = args[1:2] if name == "__getitem__" else ()
        if name in WAITS or any(getattr(index, "dtype", None) == torch.bool for index in indices):
            self.calls.append(name)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", METHODS)
def test_a_step_never_reads_a_tensor(name):
    for subject in warmed_trainers(name, "cpu"):
        with Waits() as waits:
            loss = subject.step()
            float(loss)
        assert waits.calls == ["__float__"]


@pytest.mark.gpu
@pytest.mark.parametrize("name", METHODS)
def test_a_step_never_waits_for_the_gpu(name):
    for subject in warmed_trainers(name, "cuda"):
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = subject.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert loss.isfinite()


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that torch.compile captures, which then run uncompiled: compiling them takes minutes."""
    captured, original = [], torch.compile
    torch.compiler.reset()
    monkeypatch.setattr(
        torch,
        "compile",
        lambda model, mode: original(model, backend=lambda g, _: captured.append(g) or g, fullgraph=True),
    )
    return captured


def test_training_and_sampling_are_each_captured_as_one_graph(bits, graphs):
    keys = ["net.width=16", "runtime.compile=kernels", "metrics=[fd_pixels]"]
    assert run.main([*bits, *keys]) == 0
    assert len(graphs) == 2 and found(metric="fd_pixels")[0].status == "ok"


def assert_compiling_changes_only_rounding(how, device):
    def losses(how):
        keys = ["net.dropout=0", "runtime.micro_batch=16", "train.optimizer=adam", f"runtime.compile={how}"]
        subject = trainer(*keys, device=device)
        return torch.stack([subject.step() for _ in range(5)])

    torch.testing.assert_close(losses(how), losses("none"), rtol=1e-3, atol=0)


def test_gradients_kept_for_cuda_graphs_are_cleared_between_steps(graphs):
    assert_compiling_changes_only_rounding("cuda_graphs", "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("how", ["kernels", "cuda_graphs"])
def test_compiling_for_the_gpu_changes_only_rounding(how):
    assert_compiling_changes_only_rounding(how, "cuda")
