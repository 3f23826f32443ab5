"""From a coarse solver to the final one: search where it is cheap, finish where it is exact."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from iprior.errors import OptionError
from iprior.estimation.curve import Curve
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.maximum import Summit, explore, refine
from iprior.estimation.parameters import ParameterMap
from iprior.estimation.ranks import HIGHEST_RANK, Ranks, raised
from iprior.kernels.base import Expansion
from iprior.solvers.interface import Reduction, Whitener
from iprior.solvers.routes import Errors, Route, routes

SOLVERS = ("auto", "exact", "basis", "diagonal", "brownian", "grouped", "lowrank")
QUICK, AFFORDABLE, SLOWEST_RUNG = 0.4, 5.0, 90.0  # estimated seconds
FEW_ROWS = 10_000
SIMPLER = "Use fewer interactions, or factors with fewer levels."

Explorer = Callable[[Likelihood], Summit]


class Ladder:
    """Finds the summit of a model's likelihood on the solver that suits it.

    Attributes
    ----------
    settled : bool
        False if a low rank had to stop rising while the fit still moved.
    """

    def __init__(
        self,
        parameters: ParameterMap,
        choice: str,
        tick: Callable[[int], None] | None = None,
        explorer: Explorer = explore,
    ) -> None:
        self.parameters, self.model, self.choice = parameters, parameters.model, choice
        self.tick, self.explorer, self.settled = tick, explorer, True
        self.ranks = Ranks(parameters)
        self.reducible = self.ranks.reducible

    def route(self, expansions: tuple[Expansion, ...] | None = None) -> Route:
        errors, parameters = self.model.errors, self.parameters
        facts = (
            Errors(True, bool(errors.names), errors.blocks, errors.patterns) if errors else Errors()
        )
        shapes = parameters.shape_values(np.ones(parameters.size))
        found = routes(self.model.problem(expansions), shapes, facts)
        if self.choice in ("auto", "exact", "lowrank"):
            return next((route for route in found if route.fits_in_memory), found[0])
        named = [route for route in found if route.name == self.choice]
        if not named:
            raise OptionError(f'solver="{self.choice}" cannot fit this model. Use solver="auto".')
        return named[0]

    @cached_property
    def _exact(self) -> Route:
        return self.route()

    def summit(self, earlier: Solvers | None = None) -> Summit:
        """Climb the ladder. `earlier` solvers of the same exact problem save its reduction."""
        exact = self._exact
        # The spectrum of a product of smooths falls slowly, so exactness is worth a longer wait.
        products = any(len(self.reducible.keys() & term) > 1 for term in self.model.members)
        patience = AFFORDABLE * (25 if products else 1)
        affordable = exact.fits_in_memory and exact.refine_seconds() <= patience
        finish_exactly = self.choice != "lowrank" and (affordable or self.choice != "auto")
        if finish_exactly or not self.reducible:
            remedy = 'Use solver="auto", which approximates smooths, or fit fewer rows.'
            exact.require_memory(remedy if self.reducible else SIMPLER)
        direct = exact.search_seconds() <= max(QUICK, 1.5 * exact.refine_seconds())
        if not self.reducible or (finish_exactly and direct):
            return self._exactly(exact, None, earlier)
        summit, final = self._low_rank(exact, finish_exactly)
        return summit if summit and final else self._exactly(exact, summit, earlier)

    @property
    def _crossed(self) -> bool:
        """Whether what a low rank leaves out is not orthogonal to the rest, and so counts more."""
        return any(len(term) > 1 and self.reducible.keys() & term for term in self.model.members)

    def referee(self) -> Route | None:
        """Return the exact route, if it is worth one evaluation to score a low-rank fit."""
        exact = self._exact
        quick = exact.setup + exact.evaluation / 3 <= AFFORDABLE  # without slopes
        return exact if self._crossed and quick and exact.fits_in_memory else None

    def _explore(self, solvers: Solvers) -> Summit:
        """Search everywhere, on the solver's own sketch if it has one."""
        anywhere = np.zeros(self.parameters.size)
        sketch = None if self.parameters.errors else solvers.reduction(anywhere)[0].sketch()
        if sketch is None:
            return self.explorer(Likelihood(solvers, tick=self.tick))
        rough = Solvers(self.parameters, partial(_constant, sketch))
        return refine(self.explorer(Likelihood(rough, tick=self.tick)), solvers)

    def _exactly(self, route: Route, coarse: Summit | None, earlier: Solvers | None) -> Summit:
        reduce = route.reduce
        if earlier is not None and not self.parameters.errors:
            reduce = partial(_constant, earlier.reduction(np.zeros(earlier.parameters.size))[0])
        solvers = Solvers(self.parameters, reduce)
        return self._explore(solvers) if coarse is None else refine(coarse, solvers)

    def _low_rank(self, exact: Route, finish_exactly: bool) -> tuple[Summit | None, bool]:
        """Raise the ranks until the fit needs no more.

        Return the summit, or None if it is still to be searched for, and whether it is final.
        """
        ranks = self.ranks.first
        expansions: tuple[Expansion, ...] = self.model.kernels
        summit, surprised = None, True
        while True:
            expansions = self._reduced(expansions, ranks, summit)
            route = self.route(expansions)
            cost = Route.search_seconds if surprised else Route.refine_seconds
            if self.choice != "lowrank" and exact.fits_in_memory and 2 * cost(route) > cost(exact):
                return None if surprised and cost(exact) < SLOWEST_RUNG else summit, False
            if summit and (route.refine_seconds() > SLOWEST_RUNG or not route.fits_in_memory):
                break
            route.require_memory(SIMPLER)
            solvers = Solvers(self.parameters, route.reduce)
            if summit is None or (surprised and cost(route) < SLOWEST_RUNG):
                summit = self._explore(solvers)
            else:
                summit = refine(summit, solvers)
            wanted, surprised = self._wanted_ranks(summit, expansions)
            slack = 4 if finish_exactly and not surprised else 1
            if all(rank <= slack * ranks[k] for k, rank in wanted.items()):
                if not finish_exactly:
                    summit = self._sharpened(summit, expansions, ranks)
                return summit, not finish_exactly
            if raised(ranks, wanted) == ranks:
                break
            ranks = raised(ranks, wanted)
        self.settled = finish_exactly
        return summit, not finish_exactly

    def _sharpened(
        self, summit: Summit, expansions: tuple[Expansion, ...], ranks: dict[int, int]
    ) -> Summit:
        """Raise the ranks once more, where that is quick."""
        crossed = self._crossed
        budget = AFFORDABLE if crossed else QUICK * (self.parameters.count <= FEW_ROWS)
        times = min((budget / self.route(expansions).refine_seconds()) ** 0.5, 4 if crossed else 2)
        if times < 1.5:
            return summit
        higher = {k: min(int(rank * times), HIGHEST_RANK) for k, rank in ranks.items()}
        route = self.route(self._reduced(expansions, higher, summit))
        return refine(summit, Solvers(self.parameters, route.reduce))

    def _reduced(
        self, expansions: tuple[Expansion, ...], ranks: dict[int, int], summit: Summit | None
    ) -> tuple[Expansion, ...]:
        return self.ranks.reduced(expansions, ranks, summit.peaks[0].point if summit else None)

    def _wanted_ranks(
        self, summit: Summit, expansions: tuple[Expansion, ...]
    ) -> tuple[dict[int, int], bool]:
        """Return the ranks that the fit calls for, and whether it has missed a signal outright."""
        curve = Curve(summit.likelihood, summit.peaks[0].point)
        residuals, gain = curve.whitened_residuals, 1.0
        if curve.whitening is not None:  # serial errors blur a slow curve more than others do
            gain = float(np.mean(curve.whitening.apply(np.ones(len(residuals))) ** 2))
        squares = float(residuals @ residuals)
        return self.ranks.wanted(expansions, curve.point, gain, residuals, squares)


def _constant(reduction: Reduction, whitener: Whitener) -> Reduction:
    return reduction
