"""A table in each output format. Users' text stays text in all of them."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from bench.reporting.table import Cell, Table


def _terminal_lines(table: Table) -> Iterator[Text]:
    """Laid out here because a section's heading spans the columns, which rich's tables cannot do."""
    header = [Cell(text) for text in table.header]
    rows = [header, *(row for section in table.sections for row in section.rows)]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*rows, strict=True)]

    def line(cells: Sequence[Cell]) -> Text:
        padded = (Text(set_cell_size(c.text, w), "bold" if c.bold else "") for c, w in zip(cells, widths, strict=True))
        return Text("  ").join(padded)

    rule = Text("─" * (sum(widths) + 2 * len(widths) - 2), "dim")
    yield from (Text(f"\n{table.title}\n", "bold"), line(header), rule)
    for section in table.sections:
        if section.heading:
            yield Text(section.heading, "italic")
        yield from (*map(line, section.rows), rule)
    yield from (Text(note, "dim") for note in table.notes)


def show(tables: Iterable[Table]) -> None:
    for table in tables:
        Console(highlight=False).print(Text("\n").join(_terminal_lines(table)), soft_wrap=True)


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


def table_csv(table: Table) -> str:
    """The section and the bold cells get columns of their own, since CSV has no layout."""
    rows = [
        [
            section.heading,
            *(cell.text for cell in row),
            "; ".join(h for h, c in zip(table.header, row, strict=True) if c.bold),
        ]
        for section in table.sections
        for row in section.rows
    ]
    return csv_text([["Section", *table.header, "Leads in"], *rows])


_LATEX = {
    **{character: f"\\{character}" for character in "_%&#${}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''"},
    **{"≤": r"$\leq$", "±": r"$\pm$", "−": "$-$", "τ": r"$\tau$", "–": "--", "ß": r"\ss{}", "ø": r"\o{}"},
}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030a": "r", "\u0327": "c"}


def _latex_character(character: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character in _LATEX or (character.isascii() and character.isprintable()):
        return _LATEX.get(character, character)
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(character):04X})"  # pdflatex would stop at it


def _escape_latex(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def latex(table: Table) -> str:
    """A float that needs the packages booktabs and graphicx. It shrinks if it is wider than the text."""

    def line(cells: Iterable[Cell]) -> str:
        return (
            " & ".join(rf"\textbf{{{_escape_latex(c.text)}}}" if c.bold else _escape_latex(c.text) for c in cells)
            + r" \\"
        )

    width = len(table.header)
    title = re.sub(r"^Table \d: (.)", lambda match: match[1].upper(), table.title)  # LaTeX numbers it
    lines = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{_escape_latex(title)}}}"]
    lines += [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * width}}}",
    ]
    lines += [r"\toprule", line(map(Cell, table.header))]
    for section in table.sections:
        lines.append(r"\midrule")
        if section.heading:
            lines.append(rf"\multicolumn{{{width}}}{{p{{\linewidth}}}}{{\emph{{{_escape_latex(section.heading)}}}}} \\")
        lines += map(line, section.rows)
    notes = _escape_latex(" ".join(note.rstrip(".") + "." for note in table.notes))
    lines += [r"\bottomrule", r"\end{tabular}}", rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}"]
    return "\n".join([*lines, r"\end{table}", ""])


def latex_document(tables: Iterable[Table]) -> str:
    preamble = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}", r"\usepackage{booktabs,graphicx}"]
    body = [f"\\input{{{table.name}.tex}}\\clearpage" for table in tables]
    return "\n".join([*preamble, r"\begin{document}", *body, r"\end{document}", ""])


def table_html(table: Table) -> str:
    def cell(content: Cell) -> str:
        return (
            f"<td><b>{html.escape(content.text)}</b></td>" if content.bold else f"<td>{html.escape(content.text)}</td>"
        )

    lines = [f"<h3>{html.escape(table.title)}</h3>", '<div class="scroll"><table><thead><tr>']
    lines += [*(f"<th>{html.escape(heading)}</th>" for heading in table.header), "</tr></thead>"]
    for section in table.sections:
        lines.append("<tbody>")
        if section.heading:
            lines.append(
                f'<tr><th class="section" colspan="{len(table.header)}">{html.escape(section.heading)}</th></tr>'
            )
        lines += [*(f"<tr>{''.join(map(cell, row))}</tr>" for row in section.rows), "</tbody>"]
    return "\n".join(
        [*lines, "</table></div><ul>", *(f"<li>{html.escape(note)}</li>" for note in table.notes), "</ul>"]
    )
