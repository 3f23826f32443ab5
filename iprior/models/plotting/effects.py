"""Plots of what a model says: its fitted function, and the part that each term plays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from iprior.arrays import Array
from iprior.errors import OptionError, check_choice
from iprior.models.categorical import CategoricalFit
from iprior.models.named_fits import named_fits
from iprior.models.plotting.covariates import Covariates
from iprior.models.plotting.panels import Function, Scene
from iprior.report.plots.page import Page
from iprior.report.plots.points import sample_rows

MOST_PANELS = 12
_PARTIAL_RESIDUALS = 2500


def prediction(fit: Any, covariates: Covariates, at: Mapping[str, Any], **options: Any) -> Function:
    """The fit's predictions, with the columns that a grid lacks held `at` or at typical values."""

    def predict(new: pd.DataFrame) -> pd.DataFrame:
        held = {name: value for name, value in at.items() if name in covariates.needed}
        values = fit.predict(covariates.complete(new.assign(**held)), **options)
        return values if isinstance(values, pd.DataFrame) else values.to_frame("fit")

    return predict


def held_values(
    covariates: Covariates, at: Mapping[str, Any] | None, varied: Sequence[str]
) -> dict:
    if at is not None and not isinstance(at, Mapping):
        raise OptionError(f"at must map columns to values, such as {{'age': 40}}; got {at!r}.")
    for name, value in (at or {}).items():
        if name in varied or not pd.api.types.is_scalar(value):
            raise OptionError(f"at[{name!r}] must be one value, of a column that is not an axis.")
        check_choice("at", name, covariates.needed)
    return dict(at or {})


def _overlay(fit: Any, others: Mapping[str, Any] | None, label: str | None) -> dict[str, Any]:
    """All the fits to draw, by their names in the legend."""
    if others is None:
        return {label or "": fit}
    named = {str(name): other for name, other in named_fits(others, "others").items()}
    response = fit.frame.formula.response
    for name, other in named.items():
        if getattr(other, "classes", None) != getattr(fit, "classes", None):
            raise OptionError(
                f"{name!r} does not predict the same classes. Overlay like with like."
            )
        if other.frame.formula.response != response:
            raise OptionError(
                f"{name!r} models {other.frame.formula.response}, not {response}. "
                "Overlay fits of one response."
            )
    if any(other is fit for other in named.values()):
        return named
    label = fit.frame.formula.text if label is None else label
    if label in named:
        raise OptionError(f"Two fits are called {label!r}. Give this one another label=.")
    return {label: fit, **named}


def against(scene: Scene, x: str, by: str | None, levels: Sequence[object] | None = None) -> Page:
    if x in scene.covariates.factors:
        return Page([scene.levels(x, by)])
    return Page([scene.curves(x)]) if by is None else scene.groups(x, by, levels)


def choose_axes(
    covariates: Covariates, names: Sequence[str], x: str | None
) -> tuple[Any, str | None]:
    """Choose the column across the plot, a number if there is one, and the factor to split by."""
    if x is None:
        x = next((n for n in names if n in covariates.numbers), covariates.largest_factor(names))
    return x, covariates.largest_factor([name for name in names if name != x])


def _response(fit: Any) -> tuple[str, Array]:
    """The label of what `fit` predicts, and its observed values."""
    if not isinstance(fit, CategoricalFit):
        return fit.frame.formula.response, fit.frame.y
    return f"Probability of {fit.classes[1]}", fit._response.observed[:, 1]


def fitted_function(
    fit: Any,
    *,
    x: str | None = None,
    by: str | bool = True,
    levels: Sequence[object] | None = None,
    at: Mapping[str, Any] | None = None,
    interval: str | None = "confidence",
    level: float = 0.95,
    others: Mapping[str, Any] | None = None,
    label: str | None = None,
    exclude: Sequence[str] = (),
) -> Page:
    """The data and the fit against one covariate, by group if there is one."""
    covariates = Covariates(fit.frame)
    excluded = covariates.columns_only_in(exclude)
    free = [
        name
        for name in covariates.names
        if name not in {*excluded, *held_values(covariates, at, ())}
    ]
    x, group = choose_axes(covariates, free, x)
    covariates.check("x", x, covariates.names)
    if by is not True:
        group = by or None
    if group is not None:
        covariates.check("by", group, [name for name in covariates.factors if name != x])
    if levels is not None and (group is None or x in covariates.factors):
        raise OptionError("levels chooses among curves by group, and this plot has none.")
    varied = [x, *filter(None, [group])]
    held = held_values(covariates, at, varied)
    functions = {}
    for name, each in _overlay(fit, others, label).items():
        own = covariates if each is fit else Covariates(each.frame)
        options: dict[str, Any] = {"exclude": exclude} if each is fit and exclude else {}
        # Bands on top of each other hide the curves, so only this fit has one.
        if each is fit and interval is not None:
            options |= {"interval": interval, "level": level}
        functions[name] = prediction(each, own, held, **options)
    scene = Scene(covariates, functions, *_response(fit))
    within = group
    if x in covariates.factors:
        within, varied = None, [*varied, covariates.parent(x)]
    note = covariates.held_note([*varied, *excluded], held, within)
    return against(scene, x, group, levels).noted(note)


def surface_axes(covariates: Covariates, x: str | None, y: str | None) -> tuple[str, str]:
    """Choose two numbers: by default, the first two that share a term."""
    numbers = covariates.numbers
    if len(numbers) < 2:
        raise OptionError("A surface needs two numeric covariates. Use kind='fit'.")
    in_terms = ([n for n in names if n in numbers] for names in covariates.by_term.values())
    pair = next((names for names in in_terms if len(names) == 2), numbers)
    x = next(name for name in pair if name != y) if x is None else x
    y = next(name for name in pair if name != x) if y is None else y
    covariates.check("x", x, numbers)
    covariates.check("y", y, [name for name in numbers if name != x])
    return x, y


def surface(
    fit: Any, *, x: str | None = None, y: str | None = None, at: Mapping[str, Any] | None = None
) -> Page:
    """Contours of the fit over two numbers."""
    covariates = Covariates(fit.frame)
    x, y = surface_axes(covariates, x, y)
    held = held_values(covariates, at, [x, y])
    scene = Scene(covariates, {"": prediction(fit, covariates, held)}, fit.frame.formula.response)
    return Page([scene.surface(x, y)]).noted(covariates.held_note([x, y], held))


def partial_effects(
    fit: Any, *, terms: str | Sequence[str] | None = None, residuals: bool = True
) -> Page:
    """A panel for each term of an I-prior, or for each covariate of any other model."""
    covariates = Covariates(fit.frame)
    by_term = hasattr(fit, "partial")
    columns = covariates.by_term if by_term else {name: [name] for name in covariates.names}
    drawable = [t for t, names in columns.items() if len(set(names) - {*covariates.factors}) <= 2]
    wanted = [terms] if isinstance(terms, str) else list(terms or drawable[:MOST_PANELS])
    if by_term:  # a column may stand for its kernel
        wanted = [fit._design.term_labels[fit._design.term_named(term)] for term in wanted]
    for term in wanted or [""]:
        covariates.check("terms", term, drawable)
    rows = sample_rows(fit.nobs, _PARTIAL_RESIDUALS)
    panels = []
    function: Function
    for term in wanted:
        names = columns[term]
        if by_term:
            function, y_label = partial(_term_effect, fit, covariates, term), f"Effect of {term}"
        else:
            function = prediction(fit, covariates, {}, interval="confidence")
            y_label = fit.frame.formula.response
        scene = Scene(covariates, {"": function}, y_label)
        if residuals and len(names) == 1 and not isinstance(fit, CategoricalFit):
            effect = function(covariates.data[names].iloc[rows].reset_index(drop=True))[
                "fit"
            ].to_numpy()
            scene = replace(scene, y=effect + fit.residuals.to_numpy()[rows], rows=rows)
        panels.append(_term_panel(scene, names))
    notes = []
    if not by_term and len(columns) > 1:
        notes.append("Each with the other covariates at typical values")
    if terms is None and len(wanted) < len(columns):
        notes.append(f"{len(wanted)} of {len(columns)} terms")
    return Page(panels).noted("; ".join(notes))


def _term_effect(fit: Any, covariates: Covariates, term: str, new: pd.DataFrame) -> pd.DataFrame:
    return fit.partial(term, covariates.complete(new))


def _term_panel(scene: Scene, names: list[str]) -> Any:
    covariates = scene.covariates
    varied = [name for name in names if name in covariates.numbers]
    if len(varied) == 2:
        page, by = Page([scene.surface(*varied)]), None
    else:
        x, by = choose_axes(covariates, names, None)
        page, varied = against(scene, x, by), [x, *filter(None, [by])]
    unused = [name for name in covariates.needed if name not in names]
    page = page.noted(covariates.held_note([*varied, *unused], {}, by))
    return page.in_one or page.panels[0]
