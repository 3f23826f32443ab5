"""Coordinate descent on b'Gb - 2 c'b + penalty * sum(abs(b) ** q), where G = X'X and c = X'y."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from iprior.arrays import Array

MAX_SWEEPS = 2000
_ROUNDING = 2e-16  # a sweep that moves no more than this has nothing left to find


def descend(
    gram: Array,
    cross: Array,
    start: Array,
    penalty: float = 0.0,
    q: float = 2.0,
    tol: float = 1e-11,
) -> tuple[Array, bool]:
    """Return the minimiser (a local one for q < 1), and whether it converged.

    Each sweep minimises exactly over one coefficient at a time. Sweeps alone crawl when columns
    are correlated, so each ends with one step in all coefficients, which never raises the
    objective. Without a penalty, that step inverts nothing either.
    """
    b = np.array(start, dtype=float)
    diagonal = gram.diagonal()
    lengths = np.sqrt(diagonal)
    columns = [(j, size) for j, size in enumerate(diagonal.tolist()) if size > 0]
    leap = _newton_step(gram, cross, penalty, q) if penalty else _conjugate_step(gram, cross)
    for _ in range(MAX_SWEEPS):
        before = b.copy()
        slope = cross - gram @ b
        for j, size in columns:
            old = b.item(j)
            new = shrink(old + slope.item(j) / size, penalty / size, q)
            if new != old:
                slope -= (new - old) * gram[j]
                b[j] = new
        if lengths @ np.abs(b - before) <= _ROUNDING * len(b) * (lengths @ np.abs(b)):
            return b, True
        b = leap(before, b)
        if lengths @ np.abs(b - before) <= tol * (lengths @ np.abs(b)):
            return b, True
    return b, False


def shrink(target: float, weight: float, q: float) -> float:
    """Return the global minimiser of (b - target) ** 2 + weight * abs(b) ** q."""
    size = abs(target)
    if weight == 0 or size == 0:
        return target
    if q <= 1 and weight >= zeroing_weight(size, q):
        return 0.0
    if q == 1:
        return math.copysign(size - weight / 2, target)
    # Solve b + pull b^(q-1) = size in log b. The left side is convex there, so Newton's method
    # falls to the root from any point above it.
    log_pull = math.log(weight * q / 2)
    log_b = math.log(size)
    if q > 1:
        log_b = min(log_b, (log_b - log_pull) / (q - 1))
    while True:
        b, pull = math.exp(log_b), math.exp(log_pull + (q - 1) * log_b)
        step = (b + pull - size) / (b + (q - 1) * pull)
        log_b -= step
        if step < 1e-9 * max(1.0, abs(log_b)):
            return math.copysign(math.exp(log_b), target)


def zeroing_weight(size: float, q: float) -> float:
    """Return the least weight at which `shrink` takes a target of this size to zero, for q <= 1."""
    return (2 * size / (2 - q)) ** (2 - q) * (1 - q) ** (1 - q)


def curvature(b: Array, penalty: float, q: float) -> Array:
    """Return half the penalty's second derivative at nonzero coefficients."""
    return penalty * q * (q - 1) / 2 * np.maximum(np.abs(b), 1e-100) ** (q - 2)


def stop_at_zero(b: Array, step: Array) -> Array:
    """Return b + step, or the first point on the way at which a coefficient reaches zero."""
    crossing = np.flatnonzero(b * (b + step) < 0)
    if not len(crossing):
        return b + step
    shares = -b[crossing] / step[crossing]
    moved = b + shares.min() * step
    moved[crossing[shares.argmin()]] = 0.0
    return moved


def _conjugate_step(gram: Array, cross: Array) -> Callable[[Array, Array], Array]:
    """Search along each sweep's move, made conjugate to the earlier ones."""
    directions = np.empty((0, len(cross)))

    def leap(before: Array, b: Array) -> Array:
        nonlocal directions
        if len(directions) == len(cross):
            directions = directions[:0]
        move = b - before
        for _ in range(2):  # the second pass removes the first one's rounding error
            move = move - (directions @ (gram @ move)) @ directions
        size = move @ gram @ move
        if size > 0:
            directions = np.vstack([directions, move / np.sqrt(size)])
        return b + (directions @ (cross - gram @ b)) @ directions

    return leap


def _newton_step(
    gram: Array, cross: Array, penalty: float, q: float
) -> Callable[[Array, Array], Array]:
    """Take a Newton step in the nonzero coefficients, and another whenever one reaches zero."""

    def leap(before: Array, b: Array) -> Array:
        while len(active := np.flatnonzero(b)):
            b[active] = _damped(gram[active][:, active], cross[active], b[active], penalty, q)
            if b[active].all():
                break
        return b

    return leap


def _damped(gram: Array, cross: Array, b: Array, penalty: float, q: float) -> Array:
    """Halve the Newton step until it gives a quarter of the fall that its slope promises."""
    slope = cross - gram @ b
    downhill = slope - penalty * q / 2 * np.sign(b) * np.abs(b) ** (q - 1)
    floor = 1e-12 * gram.diagonal()
    _, step, indefinite = lapack.dposv(gram + np.diag(curvature(b, penalty, q) + floor), downhill)
    if indefinite:  # a concave penalty lies below its tangent
        _, step, _ = lapack.dposv(gram + np.diag(floor), downhill)
    for _ in range(20):
        moved = stop_at_zero(b, step) if q <= 1 else b + step
        step = moved - b
        rise = penalty * np.sum(np.abs(moved) ** q - np.abs(b) ** q)
        if rise + step @ (gram @ step - 2 * slope) <= -0.5 * downhill @ step:
            return moved
        step = step / 2
    return b
