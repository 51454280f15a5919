"""Compare the CIFAR-10 statistics computed here with those that clean-fid publishes.

  python -m bench.check_fid [eval.fid_mode=legacy_tensorflow]

It takes the features of all 50,000 training images, which later runs reuse. The exit status is 1 if the Fréchet
distance between the two sets of statistics is above 0.05.
"""

from collections.abc import Sequence

from bench import cli, sweep

PUBLISHED = "https://www.cs.cmu.edu/~clean-fid/stats/cifar10_{mode}_train_32.npz"
TOLERANCE = 0.05


def main(argv: Sequence[str]) -> int:
    overrides = cli.parser("check_fid", __doc__).parse_args(argv).overrides
    configs = [cell.provisional for cell in sweep.cells(["dataset=cifar10", *overrides])]
    import numpy as np  # these are slow to import

    from bench import ranks
    from bench.data import loading
    from bench.data.download import Asset, fetch
    from bench.evaluation.chunks import Workers
    from bench.evaluation.distances import Frechet, Moments
    from bench.evaluation.example_sets import Features
    from bench.interrupts import Stop

    distances = []
    with ranks.join(configs[0].runtime.device) as group:
        for config in configs:
            mode, cache = config.eval.fid_mode, config.cache()
            with np.load(fetch(Asset(PUBLISHED.format(mode=mode), "inception", None), cache)) as file:
                published = Moments(file["mu"].astype(np.float64), file["sigma"].astype(np.float64))
            data = loading.load(loading.with_absolute_paths(config.dataset), cache)
            features = Features(data, cache, Workers(group, Stop(), cache.folder / "features"))
            distances.append(Frechet(published)(features.reference_moments(f"inception-{mode}")))
            verdict = "agree" if distances[-1] <= TOLERANCE else "DISAGREE"
            print(f"{mode}: the statistics {verdict}; their Fréchet distance is {distances[-1]:.5f}")
    return int(max(distances) > TOLERANCE)


if __name__ == "__main__":
    cli.execute(main)
