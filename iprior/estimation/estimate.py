"""Estimating an I-prior model: the one path that fits, refits and tests all take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from iprior.arrays import Array
from iprior.errors import OptionError
from iprior.estimation.climb import Peak
from iprior.estimation.curve import Curve
from iprior.estimation.em import run_em
from iprior.estimation.ladder import Ladder
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.maximum import Summit, explore, explore_from, polish, tidied
from iprior.estimation.model import Model
from iprior.estimation.named import covariance, named_values, starting_point
from iprior.estimation.parameters import CLIPPED, ParameterMap
from iprior.estimation.progress import Progress
from iprior.solvers.routes import Route


@dataclass(frozen=True)
class Controls:
    """How to estimate. With a `start`, the climb begins there and nothing else is searched."""

    method: str = "direct"
    solver: str = "auto"
    start: Mapping[str, float] | None = None
    max_iter: int = 500
    tol: float | None = None
    progress: bool | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted model.

    Attributes
    ----------
    method : "direct" or "em"
        What made the last climb. The restricted likelihood and the limit are always direct.
    boundary : bool
        The likelihood has no maximum, and the fit interpolates.
    settled : bool
        False if a low-rank kernel reached the highest rank allowed while the fit still moved.
    referee : Route or None
        An exact route on which to evaluate the likelihood, at the estimates of a low-rank fit.
    """

    likelihood: Likelihood
    point: Array
    controls: Controls
    method: str
    converged: bool
    boundary: bool
    settled: bool
    trace: tuple[float, ...]
    referee: Route | None = None

    @property
    def parameters(self) -> ParameterMap:
        return self.likelihood.parameters

    @property
    def model(self) -> Model:
        return self.parameters.model

    @property
    def restricted(self) -> bool:
        return self.likelihood.restricted and not self.boundary

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.likelihood, self.point)

    @cached_property
    def loglik(self) -> float:
        """The likelihood at the estimates, also when they maximise the restricted one."""
        if self.boundary:
            return np.nan
        at, psi = self.curve.at, self.curve.psi
        if self.referee is not None:
            exact = Solvers(self.parameters, self.referee.reduce)
            at = Likelihood(exact).profile(self.point[None])
        deviance = at.parts.logdet[0] + psi * at.squares[0]
        return float(self.parameters.count * np.log(psi / (2 * np.pi)) - deviance) / 2

    @cached_property
    def values(self) -> dict[str, float]:
        return named_values(self.parameters, self.point, self.curve.alpha, self.curve.psi)

    @cached_property
    def covariances(self) -> tuple[Array, Array]:
        """Of `values`, and of the search's coordinates."""
        if self.boundary:
            return np.full((len(self.values),) * 2, np.nan), np.full((len(self.point),) * 2, np.nan)
        return covariance(self.likelihood, self.point)

    @property
    def solver(self) -> str:
        return self.likelihood.solvers.at(self.point).name

    @property
    def ranks(self) -> dict[int, int]:
        """The rank of each kernel that was approximated."""
        kernels = self.likelihood.solvers.reduction(self.point)[0].problem.kernels
        return {k: kernel.width for k, kernel in enumerate(kernels) if kernel.approximate}


def estimate(model: Model, controls: Controls, earlier: Solvers | None = None) -> Estimate:
    """Maximise the likelihood. `earlier` solvers, exact and of the same terms, save some work."""
    parameters = ParameterMap(model)
    tolerance = parameters.space.tolerance if controls.tol is None else controls.tol
    explorer = explore
    if controls.start is not None:
        start = starting_point(parameters, controls.start)
        explorer = partial(explore_from, start=start, steps=controls.max_iter)
    with Progress(controls.progress) as progress:
        ladder = Ladder(parameters, controls.solver, progress, explorer)
        summit = ladder.summit(earlier)
        likelihood = summit.likelihood
        plain = parameters.size and not (summit.boundary or likelihood.restricted)
        method = controls.method if plain else "direct"
        finish = _by_em if method == "em" else polish
        peak = finish(summit, tolerance, controls.max_iter)
        point = tidied(likelihood, peak)
    _require_computable(parameters, point)
    likelihood.solvers.keep_only(point)
    found = Estimate(
        replace(likelihood, tick=None),
        point,
        controls,
        method,
        peak.converged,
        summit.boundary,
        ladder.settled,
        peak.trace,
    )
    return replace(found, referee=ladder.referee()) if found.ranks else found


def _require_computable(parameters: ParameterMap, point: Array) -> None:
    """Refuse fixed values that put K where the likelihood only sees a clipped copy of it."""
    c = parameters.coefficients(point[None])[0]
    if (np.abs(c) * parameters.term_sizes(point[None]) > CLIPPED).any():
        raise OptionError(
            "The fixed scale=, psi= or interaction_unit= make the signal over 1e13 times the "
            "noise, which floating point cannot hold. Bring them nearer to the data's units, or "
            "leave them to be estimated."
        )


def _by_em(summit: Summit, tolerance: float, steps: int) -> Peak:
    """Run EM from the start that led the search to its best peak.

    EM takes its own path from there. If that ends on a lower peak, it starts again nearer by.
    """
    target = summit.peaks[0]
    for share in (1.0, 0.3, 0.0):
        start = target.point + share * (target.origin - target.point)
        peak = run_em(summit.likelihood, start, max(tolerance, 1e-9), steps)
        cut_short = len(peak.trace) > steps and steps < 100
        if cut_short or (not peak.escaped and peak.value > target.value - 1e-3):
            break
    return peak
