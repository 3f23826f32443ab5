"""Chebyshev interpolation of the likelihood's parts, over the region where the posterior lies.

Given four sums, the likelihood is explicit in alpha and psi, and the sums are analytic in the few
other coordinates. So some dozens of solves can stand in for the chains' tens of thousands.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from iprior.arrays import Array
from iprior.estimation.space import Space

NODE_COUNTS = (8, 12, 16, 24, 36, 54)  # along each coordinate
MOST_NODES, MOST_COORDINATES = 6000, 3
MARGIN = 0.5  # the share of the points' range that a box adds on each side
CHECKS, TOLERANCE = 24, 1e-3  # of the log-likelihood

Sums = Callable[[Array], Array]  # from points, (b, p), to log det and 1'S1, 1'Sy, y'Sy, (b, 4)


def deviance(sums: Array, alpha: Array, psi: Array) -> Array:
    """Return the part of minus twice the log-likelihood that depends on `sums`."""
    logdet, ones, cross, squares = sums.T
    return logdet + psi * np.maximum(squares + alpha * (alpha * ones - 2 * cross), 0)


@dataclass(frozen=True, eq=False)
class Table:
    """The sums between `low` and `high`, as `coefficients` with an axis for each coordinate."""

    low: Array
    high: Array
    coefficients: Array

    @classmethod
    def of(cls, exact: Sums, low: Array, high: Array, count: int) -> "Table":
        """Interpolate at `count` nodes along each coordinate.

        The last coordinates, whose change rebuilds the solver, move slowest.
        """
        nodes, size = chebpts1(count), len(low)
        grid = np.reshape(np.meshgrid(*[nodes] * size, indexing="ij"), (size, -1))[::-1].T
        found = exact(low + (grid + 1) / 2 * (high - low)).reshape(*[count] * size, -1)
        inverse = np.linalg.inv(chebvander(nodes, count - 1))
        for _ in range(size):
            found = np.tensordot(inverse, found, (1, size - 1))
        return cls(low, high, found)

    def holds(self, points: Array) -> Array:
        return np.asarray(((points >= self.low) & (points <= self.high)).all(axis=1))

    def sums(self, points: Array) -> Array:
        count, scaled = len(self.coefficients), (points - self.low) / (self.high - self.low)
        angles = np.arccos(np.clip(2 * scaled.T[::-1] - 1, -1, 1))
        first, *later = np.cos(angles[..., None] * np.arange(count))
        found = first @ self.coefficients.reshape(count, -1)
        for basis in later:
            found = (basis[:, None] @ found.reshape(len(points), count, -1))[:, 0]
        return found


def tabulate(
    exact: Sums, space: Space, points: Array, alpha: Array, psi: Array, rng: np.random.Generator
) -> list[Table]:
    """Return a table about each sign pattern of `points`, where a small one is accurate."""
    size, scales = points.shape[1], space.scales
    found: list[Table] = []
    if not 0 < size <= MOST_COORDINATES:
        return found
    patterns, which = np.unique(points[:, :scales] > 0, axis=0, return_inverse=True)
    for k, positive in enumerate(patterns):
        own = points[which.ravel() == k]
        counts = [m for m in NODE_COUNTS if m**size <= MOST_NODES * len(own) / len(points)]
        margin = MARGIN * np.ptp(own, axis=0)
        low = np.maximum(own.min(axis=0) - margin, space.lower)
        high = np.minimum(own.max(axis=0) + margin, space.upper)
        low[:scales] = np.where(positive, np.maximum(low[:scales], 0), low[:scales])
        high[:scales] = np.where(positive, high[:scales], np.minimum(high[:scales], 0))
        if not counts or (high <= low).any():
            continue
        checks, rest = rng.uniform(low, high, (CHECKS, size)), rng.integers(len(psi), size=CHECKS)
        wanted = deviance(exact(checks), alpha[rest], psi[rest])
        for count in counts:
            table = Table.of(exact, low, high, count)
            errors = deviance(table.sums(checks), alpha[rest], psi[rest]) - wanted
            if np.abs(errors).max() / 2 < TOLERANCE:
                found.append(table)
                break
    return found
