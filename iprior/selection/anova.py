"""Tests of the terms of one model, and between nested models."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from iprior.errors import OptionError
from iprior.estimation.kernel_tests import RatioTest
from iprior.models.formula_fit import FormulaFit
from iprior.models.least_squares import LinearFit
from iprior.report import anova_summary as report
from iprior.selection import f_tests
from iprior.selection.nesting import iprior_nested
from iprior.selection.printed import PrintedFrame
from iprior.selection.rows import check_comparable
from iprior.selection.submodels import common_rows


def anova(*fits: FormulaFit) -> PrintedFrame:
    """Test the terms of one fit, or each of several fits against the one before it.

    One least squares fit gets R's sequential table, and several get F tests, in the order given.
    One I-prior fit gets a likelihood-ratio test of each kernel, and of its interactions. Several
    I-prior fits, or linear fits that estimate parameters of `errors`, get likelihood-ratio tests,
    from the smallest model up. Models that are not nested get no p-value.

    An interaction has no parameter of its own under the default `interaction_unit`. To test it
    against an additive model, it is fitted again with ``interaction_unit="estimate"``.

    Returns
    -------
    DataFrame, which also prints and saves as a report
        Its tests are in the columns `df`, `statistic` and `p_value`.

    Examples
    --------
    >>> import iprior as ipr
    >>> orange = ipr.datasets.load("orange")
    >>> additive = ipr.lm("circumference ~ age + tree", data=orange)
    >>> ipr.anova(additive, additive.update(". ~ . + age:tree"))
    Analysis of Variance Table
    <BLANKLINE>
    Model 1: circumference ~ age + tree
    Model 2: circumference ~ age + tree + age:tree
    <BLANKLINE>
      Res.Df    RSS Df Sum of Sq      F    Pr(>F)
    1     29 6753.9
    2     25 2711.0  4    4042.9 9.3206 9.402e-05 ***
    ...
    """
    if not fits:
        raise OptionError("anova needs a fit, or several: anova(smaller, larger).")
    check_comparable({f"Model {number}": fit for number, fit in enumerate(fits, 1)})
    linear = [fit for fit in fits if isinstance(fit, LinearFit)]
    if len(linear) < len(fits) and not all(hasattr(type(fit), "kernels") for fit in fits):
        raise OptionError(
            "anova tests fits that all come from ipr.lm, or all from ipr.fit. For "
            f"{' and '.join(dict.fromkeys(fit.title for fit in fits))} no test is valid: "
            "use ipr.compare or ipr.cross_validate."
        )
    if not linear:
        return _kernels(fits[0]) if len(fits) == 1 else _ipriors(fits)
    if len(linear) == 1:
        table, response = f_tests.sequential(linear[0]), linear[0].frame.formula.response
        return PrintedFrame.of(table, report.sequential_report(table, response, _sandwich(linear)))
    if any(fit.record.n_error_params for fit in linear):
        linear.sort(key=lambda fit: fit.n_params)
        nested = [f_tests.linear_nested(*pair) for pair in pairwise(linear)]
        return _likelihood_ratios(linear, nested, [])
    table, untested = f_tests.nested(linear)
    notes = [*map(report.not_nested, untested), *_sandwich(linear)]
    return PrintedFrame.of(table, report.nested_report(table, list(map(_described, linear)), notes))


def _sandwich(fits: Sequence[LinearFit]) -> list[str]:
    cov = max(fits, key=lambda fit: fit.rank).record.cov
    return [] if cov == "classical" else [f"F is a Wald test, with the {cov} covariance."]


def _described(fit: FormulaFit) -> str:
    """The formula, and the options that tell it from a model of the same formula."""
    usual = {"interaction_unit": "sigma", "intercept": "gls", "psi": None, "link": None}
    options = fit.spec.options
    parts = [f"{k}={options[k]!r}" for k, v in usual.items() if options.get(k, v) != v]
    if options.get("weights") is not None:
        parts.append("weighted")
    if options.get("errors") is not None:
        parts.append(f"{type(options['errors']).__name__} errors")
    return ", ".join([fit.formula, *parts])


def _unit(fit: FormulaFit) -> Any:
    return fit.spec.options["interaction_unit"]


def _ipriors(given: Sequence[FormulaFit]) -> PrintedFrame:
    fits = sorted(given, key=lambda fit: (fit.n_params, len(fit.frame.formula.terms)))
    nested, notes = [], []
    for place in range(1, len(fits)):
        small, large = fits[place - 1 : place + 1]
        nested.append(iprior_nested(small, large, _unit(large)))
        if not nested[-1] and _unit(large) == "sigma" and iprior_nested(small, large, "estimate"):
            fits[place] = common_rows(large).with_options(interaction_unit="estimate").fit()
            nested[-1] = True
            notes.append(report.refitted(f"Model {place + 1}"))
    return _likelihood_ratios(fits, nested, notes)


def _likelihood_ratios(
    fits: Sequence[FormulaFit], nested: Sequence[bool], notes: list[str]
) -> PrintedFrame:
    figures = ("n_params", "loglik", "aic", "bic")
    rows = [{name: getattr(fit, name) for name in figures} for fit in fits]
    for number, ((small, large), valid) in enumerate(zip(pairwise(fits), nested, strict=True), 2):
        if not valid:
            notes.append(report.not_nested(number))
        elif not np.isfinite(small.loglik + large.loglik):
            notes.append(f"Model {number - 1} or {number} interpolates, so there is no test.")
        else:
            rows[number - 1] |= _test(small, large)
    index = pd.RangeIndex(1, len(fits) + 1, name="model")
    table = pd.DataFrame(rows, index, [*figures, "df", "statistic", "p_value"])
    models = list(map(_described, fits))
    return PrintedFrame.of(table, report.likelihood_ratio_report(table, models, notes))


def _test(small: FormulaFit, large: FormulaFit) -> dict[str, float]:
    df = round(large.n_params - small.n_params)
    return RatioTest.of(large.loglik - small.loglik, df)._asdict()


def _kernels(fit: Any) -> PrintedFrame:
    rows = {row.kernel.label: {"edf": row.edf, **row.test._asdict()} for row in fit._kernel_rows}
    notes, terms = [] if rows else ["It has no kernel to test."], fit.frame.formula.terms
    main_effects = [term for term in terms if len(term) == 1]
    if 0 < len(main_effects) < len(terms):
        spec, large = common_rows(fit), fit
        if _unit(fit) != "estimate":
            large = spec.with_options(interaction_unit="estimate").fit()
            notes.append(report.refitted("The model"))
        rows["(all interactions)"] = _test(spec.with_terms(main_effects).fit(), large)
    index = pd.Index(list(rows), name="kernel")
    table = pd.DataFrame(list(rows.values()), index, ["edf", "df", "statistic", "p_value"])
    return PrintedFrame.of(table, report.deletion_report(table, _described(fit), notes))
