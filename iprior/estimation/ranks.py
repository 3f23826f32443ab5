"""Which smooth kernels a low rank can stand in for, and how high a rank a fit calls for."""

import numpy as np

from iprior.arrays import Array
from iprior.estimation.parameters import ParameterMap
from iprior.kernels.base import Expansion
from iprior.kernels.lowrank import MOST_KNOTS, LowRank
from iprior.kernels.parametric import Pearson
from iprior.kernels.smooth import Smooth
from iprior.solvers.groups import SMALL_GROUP
from iprior.solvers.resolution import bins_needed

FIRST_RANK, HIGHEST_RANK = 24, MOST_KNOTS // 2

Expansions = tuple[Expansion, ...]


class Ranks:
    """The `reducible` kernels of a model, and the `first` rank to try for each."""

    def __init__(self, parameters: ParameterMap) -> None:
        self.parameters = parameters
        self.reducible = {
            k: kernel
            for k, kernel in enumerate(parameters.model.kernels)
            if isinstance(kernel, Smooth) and kernel.width > 2 * FIRST_RANK and kernel.tabulated
        }
        self.first = {k: FIRST_RANK * min(s.values.shape[1], 3) for k, s in self.reducible.items()}

    def reduced(
        self, expansions: Expansions, ranks: dict[int, int], point: Array | None
    ) -> Expansions:
        """Return `expansions` at new `ranks`, suited to the shapes at `point` if there is one."""
        found = list(expansions)
        shapes = None if point is None else self.parameters.shape_values(point)
        for k, kernel in self.reducible.items():
            shape = shapes[k] if shapes else None if kernel.shape else kernel.fixed_shape
            previous = found[k]
            if ranks[k] > 0.7 * kernel.width:
                found[k] = kernel
            else:
                reused = previous if isinstance(previous, LowRank) else None
                found[k] = LowRank.of(kernel, ranks[k], shape, reused)
        return tuple(found)

    def wanted(
        self, expansions: Expansions, point: Array, gain: float, residuals: Array, squares: float
    ) -> tuple[dict[int, int], bool]:
        """Return the ranks that a fit calls for, and whether it has missed a signal outright.

        `gain` is how much better than under plain errors the rows show a curve. A pattern in the
        `residuals` is judged against the sum of `squares`.
        """
        parameters, members = self.parameters, self.parameters.model.members
        c, shapes = parameters.coefficients(point[None])[0][0], parameters.shape_values(point)
        strengths = gain * np.abs(c) * parameters.term_sizes(point[None])[0] / len(residuals)
        sizes = parameters.kernel_sizes(point[None])[0][0]
        wanted, surprised = {}, False
        for k, expansion in enumerate(expansions):
            if not isinstance(expansion, LowRank):
                continue
            rank = 0
            for t in (t for t, term in enumerate(members) if k in term):
                factor, copies = _crossing([expansions[j] for j in members[t] if j != k])
                coefficient = factor * strengths[t] / sizes[k]
                rank = max(rank, expansion.basis.rank_for(coefficient, shapes[k], copies))
            distinct, order = expansion.kernel.distinct, expansion.kernel.neighbours
            sums, counts = distinct.sums(residuals)[order], distinct.sizes[order]
            bins = bins_needed(sums, counts.astype(float), float(squares))
            if bins > expansion.width:
                surprised |= bins > 3 * expansion.width or rank < expansion.width
                rank = max(rank, 2 * expansion.width, bins)
            wanted[k] = min(rank, 6 * expansion.width)
        return wanted, surprised


def raised(ranks: dict[int, int], wanted: dict[int, int]) -> dict[int, int]:
    """Return `ranks`, with a little more than is `wanted` where that is allowed."""
    return {k: max(r, min(int(1.15 * wanted.get(k, 0)), HIGHEST_RANK)) for k, r in ranks.items()}


def _crossing(partners: list[Expansion]) -> tuple[float, int]:
    """Return how much a smooth's `partners` in a term enlarge its eigenvalues, and repeat them."""
    factor, copies = 1.0, 1
    for partner in partners:
        if isinstance(partner, LowRank):
            factor, copies = factor * partner.basis.values[0], copies * 6
        elif isinstance(partner, Pearson):
            copies *= max(int((partner.sizes > SMALL_GROUP).sum()), 1)
    return factor, copies
