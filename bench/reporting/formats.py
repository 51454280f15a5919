"""A table in each output format. Users' text stays text in all of them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from bench.reporting.table import Table


def show(tables: Iterable[Table]) -> None:
    for table in tables:
        grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in table.header:
            grid.add_column(Text(heading), no_wrap=True)
        for section in table.sections:
            if section.heading:
                grid.add_row(Text(section.heading, "italic"))
            for row in section.rows:
                grid.add_row(*(Text(cell.text, "bold" if cell.bold else "") for cell in row))
        console = Console(width=10_000, highlight=False)  # a wrapped line is better than a cut number
        console.print(Text(f"\n{table.title}", "bold"), grid, *(Text(note, "dim") for note in table.notes), sep="\n")


def _escape_markdown(text: str) -> str:
    special = r"([\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_]))"  # an underscore inside a word is plain text
    return re.sub(special, r"\\\1", " ".join(text.split()))


def markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return "| " + " | ".join(texts) + " |"

    lines = [f"### {_escape_markdown(table.title)}", "", line(map(_escape_markdown, table.header))]
    lines.append(line(["---"] * len(table.header)))
    for section in table.sections:
        if section.heading:
            lines.append(line([f"*{_escape_markdown(section.heading)}*"] + [""] * (len(table.header) - 1)))
        for row in section.rows:
            lines.append(line(f"**{_escape_markdown(c.text)}**" if c.bold else _escape_markdown(c.text) for c in row))
    return "\n".join([*lines, "", *(f"- {_escape_markdown(note)}" for note in table.notes), ""])


def _spreadsheet_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and re.match(r"\s*[=+@-]", value) and not re.fullmatch(r"[-+\d.,± ]+", value)
    return f"'{value}" if formula else value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spreadsheet_text, row) for row in rows)
    return text.getvalue()
