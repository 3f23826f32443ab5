"""Markdown, with pipe tables."""

from __future__ import annotations

import re
from html import escape as escape_html
from typing import TYPE_CHECKING

from wcwidth import wcswidth

from iprior.report.render.cells import STAR_LEGEND, lay_out, on_the_point, typeset_stars

if TYPE_CHECKING:
    from iprior.report.table import Column, Line, Paragraph, Table

_MARKUP = re.compile(r"[\\`*_\[\]|~$^#@]")
# What would start a list, or underline the line above, at the start of a line.
_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
_BREAK = "  \n"


def escape(text: str) -> str:
    return escape_html(_MARKUP.sub(r"\\\g<0>", text), quote=False)


def _line(line: Line) -> str:
    text = " ".join(escape("".join(piece for piece, _ in line.pieces())).split())
    return _BLOCK_MARK.sub(r"\1\\", text)


def _bold(text: str) -> str:
    return f"**{text.strip()}**"


def _cells(column: Column) -> list[str]:
    if column.kind == "stars":
        return [escape(typeset_stars(cell)) for cell in column.cells]
    if column.kind == "text":
        return [escape(cell) for cell in column.cells]
    return on_the_point([escape(cell.strip()) for cell in column.cells])


def paragraph(block: Paragraph) -> str:
    first, *rest = map(_line, block.lines)
    return _BREAK.join([_bold(first) if block.heading else first, *rest])


def table(block: Table) -> str:
    columns = [[escape(column.header), *_cells(column)] for column in block.columns]
    flush_right = [column.is_numeric for column in block.columns]
    marks = []
    for cells, right in zip(columns, flush_right, strict=True):
        width = max(2, *map(wcswidth, cells))
        cells[0] = cells[0].rjust(2)
        marks.append("-" * (width + 1) + ":" if right else ":" + "-" * (width + 1))
    header, *rows = lay_out(columns, flush_right, ("| ", " | ", " |"))
    above = [_bold(escape(text)) for text in (block.caption, block.title) if text.strip()]
    notes = [escape(STAR_LEGEND)] * block.has_stars + [_line(note) for note in block.notes]
    grid = "\n".join([header, f"|{'|'.join(marks)}|", *rows])
    return "\n\n".join(filter(None, [*above, grid, _BREAK.join(notes)]))
