"""Running the chains, and the record of their draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from iprior.arrays import Array, frozen
from iprior.errors import DataError, OptionError, warn
from iprior.estimation.estimate import Estimate
from iprior.estimation.ladder import Ladder
from iprior.estimation.named import PSI
from iprior.estimation.sampling.coordinates import Coordinates, Setting
from iprior.estimation.sampling.mirrors import Mirrors
from iprior.estimation.sampling.moves import BATCH, Proposals, Walkers, local_move
from iprior.estimation.sampling.priors import Prior, choose_priors
from iprior.estimation.sampling.target import Target, detached
from iprior.estimation.sampling.warmup import Tuning, warm_up
from iprior.parallel import run_jobs

SIGMA = "sigma"
SPARE_DRAWS = 40  # dropped from the start of each chain, so that it forgets the warm-up
HEAVY, SLOW = 2e-3, 300.0  # estimated seconds: for one evaluation, and for one at every draw


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws from the posterior.

    Attributes
    ----------
    values : dict of (chains, draws) arrays
        Each parameter that was sampled, and sigma, with mirror images folded into one.
    setting : Setting
        The same draws, chain after chain, as the likelihood takes them.
    sigmas : (chains * draws,) array
        Sigma at each of them, also when it is fixed.
    lambdas, pivots : lists of str
        The signed parameters, and those among them whose sign the folding set.
    fixed : dict
        The parameters that were not sampled.
    """

    values: dict[str, Array]
    setting: Setting
    sigmas: Array
    priors: dict[str, Prior]
    lambdas: list[str]
    pivots: list[str]
    fixed: dict[str, float]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of chains, and of draws in each."""
        return next(iter(self.values.values())).shape


def sample_posterior(
    estimate: Estimate,
    error_names: Sequence[str],
    priors: Any,
    shape: tuple[int, int],
    rng: np.random.Generator,
    n_jobs: int,
) -> Draws:
    """Warm up once, then run `shape` = (chains, draws), each chain as a job with its own seed."""
    if estimate.boundary:
        raise DataError(
            "This fit interpolates the data, so they say nothing of sigma and the posterior would "
            "only repeat its prior. Fit again with psi= fixed, or with a smoother kernel."
        )
    coordinates = Coordinates(estimate, error_names)
    if not coordinates.size:
        raise OptionError("Every parameter of this fit is fixed. Free one, and sample again.")
    chosen = choose_priors(estimate, coordinates, priors)
    likelihood, (order, signs) = detached(estimate.likelihood), _orientation(coordinates, chosen)
    mirrors = Mirrors.find(likelihood, estimate.point, order)
    target = Target(likelihood, coordinates, chosen, mirrors)
    seconds = _evaluation_seconds(estimate)
    if seconds * shape[0] * shape[1] > SLOW and len(estimate.point) > 2:
        warn(
            "This model's likelihood is costly, and the chains need it many thousands of times, "
            "so sampling will be slow. To be quicker, fix some parameters, or fit smooths with "
            'solver="lowrank".'
        )
    errors = np.sqrt(np.abs(estimate.covariances[1].diagonal()))
    tuning = warm_up(target, errors, seconds > HEAVY, rng)
    jobs = rng.integers(2**63, size=shape[0])
    work = partial(_run_chain, tuning, shape[1])
    states = np.vstack(run_jobs(work, jobs.tolist(), n_jobs))
    named = coordinates.named(target.setting(target.folded(states, signs)))
    values = {name: found.values for name, found in named.items()}
    sigmas = values.get(PSI, np.full(len(states), estimate.values[PSI])) ** -0.5
    if PSI in values:
        values[SIGMA] = sigmas
    return Draws(
        {name: frozen(found.reshape(shape)) for name, found in values.items()},
        Setting(*map(frozen, target.setting(states))),
        frozen(sigmas),
        {name: chosen[name] for name in values if name in chosen},
        coordinates.lambdas,
        [coordinates.lambdas[pivot] for pivot in sorted(mirrors.followers)],
        {name: value for name, value in estimate.values.items() if name not in values},
    )


def _evaluation_seconds(estimate: Estimate) -> float:
    """Estimate the cost of one likelihood from sizes alone, so that no draw depends on a clock."""
    kernels = estimate.likelihood.solvers.reduction(estimate.point)[0].problem.kernels
    return Ladder(estimate.parameters, estimate.controls.solver).route(kernels).evaluation


def _orientation(coordinates: Coordinates, priors: dict[str, Prior]) -> tuple[Array, Array]:
    """Rank the scales as pivots, and give each its sign: its prior's, or else its estimate's.

    The strongest come first: the sign of a scale near zero would scatter the signs of the others.
    """
    leanings = np.sign([priors[name].distribution.median() for name in coordinates.lambdas])
    leanings *= [priors[name].given for name in coordinates.lambdas]
    estimated = coordinates.estimated[: len(leanings)]
    order = np.lexsort((-np.abs(estimated).round(3), leanings == 0))
    return order, np.where(leanings == 0, estimated, leanings)


def _run_chain(tuning: Tuning, draws: int, seed: int) -> Array:
    """Return `draws` states. Proposals that ignore the current state are evaluated in batches."""
    target, rng = tuning.target.detached(), np.random.default_rng(seed)
    mixture, offers = tuning.mixture, tuning.offers
    walker = tuning.walkers.take(rng.integers(len(tuning.walkers.states), size=1))
    states = np.empty((SPARE_DRAWS + draws, walker.states.shape[1]))
    for block in np.split(states, range(BATCH // offers, len(states), BATCH // offers)):
        proposals = Proposals.draw(target, mixture, len(block) * offers, rng)
        # A proposal is accepted if the current log weight is below its bar.
        bars = (proposals.weights + rng.standard_exponential(len(proposals.weights))).tolist()
        weights = proposals.weights.tolist()
        for draw in range(len(block)):
            if draw % tuning.stride == 0:
                walker = local_move(target, walker, tuning.pool, rng)
                weight = _log_weight(tuning, walker)
            taken = None
            for offer in range(draw * offers, (draw + 1) * offers):
                if weight < bars[offer]:
                    taken, weight = offer, weights[offer]
            if taken is not None:
                walker = proposals.walkers.take(slice(taken, taken + 1))
            block[draw] = walker.states[0]
    return states[SPARE_DRAWS:]


def _log_weight(tuning: Tuning, walker: Walkers) -> float:
    return float(walker.heights[0] - tuning.mixture.log_density(walker.states)[0])
