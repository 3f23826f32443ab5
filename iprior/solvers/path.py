"""Odd-even elimination of a weighted path Laplacian plus a diagonal."""

import numpy as np

from iprior.arrays import Array


class PathFactor:
    """A factorisation of diag(`own`) + L, where L has edge weights `conductance`.

    `own` is (b, m): b matrices are factored at once, in log2(m) vectorised levels. Each node's own
    term is carried apart from its edge weights, so gaps of 1e-14 cancel nothing.
    """

    def __init__(self, own: Array, conductance: Array) -> None:
        self._levels: list[tuple[Array, Array, Array]] = []
        edges = conductance[None]
        while own.shape[1] > 1:
            odd, left, right = own[:, 1::2], edges[:, 0::2], edges[:, 1::2]
            inner = right.shape[1]  # odd nodes that have a right neighbour
            pivot = odd + left
            pivot[:, :inner] += right
            inverse = np.reciprocal(pivot, out=pivot)
            to_left, to_right = left * inverse, right * inverse[:, :inner]
            self._levels.append((inverse, to_left, to_right))
            own = _fold(own, to_left, to_right)
            edges = to_left[:, :inner] * right
        self._root = 1 / own

    def log_abs_det(self) -> Array:
        inverses = [self._root, *(level[0] for level in self._levels)]
        return -np.sum([np.log(np.abs(inverse)).sum(axis=1) for inverse in inverses], axis=0)

    def solve(self, sides: Array) -> Array:
        """Solve for right-hand `sides`, which broadcast against (b, m)."""
        own_parts = []
        for inverse, to_left, to_right in self._levels:
            own_parts.append(sides[:, 1::2] * inverse)
            sides = _fold(sides, to_left, to_right)
        solved = sides * self._root
        for odd, (_, to_left, to_right) in zip(own_parts[::-1], self._levels[::-1], strict=True):
            odd += to_left * solved[:, : odd.shape[1]]
            odd[:, : to_right.shape[1]] += to_right * solved[:, 1:]
            solved = _interleave(solved, odd)
        return solved

    def inverse_bands(self) -> tuple[Array, Array]:
        """Return the diagonal, (b, m), and the first off-diagonal, (b, m - 1), of the inverse."""
        diagonal, beside = self._root, self._root[:, :0]
        for inverse, to_left, to_right in self._levels[::-1]:
            count, inner = to_left.shape[1], to_right.shape[1]
            with_left = to_left * diagonal[:, :count]
            with_left[:, :inner] += to_right * beside
            with_right = to_right * diagonal[:, 1:]
            with_right += to_left[:, :inner] * beside
            odd = to_left * with_left
            odd += inverse
            odd[:, :inner] += to_right * with_right
            diagonal, beside = _interleave(diagonal, odd), _interleave(with_left, with_right)
        return diagonal, beside


def _fold(values: Array, to_left: Array, to_right: Array) -> Array:
    """Hand each odd node's value to its even neighbours."""
    odd, even = values[:, 1::2], values[:, 0::2]
    count, inner = to_left.shape[1], to_right.shape[1]
    folded = np.empty((max(len(values), len(to_left)), even.shape[1]), dtype=complex)
    np.multiply(to_left, odd, out=folded[:, :count])
    folded[:, count:] = 0
    folded += even
    folded[:, 1:] += to_right * odd[:, :inner]
    return folded


def _interleave(even: Array, odd: Array) -> Array:
    both = np.empty((len(even), even.shape[1] + odd.shape[1]), dtype=complex)
    both[:, 0::2], both[:, 1::2] = even, odd
    return both
