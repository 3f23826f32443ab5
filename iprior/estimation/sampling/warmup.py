"""Adaptation: a population of walkers spreads over the posterior, and the proposals learn from it.

Nothing adapts afterwards, so the chains are plain Markov chains.
"""

from dataclasses import dataclass

import numpy as np

from iprior.arrays import Array
from iprior.errors import OptionError
from iprior.estimation.named import INTERCEPT, PSI
from iprior.estimation.sampling.coordinates import Setting
from iprior.estimation.sampling.mixture import Mixture
from iprior.estimation.sampling.moves import Walkers, independent_move, local_move
from iprior.estimation.sampling.target import Target
from iprior.estimation.search import search

MOST_MODES, MOST_WALKERS, MOST_COMPONENTS = 32, 600, 16
MOST_SETTLING_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Tuning:
    """What the warm-up learned.

    Attributes
    ----------
    target : Target
        With the tables that were made.
    walkers : Walkers
        Where it ended, and where the chains start.
    pool : (m, size) array
        Its late states, whose differences are the random-walk steps.
    offers : int
        The independence proposals between one draw and the next.
    stride : int
        The draws between one local move and the next.
    """

    target: Target
    walkers: Walkers
    pool: Array
    mixture: Mixture
    offers: int
    stride: int


def warm_up(target: Target, errors: Array, heavy: bool, rng: np.random.Generator) -> Tuning:
    """Start at the likelihood's modes, climb to the posterior's, and fit the mixture in stages.

    `errors` are the standard errors of the search's coordinates. There are fewer proposals if
    each is costly: the solver is `heavy`, or a shape or an error parameter needs a new one, and no
    table stands in for it.
    """
    size, (modes, spreads) = target.coordinates.size, _modes(target)
    moving = list(target.likelihood.space.structure)  # the search's metric is crude in these
    spreads[:, moving] = np.fmin(spreads[:, moving], 1.5 * errors[moving])
    target = _tabulated_by_guess(target, modes[0], errors, rng)
    costly = heavy or bool(target.likelihood.space.structure)
    count = min((25 if costly and not target.tables else 60) * size, MOST_WALKERS)
    walkers = _settled(target, _starts(target, modes, spreads, count, rng), rng)
    if not target.covers(walkers.states):
        target, walkers = _tabulated(target, walkers, rng)
    costly = costly and not target.covers(walkers.states, 0.8)
    pool, components, acceptance = walkers.states, 2, 1.0
    for stage in range(3 + size // 2):
        mixture = Mixture.fit(pool, target.scales, components, rng)
        history, accepted = [], []
        for _ in range(3 if costly else 6):
            walkers = local_move(target, walkers, pool, rng)
            for _ in range(1 if costly else min(round(0.7 / acceptance), 8)):
                before, walkers = walkers, independent_move(target, walkers, mixture, rng)
                accepted.append(np.mean(walkers.heights != before.heights))
            history.append(walkers.states)
        pool = np.vstack([pool[len(pool) // 2 :], *history])
        if stage < 2 and target.tables and not target.covers(walkers.states):
            target, walkers = _tabulated(target, walkers, rng)
        acceptance = max(float(np.mean(accepted)), 1e-3)
        components = min(2 + 2 * target.scales, len(pool) // (30 * size) + 1, MOST_COMPONENTS)
    moves = 1.5 if costly and heavy else 3  # accepted between one draw and the next
    offers = min(round(moves / acceptance), 8 if costly else 60)
    mixture = Mixture.fit(pool, target.scales, components, rng)
    return Tuning(target.detached(), walkers, pool, mixture, offers, 8 if acceptance > 0.2 else 2)


def _tabulated(
    target: Target, walkers: Walkers, rng: np.random.Generator
) -> tuple[Target, Walkers]:
    target = target.tabulated(walkers.states, rng)
    return target, Walkers(walkers.states, target.log_density(walkers.states))


def _tabulated_by_guess(
    target: Target, mode: Array, errors: Array, rng: np.random.Generator
) -> Target:
    """Tabulate about the `mode` before any walker moves, if the table would be small."""
    if len(errors) > 2:
        return target
    guesses, coordinates = np.tile(mode, (200, 1)), target.coordinates
    guesses[:, : len(errors)] += np.fmin(errors, 1) * rng.standard_normal((200, len(errors)))
    guesses = np.clip(guesses, coordinates.lower, coordinates.upper)
    return target.tabulated(target.mirrors.relative(guesses), rng)


def _modes(target: Target) -> tuple[Array, Array]:
    """Return the likelihood's interior maxima, and a rough standard deviation about each."""
    likelihood, coordinates = target.likelihood, target.coordinates
    peaks = [peak.point for peak in search(likelihood) if not peak.escaped]
    points = np.array([coordinates.estimated, *peaks[:MOST_MODES]])
    if target.scales:
        images = points.copy()
        images[:, : target.scales] *= -1
        points = np.vstack([points, images])
    at = likelihood.profile(points, slopes=True)
    states = coordinates.states(Setting(points, at.alpha, at.psi))
    spreads = np.ones_like(states)
    information = likelihood.slopes_of(points, at, False).metric.diagonal(axis1=1, axis2=2)
    spreads[:, : points.shape[1]] = np.maximum(information, 1) ** -0.5
    if PSI in coordinates.places:
        spreads[:, coordinates.places[PSI]] = np.sqrt(2 / likelihood.freedom)
    if INTERCEPT in coordinates.places:
        precision = at.psi * at.parts.form[:, 0, 0] * coordinates.model.variance
        spreads[:, coordinates.places[INTERCEPT]] = precision**-0.5
    return states, spreads


def _starts(
    target: Target, modes: Array, spreads: Array, count: int, rng: np.random.Generator
) -> Walkers:
    """Scatter walkers about the modes, and about the medians of the priors that were given."""
    coordinates, allowed, central = target.coordinates, modes, modes
    for name, prior in target.priors.items():
        if prior.given:
            median, (low, high) = prior.distribution.median(), prior.distribution.support()
            values = coordinates.named(coordinates.setting(allowed))[name].values
            outside = ((values <= low) | (values >= high))[:, None]
            allowed = np.where(outside, coordinates.moved_to(allowed, name, median), allowed)
            central = coordinates.moved_to(central, name, median)
    centres = np.vstack([allowed, central])
    which = np.arange(count) % len(centres)
    for narrowing in (1.0, 1e-2, 1e-4, 1e-6):
        noise = narrowing * spreads[which % len(modes)] * rng.standard_normal(centres[which].shape)
        states = target.mirrors.relative(centres[which] + noise)
        walkers = Walkers(states, target.log_density(states))
        possible = np.flatnonzero(walkers.heights > -np.inf)
        if len(possible) > 2 * coordinates.size:
            return walkers.take(np.resize(possible, count))
    given = [name for name, prior in target.priors.items() if prior.given]
    raise OptionError(
        f"The priors on {', '.join(given)} allow no values that the model can take. Check their "
        "ranges: scipy's uniform(a, b) runs from a to a + b, and shapes have the bounds of the fit."
    )


def _settled(target: Target, walkers: Walkers, rng: np.random.Generator) -> Walkers:
    """Move the walkers, and replace those far below the rest, until they stop rising."""
    count, size = walkers.states.shape
    for _ in range(MOST_SETTLING_ROUNDS):
        level = np.median(walkers.heights)
        for _ in range(3):
            walkers = local_move(target, walkers, walkers.states, rng)
        good = walkers.heights >= np.quantile(walkers.heights, 0.7) - size - 12
        rows = np.where(good, np.arange(count), rng.choice(np.flatnonzero(good), count))
        walkers = walkers.take(rows)
        if np.median(walkers.heights) < level + 0.5:
            break
    return walkers
