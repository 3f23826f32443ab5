"""`ridge`, `lasso` and `bridge`: least squares with a penalty on standardised coefficients."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import ConvergenceWarning, FormulaError, OptionError, warn
from iprior.estimation.definite import numbers_of
from iprior.formula import Design, ModelFrame, Rows
from iprior.linear.bridge import fit_bridge
from iprior.linear.lasso import fit_lasso
from iprior.linear.least_squares import gaussian_loglik
from iprior.linear.ridge import Ridge, fit_ridge
from iprior.linear.standardised import Penalised, Standardised, standardise
from iprior.models.arguments import check_count
from iprior.models.design_fit import DesignFit, model_arrays
from iprior.models.specification import Specification, specify
from iprior.report.penalised_summary import penalised_summary
from iprior.report.table import Report

LARGEST_Q = 10


@dataclass(frozen=True, eq=False, repr=False)
class PenalisedFit(DesignFit):
    """A minimiser of ``RSS + penalty * sum(abs(b) ** q)``, for b on standardised columns.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lasso("mpg ~ wt + hp", data=ipr.datasets.load("mtcars"), penalty=[10, 300])
    >>> fit.penalty
    10.0
    >>> fit.path.round(2)
             (Intercept)    wt    hp
    penalty
    300.0          21.63 -0.48  0.00
    10.0           36.71 -3.78 -0.03
    """

    record: Penalised
    _title: str

    @property
    def title(self) -> str:
        return self._title

    @property
    def penalty(self) -> float:
        """The multiplier of ``sum(abs(b) ** q)``, as given or as tuned."""
        return self.record.penalty

    @property
    def bound(self) -> float:
        """The t for which least squares subject to ``sum(abs(b) ** q) <= t`` is this fit."""
        return self.record.bound

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients in the data's units, a row for each penalty from the largest down."""
        values = self.record.problem.coefficients(self._path)
        return pd.DataFrame(values, self._penalties, list(self._names))

    @property
    def standardised_path(self) -> pd.DataFrame:
        """`path` for the standardised columns, on which the penalty acts."""
        names = [self._names[j] for j in self.record.problem.columns]
        return pd.DataFrame(self._path, self._penalties, names, copy=True)

    @property
    def tuning(self) -> pd.Series | None:
        """The cross-validated RMSE at each penalty; None when one penalty was given."""
        if self.record.tuning is None:
            return None
        return pd.Series(np.sqrt(self.record.tuning.errors), self._penalties, name="rmse")

    @property
    def loglik(self) -> float:
        """The log-likelihood given the fitted values; NaN if they interpolate the data."""
        return np.nan if self.record.interpolates else gaussian_loglik(self.record.rss, self.nobs)

    @property
    def n_params(self) -> float:
        return self.edf + 1

    @property
    def edf(self) -> float:
        return self.record.edf

    @property
    def converged(self) -> bool:
        return self.record.converged

    @property
    def sigma(self) -> float:
        left = self.nobs - self.edf
        return float(np.sqrt(self.record.rss / left)) if left > 0 else np.nan

    def summary(self) -> Report:
        return penalised_summary(
            self.record,
            self._heading,
            self._names,
            self._std_errors,
            self.sigma,
            self.frame.n_dropped,
        )

    @cached_property
    def _path(self) -> Array:
        return self.record.path()

    @property
    def _penalties(self) -> pd.Index:
        return pd.Index(self.record.penalties, name="penalty", copy=True)

    @property
    def _estimates(self) -> Array:
        return self.record.problem.coefficients(self.record.b)

    @property
    def _covariance(self) -> Array:
        return np.broadcast_to(np.nan, (len(self._names),) * 2)

    @property
    def _residuals(self) -> Array:
        return self.record.residuals

    @cached_property
    def _leverage(self) -> Array:
        return self.record.leverage()

    @cached_property
    def _loo_errors(self) -> Array:
        return self.record.loo_errors()

    def _mean(self, rows: Rows, **options: Any) -> Array:
        problem = self.record.problem
        return problem.y_mean + problem.encode(self.design.matrix(rows)) @ self.record.b

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        mean = self._mean(rows)
        return mean, np.full(len(mean), np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class RidgeFit(PenalisedFit):
    """A ridge fit. Its standard errors and intervals are Bayesian, under the penalty's prior.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.ridge("mpg ~ wt + hp", data=ipr.datasets.load("mtcars"), penalty=10)
    >>> fit.shrinkage.round(2).tolist(), round(fit.edf, 2)
    ([0.84, 0.52], 2.36)
    """

    record: Ridge

    @property
    def shrinkage(self) -> pd.Series:
        """``d ** 2 / (d ** 2 + penalty)`` for each singular value d of the standardised columns."""
        index = pd.RangeIndex(1, len(self.record.shrinkage) + 1, name="component")
        return pd.Series(self.record.shrinkage, index, name="shrinkage", copy=True)

    @property
    def _covariance(self) -> Array:
        root = self.sigma * self.record.posterior_root(np.eye(len(self._names)))
        return root @ root.T

    @property
    def _std_errors(self) -> Array:
        return self.sigma * np.sqrt(self.record.posterior_variances())

    @property
    def _df(self) -> float:
        return self.record.df_residual

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        root = self.record.posterior_root(self.design.matrix(rows))
        return self._mean(rows), self.sigma * np.linalg.norm(root, axis=1)


def _prepare(spec: Specification[Any]) -> tuple[ModelFrame, Design, Standardised, Any]:
    """Return the standardised problem, and the penalty: a float, a falling array or None."""
    penalty = _checked_penalty(spec.options["penalty"])
    frame, design, X, y = model_arrays(spec, {})
    problem = standardise(X, y, frame.formula.intercept)
    n, p = problem.Z.shape
    if not p:
        raise FormulaError(
            "No column of the model varies, so there is nothing to penalise. Use lm."
        )
    if isinstance(penalty, float) and not penalty and not problem.has_full_rank():
        raise OptionError(
            "penalty=0 has no unique solution, since some columns determine others. "
            "Give a positive penalty, or use lm, which drops aliased columns."
        )
    if "folds" in spec.options:
        folds = spec.options["folds"]
        check_count("folds", folds, least=2)
        check_count("seed", spec.options["seed"], least=0)
        if folds > n and not isinstance(penalty, float):
            raise OptionError(f"folds={folds} is more than the {n} rows. Give fewer, or a penalty.")
    return frame, design, problem, penalty


def _checked_penalty(penalty: Any) -> float | Array | None:
    if penalty is None:
        return None
    values = numbers_of(penalty, "penalty")
    if np.isfinite(values).all() and not isinstance(penalty, bool | str):
        if values.ndim == 0 and values >= 0:
            return float(values)
        if values.ndim == 1 and len(values) and values.min() > 0:
            return np.unique(values)[::-1]
    raise OptionError(
        f"penalty={penalty!r:.60} is not allowed. Give a number, 0 or more; a sequence of "
        "positive numbers to choose from; or None."
    )


def _checked(record: Penalised) -> Penalised:
    if not record.converged:
        warn("The descent did not converge. Give a larger penalty.", ConvergenceWarning)
    return record


def _estimate_ridge(spec: Specification[Any]) -> RidgeFit:
    frame, design, problem, penalty = _prepare(spec)
    return RidgeFit(spec, frame, design, fit_ridge(problem, penalty), "Ridge regression")


def _estimate_lasso(spec: Specification[Any]) -> PenalisedFit:
    frame, design, problem, penalty = _prepare(spec)
    record = fit_lasso(problem, penalty, spec.options["folds"], spec.options["seed"])
    return PenalisedFit(spec, frame, design, _checked(record), "Lasso regression")


def _estimate_bridge(spec: Specification[Any]) -> PenalisedFit:
    q = spec.options["q"]
    if not (isinstance(q, Real) and 0 < float(q) <= LARGEST_Q):
        raise OptionError(f"q={q!r} is not allowed. Give a number above 0 and at most {LARGEST_Q}.")
    frame, design, problem, penalty = _prepare(spec)
    record = fit_bridge(problem, float(q), penalty, spec.options["folds"], spec.options["seed"])
    return PenalisedFit(spec, frame, design, _checked(record), "Bridge regression")


def ridge(
    formula: Any, data: Any, *, penalty: Any = None, missing: str = "drop", **unknown: Any
) -> RidgeFit:
    """Minimise ``RSS + penalty * sum(b ** 2)``, for b on standardised columns.

    The intercept is not penalised, and `params` is in the data's units. One singular value
    decomposition, O(n p min(n, p)), serves every penalty.

    Parameters
    ----------
    formula, data, missing
        As for `lm`.
    penalty : float or sequence, optional
        A penalty, or several to choose from by exact leave-one-out error. By default, the best.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.ridge("mpg ~ .", data=ipr.datasets.load("mtcars"))
    >>> round(fit.penalty), round(fit.loo_rmse, 2)
    (13, 2.69)
    """
    spec = specify(_estimate_ridge, formula, data, penalty=penalty, missing=missing)
    return spec.with_options(**unknown).fit()


def lasso(
    formula: Any,
    data: Any,
    *,
    penalty: Any = None,
    folds: int = 5,
    seed: int = 0,
    missing: str = "drop",
    **unknown: Any,
) -> PenalisedFit:
    """Minimise ``RSS + penalty * sum(abs(b))``, for b on standardised columns.

    Some coefficients are exactly zero. Standard errors are NaN. It needs scikit-learn.

    Parameters
    ----------
    formula, data, missing
        As for `lm`.
    penalty : float or sequence, optional
        A penalty, or several to choose from by cross-validation. By default, the best of a grid.
    folds, seed : int
        The number of folds, and the seed that assigns rows to them.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lasso("mpg ~ .", data=ipr.datasets.load("mtcars"), penalty=100)
    >>> list(fit.params.index[fit.params != 0])
    ['(Intercept)', 'cyl', 'hp', 'wt']
    """
    options = {"penalty": penalty, "folds": folds, "seed": seed, "missing": missing}
    return specify(_estimate_lasso, formula, data, **options).with_options(**unknown).fit()


def bridge(
    formula: Any,
    data: Any,
    *,
    q: float | None = None,
    penalty: Any = None,
    folds: int = 5,
    seed: int = 0,
    missing: str = "drop",
    **unknown: Any,
) -> PenalisedFit:
    """Minimise ``RSS + penalty * sum(abs(b) ** q)`` by coordinate descent, for up to 500 columns.

    Parameters
    ----------
    formula, data, penalty, folds, seed, missing
        As for `lasso`.
    q : float
        Required: above 0 and at most 10. Up to 1, some coefficients are exactly zero. Below 1 the
        objective is not convex, and the fit is a local minimum.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.bridge("mpg ~ .", data=ipr.datasets.load("mtcars"), q=0.5, penalty=100)
    >>> list(fit.params.index[fit.params != 0])
    ['(Intercept)', 'wt']
    """
    options = {"q": q, "penalty": penalty, "folds": folds, "seed": seed, "missing": missing}
    return specify(_estimate_bridge, formula, data, **options).with_options(**unknown).fit()
