"""The posterior of the latent functions at one setting of the parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iprior.arrays import Array
from iprior.categorical.objective import Marginal
from iprior.categorical.response import Moments
from iprior.estimation.model import Model
from iprior.kernels.blocks import chunks
from iprior.kernels.terms import Inputs, take


class Latent:
    """alpha + f, for each of q contrasts, less any offset. An estimated alpha has a flat prior.

    In every method `used` marks the terms that count, and `intercept` says whether alpha does.
    """

    def __init__(self, marginal: Marginal, point: Array) -> None:
        self.marginal, self.basis = marginal, marginal.basis
        self.c = marginal.coefficients(point[None])[0]
        self.shapes = marginal.parameters.shape_values(point)
        self.features, approximation = marginal.at(point)
        self.posterior = approximation.posterior()

    def _rows(self, inputs: Inputs, count: int, used: Array, intercept: bool) -> Array:
        """Return what multiplies the coefficients."""
        weights, vectors = self.c * used / np.sqrt(self.basis.psi), self.features.vectors
        rows = self.basis.projection.feature_map(self.shapes, weights, vectors)(inputs, count)
        return np.hstack([rows, np.full((count, int(self.basis.intercept)), float(intercept))])

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array:
        """Return shape (count, q)."""
        rank, weights = self.features.rank, self.c * used / np.sqrt(self.basis.psi)
        right = self.features.vectors @ self.posterior.mean[:rank]
        mean = self.basis.projection.feature_map(self.shapes, weights, right)(inputs, count)
        return mean + intercept * self.posterior.mean[rank:].sum(axis=0)

    def moments(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Moments:
        width, q = self.posterior.mean.shape
        found = Moments(np.empty((count, q)), np.empty((count, q, q)), np.empty(count))
        for piece in chunks(count, width + q * q):
            rows = self._rows(take(inputs, piece), piece.stop - piece.start, used, intercept)
            for whole, part in zip(found, self.posterior.moments(rows), strict=True):
                whole[piece] = part
        return found

    @cached_property
    def intercept(self) -> tuple[Array, Array]:
        """The mean and covariance of the intercepts that users see; empty if not estimated."""
        if not self.basis.intercept:
            return np.empty(0), np.empty((0, 0))
        contrasts = self.marginal.response.contrasts
        mean, covariance, _ = self.moments({}, 1, np.zeros(len(self.c), dtype=bool))
        return contrasts @ mean[0], contrasts @ covariance[0] @ contrasts.T

    @property
    def fitted(self) -> Array:
        """The means at the training rows, shape (n, q)."""
        return self.features.columns.block @ (self.features.scales[:, None] * self.posterior.mean)

    @property
    def w(self) -> Array:
        """E[w | y], shape (n, q)."""
        v = self.posterior.mean * self.features.prior[:, None]
        trials = self.marginal.response.trials[:, None]
        return np.sqrt(self.basis.psi) * trials * (self.features.columns.block @ v)


@dataclass(frozen=True, eq=False)
class Predictor:
    """One linear predictor, the `contrast` of the latent functions, read like a Gaussian curve."""

    latent: Latent
    contrast: Array

    @property
    def model(self) -> Model:
        return self.latent.marginal.parameters.model

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array:
        return self.latent.mean(inputs, count, used, intercept) @ self.contrast

    def moments(
        self, inputs: Inputs, count: int, used: Array, intercept: bool = True
    ) -> tuple[Array, Array]:
        mean, covariance, _ = self.latent.moments(inputs, count, used, intercept)
        return mean @ self.contrast, np.maximum(covariance @ self.contrast @ self.contrast, 0)
