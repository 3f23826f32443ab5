"""The sampler's coordinates, and the named parameters that priors are placed on.

They are the search's, with log tau in tau's place, and then log psi and alpha where the search
profiles them out. Taken in the order of `Coordinates.places`, each named parameter is monotone in
its own coordinate and depends on no later one, so the Jacobian is the product of its diagonal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iprior.arrays import Array
from iprior.estimation.estimate import Estimate
from iprior.estimation.named import INTERCEPT, PSI, UNIT, coordinate_names
from iprior.estimation.parameters import TAU_KNEE, with_slope
from iprior.estimation.whitening import Serial

LOG_PSI_RANGE = (-40.0, 75.0)  # of psi times the variance of y
LEAST_LOG_TAU = -60.0
FARTHEST_ALPHA = 1e12  # in standard deviations of y


class Setting(NamedTuple):
    """What the likelihood takes. `psi` is that of errors whitened with det R = 1."""

    points: Array
    alpha: Array
    psi: Array


class Named(NamedTuple):
    """A parameter at b states, and its derivative in its own coordinate."""

    values: Array
    slopes: Array


class Coordinates:
    """The map from states, (b, size), to a `Setting` and to named parameters.

    Attributes
    ----------
    places : dict
        Each named parameter's coordinate. Two names for one correlation share a place.
    lambdas : list of str
        The names of the first coordinates, which are signed.
    """

    def __init__(self, estimate: Estimate, error_names: Sequence[str]) -> None:
        self.parameters = parameters = estimate.parameters
        self.model, self.estimated = parameters.model, estimate.point
        self.searched, space = coordinate_names(parameters), parameters.space
        self.lambdas, self.error_names = self.searched[: space.scales], list(error_names)
        bounds = list(zip(space.lower, space.upper, strict=True))
        self.places = dict(zip(error_names, parameters.errors * 2, strict=False))
        self.places |= {self.searched[place]: place for place in parameters.shapes.values()}
        if parameters.psi is not None:
            self.places[PSI] = parameters.psi
        elif self.model.psi is None:
            self.places[PSI] = len(bounds)
            bounds.append(LOG_PSI_RANGE)
        if parameters.tau is not None:
            self.places[UNIT] = parameters.tau
            bounds[parameters.tau] = (LEAST_LOG_TAU, _log_tau(space.upper[parameters.tau]))
        if isinstance(self.model.intercept, str):
            self.places[INTERCEPT] = len(bounds)
            bounds.append((-FARTHEST_ALPHA, FARTHEST_ALPHA))
        self.places |= {name: place for place, name in enumerate(self.lambdas)}
        self.size, (self.lower, self.upper) = len(bounds), np.reshape(bounds, (-1, 2)).T

    def states(self, setting: Setting) -> Array:
        """Invert `setting`. A tau of zero, which has no log, becomes a small one."""
        states, tau = np.zeros((len(setting.points), self.size)), self.parameters.tau
        states[:, : self.parameters.size] = setting.points
        if tau is not None:
            states[:, tau] = _log_tau(np.maximum(setting.points[:, tau], 1e-3))
        if PSI in self.places:
            states[:, self.places[PSI]] = np.log(setting.psi * self.model.variance)
        if INTERCEPT in self.places:
            states[:, self.places[INTERCEPT]] = setting.alpha / self.model.variance**0.5
        return states

    def setting(self, states: Array) -> Setting:
        """Return the search's points, alpha about the mean of y, and psi."""
        points, tau = states[:, : self.parameters.size].copy(), self.parameters.tau
        if tau is not None:
            points[:, tau] = np.arcsinh(np.exp(states[:, tau]) / TAU_KNEE)
        if PSI in self.places:
            psi = np.exp(states[:, self.places[PSI]]) / self.model.variance
        else:
            psi = np.full(len(states), self.parameters.psi_at(points))
        if isinstance(self.model.intercept, str):
            alpha = states[:, self.places[INTERCEPT]] * self.model.variance**0.5
        else:
            alpha = np.full(len(states), self.model.intercept - self.model.level)
        return Setting(points, alpha, psi)

    def named(self, setting: Setting) -> dict[str, Named]:
        """Return every parameter that is sampled, in the order of a fit's `params`."""
        parameters, (points, alpha, psi), found = self.parameters, setting, {}
        if INTERCEPT in self.places:
            slopes = np.full(len(alpha), self.model.variance**0.5)
            found[INTERCEPT] = Named(alpha + self.model.level, slopes)
        found |= self._lambdas(points, psi)
        for k, place in parameters.shapes.items():
            shape = self.model.kernels[k].shape
            assert shape is not None
            found[self.searched[place]] = Named(*with_slope(shape.natural, points[:, place]))
        if parameters.tau is not None:
            unit = (psi * TAU_KNEE * np.sinh(points[:, parameters.tau])) ** -0.5
            found[UNIT] = Named(unit, -unit / 2)
        if PSI in self.places:
            values = psi * self.unit_weights(points)
            found[PSI] = Named(values, values)
        return found | self._errors(points[:, parameters.errors])

    def unit_weights(self, points: Array) -> Array | float:
        """Return the psi of a row of weight 1, over that of the whitened errors."""
        if not self.parameters.errors:
            return self.parameters.unit_weight(self.estimated)
        return np.array([self.parameters.unit_weight(point) for point in points])

    def at_estimated_shapes(self, setting: Setting) -> dict[str, Named]:
        """Return the lambdas that would give each kernel the same strength at its fitted shape.

        The units of a lambda change with its kernel's shape; the units of these do not.
        """
        points, places = setting.points.copy(), list(self.parameters.shapes.values())
        points[:, places] = self.estimated[places]
        return self._lambdas(points, setting.psi)

    def _lambdas(self, points: Array, psi: Array) -> dict[str, Named]:
        # Each lambda is proportional to the sinh of its coordinate.
        u, where_sinh_is_one = points[:, : len(self.lambdas)], points.copy()
        where_sinh_is_one[:, : len(self.lambdas)] = np.arcsinh(1)
        if self.parameters.pinned:
            pairs = zip(where_sinh_is_one, psi, strict=True)
            gains = np.array([self.parameters.lambdas(*pair) for pair in pairs])
        else:
            gains = self.parameters.factors(where_sinh_is_one)[0] / psi[:, None]
        gains = gains[:, self.parameters.free]
        values, slopes = gains * np.sinh(u), gains * np.cosh(u)
        return {name: Named(values[:, i], slopes[:, i]) for i, name in enumerate(self.lambdas)}

    def _errors(self, thetas: Array) -> dict[str, Named]:
        errors = self.model.errors
        if errors is None or not errors.names:
            return {}
        values = np.array([errors.natural(theta) for theta in thetas])
        slopes = np.array([errors.derivative(theta) for theta in thetas])
        if isinstance(errors, Serial) and len(self.error_names) > 1:
            values = np.c_[values, [errors.natural(theta, errors.unit) for theta in thetas]]
            slopes = np.c_[slopes, [errors.derivative(theta, errors.unit) for theta in thetas]]
        return {name: Named(values[:, i], slopes[:, i]) for i, name in enumerate(self.error_names)}

    def moved_to(self, states: Array, name: str, value: float) -> Array:
        """Return `states` with one coordinate set to bring `name` as near as it can to `value`."""
        place, moved = self.places[name], states.copy()
        low, high = np.full((2, len(states)), [[self.lower[place]], [self.upper[place]]])
        for _ in range(70):
            moved[:, place] = middle = (low + high) / 2
            below = (self.named(self.setting(moved))[name].values < value) != (name == UNIT)
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return moved


def _log_tau(coordinate: Array) -> Array:
    return np.log(TAU_KNEE * np.sinh(coordinate))
