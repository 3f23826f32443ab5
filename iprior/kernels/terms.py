"""Terms: elementwise products of kernels, in the same factored form as a kernel."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np

from iprior.arrays import Array
from iprior.kernels.base import Expansion
from iprior.kernels.blocks import (
    Block,
    Distinct,
    Rows,
    chunks,
    covers,
    full_core,
    length,
    one_hot,
    times_core,
)

Inputs = Mapping[int, Array]  # prepared inputs, by the kernel's position in the model
Shapes = tuple[float, ...]  # every kernel's shape value


def joint_cells(kernels: Sequence[Expansion]) -> Distinct:
    """Return the rows that these kernels can tell apart; all of them if one has features."""
    codes = [kernel.codes for kernel in kernels]
    known = [column for column in codes if column is not None]
    if len(known) < len(codes):
        return Distinct(np.arange(len(kernels[0].values)))
    return Distinct.of_rows(known)


def take(inputs: Inputs, rows: Rows) -> Inputs:
    return {k: x if covers(rows, len(x)) else x[rows] for k, x in inputs.items()}


class Term:
    """The product of the kernels at positions `members`, as `columns @ core @ columns.T`.

    Its columns are products of one column from each kernel or, when that is fewer, indicators of
    its distinct rows. With no members it is the matrix of ones.
    """

    def __init__(self, kernels: Sequence[Expansion], members: tuple[int, ...], count: int) -> None:
        self.members, self.count = members, count
        self.kernels = {k: kernels[k] for k in members}
        widths = [kernel.width for kernel in self.kernels.values()]
        ranks = [kernel.width for kernel in self.kernels.values() if kernel.approximate]
        self.width = prod(widths)
        if len(ranks) > 1:
            self.width = self.width // prod(ranks) * len(_leading_products(ranks)[0])
        self.cells: Distinct | None = None
        coded = all(kernel.codes is not None for kernel in self.kernels.values())
        if len(members) > 1 and (coded or self.width > count):
            self.cells = joint_cells(list(self.kernels.values()))
            self.width = self.cells.count

    @property
    def row_entries(self) -> int:
        own = [kernel.row_entries for kernel in self.kernels.values()]
        return own[0] if len(own) == 1 else max([self.width, *own])

    @cached_property
    def _picks(self) -> dict[int, Array]:
        """For each kernel, which of its columns goes into each of the term's."""
        rough = [k for k, kernel in self.kernels.items() if kernel.approximate]
        exact = [k for k in self.kernels if k not in rough]
        leading = _leading_products([self.kernels[k].width for k in rough])
        grid = np.indices([leading.shape[1], *(self.kernels[k].width for k in exact)])
        first, *others = grid.reshape(len(grid), -1)
        return dict(zip([*rough, *exact], [*leading[:, first], *others], strict=True))

    @cached_property
    def _cell_inputs(self) -> Inputs:
        assert self.cells is not None
        return {k: kernel.values[self.cells.first] for k, kernel in self.kernels.items()}

    def _product(self, blocks: Mapping[int, Block], count: int) -> Block:
        if len(blocks) == 1:
            return next(iter(blocks.values()))
        product = np.ones((count, self.width))
        for k, block in blocks.items():
            product *= block.dense()[:, self._picks[k]]
        return Block(product)

    def columns(self, rows: Rows) -> Block:
        if self.cells is not None:
            return Block(one_hot(self.cells.codes[rows], self.width))
        count = length(rows, self.count)
        return self._product({k: kernel.columns(rows) for k, kernel in self.kernels.items()}, count)

    def core(self, shapes: Shapes, slope_of: int | None = None) -> Array:
        """Return the core, or its derivative in the shape of kernel `slope_of`."""
        if self.cells is not None:
            return self.between(self._cell_inputs, self._cell_inputs, shapes, slope_of)
        cores = {k: kernel.core(shapes[k], k == slope_of) for k, kernel in self.kernels.items()}
        if len(cores) == 1:
            return cores[self.members[0]]
        if all(core.ndim == 1 for core in cores.values()):
            return reduce(np.multiply, (c[self._picks[k]] for k, c in cores.items()), np.ones(1))
        full = {k: full_core(core) for k, core in cores.items()}
        return reduce(np.multiply, (c[self._picks[k]][:, self._picks[k]] for k, c in full.items()))

    def loadings(self, inputs: Inputs, shapes: Shapes, count: int) -> Block:
        """Return L for `count` new rows, such that the term against the training rows is L X'."""
        if self.cells is not None:
            return Block(self.between(inputs, self._cell_inputs, shapes))
        blocks = {k: kernel.loadings(inputs[k], shapes[k]) for k, kernel in self.kernels.items()}
        return self._product(blocks, count)

    def between(self, a: Inputs, b: Inputs, shapes: Shapes, slope_of: int | None = None) -> Array:
        """Return the term between two stacks of inputs."""
        factors = (
            kernel.between(a[k], b[k], shapes[k], k == slope_of)
            for k, kernel in self.kernels.items()
        )
        return reduce(np.multiply, factors, np.ones((1, 1)))

    def times(self, vectors: Array, shapes: Shapes) -> Array:
        """Return the term's n x n matrix times `vectors`, (n, k), without forming it."""
        pieces = list(chunks(self.count, self.row_entries))
        sums = reduce(np.add, (self.columns(rows).sums(vectors[rows]) for rows in pieces))
        coefficients = times_core(sums.T, self.core(shapes)).T
        return np.concatenate([self.columns(rows) @ coefficients for rows in pieces])


def _leading_products(ranks: Sequence[int]) -> Array:
    """Return the index tuples, as columns, whose product of eigenvalues is among the largest.

    Eigenvalues fall as a power of their index, so these lie under a hyperbola.
    """
    picks = np.zeros((0, 1), dtype=int)
    for rank in ranks:
        old, new = np.nonzero(
            np.outer((picks + 1).prod(axis=0), np.arange(1, rank + 1)) <= max(ranks)
        )
        picks = np.vstack([picks[:, old], new])
    return picks
