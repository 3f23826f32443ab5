"""What every I-prior fit has, whatever its family."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import ConvergenceWarning, OptionError, warn
from iprior.estimation import effects, named
from iprior.estimation.attribution import Attribution, Function, Marginalised
from iprior.estimation.kernel_tests import RatioTest
from iprior.formula import ModelFrame, Rows, Source
from iprior.kernels.parametric import Pearson
from iprior.models.formula_fit import FormulaFit, with_gaps
from iprior.models.kernel_design import KernelDesign
from iprior.report import iprior_summary as report
from iprior.report.table import Report

MOST_SLOPES_SHOWN = 12  # of one term, in the summary


def intercept_of(frame: ModelFrame, intercept: str | float) -> str | float:
    """Return the option `intercept`, or 0 if the formula has none."""
    if frame.formula.intercept:
        return intercept
    if intercept not in ("gls", 0):
        raise OptionError(
            f"The formula removes the intercept, but intercept={intercept!r}. Keep one of them."
        )
    return 0.0


def warn_of_search(converged: bool, settled: bool) -> None:
    if not converged:
        warn("The fit did not converge. Raise max_iter, or loosen tol.", ConvergenceWarning)
    if not settled:
        warn(f"{report.UNSETTLED} Fit fewer rows or a simpler model.")


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(FormulaFit):
    """An I-prior fit. The effects of a categorical one are on the link's scale.

    Those of several classes have a row for each class, and sum to zero over the classes.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.fit("mpg ~ fbm(wt) + hp", data=ipr.datasets.load("mtcars")).terms["smooth"].tolist()
    [True, False]
    """

    _design: KernelDesign
    _estimate: Any

    _likelihood = "marginal"
    _predict_options = ("exclude", "allow_new_levels")

    @property
    @abstractmethod
    def _summary(self) -> Report: ...

    @property
    @abstractmethod
    def _values(self) -> dict[str, float]:
        """The estimates, by name."""

    @property
    @abstractmethod
    def _psi(self) -> float:
        """The prior variance of w, by which a term's c exceeds its coefficient in H."""

    @property
    @abstractmethod
    def _term_edf(self) -> Array: ...

    @abstractmethod
    def _kernel_test(self, k: int) -> RatioTest: ...

    @abstractmethod
    def _functions(self, point: Array | None = None) -> list[Function]:
        """Return the fitted function, or each class's, at the estimates or at another `point`."""

    def _joined(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Return the tables of the `_functions` as one."""
        (table,) = tables
        return table

    @property
    def trace(self) -> pd.Series:
        """The log-likelihood at each iteration of the last climb."""
        values = self._estimate.trace or (self.loglik,)
        return pd.Series(values, name="loglik").rename_axis("iteration")

    @property
    def kernels(self) -> pd.DataFrame:
        """A row per kernel: its lambda, the edf of its terms, and the test of dropping them."""
        rows = [
            (r.kernel.label, r.scale, r.std_error, r.edf, r.test.statistic, r.test.p_value)
            for r in self._kernel_rows
        ]
        columns = ["kernel", "lambda", "std_error", "edf", "statistic", "p_value"]
        return pd.DataFrame(rows, self._design.labels, columns)

    @property
    def terms(self) -> pd.DataFrame:
        """A row per term: its share of the edf, and whether it holds a smooth kernel."""
        design = self._design
        smooth = [any(design.kernels[k].smooth for k in term) for term in design.members]
        edf = self._term_edf
        return pd.DataFrame({"term": design.term_labels, "edf": edf, "smooth": np.bool_(smooth)})

    def kernel_matrix(self) -> pd.DataFrame:
        """Return H, with the lambdas in it, on the rows used: `fitted` is alpha + H w.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.fit("mpg ~ wt", data=ipr.datasets.load("mtcars")).kernel_matrix().shape
        (32, 32)
        """
        parameters, point = self._estimate.parameters, self._estimate.point
        c = parameters.coefficients(point[None])[0][0]
        matrix = self._design.matrix(c / self._psi, parameters.shape_values(point))
        return pd.DataFrame(matrix, self.frame.index.copy(), self.frame.index.copy(), copy=False)

    def slopes(self, level: float = 0.95) -> pd.DataFrame:
        """Return the posterior of each linear term's slope, with other covariates at their means.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.fit("mpg ~ wt", data=ipr.datasets.load("mtcars")).slopes().round(2)
          term  estimate  std_error  lower  upper
        0   wt     -5.29       0.55  -6.37   -4.2
        """
        return self._joined(self._labelled(effects.slopes(f), level) for f in self._attributions())

    def group_effects(self, name: str, level: float = 0.95) -> pd.DataFrame:
        """Return each group's intercept, at zero of the linear covariates, and its slopes.

        Both include the effect of whatever the group determines, such as its treatment.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("reaction ~ days * subject", data=ipr.datasets.load("sleepstudy"))
        >>> list(fit.group_effects("subject"))
        ['level', 'term', 'estimate', 'std_error', 'lower', 'upper']
        """
        k, factor = self._factor(name)

        def by_level(curve: Function) -> pd.DataFrame:
            found = list(effects.group_effects(curve, k, self._design.population.traits[k]))
            table = self._labelled(effects.Effects.join(found), level)
            table.insert(0, "level", list(factor.levels) * len(found))
            return table

        return self._joined(map(by_level, self._attributions()))

    def group_spread(self, name: str) -> pd.Series:
        """Return the standard deviation between groups of their intercepts, and of their slopes.

        It is the root of the posterior mean of the variance, so shrinkage does not lower it.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("reaction ~ days * subject", data=ipr.datasets.load("sleepstudy"))
        >>> list(fit.group_spread("subject").index)
        ['(Intercept)', 'days']
        """
        (k, factor), population = self._factor(name), self._design.population

        def spreads(curve: Function) -> pd.DataFrame:
            # The groups nested in these add to their effects, but not to the doubt about them.
            found, alone = (
                list(effects.group_effects(f, k, population.traits[k], deviations=True))
                for f in (Marginalised(curve, population), curve)
            )
            pairs = zip(found, alone, strict=True)
            variances = [(e.estimates**2 + a.std_errors**2) @ factor.shares for e, a in pairs]
            return pd.DataFrame({"term": [e.names[0] for e in found], "sd": np.sqrt(variances)})

        table = self._joined(map(spreads, self._functions()))
        return table.set_index(list(table)[:-1])["sd"]

    def partial(self, term: str, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return one term's part of the function, at `new` rows or on a grid over its columns.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("mpg ~ fbm(wt) + hp", data=ipr.datasets.load("mtcars"))
        >>> list(fit.partial("fbm(wt)"))
        ['wt', 'fit', 'se', 'lower', 'upper']
        """
        design, reach = self._design, self._quantile(level)
        t = design.term_named(term)
        used, new = np.arange(len(design.members)) == t, design.grid(t) if new is None else new
        rows = design.encode(Source.of(new), used, with_offset=False)
        columns = [c for k in design.members[t] for c in self.frame.columns(design.labels[k])]

        def effect(curve: Function) -> pd.DataFrame:
            mean = variance = np.empty(0)
            if rows.complete.any():
                inputs = design.inputs(rows, used)
                mean, variance = curve.moments(inputs, rows.complete.sum(), used, intercept=False)
            se = np.sqrt(variance)
            band = {"fit": mean, "se": se, "lower": mean - reach * se, "upper": mean + reach * se}
            table = with_gaps(rows, band)
            shown = dict.fromkeys(c for c in columns if c not in band and np.ndim(new[c]) == 1)
            for place, column in enumerate(shown):
                table.insert(place, column, pd.Series(new[column]).array.copy())
            return table

        return self._joined(map(effect, self._attributions()))

    def summary(self) -> Report:
        """Return the estimates, the tests of the kernels and the quality of the fit.

        Examples
        --------
        >>> import iprior as ipr
        >>> print(ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle")).summary())
        I-prior regression: accel ~ fbm(times)
        ...
        Log-likelihood: -622.91 (3 parameters), AIC: 1251.83, BIC: 1260.50
        ...
        """
        return self._summary

    def _attributions(self) -> list[Attribution]:
        """The `_functions`, for reading the effects of terms. They are too large to keep."""
        found, population = self._estimate, self._design.population
        nearby = cache(lambda point: self._functions(np.array(point)))

        def at(place: int, point: Array) -> Function:
            return Marginalised(nearby(tuple(point))[place], population)

        doubt = (found.parameters.space, found.point, found.covariances[1])
        return [
            Attribution(Marginalised(function, population), partial(at, place), *doubt)
            for place, function in enumerate(self._functions())
        ]

    @cached_property
    def _kernel_rows(self) -> list[report.KernelRow]:
        values, errors = self._values, dict(zip(self._names, self._std_errors, strict=True))
        edf = self._term_edf @ self._estimate.parameters.exponents
        names = [named.lambda_name(label) for label in self._design.labels]
        return [
            report.KernelRow(kernel, values[name], errors[name], edf[k], self._kernel_test(k))
            for k, (kernel, name) in enumerate(zip(self._design.kernels, names, strict=True))
        ]

    @property
    def _other_parameters(self) -> effects.Effects:
        """All but the lambdas."""
        lambdas = [named.lambda_name(label) for label in self._design.labels]
        rest = [place for place, name in enumerate(self._names) if name not in lambdas]
        names = [self._names[place] for place in rest]
        return effects.Effects(names, self._estimates[rest], self._std_errors[rest])

    def _search(self, method: str, **facts: bool) -> report.Search:
        found, labels = self._estimate, self._design.labels
        return report.Search(
            method=method,
            converged=self.converged,
            iterations=len(found.trace) - 1,
            ranks={labels[k]: rank for k, rank in found.ranks.items()},
            on_bound=named.names_on_bounds(found.parameters, found.point),
            pinned=[labels[k] for k in found.parameters.pinned],
            settled=found.settled,
            **facts,
        )

    @cached_property
    def _names(self) -> list[str]:
        return list(self._values)

    @property
    def _estimates(self) -> Array:
        return np.array(list(self._values.values()))

    def _used(self, options: Mapping[str, Any]) -> Array:
        """Check the options of a prediction, and mark the terms that count in it."""
        allow = options.get("allow_new_levels", False)
        if not isinstance(allow, bool | np.bool_):
            raise OptionError(f"allow_new_levels={allow!r} is not allowed. Give True or False.")
        return self._design.used(options.get("exclude"))

    def _encode(self, new: Source, with_response: bool = False, **options: Any) -> Rows:
        used, allow = self._used(options), options.get("allow_new_levels", False)
        return self._design.encode(new, used, with_response, allow_new_levels=allow)

    def _factor(self, name: str) -> tuple[int, Pearson]:
        k = self._design.kernel_named(name)
        kernel = self._design.kernels[k]
        if not isinstance(kernel, Pearson):
            raise OptionError(f"{name!r} has no groups. Name a factor, or write factor({name}).")
        return k, kernel

    def _labelled(self, found: effects.Effects, level: float) -> pd.DataFrame:
        estimates, reach = found.estimates, self._quantile(level) * found.std_errors
        columns = {"term": found.names, "estimate": estimates, "std_error": found.std_errors}
        return pd.DataFrame(columns | {"lower": estimates - reach, "upper": estimates + reach})
