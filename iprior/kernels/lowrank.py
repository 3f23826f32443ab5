"""A smooth kernel reduced to its leading eigenvectors, for more rows than an exact solver takes.

The kernel is interpolated between knots, and the knots' matrix is cut to its leading eigenvectors.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.kernels.base import Expansion
from iprior.kernels.blocks import Block, Rows, chunks, covers, one_hot, sparse_rows, times_core
from iprior.kernels.smooth import Smooth, centre, distances

FEWEST_KNOTS = 420
MOST_KNOTS = 4096
LOGLIK_ERROR = 0.015  # the standard deviation that the dropped eigenvectors may add


class Knots:
    """About `count` of a kernel's inputs, and Brownian interpolation between them.

    In one dimension that is linear interpolation, which is sparse.
    """

    def __init__(self, kernel: Smooth, count: int) -> None:
        self.kernel, self.asked = kernel, count
        nodes = kernel.nodes
        self.complete = len(nodes) <= count
        self.points = nodes if self.complete else nodes[self._choose(count)]
        self.sparse = self.complete or nodes.shape[1] == 1

    def _choose(self, count: int) -> Array:
        nodes = self.kernel.nodes
        if nodes.shape[1] > 1:
            return self._scatter(count)
        # Eigenvectors oscillate with the square root of the density, so knots follow that.
        anchors = np.linspace(0, len(nodes) - 1, min(len(nodes), 8 * count)).astype(int)
        mass = np.add.reduceat(self.kernel.shares, anchors)[:-1]
        length = np.sqrt(np.diff(nodes[anchors, 0]) * mass)
        phase = np.concatenate([[0], np.cumsum(length)])
        wanted = np.interp(np.linspace(0, phase[-1], count), phase, anchors)
        return np.unique(np.round(wanted).astype(int))

    def _scatter(self, count: int) -> Array:
        """Take half the knots as the data lie, then in rounds the loneliest input near each."""
        nodes, order = self.kernel.nodes, self.kernel.neighbours
        chosen = fresh = order[np.linspace(0, len(nodes) - 1, count // 2).astype(int)]
        gap, owner = np.full(len(nodes), np.inf), np.zeros(len(nodes), dtype=int)
        while len(fresh) and len(chosen) < count:
            for rows in chunks(len(nodes), len(fresh)):
                apart = distances(nodes[rows], nodes[fresh])
                nearest = apart.argmin(axis=1)
                new_gap = apart[np.arange(len(apart)), nearest]
                owner[rows] = np.where(new_gap < gap[rows], fresh[nearest], owner[rows])
                gap[rows] = np.minimum(new_gap, gap[rows])
            by_gap = np.argsort(-gap, kind="stable")
            loneliest = by_gap[np.sort(np.unique(owner[by_gap], return_index=True)[1])]
            fresh = loneliest[gap[loneliest] > 0][: min(count // 10, count - len(chosen))]
            chosen = np.concatenate([chosen, fresh])
        return chosen

    @cached_property
    def kriging(self) -> Array:
        count = len(self.points)
        system = np.ones((count + 1, count + 1))
        system[:count, :count] = distances(self.points, self.points) / self.kernel.spread
        system[count, count] = 0
        return np.linalg.inv(system)[:, :count]

    def interpolate(self, x: Array) -> Block:
        """Return the weights, (m, knots), that carry values at the knots to `x`."""
        if x is self.kernel.values and self.sparse:
            return Block(self._training)
        if x.shape[1] > 1:
            left = np.ones((len(x), len(self.points) + 1))
            left[:, :-1] = distances(x, self.points) / self.kernel.spread
            return Block(left, self.kriging)
        return Block(self._linear(x[:, 0], np.searchsorted(self.points[:, 0], x[:, 0])))

    def _linear(self, x: Array, places: Array) -> sparse.csr_array:
        """Return the weights in one dimension, given where each input sorts among the knots."""
        grid = self.points[:, 0]
        below = np.clip(places - 1, 0, len(grid) - 2)
        upper = np.clip((x - grid[below]) / np.diff(grid)[below], 0, 1)
        columns = np.column_stack([below, below + 1])
        return sparse_rows(columns, np.column_stack([1 - upper, upper]), len(grid))

    @cached_property
    def _training(self) -> sparse.csr_array:
        codes = self.kernel.distinct.codes
        if self.complete:
            return one_hot(codes, len(self.points))
        places = np.searchsorted(self.points[:, 0], self.kernel.nodes[:, 0])  # faster when sorted
        return self._linear(self.kernel.values[:, 0], places.astype(np.int32)[codes])

    def remote(self, x: Array) -> Array:
        """Say which inputs lie past the data or in a wide gap, where interpolation is poor."""
        if self.kernel.brownian:
            return np.zeros(len(x), dtype=bool)
        outside = self.kernel.outside(x)
        if x.shape[1] > 1:
            return outside
        grid = self.points[:, 0]
        wide = np.flatnonzero(np.diff(grid) > (grid[-1] - grid[0]) / 200)
        edges = np.column_stack([np.nextafter(grid[wide], np.inf), grid[wide + 1]]).ravel()
        return outside | (np.searchsorted(edges, x[:, 0], side="right") % 2 == 1)

    def at_rows(self, rows: Rows) -> Block:
        if not self.sparse:
            return self.interpolate(self.kernel.values[rows])
        return Block(
            self._training if covers(rows, len(self.kernel.values)) else self._training[rows]
        )

    @cached_property
    def shares(self) -> Array:
        """The training rows' mean weight on each knot."""
        count = len(self.kernel.values)
        share = np.full(count, 1 / count)
        pieces = chunks(count, 2 if self.sparse else len(self.points))
        return np.sum([self.at_rows(rows).sums(share[rows]) for rows in pieces], axis=0)

    def matrix(self, shape: float, slope: bool = False) -> Array:
        """Return the kernel between the knots, centred as on the training rows."""
        matrix = self.kernel.raw(self.points, self.points, shape, slope)
        return centre(matrix, self.shares) if self.kernel.center else matrix


class Eigenbasis:
    """The eigenvectors of a kernel on its knots, largest first, at the given `shape`.

    With no shape yet, they serve all the shapes that the search will start from.
    """

    def __init__(self, knots: Knots, shape: float | None) -> None:
        self.knots, self.shape = knots, shape
        kernel = knots.kernel
        self.root = np.sqrt(np.maximum(knots.shares, 0.01 / len(kernel.values)))
        blend = {} if shape is None else {shape: 1.0}
        if kernel.shape is not None:
            # A little of every shape keeps the trailing eigenvectors smooth, not rounding noise.
            starts = kernel.shape.natural(np.array(kernel.shape.starts))
            blend = dict.fromkeys(starts, 1.0) if shape is None else {starts[0]: 1e-7, shape: 1.0}
        mixed = sum(self._weighted(s) * (weight / kernel.size(s)) for s, weight in blend.items())
        values, vectors = np.linalg.eigh(mixed)
        self.values, self.vectors = values[::-1], np.ascontiguousarray(vectors[:, ::-1])

    def _weighted(self, shape: float) -> Array:
        return self.root[:, None] * self.knots.matrix(shape) * self.root

    def rank_for(self, coefficient: float, shape: float, copies: int) -> int:
        """Return the rank that leaves out next to nothing of `coefficient` times the kernel.

        A direction with prior standard deviation e moves the log-likelihood by about e^2 / sqrt(2).
        A kernel that is crossed with a factor has `copies` of each direction.
        """
        kernel = self.knots.kernel
        if kernel.shape is None:
            deviations = np.abs(self.values) * kernel.size(shape)
        else:
            deviations = np.linalg.norm(self._weighted(shape) @ self.vectors, axis=0)
        deviations = deviations * coefficient * len(kernel.values)
        left_out = np.cumsum(deviations[::-1] ** 4)[::-1] * copies / 2
        return int(np.count_nonzero(left_out > LOGLIK_ERROR**2))


class LowRank(Expansion):
    """A smooth kernel on the first `rank` vectors of an eigenbasis."""

    approximate = True

    def __init__(self, basis: Eigenbasis, rank: int) -> None:
        self.basis, self.knots, self.kernel = basis, basis.knots, basis.knots.kernel
        self.values = self.kernel.values
        leading = basis.vectors[:, :rank]
        self._dual = leading * basis.root[:, None]
        self._vectors = leading / basis.root[:, None]
        if self.kernel.center:
            self._vectors -= self.knots.shares @ self._vectors
        self._last_core: tuple[float, Array] | None = None

    @classmethod
    def of(
        cls, kernel: Smooth, rank: int, shape: float | None, previous: "LowRank | None" = None
    ) -> "LowRank":
        """Reduce `kernel` to `rank`, reusing what a `previous` reduction has computed."""
        wanted = rank * (3 if kernel.values.shape[1] == 1 else 2)
        count = min(max(wanted, FEWEST_KNOTS), MOST_KNOTS)
        if previous is None or (previous.knots.asked < count and not previous.knots.complete):
            return cls(Eigenbasis(Knots(kernel, count), shape), rank)
        same = previous.basis.shape == shape
        return cls(previous.basis if same else Eigenbasis(previous.knots, shape), rank)

    @property
    def width(self) -> int:
        return self._vectors.shape[1]

    @property
    def row_entries(self) -> int:
        return 2 if self.values.shape[1] == 1 else len(self.knots.points)

    @cached_property
    def _kriged(self) -> Array:
        return self.knots.kriging @ self._vectors

    def columns(self, rows: Rows) -> Block:
        weights = self.knots.at_rows(rows)
        if weights.right is None:
            return Block(weights.left, self._vectors)
        return Block(weights.left @ self._kriged)

    def core(self, shape: float, slope: bool = False) -> Array:
        if self.kernel.shape is None:
            return self.basis.values[: self.width] * self.kernel.size(shape)
        if slope:
            return self._dual.T @ self.knots.matrix(shape, True) @ self._dual
        if self._last_core is None or self._last_core[0] != shape:
            self._last_core = (shape, self._dual.T @ self.knots.matrix(shape) @ self._dual)
        return self._last_core[1]

    def loadings(self, x: Array, shape: float) -> Block:
        weights = self.knots.interpolate(x)
        vectors = self._vectors if weights.right is None else self._kriged
        at_knots = times_core(vectors, self.core(shape))
        inside = Block(weights.left, at_knots)
        outside = self.knots.remote(x)
        if not outside.any():
            return inside
        beyond = self._beyond(x[outside], shape)
        if weights.right is not None:
            found = inside.dense()
            found[outside] = beyond
            return Block(found)
        picker = one_hot(np.where(outside, np.cumsum(outside) - 1, -1), len(beyond))
        left = sparse.hstack([inside.left * ~outside[:, None], picker], format="csr")
        return Block(left, np.vstack([at_knots, beyond]))

    def _beyond(self, x: Array, shape: float) -> Array:
        points, shares, dual = self.knots.points, self.knots.shares, self._dual
        means = self._knot_means(shape, False) * self.kernel.center
        dual = dual - np.outer(shares, dual.sum(axis=0)) * self.kernel.center
        pieces = chunks(len(x), len(points))
        return np.vstack([(self.kernel.raw(x[i], points, shape) - means) @ dual for i in pieces])

    def _knot_means(self, shape: float, slope: bool) -> Array:
        points = self.knots.points
        return self.kernel.raw(points, points, shape, slope) @ self.knots.shares

    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        """Return the kernel at full rank: only its centring is interpolated."""
        points, shares = self.knots.points, self.knots.shares
        at_knots = self._knot_means(shape, slope)

        def means(x: Array) -> Array:
            pieces = chunks(len(x), self.row_entries)
            found = np.concatenate([self.knots.interpolate(x[i]) @ at_knots for i in pieces])
            outside = self.kernel.outside(x)
            found[outside] = self.kernel.raw(x[outside], points, shape, slope) @ shares
            return found

        return self.kernel.centred(a, b, shape, slope, means, points, shares)
