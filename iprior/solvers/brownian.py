"""The exact, linear-time solver for one centred fbm(x) with Hurst index 1/2.

On the sorted distinct x, with counts N and gaps d, the kernel's generalised inverse is the path
Laplacian L with edge weights 1 / d, so everything follows from the tridiagonal M = L - i c N.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from iprior.arrays import Array
from iprior.kernels.smooth import Smooth
from iprior.kernels.terms import Inputs, Shapes
from iprior.solvers.interface import (
    Parts,
    Posterior,
    Problem,
    Reduction,
    Solver,
    Whitener,
    complex_noise,
)
from iprior.solvers.path import PathFactor
from iprior.solvers.resolution import bins_needed

FEWEST_BINS = 512


@dataclass(frozen=True, eq=False)
class Path:
    """Sorted distinct `x`, with the `counts` and `sums` of y, and y's sum of squares `within`."""

    x: Array
    counts: Array
    sums: Array
    within: float

    def binned(self, bins: int) -> "Path":
        """Merge runs of neighbours; a wide gap is never inside a run."""
        by_count = np.linspace(0, len(self.x), bins, endpoint=False).astype(int)
        by_width = np.searchsorted(self.x, np.linspace(self.x[0], self.x[-1], bins // 4))
        starts = np.union1d(by_count, by_width)
        counts, sums = np.add.reduceat(self.counts, starts), np.add.reduceat(self.sums, starts)
        x = np.add.reduceat(self.x * self.counts, starts) / counts
        lost = self.sums @ (self.sums / self.counts) - sums @ (sums / counts)
        return Path(x, counts, sums, self.within + max(float(lost), 0.0))


class Brownian(Reduction, Solver):
    """One evaluation costs O(distinct x). The response must have mean zero."""

    name = "brownian"

    def __init__(self, problem: Problem, path: Path | None = None) -> None:
        kernel = problem.kernels[0]
        assert isinstance(kernel, Smooth)
        self.problem, self.kernel = problem, kernel
        self.path = path or self._collapse()
        self.count = len(problem.y)
        gaps = np.diff(self.path.x)
        self.conductance = 1 / gaps
        self.log_gaps = np.log(gaps).sum()
        self.batch = max(30_000 // len(self.path.x), 1)
        self._least = 1e-9 / (self.count * kernel.size(0.5))  # M is singular at c = 0
        self._last: tuple[float, Array, Array, Array] | None = None

    def _collapse(self) -> Path:
        distinct, y = self.kernel.distinct, self.problem.y
        sums, counts = distinct.sums(y), distinct.sizes.astype(float)
        within = 0.0
        if distinct.count < len(y):
            within = float(np.sum((y - (sums / counts)[distinct.codes]) ** 2))
        return Path(self.kernel.nodes[:, 0], counts, sums, within)

    def solver(self, shapes: Shapes, probes: bool = False) -> Solver:
        return self

    def sketch(self) -> Reduction | None:
        path = self.path
        if len(path.x) < 8 * FEWEST_BINS:
            return None
        needed = bins_needed(path.sums, path.counts, float(self.problem.y @ self.problem.y))
        bins = max(4 * needed, FEWEST_BINS)
        return Brownian(self.problem, path.binned(bins)) if 4 * bins < len(path.x) else None

    def factor(self, size: Array) -> PathFactor:
        return PathFactor(np.outer(-1j * size, self.path.counts), self.conductance)

    def _parts(self, c: Array, slopes: bool) -> Parts:
        path, size = self.path, np.maximum(np.abs(c[:, 0]), self._least)
        factor = self.factor(size)
        solved = factor.solve(path.sums[None])
        solved *= size[:, None]
        # r' S r is the sum of squares of the residuals plus that of v: nothing cancels.
        misfit = path.sums / path.counts - solved.imag
        prior = (solved.real * solved.real) @ path.counts
        form = np.zeros((len(c), 2, 2))
        form[:, 0, 0] = self.count
        form[:, 1, 1] = path.within + (misfit * misfit) @ path.counts + prior
        logdet = 2 * (factor.log_abs_det() + self.log_gaps - np.log(size * self.count))
        if not slopes:
            return Parts.without_slopes(logdet, form)
        diagonal, beside = factor.inverse_bands()
        self._last = (size[-1], solved[-1], diagonal[-1], beside[-1])
        edf = size * (diagonal.imag @ path.counts) - 1
        per_c = np.where(size > self._least, 2 * np.sign(c[:, 0]) / size, 0)
        form_slope = np.zeros((len(c), 1, 2, 2))
        form_slope[:, 0, 1, 1] = -prior * per_c
        return Parts(logdet, form, (edf * per_c)[:, None], form_slope)

    def _solved(self, c: float) -> tuple[float, Array, Array, Array]:
        if self._last is None or self._last[0] != max(abs(c), self._least):
            self._parts(np.array([[c]]), True)
        assert self._last is not None
        return self._last

    def posterior(self, c: Array) -> Posterior:
        size, solved, diagonal, beside = self._solved(c[0])
        curve = np.column_stack([np.zeros(len(solved)), solved.imag * (c[0] != 0)])
        return BrownianPosterior(self, float(c[0]), size, curve, diagonal.imag, beside.imag)

    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        size, solved, diagonal, _ = self._solved(c[0])
        edf = max(size * (diagonal.imag @ self.path.counts) - 1, 0)
        images = solved.imag**2 @ self.path.counts
        return np.array([[edf / size**2]]), np.array([[images / size**2]])


@dataclass(frozen=True, eq=False)
class BrownianPosterior(Posterior):
    """f is linear between the distinct x and flat outside them."""

    solver: Brownian
    c: float
    size: float
    curve: Array
    diagonal: Array
    beside: Array

    @cached_property
    def _gaps(self) -> Array:
        return np.diff(self.solver.path.x)

    def _locate(self, x: Array) -> tuple[Array, Array]:
        grid = self.solver.path.x
        order = slice(None) if (x[1:] >= x[:-1]).all() else np.argsort(x)
        below = np.empty(len(x), dtype=np.intp)
        below[order] = np.searchsorted(grid, x[order]) - 1  # in order, the search stays in cache
        np.clip(below, 0, len(grid) - 2, out=below)
        return below, np.clip((x - grid[below]) / self._gaps[below], 0, 1)

    def means(self, inputs: Inputs, count: int, used: Array) -> Array:
        if not used[0]:
            return np.zeros((count, self.curve.shape[1]))
        if inputs[0] is self.solver.kernel.values:
            return self.curve.take(self.solver.kernel.distinct.codes, axis=0)
        below, upper = self._locate(inputs[0][:, 0])
        low, high = self.curve.take(below, axis=0), self.curve.take(below + 1, axis=0)
        return low + upper[:, None] * (high - low)

    def variances(self, inputs: Inputs, count: int, used: Array, mixer: Whitener = None) -> Array:
        assert mixer is None
        if not used[0] or self.c == 0:
            return np.zeros(count)
        if inputs[0] is self.solver.kernel.values:
            total = self.diagonal[self.solver.kernel.distinct.codes]
        else:
            below, upper = self._locate(inputs[0][:, 0])
            total = (1 - upper) ** 2 * self.diagonal[below] + upper**2 * self.diagonal[below + 1]
            total += 2 * upper * (1 - upper) * self.beside[below]
        return np.maximum(self.size * total - 1 / self.solver.count, 0)  # less alpha's share

    def moments(self, inputs: Inputs, count: int, used: Array) -> tuple[Array, Array]:
        """Sort new rows once, so that every look-up runs through memory in order."""
        if not used[0] or inputs[0] is self.solver.kernel.values:
            return super().moments(inputs, count, used)
        order, back = np.argsort(inputs[0][:, 0]), np.empty(count, dtype=np.intp)
        back[order] = np.arange(count)
        means, variances = super().moments({0: inputs[0].take(order, axis=0)}, count, used)
        return means.take(back, axis=0), variances[back]

    def noise(self, rng: np.random.Generator, draws: int) -> Posterior:
        counts = self.solver.path.counts
        shocks = complex_noise(rng, draws, len(counts)) * np.sqrt(counts)
        shocks -= np.outer(shocks.sum(axis=1), counts / self.solver.count)
        curves = self.solver.factor(np.array([self.size])).solve(shocks).real * abs(self.c)
        return replace(self, curve=np.ascontiguousarray(curves.T))

    def kernel_times(self, vector: Array) -> Array:
        distinct, counts = self.solver.kernel.distinct, self.solver.path.counts
        flow = np.cumsum(distinct.sums(vector - vector.mean()))[:-1]
        product = np.concatenate([[0], np.cumsum(-flow * self._gaps)])
        return self.c * (product - product @ counts / self.solver.count)[distinct.codes]
