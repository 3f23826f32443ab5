"""Two classes, by expectation propagation (EP).

Each trial's likelihood gets a normal site exp(shift f - precision f^2 / 2). All sites are updated
together, until each leaves the mean and variance of its f as the true likelihood would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from iprior.arrays import Array
from iprior.categorical.basis import Features, Size, inverse_root
from iprior.categorical.links import Link
from iprior.categorical.response import Approximation, Posterior, Response, Working

MOST_SWEEPS = 300
MEMORY = 6  # sweeps that Anderson's extrapolation looks back on
LONGEST_MOVE = 4.0  # of a mean in one sweep, in units of its own size and spread


class Sites(NamedTuple):
    """One site serves all the trials of a row that have one outcome."""

    rows: Array | slice
    signs: Array
    copies: Array
    offset: Array | float


@dataclass(frozen=True, eq=False)
class Binomial(Response):
    """The second class is the event."""

    link: Link

    @property
    def method(self) -> str:
        return "expectation propagation"

    @property
    def contrasts(self) -> Array:
        return np.ones((1, 1))

    @property
    def psi(self) -> float:
        return self.link.information(self.shares[1])

    @cached_property
    def sites(self) -> Sites:
        found, classes = np.nonzero(self.counts)
        one_each = np.array_equal(found, np.arange(len(self.counts)))
        rows = slice(None) if one_each else found
        offset = 0.0 if self.offset is None else self.offset[rows]
        return Sites(rows, 2.0 * classes - 1, self.counts[found, classes], offset)

    def by_row(self, values: Array) -> Array:
        """Add up the sites' `values` over each row's trials."""
        rows, total = self.sites.rows, values * self.sites.copies
        return total if isinstance(rows, slice) else np.bincount(rows, total, len(self.counts))

    def seconds(self, size: Size) -> float:
        return 8e-10 * size.rank**2 * (size.rank + size.dense_rows)

    def memory(self, size: Size) -> float:
        return 800.0 * size.count

    @property
    def _level(self) -> float:
        return self.link.quantile(self.shares[1]) - float(np.mean(self.sites.offset))

    @property
    def null_working(self) -> Working:
        sites, precision = self.sites, self.psi * self.trials
        at = sites.signs * (self._level + sites.offset)
        scores = self.by_row(sites.signs * self.link.tilt(at, np.zeros_like(at)).slope)
        return Working(
            precision, (precision * self._level + scores)[:, None], scores[:, None], None
        )

    def approximate(self, features: Features, start: Working | None) -> Approximation:
        if start is not None:
            found = Propagation(self, features, start.memory)
            if found.converged:
                return found
        flat = np.outer([self.psi, self.psi * self._level], np.ones(len(self.sites.signs)))
        return Propagation(self, features, flat)

    def log_probabilities(self, mean: Array, covariance: Array) -> Array:
        rarer = self.link.tilt(-np.abs(mean[:, 0]), covariance[:, 0, 0]).log_mass
        both = np.column_stack([rarer, np.log1p(-np.exp(rarer))])
        return np.where(mean > 0, both, both[:, ::-1])

    def bands(self, mean: Array, covariance: Array, level: float) -> Array:
        reach, both = ndtri((1 + level) / 2) * np.sqrt(covariance[:, 0]), mean * [-1, 1]
        spread = self.link.spread(mean[:, 0], covariance[:, 0, 0])
        limits = self.link.probability(both - reach), self.link.probability(both + reach)
        return np.array([np.column_stack([spread, spread]), *limits])


class Sweep:
    """The normal posterior under `sites`, (2, s): their precisions and shifts.

    Unless `integrated`, the variances are given the intercept.
    """

    def __init__(
        self, response: Binomial, features: Features, sites: Array, integrated: bool
    ) -> None:
        self.response, self.features, self.sites = response, features, sites
        columns, scales, rows = features.columns, features.scales, response.sites.rows
        self.precision, self.shift = map(response.by_row, sites)
        self.gram, self.sums = columns.gram(self.precision), columns.block.sums(self.shift)
        self.root = inverse_root(features.precision(self.gram))
        self.whitened = (scales * self.sums) @ self.root
        self.coefficients = self.root @ self.whitened
        self.mean = (columns.block @ (scales * self.coefficients))[rows]
        random = self.root if integrated else self.root[:, : features.rank]
        self.variance = columns.squares(scales[:, None] * random)[rows]
        self.spread = np.sqrt(1 + self.variance)

    @cached_property
    def _cavity(self) -> tuple[Array, Array]:
        left = np.maximum(1 - self.sites[0] * self.variance, 1e-12)
        return (self.mean - self.sites[1] * self.variance) / left, self.variance / left

    @cached_property
    def _tilt(self) -> tuple[Array, Array, Array]:
        (mean, variance), sites = self._cavity, self.response.sites
        return self.response.link.tilt(sites.signs * (mean + sites.offset), variance)

    @cached_property
    def change(self) -> Array:
        """What the sites lack of matching the moments."""
        (mean, variance), (_, slope, bend) = self._cavity, self._tilt
        bend = np.maximum(bend, 0)
        wanted = np.array([bend, self.response.sites.signs * slope + mean * bend])
        return wanted / np.maximum(1 - bend * variance, 1e-12) - self.sites

    def measured(self, change: Array) -> Array:
        """Express a change of the sites by what it does to their own means and variances."""
        return np.array([change[0] * self.spread, change[1] - self.mean * change[0]]) * self.spread

    @property
    def value(self) -> float:
        (mean, variance), (precision, shift) = self._cavity, self.sites
        gain = precision * variance
        exponent = (shift * (shift * variance + 2 * mean) - precision * mean**2) / (1 + gain)
        each = self._tilt[0] + (np.log1p(gain) - exponent) / 2
        normal = np.log(self.root.diagonal()[: self.features.rank]).sum()
        return float(each @ self.response.sites.copies + normal + self.whitened @ self.whitened / 2)


def settle(
    response: Binomial, features: Features, sites: Array, integrated: bool = False
) -> tuple[Sweep, bool]:
    """Return EP's fixed point, and whether it was reached."""
    tolerance = 1e-8 * np.sqrt(min(sites.shape[1], 1e6))
    now, damping, last_error = Sweep(response, features, sites, integrated), 1.0, np.inf
    past: list[tuple[Array, Array]] = []
    for _ in range(MOST_SWEEPS):
        error = np.abs(now.measured(now.change)).max()
        if error < tolerance:
            return now, True
        if error > 2 * last_error:
            damping, past = max(damping * 0.7, 0.2), []
        step = damping * now.change
        if past and 0.02 * last_error < error < 0.3:
            step = _extrapolated(now, past, damping)
        past, last_error = [*past[1 - MEMORY :], (now.sites, now.change)], error
        now = _stepped(now, step, integrated)
    return now, False


def _extrapolated(now: Sweep, past: list[tuple[Array, Array]], damping: float) -> Array:
    """Return the step to the mix of recent sweeps whose changes most nearly cancel."""
    gaps = np.array([now.measured(change - now.change).ravel() for _, change in past])
    mix = np.linalg.lstsq(gaps @ gaps.T, -gaps @ now.measured(now.change).ravel(), 1e-12)[0]
    step = damping * now.change
    for weight, (sites, change) in zip(mix, past, strict=True):
        step += weight * (sites - now.sites + damping * (change - now.change))
    negative = now.sites[0] + step[0] < 0
    step[:, negative] = damping * now.change[:, negative]
    return step


def _stepped(now: Sweep, step: Array, integrated: bool) -> Sweep:
    """Take as much of `step` as keeps the means within reach: like Newton's, it can overshoot."""
    room = LONGEST_MOVE * (now.spread + np.abs(now.mean) / 4)
    for share in 0.4 ** np.arange(30):
        try:
            moved = Sweep(now.response, now.features, now.sites + share * step, integrated)
        except np.linalg.LinAlgError:  # no site has any precision left for the intercept
            continue
        if (np.abs(moved.mean - now.mean) < room).all():
            return moved
    return now


class Propagation(Approximation):
    """At a fixed point, the derivatives are those of the normal model with its sites held."""

    def __init__(self, response: Binomial, features: Features, sites: Array) -> None:
        self.sweep, self.converged = settle(response, features, sites)
        sweep = self.sweep
        self.value = sweep.value + response.log_orderings
        scores = response.by_row(sweep.sites[1] - sweep.sites[0] * sweep.mean)
        self.working = Working(sweep.precision, sweep.shift[:, None], scores[:, None], sweep.sites)

    def slopes(self) -> tuple[Array, Array]:
        sweep = self.sweep
        scales, rank = sweep.features.scales, sweep.features.rank
        root, v = sweep.root[:rank, :rank], sweep.coefficients[:rank]
        residuals = (sweep.sums - sweep.gram @ (scales * sweep.coefficients))[:rank]
        smoother = (sweep.gram[:rank, :rank] * scales[:rank]) @ (root @ root.T)
        return np.outer(residuals, v) - smoother, smoother

    def posterior(self) -> Posterior:
        sweep = self.sweep
        return Rooted(*settle(sweep.response, sweep.features, sweep.sites, integrated=True))


class Rooted(Posterior):
    """A posterior with covariance `root @ root.T`."""

    def __init__(self, sweep: Sweep, converged: bool) -> None:
        self.mean, self.root, self.converged = sweep.coefficients[:, None], sweep.root, converged
        self.edf = float(sweep.sites[0] * sweep.variance @ sweep.response.sites.copies)

    def covariances(self, rows: Array) -> Array:
        rooted = rows @ self.root
        return np.einsum("ij,ij->i", rooted, rooted)[:, None, None]
