"""Choosing the device, and the arithmetic that is fast on it."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from bench.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose(name: str, local_rank: int = 0) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    available = torch.cuda.device_count() if torch.cuda.is_available() else 0
    index = int(name.partition(":")[2] or local_rank % max(available, 1))
    if index >= available:
        raise UserError(f"runtime.device={name}, but this machine has {available} CUDA devices. Use auto or cpu.")
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", index)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is done in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    # AVX-512's bfloat16 at most doubles the arithmetic, which is less than Winograd's method saves in float32.
    return has_bfloat16(device) if device.type == "cuda" else torch.cpu._is_amx_tile_supported()


def compiled(model: Callable[..., torch.Tensor], how: str) -> Callable[..., torch.Tensor]:
    """The model under `runtime.compile`. It shares the model's weights."""
    if how == "none":
        return model
    fused = torch.compile(model, mode="reduce-overhead" if how == "cuda_graphs" else "default")
    return lambda *inputs: fused(*inputs).clone()  # a CUDA graph overwrites its output at the next call


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} threads"


def keep_freed_memory() -> None:
    """Stop glibc from returning each large activation to the kernel, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**28)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def true_float32() -> Iterator[None]:
    """CUDA convolutions round to TF32 by default, which makes results depend on the batch size."""
    before = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
