"""The posterior density of the parameters, with w integrated out."""

from dataclasses import dataclass, replace

import numpy as np

from iprior.arrays import Array
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.sampling.coordinates import Coordinates, Setting
from iprior.estimation.sampling.mirrors import Mirrors
from iprior.estimation.sampling.priors import Prior


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior on `coordinates`, whose signs are relative to the pivots of `mirrors`."""

    likelihood: Likelihood
    coordinates: Coordinates
    priors: dict[str, Prior]
    mirrors: Mirrors

    @property
    def scales(self) -> int:
        return len(self.coordinates.lambdas)

    def detached(self) -> "Target":
        """Return the same target with empty caches of its own, for one job."""
        return replace(self, likelihood=detached(self.likelihood))

    def setting(self, states: Array) -> Setting:
        return self.coordinates.setting(self.mirrors.relative(states))

    def log_density(self, states: Array) -> Array:
        """Return the log posterior, up to a constant; minus infinity outside its support."""
        found = self.log_prior(states)
        possible = np.flatnonzero(found > -np.inf)
        if len(possible):
            found[possible] += self._log_likelihood(self.setting(states[possible]))
        return np.where(np.isfinite(found), found, -np.inf)

    def log_prior(self, states: Array) -> Array:
        """Return the log prior density of the coordinates, which includes the Jacobian."""
        coordinates, found = self.coordinates, np.full(len(states), -np.inf)
        inside = ((states >= coordinates.lower) & (states <= coordinates.upper)).all(axis=1)
        if not inside.any():
            return found
        setting, total = self.setting(states[inside]), 0.0
        named = for_defaults = coordinates.named(setting)
        if coordinates.parameters.shapes:
            for_defaults = named | coordinates.at_estimated_shapes(setting)
        with np.errstate(all="ignore"):
            for name, prior in self.priors.items():
                values, slopes = (named if prior.given else for_defaults)[name]
                total = total + prior.distribution.logpdf(values) + np.log(np.abs(slopes))
        found[inside] = np.where(np.isfinite(total), total, -np.inf)
        return found

    def _log_likelihood(self, setting: Setting) -> Array:
        points, alpha, psi = setting
        at = self.likelihood.profile(points)
        ones, cross, shift = at.parts.form[:, 0, 0], at.parts.form[:, 0, 1], alpha - at.alpha
        squares = at.squares + shift * (shift * ones + 2 * (at.alpha * ones - cross))
        return (
            self.likelihood.parameters.count * np.log(psi) - at.parts.logdet - psi * squares
        ) / 2

    def folded(self, states: Array, signs: Array) -> Array:
        """Return the mirror images whose pivots have these `signs`, where the priors allow."""
        for pivot in self.mirrors.followers:
            image = states.copy()
            image[:, pivot] = np.copysign(states[:, pivot], signs[pivot])
            states = np.where((self.log_prior(image) > -np.inf)[:, None], image, states)
        return states


def detached(likelihood: Likelihood) -> Likelihood:
    """Return the plain likelihood on new solvers, which no other thread is using."""
    return Likelihood(Solvers(likelihood.parameters, likelihood.solvers.reduce))
