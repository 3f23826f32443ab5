"""`bayes_lm`: the linear model with its conjugate prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.errors import OptionError
from iprior.formula import Rows
from iprior.linear.conjugate import NormalInverseGamma, Posterior, posterior
from iprior.linear.least_squares import gaussian_loglik
from iprior.models.design_fit import SolvedFit, model_arrays
from iprior.models.specification import Specification, specify
from iprior.report.bayes_linear_summary import bayes_linear_summary
from iprior.report.blocks import rmse_line
from iprior.report.table import Report


@dataclass(frozen=True, eq=False, repr=False)
class BayesLinearFit(SolvedFit):
    """A posterior: `params` are its means, `std_errors` its SDs, and intervals are credible ones.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.bayes_lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).confint().round(1)
                 lower  upper
    (Intercept)   33.4   40.8
    wt            -6.4   -4.2
    """

    record: Posterior

    @property
    def title(self) -> str:
        return "Bayesian linear model"

    @property
    def log_marginal_likelihood(self) -> float:
        """The log density of the response under the prior; NaN if the prior is improper."""
        return self.record.log_marginal_likelihood

    @property
    def loglik(self) -> float:
        """The log-likelihood given the fitted values; see also `log_marginal_likelihood`."""
        return gaussian_loglik(float(self._residuals @ self._residuals), self.nobs)

    @property
    def n_params(self) -> float:
        return self.edf + 1

    @property
    def edf(self) -> float:
        return float(self._leverage.sum())

    @property
    def converged(self) -> bool:
        return True

    @property
    def sigma(self) -> float:
        """The square root of the posterior mean of the error variance."""
        return float(np.sqrt(self.record.variance))

    def summary(self) -> Report:
        return bayes_linear_summary(
            self.record,
            self._heading,
            self._names,
            self.confint().to_numpy(),
            self.frame.n_dropped,
            rmse_line(self.rmse, self.loo_rmse),
        )

    @property
    def _estimates(self) -> Array:
        return self.record.solution.coefficients

    @property
    def _covariance(self) -> Array:
        return self.record.covariance

    @property
    def _df(self) -> float:
        return self.record.df

    @property
    def _residuals(self) -> Array:
        return self.record.residuals

    @property
    def _leverage(self) -> Array:
        return self.record.leverage

    def _quantile(self, level: float) -> float:
        """In standard deviations, which exceed a t distribution's scale."""
        return super()._quantile(level) * (1 - 2 / self._df) ** 0.5

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        solution = self.record.solution
        X = self._estimable_matrix(rows)
        return solution.combine(X), self.sigma * np.linalg.norm(solution.coordinates(X), axis=1)

    def _draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        departures, sigmas = self.record.draw(rng, count)
        return (self._target - self._residuals)[:, None] + departures, sigmas


def _estimate(spec: Specification[Any]) -> BayesLinearFit:
    prior = spec.options["prior"]
    if prior is not None and not isinstance(prior, NormalInverseGamma):
        raise OptionError(
            f"prior={prior!r:.60} is not a prior. Give ipr.NormalInverseGamma(...), or None."
        )
    frame, design, X, y = model_arrays(spec, {})
    record = posterior(X, y, frame.formula.intercept, design.names, prior)
    return BayesLinearFit(spec, frame, design, record)


def bayes_lm(
    formula: Any,
    data: Any,
    *,
    prior: NormalInverseGamma | None = None,
    missing: str = "drop",
    **unknown: Any,
) -> BayesLinearFit:
    """Find the exact posterior of a linear model under a normal-inverse-gamma prior.

    Parameters
    ----------
    formula, data, missing
        As for `lm`.
    prior : NormalInverseGamma, optional
        The default does not depend on units. It is Zellner's, ``scale = g inv(X'X)``, around the
        response's mean, with g the larger of n and the F statistic. For sigma it is worth one
        observation at the least squares estimate.

    Examples
    --------
    >>> import iprior as ipr
    >>> cars = ipr.datasets.load("mtcars")
    >>> fits = [ipr.bayes_lm(formula, data=cars) for formula in ("mpg ~ wt", "mpg ~ wt + hp")]
    >>> fits[0].log_marginal_likelihood < fits[1].log_marginal_likelihood
    True
    """
    spec = specify(_estimate, formula, data, prior=prior, missing=missing)
    return spec.with_options(**unknown).fit()
