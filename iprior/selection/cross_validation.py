"""The error of predicting rows that a fit has not seen."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError, IpriorError, OptionError
from iprior.estimation.error_model import codes_of
from iprior.formula import model_frame
from iprior.models.arguments import check_count, generator
from iprior.models.base import Fit
from iprior.models.formula_fit import FormulaFit, Loss
from iprior.models.named_fits import check_fit
from iprior.models.specification import Specification
from iprior.parallel import run_jobs
from iprior.report.comparison_summary import cross_validation_report
from iprior.report.table import Report


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """What each row cost when it was held out. Each score is also an attribute, as in `rmse`.

    Examples
    --------
    >>> import iprior as ipr
    >>> result = ipr.cross_validate(ipr.lm("mpg ~ wt", ipr.datasets.load("mtcars")), 4)
    >>> result.folds["nobs"].tolist(), list(result.scores.index)
    ([8, 8, 8, 8], ['rmse', 'mae'])
    """

    formula: str
    grouped: bool
    _assignment: pd.Series
    _predictions: pd.Series | pd.DataFrame
    _losses: dict[str, Loss]

    @property
    def assignment(self) -> pd.Series:
        """The fold of each row, from 1."""
        return self._assignment.copy()

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        """Each row's prediction by the fit that left it out."""
        return self._predictions.copy()

    @property
    def scores(self) -> pd.Series:
        """The errors over all rows."""
        return pd.Series({name: loss.score() for name, loss in self._losses.items()}, name="score")

    @property
    def std_errors(self) -> pd.Series:
        """Of `scores`, from how much the folds differ. They are rough, since the fits overlap."""
        errors = {}
        for name, loss in self._losses.items():
            weights = _weights(loss)
            excess = weights * (loss.values - np.average(loss.values, weights=weights))
            totals = np.bincount(self._assignment, excess)[1:]
            error = np.sqrt(len(totals)) * totals.std(ddof=1) / weights.sum()
            errors[name] = error / (2 * loss.score()) if loss.root and error else error
        return pd.Series(errors, name="std_error")

    @property
    def folds(self) -> pd.DataFrame:
        """A row per fold: its size, `nobs`, and its scores."""
        sizes = np.bincount(self._assignment)[1:]
        table = pd.DataFrame({"nobs": sizes}, pd.RangeIndex(1, len(sizes) + 1, name="fold"))
        for name, loss in self._losses.items():
            weights = _weights(loss)
            totals = np.bincount(self._assignment, weights * loss.values)[1:]
            means = totals / np.bincount(self._assignment, weights)[1:]
            table[name] = np.sqrt(means) if loss.root else means
        return table

    def summary(self) -> Report:
        """Return the scores, to print, render or save."""
        kind = "grouped fold" if self.grouped else "fold"
        sizes = self.folds["nobs"]
        return cross_validation_report(self.formula, self.scores, self.std_errors, sizes, kind)

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("_losses", ()):
            raise AttributeError(f"A cross-validation has no attribute {name!r}.")
        return self._losses[name].score()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def cross_validate(
    fit: FormulaFit, folds: int = 10, *, groups: Any = None, seed: Any = 0, n_jobs: int = 1
) -> CrossValidation:
    """Fit the model again without each fold of its rows, and predict that fold.

    Knots, centring, scales and tuned penalties are all learned afresh in each fold. A categorical
    response is spread evenly over the folds, unless they are grouped.

    Parameters
    ----------
    folds : int
        From 2 to the number of rows, or of groups.
    groups : str or array, optional
        A column of the data, or a value for each of its rows. A group is held out whole. An
        I-prior predicts a level that it has not seen as the average of the levels that it has.
    seed : int or Generator
        Decides the folds. Fits to the same rows get the same folds from the same seed.
    n_jobs : int
        The number of joblib workers. The result does not depend on it.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
    >>> round(ipr.cross_validate(fit, folds=32).rmse, 4), round(fit.loo_rmse, 4)
    (3.2017, 3.2017)
    """
    check_fit("`fit`", fit)
    check_count("folds", folds, least=2)
    fold_of = _assign(fit, folds, groups, generator(seed))
    positions = fit.frame.positions
    work = partial(_hold_out, fit._lean_spec, positions, fold_of)
    predictions, losses = zip(*run_jobs(work, range(folds), n_jobs), strict=True)
    back = np.argsort(np.argsort(fold_of, kind="stable"))
    pooled = {name: _pooled([each[name] for each in losses], back) for name in losses[0]}
    return CrossValidation(
        fit.formula,
        groups is not None,
        fit._by_row(fold_of + 1, "fold"),
        pd.concat(predictions).iloc[back].set_axis(fit.frame.index.copy()),
        pooled,
    )


def _weights(loss: Loss) -> Array:
    return np.ones(len(loss.values)) if loss.weights is None else loss.weights


def _pooled(losses: list[Loss], order: Array) -> Loss:
    values = np.concatenate([loss.values for loss in losses])[order]
    return Loss(values, losses[0].root, np.concatenate(list(map(_weights, losses)))[order])


def _assign(fit: FormulaFit, folds: int, groups: Any, rng: np.random.Generator) -> Array:
    codes = None if groups is None else _group_codes(fit, groups)
    count, unit = (fit.nobs, "rows") if codes is None else (codes.max() + 1, "groups")
    if folds > count:
        raise OptionError(f"folds={folds} is more than the {count} {unit}. Give at most {count}.")
    shuffled = rng.permutation(count)
    strata = fit._strata if codes is None else None
    if strata is not None:
        shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
    fold_of = np.argsort(shuffled) % folds
    return fold_of if codes is None else fold_of[codes]


def _group_codes(fit: FormulaFit, groups: Any) -> Array:
    frame = model_frame(
        fit.frame.formula.with_terms(()),
        fit.spec.source.take(fit.frame.positions),
        extras={"groups": groups},
        response="numeric" if isinstance(fit, Fit) else "categorical",
    )
    if frame.n_dropped:
        raise DataError(
            f"`groups` is missing in {frame.n_dropped} of the rows fitted. Give each row a group."
        )
    return codes_of(frame.extras["groups"], "groups")[0]


def _hold_out(
    spec: Specification[Any], positions: Array, fold_of: Array, fold: int
) -> tuple[pd.Series | pd.DataFrame, dict[str, Loss]]:
    held_out = spec.source.take(positions[fold_of == fold])
    try:
        fit = spec.on_rows(positions[fold_of != fold]).fit()
        options = {name: True for name in fit._predict_options if name == "allow_new_levels"}
        rows = fit._encode(held_out, with_response=True, **options)
        return fit._predictions(rows, **options), fit._losses(rows, **options)
    except IpriorError as error:
        raise DataError(
            f"The other rows cannot predict fold {fold + 1}. {error} "
            "It may help to use more folds, to merge rare levels, or not to model `groups`."
        ) from error
