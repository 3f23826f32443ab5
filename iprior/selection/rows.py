"""Whether fits describe the same observations, without which no criterion can rank them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array, Categorical, Numeric
from iprior.errors import DataError
from iprior.formula import ModelFrame
from iprior.models.base import Fit
from iprior.models.named_fits import check_fit


def check_comparable(fits: Mapping[str, Any]) -> None:
    """Refuse fits, given by name, unless they share their rows and their response."""
    for name, fit in fits.items():
        check_fit(name, fit)
    (first_name, first), *others = fits.items()
    for name, fit in others:
        pair = f"{first_name} and {name}"
        if isinstance(fit, Fit) != isinstance(first, Fit):
            raise DataError(
                f"{pair} cannot be compared: one has a density for its likelihood, and the other "
                "a probability. Compare fits of one family."
            )
        order = row_order(first.frame, fit.frame)
        if order is None:
            raise DataError(
                f"{pair} were fitted to different rows ({first.nobs} and {fit.nobs} of them). "
                "Fit both to the same data, after dropping each row that either model cannot use."
            )
        if not same_variable(first.frame.response, fit.frame.response, order):
            raise DataError(
                f"{pair} have different responses: the values of {first.frame.formula.response} "
                f"and {fit.frame.formula.response} are not equal row by row. "
                "Fit one response, in one unit, to the same rows."
            )


def row_order(first: ModelFrame, second: ModelFrame) -> Array | None:
    """Return the place in `second` of each row of `first`, or None if their rows differ."""
    if first.nobs != second.nobs:
        return None
    in_order = np.arange(first.nobs)
    if first.index.equals(second.index):
        return in_order
    # After reset_index, labels say nothing; the response must then agree row by row.
    unlabelled = any(
        not frame.n_dropped and frame.index.equals(pd.RangeIndex(frame.nobs))
        for frame in (first, second)
    )
    if unlabelled and same_variable(first.response, second.response, in_order):
        return in_order
    if not (first.index.is_unique and second.index.is_unique):
        return None
    order = second.index.get_indexer(first.index)
    return order if (order >= 0).all() else None


def same_numbers(first: Array, second: Array) -> bool:
    """Allow for rounding, but not for a difference that a far origin makes look small."""
    if first.shape != second.shape:
        return False
    slack = 1e-10 * np.ptp(first, axis=0) + 1e-15 * np.abs(first).max(axis=0)
    return bool(np.all(np.abs(first - second) <= slack))


def same_variable(first: Any, second: Any, order: Array) -> bool:
    """Say whether two variables, either of which may be None, hold the same numbers or groups."""
    if isinstance(first, Numeric) and isinstance(second, Numeric):
        return same_numbers(first.values, second.values[order])
    if isinstance(first, Categorical) and isinstance(second, Categorical):
        return np.array_equal(pd.factorize(first.codes)[0], pd.factorize(second.codes[order])[0])
    return first is None and second is None
