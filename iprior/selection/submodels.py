"""The search of a formula's hierarchical submodels."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import iprior
from iprior.errors import (
    DataError,
    FormulaError,
    IpriorWarning,
    OptionError,
    TooLargeError,
    check_choice,
)
from iprior.models.formula_fit import FormulaFit
from iprior.models.named_fits import check_fit
from iprior.models.specification import Specification
from iprior.parallel import check_jobs, run_jobs
from iprior.report.comparison_summary import submodels_report
from iprior.report.table import Report
from iprior.selection.compare import differences
from iprior.selection.hierarchy import Hierarchy, Subset, stepwise

FEW_SUBMODELS = 128
MAX_SUBMODELS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The `best` fit that a search found. `search` is "exhaustive" or "stepwise".

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.select("mpg ~ wt + hp", ipr.datasets.load("mtcars"), ipr.lm).table.index.tolist()
    ['mpg ~ wt + hp', 'mpg ~ wt', 'mpg ~ hp', 'mpg ~ 1']
    """

    best: FormulaFit
    criterion: str
    search: str
    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row for each submodel that was fitted, by formula, the best first."""
        return self._table.copy()

    def summary(self) -> Report:
        """Return the best few submodels, to print, render or save."""
        return submodels_report(self._table, self.criterion, self.search, self.best.nobs)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def select(
    formula: str,
    data: Any,
    model: Callable[..., FormulaFit] | None = None,
    *,
    criterion: str = "aic",
    search: str = "auto",
    keep: str | Sequence[str] = (),
    n_jobs: int = 1,
    **options: Any,
) -> Selection:
    """Find the best submodel of `formula`, among those whose interactions keep their margins.

    Every submodel is fitted to the rows that the whole formula can use.

    Parameters
    ----------
    model : function, optional
        `ipr.fit` by default, or `ipr.lm` or any other model of a formula. It gets `options`.
    criterion : "aic", "bic", "caic" or "loo_rmse"
    search : "auto", "exhaustive" or "stepwise"
        "auto" tries every submodel when there are at most 128. A stepwise search adds or drops
        one term at a time, from the whole formula and again from the smallest.
    keep : str or list of str
        Terms that every submodel has.
    n_jobs : int
        The number of joblib workers. The result does not depend on it.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.select("mpg ~ .", ipr.datasets.load("mtcars"), ipr.lm, criterion="bic").best.formula
    'mpg ~ wt + qsec + am'
    """
    check_choice("criterion", criterion, ("aic", "bic", "caic", "loo_rmse"))
    check_choice("search", search, ("auto", "exhaustive", "stepwise"))
    check_jobs(n_jobs)
    if model is not None and not callable(model):
        raise OptionError(f"model={model!r} is not a function. Give one such as ipr.lm.")
    # Only the winner's warnings matter, and it is fitted again at the end.
    with warnings.catch_warnings(action="ignore", category=IpriorWarning):
        whole = (model or iprior.fit)(formula, data, **options)
        check_fit("What `model` returned", whole)
        if not hasattr(type(whole), criterion):
            raise OptionError(f"This kind of model has no {criterion}. Use criterion='aic'.")
        spec = common_rows(whole)
        hierarchy = Hierarchy(whole.frame.formula, keep, _fits_without_terms(spec))
        figures: dict[Subset, dict[str, Any]] = {}

        def scores(subsets: Iterable[Subset]) -> list[float]:
            subsets = list(subsets)
            new = [subset for subset in subsets if subset not in figures]
            found = run_jobs(partial(_figures, spec, criterion), map(hierarchy.terms, new), n_jobs)
            figures.update(zip(new, found, strict=True))
            values = np.array([figures[subset][criterion] for subset in subsets])
            return list(np.where(np.isfinite(values), values, np.inf))

        every = _listed(hierarchy, search)
        if every is None:
            stepwise(hierarchy, scores)
        else:
            scores(every)
    table = pd.DataFrame(figures.values()).assign(size=list(map(len, figures)))
    # Of submodels that tie, as when a term is aliased, the one with fewer terms wins.
    table = table.assign(**differences(table[criterion])).sort_values(["delta", "size"])
    if table["delta"].isna().all():
        raise DataError(f"No submodel has a finite {criterion}. Use another criterion.")
    best = spec.with_terms(hierarchy.terms(list(figures)[table.index[0]])).fit()
    table = table.set_index("formula")
    _check_unranked(table["unranked_error"], best, criterion)
    table = table.drop(columns=["size", "unranked_error"] + ["weight"] * (criterion == "loo_rmse"))
    return Selection(best, criterion, "stepwise" if every is None else "exhaustive", table)


def _fits_without_terms(spec: Specification[Any]) -> bool:
    """A penalised model, for one, needs a term to penalise."""
    try:
        spec.with_terms(()).fit()
    except FormulaError:
        return False
    return True


def _check_unranked(errors: pd.Series, best: FormulaFit, criterion: str) -> None:
    """A submodel that interpolates has no likelihood, yet it may predict far the best."""
    if errors.notna().any() and errors.min() < getattr(best, "loo_rmse", np.nan):
        raise DataError(
            f"{errors.idxmin()} passes through every row, so it has no {criterion}, and yet it "
            "predicts better than the best submodel that has one. Use criterion='loo_rmse'."
        )


def common_rows(fit: FormulaFit) -> Specification[Any]:
    """Return `fit`'s specification, ready for other terms: on its rows, and with no `start`."""
    spec = fit.spec.on_rows(fit.frame.positions) if fit.frame.n_dropped else fit.spec
    return spec.with_options(start=None) if "start" in spec.options else spec


def _listed(hierarchy: Hierarchy, search: str) -> list[Subset] | None:
    """Return every submodel, or None for a stepwise search."""
    if search != "exhaustive":
        return hierarchy.subsets(FEW_SUBMODELS) if search == "auto" else None
    every = hierarchy.subsets(MAX_SUBMODELS)
    if every is None:
        raise TooLargeError(
            f"The formula has more than {MAX_SUBMODELS:,} submodels. "
            "Use search='stepwise', or hold some terms in with `keep`."
        )
    return every


def _figures(
    spec: Specification[Any], criterion: str, terms: Iterable[tuple[str, ...]]
) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore", category=IpriorWarning):
        fit = spec.with_terms(terms).fit()
        names = ("formula", "loglik", "n_params", "edf", "aic", "bic", criterion, "converged")
        figures = {name: getattr(fit, name) for name in names}
        ranked = np.isfinite(figures[criterion])
        return figures | {"unranked_error": np.nan if ranked else getattr(fit, "loo_rmse", np.nan)}
