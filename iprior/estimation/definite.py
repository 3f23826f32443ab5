"""Checks on the numbers and covariance matrices that users give as arguments."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from iprior.arrays import Array, frozen
from iprior.errors import OptionError


def numbers_of(value: Any, argument: str) -> Array:
    """Return a private, read-only array of floats."""
    try:
        return frozen(np.array(value, dtype=float))
    except (TypeError, ValueError) as error:
        raise OptionError(f"`{argument}` must be a number or an array of numbers.") from error


def cholesky_factor(matrix: Array, label: str, row_numbers: Array) -> Array:
    """Return the lower factor of a square matrix, or say why it is no covariance."""
    if not np.all(np.isfinite(matrix)):
        raise OptionError(f"{label} has missing or infinite entries. Fill in every entry.")
    sds = np.sqrt(np.abs(matrix.diagonal()))
    if np.any(np.abs(matrix - matrix.T) > 1e-8 * np.outer(sds, sds)):
        raise OptionError(f"{label} is not symmetric. Give the whole matrix, not one triangle.")
    factor, failed_row = lapack.dpotrf(matrix, lower=True)
    determined = factor.diagonal() <= 1e-7 * sds
    if failed_row or determined.any():
        row = row_numbers[failed_row - 1 if failed_row else determined.argmax()]
        raise OptionError(
            f"{label} is not positive definite: given the rows before it, row {row} has no "
            "variance left. Look for a repeated row or a wrong entry, or add to the diagonal."
        )
    return factor
