"""The error structures that users name, and their binding to the rows of a model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.errors import DataError, OptionError, TooLargeError
from iprior.estimation.definite import cholesky_factor, numbers_of
from iprior.estimation.error_model import ErrorModel, codes_of, positive_weights, single_column
from iprior.estimation.whitening import Dense, Serial, Strata, Structure
from iprior.formula import ModelFrame

MAX_COVARIANCE_ROWS = 10_000
MAX_VARIANCE_GROUPS = 2_000


@dataclass(frozen=True, eq=False)
class AR1:
    """Errors whose correlation is ``phi ** gap`` within a series, and zero between series.

    Parameters
    ----------
    order : str or array, optional
        The time of each row: numbers, or dates, which count in days. Gaps may be unequal, but no
        two rows of a series may tie. By default each series runs in the order of the rows.
    within : str or array, optional
        The series that each row belongs to. By default there is one.
    phi : float, optional
        The correlation of errors one unit of `order` apart. By default it is estimated. It can be
        negative only when the times lie on an even grid: the sign then turns at each step.

    Examples
    --------
    >>> import iprior as ipr
    >>> formula = "follicles ~ sin(2 * pi * time) + cos(2 * pi * time)"
    >>> fit = ipr.lm(formula, data=ipr.datasets.load("ovary"), errors=ipr.AR1(within="mare"))
    >>> float(fit.error_params.loc["phi", "estimate"].round(3))
    0.744
    """

    order: Any = None
    within: Any = None
    phi: float | None = None

    def __post_init__(self) -> None:
        if self.phi is not None and not (isinstance(self.phi, Real) and abs(self.phi) < 1):
            raise OptionError(
                f"phi={self.phi!r} is not allowed. Give a number strictly between -1 and 1, "
                "or leave it out to estimate it."
            )


@dataclass(frozen=True, eq=False)
class GroupVariance:
    """Independent errors with a standard deviation for each group.

    Parameters
    ----------
    by : str or array
        The group of each row. `sigma` belongs to the first group in sorted order, and the others
        are estimated as ratios to it.

    Examples
    --------
    >>> import iprior as ipr
    >>> orange = ipr.datasets.load("orange")
    >>> fit = ipr.lm("circumference ~ age", data=orange, errors=ipr.GroupVariance("tree"))
    >>> float(fit.error_params.loc["sd_ratio[T2]", "estimate"].round(2))
    6.06
    """

    by: Any

    def __post_init__(self) -> None:
        if self.by is None:
            raise OptionError("GroupVariance needs `by`: the name of a column, or an array.")


@dataclass(frozen=True, eq=False)
class KnownCovariance:
    """Errors with covariance ``sigma ** 2 * matrix``; only sigma is estimated.

    Parameters
    ----------
    matrix : array
        Symmetric and positive definite, with a row and a column for each row of the data, in their
        order. Rows that the model drops are dropped from it too.

    Examples
    --------
    >>> import iprior as ipr
    >>> import numpy as np
    >>> orange = ipr.datasets.load("orange")
    >>> tree = np.asarray(orange["tree"])
    >>> errors = ipr.KnownCovariance(np.eye(35) + (tree[:, None] == tree))
    >>> float(ipr.lm("circumference ~ age", data=orange, errors=errors).params["age"].round(4))
    0.1068
    """

    matrix: Any

    def __post_init__(self) -> None:
        if max(getattr(self.matrix, "shape", ()), default=0) > MAX_COVARIANCE_ROWS:
            raise TooLargeError(
                f"KnownCovariance takes at most {MAX_COVARIANCE_ROWS:,} rows. Use `weights`, AR1 "
                "or GroupVariance, whose cost is linear in the rows."
            )
        matrix = numbers_of(self.matrix, "matrix")
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
            raise OptionError(
                f"KnownCovariance needs a square matrix, and got shape {matrix.shape}. "
                "For variances alone, give weights=1 / variances."
            )
        object.__setattr__(self, "matrix", matrix)


Errors = AR1 | GroupVariance | KnownCovariance


def extras(weights: Any, errors: Errors | None) -> dict[str, Any]:
    """Return the columns that `model_frame` must evaluate beside the formula's."""
    wanted = {"weights": weights}
    if isinstance(errors, AR1):
        wanted |= {"order": errors.order, "within": errors.within}
    elif isinstance(errors, GroupVariance):
        wanted["by"] = errors.by
    elif errors is not None and not isinstance(errors, KnownCovariance):
        raise OptionError(
            f"errors={errors!r:.40} is not an error structure. Give ipr.AR1(...), "
            "ipr.GroupVariance(...) or ipr.KnownCovariance(...)."
        )
    return {name: value for name, value in wanted.items() if value is not None}


def bind(frame: ModelFrame, weights: Any, errors: Errors | None) -> ErrorModel | None:
    """Lay the structure over the rows of a `frame` that was built with `extras`."""
    if weights is None and errors is None:
        return None
    known = np.ones(frame.nobs)
    if weights is not None:
        known = positive_weights(single_column(frame.extras["weights"], "weights"))
    if isinstance(errors, AR1):
        fixed = "" if errors.phi is None else f", phi fixed at {errors.phi}"
        label = f"AR(1){_named('in', errors.order)}{_named('within', errors.within)}{fixed}"
        return ErrorModel(frame, _serial(frame, known, errors), label)
    if isinstance(errors, GroupVariance):
        strata = _strata(frame, known)
        label = f"a variance for each group{_named('of', errors.by)}; sigma is {strata.levels[0]}'s"
        return ErrorModel(frame, strata, label)
    if isinstance(errors, KnownCovariance):
        return ErrorModel(frame, _known(frame, known, errors.matrix), "known covariance")
    return ErrorModel(frame, Structure(known), "")


def _named(preposition: str, column: Any) -> str:
    return f" {preposition} {column}" if isinstance(column, str) else ""


def _serial(frame: ModelFrame, weights: Array, errors: AR1) -> Serial:
    series = np.zeros(frame.nobs, dtype=np.intp)
    if errors.within is not None:
        series = codes_of(frame.extras["within"], "within")[0]
    if errors.order is not None:
        times = single_column(frame.extras["order"], "order")
    else:
        times = frame.positions if errors.within is None else _places_in_series(frame)
    by_time = np.lexsort((times, series))
    follows = np.diff(series[by_time]) == 0
    rows, previous = by_time[1:][follows], by_time[:-1][follows]
    gaps = (times[rows] - times[previous]).astype(float)
    if not len(gaps):
        raise DataError(
            "Every series of AR1 has only one row, so no errors are correlated. `within` should "
            "name the series, such as the subject, and not the row."
        )
    if not gaps.all():
        first, second = frame.index[[previous[gaps.argmin()], rows[gaps.argmin()]]]
        raise DataError(
            f"Rows {first} and {second} tie in AR1's `order`, which would make their errors equal. "
            "If they belong to different series, name those in `within`; else average the rows."
        )
    return Serial(weights, series, rows, previous, gaps, errors.phi)


def _places_in_series(frame: ModelFrame) -> Array:
    """Count each row's place among all of its series' rows, those left out of the fit included."""
    series = codes_of(frame.encode_extra("within", frame.source.whole()), "within")[0]
    places = np.empty(len(series), dtype=np.intp)
    places[np.argsort(series, kind="stable")] = np.arange(len(series))
    return places[frame.positions]


def _strata(frame: ModelFrame, weights: Array) -> Strata:
    codes, levels = codes_of(frame.extras["by"], "by")
    if len(levels) < 2:
        raise DataError("GroupVariance needs at least two groups in `by`. Leave out `errors`.")
    counts = np.bincount(codes)
    if counts.min() < 2:
        raise DataError(
            f"Group {levels[counts.argmin()]!r} of GroupVariance has only one row, which cannot "
            "give a variance. Merge it with another group, or drop it."
        )
    if len(levels) > MAX_VARIANCE_GROUPS:
        raise TooLargeError(
            f"GroupVariance takes at most {MAX_VARIANCE_GROUPS:,} groups, and `by` has "
            f"{len(levels):,}. Merge groups, or give known `weights`."
        )
    return Strata(weights, codes, levels)


def _known(frame: ModelFrame, weights: Array, matrix: Array) -> Dense:
    if len(matrix) != len(frame.source.labels):
        raise OptionError(
            f"KnownCovariance's matrix is {len(matrix)} x {len(matrix)}, but the data have "
            f"{len(frame.source.labels)} rows. Give it a row and a column for each."
        )
    used = matrix[np.ix_(frame.positions, frame.positions)]
    factor = cholesky_factor(used, "KnownCovariance's matrix", frame.positions)
    return Dense(weights, factor, used.diagonal().copy())
