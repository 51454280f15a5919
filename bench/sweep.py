"""From a command line to the resolved configuration of each cell."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from bench.config import Config
from bench.errors import UserError, unknown
from bench.metrics import METRICS
from bench.overrides import expand

_HERE = Path(__file__).parent
CONFIGS = _HERE / "configs" if (_HERE / "configs").is_dir() else _HERE.parent / "configs"
GROUPS = ("method", "dataset", "budget", "net", "launcher")
DEFAULT_CHOICES = {"method": "logistic_normal", "dataset": "digits", "budget": "quick", "launcher": "local"}
DEFAULT_SITE = Path("slurm/site.yaml")
FREE_FORM = ("launcher.sbatch.", "launcher.report.")

Tree = dict[str, Any]


def group_options(config_dir: Path | None = None) -> dict[str, list[str]]:
    """The built-in configs of each group, and the user's."""
    options = {group: sorted(path.stem for path in (CONFIGS / group).glob("*.yaml")) for group in GROUPS}
    if config_dir is None:
        return options
    own = [(group, path) for group in GROUPS for path in sorted((config_dir / group).glob("*.yaml"))]
    if not own:
        raise UserError(f"--config-dir {config_dir} holds no config. It expects files such as method/mine.yaml.")
    for group, path in own:
        if path.stem in options[group]:
            raise UserError(f"{path} has the name of a built-in {group}, which would win silently. Rename it.")
        options[group].append(path.stem)
    return options


@cache
def _compose(choices: tuple[tuple[str, str], ...], config_dir: Path | None) -> Tree:
    overrides = [f"{group}={name}" for group, name in choices]
    if config_dir is not None:
        overrides.append(f"hydra.searchpath=['file://{config_dir.resolve()}']")
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            return OmegaConf.to_container(compose("config", overrides), resolve=True)  # type: ignore[return-value]
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the configs for {' '.join(overrides)}: {error}") from error


def _keys(tree: Tree, prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")


def _merge(tree: Tree, changes: Tree) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(tree.get(key), dict):
            _merge(tree[key], value)
        else:
            tree[key] = value


def _assign(tree: Tree, key: str, value: Any) -> None:
    known = list(_keys(tree))
    if key not in known and not key.startswith(("+", *FREE_FORM)):
        exact = [name for name in known if name.endswith(f".{key}")]
        raise unknown("key", key, exact or known)
    for part in reversed(key.lstrip("+").split(".")):
        value = {part: value}
    _merge(tree, value)


def _apply_site(tree: Tree, site: str | None) -> None:
    path = Path(site).expanduser() if site else DEFAULT_SITE
    if not site and not path.exists():
        return
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
        if not isinstance(values, dict):
            raise UserError("Write one `key: value` a line.")
        for key, value in values.items():
            _assign(tree["launcher"], str(key), value)
    except (OSError, yaml.YAMLError, UserError) as error:
        raise UserError(f"Cannot use the site file {path}: {error}") from error


def _validate(tree: Tree) -> Config:
    if isinstance(tree["metrics"], str):
        tree["metrics"] = [tree["metrics"]]
    try:
        config = Config(**tree)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}={e['input']!r}: {e['msg']}." for e in error.errors()]
        raise UserError("\n".join(problems).replace("launcher.slurm.", "launcher.")) from error
    for metric in config.metrics:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
    folders = {key: getattr(config, key).expanduser().resolve() for key in ("results_dir", "cache_dir")}
    return config.model_copy(update=folders)


class Cell:
    """One point of a sweep. Its default network depends on the data, so it resolves once they are known."""

    def __init__(self, overrides: Tree, config_dir: Path | None, options: dict[str, list[str]]) -> None:
        self.values = {key: value for key, value in overrides.items() if key not in GROUPS}
        self.choices = DEFAULT_CHOICES | {key: str(value) for key, value in overrides.items() if key in GROUPS}
        self.config_dir = config_dir
        for group, name in self.choices.items():
            if name not in options[group]:
                raise unknown(group, name, options[group])
        self.provisional = self.resolve(vectors=False)  # catches mistakes before any data are read

    def _group(self, group: str, name: str) -> Tree:
        return copy.deepcopy(_compose(((group, name),), self.config_dir)[group])

    def resolve(self, vectors: bool) -> Config:
        # Composing takes a tenth of a second, so each choice is composed once however many cells share it.
        tree = copy.deepcopy(_compose((("budget", self.choices["budget"]),), self.config_dir))
        for group in ("method", "dataset", "launcher"):
            tree[group] = self._group(group, self.choices[group])
        _merge(tree["method"], tree["method"].pop("recipes", {}).get(self.choices["dataset"], {}))
        recipes = tree["dataset"].pop("recipes", {})
        for name in ("all", self.choices["budget"]):
            _merge(tree, recipes.get(name, {}))

        default_net, net_recipe = tree.pop("default_net", "tiny"), tree.pop("net", {})
        default_net = "mlp" if vectors else default_net
        net_name = self.choices.get("net", default_net)
        tree["net"] = self._group("net", net_name)
        if net_name == default_net:
            _merge(tree["net"], net_recipe)

        if tree["launcher"].get("name") == "slurm":
            _apply_site(tree, self.values.get("launcher.site"))
        for key, value in self.values.items():
            _assign(tree, key, value)
        names = {"method_name": self.choices["method"], "dataset_name": self.choices["dataset"], "net_name": net_name}
        return _validate(tree | names | {"budget": self.choices["budget"]})


def cells(arguments: Sequence[str], config_dir: Path | None = None) -> list[Cell]:
    options = group_options(config_dir)
    return [Cell(overrides, config_dir, options) for overrides in expand(arguments, options)]
