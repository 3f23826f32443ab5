"""What every fit of a formula has, whatever its kind of response."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import TooLargeError
from iprior.formula import ModelFrame, Rows, Source
from iprior.models.arguments import check_count
from iprior.models.estimated import Estimated
from iprior.models.specification import Specification
from iprior.report.table import Line, Paragraph, Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SIMULATED_VALUES = 500_000_000


class Loss(NamedTuple):
    """What each predicted row costs. A score is the mean cost, or its square `root`.

    A row of several trials has their number among the `weights`.
    """

    values: Array
    root: bool = False
    weights: Array | None = None

    def score(self) -> float:
        mean = float(np.average(self.values, weights=self.weights))
        return mean**0.5 if self.root else mean


@dataclass(frozen=True, eq=False, repr=False)
class FormulaFit(Estimated):
    """A fitted formula.

    A subclass is a frozen dataclass like this one, and gives the abstract members, here and in
    `Estimated`. It may replace `_likelihood`, `_predict_options`, `_encode` and `_strata`.

    Examples
    --------
    >>> import iprior as ipr
    >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
    >>> fit.tidy()[["term", "estimate", "std_error"]].round(2)
              term  estimate  std_error
    0  (Intercept)     37.29       1.88
    1           wt     -5.34       0.56
    """

    spec: Specification[Any]
    frame: ModelFrame

    # Whether `loglik` is given the fitted function, or has it integrated out.
    _likelihood: ClassVar[Literal["conditional", "marginal"]] = "conditional"
    # The model's own keywords of `predict`, which reach its hooks.
    _predict_options: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def title(self) -> str:
        """The kind of model, in words."""

    @property
    @abstractmethod
    def edf(self) -> float:
        """The effective degrees of freedom of the fitted function, the intercept included."""

    @property
    @abstractmethod
    def caic(self) -> float:
        """The conditional AIC: the likelihood given the fitted function, penalised by `edf`."""

    @abstractmethod
    def _accuracy(self) -> dict[str, float]:
        """Return the errors on the rows fitted, by name, for `glance` and `compare`."""

    @abstractmethod
    def _predictions(self, rows: Rows, **options: Any) -> pd.Series | pd.DataFrame:
        """Return what `predict` gives by default, for `rows` that are already encoded."""

    @abstractmethod
    def _losses(self, rows: Rows, **options: Any) -> dict[str, Loss]:
        """Return the losses of predicting `rows`, which have a response; the main one first."""

    @property
    def _strata(self) -> Array | None:
        """A code for each row, whose values cross-validation spreads evenly over the folds."""
        return None

    def _encode(self, new: Source, with_response: bool = False, **options: Any) -> Rows:
        """Evaluate the formula on new data, as far as the `_predict_options` given need it."""
        return self.frame.encode(new, with_response=with_response)

    @property
    def formula(self) -> str:
        """The formula, as text."""
        return self.frame.formula.text

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.frame.nobs

    @property
    def tic(self) -> float:
        """Takeuchi's criterion; NaN outside least squares."""
        return np.nan

    def glance(self) -> pd.DataFrame:
        """Return one row of figures for the whole model. One that has no meaning is NaN.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars"))
        >>> fit.glance()[["nobs", "aic", "loo_rmse"]].round(2)
           nobs     aic  loo_rmse
        0    32  166.03       3.2
        """
        names = ("nobs", "n_params", "edf", "loglik", "aic", "bic", "caic", "tic")
        figures = {name: getattr(self, name) for name in names}
        return pd.DataFrame([figures | self._accuracy() | {"converged": self.converged}])

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Self:
        """Return a new fit with another formula, other data or other options.

        In `formula`, ``.`` stands for that side of the old formula.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).update(". ~ . + hp").formula
        'mpg ~ wt + hp'
        """
        return self.spec.with_options(**options).revised(formula, data).fit()

    def plot(
        self, kind: str | None = None, ax: Axes | Sequence[Axes] | None = None, **options: Any
    ) -> Figure:
        """Draw on `ax`, or on a new matplotlib figure, and return the figure.

        Without a `kind`, the plot is the one that suits the model.

        Examples
        --------
        >>> import iprior as ipr
        >>> figure = ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).plot()
        >>> figure.axes[0].get_xlabel()
        'wt'
        """
        from iprior.models.plotting import plot

        return plot(self, kind, ax, **options)

    def __repr__(self) -> str:
        figures = Line("{} observations, edf {}", self.nobs, float(self.edf))
        criterion = None if np.isnan(self.aic) else Line("AIC {:.2f}", self.aic)
        warning = None if self.converged else "not converged"
        facts = Report(Paragraph(figures, criterion, warning)).to_text().replace("\n", ", ")
        formula = self.formula if len(self.formula) <= 80 else f"{self.formula[:76]} ..."
        return f"<{self.title}: {formula}; {facts}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"spec": self._lean_spec}

    @property
    def _lean_spec(self) -> Specification[Any]:
        """The specification to send elsewhere: without the columns that the model does not use."""
        return replace(self.spec, source=self.frame.source)

    def _augmented(self, added: Iterable[pd.Series]) -> pd.DataFrame:
        """Return the rows and columns used, and the `added` under names that start with a dot."""
        table = self.frame.data.set_axis(self.frame.index.copy()).copy()
        for column in added:
            name = f".{column.name}"
            while name in table:
                name = f".{name}"
            table[name] = column.array
        return table

    def _simulation_names(self, n: int) -> list[str]:
        """Name `n` sets of simulated responses, unless they are too many."""
        check_count("n", n)
        if int(n) * self.nobs > MAX_SIMULATED_VALUES:
            raise TooLargeError(
                f"{n:,} sets of {self.nobs:,} responses are more than {MAX_SIMULATED_VALUES:,} "
                "values. Simulate fewer at a time, with different seeds."
            )
        return [f"sim_{k + 1}" for k in range(n)]

    def _by_row(self, values: Array, name: str) -> pd.Series:
        """Label a value for each row used."""
        return pd.Series(values, self.frame.index.copy(), name=name, copy=True)


def with_gaps(rows: Rows, columns: Mapping[Any, Array]) -> pd.DataFrame:
    """Label values for the complete `rows`, and put NaN in the others."""
    values = np.full((len(rows.index), len(columns)), np.nan, order="F")
    for column, complete in zip(values.T, columns.values(), strict=True):
        column[rows.complete] = complete
    return pd.DataFrame(values, rows.index.copy(), list(columns), copy=False)
