"""Training and network-call speed beside Hugging Face diffusers, measured in one run.

  pip install ".[peers]"
  python benchmarks/speed.py [--net small] [--batch 64] [--steps 5] [--methods beta,masked] [--data binary,8-bit]

Each contender runs in a process of its own, one after another, with dropout 0.1, on random 28x28 images (32x32x3
for the larger networks). The time of a step is the median of `steps`, after two to warm up. A call is one
step of the default sampler, with its own mathematics. Run nothing beside it.
"""

import argparse
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from bench import assembly, devices, sweep
from bench.data.dataset import Dataset
from bench.nets.network import CountedNetwork
from bench.nets.unet import UNet
from bench.ranks import Ranks
from bench.training.trainer import Trainer
from methods.base import Unsupported
from methods.noise import Noise

LEVELS = {"binary": 2, "8-bit": 256}


def now(device):
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work, device, steps):
    timings = []
    for _ in range(2 + steps):
        started = now(device)
        work()
        timings.append(now(device) - started)
    return statistics.median(timings[2:])


def peak_gigabytes(device):
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def setting(options, method="gaussian_vp"):
    keys = [f"method={method}", f"net={options.net}", "net.dropout=0.1", f"train.batch_size={options.batch}"]
    config = sweep.cells([*keys, f"train.optimizer={options.optimizer}", f"runtime.compile={options.compile}"])[
        0
    ].provisional
    return config, (28, 28, 1) if options.net in ("tiny", "small") else (32, 32, 3), devices.choose("auto")


def theirs(options, bfloat16):
    """diffusers' UNet of the same widths, depth and attention, with the training step of its DDPM example."""
    import peer
    from diffusers import DDPMScheduler

    config, (side, _, channels), device = setting(options)
    model = peer.unet(channels, channels, **config.net).to(device)
    scheduler, optimizer = DDPMScheduler(), torch.optim.AdamW(model.parameters(), 2e-4)
    x = torch.rand(options.batch, channels, side, side, device=device) * 2 - 1

    def step():
        noise, t = torch.randn_like(x), torch.randint(1000, (len(x),), device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            output = model(scheduler.add_noise(x, noise, t), t).sample
        torch.nn.functional.mse_loss(output.float(), noise).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    training, memory = seconds(step, device, options.steps), peak_gigabytes(device)
    model.eval()

    @torch.no_grad()
    def sampling_step():
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            output = model(x, 500).sample
        scheduler.step(output.float(), 500, x)

    return training, seconds(sampling_step, device, options.steps), memory, None


def ours(options, name, kind):
    devices.keep_freed_memory()
    config, shape, device = setting(options, name)
    x = np.random.RandomState(0).randint(LEVELS[kind], size=(1024, np.prod(shape))).astype(np.uint8)
    data = Dataset(kind, "binary" if kind == "binary" else "quantized", LEVELS[kind], "image", shape, x, x, x)
    try:
        method = assembly.build_method(config.method, assembly.fit_domain(data)).to(device)
    except Unsupported:
        return None
    trainer = Trainer(config, data, method, Ranks(device))
    training, memory = seconds(trainer.step, device, options.steps), peak_gigabytes(device)

    batch, noise = assembly.as_batch(x[: options.batch], device), Noise.seeded(options.batch, 0, device=device)
    output = torch.zeros(options.batch, data.positions, method.out_channels, device=device, requires_grad=True)
    u = noise.uniform(noise.empty(dtype=torch.float64))
    own = seconds(lambda: method.loss(lambda z, t: output.to(z.dtype), batch, u, noise).sum().backward(), device, 3)
    model, starts = devices.compiled(trainer.average, options.compile), []
    net = CountedNetwork(model, shape[:-1], trainer.bfloat16, before_call=lambda: starts.append(now(device)))
    with torch.no_grad():
        next(iter(method.samplers().values()))(net, options.steps + 4, noise)
    return training, statistics.median(np.diff(starts[2:])), memory, own / training


def peak_images_per_second(options):
    """Our network's training speed if its plain arithmetic ran as fast as a large matrix product, and that speed."""
    config, shape, device = setting(options)
    with FlopCounterMode(display=False) as counter:  # in float64, where torch does every layer
        model = UNet(shape[2], shape[2], shape[:2], **{k: v for k, v in config.net.items() if k != "_target_"})
        model.double()(torch.zeros(1, *shape).double(), torch.zeros(1).double()).sum().backward()
    side, half = 8192 if device.type == "cuda" else 2048, devices.has_bfloat16(device)
    matrix = torch.randn(side, side, device=device, dtype=torch.bfloat16 if half else torch.float32)
    flops = 2 * side**3 / seconds(lambda: matrix @ matrix, device, 5)
    return flops / counter.get_total_flops(), flops / 1e9


def isolated(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--net", default="small")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--optimizer", default="adam", help="ours; the peer's is AdamW")
    parser.add_argument("--compile", default="none", help="our runtime.compile; the peer runs as it ships")
    parser.add_argument("--methods", default=",".join(sweep.group_options()["method"]))
    parser.add_argument("--data", default=",".join(LEVELS))
    options, device = parser.parse_args(), devices.choose("auto")
    print(f"{devices.describe(device)}; bfloat16 in hardware: {devices.has_bfloat16(device)}")
    print(
        "The matrix-product peak is {:.1f} images/s, at {:.0f} GFLOP/s.\n".format(
            *isolated(peak_images_per_second, options)
        )
    )
    print("| Contender | Images/s | Training, against float32 | Call, against float32 | Peak GB | Own mathematics |")
    print("|---|---|---|---|---|---|")
    base = isolated(theirs, options, False)

    def show(label, result):
        if result is not None:
            training, call, memory, own = result
            ratios = f"{base[0] / training:.2f}x | {base[1] / call:.2f}x"
            share = "" if own is None else f"{own:.1%}"
            print(f"| {label} | {options.batch / training:.1f} | {ratios} | {memory:.2f} | {share} |", flush=True)

    show("diffusers, float32", base)
    if devices.has_bfloat16(device):
        show("diffusers, bfloat16", isolated(theirs, options, True))
    for kind in options.data.split(","):
        for name in options.methods.split(","):
            show(f"{name}, {kind}", isolated(ours, options, name, kind))


if __name__ == "__main__":
    main()
