"""The highest maximum of the one-factor likelihood, for a correlation matrix.

Each cluster of correlated indicators has a maximum of its own. So EM starts from every indicator
at once, and Newton's method finishes the best few.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from iprior.arrays import Array
from iprior.factor.likelihood import derivatives, half_deviance, implied_covariance, information

_EM_STEPS = 100
_FINISHED_STARTS = 4


class Maximum(NamedTuple):
    deviance: float
    loadings: Array
    variances: Array
    converged: bool


def maximise(correlation: Array) -> Maximum:
    """Return the best loadings and unique variances. No variance is negative; one may be zero."""
    inside = min((_newton(*start, correlation) for start in _starts(correlation)), key=_deviance)
    edge = _heywood(correlation)
    return edge if edge.deviance <= inside.deviance + 1e-11 else inside


def _deviance(maximum: Maximum) -> float:
    return maximum.deviance


def _heywood(correlation: Array) -> Maximum:
    """With one variance at zero the factor is that indicator, and the rest is regression on it."""
    unexplained = 1 - correlation**2
    best = np.log(unexplained + np.eye(len(correlation))).sum(axis=1).argmin()
    loadings, variances = correlation[best], unexplained[best]
    deviance = half_deviance(implied_covariance(loadings, variances), correlation)
    return Maximum(deviance, loadings, variances, True)


def _starts(correlation: Array) -> list[tuple[Array, Array]]:
    """Run EM with a column for each start, and return the best that differ."""
    loadings = 0.8 * correlation
    variances = 1 - loadings**2
    for _ in range(_EM_STEPS):
        total = 1 + np.sum(loadings**2 / variances, axis=0)
        weights = loadings / variances / total
        cross = correlation @ weights
        explained = np.sum(weights * cross, axis=0)
        deviances = np.sum(np.log(variances) + 1 / variances, axis=0)
        deviances += np.log(total) - total * explained
        # Rescaling the factor to unit variance at each step (PX-EM) speeds EM up.
        loadings = cross / np.sqrt(1 / total + explained)
        variances = np.maximum(1 - loadings**2, 1e-12)
    chosen: list[int] = []
    for k in np.argsort(deviances):
        if all(np.abs(variances[:, k] - variances[:, other]).max() > 0.02 for other in chosen):
            chosen.append(k)
            if len(chosen) == _FINISHED_STARTS:
                break
    return [(loadings[:, k], variances[:, k]) for k in chosen]


def _newton(loadings: Array, variances: Array, correlation: Array) -> Maximum:
    """Search over unique standard deviations, in which a variance of zero is a smooth point."""
    p = len(loadings)

    def deviance(point: Array) -> float:
        return half_deviance(implied_covariance(point[:p], point[p:] ** 2), correlation)

    def slopes(point: Array) -> tuple[Array, Array]:
        gradient, hessian = derivatives(point[:p], point[p:] ** 2, correlation)
        chain = np.append(np.ones(p), 2 * point[p:])
        bend = np.diag(np.append(np.zeros(p), 2 * gradient[p:]))
        return gradient * chain, hessian * np.outer(chain, chain) + bend

    found = minimize(
        deviance,
        np.append(loadings, np.sqrt(variances)),
        jac=lambda point: slopes(point)[0],
        hess=lambda point: slopes(point)[1],
        method="trust-exact",
        options={"gtol": 1e-10, "maxiter": 300},
    )
    loadings, variances = found.x[:p], found.x[p:] ** 2
    gradient = derivatives(loadings, variances, correlation)[0]
    gain_left = np.sum(gradient**2 / information(loadings, variances).diagonal().clip(1e-8))
    return Maximum(float(found.fun), loadings, variances, bool(gain_left < 1e-10))
