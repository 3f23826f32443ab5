"""The basis solver where one term is wide and the rest are narrow, as in `fbm(x) + z + g`.

On the wide term's eigenvectors, A = D + U C U', with D diagonal and U the k columns of the other
terms. With Z = [U 1 y] and J = inv(I + C Z' inv(D) Z), inv(A) Z = inv(D) Z J and
det A = det D / det J. So after one eigendecomposition, an evaluation costs O(r k^2).
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from iprior.arrays import Array
from iprior.kernels.blocks import dense, full_core
from iprior.kernels.terms import Shapes
from iprior.solvers.basis import Projected
from iprior.solvers.interface import Parts, Posterior, Solver, squared_norms
from iprior.solvers.projection import Projection
from iprior.solvers.spectral import SpectralPosterior


class Updated(Projected):
    def solver(self, shapes: Shapes, probes: bool = False) -> Solver:
        return UpdatedSolver(self.projection, shapes)


@dataclass(frozen=True, eq=False)
class Inverse:
    """inv(A) at b coefficient vectors, from D, C and Z."""

    diagonal: Array
    core: Array
    columns: Array

    @cached_property
    def scaled(self) -> Array:
        return np.ascontiguousarray(self.columns * (1 / self.diagonal)[:, :, None])

    @cached_property
    def cross(self) -> Array:
        return (self.columns.T @ self.scaled.view(float)).view(complex)

    @cached_property
    def system(self) -> Array:
        return np.eye(self.core.shape[1]) + self.core @ self.cross

    @cached_property
    def correction(self) -> Array:
        return np.linalg.inv(self.system)

    def own(self) -> Array:
        """Return the diagonal of inv(A)."""
        weighted = self.scaled @ (self.correction @ self.core)
        return 1 / self.diagonal - np.einsum("bij,bij->bi", weighted, self.scaled)


class UpdatedSolver(Solver):
    """Z's columns have unit length. `owner`, (columns, terms), says which term each belongs to."""

    name = "basis"

    def __init__(self, projection: Projection, shapes: Shapes) -> None:
        self.projection, self.shapes, terms = projection, shapes, projection.problem.terms
        self.wide = int(np.argmax([term.width for term in terms]))
        self.values, self.vectors = np.linalg.eigh(projection.matrix(self.wide, shapes))
        narrow = [t for t in range(len(terms)) if t != self.wide]
        roots = [dense(projection.roots[t]) for t in narrow]
        columns = self.vectors.T @ np.hstack([*roots, projection.sides])
        norms = np.linalg.norm(columns, axis=0)
        norms[norms == 0] = 1
        self.columns, self.side_norms = columns / norms, norms[-2:]
        cores = [full_core(terms[t].core(shapes)) for t in narrow]
        self.core = linalg.block_diag(*cores, np.zeros((2, 2))) * np.outer(norms, norms)
        places = np.repeat([*narrow, -1], [*map(len, cores), 2])
        self.owner = (places[:, None] == np.arange(len(terms))).astype(float)
        self.batch = max(40_000 // self.columns.size, 1)

    def _inverse(self, c: Array) -> Inverse:
        core = (c @ self.owner.T)[:, :, None] * self.core
        return Inverse(c[:, self.wide, None] * self.values + 1j, core, self.columns)

    def _solved(self, at: Inverse) -> Array:
        """Return inv(A) [1 y]."""
        return at.scaled @ (at.correction[:, :, -2:] * self.side_norms)

    def _parts(self, c: Array, slopes: bool) -> Parts:
        at = self._inverse(c)
        logdet = 2 * (np.log(np.abs(at.diagonal)).sum(axis=1) + np.linalg.slogdet(at.system)[1])
        solved = self._solved(at)
        form = squared_norms(solved) + self.projection.rest
        if not slopes:
            return Parts.without_slopes(logdet, form)
        shared = at.cross @ at.correction  # Z' inv(A) Z
        logdet_slope = (shared.real * self.core).sum(axis=2) @ self.owner
        logdet_slope[:, self.wide] = at.own().real @ self.values
        ends = shared[:, :, -2:] * self.side_norms
        half = np.einsum("bki,bkj,kt->btij", ends.real, self.core @ ends.imag, self.owner)
        half[:, self.wide] = solved.real.swapaxes(1, 2) @ (self.values[:, None] * solved.imag)
        return Parts(logdet, form, 2 * logdet_slope, half + half.swapaxes(2, 3))

    def posterior(self, c: Array) -> Posterior:
        mean = self.vectors @ self._solved(self._inverse(c[None]))[0].real.copy()
        return SpectralPosterior(self.projection, self.shapes, c, mean, partial(self._spectrum, c))

    def _spectrum(self, c: Array) -> tuple[Array, Array]:
        update = self.columns @ self._inverse(c[None]).core[0] @ self.columns.T
        values, vectors = np.linalg.eigh(np.diag(c[self.wide] * self.values) + update)
        return values, self.vectors @ vectors

    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        at, Z, wide = self._inverse(c[None]), self.columns, self.wide
        mean = self._solved(at)[0].real @ [-alpha, 1]
        images = Z @ (self.owner * (self.core @ (Z.T @ mean))[:, None])
        images[:, wide] = self.values * mean
        smoothed = -(at.scaled[0] @ at.correction[0]).imag.copy()  # S Z
        pairs = (self.core @ Z.T @ smoothed) * (Z.T @ Z @ self.core)
        traces = self.owner.T @ pairs @ self.owner
        mixed = (self.core * ((Z.T * self.values) @ smoothed)).sum(axis=1) @ self.owner
        traces[wide], traces[:, wide] = mixed, mixed
        traces[wide, wide] = -at.own()[0].imag @ self.values**2
        return traces, images.T @ images
