"""`Fit.plot`: gather plain records from a fit, and hand them to `iprior.report.plots`.

A kind of plot is a function ``(fit, *, options) -> Page``. A class of fit with plots of its own
registers them: ``@plot_kinds.register`` on a function that returns them by name, default first.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import TYPE_CHECKING, Any

from iprior.errors import check_choice
from iprior.models.arguments import check_options
from iprior.models.categorical import CategoricalFit
from iprior.models.plotting import checks, classes, effects
from iprior.models.plotting.covariates import Covariates
from iprior.report.plots.page import Page, matplotlib, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Kinds = dict[str, Callable[..., Page]]

# A kind that needs more than every regression fit has, and the attribute that it reads.
_OPTIONAL: dict[str, tuple[Callable[..., Page], str]] = {
    "groups": (checks.group_effects, "group_effects"),
    "trace": (checks.trace, "trace"),
    "path": (checks.path, "path"),
}


@singledispatch
def plot_kinds(fit: Any) -> Kinds:
    """Return the plots that `fit` has, by name. The first is what `plot()` alone draws."""
    kinds: Kinds = {
        "fit": effects.fitted_function,
        "partial": effects.partial_effects,
        "surface": effects.surface,
        "observed": checks.observed,
        "residuals": checks.residuals,
        "qq": checks.normal_quantiles,
        "diagnostics": checks.diagnostics,
        "predictive": checks.predictive,
    }
    kinds |= {name: kind for name, (kind, needs) in _OPTIONAL.items() if hasattr(type(fit), needs)}
    default = _default_kind(Covariates(fit.frame), kinds)
    return {default: kinds[default], **kinds}


@plot_kinds.register
def _class_kinds(fit: CategoricalFit) -> Kinds:
    binary = len(fit.classes) == 2
    kinds: Kinds = {
        "fit": effects.fitted_function if binary else classes.probability_curves,
        "surface": classes.decision_surface,
        "calibration": classes.calibration,
        "trace": checks.trace,
    }
    if binary:
        kinds |= {"partial": effects.partial_effects, "groups": checks.group_effects}
    covariates = Covariates(fit.frame)
    default = _default_kind(covariates, kinds)
    if covariates.can_vary and len(covariates.numbers) == len(covariates.names) == 2:
        default = "surface"
    default = default if default in kinds else "calibration"
    return {default: kinds[default], **kinds}


def _default_kind(covariates: Covariates, kinds: Kinds) -> str:
    numbers, factors = covariates.numbers, covariates.factors
    if not covariates.names:
        return "residuals"
    if covariates.can_vary and len(numbers) <= 1 and len(factors) <= 2:
        return "fit"
    if "path" in kinds:
        return "path"
    if not covariates.can_vary or len(covariates.names) > effects.MOST_PANELS:
        return "observed"
    terms = covariates.by_term.values()
    if len(covariates.names) == 2 and any(len(names) == 2 for names in terms):
        return "surface"
    return "partial" if any(len(names) <= 2 for names in terms) else "observed"


def plot(
    fit: Any, kind: str | None = None, ax: Axes | Sequence[Axes] | None = None, **options: Any
) -> Figure:
    """Draw one of `fit`'s plots on `ax`, or on a new figure, and return the figure."""
    matplotlib("figure")  # A missing extra is reported before any work is done.
    kinds = plot_kinds(fit)
    if kind is None:
        # Options narrow the choice: ``plot(x="age")`` can only mean the fit against age.
        fitting = (name for name in kinds if options.keys() <= _options(kinds[name]))
        kind = next(fitting, next(iter(kinds)))
    check_choice("kind", kind, kinds)
    check_options(options, ["kind", "ax", *sorted(_options(kinds[kind]))])
    return show(kinds[kind](fit, **options), ax)


def _options(kind: Callable[..., Page]) -> set[str]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
