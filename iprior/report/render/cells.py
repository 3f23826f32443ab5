"""What the formats share: finding the numbers in a cell, lining them up, and laying out rows."""

import re
from collections.abc import Callable, Sequence

from tabulate import DataRow, TableFormat, tabulate

from iprior.report.numbers import STAR_CUTS

SCIENTIFIC = re.compile(r"e\+?(-?)0*(\d+)")

# An interval lines up on its comma.
_UP_TO_POINT = re.compile(r"(\[[^,]*|\D*\d*)(.*)")
# In digits, for Computer Modern.
_WIDTHS = {".": 0.556, ",": 0.556, ")": 0.778, "]": 0.556, "*": 0.82, "-": 1.556, "<": 1.556}
_TIMES_TEN, _RAISED_DIGIT, _RAISED_MINUS = 3.66, 0.8, 1.25


def typeset_stars(code: str) -> str:
    """In print, R's dot for p < 0.1 would be lost, so it becomes a dagger."""
    return code.replace(".", "†")


STAR_LEGEND = ", ".join(f"{typeset_stars(code)} p < {cut}" for cut, code in STAR_CUTS)


def at_point(cell: str) -> tuple[str, str]:
    """Split a number before its decimal point, or where the point would be."""
    _, head, tail, _ = _UP_TO_POINT.split(cell.strip(), maxsplit=1)
    return head, tail


def typeset_width(digits: str) -> float:
    """Estimate the width of part of a number in a proportional face, in digits."""
    width = 0.0
    if power := SCIENTIFIC.search(digits):
        width = _TIMES_TEN + _RAISED_MINUS * len(power[1]) + _RAISED_DIGIT * len(power[2])
    return width + sum(_WIDTHS.get(character, 1.0) for character in SCIENTIFIC.sub("", digits))


def right_padding(cells: Sequence[str], width: Callable[[str], float]) -> list[float]:
    """Return the space after each cell that lines up the decimal points of a flush-right column."""
    tails = [width(at_point(cell)[1]) for cell in cells]
    widest = max(tails, default=0)
    return [widest - tail if cell else 0 for cell, tail in zip(cells, tails, strict=True)]


def on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad cells with spaces, so that their decimal points line up in a fixed-width face."""
    padding = right_padding(cells, len)
    return [cell + " " * int(spaces) for cell, spaces in zip(cells, padding, strict=True)]


def lay_out(
    columns: Sequence[Sequence[str]], flush_right: Sequence[bool], row: tuple[str, str, str]
) -> list[str]:
    """Return one line per row, in even columns. `row` goes before, between and after the cells."""
    layout = TableFormat(None, None, None, None, None, DataRow(*row), 0, None)
    return tabulate(
        list(zip(*columns, strict=True)),
        tablefmt=layout,
        colalign=["right" if right else "left" for right in flush_right],
        disable_numparse=True,
        preserve_whitespace=True,
    ).split("\n")
