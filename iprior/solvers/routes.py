"""Choosing a solver from the model's structure, and what it will cost.

Costs are estimates in seconds on a laptop, from sizes alone: the choice never depends on a clock.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.errors import TooLargeError
from iprior.kernels.blocks import constant_within
from iprior.kernels.parametric import Pearson
from iprior.kernels.smooth import Smooth
from iprior.kernels.terms import Shapes
from iprior.solvers.basis import Projected, mixing_weights
from iprior.solvers.brownian import Brownian
from iprior.solvers.cross_products import CrossProducts
from iprior.solvers.grouped import Grouped
from iprior.solvers.groups import Layout
from iprior.solvers.interface import Problem, Reduction, Whitener
from iprior.solvers.projection import basis_cells
from iprior.solvers.updated import Updated

LARGEST_TESTED_FOR_COMMUTING = 3000


@dataclass(frozen=True)
class Errors:
    """What the choice needs to know of the error structure.

    `blocks` codes the groups of rows whose errors may be correlated, if any are. `patterns` are as
    for `CrossProducts`.
    """

    present: bool = False
    estimated: bool = False
    blocks: Array | None = None
    patterns: Sequence[sparse.csr_array] = ()


@dataclass(frozen=True)
class Route:
    """One way to solve a problem: the seconds to set up and to evaluate, and the bytes it needs."""

    name: str
    problem: Problem
    reduce: Callable[[Whitener], Reduction]
    setup: float
    evaluation: float
    memory: float

    def search_seconds(self) -> float:
        return self.setup + 70 * len(self.problem.kernels) ** 2 * self.evaluation

    def refine_seconds(self) -> float:
        """The time to reach a maximum from close by."""
        return self.setup + 12 * self.evaluation

    @property
    def fits_in_memory(self) -> bool:
        return not memory_shortage(self.memory)

    def require_memory(self, remedy: str) -> None:
        if shortage := memory_shortage(self.memory):
            raise TooLargeError(f"{shortage} {remedy}")


def memory_shortage(needed: float) -> str:
    """Say how far `needed` bytes exceed the machine's memory; empty if they do not."""
    if needed <= machine_memory():
        return ""
    return (
        f"This model needs about {needed / 1e9:,.0f} GB of memory, and the machine has "
        f"{machine_memory() / 1e9:.0f} GB."
    )


def machine_memory() -> float:
    if not hasattr(os, "sysconf"):
        return 16e9
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def routes(problem: Problem, shapes: Shapes, errors: Errors) -> list[Route]:
    """Return every route that can solve `problem` exactly as it stands, the quickest first."""
    found = [*_projected(problem, shapes, errors), *_grouped(problem, errors)]
    only = problem.kernels[0] if problem.members == ((0,),) else None
    if isinstance(only, Smooth) and only.brownian and not errors.present:
        count = problem.terms[0].width
        found.append(
            Route("brownian", problem, partial(_brownian, problem), 5e-3, 0, 400.0 * count)
        )
    return sorted(found, key=Route.search_seconds)


def _brownian(problem: Problem, whitener: Whitener) -> Reduction:
    return Brownian(problem)


def _core_entries(problem: Problem) -> float:
    """Count the entries of the cores that are full matrices."""
    return sum(
        float(term.width) ** 2
        for term in problem.terms
        if term.cells is not None
        or len(term.members) > 1
        or any(kernel.codes is not None for kernel in term.kernels.values())
    )


def _projected(problem: Problem, shapes: Shapes, errors: Errors) -> list[Route]:
    terms, count = problem.terms, len(problem.y)
    width, cells = float(sum(term.width for term in terms)), basis_cells(problem)
    rank = width if cells is None else float(cells.count)
    matrices = len(problem.matrices(True))
    cores = _core_entries(problem)
    crossed = sum(float(t.width) for t in terms if t.cells is None and len(t.members) > 1)
    build = cores * 2e-8 + rank**2 * width * 4e-11 * (cells is None)
    setup = build + count * crossed**2 * 3e-11 * (cells is None)
    memory = 8 * (rank**2 * (matrices + 6) + 2 * cores + rank * width * (cells is None))
    evaluation = 1e-5 + rank**3 * 3e-10 + rank**2 * (2e-8 + matrices * 2e-9)
    moving = bool(problem.shaped) or errors.estimated
    evaluation += moving * build / 3
    cross = CrossProducts(problem, errors.patterns)
    reduce = partial(Projected, cross)
    found = [
        Route(
            "basis",
            problem,
            partial(reduce, diagonalise=False),
            setup,
            evaluation,
            memory,
        )
    ]
    spectrum = rank**3 * 1.1e-10 + rank**2 * 1e-7
    narrow = width - max((term.width for term in terms), default=0)
    if not moving and 0 < 3 * narrow < rank and rank > 60:
        # The variances, and each refit for a test, take one more eigendecomposition.
        each = 4e-5 + rank * narrow * (3e-8 + narrow * 6e-10)
        updated = partial(Updated, cross)
        found.insert(0, Route("basis", problem, updated, setup + 3 * spectrum, each, memory))
    testable = 30 < rank <= LARGEST_TESTED_FOR_COMMUTING and count <= 10 * rank
    if (
        len(terms) <= 1
        or rank <= 30
        or (testable and not errors.present and _commute(problem, shapes))
    ):
        spectrum *= 1 + (len(terms) > 1)
        each = 0.9 * moving * evaluation  # slopes in a shape need the basis solver
        if rank <= 30:
            return [
                Route("diagonal", problem, reduce, setup, evaluation / 2, memory),
                *found,
            ]
        found.append(Route("diagonal", problem, reduce, setup + spectrum, each, memory))
    return found


def _commute(problem: Problem, shapes: Shapes) -> bool:
    """Test on one vector whether the terms commute, as those of a balanced design do."""
    factors = [kernel for kernel in problem.kernels if isinstance(kernel, Pearson)]
    if not factors or any(kernel.approximate for kernel in problem.kernels):
        return False
    if all(np.ptp(factor.sizes) for factor in factors):
        return False
    probe = mixing_weights(len(problem.y), 5)[:, None] - 1.5
    once = np.hstack([term.times(probe, shapes) for term in problem.terms])
    once /= np.linalg.norm(once, axis=0) + 1e-300
    twice = np.stack([term.times(np.hstack([probe, once]), shapes) for term in problem.terms])
    twice = twice[:, :, 1:] / (np.linalg.norm(twice[:, :, 0], axis=1) + 1e-300)[:, None, None]
    return bool(np.abs(twice - twice.swapaxes(0, 2)).max() <= 1e-10 * np.abs(twice).max())


def _grouped(problem: Problem, errors: Errors) -> list[Route]:
    found = []
    for position, kernel in enumerate(problem.kernels):
        if not isinstance(kernel, Pearson):
            continue
        if errors.blocks is not None and not constant_within(errors.blocks, kernel.codes):
            continue  # correlated errors must lie in one group
        layout = Layout(problem, position)
        q, shared = layout.block_sizes.astype(float), float(layout.shared_width)
        width, matrices = layout.local_width + shared, len(problem.matrices(True))
        tall_rows = kernel.sizes[~layout.by_rows].sum()
        setup = 1e-3 + tall_rows * width**2 * 2e-10 + len(problem.y) * width * 2e-8
        each = (
            (q > 2) * (2e-6 + q**2 * 6e-8)
            + q**3 * 1e-9
            + q * shared * (3e-8 + (q + shared) * 6e-10)
        )
        evaluation = 4e-5 + each.sum() + shared**3 * 1e-9
        memory = 8 * (np.sum(q * (10 * shared + q * (matrices + 8))) + shared**2 * (matrices + 12))
        memory += 24 * kernel.sizes.max() * width
        reduce = partial(Grouped, problem, position=position)
        found.append(Route("grouped", problem, reduce, setup, evaluation, memory))
    return found
