"""Train every method on images whose likelihood is known, and see how close each bound gets.

  python benchmarks/known_likelihood.py [FOLDER] [key=value ...]

The images are 8x8 and binary: one of 16 random patterns, with each pixel flipped with probability 0.1. The exit
status is 1 unless each method's bound closes 90% of the way from independent pixels to the truth, and no bound
passes the truth by more than three standard errors.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from bench import records
from bench.data.dataset import subset

PATTERNS, FLIP, TRAIN, TEST = 16, 0.1, 20_000, 1000
METHODS = "logistic_normal,gaussian_vp,dirichlet,beta,beta_elbo"


def main(folder="results/known_likelihood", *overrides):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.RandomState(0)
    patterns = random.rand(PATTERNS, 8, 8) < 0.5
    images = patterns[random.randint(PATTERNS, size=TRAIN + TEST)] ^ (random.rand(TRAIN + TEST, 8, 8) < FLIP)
    np.save(folder / "patterns.npy", images[:TRAIN])
    np.save(folder / "test.npy", images[TRAIN:])
    data = ["dataset=file", f"dataset.path={folder}/patterns.npy", f"dataset.test_path={folder}/test.npy"]
    run = [f"method={METHODS}", "metrics=[nll_variational,nll_ode]", "eval.draws=16", f"results_dir={folder}"]
    subprocess.run([sys.executable, "-m", "bench.run", *data, *run, *overrides], check=True)

    flips = (subset(images[TRAIN:], None)[:, None] != patterns).sum((2, 3))
    truth = np.log(PATTERNS) - logsumexp(flips * np.log(FLIP) + (64 - flips) * np.log1p(-FLIP), axis=1)
    print("\n| Method | Bound | Above the truth, nats | Share of the way closed |\n|---|---|---|---|")
    passed = True
    for record in records.read_all(folder)[0]:
        if record.per_example:
            gaps = np.array(record.per_example) - truth[: record.n]
            error = gaps.std(ddof=1) / np.sqrt(record.n)
            closed = 1 - gaps.mean() / (record.baseline - truth[: record.n].mean())
            print(f"| {record.method} | {record.metric} | {gaps.mean():.2f} ± {error:.2f} | {closed:.1%} |")
            passed &= gaps.mean() > -3 * error and (closed >= 0.9 or record.kind == "loose bound")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
