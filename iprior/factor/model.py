"""x_ij = mu_j + L_j f_i + e_ij, with f_i ~ N(0, 1) and e_ij ~ N(0, theta_j)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from iprior.arrays import Array, frozen
from iprior.errors import DataError
from iprior.estimation.kernel_tests import RatioTest
from iprior.factor.likelihood import half_deviance, implied_covariance, information
from iprior.factor.search import maximise

_SINGULAR = 1e-10  # the least eigenvalue, at unit diagonal, of a matrix that counts as invertible


def _rescaled(matrix: Array, scale: Array) -> Array:
    return matrix / np.outer(scale, scale)


def _is_invertible(matrix: Array) -> bool:
    root = np.sqrt(matrix.diagonal())
    return bool(root.all() and np.linalg.eigvalsh(_rescaled(matrix, root))[0] > _SINGULAR)


@dataclass(frozen=True, eq=False)
class Moments:
    """All that the likelihood needs of the data. `covariance` has divisor `nobs`."""

    names: tuple[str, ...]
    nobs: int
    means: Array
    covariance: Array

    @classmethod
    def of(cls, names: tuple[str, ...], values: Array) -> "Moments":
        means = values.mean(axis=0)
        centred = values - means
        return cls(names, len(values), frozen(means), frozen(centred.T @ centred / len(values)))

    def loglik(self, means: Array, covariance: Array) -> float:
        scale, gap = np.sqrt(covariance.diagonal()), self.means - means
        scatter = _rescaled(self.covariance + np.outer(gap, gap), scale)
        deviance = half_deviance(_rescaled(covariance, scale), scatter)
        return -self.nobs * float(deviance + np.log(np.sqrt(2 * np.pi) * scale).sum())


@dataclass(frozen=True, eq=False)
class OneFactor:
    """Estimates by maximum likelihood, each of shape (p,).

    In the `restricted` form the indicators share one mean, one loading and one unique variance.
    """

    moments: Moments
    means: Array
    loadings: Array
    variances: Array
    restricted: bool
    converged: bool

    @property
    def n_params(self) -> int:
        return 3 if self.restricted else 3 * len(self.means)

    @property
    def estimates(self) -> Array:
        """The means, the loadings, then the unique variances, shape (n_params,)."""
        every = np.concatenate([self.means, self.loadings, self.variances])
        return every[:: len(self.means)] if self.restricted else every

    @property
    def heywood(self) -> tuple[str, ...]:
        """The indicators whose unique variance would be negative, and is held at zero."""
        return tuple(self.moments.names[j] for j in np.flatnonzero(self.variances == 0))

    @cached_property
    def loglik(self) -> float:
        return self.moments.loglik(self.means, implied_covariance(self.loadings, self.variances))

    @cached_property
    def _scale(self) -> Array:
        """Each indicator's standard deviation under the model."""
        return np.sqrt(self.loadings**2 + self.variances)

    @property
    def standardised_loadings(self) -> Array:
        """Each indicator's correlation with the factor."""
        return self.loadings / self._scale

    @cached_property
    def _precision(self) -> Array:
        """Of the standardised indicators."""
        correlation = _rescaled(implied_covariance(self.loadings, self.variances), self._scale)
        return np.linalg.inv(correlation)

    @cached_property
    def covariance(self) -> Array:
        """Of `estimates`, from the expected information. NaN on a bound, or if not identified."""
        p, scale = len(self.means), self._scale
        spread = information(self.standardised_loadings, self.variances / scale**2)
        total = self.moments.nobs * block_diag(self._precision, spread)
        units = np.concatenate([scale, scale, scale**2])
        free = np.concatenate([np.ones(p), np.full(p, self.loadings.any()), self.variances]) != 0
        if self.restricted:
            total, units, free = total.reshape(3, p, 3, p).sum(axis=(1, 3)), units[::p], free[::p]
        covariance, inside = np.full_like(total, np.nan), np.ix_(free, free)
        if _is_invertible(total[inside]):
            covariance[inside] = np.linalg.inv(total[inside])
        return frozen(covariance * np.outer(units, units))

    @property
    def identified(self) -> bool:
        return not np.isnan(self.covariance).all()

    @cached_property
    def fit_test(self) -> RatioTest:
        """Against any means and any covariance matrix; NaN if the data's matrix is singular."""
        data, p = self.moments, len(self.means)
        best = (
            data.loglik(data.means, data.covariance) if _is_invertible(data.covariance) else np.nan
        )
        return RatioTest.of(best - self.loglik, p * (p + 3) // 2 - self.n_params)

    @cached_property
    def restricted_test(self) -> RatioTest | None:
        """Of the restricted form against this one."""
        if self.restricted:
            return None
        return RatioTest.of(self.loglik - fit_restricted(self.moments).loglik, self.n_params - 3)

    @property
    def reliability(self) -> float:
        """The squared correlation of the scores with the factor."""
        loadings = self.standardised_loadings
        return 1.0 if self.heywood else float(loadings @ self._precision @ loadings)

    def scores(self, values: Array) -> tuple[Array, float]:
        """Return each row's posterior mean of the factor, and the SD that all rows share."""
        weights = self._precision @ self.standardised_loadings / self._scale
        return (values - self.means) @ weights, max(1 - self.reliability, 0.0) ** 0.5


def fit_full(moments: Moments) -> OneFactor:
    """Fit free means, loadings and variances. The first loading that is not zero is positive."""
    if not _is_invertible(moments.covariance):
        raise DataError(
            f"The {len(moments.names)} indicators are linearly dependent in these {moments.nobs} "
            "rows, so the likelihood has no maximum. Leave out any that repeats or sums others, "
            "and use more rows than indicators."
        )
    scale = np.sqrt(moments.covariance.diagonal())
    correlation = _rescaled(moments.covariance, scale)
    np.fill_diagonal(correlation, 1.0)
    best = maximise(correlation)
    sign = np.copysign(1.0, best.loadings[np.argmax(np.abs(best.loadings) > 1e-8)])
    loadings, variances = frozen(sign * best.loadings * scale), frozen(best.variances * scale**2)
    return OneFactor(moments, moments.means, loadings, variances, False, best.converged)


def fit_restricted(moments: Moments) -> OneFactor:
    """Fit compound symmetry in closed form; a negative common variance is held at zero."""
    p, mean = len(moments.names), moments.means.mean()
    scatter = moments.covariance + np.outer(moments.means - mean, moments.means - mean)
    total = scatter.trace() / p
    common = max((scatter.sum() / p - total) / (p - 1), 0.0)
    if total - common <= _SINGULAR * total:
        raise DataError(
            "The indicators are equal within every row, so the likelihood has no maximum. "
            "Use columns that measure the factor with error."
        )
    means, loadings, variances = (
        frozen(np.full(p, v)) for v in (mean, common**0.5, total - common)
    )
    return OneFactor(moments, means, loadings, variances, True, True)
