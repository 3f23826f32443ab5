"""R's B-splines and natural splines, on scipy's B-splines."""

from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from iprior.arrays import Array
from iprior.errors import DataError, FormulaError
from iprior.formula.bases import Transform
from iprior.formula.values import check_basis, count, finite, flag, one_column

MAX_DEGREE = 30


def bs(
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Transform:
    """B-splines. Beyond the boundary knots the end polynomials go on, as in R."""
    degree, skipped = count("degree", degree, 1), 1 - flag("intercept", intercept)
    if degree > MAX_DEGREE:
        raise FormulaError(f"degree is {degree}. It must be at most {MAX_DEGREE}.")
    sequence = _knot_sequence(x, df, knots, boundary_knots, degree, degree + 1 - skipped)
    return partial(_b_splines, sequence, degree, skipped)


def ns(
    x: Any, df: Any = None, knots: Any = None, intercept: Any = False, boundary_knots: Any = None
) -> Transform:
    """Natural cubic splines, which are straight beyond the boundary knots."""
    skipped = 1 - flag("intercept", intercept)
    sequence = _knot_sequence(x, df, knots, boundary_knots, 3, 2 - skipped)
    splines = np.eye(len(sequence) - 4)[:, skipped:]
    curvature = BSpline(sequence, splines, 3)(sequence[[0, -1]], nu=2)
    straight_at_ends = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return partial(_natural_splines, sequence, splines @ straight_at_ends)


def _b_splines(sequence: Array, degree: int, skipped: int, x: Any) -> Array:
    sparse = BSpline.design_matrix(np.array(one_column(x)), sequence, degree, extrapolate=True)
    return sparse.toarray(order="F")[:, skipped:]


def _natural_splines(sequence: Array, coefficients: Array, x: Any) -> Array:
    x, splines = one_column(x), BSpline(sequence, coefficients, 3)
    nearest = x.clip(sequence[0], sequence[-1])
    values, outside = splines(nearest), x != nearest
    values[outside] += splines(nearest[outside], nu=1) * (x - nearest)[outside, None]
    return values


def _knot_sequence(x: Any, df: Any, knots: Any, boundary: Any, degree: int, least_df: int) -> Array:
    """Return the inner knots between degree + 1 copies of each boundary knot."""
    x = one_column(x)
    ends = np.array([x.min(), x.max()]) if boundary is None else np.sort(finite(boundary).ravel())
    if len(ends) != 2 or ends[0] == ends[1]:
        raise DataError("a spline needs a column that varies, and two different boundary knots.")
    if knots is None:
        n_inner = 0 if df is None else count("df", df, least_df) - least_df
        inner = _quantile_knots(x[(x >= ends[0]) & (x <= ends[1])], n_inner, ends)
    else:
        inner = np.sort(finite(knots).ravel())
        if ((inner <= ends[0]) | (inner >= ends[1])).any():
            raise DataError(
                f"knots must lie strictly between {ends[0]:g} and {ends[1]:g}. Give their places, "
                "or df= for a count, or wider Boundary.knots."
            )
    check_basis(len(x), len(inner) + least_df)
    return np.concatenate([ends[:1].repeat(degree + 1), inner, ends[1:].repeat(degree + 1)])


def _quantile_knots(x: Array, n_inner: int, ends: Array) -> Array:
    if not n_inner:
        return np.empty(0)
    knots = np.quantile(x, np.arange(1, n_inner + 1) / (n_inner + 1)) if len(x) else ends
    inside = knots[(knots > ends[0]) & (knots < ends[1])]
    if not len(inside):
        raise DataError("ties put every quantile knot on the boundary. Give knots=, or lower df.")
    # As R does since 4.3, a knot on the boundary moves an eighth of the way to the next one.
    return knots.clip(ends[0] + (inside[0] - ends[0]) / 8, ends[1] - (ends[1] - inside[-1]) / 8)
