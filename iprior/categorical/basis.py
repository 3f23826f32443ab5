"""The model as a generalised linear one: eta = alpha + B M v, with v ~ N(0, I).

B holds the solvers' orthonormal basis at the training rows, and M = sum of c_t H_t / sqrt(psi) in
that basis. A row with several trials counts as many times in the basis's inner product.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from iprior.arrays import Array
from iprior.kernels.blocks import Block, dense, one_hot, sparse_rows
from iprior.kernels.terms import Shapes, Term
from iprior.solvers.interface import Problem
from iprior.solvers.projection import Projection, basis_cells, project
from iprior.threads import calm

DEPENDENT = 1e-11  # columns of unit length span no direction whose singular value is less


@dataclass(frozen=True, eq=False)
class Pairs:
    """The products of two entries in each row of a sparse matrix, by their pair of columns."""

    products: sparse.csr_array
    first: Array
    second: Array

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Pairs":
        """`matrix` stores equally many entries in every row."""
        count, width = matrix.shape
        columns, values = matrix.indices.reshape(count, -1), matrix.data.reshape(count, -1)
        a, b = np.triu_indices(columns.shape[1])
        keys = (columns[:, a].astype(np.intp) * width + columns[:, b]).ravel()
        seen = np.zeros(width * width, dtype=bool)
        seen[keys] = True
        products = (values[:, a] * values[:, b] * np.where(a == b, 1, 2)).ravel()
        places = (np.cumsum(seen, dtype=np.int32) - 1)[keys]
        pointers = np.arange(count + 1) * len(a)
        return cls(
            sparse.csr_array((products, places, pointers)), *np.nonzero(seen.reshape(width, -1))
        )


@dataclass(frozen=True, eq=False)
class Columns:
    """A tall matrix. With `pairs` its left factor is sparse, and a pass costs O(1) a row."""

    block: Block
    pairs: Pairs | None = None

    def times(self, right: Array) -> "Columns":
        if self.block.right is None:
            return Columns(Block(self.block @ right))
        return replace(self, block=Block(self.block.left, self.block.right @ right))

    def gram(self, weights: Array) -> Array:
        """Return X' diag(weights) X."""
        left, right = self.block.left, self.block.right
        if self.pairs is None or right is None:
            if weights.min() < 0:
                return (left.T * weights) @ left
            weighted = left * np.sqrt(weights)[:, None]
            return weighted.T @ weighted  # half the work
        pairs, shape = self.pairs, (len(right), len(right))
        upper = sparse.coo_array((weights @ pairs.products, (pairs.first, pairs.second)), shape)
        half = right.T @ (upper @ right)
        return (half + half.T) / 2

    def quadratic(self, middle: Array) -> Array:
        """Return x' `middle` x for each row x."""
        left, right = self.block.left, self.block.right
        if self.pairs is None or right is None:
            return np.einsum("ij,ij->i", left @ middle, left)
        inner = right @ (middle + middle.T) @ right.T
        return self.pairs.products @ inner[self.pairs.first, self.pairs.second] / 2

    def squares(self, root: Array) -> Array:
        """Return the squared length of each row of X `root`, for an upper triangle `root`."""
        if self.pairs is not None:
            return np.maximum(self.quadratic(root @ root.T), 0)
        if not root.size:
            return np.zeros(len(self.block.left))
        with calm(len(root)):
            columns = linalg.blas.dtrmm(1.0, root, self.block.left.T, trans_a=True)
        return np.einsum("ij,ij->j", columns, columns)


@dataclass(frozen=True, eq=False)
class Features:
    """B M in the eigenvectors of M, where Cholesky's method is accurate at any scale.

    Attributes
    ----------
    vectors : (r, r) array
    columns : Columns
        B times `vectors`, then a column of ones if the intercept is estimated.
    scales : array
        For each column: the eigenvalue, or 1 for the intercept.
    """

    vectors: Array
    columns: Columns
    scales: Array

    @property
    def rank(self) -> int:
        return len(self.vectors)

    @property
    def prior(self) -> Array:
        """Each coefficient's prior precision."""
        return (np.arange(len(self.scales)) < self.rank).astype(float)

    def precision(self, gram: Array) -> Array:
        """Return the posterior precision under weights with this `gram` of the columns."""
        found = gram * self.scales * self.scales[:, None]
        found.flat[:: len(found) + 1] += self.prior
        return found


@dataclass(frozen=True)
class Size:
    """A basis before it is built: its rows, at most how many columns, and the bytes it takes.

    `dense_rows` are the rows of a dense matrix that would cost as much to multiply by.
    """

    count: int
    rank: int
    dense_rows: int
    memory: float

    @classmethod
    def of(cls, problem: Problem) -> "Size":
        count, cells, terms = len(problem.y), basis_cells(problem), problem.terms
        width = sum(term.width for term in terms)
        rank = width if cells is None else cells.count
        entries = 1 + (1 if cells is not None else sum(map(_stored_entries, terms)))
        kept_sparse = _stays_sparse(count, width if cells is None else rank, entries, rank)
        tall = count * (3.0 * entries**2 if kept_sparse else 3.0 * rank + entries)
        square = (len(problem.matrices(True)) + 14.0) * rank**2 + 3.0 * rank * width
        return cls(count, rank, 2 * rank if kept_sparse else count, 8 * (tall + square))


def _stored_entries(term: Term) -> int:
    coded = all(kernel.codes is not None for kernel in term.kernels.values())
    return 1 if coded else term.row_entries


def _stays_sparse(count: int, width: int, entries: float, rank: int) -> bool:
    return count >= max(2 * width, 1000) and entries**2 <= 3 * rank


class Basis:
    """One problem's rows, reduced once for any scales and shapes."""

    def __init__(self, problem: Problem, trials: Array | None, psi: float, intercept: bool) -> None:
        whitener = None if trials is None else sparse.diags_array(np.sqrt(trials)).tocsr()
        self.problem, self.trials, self.psi, self.intercept = problem, trials, psi, intercept
        self.projection: Projection = project(problem, whitener)
        self._matrices: tuple[tuple[bytes, bool], Array] | None = None
        self._latest: tuple[Array, Features] | None = None

    @property
    def rank(self) -> int:
        return self.projection.rank

    @property
    def ranks(self) -> dict[int, int]:
        """The rank of each kernel that is approximated."""
        return {k: each.width for k, each in enumerate(self.problem.kernels) if each.approximate}

    @cached_property
    def columns(self) -> Columns:
        """B, then a column of ones if the intercept is estimated."""
        blocks, to_basis = self._spanning()
        if self.intercept:
            blocks.append(Block(np.ones((len(self.problem.y), 1))))
            to_basis = linalg.block_diag(to_basis, 1)
        count = len(self.problem.y)
        if not blocks:
            return Columns(Block(np.empty((count, 0))))
        entries = sum(block.left.size for block in blocks) / count
        width = sum(block.left.shape[1] for block in blocks)
        if not _stays_sparse(count, width, entries, self.rank):
            return Columns(Block(np.hstack([block.dense() for block in blocks]) @ to_basis))
        left = sparse.hstack([_stored_whole(block.left) for block in blocks], format="csr")
        rights = [np.eye(b.left.shape[1]) if b.right is None else b.right for b in blocks]
        return Columns(Block(left, linalg.block_diag(*rights) @ to_basis), Pairs.of(left))

    def _spanning(self) -> tuple[list[Block], Array]:
        """Return columns X that span the basis, and the matrix T with B = X T."""
        cells = basis_cells(self.problem)
        if cells is not None:
            mass = np.bincount(cells.codes, self.trials)
            return [Block(one_hot(cells.codes, cells.count))], np.diag(mass**-0.5)
        if not self.problem.terms:
            return [], np.empty((0, 0))
        root = np.hstack([dense(root) for root in self.projection.roots])
        norms = np.linalg.norm(root, axis=0)
        norms[norms == 0] = 1
        blocks = [term.columns(slice(None)) for term in self.problem.terms]
        return blocks, np.linalg.pinv(root / norms, DEPENDENT) / norms[:, None]

    def matrices(self, shapes: Shapes, probes: bool) -> Array:
        """Return the derivatives of M in c, then those of the terms in their estimated shapes."""
        key = (np.array(shapes).tobytes(), probes and bool(self.problem.probes))
        if self._matrices is None or self._matrices[0] != key:
            found = [self.projection.matrix(t, shapes, k) for t, k in self.problem.matrices(probes)]
            stack = np.reshape(found, (len(found), self.rank, self.rank))
            self._matrices = key, stack / np.sqrt(self.psi)
        return self._matrices[1]

    def features(self, matrix: Array) -> Features:
        ones = np.ones(int(self.intercept))
        if self._latest is not None:  # a lone term keeps its eigenvectors as its scale moves
            old, features = self._latest
            ratio = np.vdot(matrix, old) / np.vdot(old, old)
            if np.abs(matrix - ratio * old).max() <= 1e-14 * np.abs(matrix).max():
                return replace(
                    features, scales=np.append(ratio * features.scales[: len(old)], ones)
                )
        values, vectors = np.linalg.eigh(matrix)
        columns = self.columns.times(linalg.block_diag(vectors, np.diag(ones)))
        features = Features(vectors, columns, np.append(values, ones))
        if len(self.problem.terms) == 1 and np.vdot(matrix, matrix) > 1e-200:
            self._latest = matrix, features
        return features


def _stored_whole(matrix: Array | sparse.csr_array) -> sparse.csr_array:
    """Return a sparse matrix that stores the zeros of a dense one too."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    return sparse_rows(
        np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape), matrix, matrix.shape[1]
    )


def inverse_root(precision: Array) -> Array:
    """Return the upper triangle T with inv(precision) = T T'."""
    if not len(precision):
        return precision
    root = np.linalg.cholesky(precision).T
    with calm(len(root) / 2):
        return linalg.lapack.dtrtri(root, overwrite_c=True)[0]
