"""Every term projected on one orthonormal basis Q of their joint column space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import linalg, sparse

from iprior.arrays import Array
from iprior.kernels.blocks import (
    Distinct,
    chunks,
    dense,
    one_hot,
    slots,
    times_core,
    triangular_factor,
)
from iprior.kernels.terms import Inputs, Shapes, Term, joint_cells, take
from iprior.solvers.cross_products import CrossProducts
from iprior.solvers.interface import Problem, Whitener, whiten
from iprior.threads import calm

LARGEST_TABLE = 8000  # knots and levels
QR_WORK = 4e7  # past this, cross-products are much quicker than QR, if less accurate


@dataclass(frozen=True, eq=False)
class Projection:
    """The terms' columns and [1 y] in the coordinates of Q, which has r columns.

    Attributes
    ----------
    roots : (r, width) arrays
        Q' R X_t for each term's columns X_t, so that Q' R H_t R' Q = root core root'.
    sides : (r, 2) array
        Q' R [1 y].
    rest : (2, 2) array
        The cross-products of the part of R [1 y] that Q does not reach.
    """

    problem: Problem
    roots: tuple[Array | sparse.csr_array, ...]
    sides: Array
    rest: Array

    @property
    def rank(self) -> int:
        return len(self.sides)

    def matrix(self, t: int, shapes: Shapes, slope_of: int | None = None) -> Array:
        """Return term `t`, or its derivative in a shape, as an (r, r) matrix."""
        root = self.roots[t]
        half = times_core(root, self.problem.terms[t].core(shapes, slope_of))
        return root @ half.T

    def feature_map(self, shapes: Shapes, c: Array, right: Array) -> "FeatureMap":
        """Return x -> k(x)' R' Q `right`, for a matrix `right` with r rows."""
        used = np.flatnonzero(c)
        pieces = [(self.problem.terms[t], c[t] * (self.roots[t].T @ right)) for t in used]
        return FeatureMap(pieces, shapes, right.shape[1])

    def kernel_times(self, vector: Array, shapes: Shapes, c: Array) -> Array:
        products = (term.times(vector[:, None], shapes)[:, 0] for term in self.problem.terms)
        return sum((weight * p for weight, p in zip(c, products, strict=True)), 0 * vector)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The sum over terms of their loadings times a matrix of `width` columns."""

    pieces: Sequence[tuple[Term, Array]]
    shapes: Shapes
    width: int

    @cached_property
    def row_entries(self) -> int:
        """The widest dense array that one row takes."""
        return max([self.width, *(term.row_entries for term, _ in self.pieces)])

    def __call__(self, inputs: Inputs, count: int) -> Array:
        found = np.zeros((count, self.width))
        for rows in chunks(count, self.row_entries):
            chunk, size = take(inputs, rows), rows.stop - rows.start
            for term, right in self.pieces:
                found[rows] += term.loadings(chunk, self.shapes, size) @ right
        return found

    def squared_norms(self, inputs: Inputs, count: int) -> Array | None:
        """Return each row's sum of squares from a table of products, or None if that is no quicker.

        It is where many rows each mix a few knots or levels.
        """
        entries = sum(term.row_entries for term, _ in self.pieces)
        if not 0 < 6 * entries < self.width or count < 20 * self.width:
            return None
        blocks = [term.loadings(inputs, self.shapes, count) for term, _ in self.pieces]
        if sum(block.left.shape[1] for block in blocks) > min(LARGEST_TABLE, count / 5):
            return None
        rights = [
            r if b.right is None else b.right @ r
            for b, (_, r) in zip(blocks, self.pieces, strict=True)
        ]
        entries_of = [slots(sparse.csr_array(block.left)) for block in blocks]
        found = np.zeros(count)
        for s, t in combinations_with_replacement(range(len(blocks)), 2):
            table = rights[s] @ rights[t].T * (1 + (s != t))
            for (i, first), (j, second) in product(entries_of[s], entries_of[t]):
                found += first * second * table[i, j]
        return np.maximum(found, 0)


def basis_cells(problem: Problem) -> Distinct | None:
    """Return the distinct rows, if there are no more of them than the terms have columns."""
    width = sum(term.width for term in problem.terms)
    coded = all(kernel.codes is not None for kernel in problem.kernels)
    if not problem.terms or not (coded or width >= len(problem.y)):
        return None
    cells = joint_cells(problem.kernels)
    return cells if cells.count <= width else None


def project(problem: Problem, whitener: Whitener, cross: CrossProducts | None = None) -> Projection:
    """Project on indicators of the distinct rows or on the terms' columns, whichever are fewer."""
    cells = basis_cells(problem)
    if cells is not None:
        return _on_cells(problem, whitener, cells)
    widths = [term.width for term in problem.terms]
    total = sum(widths)
    cross = cross or CrossProducts(problem)
    work = len(problem.y) * total**2 * (30 if cross.patterns else 1)
    if work <= QR_WORK or total <= 8:
        root, sides, rest = _by_qr(problem, whitener)
    else:
        gram = cross(whitener)
        with calm(total / 2):
            root, sides, rest = _by_cholesky(gram)
    roots = np.split(root, np.cumsum(widths)[:-1], axis=1) if widths else []
    return Projection(problem, tuple(roots), sides, rest)


def _on_cells(problem: Problem, whitener: Whitener, cells: Distinct) -> Projection:
    indicators = whiten(whitener, one_hot(cells.codes, cells.count))
    whitened = whiten(whitener, problem.sides)
    sums = indicators.T @ whitened
    gram = None if whitener is None else indicators.T @ indicators
    if gram is None or (not isinstance(gram, np.ndarray) and gram.nnz == cells.count):
        mass = (cells.sizes if gram is None else gram.diagonal())[:, None]
        root = sparse.csr_array(
            (np.sqrt(mass[:, 0]), np.arange(cells.count), np.arange(cells.count + 1))
        )
        sides, means = sums / np.sqrt(mass), sums / mass
    else:
        with calm(cells.count / 2):
            root = linalg.cholesky(dense(gram))
            sides = linalg.solve_triangular(root, sums, trans="T")
            means = linalg.solve_triangular(root, sides)
    within = whitened - indicators @ means
    blocks = [term.columns(cells.first) for term in problem.terms]
    roots = tuple(root @ (block.left if block.right is None else block.dense()) for block in blocks)
    return Projection(problem, roots, sides, within.T @ within)


def _by_qr(problem: Problem, whitener: Whitener) -> tuple[Array, Array, Array]:
    columns = [term.columns(slice(None)).dense() for term in problem.terms]
    stacked = whiten(whitener, np.hstack([*columns, problem.sides]))
    rank = stacked.shape[1] - 2
    triangle = triangular_factor(stacked)
    rest = triangle[rank:, rank:]
    return triangle[:rank, :rank], triangle[:rank, rank:], rest.T @ rest


def _by_cholesky(gram: Array) -> tuple[Array, Array, Array]:
    norms = np.sqrt(np.diag(gram)[:-2])
    norms[norms == 0] = 1
    factor, pivots, rank, _ = linalg.lapack.dpstrf(
        gram[:-2, :-2] / np.outer(norms, norms), tol=1e-13
    )
    pivots, factor = pivots - 1, np.triu(factor[:rank])
    sums = (gram[:-2, -2:] / norms[:, None])[pivots[:rank]]
    sides = linalg.solve_triangular(factor[:, :rank], sums, trans="T")
    root = factor[:, np.argsort(pivots)] * norms
    values, vectors = np.linalg.eigh(gram[-2:, -2:] - sides.T @ sides)
    return root, sides, (vectors * np.maximum(values, 0)) @ vectors.T
