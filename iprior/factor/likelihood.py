"""The likelihood of x ~ N(mu, L L' + diag(theta)), for one column L of loadings.

The deviance here is per row and halved: (log det Sigma + tr(inv(Sigma) S)) / 2. Its derivatives
are by the loadings, then the unique variances.
"""

import numpy as np

from iprior.arrays import Array


def implied_covariance(loadings: Array, variances: Array) -> Array:
    return np.outer(loadings, loadings) + np.diag(variances)


def half_deviance(covariance: Array, scatter: Array) -> float:
    """For `scatter` S, the mean cross-product of the rows about the model's means."""
    return (
        float(np.linalg.slogdet(covariance)[1] + np.linalg.solve(covariance, scatter).trace()) / 2
    )


def _paired_trace(A: Array, B: Array, loadings: Array) -> Array:
    """Return tr(A dSigma_a B dSigma_b) / 2 for every pair of parameters, shape (2p, 2p)."""
    a, b = A @ loadings, B @ loadings
    between_loadings = (loadings @ b) * A + (loadings @ a) * B + np.outer(a, b) + np.outer(b, a)
    across = A * b + B * a
    return np.block([[between_loadings, across], [across.T, A * B]]) / 2


def information(loadings: Array, variances: Array) -> Array:
    """Return the expected information in one row."""
    precision = np.linalg.inv(implied_covariance(loadings, variances))
    return _paired_trace(precision, precision, loadings)


def derivatives(loadings: Array, variances: Array, scatter: Array) -> tuple[Array, Array]:
    """Return the gradient and the Hessian of `half_deviance`."""
    p = len(loadings)
    precision = np.linalg.inv(implied_covariance(loadings, variances))
    misfit = precision - precision @ scatter @ precision
    hessian = _paired_trace(precision, precision - 2 * misfit, loadings)
    hessian[:p, :p] += misfit
    return np.append(misfit @ loadings, misfit.diagonal() / 2), hessian
