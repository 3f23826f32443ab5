"""The array-level pieces, against dense algebra and brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from iprior.linear.coordinate import descend, shrink
from iprior.linear.lasso import finish, lasso_path
from iprior.linear.least_squares import least_squares
from iprior.linear.triangle import triangle


@pytest.mark.parametrize("shape", [(3, 8), (40, 6), (5000, 6), (30_000, 6)])
@pytest.mark.parametrize("independence", [1.0, 1e-2, 1e-7])
def test_triangle_keeps_small_singular_values(shape, independence):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(shape[0], 1)) + independence * rng.normal(size=shape)
    T = triangle(A)
    assert np.array_equal(T, np.triu(T))
    assert_allclose(T.T @ T, A.T @ A, rtol=1e-11, atol=1e-11)
    assert_allclose(np.linalg.svdvals(T), np.linalg.svdvals(A), rtol=1e-10 + 1e-14 / independence)


@pytest.mark.parametrize("seed", range(20))
def test_later_dependent_columns_are_aliased(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([5, 30, 1500]), 9
    X = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
    for j in sorted(rng.choice(np.arange(1, p), 3, replace=False)):
        X[:, j] = X[:, :j] @ rng.integers(-1, 2, size=j)
    ranks = [0] + [np.linalg.matrix_rank(X[:, : j + 1]) for j in range(p)]
    kept = np.flatnonzero(np.diff(ranks))
    units, y = np.append(1, 10.0 ** rng.integers(-9, 9, size=p - 1)), rng.normal(size=n)
    solution = least_squares(X * units, y, True).solution
    assert list(solution.kept) == list(kept)
    expected = np.linalg.lstsq(X[:, kept], y)[0]
    assert_allclose((solution.coefficients * units)[kept], expected, rtol=1e-8)
    assert solution.estimable(X * units).all()
    assert not solution.estimable(rng.normal(size=(3, p)) * units).any()


@pytest.mark.parametrize("q", [0.05, 0.5, 0.99, 1, 1.01, 1.5, 2, 4])
def test_shrink_finds_the_global_minimum(q):
    rng = np.random.default_rng(1)
    for target, weight in zip(
        3 * rng.normal(size=60), np.exp(2 * rng.normal(size=60)), strict=True
    ):
        b = np.append(np.linspace(0, target, 2001), shrink(target, weight, q))
        objective = (b - target) ** 2 + weight * np.abs(b) ** q
        assert objective[-1] <= objective.min() + 1e-12


def test_descent_solves_badly_correlated_normal_equations():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(60, 1)) + 1e-3 * rng.normal(size=(60, 12)), rng.normal(size=60)
    b, converged = descend(X.T @ X, X.T @ y, np.zeros(12))
    assert converged
    assert_allclose(b, np.linalg.lstsq(X, y)[0], rtol=1e-6)


@pytest.mark.parametrize(("n", "p", "independence"), [(50, 8, 1), (15, 120, 1), (60, 20, 0.01)])
def test_lasso_path_is_near_the_exact_one_which_meets_the_optimality_conditions(n, p, independence):
    rng = np.random.default_rng(3)
    Z = rng.normal(size=(n, 1)) + independence * rng.normal(size=(n, p))
    Z[:, 1] = Z[:, 0]
    y = Z[:, :5] @ rng.normal(size=5) + 0.1 * rng.normal(size=n)
    penalties = 2 * np.abs(y @ Z).max() * np.geomspace(1, 1e-5, 35)
    for penalty, rough in zip(
        penalties, lasso_path(np.column_stack([Z, y]), penalties), strict=True
    ):
        b, converged = finish(Z, y, penalty, rough)
        slope = 2 * (y - Z @ b) @ Z
        assert converged
        assert np.abs(slope).max() <= penalty * (1 + 1e-6)
        assert_allclose(slope[b != 0], penalty * np.sign(b[b != 0]), rtol=1e-6)
        exact, near = (np.sum((y - Z @ c) ** 2) + penalty * np.abs(c).sum() for c in (b, rough))
        assert near <= 1.02 * exact
