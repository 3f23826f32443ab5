"""Draws from the posterior of an I-prior model's parameters, as a user holds them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import (
    ConvergenceWarning,
    OptionError,
    TooLargeError,
    check_choice,
    import_extra,
    warn,
)
from iprior.estimation.attribution import Marginalised
from iprior.estimation.sampling.chains import Draws, sample_posterior
from iprior.estimation.sampling.mixing import Mixing, diagnostics
from iprior.estimation.sampling.predictive import Band, curves, mixture_band
from iprior.estimation.sampling.target import detached
from iprior.estimation.whitening import Strata
from iprior.formula import Rows, Source
from iprior.kernels.terms import Inputs, take
from iprior.models.arguments import check_count, check_level, generator
from iprior.models.formula_fit import with_gaps
from iprior.models.versioned import Versioned
from iprior.parallel import check_jobs
from iprior.report import samples_summary as report
from iprior.report.plots.page import Page, show
from iprior.report.plots.samples import ChainsPanel, DensityPanel
from iprior.report.table import Report

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from iprior.models.gaussian import IPriorFit

FEWEST_DRAWS, MOST_DRAWS = 10, 10_000_000
VALUES_AT_ONCE = 4_000_000  # draws times rows, in a prediction


def sample(fit: IPriorFit, draws: int, chains: int, priors: Any, seed: Any, n_jobs: int) -> Samples:
    """Check the arguments of `IPriorFit.sample`, run the chains, and warn if they mixed poorly."""
    check_count("draws", draws, FEWEST_DRAWS)
    check_count("chains", chains)
    check_jobs(n_jobs)
    shape, rng = (int(chains), int(draws)), generator(seed)
    if shape[0] * shape[1] > MOST_DRAWS:
        raise TooLargeError(
            f"{chains:,} chains of {draws:,} draws are more than {MOST_DRAWS:,} in all. Take fewer."
        )
    diagnostics()  # A missing extra is reported before any work is done.
    error_names = list(fit.error_params.index)
    found = sample_posterior(fit._estimate, error_names, priors, shape, rng, n_jobs)
    mixing = Mixing.of(found.values)
    if message := report.poor_mixing(mixing):
        warn(message, ConvergenceWarning)
    return Samples(fit, found, mixing)


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Versioned):
    """The posterior of the parameters of `fit`, as draws. `IPriorFit.sample` makes it.

    Examples
    --------
    >>> import iprior as ipr
    >>> samples = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle")).sample(seed=1)
    >>> samples
    <I-prior posterior: accel ~ fbm(times); 4 chains of 1000 draws>
    >>> samples.tidy()[["term", "r_hat"]].round(1)
                     term  r_hat
    0         (Intercept)    1.0
    1  lambda[fbm(times)]    1.0
    2                 psi    1.0
    3               sigma    1.0
    >>> samples.predict({"times": [20, None]}, interval="prediction").round(-1)
         fit    se  lower  upper
    0 -110.0  20.0 -160.0  -60.0
    1    NaN   NaN    NaN    NaN
    >>> print(samples.summary())
    I-prior regression, full Bayes: accel ~ fbm(times)
    ...
    >>> len(samples.plot("density").axes)
    4
    >>> samples.to_arviz().posterior["psi"].shape
    (4, 1000)
    """

    fit: IPriorFit
    _draws: Draws
    _mixing: Mixing

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each parameter sampled, and for sigma; rows by chain and draw."""
        index = pd.MultiIndex.from_product(map(range, self._draws.shape), names=["chain", "draw"])
        return pd.DataFrame({k: v.ravel() for k, v in self._draws.values.items()}, index, copy=True)

    @property
    def params(self) -> pd.Series:
        """The posterior means."""
        return self.draws.mean().rename("estimate")

    @property
    def priors(self) -> dict[str, Any]:
        """The scipy distribution of each parameter's prior, defaults included."""
        return {name: prior.distribution for name, prior in self._draws.priors.items()}

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.01, and every effective size at least 400."""
        return not self._mixing.poor

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per parameter: its posterior mean, SD, median and equal-tailed limits.

        `r_hat`, `ess` (bulk), `tail_ess` and `mcse` (of the mean) come from arviz-stats.
        """
        return pd.DataFrame({"term": self._mixing.names} | self._figures(level), copy=True)

    def summary(self, level: float = 0.95) -> Report:
        """Return the posterior of each parameter, how well the chains mixed, and the priors."""
        figures = self._figures(level)
        record = report.SamplesSummary(self.fit.formula, self._draws, self._mixing, figures, level)
        return report.summarise(record)

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        weights: Any = None,
        draws: int = 1000,
        **options: Any,
    ) -> Any:
        """Predict as the fit does, but averaged over the posterior of the parameters.

        Given each of `draws` evenly spaced draws, the function is normal. `fit` and `se` are the
        mean and SD of the mixture of these, and `lower` and `upper` are its quantiles.
        """
        check_count("draws", draws)
        source, rows = self.fit._rows_to_predict(new, interval, level, weights, options)
        total, count = len(self._draws.sigmas), int(rows.complete.sum())
        picked = np.linspace(0, total - 1, min(draws, total)).round().astype(int)
        used = self.fit._design.used(options.get("exclude"))
        inputs = self.fit._design.inputs(rows, used) if count else {}
        offset = 0.0 if rows.offset is None else rows.offset
        if not interval:
            means = (curve.mean(inputs, count, used) for curve in self._curves(picked))
            mean = sum(means, np.zeros(count)) / len(picked) if count else np.empty(0)
            return with_gaps(rows, {"fit": mean + offset})["fit"]
        if interval == "prediction" and count:
            relative, groups, by_group = self._noise(source, rows, picked, weights)
        # Each piece solves the model again at every draw, so it must not be small beside the data.
        step = max(VALUES_AT_ONCE // len(picked), self.fit.nobs // 8, 1)
        band = np.empty((len(Band._fields), count))
        for start in range(0, count, step):
            piece = slice(start, min(start + step, count))
            moments = self._moments(take(inputs, piece), piece.stop - start, used, picked)
            if interval == "prediction":
                moments[1] += by_group[:, groups[piece]] * relative[piece]
            band[:, piece] = mixture_band(moments[0], moments[1], level)
        table = dict(zip(Band._fields, band, strict=True))
        return with_gaps(rows, table | {k: table[k] + offset for k in ("fit", "lower", "upper")})

    def plot(
        self,
        kind: str = "trace",
        ax: Axes | Sequence[Axes] | None = None,
        *,
        params: str | Sequence[str] | None = None,
    ) -> Figure:
        """Draw the "trace" or the "density" of each of `params`, by default all, chain by chain."""
        check_choice("kind", kind, ("trace", "density"))
        values = self._draws.values
        names = list(values) if params is None else np.ravel(params).tolist()
        if not names:
            raise OptionError("params is empty. Name a parameter, or leave it out for all.")
        for name in names:
            check_choice("params", name, values)
        panel = ChainsPanel if kind == "trace" else DensityPanel
        return show(Page([panel(name, values[name], name == names[0]) for name in names]), ax)

    def to_arviz(self) -> Any:
        """Return an xarray DataTree for ArviZ, with the draws and the observed response."""
        # A DataTree reads a slash in a name as a path.
        draws = {k.replace("/", "\u2215"): v.copy() for k, v in self._draws.values.items()}
        groups = {"posterior": draws, "observed_data": {"y": self.fit.frame.y.copy()}}
        return import_extra("arviz_base", "bayes").from_dict(groups, sample_dims=["chain", "draw"])

    def __repr__(self) -> str:
        state = "" if self.converged else ", mixed poorly"
        return f"<I-prior posterior: {self.fit.formula}; {report.extent(self._draws)}{state}>"

    def _figures(self, level: float) -> dict[str, Array]:
        check_level(level)
        draws, mixing = self.draws.to_numpy(), self._mixing
        lower, median, upper = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0)
        return {
            "estimate": draws.mean(axis=0),
            "std_error": draws.std(axis=0, ddof=1),
            "lower": lower,
            "median": median,
            "upper": upper,
        } | {name: getattr(mixing, name) for name in ("r_hat", "ess", "tail_ess", "mcse")}

    def _curves(self, picked: Array) -> Iterator[Marginalised]:
        given = curves(detached(self.fit._estimate.likelihood), self._draws.setting, picked)
        return (Marginalised(curve, self.fit._design.population) for curve in given)

    def _moments(self, inputs: Inputs, count: int, used: Array, picked: Array) -> Array:
        """Return the function's means and variances given each draw, (2, draws, count)."""
        found = np.empty((2, len(picked), count))
        for i, curve in enumerate(self._curves(picked)):
            found[:, i] = curve.moments(inputs, count, used)
        return found

    def _noise(
        self, new: Source | None, rows: Rows, picked: Array, weights: Any
    ) -> tuple[Array, Array, Array]:
        """Return each row's relative error variance and group, and variances by draw and group."""
        errors, count = self.fit._errors, int(rows.complete.sum())
        variances = self._draws.sigmas[picked, None] ** 2
        if errors is None or not isinstance(errors.model.structure, Strata):
            relative = np.broadcast_to(self.fit._error_variance(new, rows, weights), count)
            return relative, np.zeros(count, dtype=int), variances
        thetas = self._draws.setting.points[picked][:, self.fit._estimate.parameters.errors]
        # With a variance of k + 1 for group k, each row's variance tells its group.
        marks = np.log(np.arange(thetas.shape[1]) + 2) / 2
        relative, marked = (
            replace(errors, theta=theta).relative_variance(new, rows, weights)
            for theta in (0 * marks, marks)
        )
        groups = np.rint(np.nan_to_num(marked / relative - 1)).astype(int)
        return relative, groups, variances * np.exp(2 * np.pad(thetas, ((0, 0), (1, 0))))
