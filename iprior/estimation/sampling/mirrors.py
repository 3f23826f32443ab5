"""Sign flips of the lambdas that leave the likelihood unchanged, and so cannot be learned.

The formula gives some. A balanced design gives more: there each lambda's sign may be its own.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from iprior.arrays import Array
from iprior.estimation.likelihood import Likelihood

MOST_ENUMERATED = 7


@dataclass(frozen=True, eq=False)
class Mirrors:
    """Flips that generate all the others. Each moves its own pivot, which no other one moves.

    `followers` lists, for each pivot, the other scales that flip with it.
    """

    followers: dict[int, Array]

    @classmethod
    def find(cls, likelihood: Likelihood, point: Array, order: Array) -> "Mirrors":
        """Find the flips, with pivots as early in `order` as they can be."""
        flips = _idle_flips(likelihood, point)
        basis: dict[int, Array] = {}
        for pivot in order:  # Gauss-Jordan elimination, modulo 2
            moving = flips[:, pivot]
            if moving.any():
                flip = flips[moving.argmax()].copy()
                flips = flips ^ np.outer(moving, flip)
                basis = {p: row ^ (flip & row[pivot]) for p, row in basis.items()}
                basis[int(pivot)] = flip
        return cls({p: np.setdiff1d(np.flatnonzero(row), [p]) for p, row in basis.items()})

    def relative(self, states: Array) -> Array:
        """Switch between plain signs and signs relative to the pivots'. It is its own inverse.

        In relative signs, a mirror image differs only in the sign of a pivot.
        """
        found = states.copy()
        for pivot, followers in self.followers.items():
            found[:, followers] *= np.copysign(1, states[:, [pivot]])
        return found

    def upright(self, points: Array) -> Array:
        """Return the mirror image of each point whose pivots are positive."""
        found, pivots = self.relative(points), list(self.followers)
        found[:, pivots] = np.abs(found[:, pivots])
        return found


def _idle_flips(likelihood: Likelihood, point: Array) -> Array:
    """Return, as rows of booleans, the flips that change nothing at a few arbitrary points."""
    space, rng = likelihood.space, np.random.default_rng(0)
    count = space.scales
    if count <= MOST_ENUMERATED:
        flips = np.array(list(product((False, True), repeat=count)), dtype=bool)
    else:
        flips = np.eye(count, dtype=bool)
    for size in (2.0, space.typical, space.typical) if count else ():
        probe = np.clip(point + rng.uniform(-0.5, 0.5, len(point)), space.lower, space.upper)
        probe[:count] = size + rng.uniform(-1, 1, count)
        points = np.tile(probe, (len(flips) + 1, 1))
        points[1:, :count] *= 1 - 2 * flips
        values = likelihood.values(points)
        flips = flips[np.abs(values[1:] - values[0]) < 1e-7 + 1e-12 * likelihood.parameters.count]
    return np.vstack([flips, space.mirrors < 0])  # the formula's hold whatever the rounding
