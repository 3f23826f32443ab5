"""The checks that the functions of a formula make of their arguments.

Their messages are clauses: the evaluator says in which factor the fault lies.
"""

from numbers import Real
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical
from iprior.errors import DataError, FormulaError, TooLargeError
from iprior.formula.levels import least_numeric

MAX_BASIS_COLUMNS = 5_000
MAX_CELLS = 1_000_000_000


def numbers(values: Any) -> Array:
    """Return floats, so that integers cannot overflow and logical values add up."""
    if isinstance(values, Categorical):
        raise DataError(
            f"numbers are needed, but a column holds labels such as "
            f"{least_numeric(values.levels)!r}. Convert it to numbers."
        )
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise FormulaError(f"numbers are needed, not {values!r}.")
    return array.astype(float, copy=False)


def finite(values: Any) -> Array:
    array = numbers(values)
    if not np.isfinite(array).all():
        raise DataError("a value is infinite or undefined. Drop those rows, or change the formula.")
    return array


def one_column(values: Any) -> Array:
    array = finite(values)
    if array.ndim != 1:
        raise FormulaError("the first argument must be one column.")
    return array


def count(name: str, value: Any, least: int) -> int:
    """Check a degree or a number of columns."""
    if not isinstance(value, Real) or isinstance(value, bool) or value % 1 or value < least:
        shown = repr(value) if np.isscalar(value) else "not one number"
        raise FormulaError(f"{name} is {shown}. It must be a whole number from {least} up.")
    check_basis(0, int(float(value)))
    return int(float(value))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise FormulaError(f"{name} must be TRUE or FALSE.")
    return bool(value)


def check_basis(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_BASIS_COLUMNS:
        raise TooLargeError(f"a basis has at most {MAX_BASIS_COLUMNS:,} columns. Ask for fewer.")
    if n_rows * n_columns > MAX_CELLS:
        raise TooLargeError(f"the basis has over {MAX_CELLS:,} values. Ask for fewer columns.")
