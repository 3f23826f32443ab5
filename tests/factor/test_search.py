"""The one-factor likelihood and its maximum, against differences and a many-start search."""

import numpy as np
import pytest
from scipy.optimize import minimize

from iprior.factor.likelihood import derivatives, half_deviance, implied_covariance, information
from iprior.factor.search import maximise


def random_correlation(seed):
    """Few rows from two or three factors: several maxima, and many Heywood cases."""
    rng = np.random.default_rng(seed)
    p, k = rng.integers(3, 10), rng.integers(1, 4)
    n = p + rng.integers(2, 60)
    loadings = rng.normal(size=(k, p)) * (rng.random((k, p)) < 0.6)
    x = rng.normal(size=(n, k)) @ loadings + rng.normal(size=(n, p)) * rng.uniform(0.1, 1, p)
    correlation = np.corrcoef(x.T)
    np.fill_diagonal(correlation, 1)
    return correlation


def many_start_minimum(correlation, starts):
    """Profile the loadings out by an eigendecomposition, as R's factanal does."""
    p = len(correlation)

    def deviance(variances):
        values, vectors = np.linalg.eigh(correlation / np.sqrt(np.outer(variances, variances)))
        top = max(values[-1], 1)
        value = np.log(variances).sum() + np.log(top) + values[:-1].sum() + values[-1] / top
        squares = variances * vectors[:, -1] ** 2 * (top - 1)
        return value / 2, (squares + variances - 1) / variances**2 / 2

    origins = np.random.default_rng(0).uniform(0.02, 1, (starts, p))
    return min(minimize(deviance, x, jac=True, bounds=[(1e-5, 1)] * p).fun for x in origins)


def test_derivatives_agree_with_differences():
    correlation = random_correlation(3)
    p = len(correlation)
    point = np.random.default_rng(1).uniform(0.3, 0.9, 2 * p)

    def slope(function):
        return [(function(point + h) - function(point - h)) / 2e-6 for h in 1e-6 * np.eye(2 * p)]

    gradient, hessian = derivatives(point[:p], point[p:], correlation)
    value = slope(lambda x: half_deviance(implied_covariance(x[:p], x[p:]), correlation))
    np.testing.assert_allclose(gradient, value, atol=1e-7)
    curvature = slope(lambda x: derivatives(x[:p], x[p:], correlation)[0])
    np.testing.assert_allclose(hessian, curvature, atol=1e-6)
    at_truth = derivatives(point[:p], point[p:], implied_covariance(point[:p], point[p:]))[1]
    np.testing.assert_allclose(information(point[:p], point[p:]), at_truth, atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_no_start_finds_a_higher_maximum(seed):
    correlation = random_correlation(seed)
    best = maximise(correlation)
    assert best.converged and best.variances.min() >= 0
    assert best.deviance <= many_start_minimum(correlation, 12) + 1e-9


def test_very_reliable_indicators_are_not_taken_for_a_heywood_case():
    variances = np.array([1e-7, 2e-7, 3e-7, 0.5])
    best = maximise(implied_covariance(np.sqrt(1 - variances), variances))
    assert best.converged
    np.testing.assert_allclose(best.variances, variances, rtol=1e-3)
