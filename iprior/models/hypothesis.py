"""A linear hypothesis as users give it, and the result of its test."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from iprior.arrays import Array
from iprior.errors import OptionError
from iprior.estimation.definite import numbers_of
from iprior.linear.hypotheses import Hypothesis, LinearTest, linear_test, read_equations
from iprior.linear.least_squares import FTest, LeastSquares
from iprior.models.arguments import check_count
from iprior.report.linear_summary import hypothesis_summary
from iprior.report.table import Report


def read_hypothesis(
    hypothesis: Any, values: Any, names: tuple[str, ...], terms: Mapping[str, Array]
) -> Hypothesis:
    """Read equations, the labels of `terms` (which map to their columns), or a matrix."""
    p = len(names)
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if p and isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts):
        if values is not None:
            raise OptionError("`values` goes with a matrix. Write the values in the equations.")
        rows = np.vstack(
            [np.eye(p + 1)[terms[t]] if t in terms else read_equations(t, names) for t in texts]
        )
        L, right = rows[:, :-1], 0.0 - rows[:, -1]
    else:
        L = np.atleast_2d(numbers_of(hypothesis, "hypothesis"))
        if L.ndim != 2 or L.shape[1] != p or not L.size:
            raise OptionError(f"The hypothesis needs {p} columns, for {', '.join(names)}.")
        right = _for_each_equation("values", 0.0 if values is None else values, len(L))
    if not (np.isfinite(L).all() and np.isfinite(right).all()):
        raise OptionError("The hypothesis must hold finite numbers.")
    return Hypothesis(L, right)


def _for_each_equation(argument: str, value: Any, count: int) -> Array:
    values = numbers_of(value, argument)
    if values.shape not in ((), (count,)) or not np.isfinite(values).all():
        raise OptionError(f"`{argument}` must be one finite number, or {count}: one an equation.")
    return np.broadcast_to(values, count)


@dataclass(frozen=True, repr=False)
class HypothesisTest(FTest):
    """An F test: `statistic`, `df`, `df_residual` and `p_value`. It prints as a table.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.lm("mpg ~ wt", data=ipr.datasets.load("mtcars")).test("wt = -5")
    Linear hypothesis:
        Estimate  Std. Error  Hypothesis
    wt    -5.344      0.5591      -5.000
    <BLANKLINE>
    F-statistic: 0.3796 on 1 and 30 DF,  p-value: 0.5425
    """

    _test: LinearTest
    _names: tuple[str, ...]
    _rank: int
    _variance: float

    @classmethod
    def of(cls, fit: LeastSquares, hypothesis: Hypothesis, names: tuple[str, ...]) -> Self:
        test = linear_test(fit, hypothesis)
        figures = test.statistic, test.df, test.df_residual, test.p_value
        return cls(*figures, test, names, fit.solution.rank, fit.variance)

    def power(
        self,
        effect: Any = None,
        *,
        alpha: float = 0.05,
        nobs: int | None = None,
        sigma: float | None = None,
    ) -> float:
        """Return the chance of rejecting; the arguments are those of the fit's `power`."""
        test, rows = self._test, self._rank + self.df_residual
        nobs = rows if nobs is None else nobs
        check_count("nobs", nobs, least=self._rank + 1)
        check_between("alpha", alpha, 0, 1)
        precision = nobs / rows
        if sigma is not None:
            check_between("sigma", sigma, 0, np.inf)
            precision *= self._variance / sigma**2
        if effect is None:
            effect = test.estimates - test.hypothesis.values
        effect = _for_each_equation("effect", effect, len(test.estimates))
        return test.power(effect, alpha, nobs - self._rank, precision)

    def summary(self) -> Report:
        """Return the table, to render or save."""
        return hypothesis_summary(self._test, self._names)

    def __repr__(self) -> str:
        return self.summary().to_text()


def check_between(argument: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low < float(value) < high):
        raise OptionError(f"{argument}={value!r} is not allowed. Give a number in ({low}, {high}).")
