"""The EM algorithm, with w missing, accelerated by quasi-Newton extrapolation.

The expected complete-data log-likelihood is quadratic in c:

    Q(c + d) = Q(c) + g'd - d' G d / 2,    G_st = tr(H_s S H_t) + psi (H_s m)'(H_t m),

with m = E[v | y], and g the likelihood's own gradient (Fisher's identity). c is linear in each
kappa, so each has a closed-form M-step, as psi has. alpha is the GLS estimate throughout.

An EM step shortens with the square of K's largest eigenvalue, to 1e-8 of the way on ordinary
data. So each is followed by an extrapolation, which starts as the EM step itself, learns the
missing information from secants, and is kept only if the likelihood rises. It also moves the
parameters that have no closed form.
"""

import numpy as np

from iprior.arrays import Array
from iprior.estimation.climb import Peak, climb, predicted_gain
from iprior.estimation.likelihood import Likelihood, Profile

SWEEPS = 3


def run_em(likelihood: Likelihood, start: Array, tolerance: float, steps: int) -> Peak:
    """Iterate from `start`. The trace has the log-likelihood at each iteration, and never falls."""
    point, value = start, float(likelihood.values(start[None])[0])
    trace, curvature, radius, converged, escaped = [value], None, 1.0, False, False
    for _ in range(steps):
        stepped, information = em_step(likelihood, point)
        if curvature is None:
            curvature = information + likelihood.slopes(point[None], False).metric[0]
        height = float(likelihood.values(stepped[None])[0])
        if height >= value:  # it can fail to be, by rounding alone
            point, value = stepped, height
        leap = climb(
            likelihood,
            point[None],
            tolerance=0,
            steps=1,
            curvatures=curvature[None],
            first_step=radius,
        )[0]
        curvature, rose = leap.curvature, leap.value > value
        radius = min(2 * radius, 2.0) if rose else 0.35 * radius
        if rose:
            point, value, escaped = leap.point, leap.value, leap.escaped
        trace.append(value)
        if trace[-1] - trace[-2] < 1e-6:
            gain = predicted_gain(likelihood, point, curvature)
            converged = gain < tolerance or (radius < 1e-7 and gain < 1e-4)
            if converged or escaped or radius < 1e-7:
                break
    return Peak(point, value, curvature, converged, escaped, start, tuple(trace))


def em_step(likelihood: Likelihood, point: Array) -> tuple[Array, Array]:
    """Return the point after one plain EM step, and the complete-data information before it."""
    parameters = likelihood.parameters
    at = likelihood.profile(point[None], slopes=True)
    if not at.c.size:
        return point, np.zeros((len(point), len(point)))
    c, gradient = at.c[0], likelihood.term_slopes(at)[0][0]
    traces, images = likelihood.solvers.at(point).second_moments(c, float(at.alpha[0]))
    information = traces + at.psi[0] * images
    factors = parameters.factors(point[None])[0][0]
    linear_tau = parameters.tau is not None and parameters.exponents[:, -1].max() == 1
    for k in (parameters.free + [-2] * bool(linear_tau)) * SWEEPS:
        ends = np.tile(factors, (2, 1))
        ends[:, k] = 0, 1
        along = parameters.products(ends)[1] * (parameters.exponents[:, max(k, -1)] > 0)
        weight = along @ information @ along
        if weight > 0:
            moved = parameters.products(factors) - c
            factors[k] += along @ (gradient - information @ moved) / weight
            factors[-2] = max(factors[-2], 0)
    stepped = point.copy()
    if parameters.psi is not None and (parameters.unit is not None or not parameters.interacts):
        moved = parameters.products(factors) - c
        ratio = _psi_ratio(likelihood, at, gradient @ moved - moved @ information @ moved / 2)
        factors[parameters.free] *= ratio
        stepped[parameters.psi] += np.log(ratio)
    stepped = parameters.with_factors(stepped, factors)
    space = likelihood.space
    return np.clip(stepped, space.lower, space.upper), at.jacobian[0].T @ information @ at.jacobian[
        0
    ]


def _psi_ratio(likelihood: Likelihood, at: Profile, gain: float) -> float:
    """Return the new psi over the old, from psi^2 = E|w|^2 / E|e|^2 at the new lambdas."""
    c, psi = at.c[0], at.psi[0]
    edf = c @ at.parts.logdet_slope[0] / 2
    mean_square = -c @ likelihood.term_slopes(at)[1][0] / 2  # |m|^2
    prior = likelihood.parameters.count - edf + psi * mean_square
    errors = edf + psi * (at.squares[0] - mean_square) - 2 * gain
    return float(np.sqrt(prior / errors)) if errors > 0 else 1.0
