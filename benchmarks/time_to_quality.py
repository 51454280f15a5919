"""How soon our recipe reaches the binarized MNIST bound that the usual recipe on diffusers' UNet reaches.

  pip install ".[peers]"
  python benchmarks/time_to_quality.py [--results-dir results/time_to_quality] [--images 32000] [--no-timing]

Both train Logistic-Normal diffusion at batch 32 with dropout 0.1, and are scored on the same 1,000 test images. The
training takes an hour, may share the machine, and resumes. So times are images divided by the throughput of the two,
which is measured side by side at the end. Run nothing beside that.
"""

import argparse
from pathlib import Path

import numpy as np
import speed

from bench import planning, run, sweep
from bench.evaluation.distances import standard_error

COMMON = ["dataset=binarized_mnist", "budget=small", "net.dropout=0.1", "train.validations=3"]
COMMON += ["metrics=[nll_variational]", "eval.examples=1000", "eval.draws=16"]
USUAL = ["net._target_=peer.Network", "method.prediction=noise", "method.weighting=noise_mse", "train.images=150000"]
USUAL += ["train.optimizer=adam", "train.lr=2e-4", "train.decay=constant", "train.time_sampling=uniform"]
USUAL += ["train.precision=float32"]


def bound(keys):
    if run.main(keys):
        raise SystemExit(1)
    (finished,) = planning.plan(sweep.cells(keys))
    return next(record for record in finished.read_records() if record.metric == "nll_variational")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results-dir", type=Path, default="results/time_to_quality")
    parser.add_argument("--images", type=int, default=32_000, help="our budget")
    parser.add_argument("--no-timing", action="store_true", help="stop after training and scoring")
    options = parser.parse_args()
    common = [*COMMON, f"results_dir={options.results_dir}"]
    ours, theirs = bound([*common, f"train.images={options.images}"]), bound([*common, *USUAL])
    if options.no_timing:
        return
    step = argparse.Namespace(net="small", batch=32, steps=20, optimizer="muon", compile="none")
    steps = (
        speed.isolated(speed.theirs, step, False)[0],
        speed.isolated(speed.ours, step, "logistic_normal", "binary")[0],
    )
    minutes = [r.images_seen / step.batch * seconds / 60 for r, seconds in zip((theirs, ours), steps, strict=True)]
    print("| Recipe | Images | Minutes | Bound, nats |\n|---|---|---|---|")
    for label, record, spent in zip(("The usual, on diffusers", "Ours"), (theirs, ours), minutes, strict=True):
        print(f"| {label} | {record.images_seen:,} | {spent:.1f} | {record.value:.2f} ± {record.stderr:.2f} |")
    gain = np.subtract(theirs.per_example, ours.per_example)
    share = minutes[1] / minutes[0]
    print(f"\nOurs is {gain.mean():.2f} ± {standard_error(gain):.2f} nats lower, in {share:.3f} of the time.")


if __name__ == "__main__":
    main()
