"""`ipr.table`: gather what several fits report, row by row."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from iprior.errors import OptionError, check_choice, suggest
from iprior.estimation.named import INTERCEPT
from iprior.models.arguments import check_count, check_level, check_options
from iprior.models.formula_fit import FormulaFit
from iprior.models.named_fits import named_fits
from iprior.report.side_by_side import (
    DEFAULT_STATISTICS,
    STATISTICS,
    Estimate,
    ModelColumn,
    Style,
    side_by_side,
)
from iprior.report.table import Report


def table(
    fits: Mapping[Any, FormulaFit] | Sequence[FormulaFit] | FormulaFit,
    *more: FormulaFit,
    uncertainty: str | None = "se",
    level: float = 0.95,
    stars: bool = False,
    digits: int = 4,
    rename: Mapping[str, str] | None = None,
    drop: str | Sequence[str] = (),
    statistics: str | Sequence[str] | None = None,
    caption: str = "",
    notes: str | Sequence[str] = (),
    **unknown: Any,
) -> Report:
    """Set models side by side, a column each.

    An I-prior shows its slopes, then the effective degrees of freedom of its other terms, then its
    kernels' parameters.

    Parameters
    ----------
    fits : dict of fits by name, a list of fits, or fits one by one
        Without names, the columns are headed by the formulas.
    uncertainty : "se", "interval" or None
        What goes under each estimate.
    level : float
        The coverage of the intervals.
    stars : bool
        Whether to mark estimates that have a valid test with p under 0.05, 0.01 and 0.001.
    digits : int
        Significant digits, from 1 to 15.
    rename : dict, optional
        New labels for terms. Terms given one label share a row.
    drop : str or list of str
        Terms to leave out, by their old names. ``*`` stands for any text: ``"lambda[*]"``.
    statistics : list of str, optional
        The rows of the footer: columns of `glance`, ``"r_squared"`` or ``"adj_r_squared"``.
    caption : str
        Goes above the table.
    notes : str or list of str
        Go below it.

    Returns
    -------
    Report
        Prints as text, and has `to_markdown`, `to_latex`, `to_html` and `save`.

    Examples
    --------
    >>> import iprior as ipr
    >>> cars = ipr.datasets.load("mtcars")
    >>> fits = {"Short": ipr.lm("mpg ~ wt", cars), "Long": ipr.lm("mpg ~ wt + hp", cars)}
    >>> ipr.table(fits, digits=3, drop="(Intercept)", rename={"wt": "Weight"}, statistics="nobs")
                   Short      Long
    --------------------------------
    Weight        -5.34    -3.88
                  (0.559)  (0.633)
    hp                     -0.0318
                           (0.00903)
    --------------------------------
    Observations  32       32
    --------------------------------
    Standard errors in parentheses.
    """
    check_options(unknown, table.__kwdefaults__ or ())
    named = named_fits([fits, *more] if more or isinstance(fits, FormulaFit) else fits)
    style = _style(uncertainty, level, stars, digits)
    columns = [_column(str(name), fit, style) for name, fit in named.items()]
    footer = _texts("statistics", DEFAULT_STATISTICS if statistics is None else statistics)
    for key in footer:
        check_choice("statistics", key, STATISTICS)
    labels = _labels(columns, rename, _texts("drop", drop))
    (caption,) = _texts("caption", [caption])
    return side_by_side(columns, labels, footer, style, caption, _texts("notes", notes))


def _style(uncertainty: str | None, level: float, stars: bool, digits: int) -> Style:
    if uncertainty is not None:
        check_choice("uncertainty", uncertainty, ("se", "interval"))
    check_level(level)
    check_count("digits", digits)
    if digits > 15:
        raise OptionError(f"digits={digits} is more than a float holds. Give at most 15.")
    if not isinstance(stars, bool):
        raise OptionError(f"stars={stars!r} is not allowed. Give True or False.")
    return Style(uncertainty, level, stars, digits)


def _texts(argument: str, value: Any) -> list[str]:
    texts = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    for text in texts:
        if not isinstance(text, str):
            raise OptionError(f"{argument} takes text, and got {text!r}.")
    return texts


def _by_term(tidy: pd.DataFrame) -> dict[str, Estimate]:
    figures = tidy[["estimate", "std_error", "lower", "upper", "p_value"]].to_numpy(dtype=float)
    return dict(zip(tidy["term"], map(Estimate._make, figures.tolist()), strict=True))


def _column(name: str, fit: Any, style: Style) -> ModelColumn:
    estimates = _by_term(fit.tidy(style.level))
    figures = fit.glance().iloc[0].to_dict()
    figures |= {key: getattr(fit, key, math.nan) for key in ("r_squared", "adj_r_squared")}
    known = {key: float(value) for key, value in figures.items() if not math.isnan(value)}
    edfs, parameters = {}, {}
    if is_iprior := hasattr(type(fit), "slopes"):
        tests = _term_tests(fit) if style.stars else {}
        parameters = {t: value for t, value in estimates.items() if not t.startswith(INTERCEPT)}
        estimates = {t: value for t, value in estimates.items() if t not in parameters}
        slopes = fit.slopes(style.level)
        slopes["p_value"] = slopes["term"].map(tests)
        if "class" in slopes:  # a kernel's test is of all the classes together
            terms = [
                f"{t}[{label}]" for t, label in zip(slopes["term"], slopes["class"], strict=True)
            ]
            slopes = slopes.assign(term=terms, p_value=math.nan)
        estimates |= _by_term(slopes)
        edfs = {
            term: Estimate(edf, p_value=tests.get(term, math.nan))
            for term, edf in zip(fit.terms["term"], fit.terms["edf"], strict=True)
            if term not in estimates
        }
    return ModelColumn(
        name=name,
        response=fit.frame.formula.response,
        estimates=estimates,
        edfs=edfs,
        parameters=parameters,
        statistics=known,
        is_iprior=is_iprior,
        interacts=any(len(term) > 1 for term in fit.frame.formula.terms),
        is_marginal=fit._likelihood == "marginal",
        converged=fit.converged,
    )


def _term_tests(fit: Any) -> dict[str, float]:
    """A kernel's test drops all its terms, so it tests a term only if there are no others."""
    uses = Counter(label for term in fit.frame.formula.terms for label in term)
    tests = zip(fit.kernels["kernel"], fit.kernels["p_value"], strict=True)
    return {kernel: p_value for kernel, p_value in tests if uses[kernel] == 1}


def _labels(columns: Sequence[ModelColumn], rename: Any, drop: Sequence[str]) -> dict[str, str]:
    """The label of each term that is kept."""
    terms = dict.fromkeys(term for column in columns for term in column.terms)
    if not isinstance(rename, Mapping | None):
        raise OptionError("rename must be a dict of new labels, such as {'wt': 'Weight'}.")
    for term in rename or {}:
        if term not in terms:
            raise OptionError(f"rename: no model has the term {term!r}.{suggest(term, terms)}")
    dropped = {term for pattern in drop for term in _matches(pattern, terms)}
    labels = {term: str((rename or {}).get(term, term)) for term in terms if term not in dropped}
    for column in columns:
        for label, count in Counter(labels[t] for t in column.terms if t in labels).items():
            if count > 1:
                raise OptionError(
                    f"rename gives {count} terms of {column.name!r} the label {label!r}. "
                    "Give each its own."
                )
    return labels


def _matches(pattern: str, terms: Collection[str]) -> list[str]:
    if pattern in terms:
        return [pattern]
    wildcard = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)
    if matches := list(filter(wildcard.fullmatch, terms)):
        return matches
    raise OptionError(
        f"drop: no model has the term {pattern!r}.{suggest(pattern, terms)} "
        "Use * for any text, such as the levels of a factor."
    )
