"""Least squares with weighted or correlated errors, and all that follows from its residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtr

from iprior.arrays import Array, frozen
from iprior.estimation.whitening import Structure, Whitening
from iprior.linear.coordinate import descend
from iprior.linear.gls import ErrorSearch, estimate_errors
from iprior.linear.solution import Solution, centred, solve
from iprior.linear.triangle import triangle

SANDWICHES = ("HC0", "HC1", "HC2", "HC3")
LEVERAGE_ONE = 1e-8  # a leverage this near 1 is 1


def gaussian_loglik(rss: float, n: int) -> float:
    """Return the normal log-likelihood of n residuals at the best variance, rss / n."""
    return -0.5 * n * (float(np.log(2 * np.pi * rss / n)) + 1) if rss else np.inf


@dataclass(frozen=True, eq=False)
class Deletion:
    """For each row, what leaving it out does; NaN where the model needs the row."""

    error: Array
    studentised: Array
    standardised: Array
    cooks_distance: Array


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A fit to the centred `data` = [X y]. Whatever costs a pass over the rows is lazy.

    `solution` solves the whitened problem, whose scale `whitening.log_scale` undoes.
    """

    data: Array
    solution: Solution
    intercept: bool
    cov: str
    whitening: Whitening | None
    search: ErrorSearch | None
    converged: bool

    @property
    def nobs(self) -> int:
        return len(self.data)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.solution.rank

    @property
    def n_error_params(self) -> int:
        return 0 if self.search is None else len(self.search.theta)

    @property
    def scale(self) -> float:
        """The factor that takes whitened values to the units of sigma."""
        return 1.0 if self.whitening is None else float(np.exp(self.whitening.log_scale))

    @property
    def rss(self) -> float:
        return self.solution.rss * self.scale**2

    @property
    def variance(self) -> float:
        """The unbiased estimate of sigma squared."""
        return self.rss / self.df_residual if self.df_residual else np.nan

    @property
    def sigma(self) -> float:
        """As R's lm has it; but as gls does, by maximum likelihood, beside estimated errors."""
        return float(np.sqrt(self.rss / self.nobs if self.n_error_params else self.variance))

    @property
    def loglik(self) -> float:
        return gaussian_loglik(self.solution.rss, self.nobs)

    @cached_property
    def residuals(self) -> Array:
        return frozen(self.solution.residuals(self.data))

    @cached_property
    def whitened_residuals(self) -> Array:
        """Independent under the model, with standard deviation sigma."""
        return frozen(self._whiten(self.residuals) * self.scale)

    def _whiten(self, values: Array) -> Array:
        return values if self.whitening is None else self.whitening.apply(values)

    def _weigh(self, values: Array) -> Array:
        """Multiply by the errors' precision, R'R."""
        return values if self.whitening is None else self.whitening.matrix.T @ self._whiten(values)

    def basis(self) -> Array:
        """Return the columns that are orthonormal once whitened, shape (n, rank)."""
        return self.data[:, :-1] @ self.solution.inverse

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the matrix that takes y to the fitted values."""
        basis = self.basis()
        leverage = _row_products(basis, self._weigh(basis))
        return frozen(np.where(np.abs(1 - leverage) < LEVERAGE_ONE, 1.0, leverage))

    @cached_property
    def deletion(self) -> Deletion:
        """Exact, with the error parameters held fixed.

        With precision W, leaving out row i is giving it a coefficient of its own, whose estimate
        is (W e)_i / P_ii, where P = W - W X inv(X'WX) X'W.
        """
        if self.whitening is None:
            precision, explained = np.ones(self.nobs), self.leverage
        else:
            weighed = self._weigh(self.basis())
            precision = self.whitening.precision_diagonal()
            explained = _row_products(weighed, weighed)
        left = precision - explained
        left[left < LEVERAGE_ONE * precision] = np.nan
        surprise = self._weigh(self.residuals) / left
        df, rss = np.float64(self.df_residual), self.solution.rss
        with np.errstate(divide="ignore", invalid="ignore"):
            standardised = surprise * np.sqrt(left * df / rss)
            spare = np.maximum(df - standardised**2, 0.0) if df > 1 else np.nan
            return Deletion(
                error=self.residuals + self.leverage * surprise,
                studentised=standardised * np.sqrt((df - 1) / spare),
                standardised=standardised,
                cooks_distance=standardised**2 * explained / (left * self.solution.rank),
            )

    @cached_property
    def spread(self) -> Array:
        """A matrix F such that F F' is the covariance of the effects Q'y."""
        rank = self.solution.rank
        if self.cov == "classical" or not self.df_residual or not rank:
            return np.eye(rank) * np.sqrt(self.variance) / self.scale
        Q, scores = self._whiten(self.basis()), self._whiten(self.residuals)
        if self.cov == "HC1":
            scores = scores * np.sqrt(self.nobs / self.df_residual)
        elif self.cov != "HC0":
            left = 1 - _row_products(Q, Q)
            # A row of leverage 1 has no residual to tell its variance: it takes the pooled one.
            alone = left < LEVERAGE_ONE
            scores = scores / np.where(alone, 1.0, left) ** (0.5 if self.cov == "HC2" else 1.0)
            scores[alone] = np.sqrt(self.variance) / self.scale
        return triangle(Q * scores[:, None]).T

    @cached_property
    def covariance(self) -> Array:
        return self.solution.covariance(self.spread)

    def std_errors(self, L: Array) -> Array:
        """Return the standard errors of L beta."""
        return np.linalg.norm(self.solution.coordinates(L) @ self.spread, axis=1)

    def t_tests(self) -> tuple[Array, Array]:
        """Return each coefficient's t statistic and two-sided p-value."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = self.solution.coefficients / np.sqrt(self.covariance.diagonal())
        return t, 2 * stdtr(self.df_residual, -np.abs(t))

    @property
    def r_squared(self) -> float:
        """Against the mean, or against zero for a model without an intercept."""
        explained = float(np.sum(self.solution.effects[int(self.intercept) :] ** 2))
        total = explained + self.solution.rss
        return explained / total if total else np.nan

    @property
    def adj_r_squared(self) -> float:
        if not self.df_residual:
            return np.nan
        return 1 - (1 - self.r_squared) * (self.nobs - self.intercept) / self.df_residual

    def overall_test(self) -> "FTest":
        """Test every coefficient but the intercept."""
        first = int(self.intercept)
        return wald_test(self.solution.effects[first:], self.spread[first:], self.df_residual)

    @cached_property
    def tic(self) -> float:
        """Takeuchi's criterion, -2 loglik + 2 trace(J inv(I)), over the coefficients and sigma."""
        if self.n_error_params or not self.solution.rss:
            return np.nan
        Q = self._whiten(self.basis())
        squares = self.whitened_residuals**2 * self.nobs / self.rss
        trace = _row_products(Q, Q) @ squares + np.mean((squares - 1) ** 2) / 2
        return float(2 * trace - 2 * self.loglik)


@dataclass(frozen=True)
class FTest:
    statistic: float
    df: int
    df_residual: int
    p_value: float


def wald_test(departure: Array, spread: Array, df_residual: int) -> FTest:
    """Test that `departure`, whose covariance is spread spread', has mean zero."""
    df = len(departure)
    if not df or not df_residual:
        return FTest(np.nan, df, df_residual, np.nan)
    if not spread.any():
        statistic = np.inf if departure.any() else np.nan
    else:
        standardised = np.linalg.lstsq(triangle(spread.T).T, departure, rcond=1e-14)[0]
        statistic = float(standardised @ standardised) / df
    return FTest(statistic, df, df_residual, float(fdtrc(df, df_residual, statistic)))


def _row_products(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->i", A, B)


def least_squares(
    X: Array,
    y: Array,
    intercept: bool,
    structure: Structure | None = None,
    cov: str = "classical",
    method: str = "qr",
) -> LeastSquares:
    """Fit y, shape (n,), on X, shape (n, p), whose first column is the intercept if any."""
    data, shift = centred(X, y, intercept)
    search, whitening, whitened = None, None, data
    if structure is not None:
        search = estimate_errors(data, shift, structure)
        whitening = structure.whitening(search.theta)
        whitened = whitening.apply(data)
    solution = solve(triangle(whitened), shift)
    converged = search is None or search.converged
    if method == "coordinate":
        solution, descended = _by_coordinates(whitened, solution)
        converged &= descended
    return LeastSquares(frozen(data), solution, intercept, cov, whitening, search, converged)


def _by_coordinates(whitened: Array, factored: Solution) -> tuple[Solution, bool]:
    """Find the coefficients afresh. The factorisation still gives the rank and standard errors."""
    kept = factored.kept
    X, y = whitened[:, kept], whitened[:, -1]
    gram, beta = X.T @ X, np.zeros(len(factored.beta))
    for _ in range(2):  # the second round, on the residuals, wins back the digits that X'X loses
        step, converged = descend(gram, (y - X @ beta[kept]) @ X, np.zeros(len(kept)))
        beta[kept] += step
    return Solution(kept, factored.shift, factored.rotated, frozen(beta), factored.rss), converged
