"""Predictions averaged over draws of the parameters: a mixture of normals at each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from iprior.arrays import Array
from iprior.estimation.curve import Curve
from iprior.estimation.likelihood import Likelihood
from iprior.estimation.sampling.coordinates import Setting


class Band(NamedTuple):
    fit: Array
    se: Array
    lower: Array
    upper: Array


def curves(likelihood: Likelihood, setting: Setting, picked: Array) -> Iterator[Curve]:
    """Yield the posterior of the function given each of the `picked` draws."""
    for i in picked:
        yield Curve(likelihood, setting.points[i], given=(setting.alpha[i], setting.psi[i]))


def mixture_band(means: Array, variances: Array, level: float) -> Band:
    """Summarise equal mixtures of normals, (draws, rows), with equal-tailed limits."""
    mean = means.mean(axis=0)
    gaps = means - mean
    se = np.sqrt((gaps**2 + variances).mean(axis=0))
    unit = np.where(se > 0, se, 1)
    gaps, spreads = gaps / unit, np.maximum(np.sqrt(variances) / unit, 1e-9)
    tail = (1 - level) / 2
    below, above = _quantile(gaps, spreads, tail), -_quantile(-gaps, spreads, tail)
    return Band(mean, se, mean + se * below, mean + se * above)


def _quantile(means: Array, spreads: Array, tail: float) -> Array:
    """Solve for a lower quantile by Newton's method, bisecting where that leaves the bracket."""
    own = means + spreads * ndtri(tail)
    low, high = own.min(axis=0), own.max(axis=0)
    found, rows = np.clip(ndtri(tail), low, high), np.arange(means.shape[1])
    for _ in range(60):
        x, spread = found[rows], spreads[:, rows]
        z = (x - means[:, rows]) / spread
        excess = ndtr(z).mean(axis=0) - tail
        density = (np.exp(-(z**2) / 2) / spread).mean(axis=0) / np.sqrt(2 * np.pi)
        low[rows], high[rows] = np.where(excess < 0, [x, high[rows]], [low[rows], x])
        step = x - excess / np.maximum(density, 1e-300)
        inside = (step >= low[rows]) & (step <= high[rows])
        found[rows] = np.where(inside, step, (low[rows] + high[rows]) / 2)
        rows = rows[np.abs(found[rows] - x) > 1e-5]
        if not len(rows):
            break
    return found
