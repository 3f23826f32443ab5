"""Estimating the parameters of a categorical model, and testing its kernels."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from iprior.arrays import Array
from iprior.categorical.basis import Size
from iprior.categorical.ladder import Ladder, climbed
from iprior.categorical.latent import Latent
from iprior.categorical.objective import Marginal, silent
from iprior.categorical.response import Response
from iprior.errors import OptionError
from iprior.estimation import named
from iprior.estimation.estimate import Controls
from iprior.estimation.kernel_tests import RatioTest, nested_test, refit_controls, untied
from iprior.estimation.maximum import tidied
from iprior.estimation.model import Model
from iprior.estimation.parameters import CEILING, KNEE, ParameterMap
from iprior.estimation.progress import Progress
from iprior.estimation.space import Space

STEP = 2e-3
LEAST_CAP = 100
COSTLY, LOOSE = 0.05, 1e-5  # an evaluation of more estimated seconds gets this tolerance


class CappedParameters(ParameterMap):
    """Scales that end where the linear predictor's prior SD is about the number of trials.

    The likelihood of separated classes rises for ever. N rows cannot resolve a steeper function.
    """

    def __init__(self, model: Model, trials: float) -> None:
        super().__init__(model)
        self.trials = trials

    @cached_property
    def space(self) -> Space:
        space, trials = ParameterMap(self.model).space, self.trials
        root_information = np.sqrt((self.model.psi or 1) * trials)
        eigenvalue = max(trials, LEAST_CAP) * root_information * self.count / trials
        top = float(np.arcsinh(min(eigenvalue, CEILING) / KNEE))
        space.lower[: space.scales], space.upper[: space.scales] = -top, top
        tolerance = max(space.tolerance * 10, 1e-9)
        return replace(space, reach=min(space.reach, top - 0.5), tolerance=tolerance)


@dataclass(frozen=True, eq=False)
class CategoricalEstimate:
    """A fitted model. `settled` is False if a low rank stopped rising while the fit still moved."""

    marginal: Marginal
    point: Array
    loglik: float
    controls: Controls
    converged: bool
    settled: bool
    trace: tuple[float, ...]

    @property
    def parameters(self) -> ParameterMap:
        return self.marginal.parameters

    @property
    def response(self) -> Response:
        return self.marginal.response

    @property
    def ranks(self) -> dict[int, int]:
        return self.marginal.basis.ranks

    @property
    def n_params(self) -> int:
        intercepts = self.marginal.basis.intercept * self.response.contrasts.shape[1]
        return self.parameters.size + intercepts

    @property
    def capped(self) -> list[str]:
        """The names of the lambdas that ended on their cap."""
        names, bound = (
            named.coordinate_names(self.parameters),
            named.on_bounds(self.parameters, self.point),
        )
        return [names[place] for place in np.flatnonzero(bound[: len(self.parameters.free)])]

    @cached_property
    def latent(self) -> Latent:
        return Latent(self.marginal, self.point)

    def latent_at(self, point: Array) -> Latent:
        return Latent(self._fresh(), point)

    def _fresh(self) -> Marginal:
        """A copy, so that no result depends on which others were asked for first."""
        return copy(self.latent.marginal)

    @cached_property
    def term_edf(self) -> Array:
        return self._fresh().by_term(self.point[None], False)[2][0]

    def _named(self, point: Array) -> dict[str, float]:
        found = named.named_values(self.parameters, point, 0.0, self.response.psi)
        return {k: v for k, v in found.items() if k not in (named.INTERCEPT, named.PSI)}

    @cached_property
    def values(self) -> dict[str, float]:
        """The kernels' parameters, by name."""
        return self._named(self.point)

    @cached_property
    def covariances(self) -> tuple[Array, Array]:
        """Of `values` and of the coordinates; NaN if fixed, on a bound or not curved."""
        marginal = self._fresh()

        def evaluate(pair: Array) -> tuple[Array, list[Array]]:
            gradient = marginal.slopes(pair, True).gradient
            return gradient, [np.array(list(self._named(end).values())) for end in pair]

        steps, names = np.full(len(self.point), STEP), list(self.values)
        found, by_coordinate, known = named.inverse_information(
            self.parameters, self.point, steps, len(names), evaluate
        )
        return named.masked(found, names, known), by_coordinate

    def _refitted(self, model: Model) -> "CategoricalEstimate":
        return estimate(model, self.response, refit_controls(self.controls, LOOSE))

    def kernel_test(self, k: int) -> RatioTest:
        """Test kernel `k` by dropping it and all of its terms."""
        return nested_test(self, self._refitted(self.parameters.model.without(k)))

    def tie_test(self) -> RatioTest | None:
        """Test a fixed interaction unit against an estimated one; None where that adds nothing."""
        freer = untied(self.parameters)
        return None if freer is None else nested_test(self._refitted(freer), self)


def estimate(model: Model, response: Response, controls: Controls) -> CategoricalEstimate:
    """Maximise the approximate marginal likelihood. `model` gives the terms, and psi."""
    parameters = CappedParameters(model, float(response.totals.sum()))
    start = None if controls.start is None else named.starting_point(parameters, controls.start)
    with Progress(controls.progress) as progress:
        ladder = Ladder(parameters, response, controls.solver, progress)
        marginal, peak = ladder.summit(start)
        costly = response.seconds(Size.of(marginal.basis.problem)) > COSTLY
        tolerance = controls.tol or (LOOSE if costly else parameters.space.tolerance)
        earlier, peak = peak.trace[:-1], climbed(marginal, peak, tolerance, controls.max_iter)
        point = tidied(marginal, peak)
    asked = parameters.coefficients(point[None])[0]
    if (parameters.fixed or parameters.unit) and (
        asked != marginal.coefficients(point[None])
    ).any():
        raise OptionError(
            "A fixed scale= or interaction_unit= makes the prior wider than floating point can "
            "hold. Bring it nearer to the data's units, or leave it to be estimated."
        )
    marginal.tick = silent
    trace = (*earlier, *peak.trace)
    return CategoricalEstimate(
        marginal, point, peak.value, controls, peak.converged, ladder.settled, trace
    )
