"""What the commands share: argument parsing, logging and the exit status."""

import argparse
import importlib.util
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from bench.errors import UserError, unknown

log = logging.getLogger("bench")


def start_logging(level: int = logging.INFO) -> None:
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.setLevel(level)
    log.propagate = False


def parser(command: str, description: str | None, epilog: str = "") -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        f"python -m bench.{command}",
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    result.add_argument("overrides", nargs="*", metavar="key=value")
    return result


def add_config_dir(result: argparse.ArgumentParser) -> argparse.ArgumentParser:
    result.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with your own configs and modules")
    return result


def simple_options(overrides: Sequence[str], **defaults: str) -> dict[str, str]:
    """key=value arguments of a command that does not sweep."""
    for key, _, value in (override.partition("=") for override in overrides):
        if key not in defaults:
            raise unknown("key", key, defaults)
        defaults[key] = value.strip("'\"")
    return defaults


def _check_methods_package() -> None:
    """Python looks in the working directory first, and `methods` is a common name."""
    spec, ours = importlib.util.find_spec("methods"), Path(__file__).resolve().parent.parent / "methods"
    if spec and Path(spec.origin or "").resolve().parent != ours:
        other = spec.origin or next(iter(spec.submodule_search_locations or []))
        raise UserError(f"{other} hides this suite's `methods` package. Rename it, or run from another folder.")


def execute(main: Callable[[Sequence[str]], int]) -> NoReturn:
    start_logging()
    try:
        _check_methods_package()
        sys.exit(main(sys.argv[1:]))
    except (UserError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
