"""HTML that takes its face and colours from the page or notebook around it."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from iprior.report.render.cells import (
    SCIENTIFIC,
    STAR_LEGEND,
    at_point,
    lay_out,
    right_padding,
    typeset_stars,
    typeset_width,
)

if TYPE_CHECKING:
    from iprior.report.table import Column, Line, Paragraph, Table

# The doubled class outranks a notebook's own rules for tables.
_STYLE = """<style>
.iprior.iprior table {border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums}
.iprior.iprior caption {caption-side: top; text-align: left; color: inherit; padding: 0 0 .3em}
.iprior.iprior tr {background: none}
.iprior.iprior th, .iprior.iprior td {padding: .15em .7em; text-align: left; white-space: nowrap}
.iprior.iprior thead {border-top: 2px solid; border-bottom: 1px solid}
.iprior.iprior tbody {border-bottom: 2px solid}
.iprior.iprior .rule {border-top: 1px solid}
.iprior.iprior .number {text-align: right}
.iprior.iprior .ragged {text-align: center}
.iprior.iprior [data-head] {display: inline-block; position: relative}
.iprior.iprior [data-head]::after {content: attr(data-head); visibility: hidden}
.iprior.iprior [data-head] > span {position: absolute; left: 0}
.iprior.iprior .stars {padding-left: 0}
.iprior.iprior sup {font-size: 75%; line-height: 0}
.iprior.iprior tfoot td {padding: .4em 0 0; font-size: 85%; white-space: normal; max-width: 0}
</style>"""


def _signs(markup: str) -> str:
    return markup.replace("-", "−").replace("Inf", "∞")


def _number(cell: str) -> str:
    return _signs(SCIENTIFIC.sub(r"×10<sup>\1\2</sup>", escape(cell.strip())))


def _line(line: Line) -> str:
    return "".join(_number(p) if is_number else escape(p) for p, is_number in line.pieces()).strip()


def _cells(column: Column) -> list[str]:
    """The header and the cells of a column, in their tags."""
    header = escape(column.header)
    if column.kind == "stars":
        stars = (f'<td class="stars">{typeset_stars(code)}</td>' for code in column.cells)
        return ["<th></th>", *stars]
    if column.kind == "text":
        return [f"<th>{header}</th>", *(f"<td>{escape(cell)}</td>" for cell in column.cells)]
    if not any(right_padding(column.cells, typeset_width)):
        numbers = (f'<td class="number">{_number(cell)}</td>' for cell in column.cells)
        return [f'<th class="number">{header}</th>', *numbers]
    # Each number is laid over a hidden, flush-right copy of its part before the point. That lines
    # up the points in any face, and leaves the number in one piece for copying.
    room = max(typeset_width(at_point(cell)[1]) for cell in column.cells)
    start = f'<td class="number" style="padding-right: calc(.7em + {room:.1f}ch)">'
    heads = (_signs(escape(at_point(cell)[0])) for cell in column.cells)
    numbers = (
        f'{start}<span data-head="{head}"><span>{_number(cell)}</span></span></td>'
        for head, cell in zip(heads, column.cells, strict=True)
    )
    return [f'<th class="ragged">{header}</th>', *numbers]


def paragraph(block: Paragraph) -> str:
    first, *rest = map(_line, block.lines)
    lines = [f"<strong>{first}</strong>" if block.heading else first, *rest]
    return "<p>" + "<br>\n".join(lines) + "</p>"


def table(block: Table) -> str:
    columns = [_cells(column) for column in block.columns]
    header, *rows = lay_out(columns, [False] * len(columns), ("<tr>", "", "</tr>"))
    for position in block.rules:
        rows[position] = '<tr class="rule">' + rows[position].removeprefix("<tr>")
    parts = ["<table>"]
    if caption := "<br>".join(escape(text) for text in (block.caption, block.title) if text):
        parts.append(f"<caption>{caption}</caption>")
    parts += ["<thead>", header, "</thead>", "<tbody>", *rows, "</tbody>"]
    if notes := [escape(STAR_LEGEND)] * block.has_stars + [_line(note) for note in block.notes]:
        cell = f'<td colspan="{len(columns)}">{"<br>".join(notes)}</td>'
        parts.append(f"<tfoot><tr>{cell}</tr></tfoot>")
    return "\n".join([*parts, "</table>"])


def fragment(body: str) -> str:
    """Wrap `body` with its styles, and keep a notebook's MathJax away from dollar signs."""
    return f'<div class="iprior tex2jax_ignore mathjax_ignore">\n{_STYLE}\n{body}\n</div>'


def document(body: str) -> str:
    head = '<head><meta charset="utf-8"><title>Model report</title></head>'
    page = f'<body style="font-family: serif; margin: 2em">\n{body}\n</body>'
    return f'<!DOCTYPE html>\n<html lang="en">\n{head}\n{page}\n</html>'
