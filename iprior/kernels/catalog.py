"""From a formula's covariate and its written options to a kernel."""

from collections.abc import Callable, Mapping
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from iprior.arrays import Categorical, Numeric
from iprior.errors import DataError, FormulaError, suggest
from iprior.kernels.base import Kernel
from iprior.kernels.parametric import Linear, Pearson
from iprior.kernels.polynomial import Monomials, Polynomial
from iprior.kernels.smooth import FractionalBrownian, SquaredExponential

HIGHEST_DEGREE = 10


def is_number(value: object) -> bool:
    """Say whether `value` is one finite number; True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _estimated_or(test: Callable[[float], bool]) -> Callable[[Any], bool]:
    return lambda v: v == "estimate" if isinstance(v, str) else is_number(v) and test(v)


_FLAG = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "scale": (is_number, "a finite number"),
    "center": _FLAG,
    "standardize": _FLAG,
    "hurst": (
        _estimated_or(lambda v: 0 < v < 1),
        'a number strictly between 0 and 1, or "estimate"',
    ),
    "lengthscale": (_estimated_or(lambda v: v > 0), 'a positive number, or "estimate"'),
    "offset": (_estimated_or(lambda v: v >= 0), 'a number from 0 up, or "estimate"'),
    "degree": (
        lambda v: is_number(v) and v in range(1, HIGHEST_DEGREE + 1),
        f"a whole number from 1 to {HIGHEST_DEGREE}",
    ),
}
_KINDS: dict[str, tuple[Callable[..., Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "pearson": (Pearson, ()),
    "fbm": (FractionalBrownian, ("hurst",)),
    "se": (SquaredExponential, ("lengthscale",)),
    "polynomial": (Polynomial, ("degree", "offset")),
}


def make_kernel(
    label: str, variable: Numeric | Categorical, kind: str | None, options: Mapping[str, Any]
) -> Kernel:
    """Learn the kernel of one covariate. Without a `kind`, the column's type decides."""
    kind = kind or ("linear" if isinstance(variable, Numeric) else "pearson")
    build, own = _KINDS[kind]
    _check_options(label, options, (*own, "scale", "center", "standardize"))
    settings = {name: value for name, value in options.items() if name != "scale"}
    if isinstance(variable, Categorical):
        if kind != "pearson":
            raise DataError(f"{label} needs numbers, but its column holds labels. Use pearson().")
        settings = {}  # a Pearson kernel is centred and free of units as it stands
    elif (variable.values == variable.values[0]).all():
        raise DataError(f"{label} is constant in the rows used. Remove it from the formula.")
    elif kind == "polynomial" and Monomials.suit(variable, int(options.get("degree", 2))):
        build = Monomials
    kernel = build(label, variable, **settings)
    if "scale" in options:
        kernel.scale = float(options["scale"])
    return kernel


def _check_options(label: str, options: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for name, value in options.items():
        if name not in known:
            raise FormulaError(
                f"{label} has no option {name!r}.{suggest(name, known)} "
                f"Its options are {', '.join(known)}."
            )
        accepts, wanted = _RULES[name]
        if not accepts(value):
            raise FormulaError(f"In {label}, {name} is {value!r}. It must be {wanted}.")
