"""The exact solver for a factor with many levels. One evaluation costs O(groups).

K = B + Z C Z', with B block-diagonal and Z = [U 1 y]; the row and column of C for y are zero.
With W = Z' inv(B + iI) Z and J = inv(I + C W), Woodbury's identity gives
inv(A) Z = inv(B + iI) Z J and det A = det(B + iI) / det J.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.kernels.blocks import Rows, chunks, full_core, length, one_hot, times_core
from iprior.kernels.terms import Inputs, Shapes, take
from iprior.solvers import stacks
from iprior.solvers.groups import Layout, reduce_groups
from iprior.solvers.interface import (
    Parts,
    Posterior,
    Problem,
    Reduction,
    Solver,
    Whitener,
    complex_noise,
    reach,
    squared_norms,
)

SKETCH_GROUPS, SKETCH_ENTRIES = 160, 30_000


class Grouped(Reduction):
    """The rows reduced group by group, with the columns of U scaled to unit length."""

    def __init__(self, problem: Problem, whitener: Whitener, position: int) -> None:
        self.problem, self.layout = problem, Layout(problem, position)
        self.buckets, rest = reduce_groups(self.layout, whitener)
        squares = [np.einsum("gqp,gqp->p", b.shared, b.shared) for b in self.buckets]
        self.norms = np.sqrt(np.sum(squares, axis=0) + (rest * rest).sum(axis=0))
        self.norms[self.norms == 0] = 1
        self.rest = rest / self.norms
        for bucket in self.buckets:
            bucket.shared = stacks.packed(bucket.shared / self.norms)

    def solver(self, shapes: Shapes, probes: bool = False) -> Solver:
        return GroupedSolver(self, shapes, probes)

    def sketch(self) -> Reduction | None:
        """Return a systematic sample of the groups, weighted to stand for all of them."""
        sizes = self.layout.factor.sizes
        entries = sum(bucket.shared.size for bucket in self.buckets)
        wanted = max(SKETCH_GROUPS, len(sizes) * SKETCH_ENTRIES // entries)
        if 3 * wanted > len(sizes):
            return None
        signal = np.empty(len(sizes))
        for bucket in self.buckets:
            signal[bucket.groups] = (bucket.shared[:, :, -1] ** 2).sum(axis=1)
        chance = np.minimum(wanted * (1 / len(sizes) + sizes / sizes.sum() + signal) / 3, 1)
        order, copies = np.argsort(signal), np.zeros(len(sizes))
        drawn = order[np.diff(np.floor(np.cumsum(chance[order]) + 0.5), prepend=0) > 0]
        copies[drawn] = 1 / chance[drawn]
        copies *= sizes.sum() / (copies @ sizes)
        sample = copy(self)
        sample.buckets = [b.sample(copies) for b in self.buckets if copies[b.groups].any()]
        sample.blur = len(sizes) / len(drawn)
        return sample

    @cached_property
    def homes(self) -> tuple[Array, Array]:
        """Each group's bucket and its place there; an unseen level, coded -1, has bucket -1."""
        bucket, place = np.full((2, self.layout.factor.width + 1), -1)
        for b, each in enumerate(self.buckets):
            bucket[each.groups], place[each.groups] = b, np.arange(len(each.groups))
        return bucket, place


@dataclass(frozen=True, eq=False)
class Factored:
    """A at b coefficient vectors. For each bucket, inv(B_j + iI) and that times Q_j' Z."""

    inverses: list[Array]
    solved: list[Array]
    logdet: Array
    core: Array  # C
    cross: Array  # W
    correction: Array  # J


class GroupedSolver(Solver):
    name = "grouped"

    def __init__(self, reduction: Grouped, shapes: Shapes, probes: bool) -> None:
        self.reduction, self.shapes = reduction, shapes
        layout, width = reduction.layout, reduction.layout.shared_width
        wanted = reduction.problem.matrices(probes)
        self.cores = np.zeros((len(wanted), width, width))
        for m, (t, k) in enumerate(wanted):
            core, span = layout.cofactors[t].core(shapes, k), layout.shared_spans[t]
            self.cores[m, span, span] = layout.signs[t] * full_core(core)
        self.cores *= np.outer(reduction.norms, reduction.norms)
        self.local = [m for m, (t, _) in enumerate(wanted) if t in layout.local]
        self.blocks = [
            stacks.packed(
                np.stack([b.blocks(wanted[m][0], shapes, wanted[m][1]) for m in self.local])
            )
            for b in reduction.buckets
        ]
        self._rest_cross = -1j * reduction.rest.T @ reduction.rest
        self._side_norms = np.outer(reduction.norms[-2:], reduction.norms[-2:])
        self.batch = max(40_000 // (sum(b.shared.size for b in reduction.buckets) + width**2), 1)

    def factor(self, c: Array) -> Factored:
        local, width = self.reduction.layout.local, self.cores.shape[1]
        inverses, solved, logdet, cross = [], [], 0.0, self._rest_cross
        for bucket, blocks in zip(self.reduction.buckets, self.blocks, strict=True):
            inverse, logs = stacks.shifted_inverse(
                stacks.combine(c[:, local], blocks[: len(local)])
            )
            solved.append(stacks.product(inverse, bucket.shared))
            if bucket.copies is not None:
                inverse, logs = inverse * bucket.copies[:, None, None], logs * bucket.copies
            inverses.append(inverse)
            logdet = logdet + logs.sum(axis=1)
            cross = cross + stacks.cross_product(bucket.shared, solved[-1])
        core = (c @ self.cores[: c.shape[1]].reshape(c.shape[1], -1)).reshape(-1, width, width)
        system = np.eye(width) + core @ cross
        logdet = 2 * (logdet + np.linalg.slogdet(system)[1])
        return Factored(inverses, solved, logdet, core, cross, np.linalg.inv(system))

    def _parts(self, c: Array, slopes: bool) -> Parts:
        at = self.factor(c)
        picked = np.ascontiguousarray(at.correction[:, :, -2:])
        local_sides = [stacks.times_shared(solved, picked) for solved in at.solved]
        form = squared_norms(self.reduction.rest @ picked)
        for sides in local_sides:
            form = form + squared_norms(stacks.flat(sides))
        form = form * self._side_norms
        if not slopes:
            return Parts.without_slopes(at.logdet, form)
        shared = at.correction.swapaxes(1, 2) @ at.cross  # Z' inv(A) Z
        logdet_slope = shared.real.reshape(len(c), -1) @ self.cores.reshape(len(self.cores), -1).T
        ends = shared[:, None, :, -2:]
        half = ends.real.swapaxes(2, 3) @ self.cores @ ends.imag
        for b, (blocks, sides) in enumerate(zip(self.blocks, local_sides, strict=True)):
            diagonal = stacks.entries(self.diagonal_blocks(at, b).real)
            logdet_slope[:, self.local] += diagonal @ stacks.entries(blocks).T
            images = stacks.flat(stacks.product(blocks, sides.imag.copy("K")[:, None]))
            half[:, self.local] += (
                stacks.flat(sides.real.copy("K")).swapaxes(1, 2)[:, None] @ images
            )
        form_slope = (half + half.swapaxes(2, 3)) * self._side_norms
        return Parts(at.logdet, form, 2 * logdet_slope, form_slope)

    @staticmethod
    def diagonal_blocks(at: Factored, b: int) -> Array:
        """Return Q_j' inv(A) Q_j for the groups of bucket `b`."""
        solved = at.solved[b][..., :-1]  # y has no part in K
        weighted = stacks.times_shared(solved, (at.correction @ at.core)[:, :-1, :-1])
        return at.inverses[b] - stacks.outer_rows(weighted, solved)

    def posterior(self, c: Array) -> "GroupedPosterior":
        at = self.factor(c[None])
        picked = at.correction[:, :, -2:] * self.reduction.norms[-2:]
        local = [stacks.times_shared(solved, picked)[0].real.copy() for solved in at.solved]
        shared = (at.correction[0].T @ at.cross[0, :, -2:]).real * self.reduction.norms[-2:]
        return GroupedPosterior(self, c, at, local, shared)

    def second_moments(self, c: Array, alpha: float) -> tuple[Array, Array]:
        posterior, residual = self.posterior(c), np.array([-alpha, 1])
        local, rest, cores = self.reduction.layout.local, self.reduction.rest, self.cores[: len(c)]
        pulls = cores @ (posterior.shared @ residual)
        images, gram = [pulls @ rest.T], rest.T @ rest
        traces = np.zeros((len(c), len(c)))
        for b, bucket in enumerate(self.reduction.buckets):
            blocks, (own, beside) = self.blocks[b][: len(local)], posterior.local_covariances[b]
            tall = stacks.flat(bucket.shared)
            gram = gram + tall.T @ tall
            traces[np.ix_(local, local)] += (
                stacks.entries(stacks.product(blocks, own)) @ stacks.entries(blocks).T
            )
            mixed = tall.T @ stacks.flat(stacks.product(blocks, beside))
            mixed = mixed.reshape(len(local), -1) @ cores.reshape(len(c), -1).T
            traces[local] += mixed
            traces[:, local] += mixed.T
            image = pulls @ tall.T
            mean = (posterior.local[b] @ residual)[..., None]
            image[local] += stacks.flat(stacks.product(blocks, mean))[..., 0]
            images.append(image)
        left, right = cores @ posterior.shared_covariance, gram @ cores
        traces += left.reshape(len(c), -1) @ right.reshape(len(c), -1).T
        stacked = np.hstack(images)
        return traces, stacked @ stacked.T


@dataclass(frozen=True, eq=False)
class GroupedPosterior(Posterior):
    """k(x) = Z a + Q_j b. `shared` is Z' times the mean of v, and `local` is Q_j' times it."""

    solver: GroupedSolver
    c: Array
    at: Factored
    local: list[Array]
    shared: Array

    @cached_property
    def shared_covariance(self) -> Array:
        """Z' S Z."""
        return -(self.at.correction[0].T @ self.at.cross[0]).imag

    @cached_property
    def local_covariances(self) -> list[tuple[Array, Array]]:
        """Q_j' S Q_j and Q_j' S Z, by bucket."""
        return [
            (
                np.ascontiguousarray(-self.solver.diagonal_blocks(self.at, b)[0].imag),
                np.ascontiguousarray(-stacks.times_shared(solved, self.at.correction)[0].imag),
            )
            for b, solved in enumerate(self.at.solved)
        ]

    def _split(
        self, inputs: Inputs, count: int, used: Array
    ) -> tuple[Array, list[tuple[int, Rows, Array, Array]]]:
        """Return a, and for each bucket its number, its rows, their groups' places and b."""
        reduction, shapes, c = self.solver.reduction, self.solver.shapes, self.c * used
        layout = reduction.layout
        local = [t for t in layout.local if c[t]]
        codes = inputs[layout.position][:, 0] if local else np.full(count, -1)
        a = np.zeros((count, layout.shared_width))
        for term in dict.fromkeys(layout.cofactors):
            alike = [t for t in np.flatnonzero(c) if layout.cofactors[t] is term]
            if alike:
                weight = sum(-c[t] * (codes >= 0)[:, None] if t in local else c[t] for t in alike)
                loadings = term.loadings(inputs, shapes, count).dense()
                a[:, layout.shared_spans[alike[0]]] = weight * loadings
        homes, places = (table[codes] for table in reduction.homes)
        pieces = []
        for number, bucket in enumerate(reduction.buckets):
            here = homes == number
            if here.any():
                rows = slice(None) if here.all() else np.flatnonzero(here)
                own, members = take(inputs, rows), places[rows]
                b = np.sum([c[t] * bucket.coordinates(t, own, members, shapes) for t in local], 0)
                pieces.append((number, rows, members, b))
        return a * reduction.norms, pieces

    def _chunks(self, count: int) -> list[slice]:
        layout = self.solver.reduction.layout
        return list(chunks(count, 4 * (layout.shared_width + layout.local_width)))

    def means(self, inputs: Inputs, count: int, used: Array) -> Array:
        found = np.empty((count, self.shared.shape[1]))
        for chunk in self._chunks(count):
            a, pieces = self._split(take(inputs, chunk), chunk.stop - chunk.start, used)
            found[chunk] = a @ self.shared
            for number, rows, members, b in pieces:
                found[chunk][rows] += stacks.gathered_product(b, self.local[number], members)
        return found

    def variances(self, inputs: Inputs, count: int, used: Array, mixer: Whitener = None) -> Array:
        found = np.empty(count)
        for chunk in self._chunks(count):
            needed, local = reach(mixer, chunk, count)
            a, pieces = self._split(take(inputs, needed), length(needed, count), used)
            if local is not None:
                own_places = np.searchsorted(np.arange(count)[needed], np.arange(count)[chunk])
                a, pieces = local @ a, [_mixed(local, own_places, *piece) for piece in pieces]
            found[chunk] = np.einsum("ij,ij->i", a @ self.shared_covariance, a)
            for number, rows, members, b in pieces:
                own, beside = self.local_covariances[number]
                extra = np.einsum("ij,ij->i", stacks.gathered_product(b, own, members), b)
                mixed = np.einsum("ij,ij->i", stacks.gathered_product(b, beside, members), a[rows])
                found[chunk][rows] += extra + 2 * mixed
        return np.maximum(found, 0)

    def noise(self, rng: np.random.Generator, draws: int) -> Posterior:
        at, rest = self.at, self.solver.reduction.rest
        shocks = [complex_noise(rng, *solved.shape[1:3], draws) for solved in at.solved]
        total = -1j * rest.T @ complex_noise(rng, len(rest), draws)
        for solved, shock in zip(at.solved, shocks, strict=True):
            total = total + stacks.flat(solved[0]).T @ stacks.flat(shock)
        shared = at.correction[0].T @ total
        local = [
            (inverse[0] @ shock - solved[0] @ (at.core[0] @ shared)).real.copy()
            for inverse, solved, shock in zip(at.inverses, at.solved, shocks, strict=True)
        ]
        return replace(self, local=local, shared=shared.real)

    def kernel_times(self, vector: Array) -> Array:
        layout, shapes = self.solver.reduction.layout, self.solver.shapes
        factor, found = layout.factor, np.zeros(len(vector))
        for t, term in enumerate(layout.cofactors):
            found += self.c[t] * layout.signs[t] * term.times(vector[:, None], shapes)[:, 0]
            if t not in layout.local:
                continue
            pieces = list(chunks(len(vector), term.width))
            sums = np.zeros((term.width, factor.width))
            for rows in pieces:
                spread = one_hot(factor.codes[rows], factor.width).multiply(vector[rows, None])
                sums += term.columns(rows).sums(spread)
            pulls = times_core(sums.T, term.core(shapes)) * (self.c[t] / factor.shares[:, None])
            for rows in pieces:
                columns = term.columns(rows).dense()
                found[rows] += np.einsum("ij,ij->i", columns, pulls[factor.codes[rows]])
        return found


def _mixed(
    mixer: Any, own_places: Array, number: int, rows: Rows, members: Array, b: Array
) -> tuple[int, Rows, Array, Array]:
    """Apply `mixer` to one bucket's piece. Each of its rows is its column `own_places`."""
    member_at = np.full(mixer.shape[1], -1)
    member_at[rows] = members
    here = np.flatnonzero(member_at[own_places] >= 0)
    return number, here, member_at[own_places[here]], mixer[here][:, rows] @ b
