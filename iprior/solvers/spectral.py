"""The posterior in a projection's basis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from iprior.arrays import Array
from iprior.kernels.blocks import chunks, length
from iprior.kernels.terms import Inputs, Shapes, take
from iprior.solvers.interface import Posterior, Whitener, reach, whiten
from iprior.solvers.projection import Projection


@dataclass(frozen=True, eq=False)
class SpectralPosterior(Posterior):
    """v has mean `coefficients` and covariance `root @ root.T`.

    `spectrum` gives K's eigenvalues and eigenvectors, which only variances need.
    """

    projection: Projection
    shapes: Shapes
    c: Array
    coefficients: Array
    spectrum: Callable[[], tuple[Array, Array]]

    @cached_property
    def root(self) -> Array:
        values, vectors = self.spectrum()
        return vectors / np.sqrt(1 + values**2)

    def means(self, inputs: Inputs, count: int, used: Array) -> Array:
        evaluate = self.projection.feature_map(self.shapes, self.c * used, self.coefficients)
        return evaluate(inputs, count)

    def variances(self, inputs: Inputs, count: int, used: Array, mixer: Whitener = None) -> Array:
        evaluate = self.projection.feature_map(self.shapes, self.c * used, self.root)
        if mixer is None and (quick := evaluate.squared_norms(inputs, count)) is not None:
            return quick
        found = np.empty(count)
        for piece in chunks(count, evaluate.row_entries):
            rows, local = reach(mixer, piece, count)
            features = whiten(local, evaluate(take(inputs, rows), length(rows, count)))
            found[piece] = np.einsum("ij,ij->i", features, features)
        return found

    def noise(self, rng: np.random.Generator, draws: int) -> Posterior:
        return replace(self, coefficients=self.root @ rng.standard_normal((len(self.root), draws)))

    def kernel_times(self, vector: Array) -> Array:
        return self.projection.kernel_times(vector, self.shapes, self.c)
