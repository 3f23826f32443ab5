"""The standardised problem that every penalty works on, and the record that each returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iprior.arrays import Array, frozen
from iprior.linear.solution import solve
from iprior.linear.triangle import triangle

CONSTANT = 1e-12  # a column whose spread is this share of its mean varies by rounding alone


@dataclass(frozen=True, eq=False)
class Standardised:
    """`data` = [Z y]: the columns that vary, with mean square 1, and the response.

    With an intercept both are centred. `center` and `scale` belong to the columns of Z, and
    `columns` gives their places among all `p` of the model.
    """

    data: Array
    intercept: bool
    p: int
    columns: Array
    center: Array
    scale: Array
    y_mean: float

    @property
    def Z(self) -> Array:
        return self.data[:, :-1]

    @property
    def y(self) -> Array:
        return self.data[:, -1]

    @cached_property
    def rows(self) -> Array:
        """As few rows as have the same cross-products as `data`."""
        return compress(self.data)

    @property
    def mean_leverage(self) -> float:
        """What the intercept adds to each row's leverage."""
        return self.intercept / len(self.data)

    def has_full_rank(self) -> bool:
        return solve(triangle(self.rows), np.zeros(self.data.shape[1])).rank == len(self.columns)

    def coefficients(self, b: Array) -> Array:
        """Take standardised coefficients, the last axis of b, to the data's units."""
        slopes = b / self.scale
        coefficients = np.zeros((*b.shape[:-1], self.p))
        coefficients[..., self.columns] = slopes
        if self.intercept:
            coefficients[..., 0] = self.y_mean - slopes @ self.center
        return coefficients

    def deleted_row(self, i: int) -> Array:
        """Return u such that leaving out row i, and centring again, takes u u' from data'data."""
        return self.data[i] / np.sqrt(1 - self.mean_leverage)

    def left_out_error(self, i: int, b: Array) -> float:
        """Return row i's error under coefficients b and the other rows' intercept."""
        return float(self.y[i] - self.Z[i] @ b) / (1 - self.mean_leverage)

    def encode(self, L: Array) -> Array:
        """Return rows of the model's columns as rows of Z."""
        return (L[:, self.columns] - L[:, :1] * self.center) / self.scale


def compress(data: Array) -> Array:
    return triangle(data) if len(data) > data.shape[1] else data


def standardise(X: Array, y: Array, intercept: bool) -> Standardised:
    """Centre X's columns, if its first is the intercept, and divide by their population SD."""
    n, p = X.shape
    columns = np.arange(int(intercept), p)
    data = np.empty((n, len(columns) + 1), order="F")
    data[:, :-1], data[:, -1] = X[:, int(intercept) :], y
    center = data.mean(axis=0) if intercept else np.zeros(data.shape[1])
    data -= center
    scale = np.sqrt(np.einsum("ij,ij->j", data, data) / n)
    varies = scale > CONSTANT * np.abs(center)
    varies[-1], scale[-1] = True, 1.0
    if not varies.all():
        data, center, scale = data[:, varies], center[varies], scale[varies]
    data /= scale
    return Standardised(
        frozen(data), intercept, p, columns[varies[:-1]], center[:-1], scale[:-1], float(center[-1])
    )


@dataclass(frozen=True, eq=False)
class Tuning:
    """The mean squared prediction error at each penalty, and at the one chosen.

    `folds` is None for leave-one-out.
    """

    errors: Array
    best_error: float
    folds: int | None


@dataclass(frozen=True, eq=False)
class Penalised(ABC):
    """A minimiser `b` of RSS + penalty * sum(abs(b) ** q).

    `penalties` is the path's grid, from largest to smallest.
    """

    problem: Standardised
    q: float
    penalty: float
    b: Array
    converged: bool
    penalties: Array
    tuning: Tuning | None

    @cached_property
    def residuals(self) -> Array:
        return frozen(self.problem.y - self.problem.Z @ self.b)

    @property
    def rss(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def interpolates(self) -> bool:
        """Whether less than one degree of freedom is left to judge the residuals by."""
        return len(self.residuals) - self.edf < 1 - 1e-8

    @property
    def bound(self) -> float:
        """The t for which least squares subject to sum(abs(b) ** q) <= t has this solution."""
        return float(np.sum(np.abs(self.b) ** self.q))

    @property
    @abstractmethod
    def edf(self) -> float:
        """The sum of the leverages."""

    @abstractmethod
    def path(self) -> Array:
        """Return b at each of `penalties`, a row each."""

    @abstractmethod
    def leverage(self) -> Array:
        """Return the derivative of each fitted value by its own response."""

    @abstractmethod
    def loo_errors(self) -> Array:
        """Return each row's error when left out, at the same penalty and scaling of the columns."""
