"""How the memory of evaluation grows with the number of examples, and the time of a step with the number of classes.

python benchmarks/scaling.py
"""

import resource
import tempfile
from pathlib import Path

import numpy as np
import speed
import torch

from bench import assembly, devices, run, sweep
from bench.data.dataset import Dataset
from bench.ranks import Ranks
from bench.training.trainer import Trainer

CLASSES = (16, 64, 256)
CATEGORICAL = ("logistic_normal", "gaussian_vp", "dirichlet", "cir_simplex", "masked", "d3pm", "tau_ldr")


def peak_gigabytes(keys):
    if run.main(keys):
        raise SystemExit(1)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def memory(folder):
    """Random 16x16 images and a narrow MLP keep it quick. Each measurement is a new process on finished weights."""
    for name, count in (("train", 2000), ("test", 50_000)):
        np.save(folder / f"{name}.npy", np.random.RandomState(count).rand(count, 16, 16) < 0.3)
    keys = ["budget=smoke", "net=mlp", "net.width=32", "nfe=3", "dataset=file", f"results_dir={folder}/results"]
    keys += [f"dataset.path={folder}/train.npy", f"dataset.test_path={folder}/test.npy", f"cache_dir={folder}/cache"]
    speed.isolated(peak_gigabytes, [*keys, "metrics=[]"])
    rows = ["| Peak GB | 5,000 examples | 50,000 |", "|---|---|---|"]
    for metric, key in {"fd_pixels": "samples", "nll_variational": "examples", "nll_ode": "ode_examples"}.items():
        peaks = (
            speed.isolated(peak_gigabytes, [*keys, f"metrics=[{metric}]", f"eval.{key}={n}"]) for n in (5000, 50_000)
        )
        rows.append(" | ".join([f"| `{metric}`", *(f"{peak:.2f}" for peak in peaks)]) + " |")
    return rows


def step_milliseconds(name, classes):
    config, cpu = sweep.cells([f"method={name}", "net=tiny"])[0].provisional, torch.device("cpu")
    x = np.random.RandomState(0).randint(classes, size=(1024, 64)).astype(np.uint8)
    data = Dataset("random", "categorical", classes, "image", (8, 8, 1), x, x, x)
    trainer = Trainer(config, data, assembly.build_method(config.method, assembly.fit_domain(data)), Ranks(cpu))
    return 1000 * speed.seconds(trainer.step, cpu, 5)


def main():
    with tempfile.TemporaryDirectory() as folder:
        print(*memory(Path(folder)), sep="\n")
    devices.keep_freed_memory()
    print("\n| Step, ms | " + " | ".join(f"K = {classes}" for classes in CLASSES) + " |\n|---|---|---|---|")
    for name in CATEGORICAL:
        print(f"| `{name}` | " + " | ".join(f"{step_milliseconds(name, k):.0f}" for k in CLASSES) + " |")


if __name__ == "__main__":
    main()
