"""The I-prior fit that a user holds, for a numeric response."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import ConvergenceWarning, DataError, OptionError, warn
from iprior.estimation import effects, named
from iprior.estimation.curve import Curve
from iprior.estimation.error_model import ErrorEstimates, ErrorModel
from iprior.estimation.error_structures import bind, extras
from iprior.estimation.estimate import Controls, Estimate, estimate
from iprior.estimation.kernel_tests import kernel_test, tie_test
from iprior.estimation.model import Model
from iprior.formula import Rows, Source, model_frame
from iprior.kernels.parametric import Pearson
from iprior.models.base import Fit
from iprior.models.formula_fit import with_gaps
from iprior.models.kernel_design import KernelDesign
from iprior.models.specification import Specification
from iprior.report import iprior_summary as report
from iprior.report.table import Report

if TYPE_CHECKING:
    from iprior.models.samples import Samples

MOST_SLOPES_SHOWN = 12  # of one term, in the summary


def fit_gaussian(spec: Specification[Any], controls: Controls) -> "IPriorFit":
    options = spec.options
    if options["link"] not in (None, "identity"):
        raise OptionError(f'link={options["link"]!r} needs family="binomial".')
    weights, errors, intercept = options["weights"], options["errors"], options["intercept"]
    frame = model_frame(
        spec.formula, spec.source, missing=options["missing"], extras=extras(weights, errors)
    )
    if not frame.formula.intercept:
        if intercept not in ("gls", 0):
            raise OptionError(
                f"The formula removes the intercept, but intercept={intercept!r}. Keep one of them."
            )
        intercept = 0.0
    y = frame.y if frame.offset is None else frame.y - frame.offset
    if frame.offset is not None and np.ptp(y) <= 1e-15 * np.abs(frame.y).max():
        raise DataError("The response less the offset is constant. Remove the offset.")
    design, error_model = KernelDesign.learn(frame), bind(frame, weights, errors)
    model = Model(
        design.kernels,
        design.members,
        y,
        intercept,
        options["interaction_unit"],
        options["psi"],
        None if error_model is None else error_model.structure,
    )
    found = estimate(model, controls)
    if found.boundary:
        warn(f"{report.BOUNDARY} If the errors are not tiny, fix psi= or use a smoother kernel.")
    elif not found.converged:
        warn("The fit did not converge. Raise max_iter, or loosen tol.", ConvergenceWarning)
    if not found.settled:
        warn(f"{report.UNSETTLED} Fit fewer rows or a simpler model.")
    return IPriorFit(spec, frame, design, found, error_model)


@dataclass(frozen=True, eq=False, repr=False)
class IPriorFit(Fit):
    """An I-prior regression. Whatever is costly is computed when it is first asked for.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
    <I-prior regression: accel ~ fbm(times); 133 observations, edf 13.28, AIC 1251.83>
    """

    _design: KernelDesign
    _estimate: Estimate
    _error_model: ErrorModel | None

    _likelihood = "marginal"
    _predict_options = ("exclude", "allow_new_levels")

    @property
    def title(self) -> str:
        return "I-prior regression"

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood; NaN for a `boundary` fit."""
        return self._estimate.loglik

    @property
    def n_params(self) -> int:
        return self._estimate.parameters.n_params

    @property
    def edf(self) -> float:
        return self._curve.edf

    @property
    def converged(self) -> bool:
        return self._estimate.converged

    @property
    def sigma(self) -> float:
        return self._estimate.values[named.PSI] ** -0.5

    @property
    def boundary(self) -> bool:
        """Whether the likelihood has no maximum, so that the fit is the interpolating limit."""
        return self._estimate.boundary

    @property
    def solver(self) -> str:
        """The solver used: "basis", "diagonal", "brownian", "grouped", or "lowrank" if inexact."""
        return "lowrank" if self._estimate.ranks else self._estimate.solver

    @property
    def trace(self) -> pd.Series:
        """The log-likelihood at each iteration of the last climb."""
        values = self._estimate.trace or (self.loglik,)
        return pd.Series(values, name="loglik").rename_axis("iteration")

    @property
    def w(self) -> pd.Series:
        """The posterior mean of w."""
        return self._by_row(self._curve.w, "w")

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
        edf = self._curve.at.term_edf[0]
        return pd.DataFrame({"term": design.term_labels, "edf": edf, "smooth": np.bool_(smooth)})

    def kernel_matrix(self) -> pd.DataFrame:
        """Return H, with the lambdas in it, on the rows used: `fitted` is alpha + H w.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.fit("mpg ~ wt", data=ipr.datasets.load("mtcars")).kernel_matrix().shape
        (32, 32)
        """
        matrix = self._design.matrix(self._curve.c / self._curve.psi, self._curve.shapes)
        return pd.DataFrame(matrix, self.frame.index.copy(), self.frame.index.copy(), copy=False)

    def slopes(self, level: float = 0.95) -> pd.DataFrame:
        """Return the posterior of each linear term's slope, with other covariates at their means.

        Examples
        --------
        >>> import iprior as ipr
        >>> ipr.fit("mpg ~ wt", data=ipr.datasets.load("mtcars")).slopes().round(2)
          term  estimate  std_error  lower  upper
        0   wt     -5.29       0.55  -6.36  -4.21
        """
        return self._labelled(effects.slopes(self._curve), level)

    def group_effects(self, name: str, level: float = 0.95) -> pd.DataFrame:
        """Return each group's intercept, at zero of the linear covariates, and its slopes.

        Examples
        --------
        >>> import iprior as ipr
        >>> fit = ipr.fit("reaction ~ days * subject", data=ipr.datasets.load("sleepstudy"))
        >>> list(fit.group_effects("subject"))
        ['level', 'term', 'estimate', 'std_error', 'lower', 'upper']
        """
        k, factor = self._factor(name)
        found = list(effects.group_effects(self._curve, k))
        table = self._labelled(effects.Effects.join(found), level)
        table.insert(0, "level", list(factor.levels) * len(found))
        return table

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
        k, factor = self._factor(name)
        found = effects.group_effects(self._curve, k, deviations=True)
        variances = {e.names[0]: (e.estimates**2 + e.std_errors**2) @ factor.shares for e in found}
        return pd.Series(variances, name="sd") ** 0.5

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
        mean = variance = np.empty(0)
        if rows.complete.any():
            inputs = design.inputs(rows, used)
            mean, variance = self._curve.moments(inputs, rows.complete.sum(), used, intercept=False)
        se = np.sqrt(variance)
        band = {"fit": mean, "se": se, "lower": mean - reach * se, "upper": mean + reach * se}
        table = with_gaps(rows, band)
        columns = [c for k in design.members[t] for c in self.frame.columns(design.labels[k])]
        for place, column in enumerate(dict.fromkeys(c for c in columns if c not in band)):
            if np.ndim(new[column]) == 1:
                table.insert(place, column, pd.Series(new[column]).array.copy())
        return table

    def sample(
        self,
        draws: int = 1000,
        chains: int = 4,
        *,
        priors: dict[str, Any] | None = None,
        seed: Any = None,
        n_jobs: int = 1,
    ) -> "Samples":
        """Draw the parameters from their posterior, with w integrated out. Poor mixing warns.

        Parameters
        ----------
        draws, chains : int
            The draws kept in each chain, after the warm-up, and the number of chains.
        priors : dict of scipy distributions, optional
            By parameter name; "alpha" is the intercept, and "lambda" is every lambda. The others
            get weak, proper priors that follow the units of the data.
        seed : int or Generator, optional
        n_jobs : int
            Workers for the chains. The draws are the same for any number.

        Examples
        --------
        >>> import iprior as ipr
        >>> from scipy import stats
        >>> fit = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
        >>> samples = fit.sample(priors={"lambda": stats.uniform(0, 500)}, seed=1)
        >>> round(samples.params["sigma"])
        22
        """
        from iprior.models.samples import sample  # it loads scipy.stats, which a fit does not need

        return sample(self, draws, chains, priors, seed, n_jobs)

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

    @cached_property
    def _summary(self) -> Report:
        found, labels = self._estimate, self._design.labels
        lambdas = [named.lambda_name(label) for label in labels]
        rest = [place for place, name in enumerate(self._names) if name not in lambdas]
        names = ("sigma", "nobs", "edf", "loglik", "n_params", "aic", "bic", "rmse", "loo_rmse")
        record = report.IpriorSummary(
            formula=self.formula,
            residuals=self.whitened_residuals.to_numpy(),
            whitened=self._error_model is not None,
            kernels=self._kernel_rows,
            slopes=effects.slopes(self._curve, MOST_SLOPES_SHOWN),
            others=effects.Effects(
                [self._names[place] for place in rest],
                self._estimates[rest],
                self._std_errors[rest],
            ),
            errors=self._errors,
            tie=tie_test(found),
            search=report.Search(
                method=found.method,
                converged=found.converged,
                iterations=len(found.trace) - 1,
                ranks={labels[k]: rank for k, rank in found.ranks.items()},
                on_bound=named.names_on_bounds(found.parameters, found.point),
                pinned=[labels[k] for k in found.parameters.pinned],
                restricted=found.restricted,
                boundary=found.boundary,
                settled=found.settled,
            ),
            figures={name: getattr(self, name) for name in names}
            | {"n_dropped": self.frame.n_dropped},
        )
        return report.summarise(record)

    @property
    def _curve(self) -> Curve:
        return self._estimate.curve

    @cached_property
    def _kernel_rows(self) -> list[report.KernelRow]:
        found, errors = self._estimate, dict(zip(self._names, self._std_errors, strict=True))
        edf = self._curve.at.term_edf[0] @ found.parameters.exponents
        names = [named.lambda_name(label) for label in self._design.labels]
        return [
            report.KernelRow(
                kernel, found.values[name], errors[name], edf[k], kernel_test(found, k)
            )
            for k, (kernel, name) in enumerate(zip(self._design.kernels, names, strict=True))
        ]

    @cached_property
    def _names(self) -> list[str]:
        return list(self._estimate.values)

    @property
    def _estimates(self) -> Array:
        return np.array(list(self._estimate.values.values()))

    @property
    def _covariance(self) -> Array:
        return self._estimate.covariances[0]

    @cached_property
    def _errors(self) -> ErrorEstimates | None:
        if self._error_model is None:
            return None
        found, places = self._estimate, self._estimate.parameters.errors
        covariance = found.covariances[1][np.ix_(places, places)] if places else np.empty((0, 0))
        return ErrorEstimates(self._error_model, found.point[places], covariance)

    @cached_property
    def _residuals(self) -> Array:
        return self._estimate.model.y - self._curve.fitted

    @property
    def _leverage(self) -> Array:
        return self._curve.leverage

    @property
    def _loo_errors(self) -> Array:
        """A row with leverage near 1 can still be predicted, from the prior."""
        return self._curve.loo_errors

    def _encode(self, new: Source, with_response: bool = False, **options: Any) -> Rows:
        used, allow = self._design.used(options.get("exclude")), options.get("allow_new_levels")
        return self._design.encode(new, used, with_response, allow_new_levels=bool(allow))

    def _mean(self, rows: Rows, **options: Any) -> Array:
        used = self._design.used(options.get("exclude"))
        return self._curve.mean(self._design.inputs(rows, used), rows.complete.sum(), used)

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        used = self._design.used(options.get("exclude"))
        inputs = self._design.inputs(rows, used)
        mean, variance = self._curve.moments(inputs, rows.complete.sum(), used)
        if options.get("allow_new_levels"):
            without_intercept = partial(self._curve.mean, intercept=False)
            variance += self._design.new_level_variance(inputs, used, without_intercept)
        if self.boundary and not self._design.is_training(rows):
            # The limit has no doubt left anywhere, which new rows would soon disprove.
            variance += np.nan_to_num(self.loo_rmse) ** 2
        return mean, np.sqrt(variance)

    def _draw(self, rng: np.random.Generator, count: int) -> tuple[Array, float]:
        inputs = self._design.inputs(self.frame.rows, self._design.used())
        return self._curve.draws(inputs, self.nobs, rng, count), self.sigma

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
