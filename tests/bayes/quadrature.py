"""Posteriors on a grid, by dense algebra that shares no code with the sampler."""

import numpy as np


def grid_posterior(matrices, y, lambdas, psis, alphas, log_prior):
    """Return the weights on the grid (rows of `lambdas`, `psis`, `alphas`) of an additive model.

    `log_prior(lam, psi, alpha)` takes one row of lambdas, and includes the cells' widths.
    """
    logs = np.empty((len(lambdas), len(psis), len(alphas)))
    psi, (first, U) = psis[:, None], np.linalg.eigh(matrices[0])
    for i, lam in enumerate(lambdas):
        h = lam[0] * first
        if len(matrices) > 1:
            h, U = np.linalg.eigh(np.tensordot(lam, matrices, 1))
        variances, residuals = psi * h**2 + 1 / psi, U.T @ (y[:, None] - alphas)
        deviance = np.log(variances).sum(axis=1)[:, None] + (1 / variances) @ residuals**2
        logs[i] = log_prior(lam, psi, alphas) - deviance / 2
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def assert_agrees(draws, values, weights, ess):
    """The mean and the SD of `draws` are within four Monte Carlo errors of the grid's."""
    mean = weights @ values
    variance, fourth = (weights @ (values - mean) ** power for power in (2, 4))
    assert abs(draws.mean() - mean) < 4 * np.sqrt(variance / ess)
    assert abs(draws.var() - variance) < 4 * np.sqrt((fourth - variance**2) / ess)
