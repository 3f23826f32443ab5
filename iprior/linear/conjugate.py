"""The conjugate Bayesian linear model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import gammaln

from iprior.arrays import Array, frozen
from iprior.errors import DataError, OptionError, suggest
from iprior.estimation.definite import cholesky_factor, numbers_of
from iprior.linear.solution import Solution, centred, solve
from iprior.linear.triangle import triangle


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalInverseGamma:
    """A prior for `bayes_lm`.

    Given sigma^2, the coefficients are N(mean, sigma^2 scale); and 1 / sigma^2 is gamma, with
    shape alpha / 2 and rate gamma / 2.

    Parameters
    ----------
    mean : float, sequence or mapping
        One for all coefficients, one each in their order, or some by name (the others are 0).
    scale : float, sequence, mapping or matrix
        Prior variances as multiples of sigma^2: one for all, one each in order or by name, or
        a positive definite matrix. A variance of ``inf`` is a flat prior.
    alpha, gamma : float
        The prior for sigma^2 is worth `alpha` observations with a sum of squares `gamma`. Zeros
        give the improper prior 1 / sigma^2.

    Examples
    --------
    >>> import iprior as ipr
    >>> prior = ipr.NormalInverseGamma(mean={"(Intercept)": 30}, scale=4, alpha=2, gamma=20)
    >>> fit = ipr.bayes_lm("mpg ~ wt", data=ipr.datasets.load("mtcars"), prior=prior)
    >>> float(fit.params["wt"].round(1))
    -5.1
    """

    mean: Any = 0.0
    scale: Any
    alpha: float = 0.0
    gamma: float = 0.0

    def __post_init__(self) -> None:
        for name in ("alpha", "gamma"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
                raise OptionError(f"{name}={value!r} is not allowed. Give a number, 0 or more.")
        for name in ("mean", "scale"):
            value = getattr(self, name)
            if isinstance(value, pd.DataFrame):
                value = value.copy()
            elif isinstance(value, Mapping | pd.Series):
                value = dict(value.items())
            else:
                value = numbers_of(value, name)
            object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False)
class Posterior:
    """beta | sigma^2 is N(m, sigma^2 M), and 1 / sigma^2 is gamma(df / 2, sum_of_squares / 2).

    `solution` holds m and M, as least squares on the `data` with the prior as further rows.
    `g` is the default prior's, or NaN.
    """

    data: Array
    solution: Solution
    df: float
    sum_of_squares: float
    log_marginal_likelihood: float
    g: float

    @property
    def variance(self) -> float:
        """The posterior mean of sigma^2."""
        return self.sum_of_squares / (self.df - 2)

    @cached_property
    def covariance(self) -> Array:
        return self.solution.covariance(np.sqrt(self.variance) * np.eye(self.solution.rank))

    @cached_property
    def residuals(self) -> Array:
        return frozen(self.solution.residuals(self.data))

    @cached_property
    def leverage(self) -> Array:
        return frozen(np.sum((self.data[:, :-1] @ self.solution.inverse) ** 2, axis=1))

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Return draws of X (beta - m), shape (n, count), and of sigma."""
        sigmas = np.sqrt(self.sum_of_squares / rng.chisquare(self.df, count))
        effects = sigmas * rng.standard_normal((self.solution.rank, count))
        return self.data[:, :-1] @ (self.solution.inverse @ effects), sigmas


def posterior(
    X: Array, y: Array, intercept: bool, names: tuple[str, ...], prior: NormalInverseGamma | None
) -> Posterior:
    """Update the prior, or the default prior for None, with the data."""
    data, shift = centred(X, y, intercept)
    T, n = triangle(data), len(y)
    if prior is None:
        return _default_posterior(data, solve(T, shift), intercept)
    rows, log_det = _prior_rows(prior, names)
    solution = solve(triangle(np.vstack([T, rows - rows[:, :1] * shift])), shift, tolerance=1e-13)
    n_flat = len(names) - len(rows)
    df = prior.alpha + n - n_flat
    if solution.rank < len(names) or df <= 2 or (solution.exact and not prior.gamma):
        raise DataError(
            "The posterior is improper or has no variance: the data do not determine all that the "
            "prior leaves flat. Give finite variances in `scale`, and a larger `alpha` and `gamma`."
        )
    log_det_ratio = log_det - np.log(solution.rotated.diagonal()).sum()
    evidence = np.nan
    if not n_flat and prior.alpha and prior.gamma:
        evidence = _evidence(n, prior.alpha, prior.gamma, solution.rss, log_det_ratio)
    return Posterior(frozen(data), solution, df, prior.gamma + solution.rss, evidence, np.nan)


def _default_posterior(data: Array, ols: Solution, intercept: bool) -> Posterior:
    """Zellner's prior around the mean of y, with g = max(n, F), and one row's worth on sigma.

    g = n is one row's worth of information. Under a strong signal that prior conflicts with the
    data and inflates sigma without limit; F, near the g that fits the data best, does not.
    """
    n, rank = len(data), ols.rank
    if n <= rank or ols.exact:
        raise DataError(
            "The model fits the rows exactly, which leaves the default prior without a scale. "
            "Use fewer terms, or give prior=ipr.NormalInverseGamma(...)."
        )
    variance, explained = ols.rss / (n - rank), float(ols.effects @ ols.effects)
    g = max(n, explained / max(rank - intercept, 1) / variance)
    shrinkage, rss = g / (1 + g), ols.rss + explained / (1 + g)
    rotated = ols.rotated / np.sqrt(shrinkage)
    rotated[:, -1] *= shrinkage
    solution = Solution(ols.kept, ols.shift, frozen(rotated), frozen(ols.beta * shrinkage), rss)
    evidence = _evidence(n, 1.0, variance, rss, -rank / 2 * np.log1p(g))
    return Posterior(frozen(data), solution, n + 1.0, variance + rss, evidence, float(g))


def _evidence(n: int, alpha: float, gamma: float, rss: float, log_det_ratio: float) -> float:
    """Return the log marginal likelihood; `log_det_ratio` is log sqrt(det M / det scale)."""
    return float(
        log_det_ratio
        + gammaln((alpha + n) / 2)
        - gammaln(alpha / 2)
        + (alpha * np.log(gamma) - (alpha + n) * np.log(gamma + rss) - n * np.log(np.pi)) / 2
    )


def _prior_rows(prior: NormalInverseGamma, names: tuple[str, ...]) -> tuple[Array, float]:
    """Return the prior as rows of [X y], and the log determinant of their X part."""
    p = len(names)
    mean = _by_coefficient("mean", prior.mean, names, default=0.0)
    if not np.all(np.isfinite(mean)):
        raise OptionError("The prior's `mean` must be finite numbers.")
    rows, scale = np.column_stack([np.eye(p), mean]), prior.scale
    if np.ndim(scale) == 2:
        if isinstance(scale, pd.DataFrame) and set(scale.index) == set(scale) == set(names):
            scale = scale.loc[list(names), list(names)]
        if scale.shape != (p, p):
            raise OptionError(f"The prior's `scale` must be {p} x {p}, for {', '.join(names)}.")
        factor = cholesky_factor(numbers_of(scale, "scale"), "The prior's `scale`", np.arange(p))
        return linalg.solve_triangular(factor, rows, lower=True), -np.log(factor.diagonal()).sum()
    variances = _by_coefficient("scale", scale, names, default=np.nan)
    if not np.all(variances > 0):
        raise OptionError(
            "The prior's `scale` needs a positive variance for every coefficient, and has none "
            f"for {names[np.argmin(variances > 0)]!r}. Use inf for a flat prior."
        )
    proper = np.isfinite(variances)
    return rows[proper] / np.sqrt(variances[proper, None]), -np.log(variances[proper]).sum() / 2


def _by_coefficient(argument: str, value: Any, names: tuple[str, ...], default: float) -> Array:
    if isinstance(value, dict):
        for name in value:
            if name not in names:
                raise OptionError(
                    f"The prior's `{argument}` names {name!r}, which is not a coefficient."
                    f"{suggest(name, names)} The coefficients are {', '.join(names)}."
                )
        value = numbers_of([value.get(name, default) for name in names], argument)
    if value.shape not in ((), (len(names),)):
        raise OptionError(
            f"The prior's `{argument}` has shape {value.shape}. Give one number, or one for each "
            f"of {', '.join(names)}."
        )
    return np.broadcast_to(value, len(names))
