"""The solution of a least squares problem, held on centred columns to keep its digits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from iprior.arrays import Array, frozen
from iprior.linear.triangle import ALIAS_TOLERANCE, drop_aliased


def centred(X: Array, y: Array, intercept: bool) -> tuple[Array, Array]:
    """Return [X y] less a shift of each column, and the shifts, shape (p + 1,).

    With an intercept, which is the first column, the others lose their means.
    """
    n, p = X.shape
    shift = np.zeros(p + 1)
    if intercept:
        shift[1:p], shift[p] = X[:, 1:].mean(axis=0), y.mean()
    data = np.empty((n, p + 1), order="F" if X.flags.f_contiguous else "C")
    np.subtract(X, shift[:p], out=data[:, :p])
    np.subtract(y, shift[p], out=data[:, p])
    return data, shift


@dataclass(frozen=True, eq=False)
class Solution:
    """A minimiser of the length of y - X beta, with zeros for aliased columns.

    `rotated`, shape (rank, p + 1), is Q'[X y] for the centred columns, Q being an orthonormal basis
    built from the `kept` ones in order. `beta`, shape (p,), also belongs to the centred columns.
    """

    kept: Array
    shift: Array
    rotated: Array
    beta: Array
    rss: float

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def effects(self) -> Array:
        """Q'y: each square is what a kept column adds to the explained sum of squares."""
        return self.rotated[:, -1]

    @property
    def exact(self) -> bool:
        """Whether the residuals are no larger than the rounding error of y."""
        fitted = _uncentred(self.rotated, self.shift)[:, -1]
        return self.rss <= 1e-30 * float(fitted @ fitted)

    @cached_property
    def inverse(self) -> Array:
        """The map from the centred columns to Q, shape (p, rank); aliased rows are zero."""
        inverse = np.zeros((len(self.beta), self.rank))
        inverse[self.kept] = solve_triangular(
            self.rotated[:, self.kept], np.eye(self.rank), check_finite=False
        )
        return frozen(inverse)

    def covariance(self, spread: Array) -> Array:
        """Return the coefficients' covariance, given that the effects' is spread spread'."""
        root = self.inverse @ spread
        root[:1] -= self.shift[:-1] @ root
        root[self.aliased] = np.nan
        return frozen(root @ root.T)

    @cached_property
    def aliased(self) -> Array:
        aliased = np.ones(len(self.beta), dtype=bool)
        aliased[self.kept] = False
        return frozen(aliased)

    @cached_property
    def coefficients(self) -> Array:
        """Of the original columns; NaN where aliased."""
        coefficients = self.beta.copy()
        coefficients[:1] += self.shift[-1] - self.shift[:-1] @ self.beta
        return frozen(np.where(self.aliased, np.nan, coefficients))

    def residuals(self, data: Array) -> Array:
        """Return y - X beta for the centred `data` = [X y]."""
        return data @ np.append(-self.beta, 1.0)

    def combine(self, L: Array) -> Array:
        """Return L beta for rows L, shape (m, p), in the original columns."""
        return self._centre(L) @ self.beta + L[:, :1].sum(axis=1) * self.shift[-1]

    def coordinates(self, L: Array) -> Array:
        """Return the rows of L in the basis Q: their cross-products are L inv(X'X) L'."""
        return self._centre(L) @ self.inverse

    def estimable(self, L: Array) -> Array:
        """Say for each row of L whether L beta is the same whichever columns are aliased."""
        if self.rank == len(self.beta):
            return np.ones(len(L), dtype=bool)
        columns = self.rotated[:, :-1][:, self.aliased]
        coordinates = self.coordinates(L)
        gap = self._centre(L)[:, self.aliased] - coordinates @ columns
        sizes = np.linalg.norm(_uncentred(self.rotated, self.shift)[:, :-1], axis=0)[self.aliased]
        reach = np.linalg.norm(coordinates, axis=1, keepdims=True)
        return np.all(np.abs(gap) <= 10 * ALIAS_TOLERANCE * reach * sizes, axis=1)

    def orthonormal_map(self) -> Array:
        """Return A, shape (rank, p), with X = Q A for the original columns."""
        return _uncentred(self.rotated, self.shift)[:, :-1]

    def _centre(self, L: Array) -> Array:
        return L - L[:, :1] * self.shift[:-1]


def _uncentred(T: Array, shift: Array) -> Array:
    return T + T[:, :1] * shift


def solve(T: Array, shift: Array, tolerance: float = ALIAS_TOLERANCE) -> Solution:
    """Solve least squares from the triangle T of the centred [X y].

    As in R, a column is aliased when the columns before it leave less than `tolerance` of the
    length that it had before centring.
    """
    lengths = np.hypot.reduce(_uncentred(T, shift)[:, :-1], axis=0, initial=0.0)
    kept, T = drop_aliased(T, tolerance * lengths)
    rank = len(kept)
    rotated = T[:rank] * np.sign(T[np.arange(rank), kept])[:, None]
    beta = np.zeros(len(lengths))
    beta[kept] = solve_triangular(rotated[:, kept], rotated[:, -1], check_finite=False)
    rss = float(T[rank:, -1] @ T[rank:, -1])
    return Solution(frozen(kept), frozen(shift), frozen(rotated), frozen(beta), rss)
