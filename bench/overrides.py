"""Command-line overrides in Hydra's grammar, where a bare comma sweeps."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, QuotedString
from hydra.errors import HydraException

from bench.errors import UserError

MOST_CELLS = 10_000
# Hydra's grammar has no room for accents or brackets, and would read the name 007 as a number.
TEXT_KEYS = {"dataset.path", "dataset.test_path", "dataset.name", "results_dir", "cache_dir", "launcher.site"}


def _plain(value: Any) -> Any:
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _choices(argument: str, groups: Mapping[str, Sequence[str]]) -> tuple[str, list[Any]]:
    """The key, with its "+" if it adds one, and the values that it sweeps."""
    key, equals, text = argument.partition("=")
    if not equals or not text or key.startswith("~"):
        raise UserError(f"Cannot read {argument!r}. Write key=value, with no spaces around = or after a comma.")
    if key in TEXT_KEYS and text[0] not in "'\"" and text != "null":
        return key, list(text.split(","))
    try:
        (override,) = OverridesParser.create().parse_overrides([argument])
    except HydraException as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"Cannot read {argument!r}: {cause}. Quote text that has special characters.") from error
    value = override.value()
    if isinstance(value, Glob):
        return key, list(value.filter(list(groups.get(key, []))))
    if override.is_interval_sweep():
        raise UserError(f"{argument!r} is a continuous sweep. List the values, or use range(start,stop,step).")
    if override.is_sweep_override():
        return key, [_plain(item) for item in itertools.islice(override.sweep_iterator(), MOST_CELLS + 1)]
    return key, [_plain(value)]


def expand(arguments: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    """One dictionary of overrides for each cell of the sweep. Of a repeated key, the last counts."""
    sweeps = dict(_choices(argument, groups) for argument in arguments)
    for key, values in sweeps.items():
        if not values:
            raise UserError(f"The sweep over {key} has no values.")
    if math.prod(map(len, sweeps.values())) > MOST_CELLS:
        raise UserError(f"The sweep has more than {MOST_CELLS:,} cells. Split it into several commands.")
    return [dict(zip(sweeps, values, strict=True)) for values in itertools.product(*sweeps.values())]
