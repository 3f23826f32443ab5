"""Two classes, by expectation propagation (EP).

Each trial's likelihood gets a normal site exp(shift f - precision f^2 / 2). All sites are updated
together, until each leaves the mean and variance of its f as the true likelihood would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iprior.arrays import Array
from iprior.categorical.basis import Features, Size, inverse_root
from iprior.categorical.links import Link
from iprior.categorical.response import Approximation, Moments, Posterior, Response, Working
from iprior.categorical.skewed import attainable, averages
from iprior.kernels.blocks import Block, chunks

MOST_SWEEPS, COSTLY_RANK = 300, 400
NEAR_ENOUGH = 1e-4  # an error that is accepted after so many; the likelihood's is its square
LEAST_SKEWNESS, MOST_SKEWED = 1e-4, 500  # the sites whose skewness counts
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

    def _rarer(self, at: Moments) -> tuple[Array, Array]:
        """Average the less likely class's probability, which keeps more digits."""
        sign = np.where(at.mean[:, 0] > 0, -1, 1)
        return averages(self.link, sign * at.mean[:, 0], at.covariance[:, 0, 0], sign * at.third)

    def log_probabilities(self, at: Moments) -> Array:
        rarer = self._rarer(at)[0]
        both = np.column_stack([rarer, np.log1p(-np.exp(rarer))])
        return np.where(at.mean > 0, both, both[:, ::-1])

    def bands(self, at: Moments, level: float) -> Array:
        spread, (lower, upper) = self._rarer(at)[1], at.links(self.contrasts, level)[2:]
        limits = np.array([np.hstack([-upper, lower]), np.hstack([-lower, upper])])
        return np.array([np.column_stack([spread, spread]), *self.link.probability(limits)])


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
        random = self.root if integrated else self.root * features.prior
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

    @cached_property
    def caution(self) -> Array:
        """The share of its change that each site takes: many copies, moving together, overshoot."""
        others = np.minimum((self.response.sites.copies - 1) * self.sites[0] * self.variance, 1)
        return 1 / (1 + 0.3 * others * np.sqrt(self.variance))

    @property
    def skewness(self) -> Array:
        """Of each site's f under its true likelihood: the moment that EP leaves unmatched."""
        (mean, variance), sites = self._cavity, self.response.sites
        centre, step = sites.signs * (mean + sites.offset), 1e-2 * np.sqrt(1 + variance)
        low, high = (self.response.link.tilt(centre + s, variance).bend for s in (-step, step))
        third = sites.signs * variance**3 * (low - high) / (2 * step)
        return third / (self.variance**1.5 + 1e-300)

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
    tolerance = (1e-8 if features.rank < COSTLY_RANK else 1e-6) * np.sqrt(sites.shape[1])
    now, damping, last_error = Sweep(response, features, sites, integrated), 1.0, np.inf
    past: list[tuple[Array, Array]] = []
    least, stalled = np.inf, 0
    for _ in range(MOST_SWEEPS):
        error = np.abs(now.measured(now.change)).max()
        if error < tolerance:
            return now, True
        least, stalled = min(least, error), 0 if error < 0.9 * least else stalled + 1
        if stalled > 2 * MEMORY:  # it is going round in a circle
            damping, past, least = max(damping * 0.5, 0.05), [], np.inf
        elif error > 2 * last_error:
            damping, past = max(damping * 0.7, min(damping, 0.2)), []
        step = damping * now.caution * now.change
        if past and 0.02 * last_error < error < 0.3:
            step = _extrapolated(now, past, damping * now.caution)
        past, last_error = [*past[1 - MEMORY :], (now.sites, now.change)], error
        now = _stepped(now, step, integrated)
    return now, bool(last_error < NEAR_ENOUGH)


def _extrapolated(now: Sweep, past: list[tuple[Array, Array]], damping: Array) -> Array:
    """Return the step to the mix of recent sweeps whose changes most nearly cancel."""
    gaps = np.array([now.measured(damping * (then - now.change)).ravel() for _, then in past])
    step = plain = damping * now.change
    mix = np.linalg.lstsq(gaps @ gaps.T, -gaps @ now.measured(step).ravel(), 1e-12)[0]
    for weight, (sites, change) in zip(mix, past, strict=True):
        step = step + weight * (sites - now.sites + damping * (change - now.change))
    return np.where(now.sites[0] + step[0] < 0, plain, step)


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
    """A posterior with covariance `root @ root.T`.

    A function inherits the skewness of each site, times the cube of their correlation. Each pair of
    skewed trials also widens it, by the next term of the Edgeworth series.
    """

    def __init__(self, sweep: Sweep, converged: bool) -> None:
        self.mean, self.root, self.converged = sweep.coefficients[:, None], sweep.root, converged
        self.edf = float(sweep.sites[0] * sweep.variance @ sweep.response.sites.copies)
        sites, block, skewness = sweep.response.sites, sweep.features.columns.block, sweep.skewness
        sizes = np.abs(skewness) * sites.copies
        kept = sizes > np.sort(sizes)[:-MOST_SKEWED].max(initial=LEAST_SKEWNESS)
        rows = np.arange(len(sweep.precision))[sites.rows][kept]
        rooted = Block(block.left[rows], block.right) @ (sweep.features.scales[:, None] * self.root)
        self.directions = rooted.T / np.sqrt(sweep.variance[kept])
        self.skewness = (skewness * sites.copies)[kept]
        correlations = self.directions.T @ self.directions
        self.pairs = np.outer(self.skewness, self.skewness) * correlations**2
        self.pairs -= np.diag((skewness**2 * sites.copies)[kept])

    def moments(self, rows: Array) -> Moments:
        rooted, third = rows @ self.root, np.zeros(len(rows))
        extra = np.zeros(len(rows))
        variance = np.einsum("ij,ij->i", rooted, rooted)
        for piece in chunks(len(rows), len(self.skewness)):
            along = rooted[piece] @ self.directions
            third[piece] = (along * along * along) @ self.skewness
            extra[piece] = np.einsum("ij,ij->i", along @ self.pairs, along) / 2
        wider = 1 + np.clip(extra / (variance + 1e-300), 0, 1)
        third = attainable(third, variance) * wider**1.5
        return Moments(rows @ self.mean, (wider * variance)[:, None, None], third)
