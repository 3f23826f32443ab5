"""I-prior regression and the classical linear models, from R-style formulas.

Examples
--------
>>> import iprior as ipr
>>> fit = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
>>> round(fit.loglik, 2)
-622.91
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iprior.errors import (
    ConvergenceWarning,
    DataError,
    FormulaError,
    IpriorError,
    IpriorWarning,
    MissingExtraError,
    OptionError,
    TooLargeError,
)

if TYPE_CHECKING:
    from iprior import datasets
    from iprior.estimation.error_structures import AR1, GroupVariance, KnownCovariance
    from iprior.linear.conjugate import NormalInverseGamma
    from iprior.models.bayes_linear import bayes_lm
    from iprior.models.entry import fit
    from iprior.models.least_squares import lm
    from iprior.models.one_factor import factor_model
    from iprior.models.penalised import bridge, lasso, ridge
    from iprior.models.side_by_side import table
    from iprior.selection.anova import anova
    from iprior.selection.compare import compare
    from iprior.selection.cross_validation import cross_validate
    from iprior.selection.submodels import select

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package costs no more than its dependencies.
_HOMES = {
    "AR1": "estimation.error_structures",
    "GroupVariance": "estimation.error_structures",
    "KnownCovariance": "estimation.error_structures",
    "NormalInverseGamma": "linear.conjugate",
    "anova": "selection.anova",
    "bayes_lm": "models.bayes_linear",
    "bridge": "models.penalised",
    "compare": "selection.compare",
    "cross_validate": "selection.cross_validation",
    "factor_model": "models.one_factor",
    "fit": "models.entry",
    "lasso": "models.penalised",
    "lm": "models.least_squares",
    "ridge": "models.penalised",
    "select": "selection.submodels",
    "table": "models.side_by_side",
}

__all__ = [
    "AR1",
    "ConvergenceWarning",
    "DataError",
    "FormulaError",
    "GroupVariance",
    "IpriorError",
    "IpriorWarning",
    "KnownCovariance",
    "MissingExtraError",
    "NormalInverseGamma",
    "OptionError",
    "TooLargeError",
    "anova",
    "bayes_lm",
    "bridge",
    "compare",
    "cross_validate",
    "datasets",
    "factor_model",
    "fit",
    "lasso",
    "lm",
    "ridge",
    "select",
    "table",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "sklearn"):
        return import_module(f"iprior.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'iprior' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"iprior.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
