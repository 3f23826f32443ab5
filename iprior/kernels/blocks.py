"""Tall matrices kept as thin factors, and the row bookkeeping that goes with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from iprior.arrays import Array

Rows = slice | Array
CHUNK_ENTRIES = 2_000_000  # bounds the working memory of every pass over the rows


def chunks(count: int, width: int) -> Iterator[slice]:
    """Split `count` rows so that a dense piece with `width` columns stays small."""
    step = max(CHUNK_ENTRIES // max(width, 1), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def length(rows: Rows, count: int) -> int:
    """Return how many of `count` rows are picked."""
    return len(range(count)[rows] if isinstance(rows, slice) else rows)


def covers(rows: Rows, count: int) -> bool:
    """Say whether `rows` is a slice of all `count` rows."""
    return isinstance(rows, slice) and length(rows, count) == count


def dense(matrix: Array | sparse.sparray) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sparse_rows(columns: Array, values: Array, width: int) -> sparse.csr_array:
    """Return the matrix whose row i holds `values[i]` at `columns[i]`; both are (n, k)."""
    count, per_row = columns.shape
    pointers = np.arange(0, count * per_row + 1, per_row)
    return sparse.csr_array((values.ravel(), columns.ravel(), pointers), shape=(count, width))


def one_hot(codes: Array, width: int) -> sparse.csr_array:
    """Return the indicator matrix of `codes`; a negative code gives a row of zeros."""
    return sparse_rows(np.maximum(codes, 0)[:, None], (codes >= 0).astype(float), width)


def slots(matrix: sparse.csr_array) -> list[tuple[Array, Array]]:
    """Return the column and value of each row's first entry, then of its second, and so on."""
    counts = np.diff(matrix.indptr)
    most = counts.max(initial=0)
    if matrix.nnz == most * len(counts):
        return [(matrix.indices[k::most], matrix.data[k::most]) for k in range(most)]
    places = (np.minimum(matrix.indptr[:-1] + k, matrix.nnz - 1) for k in range(most))
    return [(matrix.indices[at], matrix.data[at] * (counts > k)) for k, at in enumerate(places)]


def _transposed_times(a: Any, b: Any) -> Array:
    """Return a' b. Rows of a few entries each are counted in, which beats a sparse product."""
    thin = all(isinstance(m, sparse.csr_array) and m.nnz <= 2 * m.shape[0] for m in (a, b))
    size = a.shape[1] * b.shape[1] if thin else np.inf
    if size > 4 * a.shape[0]:
        return dense(a.T @ b)
    found = np.zeros(int(size))
    for (i, first), (j, second) in product(slots(a), slots(b)):
        found += np.bincount(i * np.intp(b.shape[1]) + j, first * second, len(found))
    return found.reshape(a.shape[1], -1)


def constant_within(codes: Array, values: Array) -> bool:
    """Say whether rows with one code have the same `values`."""
    owned = np.empty((codes.max() + 1, *values.shape[1:]), dtype=values.dtype)
    owned[codes] = values
    return bool((owned[codes] == values).all())


def triangular_factor(matrices: Array) -> Array:
    """Return R of the QR factorisation, for one matrix or a stack."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def full_core(core: Array) -> Array:
    """Return a core as a matrix, also when it is kept as its diagonal."""
    return np.diag(core) if core.ndim == 1 else core


def times_core(left: Array | sparse.sparray, core: Array) -> Array:
    """Multiply by a core, which is a matrix or, when it is diagonal, a vector."""
    return dense(left) * core if core.ndim == 1 else left @ core


@dataclass(frozen=True, eq=False)
class Block:
    """The matrix `left @ right`, where `left` may be sparse and `right` may be absent."""

    left: Array | sparse.csr_array
    right: Array | None = None

    def __matmul__(self, other: Array) -> Array:
        if self.right is None:
            return self.left @ other
        if self.left.shape[0] < self.left.shape[1]:
            return self.dense() @ other
        return self.left @ (self.right @ other)

    def dense(self) -> Array:
        return dense(self.left) if self.right is None else self.left @ self.right

    def sums(self, weights: Array | sparse.sparray) -> Array:
        """Return `block.T @ weights`."""
        found = _transposed_times(self.left, weights)
        return found if self.right is None else self.right.T @ found


class Distinct:
    """The distinct values among `keys`, in increasing order."""

    def __init__(self, keys: Array) -> None:
        self.order = np.argsort(keys)
        ordered = keys[self.order]
        self.starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        self.count = len(self.starts)

    @classmethod
    def of_rows(cls, columns: Sequence[Array] | Array) -> "Distinct":
        """Return the distinct rows of a table given by its `columns`."""
        found = cls(columns[0])
        for column in columns[1:]:
            if found.count == len(column):
                break
            other = cls(column)
            found = cls(found.codes * other.count + other.codes)
        return found

    @cached_property
    def first(self) -> Array:
        """One row for each value."""
        return self.order if self.count == len(self.order) else self.order[self.starts]

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts, append=len(self.order))

    @cached_property
    def codes(self) -> Array:
        codes = np.empty(len(self.order), dtype=np.intp)
        codes[self.order] = np.repeat(np.arange(self.count), self.sizes)
        return codes

    def sums(self, values: Array) -> Array:
        ordered = values[self.order]
        return ordered if self.count == len(ordered) else np.add.reduceat(ordered, self.starts)
