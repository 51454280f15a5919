"""Building the method and the model that a config names."""

import hashlib
import inspect
import sys
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_object
from torch import nn

from bench.config import Config
from bench.data.dataset import Dataset
from bench.errors import UserError
from bench.training.augment import LABELS
from methods.base import Method
from methods.domain import Domain
from methods.noise import derive_seed


def import_from(config_dir: Path | None) -> None:
    """Let `_target_` name a module that lies beside the user's configs."""
    if config_dir is not None and str(config_dir) not in sys.path:
        sys.path.append(str(config_dir))


def target(section: str, options: dict[str, Any]) -> Any:
    if "_target_" not in options:
        raise UserError(f"The {section} config needs a line `_target_: module.Class`.")
    try:
        return get_object(options["_target_"])
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise UserError(
            f"Cannot import {options['_target_']}: {cause!r}. Put the module in the --config-dir, or install it. "
            "It cannot be named `methods` or `bench`, which are this suite's."
        ) from error


def _build(section: str, options: dict[str, Any], *arguments: Any) -> Any:
    constructor = target(section, options)
    try:
        return constructor(*arguments, **{key: value for key, value in options.items() if key != "_target_"})
    except (ValueError, TypeError) as error:
        raise UserError(f"Bad {section} option: {error}") from error


def method_version(options: dict[str, Any]) -> str:
    """Editing one's own method must retrain it, so its source counts as well as its declared version."""
    cls = target("method", options)
    if not (inspect.isclass(cls) and issubclass(cls, Method)):
        raise UserError(f"{options['_target_']} must be a subclass of methods.base.Method.")
    own = [base for base in cls.__mro__ if issubclass(base, Method) and not base.__module__.startswith("methods.")]
    source = b"".join(Path(inspect.getfile(base)).read_bytes() for base in own)
    return f"{cls.version}+{hashlib.sha256(source).hexdigest()[:12]}" if own else str(cls.version)


def fit_domain(data: Dataset) -> Domain:
    return Domain.fit(data.domain, data.classes, torch.from_numpy(data.train))


def build_method(options: dict[str, Any], domain: Domain) -> Method:
    return _build("method", options, domain)


def build_model(config: Config, shape: tuple[int, ...], method: Method) -> nn.Module:
    """The network with its initial weights, which depend on the seed alone."""
    rate = config.net.get("dropout", 0.0)
    if not (isinstance(rate, int | float) and 0 <= rate <= 0.99):
        raise UserError(f"net.dropout must lie between 0 and 0.99, not {rate!r}.")
    *grid, channels = shape
    labels = LABELS if config.train.augment else 0
    torch.manual_seed(derive_seed(config.seed))
    return _build("net", config.net, channels * method.in_channels, channels * method.out_channels, tuple(grid), labels)


def as_batch(x: Any, device: torch.device) -> torch.Tensor:
    """Stored examples as a method takes them."""
    batch = torch.as_tensor(x, device=device)
    return batch if batch.is_floating_point() else batch.long()
