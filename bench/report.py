"""Rewrite the tables and figures from the records. It needs no GPU, checkpoint or network.

  python -m bench.report [results_dir=results]

The exit status is 1 if any run failed.
"""

from collections.abc import Sequence
from pathlib import Path

from bench import cli


def main(argv: Sequence[str]) -> int:
    options = cli.simple_options(cli.parser("report", __doc__).parse_args(argv).overrides, results_dir="results")
    from bench.reporting.build import build  # slow to import

    return int(not build(Path(options["results_dir"]).expanduser()))


if __name__ == "__main__":
    cli.execute(main)
