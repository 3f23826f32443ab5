"""The part of the function that is due to some terms, allowing for doubt about the lambdas.

Given a small lambda, a term is all but known to be small, and even its sign seems certain. So the
variance gains that of the mean over the lambdas, by the delta method.
That is nothing at lambda = 0, so it is also kept as large as a lambda too weak to detect makes it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from iprior.arrays import Array
from iprior.estimation.model import Model
from iprior.estimation.parameters import KNEE
from iprior.estimation.population import Population
from iprior.estimation.space import Space
from iprior.kernels.terms import Inputs

STEP = 1e-3
UNDETECTABLE = 2.0  # an eigenvalue of K that costs pure noise under 1 in log-likelihood


class Function(Protocol):
    """The posterior of one function. `used` marks the terms that count."""

    @property
    def model(self) -> Model: ...

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array: ...

    def moments(
        self, inputs: Inputs, count: int, used: Array, intercept: bool = True
    ) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False)
class Marginalised:
    """A `function` in which groups that are left out, or new, are averaged over."""

    function: Function
    population: Population

    @property
    def model(self) -> Model:
        return self.function.model

    def _added(
        self, inputs: Inputs, count: int, used: Array, intercept: bool, spread: bool
    ) -> tuple[Array | float, Array | float]:
        terms_alone = partial(self.function.mean, intercept=False)
        return self.population.added(inputs, count, used, terms_alone, intercept, spread)

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array:
        shift = self._added(inputs, count, used, intercept, False)[0]
        return self.function.mean(inputs, count, used, intercept) + shift

    def moments(
        self, inputs: Inputs, count: int, used: Array, intercept: bool = True
    ) -> tuple[Array, Array]:
        mean, variance = self.function.moments(inputs, count, used, intercept)
        shift, added = self._added(inputs, count, used, intercept, True)
        return mean + shift, variance + added


@dataclass(frozen=True, eq=False)
class Attribution:
    """The `function` at the estimated `point`, which is also known `at` any other.

    `covariance` is that of the point, with NaN for a coordinate that has none.
    """

    function: Function
    at: Callable[[Array], Function]
    space: Space
    point: Array
    covariance: Array

    @property
    def model(self) -> Model:
        return self.function.model

    @cached_property
    def _places(self) -> list[int]:
        """The coordinates whose doubt counts. A change of shape would rebuild the solver."""
        known = np.flatnonzero(np.isfinite(self.covariance.diagonal())).tolist()
        return [place for place in known if place not in self.space.structure]

    @cached_property
    def _nudged(self) -> list[tuple[Function, float]]:
        """The function a step away from zero in each of those, and that step."""
        steps = np.copysign(STEP, self.point)
        return [(self.at(self.point + np.diag(steps)[i]), steps[i]) for i in self._places]

    @cached_property
    def _roused(self) -> Function | None:
        least = np.arcsinh(UNDETECTABLE / KNEE)
        weak = np.flatnonzero(np.abs(self.point[: self.space.scales]) < least)
        point = self.point.copy()
        point[weak] = np.copysign(least, point[weak])
        return self.at(point) if len(weak) else None

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array:
        return self.function.mean(inputs, count, used, intercept)

    def moments(
        self, inputs: Inputs, count: int, used: Array, intercept: bool = True
    ) -> tuple[Array, Array]:
        mean, variance = self.function.moments(inputs, count, used, intercept)
        slopes = np.zeros((len(self._places), count))
        for slope, (function, step) in zip(slopes, self._nudged, strict=True):
            slope[:] = (function.mean(inputs, count, used, intercept) - mean) / step
        doubt = self.covariance[np.ix_(self._places, self._places)]
        variance = variance + np.einsum("ij,ij->j", doubt @ slopes, slopes)
        if self._roused is not None:
            variance = np.maximum(variance, self._roused.moments(inputs, count, used, intercept)[1])
        return mean, variance
