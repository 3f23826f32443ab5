"""R's functions that make or change a factor."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical
from iprior.errors import DataError, FormulaError
from iprior.formula.bases import Transform
from iprior.formula.columns import as_labels, reordered
from iprior.formula.levels import listing, recoded, without_unused
from iprior.formula.tree import spell
from iprior.formula.values import count, flag, numbers, one_column


def factor(x: Any, levels: Any = None, labels: Any = None) -> Transform:
    """Treat `x` as labels, in the order of `levels` and renamed to `labels`."""
    found = without_unused(as_labels(x)).levels
    if levels is None and labels is None:
        return as_labels
    order = found if levels is None else tuple(np.ravel(levels).tolist())
    names = order if labels is None else tuple(np.ravel(labels).tolist())
    if not len(order) == len(set(order)) == len(names) == len(set(names)):
        raise FormulaError("levels and labels must be equally many, and have no repeats.")
    if unlisted := set(found) - set(order):
        raise DataError(f"levels lacks {listing(unlisted)}. List every value, or drop those rows.")
    return partial(_relabelled, order, names)


def _relabelled(levels: tuple[Any, ...], names: tuple[Any, ...], x: Any) -> Categorical:
    return Categorical(recoded("it", as_labels(x), levels, allow_new=False).codes, names)


def relevel(x: Any, ref: Any) -> Transform:
    """Make `ref` the baseline."""
    levels = without_unused(as_labels(x)).levels
    matches = [level for level in levels if spell(level) == spell(ref)]
    if not matches:
        raise DataError(f"ref is {ref!r}. It must be one of the levels {listing(levels)}.")
    return partial(_with_baseline, matches[0])


def _with_baseline(ref: Any, x: Any) -> Categorical:
    labels = as_labels(x)
    return reordered(labels, np.argsort([level != ref for level in labels.levels], kind="stable"))


def cut(
    x: Any, breaks: Any, labels: Any = None, include_lowest: Any = False, right: Any = True
) -> Transform:
    """R's cut: the interval in which each value lies. `breaks` is their ends, or their number."""
    x, right, closed = one_column(x), flag("right", right), flag("include.lowest", include_lowest)
    if np.ndim(breaks):
        ends = np.sort(numbers(breaks).ravel())
    else:
        ends = np.linspace(x.min(), x.max(), count("breaks", breaks, 2) + 1)
        ends[[0, -1]] += np.ptp(x) / 1000 * np.array([-1, 1])
    if len(ends) < 2 or not (np.diff(ends) > 0).all():
        raise FormulaError("breaks must be two or more different numbers.")
    names = _intervals(ends, right, closed) if labels is None else np.ravel(labels).tolist()
    if not len(names) == len(set(names)) == len(ends) - 1:
        raise FormulaError(f"labels must be {len(ends) - 1} different names.")
    return partial(_binned, ends, tuple(names), right, closed)


def _intervals(ends: Array, right: bool, closed: bool) -> list[str]:
    for digits in range(3, 18):
        shown = [f"{end:.{digits}g}".replace("inf", "Inf") for end in ends]
        if len(set(shown)) == len(ends):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(shown)]
    if closed:
        outer = 0 if right else -1
        names[outer] = f"[{names[outer][1:-1]}]"
    return names


def _binned(ends: Array, names: tuple[Any, ...], right: bool, closed: bool, x: Any) -> Categorical:
    x = one_column(x)
    codes = np.searchsorted(ends, x, side="left" if right else "right") - 1
    if closed:
        codes[x == ends[0]], codes[x == ends[-1]] = 0, len(names) - 1
    outside = (codes < 0) | (codes == len(names))
    if outside.any():
        raise DataError(
            f"{x[outside][0]:g} lies in no interval. Widen breaks, or set include.lowest = TRUE."
        )
    return Categorical(codes, names)


def interaction(first: Any, *others: Any) -> Categorical:
    """A level for each combination that occurs; the first factor varies fastest."""
    joint = as_labels(first)
    for other in map(as_labels, others):
        size = len(joint.levels)
        cells = as_labels(other.codes.astype(np.int64) * size + joint.codes)
        names = tuple(
            f"{spell(joint.levels[cell % size])}.{spell(other.levels[cell // size])}"
            for cell in cells.levels
        )
        if len(set(names)) < len(names):
            raise DataError("two combinations of levels get the same name. Rename the levels.")
        joint = Categorical(cells.codes, names)
    return joint


def as_numeric(x: Any) -> Array:
    """The numbers that labels spell. R gives a factor's codes, which is seldom what is meant."""
    if not isinstance(x, Categorical):
        return numbers(x)
    x = without_unused(x)
    return np.array([float(level) for level in x.levels])[x.codes]
