"""The `fits` argument of the functions that take several."""

from collections.abc import Mapping
from typing import Any

from iprior.errors import OptionError
from iprior.models.formula_fit import FormulaFit


def check_fit(name: str, fit: Any) -> None:
    """Refuse what is not a fitted formula."""
    if not isinstance(fit, FormulaFit):
        raise OptionError(
            f"{name} is a {type(fit).__name__}, not a regression fit. "
            "Give what ipr.fit, ipr.lm or another model of a formula returns."
        )


def named_fits(fits: Any, argument: str = "fits") -> dict[Any, FormulaFit]:
    """Return a dict of fits as it is, and those of a list under their formulas."""
    if not isinstance(fits, Mapping | list | tuple) or not fits:
        raise OptionError(f"{argument} must be a dict of fits by name, such as {{'linear': fit}}.")
    if isinstance(fits, Mapping):
        for name, fit in fits.items():
            check_fit(repr(name), fit)
        return dict(fits)
    for place, fit in enumerate(fits, 1):
        check_fit(f"Item {place}", fit)
    named = {fit.formula: fit for fit in fits}
    if len(named) < len(fits):
        return {f"{place}: {fit.formula}": fit for place, fit in enumerate(fits, 1)}
    return named
