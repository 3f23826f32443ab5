"""What every fit with a numeric response and normal errors has."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import OptionError, check_choice
from iprior.estimation.error_model import ErrorEstimates, given_weights
from iprior.formula import Rows, Source
from iprior.linear.least_squares import LEVERAGE_ONE, gaussian_loglik
from iprior.models.arguments import check_level, check_options, generator
from iprior.models.formula_fit import FormulaFit, Loss, with_gaps


@dataclass(frozen=True, eq=False, repr=False)
class Fit(FormulaFit):
    """A regression fit: response = offset + fitted function + normal errors.

    A subclass gives `title`, `loglik`, `n_params`, `edf`, `converged`, `sigma`, `summary()`,
    `_names`, `_estimates`, `_covariance`, `_residuals`, `_leverage`, `_mean()` and `_moments()`.
    It may replace `tic`, the hooks of `FormulaFit`, `_loo_errors`, `_errors` and `_draw()`.
    No hook deals with the offset.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
    >>> round(fit.rmse, 2), round(fit.loo_rmse, 2)
    (2.95, 3.2)
    """

    @property
    @abstractmethod
    def sigma(self) -> float:
        """The standard deviation of the error in a row of weight 1."""

    @property
    @abstractmethod
    def _residuals(self) -> Array:
        """The response less the offset and the fitted function, shape (n,)."""

    @property
    @abstractmethod
    def _leverage(self) -> Array:
        """The derivative of each fitted value by its own response, shape (n,)."""

    @abstractmethod
    def _mean(self, rows: Rows, **options: Any) -> Array:
        """Return the fitted function at the complete `rows`, of which there is at least one."""

    @abstractmethod
    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        """Return `_mean` and its standard error."""

    @property
    def _loo_errors(self) -> Array:
        """Each row's error when the others predict it; NaN if they cannot."""
        left = 1 - self._leverage
        return self._residuals / np.where(left < LEVERAGE_ONE, np.nan, left)

    @property
    def _errors(self) -> ErrorEstimates | None:
        """The weights and error structure as estimated; None when there are neither."""
        return None

    def _draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array | float]:
        """Return functions at the rows used, shape (n, count or 1), and their sigmas."""
        return (self._target - self._residuals)[:, None], self.sigma

    @property
    def _target(self) -> Array:
        """The response less the offset."""
        return self.frame.y if self.frame.offset is None else self.frame.y - self.frame.offset

    @property
    def fitted(self) -> pd.Series:
        """The fitted value of each row used."""
        return self._by_row(self.frame.y - self._residuals, "fitted")

    @property
    def residuals(self) -> pd.Series:
        """The response less `fitted`."""
        return self._by_row(self._residuals, "residual")

    @property
    def whitened_residuals(self) -> pd.Series:
        """Residuals with weights and correlation taken out, so that their SD is near `sigma`."""
        return self._by_row(self._whitened * self._error_scale, "whitened_residual")

    @property
    def leverage(self) -> pd.Series:
        """How much each row's response moves its own fitted value."""
        return self._by_row(self._leverage, "leverage")

    @property
    def error_params(self) -> pd.DataFrame:
        """The estimated parameters of `errors`, with standard errors and 95% limits."""
        names, values = ([], np.empty((0, 4))) if self._errors is None else self._errors.table()
        return pd.DataFrame(values, names, ["estimate", "std_error", "lower", "upper"], copy=True)

    @cached_property
    def rmse(self) -> float:
        """The root mean square of `residuals`."""
        return Loss(self._residuals**2, root=True).score()

    @cached_property
    def loo_rmse(self) -> float:
        """The RMSE of predicting each row from the others; NaN if one cannot be predicted."""
        return Loss(self._loo_errors**2, root=True).score()

    @cached_property
    def caic(self) -> float:
        """The conditional AIC: the likelihood given the fitted function, on ``edf + 1``."""
        if np.isnan(self.loglik):
            return np.nan
        loglik = gaussian_loglik(float(self._whitened @ self._whitened), self.nobs)
        error_params = 0 if self._errors is None else self._errors.n_params
        return float(-2 * loglik + 2 * (self.edf + 1 + error_params))

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        weights: Any = None,
        **options: Any,
    ) -> Any:
        """Predict the response for each row of `new`, in its order and with its index.

        Parameters
        ----------
        new : data frame or dict, optional
            By default, the rows used. A row with a missing value gets NaN.
        interval : "confidence" or "prediction", optional
            For the mean response, or for one new observation.
        level : float
            The interval's coverage.
        weights : str or array, optional
            The new rows' error precisions relative to ``sigma ** 2``, for a prediction interval.
        **options
            An I-prior fit takes `exclude` and `allow_new_levels`.

        Returns
        -------
        Series, or with an `interval` a DataFrame of `fit`, `se`, `lower` and `upper`
            `se` belongs to the interval: for a prediction it includes the new error.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
        >>> fit.predict({"wt": [2.5, None]}, interval="prediction").round(2)
             fit   se  lower  upper
        0  23.92  3.12  17.55  30.29
        1    NaN   NaN    NaN    NaN
        """
        source, rows = self._rows_to_predict(new, interval, level, weights, options)
        if interval is None:
            return self._predictions(rows, **options)
        mean = se = np.empty(0)
        if rows.complete.any():
            mean, se = self._moments(rows, **options)
            mean = _plus_offset(mean, rows)
            if interval == "prediction":
                noise = self.sigma * np.sqrt(self._error_variance(source, rows, weights))
                se = np.hypot(se, noise)
        reach = self._quantile(level) * se
        return with_gaps(
            rows, {"fit": mean, "se": se, "lower": mean - reach, "upper": mean + reach}
        )

    def augment(self) -> pd.DataFrame:
        """Return the rows and columns used, with what the fit says of each row.

        The added names start with a dot, so that they stand apart from the data's.

        Examples
        --------
        >>> import iprior as ipr
        >>> list(ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).augment())
        ['mpg', 'wt', '.fitted', '.residual', '.whitened_residual', '.leverage', '.loo_residual']
        """
        loo = self._by_row(self._loo_errors, "loo_residual")
        added = (self.fitted, self.residuals, self.whitened_residuals, self.leverage, loo)
        return self._augmented(added)

    def simulate(self, n: int = 1, seed: Any = None) -> pd.DataFrame:
        """Return `n` new sets of responses for the rows used, one in each column.

        Errors have the fitted weights and correlation. A model with a posterior draws its function
        from it afresh for each column.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).simulate(3, seed=1).shape
        (32, 3)
        """
        names, rng = self._simulation_names(n), generator(seed)
        functions, sigma = self._draw(rng, n)
        noise = rng.standard_normal((n, self.nobs)).T
        if self._errors is not None:
            noise = self._errors.whitening.colour(noise)
        values = _plus_offset(functions.T, self.frame.rows).T + noise * (sigma / self._error_scale)
        return pd.DataFrame(values, self.frame.index.copy(), names, copy=False)

    @cached_property
    def _whitened(self) -> Array:
        """The residuals after a whitening of determinant 1, which leaves likelihoods alone."""
        errors = self._errors
        return self._residuals if errors is None else errors.whitening.apply(self._residuals)

    @property
    def _error_scale(self) -> float:
        return 1.0 if self._errors is None else float(np.exp(self._errors.whitening.log_scale))

    def _rows_to_predict(
        self, new: Any, interval: str | None, level: float, weights: Any, options: dict[str, Any]
    ) -> tuple[Source | None, Rows]:
        """Check the arguments of `predict`, and evaluate the formula on `new`."""
        check_options(options, ("new", "interval", "level", "weights", *self._predict_options))
        check_level(level)
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if weights is not None and interval != "prediction":
            raise OptionError("`weights` only changes interval='prediction'. Leave it out.")
        source = None if new is None else Source.of(new)
        rows = self.frame.rows if source is None else self._encode(source, **options)
        if source is None and isinstance(weights, str):  # the model may not use that column
            source = self.spec.source.take(self.frame.positions)
        return source, rows

    def _error_variance(self, new: Source | None, rows: Rows, weights: Any) -> Array | float:
        """Return the complete `rows`' error variances over sigma squared."""
        if self._errors is not None:
            return self._errors.relative_variance(new, rows, weights)
        return 1.0 if weights is None else 1 / given_weights(weights, new, rows)

    def _predicted(self, rows: Rows, **options: Any) -> Array:
        if not rows.complete.any():
            return np.empty(0)
        return _plus_offset(self._mean(rows, **options), rows)

    def _predictions(self, rows: Rows, **options: Any) -> pd.Series:
        return with_gaps(rows, {"fit": self._predicted(rows, **options)})["fit"]

    def _accuracy(self) -> dict[str, float]:
        return {"sigma": self.sigma, "rmse": self.rmse, "loo_rmse": self.loo_rmse}

    def _losses(self, rows: Rows, **options: Any) -> dict[str, Loss]:
        errors = rows.response.values[:, 0] - self._predicted(rows, **options)
        return {"rmse": Loss(errors**2, root=True), "mae": Loss(np.abs(errors))}


def _plus_offset(values: Array, rows: Rows) -> Array:
    return values if rows.offset is None else values + rows.offset
