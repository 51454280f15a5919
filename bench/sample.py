"""Write samples from a finished run, in the training data's own units, column names and alphabet.

  python -m bench.sample run=logistic_normal count=100 out=samples.csv

run          a method's name or a run's id; leave it out if there is one run
out          a .npz, .csv or .fasta file, or a folder for PNGs; by default, what suits the data
count, sampler, nfe, seed, results_dir
data_path    the training file, if it has moved
"""

from collections.abc import Sequence

from bench import cli
from bench.errors import UserError


def main(argv: Sequence[str]) -> int:
    defaults = {"run": "", "out": "", "count": "64", "sampler": "", "nfe": "0", "seed": "0", "data_path": ""}
    options = cli.simple_options(
        cli.parser("sample", __doc__).parse_args(argv).overrides, results_dir="results", **defaults
    )
    for key in ("count", "nfe", "seed"):
        if not options[key].isdecimal():
            raise UserError(f"{key} must be a whole number, not {options[key]!r}.")
    from bench import api  # slow to import
    from bench.data import export

    model = api.load(options["run"], options["results_dir"], data_path=options["data_path"] or None)
    out = options["out"] or f"samples-{model.run.name}{export.default_suffix(model.data)}"
    model.write_samples(out, int(options["count"]), options["sampler"], int(options["nfe"]), int(options["seed"]))
    cli.log.info("Wrote %s samples to %s", options["count"], out)
    return 0


if __name__ == "__main__":
    cli.execute(main)
