"""Ridge regression: one singular value decomposition serves every penalty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from iprior.arrays import Array, frozen
from iprior.linear.least_squares import LEVERAGE_ONE
from iprior.linear.standardised import Penalised, Standardised, Tuning

_GRID_SIZE = 60
_BLOCK_ROWS = 1024
# Eigenvalues of a Gram matrix this far below its largest keep ten digits; smaller ones do not.
_SMALLEST_EIGENVALUE = 1e-6


class Spectrum:
    """Z = U diag(d) V', cut to its rank, and y's coordinates `uy` on U."""

    def __init__(self, problem: Standardised) -> None:
        self.problem = problem
        Z, y = problem.Z, problem.y
        room = len(Z) - problem.intercept
        self.U, self.d, self._V = _through_gram(Z, room) or _direct(Z)
        self.uy = y @ self.U
        self._squares = self.U**2
        # What least squares leaves. These are exactly zero when it interpolates.
        self._residuals, self._slack = np.zeros(len(Z)), np.zeros(len(Z))
        if len(self.d) < room:
            slack = 1 - problem.mean_leverage - self._squares.sum(axis=1)
            free = slack > LEVERAGE_ONE
            self._residuals, self._slack = (y - self.U @ self.uy) * free, slack * free

    def times_V(self, coordinates: Array) -> Array:
        """Return coordinates V'; V is not formed when Z is wide."""
        if self._V is None:
            return (coordinates / self.d) @ self.U.T @ self.problem.Z
        return coordinates @ self._V.T

    def coefficients(self, penalties: Array) -> Array:
        return self.times_V(self.d * self.uy / (self.d**2 + penalties[:, None]))

    def leverage(self, shrinkage: Array) -> Array:
        return self.problem.mean_leverage + self._squares @ shrinkage

    def loo_errors(self, penalties: Array, rows: slice = slice(None)) -> Array:
        """Return e / (1 - h), a column for each penalty, without taking 1 - h by subtraction."""
        removed = penalties / (self.d[:, None] ** 2 + penalties)
        errors = self.U[rows] @ (removed * self.uy[:, None])
        errors += self._residuals[rows, None]
        slack = self._squares[rows] @ removed
        slack += self._slack[rows, None]
        with np.errstate(invalid="ignore"):
            return np.divide(errors, slack, out=errors)

    def loo_mse(self, penalties: Array) -> Array:
        n, size = len(self.U), _BLOCK_ROWS * max(1, _GRID_SIZE // len(penalties))
        blocks = (self.loo_errors(penalties, slice(i, i + size)) for i in range(0, n, size))
        return np.sum([np.einsum("ij,ij->j", errors, errors) for errors in blocks], axis=0) / n


def _through_gram(Z: Array, room: int) -> tuple[Array, Array, Array | None] | None:
    """Decompose the smaller Gram matrix, unless that would lose digits."""
    tall = Z.shape[1] <= room
    values, vectors = np.linalg.eigh(Z.T @ Z if tall else Z @ Z.T)
    rank = min(Z.shape[1], room)
    values, vectors = values[::-1][:rank], np.ascontiguousarray(vectors[:, ::-1][:, :rank])
    if values[-1] < _SMALLEST_EIGENVALUE * values[0]:
        return None
    d = np.sqrt(values)
    return (Z @ (vectors / d), d, vectors) if tall else (vectors, d, None)


def _direct(Z: Array) -> tuple[Array, Array, Array]:
    U, d, Vt = np.linalg.svd(Z, full_matrices=False)
    rank = np.count_nonzero(d > 1e-11 * d[0])
    return U[:, :rank], d[:rank], Vt[:rank].T


@dataclass(frozen=True, eq=False)
class Ridge(Penalised):
    spectrum: Spectrum

    @cached_property
    def shrinkage(self) -> Array:
        """The factors d^2 / (d^2 + penalty), by which each principal component is shrunk."""
        return frozen(self.spectrum.d**2 / (self.spectrum.d**2 + self.penalty))

    @property
    def edf(self) -> float:
        return float(self.shrinkage.sum()) + self.problem.intercept

    @property
    def df_residual(self) -> float:
        """Satterthwaite's degrees of freedom for the residual sum of squares."""
        untouched = len(self.residuals) - self.problem.intercept - len(self.shrinkage)
        removed = self.penalty / (self.spectrum.d**2 + self.penalty)
        return float((untouched + removed.sum()) ** 2 / (untouched + removed @ removed))

    def path(self) -> Array:
        return self.spectrum.coefficients(self.penalties)

    def leverage(self) -> Array:
        return self.spectrum.leverage(self.shrinkage)

    def loo_errors(self) -> Array:
        return self.spectrum.loo_errors(np.array([self.penalty]))[:, 0]

    @cached_property
    def _directions(self) -> Array:
        return self.spectrum.times_V(np.eye(len(self.spectrum.d)))

    def posterior_root(self, L: Array) -> Array:
        """Return F such that sigma^2 F F' is the posterior covariance of L beta."""
        rows = self.problem.encode(L)
        along = rows @ self._directions.T
        parts = [
            L[:, :1] * np.sqrt(self.problem.mean_leverage),
            along / np.sqrt(self.spectrum.d**2 + self.penalty),
        ]
        if along.shape != rows.shape:  # directions that the data never saw keep their prior
            parts.append((rows - along @ self._directions) / np.sqrt(self.penalty))
        return np.hstack(parts)

    def posterior_variances(self) -> Array:
        """Return each coefficient's posterior variance over sigma^2, with no p x p matrix."""
        problem, squares = self.problem, self._directions**2
        slopes = (1 / (self.spectrum.d**2 + self.penalty)) @ squares
        if len(squares) < len(slopes):
            slopes += np.maximum(1 - squares.sum(axis=0), 0.0) / self.penalty
        variances = np.zeros(problem.p)
        variances[problem.columns] = slopes / problem.scale**2
        variances[0] = np.sum(self.posterior_root(np.eye(1, problem.p)) ** 2)
        return variances


def fit_ridge(problem: Standardised, penalty: float | Array | None) -> Ridge:
    """Fit at one penalty, or at the best of an array of them, or at the best of all for None."""
    spectrum, tuning = Spectrum(problem), None
    grid = np.geomspace(1e4 * spectrum.d[0] ** 2, 1e-5 * spectrum.d[-1] ** 2, _GRID_SIZE)
    if not isinstance(penalty, float):
        refine, grid = penalty is None, grid if penalty is None else penalty
        errors = spectrum.loo_mse(grid)
        best = int(errors.argmin())
        penalty, error = float(grid[best]), float(errors[best])
        if refine and 0 < best < len(grid) - 1:
            found = optimize.minimize_scalar(
                lambda log_penalty: spectrum.loo_mse(np.exp([log_penalty]))[0],
                bounds=np.log(grid[[best + 1, best - 1]]),
                options={"xatol": 1e-3},
            )
            if found.fun < error:
                penalty, error = float(np.exp(found.x)), float(found.fun)
        tuning = Tuning(frozen(errors), error, None)
    b = spectrum.coefficients(np.array([penalty]))[0]
    return Ridge(problem, 2.0, penalty, frozen(b), True, frozen(grid), tuning, spectrum)
