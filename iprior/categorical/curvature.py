"""The posterior precision of several classes' coefficients, given the intercepts, in two forms.

A row's Fisher information is W = C' (diag(p) - p p') C, for probabilities p and contrasts C.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from iprior.arrays import Array
from iprior.categorical.basis import Columns, Features, inverse_root
from iprior.kernels.blocks import chunks


class Curvature(ABC):
    """I + sum over rows of W times the row's outer product, with half its log det."""

    half_logdet: float

    @abstractmethod
    def covariances(self, columns: Columns, scales: Array) -> Array:
        """Return the latent functions' covariance, (m, q, q), at the rows `columns` * `scales`."""

    @abstractmethod
    def solve(self, right: Array) -> Array:
        """Multiply each of a stack, (b, r, q), by the inverse."""

    @abstractmethod
    def smoother(self) -> Array:
        """Return the derivative of `half_logdet` in M, with the probabilities held."""


def operations(count: int, rank: int, classes: int) -> tuple[float, float]:
    """Count the operations by coefficients and by rows."""
    size = float(rank * (classes - 1))
    return 2 * size**2 * (size / 2 + count), classes * count**2 * (4.0 * count + 4 * rank)


def rows_are_quicker(features: Features, p: Array) -> bool:
    by_coefficients, by_rows = operations(len(p), features.rank, p.shape[1])
    # The form by rows subtracts large numbers where the prior is very wide.
    stable = np.abs(features.scales).max(initial=0) < 1e6
    return by_rows < by_coefficients and (stable or by_coefficients > 1e11)


class ByCoefficients(Curvature):
    """Factors the whole matrix, of side r q."""

    def __init__(self, features: Features, p: Array, contrasts: Array) -> None:
        rank, q, means = features.rank, contrasts.shape[1], p @ contrasts
        self.scales, self.grams = features.scales[:rank], np.empty((q, rank, q, rank))
        for a, b in combinations_with_replacement(range(q), 2):
            weights = p @ (contrasts[:, a] * contrasts[:, b]) - means[:, a] * means[:, b]
            self.grams[a, :, b] = self.grams[b, :, a] = features.columns.gram(weights)[:rank, :rank]
        scales = np.tile(self.scales, q)
        precision = self.grams.reshape(q * rank, q * rank) * scales * scales[:, None]
        root = inverse_root(precision + np.eye(q * rank))
        self.half_logdet = float(-np.log(root.diagonal()).sum())
        self.inverse = (root @ root.T).reshape(self.grams.shape)

    def covariances(self, columns: Columns, scales: Array) -> Array:
        q, rank = self.inverse.shape[:2]
        found = np.empty((columns.block.left.shape[0], q, q))
        middle = np.zeros((len(scales), len(scales)))
        for a, b in combinations_with_replacement(range(q), 2):
            middle[:rank, :rank] = self.inverse[a, :, b]
            found[:, a, b] = found[:, b, a] = columns.quadratic(middle * scales * scales[:, None])
        return found

    def solve(self, right: Array) -> Array:
        return np.tensordot(right, self.inverse, ((2, 1), (0, 1))).swapaxes(1, 2)

    def smoother(self) -> Array:
        pairs = product(range(len(self.grams)), repeat=2)
        return np.sum(
            [self.grams[a, :, b] * self.scales @ self.inverse[b, :, a] for a, b in pairs], 0
        )


class ByRows(Curvature):
    """Factors a matrix of side n for each class, and one more that couples them.

    With prior covariance P between rows and E_k = inv(P + inv(diag(p_k))), inv(P + inv(W)) has
    the blocks [k = l] E_k - E_k inv(sum of E) E_l. A class leaves out the rows where its
    probability, times the prior variance, is `negligible`.
    """

    def __init__(self, features: Features, p: Array, contrasts: Array, negligible: float) -> None:
        self.contrasts, self.scales = contrasts, features.scales[: features.rank]
        self.basis = features.columns.block.dense()[:, : features.rank]
        self.rows = self.basis * self.scales
        prior = self.rows @ self.rows.T
        matters = p * np.maximum(prior.diagonal(), p.shape[1])[:, None] > negligible
        self.active = [np.flatnonzero(rows) for rows in matters.T]
        self.half_logdet, self.inverses, self.total = 0.0, [], np.zeros_like(prior)
        for rows, own in zip(self.active, p.T, strict=True):
            weights = np.sqrt(own[rows])
            system = prior[rows][:, rows] * weights * weights[:, None]
            system.flat[:: len(rows) + 1] += 1
            root = inverse_root(system)
            self.half_logdet -= np.log(root.diagonal()).sum()
            root *= weights[:, None]
            self.inverses.append(root @ root.T)
            self.total[np.ix_(rows, rows)] += self.inverses[-1]
        self.coupling = inverse_root(self.total)
        self.half_logdet -= np.log(self.coupling.diagonal()).sum()

    @property
    def _classes(self) -> list[tuple[Array, Array]]:
        return list(zip(self.active, self.inverses, strict=True))

    @cached_property
    def _coupled(self) -> list[Array]:
        return [inverse @ self.coupling[rows] for rows, inverse in self._classes]

    def covariances(self, columns: Columns, scales: Array) -> Array:
        new = (columns.block.dense() * scales)[:, : len(self.scales)]
        classes = len(self.inverses)
        found = np.empty((len(new), classes, classes))
        for piece in chunks(len(new), classes * len(self.rows) // 4):
            between = self.rows @ new[piece].T
            shared = np.empty((between.shape[1], classes, len(between)))
            own = np.tile(np.einsum("ij,ij->i", new[piece], new[piece]), (classes, 1))
            for k, (rows, inverse) in enumerate(self._classes):
                near = between[rows]
                shared[:, k] = near.T @ self._coupled[k]
                own[k] -= np.einsum("ij,ij->j", inverse @ near, near)
            found[piece] = shared @ shared.swapaxes(1, 2)
            found[piece, range(classes), range(classes)] += own.T
        return self.contrasts.T @ found @ self.contrasts

    def _each(self, by_class: Array) -> Array:
        """Multiply each class's vectors, (classes, n, b), by its E."""
        found = np.zeros(by_class.shape)
        for k, (rows, inverse) in enumerate(self._classes):
            found[k, rows] = inverse @ by_class[k, rows]
        return found

    def solve(self, right: Array) -> Array:
        by_class = (self.rows @ right @ self.contrasts.T).T
        shared = self.coupling @ (self.coupling.T @ self._each(by_class).sum(axis=0))
        return right - self.rows.T @ (self._each(by_class - shared).T @ self.contrasts)

    def smoother(self) -> Array:
        middle = self.total.copy()
        for rows, coupled in zip(self.active, self._coupled, strict=True):
            middle[np.ix_(rows, rows)] -= coupled @ coupled.T
        return self.basis.T @ middle @ self.rows
