"""Quasi-Newton ascent within bounds, from many starts at once.

scipy's optimisers take one start at a time, and a small model spends its time in Python, not in
arithmetic. So all the starts advance together, with one call of the objective a step.
"""

from dataclasses import dataclass

import numpy as np

from iprior.arrays import Array
from iprior.estimation.space import Objective, Space

LONGEST_STEP = 3.0
SAME_BASIN = 0.1
FLAT = 1e-6


@dataclass(frozen=True, eq=False)
class Peak:
    """Where a climb from `origin` ended, with its estimate of minus the Hessian.

    `escaped` means that it ran towards a fit that interpolates the data, and found no maximum.
    """

    point: Array
    value: float
    curvature: Array | None
    converged: bool
    escaped: bool
    origin: Array
    trace: tuple[float, ...]


def climb(
    objective: Objective,
    starts: Array,
    *,
    tolerance: float,
    steps: int = 200,
    moving: Array | None = None,
    curvatures: Array | None = None,
    first_step: float = 2.0,
    known: list[Peak] | None = None,
) -> list[Peak]:
    """Climb from each start until the predicted gain is below `tolerance`.

    Only the coordinates marked `moving` change. Given the `known` peaks the climbs are scouts: one
    that nears a higher one is dropped, and one far below the best stops sooner.
    """
    space = objective.space
    moving = np.ones(starts.shape[1], dtype=bool) if moving is None else moving
    structure = bool(moving[list(space.structure)].any())
    x = np.clip(starts, space.lower, space.upper)
    at = objective.slopes(x, structure)
    f, g = at.value.copy(), at.gradient.copy()
    escaped, flat = at.runaway.copy(), at.degenerate.copy()
    hessian = np.array(at.metric if curvatures is None else curvatures)
    radius, idling = np.full(len(x), first_step), np.zeros(len(x), dtype=int)
    converged, dropped = np.zeros(len(x), dtype=bool), ~np.isfinite(f)
    marks = [peak for peak in known or () if not peak.escaped]
    best = max((peak.value for peak in marks), default=-np.inf)
    history = [f.copy()]
    live = np.flatnonzero(~dropped & ~escaped)
    for step in range(steps + 1):
        direction = _newton(space, x[live], g[live], hessian[live], moving)
        gain = np.einsum("ij,ij->i", direction, g[live]) / 2
        if (gain < 0).any():  # rounding has made an estimate of the Hessian indefinite
            lost = live[gain < 0]
            hessian[lost] = objective.slopes(x[lost], structure).metric
            direction = _newton(space, x[live], g[live], hessian[live], moving)
            gain = np.einsum("ij,ij->i", direction, g[live]) / 2
        slack = 0.002 * (known is not None and step > 1) * np.maximum(best - f[live] - 1, 0)
        # Steps that are tiny, or keep gaining nothing, mean that rounding hides any further gain.
        done = (
            (gain <= tolerance + slack) | (radius[live] < 1e-8) | (idling[live] > 10 + len(moving))
        )
        converged[live[done]] = gain[done] < np.maximum(tolerance + slack, 1e-4)[done]
        if known is not None:
            best = max(best, f[live[done & ~flat[live]]].max(initial=-np.inf))
            dropped[live] = _shadowed(space, x, f, live, marks, dropped | escaped)
        keep = ~done & ~dropped[live]
        live, direction = live[keep], direction[keep]
        if not len(live) or step == steps:
            break
        length = np.abs(direction).max(axis=1)
        cut = length > radius[live]
        trial = x[live] + direction * np.minimum(radius[live] / length, 1)[:, None]
        trial = np.clip(trial, space.lower, space.upper)
        at, move = objective.slopes(trial, structure), trial - x[live]
        promised = np.einsum("ij,ij->i", move, g[live])
        rise = at.value - f[live]
        # So near the top, the gradients measure a rise better than the values do.
        fine = (np.abs(promised) < FLAT) & (np.abs(rise) < FLAT)
        rise[fine] = (promised + np.einsum("ij,ij->i", move, at.gradient))[fine] / 2
        good = rise >= 1e-4 * promised
        idling[live] = np.where(fine, idling[live] + 1, 0)
        taken = np.abs(move).max(axis=1)
        # A step that fell tells the curvature along it, if it was not wildly too long.
        learn = good | (rise > -3 * np.abs(promised))
        change = np.where(moving, g[live] - at.gradient, 0)
        hessian[live[learn]] = _updated(hessian[live[learn]], move[learn], change[learn])
        far = good & cut & (taken > 0.9) & (length > 3 * taken)
        hessian[live[far]] = at.metric[far]
        radius[live] = np.where(
            good, np.minimum(np.maximum(radius[live], 2 * taken), LONGEST_STEP), taken * 0.35
        )
        moved = live[good]
        x[moved], f[moved], g[moved] = trial[good], at.value[good], at.gradient[good]
        escaped[moved], flat[moved] = at.runaway[good], at.degenerate[good]
        history.append(f.copy())
        live = live[~escaped[live]]
    traces = np.array(history).T
    return [
        Peak(
            x[i],
            float(f[i]),
            hessian[i],
            bool(converged[i]),
            bool(escaped[i] or flat[i]),
            starts[i],
            tuple(dict.fromkeys(traces[i].tolist())),
        )
        for i in np.flatnonzero(~dropped)
    ]


def predicted_gain(objective: Objective, point: Array, curvature: Array | None) -> float:
    """Return what a Newton step would gain, by `curvature` or the metric, whichever says more."""
    at, moving = objective.slopes(point[None], True), np.ones(len(point), dtype=bool)
    guesses = [at.metric] if curvature is None else [at.metric, curvature[None]]
    steps = [_newton(objective.space, point[None], at.gradient, guess, moving) for guess in guesses]
    return max(float(step[0] @ at.gradient[0]) / 2 for step in steps)


def _newton(space: Space, x: Array, g: Array, hessian: Array, moving: Array) -> Array:
    """Return the Newton step in the coordinates that are free to move."""
    free = moving & ~(((x <= space.lower) & (g < 0)) | ((x >= space.upper) & (g > 0)))
    step = _solve_within(free, g, hessian)
    outward = ((x <= space.lower) & (step < 0)) | ((x >= space.upper) & (step > 0))
    return _solve_within(free & ~outward, g, hessian) if outward.any() else step


def _solve_within(free: Array, g: Array, hessian: Array) -> Array:
    if g.shape[1] == 1:
        return free * g / hessian[:, 0]
    identity = np.eye(g.shape[1])
    system = hessian * (1 + 1e-13 * identity)
    if not free.all():
        system, g = np.where(free[:, :, None] & free[:, None, :], system, identity), g * free
    return np.linalg.solve(system, g[..., None])[..., 0]


def _updated(hessian: Array, move: Array, change: Array) -> Array:
    """Return the BFGS update, damped as Powell does so that it stays positive definite."""
    pushed = (hessian @ move[..., None])[..., 0]
    modelled = np.abs(np.einsum("ij,ij->i", move, pushed)) + 1e-300
    seen = np.einsum("ij,ij->i", move, change)
    weight = 0.8 * modelled / np.maximum(modelled - seen, 0.8 * modelled)
    change = pushed + weight[:, None] * (change - pushed)
    change /= np.sqrt(np.maximum(seen, 0.2 * modelled))[:, None]
    pushed /= np.sqrt(modelled)[:, None]
    return hessian + change[:, :, None] * change[:, None] - pushed[:, :, None] * pushed[:, None]


def _shadowed(
    space: Space, x: Array, f: Array, live: Array, marks: list[Peak], out: Array
) -> Array:
    """Say which live climbs have come next to a higher point of another."""
    if len(x) + len(marks) == 1:
        return np.zeros(len(live), dtype=bool)
    points = np.array([*x, *(peak.point for peak in marks)]) if marks else x
    heights = np.concatenate([np.where(out, -np.inf, f), [peak.value for peak in marks]])
    if len(space.mirrors) > 1:
        points = space.canonical(points)
    near = np.abs(points[live, None] - points).max(axis=2) < SAME_BASIN
    return (near & (heights > f[live, None])).any(axis=1)
