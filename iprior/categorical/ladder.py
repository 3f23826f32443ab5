"""Search on a normal stand-in in a small basis; finish on the real likelihood in a large one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from iprior.arrays import Array
from iprior.categorical.basis import Basis, Size
from iprior.categorical.objective import Marginal, Surrogate
from iprior.categorical.response import Response
from iprior.errors import DataError, TooLargeError
from iprior.estimation.climb import Peak
from iprior.estimation.ladder import SIMPLER, SLOWEST_RUNG
from iprior.estimation.maximum import RIVAL_MARGIN, RIVALS, continued
from iprior.estimation.parameters import ParameterMap
from iprior.estimation.ranks import Expansions, Ranks, raised
from iprior.estimation.search import MOST_SIGNS_ENUMERATED, SCOUT_TOLERANCE, search
from iprior.estimation.space import Objective
from iprior.solvers.routes import memory_shortage

MOST_ROUNDS = 5
FEW_TRIALS = 100  # outside the largest class
MOST_COLUMNS = 5000
SMALL_BASIS = 80  # so few columns are searched as they are
PATIENCE = 2.5  # estimated seconds
SLACK = 15  # past that patience, a low rank may move the likelihood this many times as much
CLIMB = 12  # evaluations, from close by


def peak_at(point: Array) -> Peak:
    return Peak(point, -np.inf, None, True, False, point, ())


def climbed(objective: Objective, start: Peak, tolerance: float, steps: int = 200) -> Peak:
    """Climb from `start`, or from smaller scales if the likelihood cannot be computed there."""
    for share in (1.0, 0.5, 0.0):
        point = start.point.copy()
        point[: objective.space.scales] *= share
        if len(point):
            found = continued(objective, replace(start, point=point), tolerance, steps)
        else:
            found = replace(start, value=float(objective.values(point[None])[0]))
        if found is not None and np.isfinite(found.value):
            return found
    raise DataError(
        "The posterior cannot be computed: a fixed scale=, intercept= or offset makes the linear "
        "predictor too large. Bring it nearer to the link's scale, or leave it to be estimated."
    )


def _from_afar(marginal: Marginal, leader: Peak) -> Peak:
    """Climb from large scales, where a few rows can be fitted well and no stand-in foresees it."""
    space, scales = marginal.space, marginal.space.scales
    if not scales:
        return leader
    count, point = max(map(len, space.structure.values()), default=0), leader.point
    settings = np.tile(point, (count + 1, 1))
    for place, starts in space.structure.items():
        settings[1:, place] = np.resize(starts, count)
    signs = np.where(point[:scales] < 0, -1.0, 1.0)
    points = []
    for size in (space.typical + 1, (space.typical + 3 * space.upper[0]) / 4):
        points += [np.append(signs * size, each[scales:]) for each in settings]
        if 1 < scales <= MOST_SIGNS_ENUMERATED:
            corners = [np.append(u, point[scales:]) for u in product((size, -size), repeat=scales)]
            points += list(np.unique(space.canonical(np.array(corners)), axis=0))
            for place, sign in product(range(scales), (1, -1)):
                points.append(np.where(np.arange(len(point)) == place, sign * size, point))
    if 1 < scales <= MOST_SIGNS_ENUMERATED:
        points += list(point * (1 - 2 * np.eye(len(point))[np.flatnonzero(point[:scales])]))
    values = marginal.values(np.array(points))
    for i in np.argsort(-values.round(6), kind="stable")[:2]:
        if values[i] > leader.value - RIVAL_MARGIN:
            found = climbed(marginal, peak_at(points[i]), SCOUT_TOLERANCE)
            leader = found if found.value > leader.value + SCOUT_TOLERANCE else leader
    return leader


def explore(marginal: Marginal, leader: Peak | None = None) -> Peak:
    """Search the stand-in everywhere and climb from its peaks, until it shows none that is higher.

    The stand-in is made again at each new leader, since it is only good near the fit that gave it.
    """
    space = marginal.space
    if not len(space.lower):
        return climbed(marginal, peak_at(space.lower), SCOUT_TOLERANCE)
    if leader is None:
        first = search(Surrogate(marginal, marginal.response.null_working))[0]
        leader = climbed(marginal, first, SCOUT_TOLERANCE)
    if marginal.response.totals.sum() - marginal.response.totals.max() <= FEW_TRIALS:
        first, leader = leader, _from_afar(marginal, leader)
        if leader is not first:
            leader = _from_afar(marginal, leader)
    seen = [leader.point]
    slack = min(100 / marginal.response.totals.min(), RIVAL_MARGIN)
    for _ in range(MOST_ROUNDS):
        centre, surrogate = leader, Surrogate(marginal, marginal.at(leader.point)[1].working)
        level = centre.value - surrogate.values(centre.point[None])[0]
        seen.append(climbed(surrogate, centre, SCOUT_TOLERANCE).point)  # its image of the leader
        for rival in search(surrogate)[:RIVALS]:
            guess = rival.value + level
            apart = np.abs(space.canonical(np.array(seen)) - space.canonical(rival.point[None]))
            if guess < leader.value - 10 * slack - 0.1 or apart.max(axis=1).min() < 0.2:
                continue
            seen.append(rival.point)
            value = marginal.values(rival.point[None])[0]
            if np.isfinite(value) and value + 3 * abs(value - guess) + slack > leader.value:
                found = climbed(marginal, rival, SCOUT_TOLERANCE)
                seen.append(found.point)
                leader = max(leader, found, key=lambda peak: peak.value)
        if leader.value < centre.value + 5 * SCOUT_TOLERANCE:
            break
    return leader


class Ladder:
    """Finds the highest peak, in a basis that is exact or large enough.

    Attributes
    ----------
    settled : bool
        False if a low rank had to stop rising while the fit still moved.
    """

    def __init__(
        self, parameters: ParameterMap, response: Response, choice: str, tick: Callable[[int], None]
    ) -> None:
        self.parameters, self.model, self.response = parameters, parameters.model, response
        self.choice, self.tick, self.settled = choice, tick, True
        self.ranks = Ranks(parameters)

    def summit(self, start: Array | None) -> tuple[Marginal, Peak]:
        """With a `start`, climb from there and search nowhere else."""
        exact, size = self.model.kernels, Size.of(self.model.problem())
        affordable = not self._obstacle(size) and CLIMB * self._seconds(size) < PATIENCE
        finish_exactly = self.choice != "lowrank" and (affordable or self.choice != "auto")
        if finish_exactly or not self.ranks.reducible:
            remedy = 'Use solver="auto", which approximates smooths, or fit fewer rows.'
            self._require(size, remedy if self.ranks.reducible else SIMPLER)
        peak, searching = None if start is None else peak_at(start), start is None
        if not self.ranks.reducible or (finish_exactly and size.rank <= SMALL_BASIS):
            return self._rung(exact, None, peak, searching)
        ranks, marginal, surprised = self.ranks.first, None, True
        expansions = self.ranks.reduced(exact, ranks, start)
        self._require(Size.of(self.model.problem(expansions)), SIMPLER)
        while True:
            marginal, peak = self._rung(expansions, marginal, peak, searching and surprised)
            wanted, surprised = self._wanted(marginal, peak.point, 1.0)
            if slow := self._slow(expansions, raised(ranks, wanted)):
                wanted, surprised = self._wanted(marginal, peak.point, SLACK)
            if finish_exactly and not surprised:
                break
            if all(
                rank <= ranks[k] * (1.4 if slow and not surprised else 1)
                for k, rank in wanted.items()
            ):
                break
            higher = raised(ranks, wanted)
            expansions = self.ranks.reduced(expansions, higher, peak.point)
            size = Size.of(self.model.problem(expansions))
            too_slow = CLIMB * self._seconds(size) > SLOWEST_RUNG
            if higher == ranks or too_slow or self._obstacle(size):
                self.settled = finish_exactly
                break
            ranks = higher
        if finish_exactly and marginal.basis.ranks:
            return self._rung(exact, marginal, peak, False)
        return marginal, peak

    def _rung(
        self, expansions: Expansions, below: Marginal | None, peak: Peak | None, searching: bool
    ) -> tuple[Marginal, Peak]:
        response, model = self.response, self.model
        trials = None if response.trials.max() == 1 else response.trials
        basis = Basis(model.problem(expansions), trials, response.psi, model.intercept == "gls")
        working = None if below is None else below.working
        marginal = Marginal(self.parameters, basis, self.tick, response, working)
        if peak is not None:
            peak = climbed(marginal, peak, SCOUT_TOLERANCE)
        return marginal, explore(marginal, peak) if searching or peak is None else peak

    def _wanted(
        self, marginal: Marginal, point: Array, slack: float
    ) -> tuple[dict[int, int], bool]:
        """Return the ranks that any class calls for, and whether a signal was missed outright."""
        response, working = self.response, marginal.at(point)[1].working
        information = np.sqrt(np.mean((working.precision / response.trials) ** 2))
        copies = working.scores.shape[1]
        gain = response.trials.mean() * np.sqrt(information / response.psi) * copies**0.25
        gain /= slack**0.5  # the error is the square of what is left out
        residuals = response.contrasts @ working.scores.T / np.sqrt(response.trials)
        expansions = marginal.basis.problem.kernels
        found = [self.ranks.wanted(expansions, point, gain, r, r @ r) for r in residuals]
        wanted = {k: max(ranks[k] for ranks, _ in found) for k in found[0][0]}
        return wanted, any(surprised for _, surprised in found)

    def _slow(self, expansions: Expansions, ranks: dict[int, int]) -> bool:
        size = Size.of(self.model.problem(expansions))
        growth = max(
            min(rank, self.model.kernels[k].width) / expansions[k].width
            for k, rank in ranks.items()
        )
        return CLIMB * self._seconds(size) * growth**2.5 > PATIENCE

    def _seconds(self, size: Size) -> float:
        return self.response.seconds(size)

    def _obstacle(self, size: Size) -> str:
        """Say why a basis of this size cannot be used; empty if it can."""
        if shortage := memory_shortage(size.memory + self.response.memory(size)):
            return shortage
        if size.rank > MOST_COLUMNS:
            return (
                f"This model has {size.rank:,} coefficients for each class, and the limit for a "
                f"categorical response is {MOST_COLUMNS:,}."
            )
        return ""

    def _require(self, size: Size, remedy: str) -> None:
        if obstacle := self._obstacle(size):
            raise TooLargeError(f"{obstacle} {remedy}")
