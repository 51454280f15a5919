"""A table, before it is given a format."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.files import digest


class Cell(NamedTuple):
    text: str
    bold: bool = False


@dataclass
class Section:
    """Rows that belong together, under an optional heading."""

    heading: str = ""
    rows: list[list[Cell]] = field(default_factory=list)


@dataclass
class Table:
    name: str  # of its files
    title: str
    header: list[str]
    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    measured: bool = True  # false if it holds quoted figures only


def slug(text: str) -> str:
    """A user's name as part of a file name."""
    safe = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}".lstrip("-")
