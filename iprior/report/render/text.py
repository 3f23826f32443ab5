"""Plain text, laid out as R prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wcwidth import wcswidth

from iprior.report.render.cells import lay_out, on_the_point

if TYPE_CHECKING:
    from iprior.report.table import Column, Line, Paragraph, Table

_LEGEND = ["---", "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"]


def _line(line: Line) -> str:
    return "".join(piece for piece, _ in line.pieces())


def paragraph(block: Paragraph) -> str:
    return "\n".join(map(_line, block.lines))


def _column(column: Column) -> list[str]:
    if column.kind != "number":
        return [column.header, *column.cells]
    cells = on_the_point(column.cells)
    if cells == list(column.cells):
        return [column.header, *cells]
    # Over ragged numbers, a header is centred.
    spare = max(map(len, cells)) - wcswidth(column.header)
    return [column.header + " " * (spare // 2), *(cell + " " * (-spare // 2) for cell in cells)]


def table(block: Table) -> str:
    columns = [_column(column) for column in block.columns]
    flush_right = [column.is_numeric for column in block.columns]
    header, *rows = lay_out(columns, flush_right, ("", " " * block.gap, ""))
    if block.rules:
        rule = "-" * max(map(wcswidth, [header, *rows]))
        for position in sorted({0, *block.rules, len(rows)}, reverse=True):
            rows.insert(position, rule)
    legend = _LEGEND if block.has_stars else []
    above = filter(None, [block.caption, block.title, header])
    return "\n".join([*above, *rows, *legend, *map(_line, block.notes)])
