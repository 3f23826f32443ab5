"""Bases without B-splines. Each function learns from the fit's rows and returns a transform."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.errors import DataError, FormulaError
from iprior.formula.values import check_basis, count, finite, flag, one_column

Transform = Callable[[Any], Any]


def step(x: Any, knots: Any) -> Transform:
    """A column 1[x > knot] for each knot."""
    return _hinges(x, knots, range(1))


def piecewise(x: Any, knots: Any, degree: Any = 1) -> Transform:
    """The columns of `truncated` for each power from 0 to `degree`: it may jump at the knots."""
    return _hinges(x, knots, range(count("degree", degree, 0) + 1))


def truncated(x: Any, knots: Any, degree: Any = 1) -> Transform:
    """A column (x - knot)^degree 1[x > knot] for each knot, and no lower powers of x."""
    power = count("degree", degree, 0)
    return _hinges(x, knots, range(power, power + 1))


def _hinges(x: Any, knots: Any, powers: range) -> Transform:
    x = one_column(x)
    if isinstance(knots, Integral):
        places = np.unique(_lower_quantiles(x, count("knots", knots, 1)))
    else:
        places = finite(knots).ravel()
    if not len(places):
        raise FormulaError("knots is empty. Give a count, or their places as in c(10, 20).")
    check_basis(len(x), len(places) * len(powers))
    return partial(_hinge_columns, places, powers)


def _lower_quantiles(x: Array, n_knots: int) -> Array:
    """The quantiles 0, 1/K, ..., in whole numbers: rounding would move a row across a step."""
    below, rest = np.divmod((len(x) - 1) * np.arange(n_knots), n_knots)
    ordered = np.sort(x)
    return ordered[below] + rest / n_knots * (ordered[below + (rest > 0)] - ordered[below])


def _hinge_columns(knots: Array, powers: range, x: Any) -> Array:
    gaps = np.maximum(one_column(x) - knots[:, None], 0)
    return np.concatenate([gaps**power if power else np.sign(gaps) for power in powers]).T


@dataclass(frozen=True, eq=False)
class Harmonics:
    """Each of `waves` is np.cos or np.sin, and its number of cycles in a period."""

    period: float
    waves: Sequence[tuple[np.ufunc, int]]

    @property
    def suffixes(self) -> list[str]:
        return [f"{wave.__name__}{cycles}" for wave, cycles in self.waves]

    def __call__(self, x: Any) -> Array:
        phase = np.remainder(one_column(x), self.period) * (2 * np.pi / self.period)
        return np.array([wave(cycles * phase) for wave, cycles in self.waves]).T


def harmonic(x: Any, order: Any, period: Any) -> Transform:
    """The cosines, then the sines, of 2 pi k x / period, for k from 1 to `order`."""
    x, order, length = one_column(x), count("order", order, 1), finite(period)
    if length.ndim or length <= 0:
        raise FormulaError("period must be one positive number.")
    check_basis(len(x), 2 * order)
    waves = [(wave, k) for wave in (np.cos, np.sin) for k in range(1, order + 1)]
    heights = np.abs(Harmonics(float(length), waves)(x)).max(axis=0)
    # A wave sampled only at its zeros is rounding error, which would be fitted as if it were data.
    noise = 16 * np.pi * order * np.finfo(float).eps * max(1, np.abs(x).max() / length)
    if heights.max() <= noise:
        raise DataError("the period is too short for the size of x. Subtract an origin from x.")
    return Harmonics(float(length), list(compress(waves, heights > noise)))


def poly(x: Any, *more: Any, degree: Any = None, raw: Any = False) -> Transform:
    """R's orthonormal polynomials, by their three-term recurrence, or the raw powers."""
    degrees = [*more, *([] if degree is None else [degree])] or [1]
    if len(degrees) > 1 or np.ndim(degrees[0]):
        raise FormulaError(
            "poly takes one column and a degree. For two, write poly(a, 2) * poly(b, 2), or the "
            "kernel polynomial(a, b) in ipr.fit."
        )
    x, degree = one_column(x), count("degree", degrees[0], 1)
    check_basis(len(x), degree)
    if flag("raw", raw):
        return partial(_powers, degree)
    distinct = len(np.unique(x))
    if degree >= distinct:
        raise DataError(
            f"degree {degree} needs more than {degree} distinct values, and there are {distinct}. "
            "Lower the degree."
        )
    origin = x.mean()
    centred = x - origin
    older, newer, norm = np.zeros(len(x)), np.full(len(x), len(x) ** -0.5), 0.0
    recurrence = []
    for _ in range(degree):
        shift = float(centred @ newer**2)
        following = (centred - shift) * newer - norm * older
        norm = float(np.linalg.norm(following))
        older, newer = newer, following / norm
        recurrence.append((shift, norm))
    return partial(_orthonormal, origin, len(x) ** -0.5, recurrence)


def _powers(degree: int, x: Any) -> Array:
    return (one_column(x) ** np.arange(1, degree + 1)[:, None]).T


def _orthonormal(origin: float, constant: float, recurrence: list[Any], x: Any) -> Array:
    centred = one_column(x) - origin
    columns, last_norm = [np.zeros(len(centred)), np.full(len(centred), constant)], 0.0
    for shift, norm in recurrence:
        columns.append(((centred - shift) * columns[-1] - last_norm * columns[-2]) / norm)
        last_norm = norm
    return np.array(columns[2:]).T


def scale(x: Any, center: Any = True, scale: Any = True) -> Transform:
    """R's scale: each of `center` and `scale` is TRUE, FALSE or the number to use."""
    x = finite(x)
    if not x.ndim:
        raise FormulaError("the first argument must be a column.")
    origin = x.mean(axis=0) if center is True else finite(center)
    if scale is True:
        unit = np.sqrt(((x - origin) ** 2).sum(axis=0) / max(len(x) - 1, 1))
        if center is True and (x == x[0]).all(axis=0).any():
            raise DataError("a constant column cannot be scaled. Remove it.")
    else:
        unit = finite(1 if scale is False else scale)
    if max(origin.ndim, unit.ndim) >= x.ndim:
        raise FormulaError("center and scale must be TRUE, FALSE or one number for each column.")
    return partial(_standardised, origin, unit)


def center(x: Any) -> Transform:
    return scale(x, scale=False)


def _standardised(origin: Array, unit: Array, x: Any) -> Array:
    return (finite(x) - origin) / unit
