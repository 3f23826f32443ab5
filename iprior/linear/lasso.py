"""The lasso: scikit-learn's coordinate descent, finished exactly on the active set."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from iprior.arrays import Array, frozen
from iprior.errors import import_extra
from iprior.linear.bridge import penalty_grid
from iprior.linear.coordinate import stop_at_zero
from iprior.linear.folds import tune
from iprior.linear.least_squares import LEVERAGE_ONE
from iprior.linear.standardised import Penalised, Standardised

_GRID_SIZE = 100
_STRETCH = 10
_MAX_SWEEPS = 1000
_BLOCK_CELLS = 2**20


def lasso_path(rows: Array, penalties: Array) -> Array:
    """Return coefficients for the rows [Z y] at each of the falling `penalties`.

    Descent takes a stretch of penalties at a time. Once the columns are too correlated for it to
    converge, the active-set method takes the rest.
    """
    Z, y = np.asfortranarray(rows[:, :-1]), np.ascontiguousarray(rows[:, -1])
    path = np.zeros((len(penalties), Z.shape[1]))
    gram = Z.T @ Z if len(Z) > Z.shape[1] else None
    done, converged = 0, bool(y.any())
    while converged and done < len(penalties):
        stretch = slice(done, done + _STRETCH)
        found, converged = _descend(Z, y, gram, penalties[stretch], path[done - 1])
        if converged:
            path[stretch], done = found, done + _STRETCH
    for k in range(done, len(penalties)):
        path[k] = finish(Z, y, penalties[k], path[k - 1])[0]
    return path


def _descend(
    Z: Array, y: Array, gram: Array | None, penalties: Array, start: Array
) -> tuple[Array, bool]:
    """Descend on the likeliest columns, and add to them until no other wants to enter."""
    linear_model = import_extra("sklearn.linear_model", "sklearn")
    residuals = y - Z @ start
    # Its tolerance is a share of y'y, which is too coarse where little of y is left.
    objective = residuals @ residuals + penalties[-1] * np.abs(start).sum()
    tol = min(1e-4, 0.01 * objective / (y @ y))
    slopes = np.where(start != 0, np.inf, np.abs(residuals @ Z))
    size = 3 * np.count_nonzero(start) // 2 + 50 if gram is None else len(start)
    working = np.sort(np.argsort(-slopes)[:size])
    path = np.zeros((len(penalties), len(start)))
    done = 0
    while True:
        columns = Z[:, working] if gram is None else Z
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Objective did not converge")
            _, found, _, sweeps = linear_model.lasso_path(
                columns,
                y,
                alphas=penalties[done:] / (2 * len(y)),
                precompute=columns.T @ columns if gram is None else gram,
                Xy=y @ columns,
                coef_init=(path[done] if path[done].any() else start)[working],
                tol=tol,
                return_n_iter=True,
                max_iter=_MAX_SWEEPS,
                check_input=False,
            )
        path[done:, working] = found.T
        if max(sweeps) >= _MAX_SWEEPS:
            return path, False
        excess = np.abs((y - found.T @ columns.T) @ Z) / (penalties[done:, None] / 2)
        excess[:, working] = 0.0
        if excess.max() <= 1:
            return path, True
        done += int(np.argmax(excess.max(axis=1) > 1))
        working = np.union1d(working, np.flatnonzero(excess.max(axis=0) > 0.95))


def finish(
    Z: Array, y: Array, penalty: float, start: Array, without: Array | None = None
) -> tuple[Array, bool]:
    """Return the exact minimiser from a nearby `start`, and whether it was reached.

    Given the nonzero coefficients and their signs, the minimiser solves a linear system. Step
    towards it, dropping a coefficient that reaches zero; once there, admit the column whose slope
    most exceeds the penalty. `without` is a row of [Z y] to take out of the cross-products.
    """
    out = np.zeros(Z.shape[1] + 1) if without is None else without
    b, signs = start.copy(), np.sign(start)
    slack = 1e-13 * np.linalg.norm(y) * np.linalg.norm(Z[:, np.argmax(np.abs(y @ Z))])
    for _ in range(100 + 20 * min(Z.shape) + np.count_nonzero(b)):
        active = np.flatnonzero(signs)
        residuals = y - Z[:, active] @ b[active]
        slope = residuals @ Z - (out[-1] - out[:-1] @ b) * out[:-1]
        excess = slope - signs * penalty / 2
        if np.all(np.abs(excess[active]) <= slack * (1 + np.abs(b).sum() / np.linalg.norm(y))):
            excess[active] = 0.0
            new = int(np.abs(excess).argmax())
            if abs(excess[new]) <= penalty / 2 + slack:
                return b, True
            signs[new] = np.sign(slope[new])
            excess[new] -= signs[new] * penalty / 2
            active = np.flatnonzero(signs)
        columns = Z[:, active]
        gram = columns.T @ columns - np.outer(out[active], out[active])
        # Among dependent columns this sends the step along the direction that lowers the penalty.
        gram.flat[:: len(active) + 1] += 1e-13 * np.trace(gram)
        b[active] = stop_at_zero(b[active], linalg.lapack.dposv(gram, excess[active])[1])
        signs = np.sign(b)
    return b, False


@dataclass(frozen=True, eq=False)
class Lasso(Penalised):
    @cached_property
    def _inverse_root(self) -> Array:
        """W such that the active columns times W are an orthonormal basis of their span."""
        active = self.problem.rows[:, :-1][:, self.b != 0]
        _, d, Vt = np.linalg.svd(active, full_matrices=False)
        keep = d > 1e-10 * d.max(initial=0.0)
        return Vt[keep].T / d[keep]

    @property
    def edf(self) -> float:
        return float(self._inverse_root.shape[1] + self.problem.intercept)

    def path(self) -> Array:
        Z, y = self.problem.rows[:, :-1], self.problem.rows[:, -1]
        path = np.zeros((len(self.penalties), Z.shape[1]))
        for k, penalty in enumerate(self.penalties):
            path[k] = finish(Z, y, penalty, path[k - 1])[0]
        return path

    def leverage(self) -> Array:
        Q = self.problem.Z[:, self.b != 0] @ self._inverse_root
        return self.problem.mean_leverage + np.sum(Q * Q, axis=1)

    def loo_errors(self) -> Array:
        """e / (1 - h) is exact for a row whose loss changes no sign; other rows are refitted."""
        problem, slack = self.problem, 1 - self.leverage()
        errors = self.residuals / np.where(slack > LEVERAGE_ONE, slack, np.nan)
        Z, y = problem.rows[:, :-1], problem.rows[:, -1]
        for i in self._rows_that_change_signs(errors):
            errors[i] = problem.left_out_error(
                i, finish(Z, y, self.penalty, self.b, problem.deleted_row(i))[0]
            )
        return errors

    def _rows_that_change_signs(self, errors: Array) -> Array:
        Z, y = self.problem.rows[:, :-1], self.problem.rows[:, -1]
        active, W = self.b != 0, self._inverse_root
        slope, overlap = (y - Z @ self.b) @ Z[:, ~active], (Z[:, active] @ W).T @ Z[:, ~active]
        holds, size = np.empty(len(errors), dtype=bool), max(1, _BLOCK_CELLS // len(active))
        for first in range(0, len(errors), size):
            block = slice(first, first + size)
            pull = self.problem.Z[block] * errors[block, None]
            along = pull[:, active] @ W
            same_signs = (self.b[active] - along @ W.T) * self.b[active] > 0
            still_zero = np.abs(slope - pull[:, ~active] + along @ overlap) <= self.penalty / 2
            holds[block] = same_signs.all(axis=1) & still_zero.all(axis=1)
        return np.flatnonzero(~holds)


def fit_lasso(problem: Standardised, penalty: float | Array | None, folds: int, seed: int) -> Lasso:
    """Fit at one penalty, or at the best of an array of them, or of the default grid for None."""
    grid = penalty if isinstance(penalty, np.ndarray) else penalty_grid(problem, 1.0, _GRID_SIZE)
    tuning = None
    if not isinstance(penalty, float):
        grid, tuning = tune(problem, lasso_path, grid, folds, seed, extend=penalty is None)
        penalty = float(grid[tuning.errors.argmin()])
    rows = problem.rows
    approach = np.append(grid[grid > penalty][::5], max(penalty, grid[-1]))
    b, converged = finish(rows[:, :-1], rows[:, -1], penalty, lasso_path(rows, approach)[-1])
    return Lasso(problem, 1.0, penalty, frozen(b), converged, frozen(grid), tuning)
