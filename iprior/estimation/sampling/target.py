"""The posterior density of the parameters, with w integrated out."""

from dataclasses import dataclass, replace

import numpy as np

from iprior.arrays import Array
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.sampling.coordinates import Coordinates, Setting
from iprior.estimation.sampling.mirrors import Mirrors
from iprior.estimation.sampling.priors import Prior
from iprior.estimation.sampling.tables import Table, deviance, tabulate


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior on `coordinates`, whose signs are relative to the pivots of `mirrors`.

    The likelihood is read from `tables` where they reach, and is computed everywhere else.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    priors: dict[str, Prior]
    mirrors: Mirrors
    tables: tuple[Table, ...] = ()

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
        sums, left = np.empty((len(points), 4)), np.ones(len(points), dtype=bool)
        upright = self.mirrors.upright(points)
        for table in self.tables:
            if (held := left & table.holds(upright)).any():
                sums[held], left = table.sums(upright[held]), left & ~held
        if left.any():
            sums[left] = self._exact_sums(points[left])
        return (self.likelihood.parameters.count * np.log(psi) - deviance(sums, alpha, psi)) / 2

    def _exact_sums(self, points: Array) -> Array:
        parts = self.likelihood.profile(points).parts
        return np.c_[parts.logdet, parts.form[:, [0, 0, 1], [0, 1, 1]]]

    def covers(self, states: Array, share: float = 0.98) -> bool:
        """Say whether the tables hold over this `share` of `states`."""
        points = self.mirrors.upright(self.setting(states).points)
        return bool(np.any([table.holds(points) for table in self.tables], axis=0).mean() > share)

    def tabulated(self, states: Array, rng: np.random.Generator) -> "Target":
        """Return the same target, interpolated about `states` where that is accurate."""
        points, alpha, psi = self.setting(states)
        points = self.mirrors.upright(points)
        found = tabulate(self._exact_sums, self.likelihood.space, points, alpha, psi, rng)
        return replace(self, tables=(*self.tables, *found))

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
