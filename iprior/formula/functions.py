"""The functions and operators that every formula knows."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from iprior.arrays import Array, Categorical
from iprior.errors import DataError, FormulaError, TooLargeError
from iprior.formula import bases, factors, splines
from iprior.formula.columns import read_column
from iprior.formula.tree import spell
from iprior.formula.values import count, finite, numbers

MAX_SEQUENCE = 100_000

Function = Callable[..., Any]


def _on_numbers(function: Function) -> Function:
    """Allow one argument only: NumPy would take a second as the place for the output."""
    return lambda x: function(numbers(x))


def _summary(function: Function) -> Function:
    return lambda x, *, na_rm=True: function(numbers(x))


def _by_row(*values: Any) -> list[Array]:
    """Let a column combine with each column of a matrix, as in R."""
    arrays = [numbers(value) for value in values]
    tall = {len(array) for array in arrays if array.ndim == 2}
    return [a[:, None] if a.ndim == 1 and len(a) in tall else a for a in arrays]


def _arithmetic(function: Function, left: Any, right: Any) -> Any:
    result = function(*_by_row(left, right))
    # k + 1 stays a whole number, since a count of knots is told from a knot by its type.
    counts = all(isinstance(side, int | np.integer) for side in (left, right))
    return int(result) if counts and abs(result) < 2**53 and result % 1 == 0 else result


def _cells(value: Any) -> Array:
    if isinstance(value, Categorical):
        return np.fromiter(value.levels, dtype=object)[value.codes]
    return np.asarray(value, dtype=object)


def _is_text(value: Any) -> bool:
    return isinstance(value, Categorical) or np.asarray(value).dtype.kind in "OU"


def _equal(left: Any, right: Any) -> Any:
    if not (_is_text(left) or _is_text(right)):
        return _compare(operator.eq, left, right)
    if np.isscalar(right):
        return _among(left, right)
    spelt = np.vectorize(spell, otypes=[object])
    return spelt(_cells(left)) == spelt(_cells(right))


def _among(left: Any, right: Any) -> Any:
    if not (_is_text(left) or _is_text(right)):
        return np.isin(finite(left), right)
    wanted = set(map(spell, _cells(right).ravel()))
    labels = factors.as_labels(left)
    return np.array([spell(level) in wanted for level in labels.levels])[labels.codes]


def _compare(function: Function, *sides: Any) -> Any:
    """Refuse an undefined value, which NumPy would count as false or true."""
    if any(isinstance(side, Categorical) for side in sides):
        raise DataError("labels can be compared only by ==, != and %in%. List the levels wanted.")
    arrays = _by_row(*sides)
    for array in arrays:
        finite(array[np.isnan(array)])
    return function(*arrays)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if not (_is_text(yes) or _is_text(no)):
        return np.where(*_by_row(finite(test), yes, no))
    return read_column("the result", np.where(finite(test), _cells(yes), _cells(no))).values


def _combine(*values: Any) -> Array:
    parts = [_cells(v) if _is_text(v) else numbers(v) for v in values]
    return np.concatenate([part.ravel() for part in parts]) if parts else np.empty(0)


def _sequence(start: Any, to: Any, by: Any = None, length_out: Any = None) -> Array:
    start, to = float(finite(start)), float(finite(to))
    if length_out is not None:
        return np.linspace(start, to, count("length.out", length_out, 1))
    by = (1.0 if to >= start else -1.0) if by is None else float(finite(by))
    if by == 0 or (to - start) / by < 0:
        raise FormulaError(f"steps of {by:g} do not lead from {start:g} to {to:g}.")
    if (to - start) / by >= MAX_SEQUENCE:
        raise TooLargeError(f"a sequence has at most {MAX_SEQUENCE:,} values. Take longer steps.")
    return start + by * np.arange(int((to - start) / by + 1e-10) + 1)


def _logarithm(x: Any, base: Any = None) -> Array:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def side_by_side(*columns: Any) -> Array:
    arrays = [numbers(column) for column in columns]
    if not arrays or not all(array.ndim for array in arrays):
        raise FormulaError("each argument must be a column.")
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate([array.reshape(len(array), -1).T for array in arrays]).T


OPERATORS: dict[str, Function] = {
    "+": partial(_arithmetic, np.add),
    "-": partial(_arithmetic, np.subtract),
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, operator.pow),
    "%%": partial(_arithmetic, np.remainder),
    "%/%": partial(_arithmetic, np.floor_divide),
    "<": partial(_compare, np.less),
    ">": partial(_compare, np.greater),
    "<=": partial(_compare, np.less_equal),
    ">=": partial(_compare, np.greater_equal),
    "&": partial(_compare, np.logical_and),
    "|": partial(_compare, np.logical_or),
    "==": _equal,
    "!=": lambda left, right: ~_equal(left, right),
    "%in%": _among,
    ":": _sequence,
}

_NUMPY = "sqrt exp expm1 log1p log2 log10 abs sign floor trunc sin cos tan sinh cosh tanh"
_RENAMED = {
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "tanh")},
    "ceiling": np.ceil,
    "exp2": np.exp2,
    "exp10": special.exp10,
    "lgamma": special.gammaln,
    "plogis": special.expit,
    "qlogis": special.logit,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
}

# Each row of the result depends on that row alone.
ROW_WISE: dict[str, Function] = {
    **{name: _on_numbers(getattr(np, name)) for name in _NUMPY.split()},
    **{name: _on_numbers(function) for name, function in _RENAMED.items()},
    **dict.fromkeys(("(", "I"), lambda x: x),
    "+": partial(OPERATORS["+"], 0),
    "-": partial(OPERATORS["-"], 0),
    "!": partial(_compare, np.logical_not),
    "log": _logarithm,
    "round": lambda x, digits=0: np.round(numbers(x), count("digits", digits, -308)),
    "pmin": lambda *columns: reduce(np.minimum, _by_row(*columns)),
    "pmax": lambda *columns: reduce(np.maximum, _by_row(*columns)),
    "ifelse": _ifelse,
    "cbind": side_by_side,
    "as.numeric": factors.as_numeric,
    "as.integer": lambda x: np.trunc(factors.as_numeric(x)),
    "as.factor": factors.as_labels,
    "interaction": factors.interaction,
}

# The result is not a column, and is remembered from the fit.
SUMMARIES: dict[str, Function] = {
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "sd": _summary(partial(np.std, ddof=1)),
    "var": _summary(partial(np.var, ddof=1)),
    "range": _summary(lambda x: np.array([x.min(), x.max()])),
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1), *, na_rm=True: np.quantile(
        numbers(x), numbers(probs)
    ),
    "c": _combine,
    "seq": _sequence,
}

# These learn from the fit's rows, and return the transform of their first argument.
LEARNERS: dict[str, Callable[..., bases.Transform]] = {
    "step": bases.step,
    "piecewise": bases.piecewise,
    "truncated": bases.truncated,
    "harmonic": bases.harmonic,
    "poly": bases.poly,
    "scale": bases.scale,
    "center": bases.center,
    "bs": splines.bs,
    "ns": splines.ns,
    "cr": splines.ns,
    "factor": factors.factor,
    "C": factors.factor,
    "ordered": factors.factor,
    "relevel": factors.relevel,
    "cut": factors.cut,
}

KERNELS = ("linear", "pearson", "fbm", "se", "polynomial")
BUILT_IN = frozenset({*ROW_WISE, *SUMMARIES, *LEARNERS, *KERNELS, "offset", "cols"})
CONSTANTS = {"pi": np.pi, "Inf": np.inf, "T": True, "F": False}
