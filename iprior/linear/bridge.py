"""The bridge penalty, sum(abs(b) ** q), by coordinate descent."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from iprior.arrays import Array, frozen
from iprior.errors import TooLargeError
from iprior.linear.coordinate import curvature, descend, zeroing_weight
from iprior.linear.folds import tune
from iprior.linear.standardised import Penalised, Standardised

MAX_COLUMNS = 500
MAX_LOO_ROWS = 2000
_GRID_SIZE = 40


def penalty_grid(problem: Standardised, q: float, size: int) -> Array:
    """Return penalties from one that removes (for q > 1, nearly) every coefficient, downwards."""
    n, p = problem.Z.shape
    largest = float(np.abs(problem.y @ problem.Z).max()) / n or 1.0
    low = 1e-4 if n > p else 1e-3
    if q <= 1:
        top = n * zeroing_weight(largest, q) * (1 + 1e-12)
        return np.geomspace(top, top * low ** (2 - q), size)
    halving = 2 * n * largest ** (2 - q) / q
    return np.geomspace(halving * 1000 ** (q - 1), halving * low, size)


def _products(rows: Array) -> tuple[Array, Array]:
    products = rows[:, :-1].T @ rows
    return np.ascontiguousarray(products[:, :-1]), products[:, -1]


def _minimise(
    gram: Array, cross: Array, start: Array, penalty: float, q: float, tol: float = 1e-11
) -> tuple[Array, bool]:
    """For q < 1 there are many minima: take the better of those from `start` and a dense start."""
    found = [descend(gram, cross, start, penalty, q, tol)]
    if q < 1:
        # Standardised columns have a diagonal of n, so this is a very light ridge.
        dense = np.linalg.solve(gram + 1e-4 * np.eye(len(gram)), cross)
        found.append(descend(gram, cross, dense, penalty, q, tol))
    objectives = [b @ (gram @ b - 2 * cross) + penalty * np.sum(np.abs(b) ** q) for b, _ in found]
    return found[int(np.argmin(objectives))]


def bridge_path(rows: Array, penalties: Array, q: float, tol: float = 1e-11) -> Array:
    """Return coefficients for the rows [Z y] at each of the falling `penalties`."""
    gram, cross = _products(rows)
    path = np.zeros((len(penalties), len(cross)))
    for k, penalty in enumerate(penalties):
        path[k] = _minimise(gram, cross, path[k - 1], penalty, q, tol)[0]
    return path


@dataclass(frozen=True, eq=False)
class Bridge(Penalised):
    @cached_property
    def _sensitivity(self) -> tuple[Array, Array]:
        """The nonzero coefficients' Gram matrix, and their derivative by Z'y."""
        gram = _products(self.problem.rows[:, np.append(self.b != 0, True)])[0]
        hessian = gram + np.diag(curvature(self.b[self.b != 0], self.penalty, self.q))
        scale = np.outer(*[np.abs(hessian.diagonal()) ** -0.5] * 2)
        return gram, np.linalg.pinv(hessian * scale, hermitian=True) * scale

    @property
    def edf(self) -> float:
        return float(np.vdot(*self._sensitivity)) + self.problem.intercept

    def path(self) -> Array:
        return bridge_path(self.problem.rows, self.penalties, self.q)

    def leverage(self) -> Array:
        Z = self.problem.Z[:, self.b != 0]
        return self.problem.mean_leverage + np.sum(Z @ self._sensitivity[1] * Z, axis=1)

    def loo_errors(self) -> Array:
        """No formula gives these, so every row is refitted; past MAX_LOO_ROWS they are NaN."""
        problem = self.problem
        errors = np.full(len(problem.y), np.nan)
        if len(errors) > MAX_LOO_ROWS:
            return errors
        gram, cross = _products(problem.rows)
        for i in range(len(errors)):
            gram_i, cross_i = _products(problem.deleted_row(i)[None])
            varies = gram_i.diagonal() < (1 - 1e-10) * gram.diagonal()
            rest = (gram - gram_i) * np.outer(varies, varies), (cross - cross_i) * varies
            b = _minimise(*rest, self.b * varies, self.penalty, self.q, 1e-8)[0]
            errors[i] = problem.left_out_error(i, b)
        return errors


def fit_bridge(
    problem: Standardised, q: float, penalty: float | Array | None, folds: int, seed: int
) -> Bridge:
    """Fit at one penalty, or at the best of an array of them, or of the default grid for None."""
    if problem.Z.shape[1] > MAX_COLUMNS:
        raise TooLargeError(
            f"bridge takes at most {MAX_COLUMNS} columns, and this model has "
            f"{problem.Z.shape[1]}. Use ipr.lasso or ipr.ridge, which have no such limit."
        )
    grid = penalty if isinstance(penalty, np.ndarray) else penalty_grid(problem, q, _GRID_SIZE)
    tuning, rough_path = None, partial(bridge_path, q=q, tol=1e-5)
    if not isinstance(penalty, float):
        grid, tuning = tune(problem, rough_path, grid, folds, seed, extend=penalty is None)
        penalty = float(grid[tuning.errors.argmin()])
    start = rough_path(problem.rows, np.append(grid[grid > penalty], penalty))[-1]
    b, converged = _minimise(*_products(problem.rows), start, penalty, q)
    return Bridge(problem, q, penalty, frozen(b), converged, frozen(grid), tuning)
