"""Whether one model is a special case of another: a p-value means nothing otherwise."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.estimation.error_structures import AR1, KnownCovariance
from iprior.formula import ModelFrame
from iprior.kernels.base import Kernel
from iprior.models.formula_fit import FormulaFit
from iprior.selection.rows import row_order, same_numbers, same_variable


def alignment(small: FormulaFit, large: FormulaFit) -> Array:
    """Return the place in `large` of each row of `small`, for fits that are comparable."""
    order = row_order(small.frame, large.frame)
    assert order is not None
    return order


def offset_of(frame: ModelFrame) -> Array:
    return np.zeros(frame.nobs) if frame.offset is None else frame.offset


def errors_nested(small: FormulaFit, large: FormulaFit) -> bool:
    """Say whether `large`'s errors can take the covariance of `small`'s."""
    order = alignment(small, large)

    def same(*names: str) -> bool:
        mine, theirs = small.frame.extras, large.frame.extras
        return all(same_variable(mine.get(name), theirs.get(name), order) for name in names)

    simple, general = small.spec.options["errors"], large.spec.options["errors"]
    if not same("weights"):
        return False
    if simple is None:
        fixed_phi = isinstance(general, AR1) and general.phi
        return not (fixed_phi or isinstance(general, KnownCovariance))
    if type(simple) is not type(general):
        return False
    if isinstance(general, KnownCovariance):
        mine, theirs = small.frame.positions, large.frame.positions[order]
        return same_numbers(
            simple.matrix[np.ix_(mine, mine)], general.matrix[np.ix_(theirs, theirs)]
        )
    if isinstance(general, AR1):
        same_times = "order" in small.frame.extras or bool(np.all(np.diff(order) > 0))
        return general.phi in (None, simple.phi) and same_times and same("order", "within")
    return same("by")


def iprior_nested(small: FormulaFit, large: FormulaFit, unit: Any) -> bool:
    """Say whether `small` is `large` with some parameters fixed, were its interaction unit `unit`.

    A scale at zero drops a kernel with all of its terms, and an infinite unit every interaction.
    """
    order = alignment(small, large)
    if not (
        _settings_nested(small, large)
        and errors_nested(small, large)
        and same_numbers(offset_of(small.frame), offset_of(large.frame)[order])
    ):
        return False
    general = _kernels(large)
    matches = _match_kernels(small, large, general, order)
    if matches is None:
        return False
    terms = {frozenset(matches[label] for label in term) for term in _live_terms(small.frame)}
    dropped = {k for k, kernel in general.items() if kernel.scale is None} - {*matches.values()}
    left = {frozenset(term) for term in _live_terms(large.frame) if not dropped & {*term}}
    if any(len(term) > 1 for term in terms):
        return terms == left and unit in ("estimate", small.spec.options.get("interaction_unit"))
    return terms == left or (unit == "estimate" and terms == {t for t in left if len(t) == 1})


def _settings_nested(small: FormulaFit, large: FormulaFit) -> bool:
    simple, general = small.spec.options, large.spec.options
    if small.title != large.title:  # it names the family and the link
        return False
    fixed, free = (
        fit.spec.options.get("intercept", "gls") if fit.frame.formula.intercept else 0
        for fit in (small, large)
    )
    return free in ("gls", fixed) and general.get("psi") in (None, simple.get("psi"))


def _live_terms(frame: ModelFrame) -> Iterator[tuple[str, ...]]:
    off = {label for label, call in frame.kernel_calls.items() if call.options.get("scale") == 0}
    return (term for term in frame.formula.terms if not off & {*term})


def _kernels(fit: Any) -> dict[str, Kernel]:
    live = {label for term in _live_terms(fit.frame) for label in term}
    return {kernel.label: kernel for kernel in fit._design.kernels if kernel.label in live}


def _match_kernels(
    small: FormulaFit, large: FormulaFit, general: dict[str, Kernel], order: Array
) -> dict[str, str] | None:
    """Find for each of `small`'s kernels one of `large`'s that covers it, however it is written."""
    matches: dict[str, str] = {}
    for label, kernel in _kernels(small).items():
        covering = [
            other
            for other in general
            if other not in matches.values()
            and _covers(general[other], kernel)
            and same_variable(small.frame.variables[label], large.frame.variables[other], order)
        ]
        if not covering:
            return None
        matches[label] = label if label in covering else covering[0]
    return matches


def _covers(general: Kernel, simple: Kernel) -> bool:
    """Say whether `general` is `simple`, or estimates what that fixes."""
    (name, settings), (simple_name, simple_settings) = general.describe(), simple.describe()
    if general.shape is not None and simple.shape is None:
        low, high = sorted(map(general.shape.natural, general.shape.bounds))
        if not low * (1 - 1e-9) <= simple.fixed_shape <= high * (1 + 1e-9):
            return False
    return (
        name == simple_name
        and settings.items() <= simple_settings.items()
        and general.scale in (None, simple.scale)
        and getattr(general, "center", True) == getattr(simple, "center", True)
        and np.allclose(getattr(general, "units", 1), getattr(simple, "units", 1), atol=0)
    )
