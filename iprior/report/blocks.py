"""The parts that several summaries share."""

from collections.abc import Iterable, Mapping

import numpy as np

from iprior.arrays import Array
from iprior.report import numbers
from iprior.report.table import Column, Line, Table, one_line

_ANOVA_DIGITS = 5


def _one_width(cells: list[str], least: int = 0) -> list[str]:
    """R gives one width to numbers that it formats together, whatever column they go to."""
    width = max([least, *map(len, cells)])
    return [cell.rjust(width) for cell in cells]


def residual_quantiles(residuals: Array, title: str = "Residuals:") -> Table:
    """The five-number summary, as R prints it."""
    quantiles = np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1])
    headers = ("Min", "1Q", "Median", "3Q", "Max")
    cells = _one_width(numbers.on_one_scale(quantiles, 4, spare=1), len("Median"))
    columns = [Column(name, (cell,), "flush") for name, cell in zip(headers, cells, strict=True)]
    return Table(columns, title=title, gap=1)


def p_value_columns(
    header: str, p_values: Iterable[float], digits: int = 3, missing: str = ""
) -> list[Column]:
    """A column of p-values and, if any earns one, a column of stars."""
    values = list(p_values)
    column = Column(header, tuple(numbers.p_values(values, digits, missing)), "flush")
    stars = tuple(map(numbers.stars, values))
    return [column, Column("", stars, "stars")] if any(stars) else [column]


def coefficient_table(
    names: Iterable[object],
    estimates: Array,
    std_errors: Array,
    statistics: Array,
    p_values: Array,
    *,
    statistic: str = "t",
    title: str = "Coefficients:",
) -> Table:
    """R's table of coefficients, with stars and their legend. NaN shows as NA."""
    cells = _one_width(numbers.estimates([*estimates, *std_errors]))
    columns = [
        Column("Estimate", tuple(cells[: len(estimates)]), "flush"),
        Column("Std. Error", tuple(cells[len(estimates) :]), "flush"),
        Column(
            f"{statistic} value", tuple(numbers.rounded_together(statistics, 3, 4, "NA")), "flush"
        ),
        *p_value_columns(f"Pr(>|{statistic}|)", p_values, missing="NA"),
    ]
    return Table(columns, names, title=title, gap=1)


def estimate_table(
    names: Iterable[object], columns: Mapping[str, Iterable[float]], *, title: str = ""
) -> Table:
    """Estimates of unlike sizes, each to four significant digits. A column of NaN is left out."""
    formatted = (Column.significant(header, values) for header, values in columns.items())
    return Table([column for column in formatted if any(column.cells)], names, title=title)


def anova_table(
    labels: Iterable[object],
    columns: Mapping[str, Iterable[float]],
    *,
    title: str = "",
    notes: Iterable[Line | str | None] = (),
) -> Table:
    """R's analysis of variance table. As in R, the header says how a column is rounded.

    ``Pr(...)`` holds p-values; ``F``, ``Chisq`` and ``... value`` statistics; ``...Df`` counts.
    """
    formatted = []
    for header, values in columns.items():
        if header.startswith("Pr("):
            formatted += p_value_columns(header, values, _ANOVA_DIGITS - 1)
            continue
        if header in ("F", "Chisq") or header.endswith(" value"):
            cells = numbers.rounded_together(values, _ANOVA_DIGITS - 1, _ANOVA_DIGITS)
        elif header.endswith("Df"):
            cells = numbers.together(values, 15)
        else:
            cells = numbers.on_one_scale(values, _ANOVA_DIGITS)
        formatted.append(Column(one_line(header), tuple(cells), "flush"))
    return Table(formatted, labels, title=title, notes=notes, gap=1)


def counted(count: int, noun: str) -> str:
    """Return "1 level" or "3 levels"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def dropped_rows(count: int) -> str | None:
    """R's note on incomplete rows, or None when there were none."""
    return f"  ({counted(count, 'observation')} deleted due to missingness)" if count else None


def likelihood_line(loglik: float, n_params: int, aic: float, bic: float) -> Line | None:
    """The likelihood and its criteria, or None when the model has none."""
    if np.isnan(loglik):
        return None
    template = "Log-likelihood: {:.2f} ({}), AIC: {:.2f}, BIC: {:.2f}"
    return Line(template, loglik, counted(n_params, "parameter"), aic, bic)


def rmse_line(rmse: float, loo_rmse: float) -> Line:
    """The training error and, where it is defined, the leave-one-out error."""
    if np.isnan(loo_rmse):
        return Line("RMSE: {} (training)", rmse)
    return Line("RMSE: {} (training), {} (leave-one-out)", rmse, loo_rmse)
