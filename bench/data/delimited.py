"""Finding the table in a CSV or TSV file: its separator, title, header and rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from bench.errors import UserError

Line = tuple[int, list[str]]
NUMBER = re.compile(r"[-+−]?(\d[\d.,'’ \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s?%?")
MISSING = frozenset({"", "na", "n/a", "nan", "null", "#n/a"})
UNIT = re.compile(r"|-|%|[(\[]\D+[)\]]")
PREVIEW = 200  # lines that decide the layout


@dataclass
class Grid:
    header: list[str]
    lines: list[int]
    rows: list[list[str]]
    separator: str


def _numeric(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _usual_width(lines: list[Line]) -> int:
    counts = Counter(len(cells) for _, cells in lines)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _separator(text: str, source: str) -> str:
    # The comma comes late because it may be the decimal mark.
    for separator in "\t;|, ":
        lines = list(islice(_lines(text, separator), PREVIEW))
        if _usual_width(lines) > 1 and (separator != " " or all(map(_numeric, lines[-1][1]))):
            above = [cells for _, cells in lines if not all(map(_numeric, cells))]
            split_number = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in lines[len(above) :])
            if separator == "," and above and len(above[-1]) == 1 and split_number:
                raise UserError(
                    f"{source} may be one column with decimal commas, or two under a title. Set "
                    "dataset.separator=semicolon for the first, or dataset.separator=comma for the second."
                )
            return separator
    return ";"


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    columns = [[row[index].casefold() for row in below if index < len(row)] for index in range(len(first))]
    numeric = [sum(map(_numeric, column[:PREVIEW])) > len(column[:PREVIEW]) / 2 for column in columns]
    if any(numeric):
        names = [cell for cell, is_numeric in zip(first, numeric, strict=True) if is_numeric and cell]
        counted = [cell for cell in first if cell] == [str(index) for index in range(len(names))]  # pandas' default
        if counted and len(names) > 1:
            return any(cell not in column for cell, column in zip(first, columns, strict=True))
        return sum(not _numeric(cell) and cell.casefold() not in MISSING for cell in names) > len(names) / 2
    return not any(cell.casefold() in column for cell, column in zip(first, columns, strict=True))


def _without_units(lines: list[Line], width: int) -> list[Line]:
    """Leave out a row such as "(%), (%), [mm]" under the header."""
    for index, ((_, above), (_, cells)) in enumerate(pairwise(lines[:10]), 1):
        if len(above) >= width and not any(map(_numeric, above)) and all(UNIT.fullmatch(cell) for cell in cells):
            return lines[:index] + lines[index + 1 :]
    return lines


def _without_title(lines: list[Line], width: int) -> list[Line]:
    def is_title(index: int) -> bool:
        cells = lines[index][1]
        if cells[0].startswith("#") and len(cells) != width:
            return True
        if len(cells) < width:
            return not all(map(_numeric, filter(None, cells)))
        following = [row for _, row in lines[index + 1 : index + PREVIEW]]
        if len(following) < 2 or _numeric(cells[0]) or len(following[0]) > width:
            return False
        # As wide as the table: a title only if more title, or a header, still follows.
        second = following[0]
        more = _is_header(second, following[1:]) if len(second) == width else not _numeric(second[0])
        return more and _is_header(cells, following[1:])

    return lines[next((index for index in range(len(lines)) if not is_title(index)), len(lines)) :]


def parse(text: str, source: str, separator: str | None) -> Grid:
    try:
        separator = separator or _separator(text, source)
        lines = list(_lines(text, separator))
    except csv.Error as error:
        raise UserError(f"Cannot read {source}: {error}. Check its quotation marks.") from error
    width = _usual_width(lines[:PREVIEW])
    lines = _without_title(_without_units(lines, width), width)
    if len(lines) < 2:
        raise UserError(f"{source} holds no table of examples. It needs one example a row.")
    if _is_header(lines[0][1], [row for _, row in lines[1:]]):
        (_, header), *lines = lines
        header[0] = header[0].removeprefix("# ")  # numpy.savetxt writes its header as a comment
        if len(header) + 1 == _usual_width(lines[:PREVIEW]):  # R leaves its row names without a heading
            header = ["", *header]
    else:
        header = [f"column_{index + 1}" for index in range(_usual_width(lines[:PREVIEW]))]
    for number, row in lines:
        if len(row) > len(header):
            raise UserError(
                f"{source}, line {number} has {len(row)} cells, and the table has {len(header)} columns. "
                "Remove the extra cells, or quote values that hold the separator."
            )
        row += [""] * (len(header) - len(row))
    return Grid(header, [number for number, _ in lines], [row for _, row in lines], separator)
