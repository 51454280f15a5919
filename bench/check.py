"""Run the conformance checks on a method: support, gradients, call counts, a valid bound, a recovered distribution.

  python -m bench.check method=mine --config-dir my_configs

It trains a small network on a small known distribution, which takes seconds. The exit status is 1 if a check fails.
"""

from collections.abc import Sequence

from bench import cli, sweep
from bench.errors import UserError


def main(argv: Sequence[str]) -> int:
    arguments = cli.add_config_dir(cli.parser("check", __doc__)).parse_intermixed_args(argv)
    cells = sweep.cells(arguments.overrides, arguments.config_dir)
    if others := [key for key in cells[0].values if not key.lstrip("+").startswith("method.")]:
        raise UserError(f"bench.check takes a method and its options, not {others[0]}.")
    from bench import conformance  # slow to import

    passed = True
    for cell in cells:
        print(cell.provisional.method_name)
        for name, ok, detail in conformance.checks(cell):
            print(f"  {'ok  ' if ok else 'FAIL'} {name}: {detail}", flush=True)
            passed &= ok
    return int(not passed)


if __name__ == "__main__":
    cli.execute(main)
