"""The logit and probit links, and their averages over a normal distribution."""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from iprior.arrays import Array

NARROW = 0.02  # below this variance, four Hermite nodes are right to 1e-9
MIXTURE_SIZE = 10
LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


class Tilt(NamedTuple):
    """log E F(x) for x ~ N(mean, variance), its slope in the mean, and minus its curvature."""

    log_mass: Array
    slope: Array
    bend: Array


class Link(ABC):
    """A symmetric distribution function F, which turns the linear predictor into a probability."""

    @abstractmethod
    def probability(self, x: Array) -> Array: ...

    @abstractmethod
    def quantile(self, p: float) -> float: ...

    @abstractmethod
    def information(self, p: float) -> float:
        """Return one trial's Fisher information for the linear predictor, at probability `p`."""

    @abstractmethod
    def tilt(self, mean: Array, variance: Array) -> Tilt: ...

    @abstractmethod
    def average(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Return the log of the mean of F(x), and the standard deviation of F(x)."""


class Probit(Link):
    def probability(self, x: Array) -> Array:
        return special.ndtr(x)

    def quantile(self, p: float) -> float:
        return float(special.ndtri(p))

    def information(self, p: float) -> float:
        return float(np.exp(-(self.quantile(p) ** 2) - 2 * LOG_ROOT_2PI) / (p * (1 - p)))

    def tilt(self, mean: Array, variance: Array) -> Tilt:
        width = np.sqrt(1 + variance)
        z = mean / width
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        return Tilt(special.log_ndtr(z), hazard / width, hazard * (hazard + z) / (1 + variance))

    def average(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        z = mean / np.sqrt(1 + variance)
        within = 2 * special.owens_t(z, 1 / np.sqrt(1 + 2 * variance))
        return special.log_ndtr(z), np.sqrt((special.ndtr(z) * special.ndtr(-z) - within).clip(0))


class Logit(Link):
    def probability(self, x: Array) -> Array:
        return special.expit(x)

    def quantile(self, p: float) -> float:
        return float(special.logit(p))

    def information(self, p: float) -> float:
        return p * (1 - p)

    def tilt(self, mean: Array, variance: Array) -> Tilt:
        # F(x) = exp(x) F(-x) turns the far left tail, where digits are lost, into the right one.
        left = mean < -variance / 2
        centre, wide = np.where(left, -mean - variance, mean), variance > NARROW
        if 2 * np.count_nonzero(wide) > len(wide):
            found = _by_mixture(centre, variance)
        else:
            found = _by_hermite(centre, variance * ~wide)
            for whole, part in zip(found, _by_mixture(centre[wide], variance[wide]), strict=True):
                whole[wide] = part
        return Tilt(
            found.log_mass + left * (mean + variance / 2),
            np.where(left, 1 - found.slope, found.slope),
            found.bend,
        )

    def average(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        found = self.tilt(mean, variance)  # F^2 = F - F'
        mass = np.exp(found.log_mass)
        return found.log_mass, np.sqrt(np.maximum(mass * (1 - found.slope - mass), 0))


_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(4)


def _by_hermite(mean: Array, variance: Array) -> Tilt:
    odds = np.exp(np.multiply.outer(_NODES, np.sqrt(variance)) - mean)
    p, weights = 1 / (1 + odds), _WEIGHTS / _WEIGHTS.sum()
    density = odds * p * p
    mass = weights @ p
    slope = weights @ density / mass
    return Tilt(np.log(mass), slope, slope * (slope - 1) + weights @ (density * p) * 2 / mass)


@cache
def _mixture() -> tuple[Array, Array]:
    """Return variances and weights of normals that mix to the logistic distribution.

    Its mixing scale is twice a Kolmogorov variable. This is Gauss's rule for the log of that.
    """
    edges = np.linspace(np.log(0.2), np.log(6), 40_001)
    grid, masses = (edges[1:] + edges[:-1]) / 2, -np.diff(special.kolmogorov(np.exp(edges)))
    powers = np.polynomial.chebyshev.chebvander(grid / 1.8, MIXTURE_SIZE - 1)
    basis = np.linalg.qr(np.sqrt(masses.clip(0))[:, None] * powers)[0]
    nodes, vectors = linalg.eigh((basis.T * grid) @ basis)
    return 4 * np.exp(2 * nodes), vectors[0] ** 2


def _by_mixture(mean: Array, variance: Array) -> Tilt:
    variances, weights = _mixture()
    rate = 1 / np.sqrt(variances[:, None] + variance)
    z = mean * rate
    logs = special.log_ndtr(z)
    top = logs.max(axis=0)
    mass = weights @ np.exp(logs - top)
    density = np.exp(-z * z / 2 - (top + LOG_ROOT_2PI)) * rate
    slope = weights @ density / mass
    return Tilt(top + np.log(mass), slope, slope**2 + weights @ (density * z * rate) / mass)


LINKS = {"logit": Logit(), "probit": Probit()}
