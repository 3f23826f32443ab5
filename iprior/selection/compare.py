"""Models of one response, ranked in one table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError
from iprior.formula import Source
from iprior.models.formula_fit import FormulaFit, Loss
from iprior.models.named_fits import named_fits
from iprior.report.comparison_summary import comparison_report
from iprior.selection.printed import PrintedFrame
from iprior.selection.rows import check_comparable

TIE = 1e-11  # criteria that differ by this share are one number, rounded in two ways


def compare(
    fits: Mapping[Any, FormulaFit] | Sequence[FormulaFit], test: Any = None
) -> PrintedFrame:
    """Rank models that were fitted to the same rows and response, the best first.

    An I-prior's likelihood is marginal: its function is integrated out. That of a linear model is
    conditional on the fitted function. A set of one kind is ranked by AIC, and a mixed set by the
    conditional AIC, which both have.

    Parameters
    ----------
    fits : dict of fits by name, or a list of fits
        Those in a list are named by their formulas.
    test : data frame, optional
        Held-out rows, on which each model's errors are measured. Only rows that every model can
        predict count.

    Returns
    -------
    DataFrame, which also prints and saves as a report
        `likelihood` (its kind), the columns of `glance`, `delta` (the criterion less the best),
        `weight` (Akaike's), and with `test` such columns as `test_rmse`, or for classes
        `test_log_loss`.
        ``attrs["criterion"]`` names the criterion.

    Examples
    --------
    >>> import iprior as ipr
    >>> cars = ipr.datasets.load("mtcars")
    >>> table = ipr.compare({"one": ipr.lm("mpg ~ wt", cars), "two": ipr.lm("mpg ~ wt + hp", cars)})
    >>> table[["aic", "delta", "weight"]].round(2)
              aic  delta  weight
    model
    two    156.65   0.00    0.99
    one    166.03   9.38    0.01
    """
    named = named_fits(fits)
    check_comparable({repr(name): fit for name, fit in named.items()})
    table = pd.concat([fit.glance() for fit in named.values()])
    table.index = pd.Index(list(named), name="model", tupleize_cols=False)
    table.insert(0, "likelihood", [fit._likelihood for fit in named.values()])
    criterion = "aic" if table["likelihood"].nunique() == 1 else "caic"
    table = table.assign(**differences(table[criterion]))
    n_test = None
    if test is not None:
        scores, n_test = _test_scores(list(named.values()), test)
        table = table.assign(**{f"test_{name}": scores[name].to_numpy() for name in scores})
    table = table.sort_values("delta", kind="stable")
    response = next(iter(named.values())).frame.formula.response
    printed = PrintedFrame.of(table, comparison_report(table, response, criterion, n_test))
    printed.attrs["criterion"] = criterion
    return printed


def differences(criterion: pd.Series) -> dict[str, pd.Series]:
    """Return `delta` and Akaike's `weight`. A model that interpolates its data has neither."""
    finite = criterion.where(np.isfinite(criterion))
    delta = finite - finite.min()
    delta = delta.mask(delta <= TIE * finite.abs(), 0.0)
    support = np.exp(-delta / 2)
    return {"delta": delta, "weight": support / support.sum()}


def _on_rows(loss: Loss, kept: Array) -> Loss:
    return Loss(loss.values[kept], loss.root, None if loss.weights is None else loss.weights[kept])


def _test_scores(fits: list[FormulaFit], test: Any) -> tuple[pd.DataFrame, int]:
    source = Source.of(test)
    encoded = [fit._encode(source, with_response=True) for fit in fits]
    common = np.logical_and.reduce([rows.complete for rows in encoded])
    if not common.any():
        raise DataError(
            "No row of `test` has the response and every covariate. Give rows that are complete."
        )
    scores = [
        {
            name: _on_rows(loss, common[rows.complete]).score()
            for name, loss in fit._losses(rows).items()
        }
        for fit, rows in zip(fits, encoded, strict=True)
    ]
    return pd.DataFrame(scores), int(common.sum())
