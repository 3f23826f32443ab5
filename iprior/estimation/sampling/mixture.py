"""The independence proposal: a mixture that is fitted to the warm-up's states by EM.

A component draws the sizes of the scales, with the other coordinates, from a multivariate t, and
each sign from a coin of its own. So one component covers many sign patterns of about equal shape.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iprior.arrays import Array

FREEDOM = 10.0
WIDE_SHARE, WIDE_FACTOR = 0.06, 1.8  # a broad component that bounds the importance weights
EM_STEPS = 15


def unsigned(states: Array, scales: int) -> Array:
    sizes = states.copy()
    sizes[:, :scales] = np.abs(states[:, :scales])
    return sizes


@dataclass(frozen=True, eq=False)
class Mixture:
    """`shares` (k,), `means` (k, d), Cholesky `factors` (k, d, d), `positive` (k, scales)."""

    shares: Array
    means: Array
    factors: Array
    positive: Array

    @classmethod
    def fit(cls, states: Array, scales: int, count: int, rng: np.random.Generator) -> "Mixture":
        """Fit about `count` components, and add the broad one."""
        sizes, signs = unsigned(states, scales), states[:, :scales] > 0
        spread = sizes.std(axis=0) + 1e-12
        weights = _first_clusters(np.c_[sizes / spread, 2.0 * signs], count, rng)
        floor = np.diag(1e-8 * spread**2)
        for _ in range(EM_STEPS):
            found = cls._from_weights(sizes, signs, weights[weights.sum(axis=1) > 1], floor)
            logs = found._component_logs(states)
            weights = np.exp(logs - logs.max(axis=0))
            weights /= weights.sum(axis=0)
        whole = cls._from_weights(sizes, signs, np.ones((1, len(states))), floor)
        return cls(
            np.append(found.shares * (1 - WIDE_SHARE), WIDE_SHARE),
            np.vstack([found.means, whole.means]),
            np.vstack([found.factors, WIDE_FACTOR * whole.factors]),
            np.vstack([found.positive, 0.25 + whole.positive / 2]),
        )

    @classmethod
    def _from_weights(cls, sizes: Array, signs: Array, weights: Array, floor: Array) -> "Mixture":
        totals = weights.sum(axis=1)
        means = weights @ sizes / totals[:, None]
        gaps = sizes - means[:, None]
        scatter = (gaps * weights[..., None]).swapaxes(1, 2) @ gaps
        # States repeat, so a small component borrows from the pooled covariance.
        borrowed, pooled = 3 * sizes.shape[1], scatter.sum(axis=0) / totals.sum()
        covariances = (scatter + borrowed * pooled) / (totals + borrowed)[:, None, None]
        positive = (weights @ signs + 1) / (totals + 2)[:, None]
        return cls(totals / totals.sum(), means, np.linalg.cholesky(covariances + floor), positive)

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.factors).swapaxes(1, 2)

    def _component_logs(self, states: Array) -> Array:
        """Return each component's log density times its share, (k, b), up to a constant."""
        scales, size = self.positive.shape[1], states.shape[1]
        whitened = (unsigned(states, scales) - self.means[:, None]) @ self._inverses
        distances = np.einsum("kbd,kbd->kb", whitened, whitened)
        volumes = np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        signs = (states[:, :scales] > 0).T
        coins = np.log(self.positive) @ signs + np.log1p(-self.positive) @ ~signs
        tails = (FREEDOM + size) / 2 * np.log1p(distances / FREEDOM)
        return (np.log(self.shares) - volumes)[:, None] + coins - tails

    def log_density(self, states: Array) -> Array:
        """Return the log density of `draw`, up to a constant."""
        logs = self._component_logs(states)
        top = logs.max(axis=0)
        return top + np.log(np.exp(logs - top).sum(axis=0))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` independent states. One with a negative size is drawn again, whole."""
        scales, kept = self.positive.shape[1], np.empty((0, self.means.shape[1]))
        while len(kept) < count:
            which = rng.choice(len(self.shares), count, p=self.shares)
            states = rng.standard_normal((count, self.means.shape[1]))
            states *= np.sqrt(FREEDOM / rng.chisquare(FREEDOM, (count, 1)))
            for k, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
                states[which == k] = mean + states[which == k] @ factor.T
            valid = (states[:, :scales] > 0).all(axis=1)
            states[:, :scales] *= np.where(
                rng.random((count, scales)) < self.positive[which], 1, -1
            )
            kept = np.vstack([kept, states[valid]])
        return kept[:count]


def _first_clusters(features: Array, count: int, rng: np.random.Generator) -> Array:
    """Assign each row to the nearest of `count` rows picked far apart, as k-means++ does."""
    distances = np.empty((count, len(features)))
    chances = np.ones(len(features))
    for k in range(count):
        centre = features[rng.choice(len(features), p=chances / chances.sum())]
        distances[k] = ((features - centre) ** 2).sum(axis=1)
        chances = distances[: k + 1].min(axis=0) + 1e-12
    return (distances.argmin(axis=0) == np.arange(count)[:, None]).astype(float)
