"""Maximum likelihood for the parameters of an error structure, in a linear model."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse

from iprior.arrays import Array
from iprior.errors import DataError
from iprior.estimation.whitening import LARGEST_LOG_RATIO, Serial, Strata, Structure
from iprior.linear.solution import Solution, solve
from iprior.linear.triangle import triangle

_MAX_REWEIGHTINGS = 2000
_SCAN = (-2.0, -0.7, 0.0, 0.7, 2.0, 4.0, 6.0)


@dataclass(frozen=True, eq=False)
class ErrorSearch:
    """The estimate of theta, and its covariance from the profile likelihood (NaN on a bound)."""

    theta: Array
    covariance: Array
    converged: bool


def estimate_errors(data: Array, shift: Array, structure: Structure) -> ErrorSearch:
    """Maximise the likelihood over theta, for the centred `data` = [X y]."""
    if not structure.names:
        return ErrorSearch(structure.start, np.empty((0, 0)), True)
    start = structure.whitening(structure.start)
    solution = solve(triangle(start.apply(data)), shift)
    if len(data) <= solution.rank + len(structure.names) or solution.exact:
        raise DataError(
            "The model leaves too little of the response unexplained to estimate the parameters "
            "of `errors`. Use fewer terms or more rows, or leave out `errors`."
        )
    # On an orthonormal basis, with the fit taken out of y, the search is well conditioned.
    basis = np.column_stack([data[:, :-1] @ solution.inverse, solution.residuals(data)])
    if isinstance(structure, Serial):
        return _serial(basis, structure)
    assert isinstance(structure, Strata)
    return _strata(basis, structure)


def _serial(data: Array, structure: Serial) -> ErrorSearch:
    def deviance(theta: float) -> float:
        whitened = structure.whitening(np.array([theta])).apply(data)
        return len(data) * np.log(abs(triangle(whitened)[-1, -1]))

    low, high = structure.bounds[0]
    scan = np.unique(np.clip([low, low / 2, *_SCAN, high], low, high))
    values = [deviance(theta) for theta in scan]
    best = int(np.argmin(values))
    around = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
    found = optimize.minimize_scalar(deviance, bounds=around, options={"xatol": 1e-5})
    if best in (0, len(scan) - 1) and values[best] <= found.fun + 1e-7:
        return ErrorSearch(scan[[best]], np.full((1, 1), np.nan), True)
    # Values alone place a minimum to half their digits; a Newton step on differences adds more.
    h = 1e-3
    far_left, left, right, far_right = (deviance(found.x + k * h) for k in (-2, -1, 1, 2))
    slope = (8 * (right - left) - (far_right - far_left)) / (12 * h)
    information = (far_left + far_right - 2 * found.fun) / (2 * h) ** 2
    if information <= 0:
        return ErrorSearch(np.array([found.x]), np.full((1, 1), np.nan), True)
    theta = found.x - np.clip(slope / information, -h, h)
    return ErrorSearch(np.array([theta]), np.array([[1 / information]]), bool(found.success))


def _strata(data: Array, structure: Strata) -> ErrorSearch:
    """Alternate between the coefficients and each group's variance; both have closed forms."""
    codes = structure.codes
    counts = np.bincount(codes)
    weighted = structure.whitening(structure.start).apply(data)
    log_sd = np.zeros(len(counts))
    for _ in range(_MAX_REWEIGHTINGS):
        whitened = weighted * np.exp(-log_sd)[codes, None]
        solution = solve(triangle(whitened), np.zeros(data.shape[1]), tolerance=0.0)
        z = solution.residuals(whitened)
        step = 0.5 * np.log(np.maximum(np.bincount(codes, z * z) / counts, 1e-300))
        log_sd += step
        if np.ptp(log_sd) > LARGEST_LOG_RATIO:
            level = structure.levels[log_sd.argmin()]
            raise DataError(
                f"The model can fit the rows of group {level!r} exactly, so that its variance "
                "goes to zero and the likelihood has no maximum. Merge it with another group, "
                "use fewer terms, or give known `weights`."
            )
        if converged := bool(np.abs(step).max() < 1e-10):
            break
    covariance = _log_sd_covariance(whitened, solution, codes)
    ratios = covariance[1:, 1:] - covariance[1:, :1] - covariance[:1, 1:] + covariance[0, 0]
    return ErrorSearch(log_sd[1:] - log_sd[0], ratios, converged)


def _log_sd_covariance(whitened: Array, solution: Solution, codes: Array) -> Array:
    """Invert the observed information diag(2 counts) - 4 A A' by Woodbury's identity."""
    by_group = sparse.csr_array((solution.residuals(whitened), (codes, np.arange(len(codes)))))
    A = 2 * (by_group @ whitened)[:, :-1] @ solution.inverse
    alone = 0.5 / np.bincount(codes)
    B = A * alone[:, None]
    return np.diag(alone) + B @ linalg.solve(np.eye(A.shape[1]) - A.T @ B, B.T)
