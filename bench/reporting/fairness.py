"""Which records may be compared with each other."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from bench.files import digest
from bench.records import Record
from bench.reporting.table import slug

K = TypeVar("K", bound=Hashable)


def grouped(records: Iterable[Record], key: Callable[[Record], K]) -> dict[K, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def differences(options: Sequence[dict[str, Any]]) -> list[str]:
    """For each dictionary, its values at the keys where the dictionaries disagree."""
    keys = sorted({key for option in options for key in option})
    differing = [key for key in keys if any(option.get(key) != options[0].get(key) for option in options)]
    return [", ".join(f"{key}={option[key]}" for key in differing if key in option) for option in options]


def dataset_key(record: Record) -> str:
    """A file name for the data set. A user's file is never taken for the built-in data set of the same name."""
    source = record.data.source
    return slug(source) if source == record.dataset else f"{slug(source)}-{slug(record.dataset)}"


def conditions(record: Record) -> dict[str, Any]:
    """What rows must share to be ranked together, apart from the evaluation protocol of each column."""
    identity = record.identity
    return {
        "dataset": dataset_key(record),
        "data": identity.data,
        "protocol": identity.protocol,
        "smoke": record.budget == "smoke",
        **{f"net.{key}": value for key, value in identity.net.items()},
        **{f"train.{key}": value for key, value in identity.train.items()},
    }


def variant(record: Record) -> str:
    return json.dumps([record.method, record.identity.method_version, record.identity.method], sort_keys=True)


@dataclass
class Group:
    """Records with the same data, network, budget, optimiser and augmentation."""

    records: list[Record]
    differs: str  # from the other groups on this data set

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def name(self) -> str:
        return f"{dataset_key(self.first)}-{slug(self.first.budget)}-{digest(conditions(self.first))[:6]}"

    @property
    def description(self) -> str:
        return f"{self.first.dataset}: {self.recipe}"

    @property
    def recipe(self) -> str:
        record, train = self.first, self.first.identity.train
        parts = [f"budget {record.budget}", f"net {record.net}", f"{train['images']:,} images", train["optimizer"]]
        return ", ".join(parts)

    @property
    def heading(self) -> str:
        return f"{self.recipe} ({self.differs})" if self.differs else self.recipe

    @cached_property
    def methods(self) -> dict[str, list[Record]]:
        """Records by method. Where one name has several versions or options, the label says which."""
        result = {}
        for name, named in sorted(grouped(self.records, lambda record: record.method).items()):
            variants = [records for _, records in sorted(grouped(named, variant).items())]
            options = [{"version": v[0].identity.method_version, **v[0].identity.method} for v in variants]
            for records, differs in zip(variants, differences(options), strict=True):
                result[f"{name} ({differs})" if differs else name] = records
        return result


def groups(records: Iterable[Record]) -> list[Group]:
    result: list[Group] = []
    for _, on_data in sorted(grouped(records, dataset_key).items()):
        by_conditions = grouped(on_data, lambda record: json.dumps(conditions(record), sort_keys=True))
        parts = [part for _, part in sorted(by_conditions.items())]
        result += map(Group, parts, differences([conditions(part[0]) for part in parts]))
    return result
