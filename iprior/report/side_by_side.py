"""Several models in one table, a column each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from iprior.estimation.named import INTERCEPT, PSI
from iprior.report import numbers
from iprior.report.table import Column, Report, Table, one_line

# Each figure's label and decimal places; None is for a figure in the response's units.
STATISTICS: dict[str, tuple[str, int | None]] = {
    "nobs": ("Observations", 0),
    "n_params": ("Parameters", 2),
    "edf": ("Effective df", 2),
    "r_squared": ("R-squared", 3),
    "adj_r_squared": ("Adjusted R-squared", 3),
    "sigma": ("Residual SD", None),
    "loglik": ("Log-likelihood", 2),
    "aic": ("AIC", 2),
    "bic": ("BIC", 2),
    "tic": ("TIC", 2),
    "caic": ("Conditional AIC", 2),
    "rmse": ("RMSE", None),
    "loo_rmse": ("Leave-one-out RMSE", None),
    "error_rate": ("Error rate", 3),
    "brier": ("Brier score", 4),
    "log_loss": ("Log-loss", 4),
}
DEFAULT_STATISTICS = (
    "nobs",
    "edf",
    "r_squared",
    "sigma",
    "caic",
    "loo_rmse",
    "error_rate",
    "log_loss",
)
_LIKELIHOOD_FIGURES = ("loglik", "aic", "bic")
_STAR_NOTE = "*** p < 0.001, ** p < 0.01, * p < 0.05."


class Estimate(NamedTuple):
    """One entry of the table. Whatever is NaN is left out."""

    value: float
    std_error: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True)
class ModelColumn:
    """What one model reports. Only an I-prior has `edfs` of terms and kernels' `parameters`."""

    name: str
    response: str
    estimates: Mapping[str, Estimate]
    edfs: Mapping[str, Estimate]
    parameters: Mapping[str, Estimate]
    statistics: Mapping[str, float]
    is_iprior: bool
    interacts: bool
    is_marginal: bool
    converged: bool

    @property
    def terms(self) -> list[str]:
        return [*self.estimates, *self.edfs, *self.parameters]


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


def _term_rows(
    entries: Sequence[Mapping[str, Estimate]], labels: Mapping[str, str]
) -> dict[str, dict[int, Estimate]]:
    """Gather the models' entries under their labels, in order of first appearance."""
    rows: dict[str, dict[int, Estimate]] = {}
    for model, by_term in enumerate(entries):
        for term, entry in by_term.items():
            if term in labels:
                rows.setdefault(labels[term], {})[model] = entry
    return rows


def _footer(models: Sequence[ModelColumn], statistics: Sequence[str]) -> Iterator[Row]:
    for key in statistics:
        label, decimals = STATISTICS[key]
        rows: dict[str, dict[int, Estimate]] = {}
        for position, model in enumerate(models):
            if key in model.statistics:
                # A marginal likelihood cannot be read against a conditional one.
                is_apart = key in _LIKELIHOOD_FIGURES and model.is_marginal
                name = f"{label} (marginal)" if is_apart else label
                rows.setdefault(name, {})[position] = Estimate(model.statistics[key])
        if key == "n_params" and all(
            m.statistics[key].is_integer() for m in models if key in m.statistics
        ):
            decimals = 0
        yield from (Row(name, rows[name], decimals) for name in sorted(rows))


def _remarks(
    models: Sequence[ModelColumn], labels: Mapping[str, str], style: Style
) -> Iterator[str]:
    """Yield what a reader needs in order not to misread the table."""
    for model in models:
        if not model.converged:
            yield f"{model.name} did not converge."
    if len({model.response for model in models}) > 1:
        yield f"Responses, in order: {', '.join(model.response for model in models)}."
    ipriors = [model for model in models if model.is_iprior]
    shown = {term for model in ipriors for term in model.estimates if term in labels}
    if shown - {INTERCEPT}:
        yield "I-prior slopes are posterior means, with posterior uncertainty."
        if any(model.interacts for model in ipriors):
            yield "They are at the other covariates' means; other models' slopes are at zero."
    if INTERCEPT in shown:
        yield "An I-prior's intercept is for centred terms."
    if ipriors and style.stars:
        yield "I-prior stars: likelihood-ratio tests, of terms in no interaction."


def side_by_side(
    models: Sequence[ModelColumn],
    labels: Mapping[str, str],
    statistics: Sequence[str],
    style: Style,
    caption: str,
    notes: Sequence[str],
) -> Report:
    """Lay out the terms that have `labels`, then `statistics`, with a rule between sections."""
    estimates = _term_rows([model.estimates for model in models], labels)
    edfs = _term_rows([model.edfs for model in models], labels)
    parameters = _term_rows([model.parameters for model in models], labels)
    sections = [
        [Row(*row) for row in estimates.items()],
        [Row(f"edf of {label}", entries, 2) for label, entries in edfs.items()],
        [Row(*row) for row in sorted(parameters.items(), key=lambda row: row[0] == PSI)],
        list(_footer(models, statistics)),
    ]
    lines: list[list[str]] = []
    rules = []
    for section in filter(None, sections):
        rules.append(len(lines))
        lines += [line for row in section for line in _lines(row, len(models), style)]
    columns = [
        Column(one_line(model.name), tuple(line[place] for line in lines))
        for place, model in enumerate(models, 1)
    ]
    has_spreads = len(lines) > sum(map(len, sections))
    legend = " ".join([style.legend()] * has_spreads + [_STAR_NOTE] * style.stars)
    notes = [legend, *_remarks(models, labels, style), *notes]
    stub = [line[0] for line in lines]
    return Report(Table(columns, stub, caption=caption, notes=notes, rules=rules))
