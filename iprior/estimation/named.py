"""The parameters as users read them, and their covariance from the observed information."""

from collections.abc import Callable, Mapping

import numpy as np

from iprior.arrays import Array
from iprior.errors import OptionError, suggest
from iprior.estimation.likelihood import Likelihood
from iprior.estimation.parameters import ParameterMap
from iprior.kernels.catalog import is_number

INTERCEPT, PSI, UNIT = "(Intercept)", "psi", "interaction_unit"
STEP = 1e-4


def lambda_name(label: str) -> str:
    return f"lambda[{label}]"


def coordinate_names(parameters: ParameterMap) -> list[str]:
    """Name the parameter that each coordinate of the search stands for."""
    model, kernels = parameters.model, parameters.model.kernels
    return [
        *(lambda_name(kernels[k].label) for k in parameters.free),
        *([] if parameters.tau is None else [UNIT]),
        *([] if parameters.psi is None else [PSI]),
        *(f"{kernel.shape.name}[{kernel.label}]" for kernel in kernels if kernel.shape),
        *(model.errors.names if model.errors else ()),
    ]


def named_values(
    parameters: ParameterMap, point: Array, alpha: float, psi: float
) -> dict[str, float]:
    """Return the parameters by name, fixed ones too, but not those of an error structure."""
    names = coordinate_names(parameters)
    model = parameters.model
    found = {} if model.intercept == 0 else {INTERCEPT: alpha}
    lambdas = parameters.lambdas(point, psi)
    found |= {lambda_name(k.label): lam for k, lam in zip(model.kernels, lambdas, strict=True)}
    shapes = parameters.shape_values(point)
    found |= {names[place]: shapes[k] for k, place in parameters.shapes.items()}
    if parameters.tau is not None:
        found[UNIT] = parameters.interaction_unit(point, psi)
    found[PSI] = psi * parameters.unit_weight(point)
    return {name: float(value) for name, value in found.items()}


def on_bounds(parameters: ParameterMap, point: Array) -> Array:
    space = parameters.space
    return (point <= space.lower + 1e-9) | (point >= space.upper - 1e-9)


def names_on_bounds(parameters: ParameterMap, point: Array) -> list[str]:
    """Name the shapes, and the interaction unit, that ended on a bound."""
    names, bound = coordinate_names(parameters), on_bounds(parameters, point)
    places = [*parameters.shapes.values(), *([] if parameters.tau is None else [parameters.tau])]
    return [names[place] for place in places if bound[place]]


def covariance(likelihood: Likelihood, point: Array) -> tuple[Array, Array]:
    """Return the inverse observed information of `named_values`, and of the coordinates.

    The analytic gradient is differenced for the profile's Hessian. Given the searched coordinates,
    the profiled alpha and psi are independent with known variances, which add to it. A parameter
    that is fixed, on a bound, or in a direction where the likelihood is flat gets NaN.
    """
    parameters, model = likelihood.parameters, likelihood.parameters.model

    def vector(x: Array, alpha: float, psi: float) -> Array:
        return np.array(list(named_values(parameters, x, alpha + model.level, psi).values()))

    def evaluate(pair: Array) -> tuple[Array, list[Array]]:
        ends = likelihood.profile(pair, True, bool(parameters.shapes))
        gradient = likelihood.slopes_of(pair, ends, True).gradient
        return gradient, [vector(*end) for end in zip(pair, ends.alpha, ends.psi, strict=True)]

    at = likelihood.profile(point[None], slopes=True)
    alpha, psi = at.alpha[0], at.psi[0]
    names = list(named_values(parameters, point, 0, psi))
    steps = STEP / np.sqrt(np.diag(likelihood.slopes_of(point[None], at, False).metric[0]).clip(1))
    steps[parameters.errors] *= 30  # their gradient is a difference already
    found, by_coordinate, known = inverse_information(
        parameters, point, steps, len(names), evaluate
    )
    if parameters.psi is None and model.psi is None:
        with np.errstate(invalid="ignore"):  # the unit is infinite where its bound is reached
            by_log_psi = np.nan_to_num(
                vector(point, alpha, psi * np.exp(STEP)) - vector(point, alpha, psi * np.exp(-STEP))
            ) / (2 * STEP)
        found += np.outer(by_log_psi, by_log_psi) * 2 / likelihood.freedom
    if isinstance(model.intercept, str):
        found[0, 0] += 1 / (psi * at.parts.form[0, 0, 0])
        known.add(INTERCEPT)
    if model.psi is None:
        known.add(PSI)
    return masked(found, names, known), by_coordinate


def inverse_information(
    parameters: ParameterMap,
    point: Array,
    steps: Array,
    count: int,
    evaluate: Callable[[Array], tuple[Array, list[Array]]],
) -> tuple[Array, Array, set[str]]:
    """Return the covariance of `count` values and of the coordinates, and which of those have one.

    `evaluate` gives the likelihood's gradient and the values at a pair of points, for differencing.
    """
    places = np.flatnonzero(~on_bounds(parameters, point))
    hessian, jacobian = np.zeros((len(places),) * 2), np.zeros((count, len(places)))
    with np.errstate(invalid="ignore"):  # the unit is infinite where its bound is reached
        for i, place in enumerate(places):
            pair = point + np.outer([1, -1], np.eye(len(point))[place] * steps[place])
            gradient, (high, low) = evaluate(pair)
            hessian[i] = (gradient[1, places] - gradient[0, places]) / (2 * steps[place])
            jacobian[:, i] = np.nan_to_num((high - low) / (2 * steps[place]))
        inverse, unknown = curved_inverse((hessian + hessian.T) / 2)
        found = jacobian @ inverse @ jacobian.T
    curved, searched = places[~unknown], coordinate_names(parameters)
    by_coordinate = np.full((len(point), len(point)), np.nan)
    by_coordinate[np.ix_(curved, curved)] = inverse[~unknown][:, ~unknown]
    return found, by_coordinate, {searched[place] for place in curved}


def masked(covariance: Array, names: list[str], known: set[str]) -> Array:
    """Put NaN in the rows and columns of the `names` that are not `known`."""
    kept = np.array([name in known for name in names], dtype=bool)
    return np.where(np.outer(kept, kept), covariance, np.nan)


def curved_inverse(information: Array) -> tuple[Array, Array]:
    """Invert on the directions that are curved, and say which coordinates lie along the others."""
    values, vectors = np.linalg.eigh(information)
    curved = values > 1e-7
    inverse = (vectors[:, curved] / values[curved]) @ vectors[:, curved].T
    return inverse, (vectors[:, ~curved] ** 2).sum(axis=1) > 0.01


def starting_point(parameters: ParameterMap, start: Mapping[str, float]) -> Array:
    """Return the coordinates of parameters given by name. The others start at typical values."""
    model, space, names = parameters.model, parameters.space, coordinate_names(parameters)
    known = {INTERCEPT, PSI, *names, *(lambda_name(kernel.label) for kernel in model.kernels)}
    known -= {names[place] for place in parameters.errors}
    for name, value in start.items():
        if name not in known:
            raise OptionError(
                f"start has {name!r}, which is not a parameter.{suggest(name, known)} "
                f"The parameters are {', '.join(sorted(known))}."
            )
        if not is_number(value) and (name, value) != (UNIT, np.inf):
            raise OptionError(f"start[{name!r}] is {value!r}. It must be a finite number.")
        if name in (PSI, UNIT) and value <= 0:
            raise OptionError(f"start[{name!r}] is {value!r}. It must be positive.")
    point, psi = np.zeros(parameters.size), model.psi or start.get(PSI, 1 / model.variance)
    point[: space.scales] = space.typical
    for place, starts in space.structure.items():
        point[place] = starts[(len(starts) - 1) // 2]
    psi /= parameters.unit_weight(point)
    for k, place in parameters.shapes.items():
        shape = model.kernels[k].shape
        if shape is not None and names[place] in start:
            low, high = shape.natural(np.array(shape.bounds))
            point[place] = shape.coordinate(np.clip(start[names[place]], low, high))
    if parameters.psi is not None:
        point[parameters.psi] = np.log(psi * model.variance)
    factors = parameters.factors(point[None])[0][0]
    for k, name in zip(parameters.free, names, strict=False):
        factors[k] = psi * start[name] if name in start else factors[k]
    factors[-2] = 1 / (psi * start[UNIT] ** 2) if UNIT in start else 1
    return np.clip(parameters.with_factors(point, factors), space.lower, space.upper)
