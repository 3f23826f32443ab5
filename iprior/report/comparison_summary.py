"""The tables that rank models: a comparison, a search of submodels, and cross-validation."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from iprior.report.blocks import counted
from iprior.report.table import Column, Line, Paragraph, Report, Table

_HEADERS = {
    "loglik": "logLik",
    "n_params": "Params",
    "aic": "AIC",
    "bic": "BIC",
    "caic": "cAIC",
    "edf": "edf",
    "delta": "Delta",
    "rmse": "RMSE",
    "mae": "MAE",
    "loo_rmse": "LOO RMSE",
    "brier": "Brier",
    "log_loss": "Log-loss",
}
_UNITLESS = ("loglik", "aic", "bic", "caic", "edf", "delta")
_NOT_RANKED = ("likelihood", "nobs", "tic", "sigma", "converged")
_SUBMODELS_SHOWN = 10


def _header(name: str) -> str:
    if name.startswith("test_"):
        return f"Test {_header(name.removeprefix('test_'))}"
    return _HEADERS.get(name, name.replace("_", " ").capitalize())


def _column(name: str, values: pd.Series) -> Column:
    if name == "n_params":
        return Column.fixed(_header(name), values, 2 if (values % 1 > 0).any() else 0)
    if name == "weight":
        return Column("Weight", tuple(map(_weight, values)))
    layout = Column.fixed if name in _UNITLESS else Column.significant
    return layout(_header(name), values)


def _weight(value: float) -> str:
    return "" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def _table(
    table: pd.DataFrame,
    names: Iterable[str],
    title: str = "",
    notes: Iterable[Line | str | None] = (),
) -> Table:
    columns = (_column(name, table[name]) for name in names)
    return Table([c for c in columns if any(c.cells)], table.index, title=title, notes=notes)


def _about(models: pd.Index, template: str) -> Line | None:
    return Line(template, ", ".join(map(str, models))) if len(models) else None


def _caveats(table: pd.DataFrame) -> list[Line | None]:
    notes = [
        _about(
            table.index[table["delta"].isna()],
            "Not ranked, as the criterion is undefined (judge by the errors): {}.",
        ),
        _about(table.index[~table["converged"]], "Did not converge: {}."),
    ]
    if "loo_rmse" in table:
        undefined = "No LOO RMSE, as some row cannot be left out on its own: {}."
        notes.append(_about(table.index[table["loo_rmse"].isna()], undefined))
    return notes


def comparison_report(
    table: pd.DataFrame, response: str, criterion: str, n_test: int | None
) -> Report:
    """Marginal and conditional likelihoods never share a column: each kind has its own table."""
    heading = Line(
        "Models of {} on {}, ranked by {}",
        response,
        counted(table["nobs"].iloc[0], "observation"),
        _header(criterion),
    )
    kinds = dict(list(table.groupby("likelihood")))
    by_kind = ["loglik", "n_params", "aic", "bic"]
    leading = [*by_kind, "delta", "weight", "edf", "caic"]
    if len(kinds) > 1:
        leading = ["edf", "caic", "delta", "weight"]
    errors = [name for name in table if name not in (*leading, *by_kind, *_NOT_RANKED)]
    held_out = (
        Line("Test errors are on {} of the test data.", counted(n_test, "row")) if n_test else None
    )
    blocks = [_table(table, leading + errors, notes=[held_out, *_caveats(table)])]
    if len(kinds) > 1:
        warning = "These two kinds of likelihood, and their AIC and BIC, cannot be compared."
        blocks += [
            _table(kinds["marginal"], by_kind, "With the function integrated out (marginal):"),
            _table(kinds["conditional"], by_kind, "Given the function (conditional):", [warning]),
        ]
    return Report(Paragraph(heading, heading=True), *blocks)


def submodels_report(table: pd.DataFrame, criterion: str, search: str, nobs: int) -> Report:
    """The best few of the submodels, which `table` holds in order."""
    heading = Line(
        "{} search of {} by {}, on {}",
        search.capitalize(),
        counted(len(table), "submodel"),
        _header(criterion),
        counted(nobs, "observation"),
    )
    best = table.head(_SUBMODELS_SHOWN)
    columns = [_column(name, best[name]) for name in ("n_params", "edf", criterion)]
    if "weight" in table:
        columns += [_column(name, best[name]) for name in ("delta", "weight")]
    notes = [
        Line("The best {} are shown.", len(best)) if len(best) < len(table) else None,
        *_caveats(best),
        "The tests and intervals of a chosen model do not allow for the search.",
    ]
    return Report(Paragraph(heading, heading=True), Table(columns, best.index, notes=notes))


def cross_validation_report(
    formula: str, scores: pd.Series, std_errors: pd.Series, sizes: pd.Series, kind: str
) -> Report:
    """The errors over all held-out rows. `sizes` counts those rows by fold."""
    columns = [Column.significant("Estimate", scores), Column.significant("Std. Error", std_errors)]
    return Report(
        Paragraph(
            Line("Cross-validation: {}", formula),
            Line("{} in {}", counted(sizes.sum(), "observation"), counted(len(sizes), kind)),
            heading=True,
        ),
        Table(columns, map(_header, scores.index)),
    )
