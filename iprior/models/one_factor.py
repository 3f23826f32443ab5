"""`factor_model`: one unobserved factor behind several indicators."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import (
    ConvergenceWarning,
    DataError,
    OptionError,
    TooLargeError,
    check_choice,
    warn,
)
from iprior.estimation.kernel_tests import RatioTest
from iprior.factor.model import Moments, OneFactor, fit_full, fit_restricted
from iprior.formula import Rows, Source
from iprior.formula.columns import read_column
from iprior.models.arguments import check_options
from iprior.models.estimated import Estimated
from iprior.models.formula_fit import with_gaps
from iprior.report.factor_summary import cautions, factor_report
from iprior.report.table import Report

MAX_INDICATORS = 500
_PARAMETERS = ("mean", "loading", "variance")


@dataclass(frozen=True, eq=False, repr=False)
class FactorFit(Estimated):
    """A fitted one-factor model; see `factor_model`.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.factor_model(ipr.datasets.load("holzinger"), ["x4", "x5", "x6"])
    <One-factor model: 3 indicators, 301 observations>
    """

    _source: Source
    _missing: str
    _model: OneFactor

    @property
    def nobs(self) -> int:
        return self._model.moments.nobs

    @property
    def loglik(self) -> float:
        return self._model.loglik

    @property
    def n_params(self) -> int:
        return self._model.n_params

    @property
    def converged(self) -> bool:
        return self._model.converged

    @property
    def means(self) -> pd.Series:
        """Each indicator's mean."""
        return self._by_indicator(self._model.means, "mean")

    @property
    def loadings(self) -> pd.Series:
        """Each indicator's slope on the factor, whose variance is 1."""
        return self._by_indicator(self._model.loadings, "loading")

    @property
    def standardised_loadings(self) -> pd.Series:
        """Each indicator's correlation with the factor."""
        return self._by_indicator(self._model.standardised_loadings, "standardised_loading")

    @property
    def unique_variances(self) -> pd.Series:
        """The variance of each indicator that the factor leaves."""
        return self._by_indicator(self._model.variances, "variance")

    @property
    def heywood(self) -> tuple[str, ...]:
        """The indicators whose unique variance would be negative, and is held at zero."""
        return self._model.heywood

    @property
    def reliability(self) -> float:
        """The squared correlation of the scores with the factor."""
        return self._model.reliability

    @property
    def fit_test(self) -> RatioTest:
        """The chi-squared test against any means and covariances: statistic, df and p_value."""
        return self._model.fit_test

    @property
    def restricted_test(self) -> RatioTest | None:
        """The test of the restricted form against this one; None for a restricted fit."""
        return self._model.restricted_test

    def scores(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return the factor's posterior for the rows used, or for each row of `new`.

        The parameters count as known. A new row with a missing value gets NaN.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.factor_model(ipr.datasets.load("holzinger"), ["x4", "x5", "x6"])
        >>> fit.scores({"x4": [4], "x5": [5], "x6": [3]}).round(2)
           score    se  lower  upper
        0   0.71  0.34   0.04   1.37
        """
        source = self._source if new is None else Source.of(new)
        values, complete = _indicators(source, self._model.moments.names)
        score, se = self._model.scores(values)
        reach = self._quantile(level) * se
        band = {"se": np.full(len(score), se), "lower": score - reach, "upper": score + reach}
        table = with_gaps(Rows(source.index, complete, {}, None, None), {"score": score, **band})
        return table[complete] if new is None else table

    def summary(self) -> Report:
        return factor_report(self._model, self.aic, self.bic, len(self._source) - self.nobs)

    def glance(self) -> pd.DataFrame:
        """Return one row of figures for the whole model, with its test of fit.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.factor_model(ipr.datasets.load("holzinger"), ["x1", "x4", "x5", "x6"])
        >>> fit.glance()[["nobs", "n_params", "df"]]
           nobs  n_params  df
        0   301        12   2
        """
        names = ("nobs", "n_params", "loglik", "aic", "bic", "reliability", "converged")
        test = dict(zip(("chi_squared", "df", "p_value"), self.fit_test, strict=True))
        return pd.DataFrame([{name: getattr(self, name) for name in names} | test])

    def update(self, **changes: Any) -> "FactorFit":
        """Return a new fit, with other values of any of `factor_model`'s arguments.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.factor_model(ipr.datasets.load("holzinger"), ["x4", "x5", "x6"])
        >>> list(fit.update(restricted=True).params.index)
        ['mean', 'loading', 'variance']
        """
        arguments: dict[str, Any] = {
            "data": self._source,
            "columns": self._model.moments.names,
            "restricted": self._model.restricted,
            "missing": self._missing,
        }
        return factor_model(**arguments | changes)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": self._source.only(self._model.moments.names)}

    def __repr__(self) -> str:
        kind = "Restricted one-factor" if self._model.restricted else "One-factor"
        return f"<{kind} model: {len(self._model.means)} indicators, {self.nobs} observations>"

    @property
    def _names(self) -> list[str]:
        if self._model.restricted:
            return list(_PARAMETERS)
        return [f"{kind}[{name}]" for kind in _PARAMETERS for name in self._model.moments.names]

    @property
    def _estimates(self) -> Array:
        return self._model.estimates

    @property
    def _covariance(self) -> Array:
        return self._model.covariance

    def _by_indicator(self, values: Array, name: str) -> pd.Series:
        return pd.Series(values, list(self._model.moments.names), name=name, copy=True)


def factor_model(
    data: Any, columns: Any, *, restricted: bool = False, missing: str = "drop", **unknown: Any
) -> FactorFit:
    """Fit ``x_ij = mean_j + loading_j f_i + e_ij`` by maximum likelihood, with f standard normal.

    The cost is O(n p^2 + p^3) for n rows and p indicators.

    Parameters
    ----------
    data : data frame or dict
        A row for each subject.
    columns : list of str
        From 3 to 500 columns of numbers: the indicators.
    restricted : bool
        Whether the indicators share one mean, one loading and one unique variance.
    missing : "drop" or "raise"
        What to do with incomplete rows.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.factor_model(ipr.datasets.load("holzinger"), ["x4", "x5", "x6"])
    >>> fit.loadings.round(3).to_dict()
    {'x4': 0.984, 'x5': 1.115, 'x6': 0.91}
    """
    check_options(unknown, ("data", "columns", "restricted", "missing"))
    check_choice("missing", missing, ("drop", "raise"))
    if not isinstance(restricted, bool | np.bool_):
        raise OptionError(f"restricted={restricted!r} is not allowed. Give True or False.")
    names, source = _indicator_names(columns), Source.of(data)
    values, complete = _indicators(source, names)
    if missing == "raise" and not complete.all():
        raise DataError(
            f"Row {source.index[complete.argmin()]} lacks an indicator. "
            'Fill it in, or use missing="drop".'
        )
    if len(values) < 3:
        raise DataError(f"Too few rows: {len(values)} are complete. Give at least three.")
    for j in np.flatnonzero(np.ptp(values, axis=0) == 0):
        raise DataError(f"{names[j]!r} is constant in the rows used. Leave it out.")
    model = (fit_restricted if restricted else fit_full)(Moments.of(names, values))
    for caution in cautions(model):
        warn(caution)
    if not model.converged:
        warn("The search did not converge. Leave out nearly equal indicators.", ConvergenceWarning)
    return FactorFit(source, missing, model)


def _indicator_names(columns: Any) -> tuple[str, ...]:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise OptionError(f"columns={columns!r} is not allowed. Give a list of column names.")
    names = tuple(map(str, columns))
    if len(names) < 3:
        raise OptionError(
            f"One factor needs at least three indicators, and `columns` has {len(names)}. "
            "With fewer, the loadings cannot be told from the unique variances."
        )
    if len(names) > MAX_INDICATORS:
        raise TooLargeError(
            f"factor_model takes at most {MAX_INDICATORS} indicators, and `columns` has "
            f"{len(names):,}. Use fewer, or sum them in parcels."
        )
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise OptionError(f"{name!r} is in `columns` more than once. Name each indicator once.")
    return names


def _indicators(source: Source, names: tuple[str, ...]) -> tuple[Array, Array]:
    """Return the complete rows' values, and which rows those are."""
    values = np.empty((len(source), len(names)), order="F")
    for place, name in zip(values.T, names, strict=True):
        column = read_column(name, source.column(name))
        if not isinstance(column.values, np.ndarray) or column.values.ndim != 1:
            raise DataError(f"{name!r} is not one column of numbers. Convert it, or leave it out.")
        place[:] = column.values
        if column.missing is not None:
            place[column.missing] = np.nan
        if np.isinf(place).any():
            raise DataError(f"{name!r} has infinite values. Make them NaN, to drop their rows.")
    complete = np.asarray(~np.isnan(values).any(axis=1))
    return values if complete.all() else values[complete], complete
