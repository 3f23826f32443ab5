"""Several models in one table, a column each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from iprior.report import numbers
from iprior.report.table import Column, Report, Table, one_line

_STAR_NOTE = "*** p < 0.001, ** p < 0.01, * p < 0.05."


class Estimate(NamedTuple):
    """One entry of the table. Whatever is NaN is left out."""

    value: float
    std_error: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True)
class Row:
    """A label and an entry for each model that has one, by the model's position.

    `decimals` is for quantities without units; the others get significant digits.
    """

    label: str
    entries: Mapping[int, Estimate]
    decimals: int | None = None


@dataclass(frozen=True)
class Style:
    """How entries are written; see `iprior.table`."""

    uncertainty: str | None
    level: float
    stars: bool
    digits: int

    def estimate(self, entry: Estimate, decimals: int | None) -> str:
        if decimals is None:
            cell = numbers.significant(entry.value, self.digits, "NA")
        else:
            cell = numbers.fixed(entry.value, decimals, "NA")
        # R's dot for p < 0.1 would read as a decimal point here.
        return cell + numbers.stars(entry.p_value).strip(".") * self.stars

    def spread(self, entry: Estimate) -> str:
        if self.uncertainty == "se" and not math.isnan(entry.std_error):
            return f"({numbers.significant(entry.std_error, self.digits)})"
        if self.uncertainty == "interval" and not math.isnan(entry.lower):
            lower, upper = (numbers.significant(x, self.digits) for x in (entry.lower, entry.upper))
            return f"[{lower}, {upper}]"
        return ""

    def legend(self) -> str:
        if self.uncertainty == "se":
            return "Standard errors in parentheses."
        return f"{100 * self.level:.10g}% intervals in brackets."


def _lines(row: Row, count: int, style: Style) -> Iterator[list[str]]:
    """Yield the label and the estimates of `row`, then their uncertainty if there is any."""
    entries = [row.entries.get(model) for model in range(count)]
    yield [row.label, *(style.estimate(entry, row.decimals) if entry else "" for entry in entries)]
    spreads = [style.spread(entry) if entry else "" for entry in entries]
    if any(spreads):
        yield ["", *spreads]


def side_by_side(
    models: Sequence[str],
    sections: Sequence[Sequence[Row]],
    style: Style,
    caption: str,
    notes: Sequence[str],
) -> Report:
    """Lay out `sections` of rows, with a rule between one section and the next."""
    lines: list[list[str]] = []
    rules = []
    for section in filter(None, sections):
        rules.append(len(lines))
        lines += [line for row in section for line in _lines(row, len(models), style)]
    labels, *cells = zip(*lines, strict=True)
    columns = [Column(one_line(name), each) for name, each in zip(models, cells, strict=True)]
    has_spreads = len(lines) > sum(map(len, sections))
    legend = " ".join([style.legend()] * has_spreads + [_STAR_NOTE] * style.stars)
    return Report(Table(columns, labels, caption=caption, notes=[legend, *notes], rules=rules))
