"""Loading the data set that a config names."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from hydra.utils import get_object
from pydantic import ValidationError

from bench.config import Cache
from bench.data.dataset import Dataset
from bench.errors import UserError

PATH_KEYS = ("path", "test_path")


def with_absolute_paths(options: dict[str, Any]) -> dict[str, Any]:
    """So that a job finds the files from any working directory."""
    return options | {key: str(Path(options[key]).expanduser().absolute()) for key in PATH_KEYS if options.get(key)}


def with_base_names(options: dict[str, Any]) -> dict[str, Any]:
    """Records are shared, so they hold no folder names."""
    return options | {key: Path(options[key]).name for key in PATH_KEYS if options.get(key)}


@lru_cache(maxsize=4)
def _load(options_json: str, cache: Cache) -> Dataset:
    options = json.loads(options_json)
    try:
        return get_object(options.pop("_target_"))(cache=cache, **options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"dataset.{problem['loc'][0]}={problem['input']!r}: {problem['msg']}.") from error


def load(options: dict[str, Any], cache: Cache) -> Dataset:
    return _load(json.dumps(options), cache)


def forget() -> None:
    """Read the files again next time."""
    _load.cache_clear()
