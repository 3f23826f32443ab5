"""Plots of a model of classes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError
from iprior.formula import Source
from iprior.models.arguments import check_count
from iprior.models.categorical import CategoricalFit
from iprior.models.class_response import counts_of
from iprior.models.plotting import effects
from iprior.models.plotting.covariates import Covariates, drawn
from iprior.models.plotting.panels import Function, Scene
from iprior.report.plots.classes import CalibrationPanel, DecisionPanel
from iprior.report.plots.page import Page
from iprior.report.plots.points import sample_rows

_GRID_POINTS, _MOST_POINTS, _MOST_BANDS = 100, 1000, 6


def _columns(probabilities: pd.Series | pd.DataFrame) -> Array:
    """A column for every class, when there are two as well."""
    p = probabilities.to_numpy().reshape(len(probabilities), -1)
    return np.hstack([1 - p, p]) if p.shape[1] == 1 else p


def _one_class(predict: Function, label: Any, last: list[Any], new: pd.DataFrame) -> pd.DataFrame:
    """Pick one class's columns. `last` keeps the prediction, which the other classes share."""
    if not last or last[0] is not new:
        last[:] = new, predict(new)
    table = last[1]
    if table.columns.nlevels == 1:
        return table[label].to_frame("fit")
    return table.xs(label, axis=1, level=1)


def probability_curves(
    fit: CategoricalFit,
    *,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    interval: str | None = "confidence",
    level: float = 0.95,
) -> Page:
    """Each of several classes' probability against one covariate."""
    covariates = Covariates(fit.frame)
    fixed = effects.held_values(covariates, at, ())
    x, _ = effects.choose_axes(covariates, [n for n in covariates.names if n not in fixed], x)
    covariates.check("x", x, covariates.names)
    held = effects.held_values(covariates, at, [x])
    interval = interval if len(fit.classes) <= _MOST_BANDS else None
    predict = effects.prediction(fit, covariates, held, interval=interval, level=level)
    last: list[Any] = []
    functions = {str(label): partial(_one_class, predict, label, last) for label in fit.classes}
    scene = Scene(covariates, functions, "Probability")
    panel = scene.levels(x) if x in covariates.factors else scene.curves(x)
    page = Page([replace(panel, legend_title=fit.frame.formula.response)])
    return page.noted(covariates.held_note([x], held))


def decision_surface(
    fit: CategoricalFit,
    *,
    x: str | None = None,
    y: str | None = None,
    at: Mapping[str, Any] | None = None,
) -> Page:
    """The most probable class over two numbers, with the observations."""
    covariates = Covariates(fit.frame)
    x, y = effects.surface_axes(covariates, x, y)
    held = effects.held_values(covariates, at, [x, y])
    across, up = (covariates.span(name, _GRID_POINTS) for name in (x, y))
    new = pd.MultiIndex.from_product([up, across], names=[y, x]).to_frame(index=False)
    p = _columns(effects.prediction(fit, covariates, held)(new))
    rows = sample_rows(fit.nobs, _MOST_POINTS)
    panel = DecisionPanel(
        drawn(across),
        drawn(up),
        p.T.reshape(-1, len(up), len(across)),
        (covariates.values(x)[rows], covariates.values(y)[rows]),
        fit._response.counts[rows].argmax(axis=1),
        fit.classes,
        x,
        y,
        fit.frame.formula.response,
    )
    return Page([panel]).noted(covariates.held_note([x, y], held))


def calibration(fit: CategoricalFit, *, test: Any = None, bins: int = 10) -> Page:
    """How often events happened, against their probability: in the rows fitted, or in `test`.

    With more than two classes, each class of each row is one event.
    """
    check_count("bins", bins, least=2)
    rows = fit.frame.rows if test is None else fit._encode(Source.of(test), with_response=True)
    if not rows.complete.any():
        raise DataError(
            "No row of `test` has the response and every covariate. Give complete rows."
        )
    counts = counts_of(rows, fit.frame.formula.response)
    p = np.exp(fit._fitted_logs if test is None else fit._logs(rows))
    binary = len(fit.classes) == 2
    trials = np.broadcast_to(counts.sum(axis=1, keepdims=True), p.shape)
    p, counts, trials = (each[:, int(binary) :].ravel() for each in (p, counts, trials))
    # Bins of equal width suit several classes, where most probabilities are near zero.
    shares = np.arange(1, min(bins, len(p))) / min(bins, len(p))
    codes = np.digitize(p, np.quantile(p, shares) if binary else shares)
    expected, events, sizes = (np.bincount(codes, each) for each in (p * trials, counts, trials))
    used = sizes > 0
    label = f"Probability of {fit.classes[1] if binary else 'a class'}"
    title = f"Calibration on the {'rows fitted' if test is None else 'test rows'}"
    return Page([CalibrationPanel(expected[used], events[used], sizes[used], label, title)])
