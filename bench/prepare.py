"""Fetch the data and feature weights that a sweep needs, for a cluster whose jobs have no network.

  python -m bench.prepare dataset=cifar10 budget=paper
  python -m bench.prepare dataset=mnist metrics=[fd_dinov2]

It takes the arguments of bench.run, and computes nothing.
"""

from collections.abc import Sequence

from bench import cli, sweep
from bench.metrics import feature_network


def main(argv: Sequence[str]) -> int:
    arguments = cli.add_config_dir(cli.parser("prepare", __doc__)).parse_intermixed_args(argv)
    configs = [cell.provisional for cell in sweep.cells(arguments.overrides, arguments.config_dir)]
    from bench.assembly import import_from  # slow to import
    from bench.data import loading
    from bench.evaluation import features

    import_from(arguments.config_dir)
    ready = {}
    for config in configs:
        data = loading.load(loading.with_absolute_paths(config.dataset), config.cache())
        ready[data.name] = f"{len(data.train):,} training examples, fingerprint {data.fingerprint}"
        for network in {feature_network(metric, config.eval.model_dump()) for metric in config.metrics}:
            if network and network not in ("pixels", *ready):
                ready[network] = str(features.weights(network, config.cache()))
    for name, what in ready.items():
        cli.log.info("Ready: %s (%s)", name, what)
    return 0


if __name__ == "__main__":
    cli.execute(main)
