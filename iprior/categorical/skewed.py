"""Averages of a link over a skew-normal linear predictor.

Beside rows that are nearly separated the posterior is cut off on one side, which a normal
distribution cannot show. A skew normal is a normal whose mean moves with a half-normal variable.
"""

import numpy as np
from scipy.special import logsumexp

from iprior.arrays import Array
from iprior.categorical.links import Link
from iprior.kernels.blocks import chunks

NOTICEABLE = 2e-3  # a skewness, beside the link's own width, that moves a probability by 1e-4
HALF_MEAN, HALF_VARIANCE = np.sqrt(2 / np.pi), 1 - 2 / np.pi
HALF_THIRD = HALF_MEAN * (4 / np.pi - 1)

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_NODES = 3 * (_NODES + 1)
_WEIGHTS = _WEIGHTS * np.exp(-(_NODES**2) / 2)
_WEIGHTS /= _WEIGHTS.sum()


def attainable(third: Array, variance: Array) -> Array:
    """Limit a third cumulant to a little less than a skew normal can have."""
    limit = 0.95 * variance**1.5
    return np.clip(third, -limit, limit)


def averages(link: Link, mean: Array, variance: Array, third: Array) -> tuple[Array, Array]:
    """Return the log of the mean of F(x), and its standard deviation, from three cumulants of x."""
    log_mass, spread = link.average(mean, variance)
    skewed = np.flatnonzero(np.abs(third) > NOTICEABLE * (1 + variance) ** 1.5)
    for piece in chunks(len(skewed), 50 * len(_NODES)):
        rows = skewed[piece]
        size = np.cbrt(third[rows] / HALF_THIRD)
        means = mean[rows, None] + np.outer(size, _NODES - HALF_MEAN)
        rest = np.repeat(variance[rows] - HALF_VARIANCE * size**2, len(_NODES))
        logs, within = (each.reshape(means.shape) for each in link.average(means.ravel(), rest))
        log_mass[rows] = logsumexp(logs, axis=1, b=_WEIGHTS)
        between = np.exp(logs) - np.exp(log_mass[rows, None])
        spread[rows] = np.sqrt((within**2 + between**2) @ _WEIGHTS)
    return log_mass, spread
