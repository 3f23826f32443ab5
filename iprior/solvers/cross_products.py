"""Cross-products of the terms' columns over many rows, in bounded memory."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.kernels.blocks import Block, chunks
from iprior.solvers.interface import Problem, Whitener, reach, whiten


class CrossProducts:
    """Gives Z' R'R Z for Z = [X_1 ... X_t 1 y].

    If every R is a mixture of a few `patterns` with no entries in common, as that of an AR(1) on a
    grid is, the rows are read once, however many R follow.
    """

    def __init__(self, problem: Problem, patterns: Sequence[sparse.csr_array] = ()) -> None:
        self.problem, self.patterns = problem, patterns

    @cached_property
    def _by_pattern(self) -> Array:
        return _cross_products(self.problem, self.patterns)

    @cached_property
    def _samples(self) -> list[tuple[int, int, float]]:
        """One entry of each pattern."""
        entries = [pattern.tocoo() for pattern in self.patterns]
        return [(e.row[0], e.col[0], e.data[0]) for e in entries]

    def __call__(self, whitener: Whitener) -> Array:
        if whitener is None or not self.patterns:
            return _cross_products(self.problem, [whitener])[0, :, 0]
        mixture = np.array([whitener[i, j] / value for i, j, value in self._samples])
        return np.einsum("a,aibj,b->ij", mixture, self._by_pattern, mixture)


def _cross_products(problem: Problem, whiteners: Sequence[Whitener]) -> Array:
    """Return (R_a Z)' (R_b Z) at [a, :, b, :], keeping sparse columns sparse."""
    terms, sides, count = problem.terms, problem.sides, len(problem.y)
    ends = np.cumsum([0, *(term.width for term in terms), 2])
    spans, width = [np.arange(a, b) for a, b in pairwise(ends)], ends[-1]
    thin = [t for t, term in enumerate(terms) if sparse.issparse(term.columns(slice(1)).left)]
    full = [t for t in range(len(terms)) if t not in thin]
    places = [*(spans[t] for t in thin), np.concatenate([*(spans[t] for t in full), spans[-1]])]
    gram = np.zeros((len(whiteners) * width,) * 2)
    for piece in chunks(count, len(whiteners) * len(places[-1])):
        blocks = []
        for a, whitener in enumerate(whiteners):
            rows, local = reach(whitener, piece, count)
            merged = np.hstack([*(terms[t].columns(rows).dense() for t in full), sides[rows]])
            plain = [*(terms[t].columns(rows) for t in thin), Block(merged)]
            for block, place in zip(plain, places, strict=True):
                blocks.append((Block(whiten(local, block.left), block.right), a * width + place))
        for (first, i), (second, j) in combinations_with_replacement(blocks, 2):
            product = first.sums(second.left)
            product = product if second.right is None else product @ second.right
            gram[np.ix_(i, j)] += product
            if first is not second:
                gram[np.ix_(j, i)] += product.T
    return gram.reshape(len(whiteners), width, len(whiteners), width)
