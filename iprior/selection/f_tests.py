"""F tests of least squares fits, as Wald tests, so that they follow a sandwich covariance too."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.linear.least_squares import wald_test
from iprior.models.least_squares import LinearFit
from iprior.selection.nesting import alignment, errors_nested, offset_of

_OUTSIDE = 1e-6  # the share of a column's length that may lie outside a span that holds it


def sequential(fit: LinearFit) -> pd.DataFrame:
    """Test what each term adds to those before it. A term that is wholly aliased has no row."""
    record, rows = fit.record, {}
    owners = np.asarray(fit.design.assign)[record.solution.kept]
    for place, term in enumerate(fit.frame.formula.terms, 1):
        own = owners == place
        if own.any():
            effects = record.solution.effects[own]
            test = wald_test(effects, record.spread[own], fit.df_residual)
            rows[":".join(term)] = (
                test.df,
                effects @ effects * record.scale**2,
                test.statistic,
                test.p_value,
            )
    values = [*rows.values(), (fit.df_residual, fit.rss, np.nan, np.nan)]
    index = pd.Index([*rows, "Residuals"], name="term")
    table = pd.DataFrame(values, index, ["df", "sum_sq", "statistic", "p_value"])
    table.insert(2, "mean_sq", table["sum_sq"] / table["df"].where(table["df"] > 0))
    return table


def _whitened(fit: LinearFit, values: Array) -> Array:
    whitening = fit.record.whitening
    return values if whitening is None else whitening.apply(values)


def _basis(fit: LinearFit) -> Array:
    return _whitened(fit, fit.record.basis())


def _brought_to(large: LinearFit, small: LinearFit, *columns: Array) -> Array:
    """Put columns on the rows of `small` in the order of `large`'s, and whiten them as it does."""
    return _whitened(large, np.column_stack(columns)[alignment(large, small)])


def linear_nested(small: LinearFit, large: LinearFit) -> bool:
    """Say whether `large` can fit whatever `small` can, however their terms are written."""
    if not errors_nested(small, large):
        return False
    shift = offset_of(small.frame) - offset_of(large.frame)[alignment(small, large)]
    basis, columns = _basis(large), _brought_to(large, small, small.record.basis(), shift)
    outside = np.linalg.norm(columns - basis @ (basis.T @ columns), axis=0)
    return bool(np.all(outside <= _OUTSIDE * np.linalg.norm(columns, axis=0)))


def _f_test(small: LinearFit, large: LinearFit, judge: LinearFit) -> tuple[float, float]:
    """Test what `large` adds to `small`, by the error variance of `judge`, which holds both."""
    basis, outer = _basis(judge), np.eye(judge.rank)
    if large is not judge:
        outer = basis.T @ _brought_to(judge, large, large.record.basis())
    both = basis.T @ _brought_to(judge, small, small.record.basis(), small.record.residuals)
    inner, residuals = both[:, :-1], both[:, -1]
    added = np.linalg.svd(outer - inner @ (inner.T @ outer))[0][:, : large.rank - small.rank]
    test = wald_test(added.T @ residuals, added.T @ judge.record.spread, judge.df_residual)
    return test.statistic, test.p_value


def nested(fits: Sequence[LinearFit]) -> tuple[pd.DataFrame, list[int]]:
    """Test each fit against the one before. Also return the numbers of those that cannot be.

    As in R, the error variance comes from the largest model, provided that it holds the pair.
    """
    largest = max(fits, key=lambda fit: fit.rank)
    rows, untested = [(np.nan,) * 4], []
    for number, (before, fit) in enumerate(pairwise(fits), 2):
        small, large = sorted((before, fit), key=lambda each: each.rank)
        test = np.nan, np.nan
        if linear_nested(small, large):
            shared = large is largest or linear_nested(large, largest)
            test = _f_test(small, large, largest if shared else large)
        else:
            untested.append(number)
        rows.append((before.df_residual - fit.df_residual, before.rss - fit.rss, *test))
    index = pd.RangeIndex(1, len(fits) + 1, name="model")
    table = pd.DataFrame(rows, index, ["df", "sum_sq", "statistic", "p_value"])
    table.insert(0, "df_residual", [fit.df_residual for fit in fits])
    table.insert(1, "rss", [fit.rss for fit in fits])
    return table, untested
