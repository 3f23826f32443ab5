"""A model with one many-levelled factor, reduced to small blocks and a shared low-rank part.

A Pearson matrix is block-diagonal, 1 / p_j in block j, minus a matrix of ones. So a term that
multiplies it by some other term, its cofactor, is the cofactor's diagonal blocks over p_j (the
local part), minus the whole cofactor (which joins the shared part, with columns U).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.kernels.blocks import chunks, times_core, triangular_factor
from iprior.kernels.parametric import Pearson
from iprior.kernels.terms import Inputs, Shapes, Term, take
from iprior.solvers import stacks
from iprior.solvers.interface import Problem, Whitener, whiten

SMALL_GROUP = 64  # up to this many rows, a group's smooth is never approximated


@dataclass(frozen=True, eq=False)
class Layout:
    """How a problem's terms fall into local and shared parts about the factor at `position`."""

    problem: Problem
    position: int

    @property
    def factor(self) -> Pearson:
        kernel = self.problem.kernels[self.position]
        assert isinstance(kernel, Pearson)
        return kernel

    @cached_property
    def cofactors(self) -> list[Term]:
        """Each term without the factor. Equal ones are one object."""
        keys = [tuple(k for k in term if k != self.position) for term in self.problem.members]
        terms = {key: Term(self.problem.kernels, key, len(self.problem.y)) for key in keys}
        return [terms[key] for key in keys]

    @cached_property
    def local(self) -> list[int]:
        """The terms that hold the factor."""
        return [t for t, term in enumerate(self.problem.members) if self.position in term]

    @cached_property
    def signs(self) -> Array:
        """The sign of each term's shared part."""
        return np.array([-1.0 if t in self.local else 1.0 for t in range(len(self.cofactors))])

    @cached_property
    def shared_terms(self) -> list[Term]:
        return [term for term in dict.fromkeys(self.cofactors) if term.members]

    @cached_property
    def shared_width(self) -> int:
        """The columns of [U 1 y]."""
        return sum(term.width for term in self.shared_terms) + 2

    @cached_property
    def shared_spans(self) -> list[slice]:
        """Each term's columns in [U 1 y]."""
        spans = dict(zip(self.shared_terms, _spans(self.shared_terms), strict=True))
        return [spans.get(term, slice(-2, -1)) for term in self.cofactors]

    @cached_property
    def local_spans(self) -> dict[int, slice]:
        return dict(zip(self.local, _spans([self.cofactors[t] for t in self.local]), strict=True))

    @cached_property
    def local_width(self) -> int:
        return sum(self.cofactors[t].width for t in self.local)

    @cached_property
    def by_rows(self) -> Array:
        """Which groups use their rows as a basis, where the others use the local columns."""
        if self.local_width <= stacks.TINY:
            return np.zeros(self.factor.width, dtype=bool)
        rough = any(k.approximate for t in self.local for k in self.cofactors[t].kernels.values())
        return self.factor.sizes <= max(self.local_width, SMALL_GROUP * rough)

    @property
    def block_sizes(self) -> Array:
        return np.where(self.by_rows, self.factor.sizes, self.local_width)


def _spans(terms: list[Term]) -> list[slice]:
    ends = np.cumsum([term.width for term in terms], dtype=int)
    return [slice(end - term.width, end) for term, end in zip(terms, ends, strict=True)]


@dataclass(eq=False)
class Bucket(ABC):
    """Groups whose blocks have one size q, each in an orthonormal basis Q_j of its own.

    `shared` is Q_j' R [U 1 y], with shape (groups, q, shared width). In a sketch, each group
    stands for `copies` like it.
    """

    layout: Layout
    groups: Array
    shared: Array
    copies: Array | None = field(default=None, kw_only=True)

    def sample(self, copies: Array) -> "Bucket":
        """Return the groups that have `copies`, which is given for all the factor's levels."""
        kept = copies[self.groups] > 0
        arrays = {f.name: getattr(self, f.name) for f in fields(self)}
        taken: dict[str, Any] = {
            name: a[kept] for name, a in arrays.items() if isinstance(a, np.ndarray)
        }
        weights = copies[self.groups[kept]]
        taken["shared"] = stacks.packed(taken["shared"] * np.sqrt(weights)[:, None, None])
        return replace(self, **taken, copies=weights)

    def blocks(self, t: int, shapes: Shapes, slope_of: int | None) -> Array:
        """Return the local part of term `t`, shape (groups, q, q)."""
        shares = self.layout.factor.shares[self.groups]
        return self._cofactor(t, shapes, slope_of) / shares[:, None, None]

    def coordinates(self, t: int, inputs: Inputs, members: Array, shapes: Shapes) -> Array:
        """Return Q_j' R times the local part of term `t` at new rows of groups `members`."""
        shares = self.layout.factor.shares[self.groups[members]]
        return self._cofactor_at(t, inputs, members, shapes) / shares[:, None]

    @abstractmethod
    def _cofactor(self, t: int, shapes: Shapes, slope_of: int | None) -> Array: ...

    @abstractmethod
    def _cofactor_at(self, t: int, inputs: Inputs, members: Array, shapes: Shapes) -> Array: ...


@dataclass(eq=False)
class ColumnBucket(Bucket):
    """Q_j spans the local columns, and `roots`, (groups, q, q), holds their coordinates."""

    roots: Array

    def _cofactor(self, t: int, shapes: Shapes, slope_of: int | None) -> Array:
        root = self.roots[:, :, self.layout.local_spans[t]]
        half = times_core(root, self.layout.cofactors[t].core(shapes, slope_of))
        return stacks.product(half, root.swapaxes(1, 2))

    @cached_property
    def _transposed(self) -> dict[int, Array]:
        spans = self.layout.local_spans
        return {t: self.roots[:, :, span].swapaxes(1, 2).copy() for t, span in spans.items()}

    def _cofactor_at(self, t: int, inputs: Inputs, members: Array, shapes: Shapes) -> Array:
        loadings = self.layout.cofactors[t].loadings(inputs, shapes, len(members)).dense()
        return stacks.gathered_product(loadings, self._transposed[t], members)


@dataclass(eq=False)
class RowBucket(Bucket):
    """Q_j is the identity on the group's `rows`, padded; `mixers` is R there, zero on padding."""

    rows: Array
    mixers: Array

    def _cofactor(self, t: int, shapes: Shapes, slope_of: int | None) -> Array:
        own = take(self.layout.problem.inputs, self.rows)
        matrix = self.layout.cofactors[t].between(own, own, shapes, slope_of)
        matrix = np.broadcast_to(matrix, self.mixers.shape)
        return self.mixers @ matrix @ self.mixers.swapaxes(1, 2)

    @cached_property
    def _transposed(self) -> Array:
        return self.mixers.swapaxes(1, 2).copy()

    def _cofactor_at(self, t: int, inputs: Inputs, members: Array, shapes: Shapes) -> Array:
        rows = self.rows[members]
        new = {k: values[:, None] for k, values in inputs.items()}
        own = take(self.layout.problem.inputs, rows)
        matrix = self.layout.cofactors[t].between(new, own, shapes)
        return stacks.gathered_product(
            np.broadcast_to(matrix[..., 0, :], rows.shape).copy(), self._transposed, members
        )


def reduce_groups(layout: Layout, whitener: Whitener) -> tuple[list[Bucket], Array]:
    """Return the buckets, and a root of the cross-products of [U 1 y] outside every Q_j."""
    sides, width = layout.problem.sides, layout.local_width
    local = [layout.cofactors[t] for t in layout.local]
    buckets: list[Bucket] = []
    triangles, members = [], []
    rest = np.zeros((0, layout.shared_width))
    for groups, rows, real in _padded_groups(layout):
        by_rows, used = layout.by_rows[groups[0]], rows[real]
        terms = layout.shared_terms if by_rows else [*local, *layout.shared_terms]
        mixer = None if whitener is None else sparse.csr_array(whitener[used][:, used])
        columns = np.hstack([*(term.columns(used).dense() for term in terms), sides.take(used, 0)])
        stack = np.zeros((*rows.shape, columns.shape[1]))
        stack[real] = whiten(mixer, columns)
        if by_rows:
            buckets.append(RowBucket(layout, groups, stack, rows, _mixers(mixer, real)))
            continue
        triangle = triangular_factor(stack)
        triangles.append(triangle[:, :width])
        members.append(groups)
        outside = triangle[:, width:, width:].reshape(-1, layout.shared_width)
        rest = triangular_factor(np.vstack([rest, outside]))
    if triangles:
        top = np.concatenate(triangles)
        shared, roots = top[:, :, width:], top[:, :, :width]
        buckets.append(ColumnBucket(layout, np.concatenate(members), shared, roots))
    return buckets, rest


def _padded_groups(layout: Layout) -> Iterator[tuple[Array, Array, Array]]:
    """Yield groups of about one size, their rows padded to one length, and which are real."""
    sizes, codes = layout.factor.sizes, layout.factor.codes
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = np.cumsum(sizes) - sizes
    # Padding is paid in every evaluation where rows are the basis, and only once otherwise.
    classes = np.where(layout.by_rows, -1 - np.log(sizes) // 0.3, np.log(sizes) // 0.7)
    for size_class in np.unique(classes):
        alike = np.flatnonzero(classes == size_class)
        length = max(sizes[alike].max(), 0 if size_class < 0 else layout.local_width)
        for piece in chunks(len(alike), length * (layout.local_width + layout.shared_width)):
            groups = alike[piece]
            real = np.arange(length) < sizes[groups, None]
            yield groups, order[starts[groups, None] + np.arange(length) * real], real


def _mixers(mixer: sparse.csr_array | None, real: Array) -> Array:
    if mixer is None:
        return real[:, :, None] * np.eye(real.shape[1])
    group, place = np.nonzero(real)
    entries = mixer.tocoo()
    blocks = np.zeros((*real.shape, real.shape[1]))
    blocks[group[entries.row], place[entries.row], place[entries.col]] = entries.data
    return blocks
