"""The priors: the user's, checked, and proper defaults that follow the units of the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from iprior.errors import OptionError, suggest
from iprior.estimation.estimate import Estimate
from iprior.estimation.named import INTERCEPT, PSI, UNIT
from iprior.estimation.parameters import KNEE
from iprior.estimation.sampling.coordinates import Coordinates, Setting
from iprior.estimation.whitening import Serial

EXAMPLE = 'priors={"psi": scipy.stats.gamma(2, scale=0.01)}'


@dataclass(frozen=True, eq=False)
class Prior:
    """A scipy `distribution`, and whether the user gave it."""

    distribution: Any
    given: bool


def choose_priors(estimate: Estimate, coordinates: Coordinates, given: Any) -> dict[str, Prior]:
    """Return one prior for each coordinate, by the name of the parameter that it is on."""
    own = _by_name(estimate, coordinates, {} if given is None else given)
    taken = [coordinates.places[name] for name in own]
    if len(set(taken)) < len(taken):
        twins = " and ".join(map(repr, coordinates.error_names))
        raise OptionError(f"{twins} are one parameter. Give a prior for only one of them.")
    defaults = _defaults(estimate, coordinates)
    return {
        name: Prior(own[name], True) if name in own else Prior(defaults[name], False)
        for name, place in coordinates.places.items()
        if name in own or (name in defaults and place not in taken)
    }


def _by_name(estimate: Estimate, coordinates: Coordinates, given: Any) -> dict[str, Any]:
    """Spell out the keys: "lambda" stands for each lambda that has no entry of its own."""
    if not isinstance(given, Mapping):
        raise OptionError(f"priors must be a dict by parameter name, such as {EXAMPLE}.")
    sampled = list(coordinates.places)
    found: dict[str, Any] = {}
    if "sigma" in given and PSI in sampled:
        raise OptionError(f"A prior goes on psi = 1 / sigma^2, not on sigma: {EXAMPLE}.")
    for key in sorted(given, key=lambda key: key in sampled):
        names = [name for name in sampled if key in (name, _family(name))]
        if not names:
            fixed = any(key in (name, _family(name)) for name in (INTERCEPT, *estimate.values))
            problem = "is fixed in this fit." if fixed else "is not a parameter."
            hint = "" if fixed else suggest(key, [*sampled, *map(_family, sampled)])
            raise OptionError(
                f"priors has {key!r}, which {problem}{hint} "
                f"The parameters sampled are {', '.join(sampled)}."
            )
        _check(key, given[key])
        found |= dict.fromkeys(names, given[key])
    return found


def _family(name: str) -> str:
    return "alpha" if name == INTERCEPT else name.partition("[")[0]


def _check(key: str, distribution: Any) -> None:
    frozen = not isinstance(distribution, stats.rv_continuous | type)
    if not (frozen and hasattr(distribution, "logpdf") and hasattr(distribution, "median")):
        raise OptionError(
            f"priors[{key!r}] must be a continuous scipy distribution of one variable, with its "
            f"parameters given, as in {EXAMPLE}."
        )
    with np.errstate(all="ignore"):
        median = distribution.median()
    if np.ndim(median) or not np.isfinite(median):
        raise OptionError(
            f"priors[{key!r}] has parameters that are not valid. Give single finite numbers, and "
            "a positive scale."
        )


def _defaults(estimate: Estimate, coordinates: Coordinates) -> dict[str, Any]:
    model, curve, psi = estimate.model, estimate.curve, estimate.values[PSI]
    alpha_variance = 1 / (curve.psi * curve.at.parts.form[0, 0, 0])
    found = {
        INTERCEPT: stats.norm(curve.alpha, 10 * np.sqrt(model.variance + alpha_variance)),
        # Worth one observation. Its tail falls exponentially, and the likelihood's spike at
        # sigma = 0 grows only as a power of psi.
        PSI: stats.gamma(0.5, scale=2 * psi),
        UNIT: stats.lognorm(3, scale=curve.psi**-0.5),
    }
    # The larger of each estimate and of the lambda that would explain all the variance of y.
    point, scales = estimate.point.copy(), len(coordinates.lambdas)
    whole = np.arcsinh(np.sqrt(len(model.y) * model.variance * curve.psi) / KNEE)
    point[:scales] = np.maximum(np.abs(point[:scales]), whole)
    sizes = coordinates.named(Setting(point[None], curve.at.alpha, curve.at.psi))
    found |= {name: stats.t(4, scale=3 * sizes[name].values[0]) for name in coordinates.lambdas}
    for k, place in estimate.parameters.shapes.items():
        found[coordinates.searched[place]] = _shape_prior(model.kernels[k])
    if isinstance(model.errors, Serial):
        least = -1 if model.errors.on_grid else 0
        # The last name is the correlation at the usual gap, whatever the unit of time.
        return found | dict.fromkeys(coordinates.error_names[-1:], stats.uniform(least, 1 - least))
    return found | dict.fromkeys(coordinates.error_names, stats.lognorm(3))


def _shape_prior(kernel: Any) -> Any:
    low, high = kernel.shape.natural(np.array(kernel.shape.bounds))
    if kernel.shape.name == "lengthscale":
        return stats.loguniform(low, high)
    if kernel.shape.name == "offset":
        return stats.halfcauchy(scale=kernel.mean_square)
    return stats.uniform(low, high - low)
