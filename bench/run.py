"""Train and evaluate every cell of a sweep, and print the comparison.

  python -m bench.run method=logistic_normal,beta
  python -m bench.run method=beta,dirichlet dataset=binarized_mnist budget=paper seed=0,1,2 launcher=slurm
  python -m bench.run method=logistic_normal dataset=file dataset.path=mine.npz

A comma sweeps any key. The same command again skips what is done and resumes what is not.
"""

import os
import textwrap
from collections.abc import Sequence

from bench import cli, sweep
from bench.errors import UserError
from bench.metrics import METRICS


def _choices() -> str:
    lists = {**sweep.group_options(), "metrics": list(METRICS)}
    lines = [textwrap.fill(f"{key}: {', '.join(names)}", 100, subsequent_indent="  ") for key, names in lists.items()]
    return "\n".join([*lines, "", "other keys, with their defaults:", "", _defaults()])


def _defaults() -> str:
    text = (sweep.CONFIGS / "config.yaml").read_text(encoding="utf-8")
    return textwrap.indent(text[text.index("seed:") :].replace("???", "set by the budget"), "  ")


def main(argv: Sequence[str]) -> int:
    parser = cli.add_config_dir(cli.parser("run", __doc__, _choices()))
    parser.add_argument("--wait", action="store_true", help="with launcher=slurm, block until the jobs end")
    parser.add_argument("--dry-run", action="store_true", help="list the runs and their estimated cost")
    arguments = parser.parse_intermixed_args(argv)
    cells = sweep.cells(arguments.overrides, arguments.config_dir)
    first = cells[0].provisional
    if any(
        (c.provisional.launcher, c.provisional.runtime.device) != (first.launcher, first.runtime.device) for c in cells
    ):
        raise UserError("One command has one launcher and one device. Run a command for each.")

    # These import torch, which takes seconds that --help and a mistyped key should not wait for.
    from bench import planning

    runs = planning.plan(cells)
    if arguments.dry_run:
        from bench.launch import estimate

        estimate.show(runs)
        return 0
    for run in runs:
        run.record_unsupported()
    if first.launcher.name == "slurm":
        from bench.launch import slurm

        jobs = slurm.submit(runs, first.launcher)
        if not arguments.wait:
            return 0
        slurm.wait(jobs)
        status = int(not all(run.finished for run in runs))
    else:
        from bench.launch import local

        status = local.launch(runs)

    if status <= 1 and os.environ.get("RANK", "0") == "0":
        from bench.reporting import comparison, fairness, formats

        formats.show(comparison.tables(fairness.groups(record for run in runs for record in run.read_records())))
        cli.log.info("python -m bench.report writes the tables and figures.")
    return status


if __name__ == "__main__":
    cli.execute(main)
