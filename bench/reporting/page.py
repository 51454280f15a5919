"""One self-contained HTML page with every table and figure."""

import base64
import html
from collections.abc import Sequence

from bench.reporting.drawing import Picture
from bench.reporting.formats import table_html
from bench.reporting.table import Table

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 1px solid #ccc; margin-top: 3rem }
nav a { margin-right: 1.2rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums }
tbody { border-top: 1px solid }
th, td { padding: .2rem .7rem; text-align: left }
td { white-space: nowrap }
th.section { font: italic 1em system-ui, sans-serif; background: #f2f2f2 }
ul, figcaption { color: #555; font-size: .85rem }
figure { margin: 2rem 0 }
img { max-width: 100% }
"""


def _figure(picture: Picture) -> str:
    caption, source = html.escape(picture.caption), base64.b64encode(picture.png).decode()
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{source}"><figcaption>{caption}</figcaption></figure>'
    )


def page(overview: Sequence[Table], paper: Sequence[Table], pictures: Sequence[Picture], damaged: Sequence[str]) -> str:
    parts = {
        "Damaged records, left out": [f"<p>{html.escape(name)}</p>" for name in damaged],
        "Every measurement": [table_html(table) for table in overview],
        "Tables for a paper": [table_html(table) for table in paper if table.measured],
        "Figures": [_figure(picture) for picture in pictures],
        "Published figures on other data": [table_html(table) for table in paper if not table.measured],
    }
    titles = [title for title, content in parts.items() if content]
    lines = ['<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">']
    lines += [f"<title>Diffusion benchmark</title><style>{STYLE}</style><h1>Diffusion benchmark</h1>"]
    lines += ["<nav>", *(f'<a href="#part{index}">{title}</a>' for index, title in enumerate(titles)), "</nav>"]
    for index, title in enumerate(titles):
        lines += [f'<h2 id="part{index}">{title}</h2>', *parts[title]]
    return "\n".join([*lines, "</html>", ""])
