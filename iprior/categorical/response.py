"""What the search and the predictions need of a categorical response."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri

from iprior.arrays import Array
from iprior.categorical.basis import Features, Size


@dataclass(frozen=True, eq=False)
class Working:
    """A normal stand-in for each row's likelihood: exp(shift' f - precision |f|^2 / 2).

    `precision` has shape (n,) and `shift` (n, q), for q latent functions. `scores` are its slopes
    at the fit. `memory` is whatever lets the approximation that gave them start again nearby.
    """

    precision: Array
    shift: Array
    scores: Array
    memory: Any


class Moments(NamedTuple):
    """Of the q latent functions at m rows: (m, q), (m, q, q), and a lone one's third cumulant."""

    mean: Array
    covariance: Array
    third: Array

    def links(self, contrasts: Array, level: float) -> Array:
        """Return the linear predictors' means, standard deviations and limits, (4, m, k)."""
        mean, z = self.mean @ contrasts.T, ndtri((1 + level) / 2)
        variance = np.einsum("ka,iab,kb->ik", contrasts, self.covariance, contrasts).clip(0)
        # Cornish and Fisher's first correction, as far out as it keeps the quantiles in order.
        lean = self.third[:, None] / (variance + 1e-300) * (min(z, 3) ** 2 - 1) / 6
        sd = np.sqrt(variance)
        return np.array([mean, sd, mean + lean - z * sd, mean + lean + z * sd])


class Approximation(ABC):
    """A normal approximation to the posterior of the coefficients of some `Features`.

    Attributes
    ----------
    value : float
        The log marginal likelihood, with the intercept at its best value.
    """

    value: float
    working: Working
    converged: bool

    @abstractmethod
    def slopes(self) -> tuple[Array, Array]:
        """Return the derivatives in M, in its eigenvectors, of `value` and of half the log det."""

    @abstractmethod
    def posterior(self) -> "Posterior":
        """Return the posterior in which the intercept has a flat prior."""


class Posterior(ABC):
    """Normal coefficients, the intercept's last, with a `mean` of shape (columns, q)."""

    mean: Array
    edf: float
    converged: bool

    @abstractmethod
    def moments(self, rows: Array) -> Moments:
        """Return the moments of `rows` times the coefficients."""


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """`counts` of each class in each row, (n, classes), and any `offset`.

    The linear predictor that users see is `contrasts` times the q latent functions.
    """

    counts: Array
    offset: Array | None

    @cached_property
    def trials(self) -> Array:
        return self.counts @ np.ones(self.counts.shape[1])

    @property
    def observed(self) -> Array:
        """Each class's share of each row's trials."""
        return self.counts / self.trials[:, None]

    @cached_property
    def totals(self) -> Array:
        return np.ones(len(self.counts)) @ self.counts

    @property
    def shares(self) -> Array:
        return self.totals / self.totals.sum()

    @cached_property
    def log_orderings(self) -> float:
        """The log of the binomial coefficients, which R's likelihoods include too."""
        if self.trials.max() == 1:
            return 0.0
        return float(gammaln(self.trials + 1).sum() - gammaln(self.counts + 1).sum())

    @property
    @abstractmethod
    def method(self) -> str:
        """The approximation, in words."""

    @property
    @abstractmethod
    def contrasts(self) -> Array: ...

    @property
    @abstractmethod
    def psi(self) -> float:
        """The Fisher information of one trial under the intercept-only fit."""

    @abstractmethod
    def seconds(self, size: Size) -> float:
        """Estimate the time of one approximation."""

    @abstractmethod
    def memory(self, size: Size) -> float:
        """Estimate the bytes that one approximation takes, beside those of the basis."""

    @property
    @abstractmethod
    def null_working(self) -> Working:
        """The stand-in at the intercept-only fit."""

    @abstractmethod
    def approximate(self, features: Features, start: Working | None) -> Approximation: ...

    @abstractmethod
    def log_probabilities(self, at: Moments) -> Array:
        """Return the log of each class's mean probability."""

    @abstractmethod
    def bands(self, at: Moments, level: float) -> Array:
        """Return the probabilities' standard deviations and limits, shape (3, m, classes)."""
