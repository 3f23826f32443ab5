"""What every fit has: named estimates, their uncertainty and a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from iprior.arrays import Array
from iprior.models.arguments import check_level
from iprior.models.versioned import Versioned
from iprior.report.table import Report


class Estimated(Versioned, ABC):
    """A fit never changes, and each Series or DataFrame that it gives is a copy.

    A subclass gives the abstract members, and may replace `_std_errors`, `_df` and
    `_has_wald_tests`. Hooks return plain arrays, and cache whatever is costly.
    """

    # Whether an estimate over its standard error is a valid test.
    _has_wald_tests: ClassVar[bool] = False

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used."""

    @property
    @abstractmethod
    def loglik(self) -> float:
        """The log-likelihood at the estimates."""

    @property
    @abstractmethod
    def n_params(self) -> float:
        """The number of estimated parameters, the intercept and any error variance included."""

    @property
    @abstractmethod
    def converged(self) -> bool:
        """Whether every iteration met its tolerance."""

    @abstractmethod
    def summary(self) -> Report:
        """Return the estimates and the quality of the fit, to print, render or save."""

    @property
    @abstractmethod
    def _names(self) -> Sequence[str]:
        """The p parameters' names."""

    @property
    @abstractmethod
    def _estimates(self) -> Array:
        """Shape (p,)."""

    @property
    @abstractmethod
    def _covariance(self) -> Array:
        """Shape (p, p); NaN where it has no meaning."""

    @property
    def _std_errors(self) -> Array:
        return np.sqrt(self._covariance.diagonal())

    @property
    def _df(self) -> float:
        """The degrees of freedom of the t distribution behind intervals; infinite for normal."""
        return np.inf

    @property
    def params(self) -> pd.Series:
        """The estimates, by name."""
        return pd.Series(self._estimates, list(self._names), name="estimate", copy=True)

    @property
    def std_errors(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(self._std_errors, list(self._names), name="std_error", copy=True)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of `params`."""
        return pd.DataFrame(self._covariance, list(self._names), list(self._names), copy=True)

    @property
    def aic(self) -> float:
        """Akaike's criterion, ``-2 loglik + 2 n_params``."""
        return float(-2 * self.loglik + 2 * self.n_params)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, ``-2 loglik + log(nobs) n_params``."""
        return float(-2 * self.loglik + np.log(self.nobs) * self.n_params)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Return the `lower` and `upper` limits of an interval for each of `params`.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).confint(0.9).round(2)
                     lower  upper
        (Intercept)  34.10  40.47
        wt           -6.29  -4.40
        """
        reach = self._quantile(level) * self._std_errors
        limits = {"lower": self._estimates - reach, "upper": self._estimates + reach}
        return pd.DataFrame(limits, list(self._names))

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per parameter. A test that would not be valid is NaN.

        Examples
        --------
        >>> import iprior as ipr
        >>> list(ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).tidy())
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'lower', 'upper']
        """
        limits = self.confint(level)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = self._estimates / (self._std_errors if self._has_wald_tests else np.nan)
        return pd.DataFrame(
            {
                "term": list(self._names),
                "estimate": self._estimates,
                "std_error": self._std_errors,
                "statistic": statistic,
                "p_value": 2 * stdtr(self._df, -np.abs(statistic)),
                "lower": limits["lower"].to_numpy(),
                "upper": limits["upper"].to_numpy(),
            }
        )

    def _quantile(self, level: float) -> float:
        """Return the half-width of an interval, in standard errors."""
        check_level(level)
        return float(-stdtrit(self._df, (1 - level) / 2))
