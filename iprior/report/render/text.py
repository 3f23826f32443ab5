"""Plain text, laid out as R prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wcwidth import wcswidth

from iprior.report.render.cells import lay_out, on_the_point

if TYPE_CHECKING:
    from iprior.report.table import Line, Paragraph, Table

_LEGEND = ["---", "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"]


def _line(line: Line) -> str:
    return "".join(piece for piece, _ in line.pieces())


def paragraph(block: Paragraph) -> str:
    return "\n".join(map(_line, block.lines))


def table(block: Table) -> str:
    columns = [
        [column.header, *(on_the_point(column.cells) if column.kind == "number" else column.cells)]
        for column in block.columns
    ]
    flush_right = [column.is_numeric for column in block.columns]
    header, *rows = lay_out(columns, flush_right, ("", " " * block.gap, ""))
    if block.rules:
        rule = "-" * max(map(wcswidth, [header, *rows]))
        for position in sorted({0, *block.rules, len(rows)}, reverse=True):
            rows.insert(position, rule)
    legend = _LEGEND if block.has_stars else []
    above = filter(None, [block.caption, block.title, header])
    return "\n".join([*above, *rows, *legend, *map(_line, block.notes)])
