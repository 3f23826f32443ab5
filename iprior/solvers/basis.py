"""The basis and diagonal solvers, which work on the projected terms."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import linalg

from iprior.arrays import Array
from iprior.kernels.terms import Shapes
from iprior.solvers.cross_products import CrossProducts
from iprior.solvers.interface import (
    Parts,
    Posterior,
    Reduction,
    Solver,
    Whitener,
    squared_norms,
)
from iprior.solvers.projection import Projection, project
from iprior.solvers.spectral import SpectralPosterior
from iprior.threads import calm

ROUNDING = 1e-14  # eigenvalues below this share of the largest are zero
LARGEST_BATCHED = 40  # from here on, one LAPACK call a matrix costs nothing extra


class Projected(Reduction):
    """Gives the diagonal solver where the terms commute, and otherwise the basis solver."""

    def __init__(self, cross: CrossProducts, whitener: Whitener, diagonalise: bool = True) -> None:
        self.problem, self.diagonalise = cross.problem, diagonalise
        self.projection = project(cross.problem, whitener, cross)

    def solver(self, shapes: Shapes, probes: bool = False) -> Solver:
        wanted = self.problem.matrices(probes)
        matrices = [self.projection.matrix(t, shapes, k) for t, k in wanted]
        if not matrices or (self.diagonalise and len(wanted) == len(self.problem.terms)):
            found = _joint_eigenvectors(matrices)
            if found is not None:
                return DiagonalSolver(self.projection, shapes, *found)
        return BasisSolver(self.projection, shapes, np.stack(matrices))


def mixing_weights(count: int, seed: float) -> Array:
    """Return numbers in [1, 2) with no simple ratios, so that no eigenvalues collide by design."""
    return 1 + np.sqrt(seed + np.arange(count) * np.pi) * 1e3 % 1


def _joint_eigenvectors(matrices: Sequence[Array]) -> tuple[Array, Array] | None:
    """Return eigenvalues (t, r) and common eigenvectors (r, r), or None if there are none."""
    if not matrices:
        return np.empty((0, 0)), np.empty((0, 0))
    if len(matrices) == 1:
        spectrum, vectors = np.linalg.eigh(matrices[0])
        values = spectrum[None]
    else:
        norms = np.array([np.linalg.norm(matrix) or 1.0 for matrix in matrices])
        first, second = (
            sum(
                w * m
                for w, m in zip(mixing_weights(len(norms), seed) / norms, matrices, strict=True)
            )
            for seed in (2, 3)
        )
        probe = mixing_weights(len(matrices[0]), 5) - 1.5
        if np.abs(first @ (second @ probe) - second @ (first @ probe)).max() > 1e-13:
            return None
        vectors = np.linalg.eigh(first)[1]
        values = np.empty((len(matrices), len(vectors)))
        for t, matrix in enumerate(matrices):
            images = matrix @ vectors
            values[t] = np.einsum("ij,ij->j", vectors, images)
            if np.abs(images - vectors * values[t]).max() > 1e-12 * norms[t]:
                return None
    values[np.abs(values) < ROUNDING * np.abs(values).max(axis=1, keepdims=True)] = 0
    return values, vectors


class DiagonalSolver(Solver):
    """Terms with common eigenvectors. One evaluation costs O(r)."""

    name = "diagonal"

    def __init__(
        self, projection: Projection, shapes: Shapes, values: Array, vectors: Array
    ) -> None:
        self.projection, self.shapes, self.values, self.vectors = (
            projection,
            shapes,
            values,
            vectors,
        )
        self.sides = vectors.T @ projection.sides
        self._products = (self.sides[:, :, None] * self.sides[:, None, :]).reshape(-1, 4)
        self._weighted = (values.T[:, :, None] * self._products[:, None, :]).reshape(
            len(vectors), 4 * len(values)
        )
        self.batch = max(50_000 // max(len(vectors), 1), 1)

    def _parts(self, c: Array, slopes: bool) -> Parts:
        k = c @ self.values
        square = k * k
        s = 1 / (1 + square)
        logdet = np.log1p(square).sum(axis=1)
        form = (s @ self._products).reshape(-1, 2, 2) + self.projection.rest
        if not slopes:
            return Parts.without_slopes(logdet, form)
        gain = 2 * k * s
        form_slope = -((gain * s) @ self._weighted).reshape(*c.shape, 2, 2)
        return Parts(logdet, form, gain @ self.values.T, form_slope)

    def posterior(self, c: Array) -> Posterior:
        k = c @ self.values
        mean = self.vectors @ ((k / (1 + k * k))[:, None] * self.sides)
        return SpectralPosterior(self.projection, self.shapes, c, mean, partial(self._spectrum, c))

    def _spectrum(self, c: Array) -> tuple[Array, Array]:
        return c @ self.values, self.vectors

    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        k = c @ self.values
        s = 1 / (1 + k * k)
        images = self.values * (k * s * (self.sides @ [-alpha, 1]))
        return (self.values * s) @ self.values.T, images @ images.T


class BasisSolver(Solver):
    """Any terms. One evaluation inverts A = K + iI, at O(r^3)."""

    name = "basis"

    def __init__(self, projection: Projection, shapes: Shapes, matrices: Array) -> None:
        self.projection, self.shapes, self.matrices = projection, shapes, matrices
        rank = projection.rank
        self._flat = matrices.reshape(len(matrices), -1)
        self.batch = max(30_000 // rank**2, 1) if rank <= LARGEST_BATCHED else 1

    def _kernel(self, c: Array) -> Array:
        rank = self.projection.rank
        return (c @ self._flat[: c.shape[-1]]).reshape(*c.shape[:-1], rank, rank)

    def _factor(self, c: Array, invert: bool) -> tuple[Array, Array, Array | None]:
        """Return log |det A|, inv(A) [1 y] and, on request, inv(A), for each row of `c`."""
        rank, sides = self.projection.rank, self.projection.sides
        shifted = self._kernel(c).astype(complex)
        shifted.reshape(len(c), -1)[:, :: rank + 1] += 1j
        if rank <= LARGEST_BATCHED:
            logdet = np.linalg.slogdet(shifted)[1]
            if not invert:
                return logdet, np.linalg.solve(shifted, sides), None
            inverse = np.linalg.inv(shifted)
            return logdet, inverse @ sides, inverse
        with calm(rank):
            lu, pivots, _ = linalg.lapack.zgetrf(shifted[0].T, overwrite_a=True)
            logdet = np.log(np.abs(lu.diagonal())).sum(keepdims=True)
            solved = linalg.lapack.zgetrs(lu, pivots, sides)[0][None]
            if not invert:
                return logdet, solved, None
            inverse = linalg.lapack.zgetri(lu, pivots, lwork=64 * rank, overwrite_lu=True)[0]
        return logdet, solved, inverse.T[None]

    def _parts(self, c: Array, slopes: bool) -> Parts:
        logdet, solved, inverse = self._factor(c, slopes)
        form = squared_norms(solved) + self.projection.rest
        if inverse is None:
            return Parts.without_slopes(2 * logdet, form)
        count, rank = len(c), self.projection.rank
        logdet_slope = 2 * np.ascontiguousarray(inverse.real).reshape(count, -1) @ self._flat.T
        # Im(u' H u) for u = a + ib is a' H b + b' H a.
        images = self.matrices.reshape(-1, rank) @ np.ascontiguousarray(solved.imag)
        images = images.reshape(count, -1, rank, 2)
        half = np.ascontiguousarray(solved.real.swapaxes(1, 2))[:, None] @ images
        return Parts(2 * logdet, form, logdet_slope, half + half.swapaxes(2, 3))

    def posterior(self, c: Array) -> Posterior:
        mean = self._factor(c[None], False)[1][0].real.copy()
        return SpectralPosterior(self.projection, self.shapes, c, mean, partial(self._spectrum, c))

    def _spectrum(self, c: Array) -> tuple[Array, Array]:
        return np.linalg.eigh(self._kernel(c))

    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        _, solved, inverse = self._factor(c[None], True)
        assert inverse is not None
        matrices = self.matrices[: len(c)]
        images = matrices @ (solved[0].real @ [-alpha, 1])
        roots = (matrices.reshape(-1, len(inverse[0])) @ inverse[0].view(float)).reshape(len(c), -1)
        return roots @ roots.T, images @ images.T
