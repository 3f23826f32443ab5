"""The I-prior fit that a user holds, for a numeric response."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError, OptionError, warn
from iprior.estimation import effects, named
from iprior.estimation.attribution import Function, Marginalised
from iprior.estimation.curve import Curve
from iprior.estimation.error_model import ErrorEstimates, ErrorModel
from iprior.estimation.error_structures import bind, extras
from iprior.estimation.estimate import Controls, Estimate, estimate
from iprior.estimation.kernel_tests import RatioTest, kernel_test, tie_test
from iprior.estimation.model import Model
from iprior.formula import Rows, model_frame
from iprior.models.base import Fit
from iprior.models.kernel_design import KernelDesign
from iprior.models.kernel_fit import (
    MOST_SLOPES_SHOWN,
    KernelFit,
    intercept_of,
    warn_of_search,
)
from iprior.models.specification import Specification
from iprior.report import iprior_summary as report
from iprior.report.table import Report

if TYPE_CHECKING:
    from iprior.models.samples import Samples


def fit_gaussian(spec: Specification[Any], controls: Controls) -> "IPriorFit":
    options = spec.options
    if options["link"] not in (None, "identity"):
        raise OptionError(f'link={options["link"]!r} needs family="binomial".')
    weights, errors = options["weights"], options["errors"]
    frame = model_frame(
        spec.formula, spec.source, missing=options["missing"], extras=extras(weights, errors)
    )
    y = frame.y if frame.offset is None else frame.y - frame.offset
    if frame.offset is not None and np.ptp(y) <= 1e-15 * np.abs(frame.y).max():
        raise DataError("The response less the offset is constant. Remove the offset.")
    design, error_model = KernelDesign.learn(frame), bind(frame, weights, errors)
    model = Model(
        design.kernels,
        design.members,
        y,
        intercept_of(frame, options["intercept"]),
        options["interaction_unit"],
        options["psi"],
        None if error_model is None else error_model.structure,
    )
    if not frame.formula.intercept:
        _warn_of_level(model)
    found = estimate(model, controls)
    if found.boundary:
        warn(f"{report.BOUNDARY} If the errors are not tiny, fix psi= or use a smoother kernel.")
    warn_of_search(found.converged or found.boundary, found.settled)
    return IPriorFit(spec, frame, design, found, error_model)


def _warn_of_level(model: Model) -> None:
    """R's `y ~ g - 1` gives cell means. Centred kernels cannot stand in for the intercept."""
    centred = all(getattr(kernel, "center", True) for kernel in model.kernels)
    if model.kernels and centred and model.level**2 * len(model.y) > 16 * model.variance:
        warn(
            f"With no intercept, centred kernels average 0, but the response averages "
            f"{model.level:.4g}. Keep the intercept, or give a numeric kernel center=False. "
            "For each level's mean, use group_effects."
        )


@dataclass(frozen=True, eq=False, repr=False)
class IPriorFit(KernelFit, Fit):
    """An I-prior regression. Whatever is costly is computed when it is first asked for.

    Examples
    --------
    >>> import iprior as ipr
    >>> ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
    <I-prior regression: accel ~ fbm(times); 133 observations, edf 13.28, AIC 1251.83>
    """

    _estimate: Estimate
    _error_model: ErrorModel | None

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
    def w(self) -> pd.Series:
        """The posterior mean of w."""
        return self._by_row(self._curve.w, "w")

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
        >>> samples.converged, bool(21 < samples.params["sigma"] < 24)
        (True, True)
        """
        from iprior.models.samples import sample  # it loads scipy.stats, which a fit does not need

        return sample(self, draws, chains, priors, seed, n_jobs)

    @cached_property
    def _summary(self) -> Report:
        found = self._estimate
        names = ("sigma", "nobs", "edf", "loglik", "n_params", "aic", "bic", "rmse", "loo_rmse")
        record = report.IpriorSummary(
            formula=self.formula,
            residuals=self.whitened_residuals.to_numpy(),
            whitened=self._error_model is not None,
            kernels=self._kernel_rows,
            slopes=effects.slopes(self._attributions()[0], MOST_SLOPES_SHOWN),
            others=self._other_parameters,
            errors=self._errors,
            tie=tie_test(found),
            search=self._search(found.method, restricted=found.restricted, boundary=found.boundary),
            figures={name: getattr(self, name) for name in names}
            | {"n_dropped": self.frame.n_dropped},
        )
        return report.summarise(record)

    @property
    def _curve(self) -> Curve:
        return self._estimate.curve

    def _functions(self, point: Array | None = None) -> list[Function]:
        return [self._curve if point is None else Curve(self._estimate.likelihood, point)]

    @property
    def _averaged(self) -> Marginalised:
        return Marginalised(self._curve, self._design.population)

    @property
    def _term_edf(self) -> Array:
        return self._curve.at.term_edf[0]

    def _kernel_test(self, k: int) -> RatioTest:
        return kernel_test(self._estimate, k)

    @property
    def _values(self) -> dict[str, float]:
        return self._estimate.values

    @property
    def _psi(self) -> float:
        return self._curve.psi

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

    def _mean(self, rows: Rows, **options: Any) -> Array:
        used = self._used(options)
        return self._averaged.mean(self._design.inputs(rows, used), rows.complete.sum(), used)

    def _moments(self, rows: Rows, **options: Any) -> tuple[Array, Array]:
        used = self._used(options)
        inputs = self._design.inputs(rows, used)
        mean, variance = self._averaged.moments(inputs, rows.complete.sum(), used)
        if not self._design.is_training(rows) and self._all_but_interpolates:
            # Such a fit has next to no doubt left anywhere, which new rows would soon disprove.
            variance += np.nan_to_num(self.loo_rmse) ** 2
        return mean, np.sqrt(variance)

    @property
    def _all_but_interpolates(self) -> bool:
        return self.boundary or (self.edf > 0.75 * self.nobs and self.loo_rmse > 3 * self.sigma)

    def _draw(self, rng: np.random.Generator, count: int) -> tuple[Array, float]:
        inputs = self._design.inputs(self.frame.rows, self._design.used())
        return self._curve.draws(inputs, self.nobs, rng, count), self.sigma
