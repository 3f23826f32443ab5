"""The Metropolis-Hastings moves, each of which leaves the posterior as it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iprior.arrays import Array
from iprior.estimation.sampling.mixture import Mixture, unsigned
from iprior.estimation.sampling.target import Target

FLIP_SHARE = 0.4
BATCH = 4096


class Walkers(NamedTuple):
    """States, (b, size), and the log posterior at each."""

    states: Array
    heights: Array

    def take(self, rows: Array | slice) -> "Walkers":
        return Walkers(self.states[rows], self.heights[rows])


@dataclass(frozen=True, eq=False)
class Proposals:
    """Independent draws from a mixture, with the log posterior and the log importance weight."""

    walkers: Walkers
    weights: Array

    @classmethod
    def draw(
        cls, target: Target, mixture: Mixture, count: int, rng: np.random.Generator
    ) -> "Proposals":
        states = mixture.draw(count, rng)
        batches = np.split(states, range(BATCH, count, BATCH))
        heights = np.concatenate([target.log_density(batch) for batch in batches])
        densities = np.concatenate([mixture.log_density(batch) for batch in batches])
        return cls(Walkers(states, heights), heights - densities)


def local_move(target: Target, walkers: Walkers, pool: Array, rng: np.random.Generator) -> Walkers:
    """Flip one or two signs of each walker, or else take a random-walk step.

    A step is a random multiple of the difference of two states of `pool`, so it has the
    posterior's shape (ter Braak and Vrugt's differential evolution). Both kinds are symmetric.
    """
    (count, size), scales = walkers.states.shape, target.scales
    first, second = (unsigned(pool[rng.integers(len(pool), size=count)], scales) for _ in range(2))
    reach = np.exp(rng.uniform(-1.5, 0.7, (count, 1))) * 1.7 / np.sqrt(size)
    flipping = np.less(rng.random(count), FLIP_SHARE if scales else 0.0)
    moved = unsigned(walkers.states, scales) + reach * (first - second) * ~flipping[:, None]
    valid = (moved[:, :scales] >= 0).all(axis=1)
    moved[:, :scales] *= np.copysign(1, walkers.states[:, :scales])
    if scales:
        rows, (one, other) = np.flatnonzero(flipping), rng.integers(scales, size=(2, count))
        other = np.where(rng.random(count) < 0.5, one, other)
        flips = np.ones((count, scales))
        flips[rows, one[rows]] = flips[rows, other[rows]] = -1
        moved[:, :scales] *= flips
    heights = np.full(count, -np.inf)
    heights[valid] = target.log_density(moved[valid])
    return _chosen(walkers, Walkers(moved, heights), heights - walkers.heights, rng)


def independent_move(
    target: Target, walkers: Walkers, mixture: Mixture, rng: np.random.Generator
) -> Walkers:
    """Offer each walker one draw from `mixture`."""
    offers = Proposals.draw(target, mixture, len(walkers.states), rng)
    log_ratios = offers.weights - (walkers.heights - mixture.log_density(walkers.states))
    return _chosen(walkers, offers.walkers, log_ratios, rng)


def _chosen(old: Walkers, new: Walkers, log_ratios: Array, rng: np.random.Generator) -> Walkers:
    accept = log_ratios > -rng.standard_exponential(len(log_ratios))
    return Walkers(
        np.where(accept[:, None], new.states, old.states),
        np.where(accept, new.heights, old.heights),
    )
