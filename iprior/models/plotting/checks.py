"""Plots of how well a model fits, and of how its estimates came about."""

from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical
from iprior.errors import DataError, OptionError
from iprior.linear.least_squares import LEVERAGE_ONE
from iprior.models.arguments import check_count
from iprior.report.plots.diagnostics import PredictivePanel, QuantilePanel, ScatterPanel
from iprior.report.plots.effects import Band, LevelPanel
from iprior.report.plots.page import Page
from iprior.report.plots.paths import PathPanel, TracePanel

_FITTED, _STANDARDISED = "Fitted value", "Standardised residual"
_DRAWS, _SIMULATED_VALUES = 50, 5_000_000


def observed(fit: Any) -> Page:
    """The response against the fitted values."""
    response = fit.frame.formula.response
    return Page([ScatterPanel(fit.fitted.to_numpy(), fit.frame.y, _FITTED, response, slope=1)])


def residuals(fit: Any) -> Page:
    """Residuals against the fitted values, with weights and correlation taken out."""
    values = fit.whitened_residuals.to_numpy()
    name = "Residual" if np.array_equal(values, fit.residuals) else "Whitened residual"
    title = "Residuals against fitted"
    panel = ScatterPanel(fit.fitted.to_numpy(), values, _FITTED, name, title, slope=0, trend=True)
    return Page([panel])


def _standardised(fit: Any) -> tuple[Array, Array]:
    """Residuals over ``sigma sqrt(1 - leverage)``, and which rows have one."""
    left = 1 - fit.leverage.to_numpy()
    free = left >= LEVERAGE_ONE
    if not (free.any() and fit.sigma > 0):
        raise DataError("The fit passes through every row, so it has no residuals to check.")
    return fit.whitened_residuals.to_numpy()[free] / (fit.sigma * np.sqrt(left[free])), free


def normal_quantiles(fit: Any) -> Page:
    """Standardised residuals against the quantiles of the normal distribution."""
    return Page([QuantilePanel(_standardised(fit)[0])])


def diagnostics(fit: Any) -> Page:
    """The four panels that R draws for a linear model."""
    values, free = _standardised(fit)
    fitted, leverage = fit.fitted.to_numpy()[free], fit.leverage.to_numpy()[free]
    root = np.sqrt(np.abs(values))
    spread = ScatterPanel(
        fitted, root, _FITTED, f"√|{_STANDARDISED}|", "Scale-location", trend=True
    )
    pull = ScatterPanel(leverage, values, "Leverage", _STANDARDISED, "Leverage", slope=0)
    return Page([*residuals(fit).panels, QuantilePanel(values), spread, pull])


def predictive(fit: Any, *, draws: int | None = None, seed: Any = 0) -> Page:
    """The density of the response among densities of responses simulated from the fit."""
    if draws is None:
        draws = int(np.clip(_SIMULATED_VALUES // fit.nobs, 3, _DRAWS))
    check_count("draws", draws)
    simulated = fit.simulate(draws, seed).to_numpy()
    return Page([PredictivePanel(fit.frame.y, simulated, fit.frame.formula.response)])


def group_effects(fit: Any, *, by: str | None = None) -> Page:
    """Each group's intercept and slopes, with their intervals. `by` names a Pearson kernel."""
    variables = fit.frame.variables.items()
    sizes = {label: len(v.levels) for label, v in variables if isinstance(v, Categorical)}
    if not sizes:
        raise OptionError("This model has no factor, so it has no groups. Use kind='partial'.")
    by = max(sizes, key=sizes.__getitem__) if by is None else by
    panels = []
    for term, effects in fit.group_effects(by).groupby("term", sort=False, observed=True):
        band = Band(*effects[["estimate", "lower", "upper"]].to_numpy(dtype=float).T)
        panels.append(LevelPanel(list(effects["level"]), [("", band)], None, by, str(term)))
    return Page(panels)


def trace(fit: Any) -> Page:
    """The log-likelihood at each iteration."""
    return Page([TracePanel(fit.trace.index.to_numpy(), fit.trace.to_numpy())])


def path(fit: Any) -> Page:
    """The standardised coefficients against the penalty."""
    table = fit.standardised_path
    table = table[table.index > 0]
    y_label = "Coefficient of the standardised column"
    return Page(
        [PathPanel(table.index.to_numpy(), table.to_numpy(), [*table], fit.penalty, y_label)]
    )
