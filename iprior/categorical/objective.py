"""The approximate marginal likelihood as the search's objective, and a quick stand-in for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from iprior.arrays import Array
from iprior.categorical.basis import Basis, Features
from iprior.categorical.response import Approximation, Response, Working
from iprior.estimation.parameters import CEILING, ParameterMap
from iprior.estimation.space import Slopes, Space
from iprior.kernels.blocks import triangular_factor

BATCH_ENTRIES = 100_000


def silent(evaluations: int) -> None:
    """Count nothing."""


class OfMatrix(ABC):
    """A function of the search's coordinates that depends on them only through M."""

    def __init__(self, parameters: ParameterMap, basis: Basis, tick: Callable[[int], None]) -> None:
        self.parameters, self.basis, self.tick = parameters, basis, tick

    @property
    def space(self) -> Space:
        return self.parameters.space

    @abstractmethod
    def _values(self, matrices: Array) -> Array: ...

    @abstractmethod
    def _slopes(self, matrices: Array) -> tuple[Array, Array, Array]:
        """Return the values, and the derivatives in M of them and of half the log det."""

    def coefficients(self, points: Array) -> Array:
        limit = CEILING / self.parameters.term_sizes(points)
        return np.clip(self.parameters.coefficients(points)[0], -limit, limit)

    def _batches(self, points: Array, probes: bool) -> Iterator[tuple[Array, Array]]:
        """Yield M at runs of points with the same shapes, and its derivatives as flat rows."""
        c, rank = self.coefficients(points), self.basis.rank
        size, places = max(BATCH_ENTRIES // (rank**2 + 1), 1), list(self.space.structure)
        for _, members in groupby(range(len(points)), lambda i: (i // size, *points[i, places])):
            run = list(members)
            stack = self.basis.matrices(self.parameters.shape_values(points[run[0]]), probes)
            flat = stack.reshape(len(stack), rank**2)
            self.tick(len(run))
            yield (c[run] @ flat[: c.shape[1]]).reshape(len(run), rank, rank), flat

    def values(self, points: Array) -> Array:
        return np.concatenate([self._values(m) for m, _ in self._batches(points, False)])

    def by_term(self, points: Array, probes: bool) -> tuple[Array, Array, Array]:
        """Return the values, their derivatives in c and in the shapes, and each term's edf."""
        found = []
        for matrices, flat in self._batches(points, probes):
            value, *slopes = self._slopes(matrices)
            found.append([value, *(slope.reshape(len(value), -1) @ flat.T for slope in slopes)])
        value, by_term, logdet = map(np.concatenate, zip(*found, strict=True))
        c = self.coefficients(points)
        return value, by_term, c * logdet[:, : c.shape[1]]

    def slopes(self, points: Array, structure: bool) -> Slopes:
        parameters = self.parameters
        value, by_term, edf = self.by_term(points, structure)
        c, jacobian = parameters.coefficients(points)
        gradient = (by_term[:, None, : c.shape[1]] @ jacobian)[:, 0]
        if structure:
            parameters.add_shape_slopes(gradient, points, c, by_term[:, c.shape[1] :])
        metric = parameters.metric(c, jacobian, np.abs(edf), parameters.term_sizes(points))
        never = np.zeros(len(points), dtype=bool)  # a probability is bounded
        return Slopes(value, gradient, metric, never, never)


class Marginal(OfMatrix):
    """Each evaluation starts from the `working` values of the one before."""

    def __init__(
        self,
        parameters: ParameterMap,
        basis: Basis,
        tick: Callable[[int], None],
        response: Response,
        working: Working | None = None,
    ) -> None:
        super().__init__(parameters, basis, tick)
        self.response, self.working = response, working
        self._latest: tuple[Array, Features, Approximation] | None = None

    def at(self, point: Array) -> tuple[Features, Approximation]:
        return self._solve(next(self._batches(point[None], False))[0][0])

    def _solve(self, matrix: Array) -> tuple[Features, Approximation]:
        if self._latest is None or not np.array_equal(matrix, self._latest[0]):
            self._latest, features = None, self.basis.features(matrix)
            self._latest = matrix, features, self.response.approximate(features, self.working)
            if self._latest[2].converged:
                self.working = self._latest[2].working
        return self._latest[1:]

    def _one(self, matrix: Array, slopes: bool) -> tuple[float, Array, Array]:
        nothing = np.zeros_like(matrix)
        try:
            features, found = self._solve(matrix)
        except np.linalg.LinAlgError:  # a prior so wide that rounding hides the data
            return -np.inf, nothing, nothing
        if not (found.converged and slopes):
            return found.value if found.converged else -np.inf, nothing, nothing
        slope, logdet = (features.vectors @ each @ features.vectors.T for each in found.slopes())
        return found.value, slope, logdet

    def _values(self, matrices: Array) -> Array:
        return np.array([self._one(matrix, False)[0] for matrix in matrices])

    def _slopes(self, matrices: Array) -> tuple[Array, Array, Array]:
        value, slope, logdet = zip(*(self._one(m, True) for m in matrices), strict=True)
        return np.array(value), np.array(slope), np.array(logdet)


class Surrogate(OfMatrix):
    """The likelihood of the normal model that some working values define, less a constant.

    An evaluation costs O(r^3), however many rows there are.
    """

    def __init__(self, marginal: Marginal, working: Working) -> None:
        super().__init__(marginal.parameters, marginal.basis, marginal.tick)
        columns = self.basis.columns
        values, vectors = np.linalg.eigh(columns.gram(working.precision))
        kept = values > 1e-13 * values.max(initial=0)
        lengths, rows = np.sqrt(values[kept])[:, None], vectors[:, kept].T
        # A least squares problem with the cross-products of the weighted rows.
        self.design, self.targets = (
            lengths * rows,
            rows @ columns.block.sums(working.shift) / lengths,
        )

    def _factor(self, matrices: Array) -> tuple[Array, Array]:
        """Return the values and the QR triangle: M G M would square the condition number."""
        rank, (count, width), q = self.basis.rank, self.design.shape, self.targets.shape[1]
        stacked = np.zeros((len(matrices), count + rank, width + q))
        stacked[:, :count, :rank] = self.design[:, :rank] @ matrices
        stacked[:, :count, rank:] = np.hstack([self.design[:, rank:], self.targets])
        stacked[:, count:, :rank] = np.eye(rank)
        triangle = triangular_factor(stacked)
        logdet = np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2)[:, :rank])).sum(axis=1)
        return -(triangle[:, width:, width:] ** 2).sum(axis=(1, 2)) / 2 - q * logdet, triangle

    def _values(self, matrices: Array) -> Array:
        return self._factor(matrices)[0]

    def _slopes(self, matrices: Array) -> tuple[Array, Array, Array]:
        (value, triangle), rank, width = (
            self._factor(matrices),
            self.basis.rank,
            self.design.shape[1],
        )
        inverse = np.linalg.inv(triangle[:, :width, :width])
        coefficients = inverse @ triangle[:, :width, width:]
        basis, root, v = self.design[:, :rank], inverse[:, :rank, :rank], coefficients[:, :rank]
        rows = basis @ matrices
        residuals = self.targets - rows @ v - self.design[:, rank:] @ coefficients[:, rank:]
        logdet = self.targets.shape[1] * basis.T @ (rows @ root) @ root.swapaxes(1, 2)
        return value, basis.T @ residuals @ v.swapaxes(1, 2) - logdet, logdet
