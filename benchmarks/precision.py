"""Whether training in bfloat16 changes the bounds. Further arguments go to bench.run.

  python benchmarks/precision.py [method=logistic_normal train.images=16000 ...]

Each method trains on digits in both precisions, from the same seed, and is scored with the same noise.
"""

import sys

import numpy as np

from bench import planning, run, sweep
from bench.evaluation.distances import standard_error

DEFAULTS = [
    "method=logistic_normal,beta,dirichlet",
    "metrics=[nll_variational,nll_ode]",
    "results_dir=results/precision",
]


def bounds(keys):
    if run.main(keys):
        raise SystemExit(1)
    records = (record for finished in planning.plan(sweep.cells(keys)) for record in finished.read_records())
    return {(record.method, record.metric): record for record in records if record.per_example}


def main(keys):
    given = {key.partition("=")[0] for key in keys}
    keys = [*keys, *(key for key in DEFAULTS if key.partition("=")[0] not in given)]
    full, half = (bounds([*keys, f"train.precision={precision}"]) for precision in ("float32", "bfloat16"))
    print("| Method | Bound | float32 | bfloat16 | Paired difference |\n|---|---|---|---|---|")
    for key, record in full.items():
        change = np.subtract(half[key].per_example, record.per_example)
        values = [
            (record.value, record.stderr),
            (half[key].value, half[key].stderr),
            (change.mean(), standard_error(change)),
        ]
        print("| " + " | ".join([*key, *(f"{value:.2f} ± {error:.2f}" for value, error in values)]) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
