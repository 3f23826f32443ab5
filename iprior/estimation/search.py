"""The deterministic global search: cover signs and sizes, climb, then hop from the best peaks."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from iprior.arrays import Array
from iprior.estimation.climb import SAME_BASIN, Peak, climb
from iprior.estimation.space import Objective, Space

SCOUT_TOLERANCE = 2e-4
MOST_SIGNS_ENUMERATED = 5
MOST_HOPS = 30


def search(objective: Objective) -> list[Peak]:
    """Return the distinct peaks that were found, highest first, each to `SCOUT_TOLERANCE`."""
    space = objective.space
    cheap = np.array([place not in space.structure for place in range(len(space.lower))], bool)
    if not space.structure:
        return _search_scales(objective, np.zeros(len(cheap)), cheap)
    found = [_search_scales(objective, base, cheap, hops=False) for base in _settings(space)]
    peaks = _scout(objective, _promising(found), [], first_step=0.7)
    for _ in range(MOST_HOPS):
        leader = best_interior(peaks)
        if leader is None:
            break
        starts = (
            _scan(objective, leader.point, list(space.structure))
            if len(space.structure) > 1
            else []
        )
        rival = best_interior(_hop(objective, [leader], cheap))
        if rival is not None and rival.value > leader.value + 5 * SCOUT_TOLERANCE:
            starts.append(rival.point)
        peaks = _scout(objective, starts, peaks, first_step=0.7)
        if not _improved(peaks, leader):
            break
    return peaks


def best_interior(peaks: Sequence[Peak]) -> Peak | None:
    return max((peak for peak in peaks if not peak.escaped), key=lambda p: p.value, default=None)


def _improved(peaks: Sequence[Peak], leader: Peak) -> bool:
    return any(not p.escaped and p.value > leader.value + 5 * SCOUT_TOLERANCE for p in peaks)


def _settings(space: Space) -> list[Array]:
    """Return starting values of the structure coordinates, which sweep their lists together."""
    count = max(map(len, space.structure.values()))
    settings = np.zeros((count, len(space.lower)))
    for place, starts in space.structure.items():
        settings[:, place] = np.take(starts, np.arange(count) * len(starts) // count)
    return list(settings)


def _promising(found: list[list[Peak]]) -> list[Array]:
    """Choose where to free the structure: at each local best along its settings."""
    leaders = [best_interior(peaks) for peaks in found]
    heights = np.array([-np.inf if peak is None else peak.value for peak in leaders])
    tops = sorted(_local_maxima(heights), key=lambda i: -heights[i])[:3]
    starts = [peak.point for i in tops for peak in found[i][:3] if _rivals(peak, heights[i], 2)]
    escapes = [peak for peaks in found for peak in peaks if peak.escaped]
    return starts + [peak.point for peak in sorted(escapes, key=lambda p: -p.value)[:1]]


def _rivals(peak: Peak, height: float, margin: float) -> bool:
    return not peak.escaped and peak.value > height - margin


def _scout(
    objective: Objective,
    starts: Sequence[Array] | Array,
    known: list[Peak],
    moving: Array | None = None,
    first_step: float = 2.0,
) -> list[Peak]:
    """Climb from `starts`, and merge what is found with the `known` peaks."""
    if not len(starts):
        return known
    found = climb(
        objective,
        np.array(starts),
        tolerance=SCOUT_TOLERANCE,
        steps=100,
        moving=moving,
        first_step=first_step,
        known=known,
    )
    peaks = sorted([*known, *found], key=lambda peak: -peak.value)
    if len(peaks) < 2:
        return peaks
    points = objective.space.canonical(np.array([peak.point for peak in peaks]))
    near = np.abs(points[:, None] - points).max(axis=2, initial=0) < SAME_BASIN
    return [
        peak for peak, seen in zip(peaks, np.tril(near, -1).any(axis=1), strict=True) if not seen
    ]


def _search_scales(
    objective: Objective, base: Array, moving: Array, hops: bool = True
) -> list[Peak]:
    space = objective.space
    if not moving.any():
        return [Peak(base, float(objective.values(base[None])[0]), None, True, False, base, ())]
    if moving.sum() == 1 and space.scales:
        return _scout(objective, _scan(objective, base, [0], own=True), [], moving, 0.3)
    peaks = _scout(objective, _cover(objective, base), [], moving)
    return _hop(objective, peaks, moving) if hops else peaks


def _sign_patterns(space: Space) -> Array:
    """Return all patterns for a few scales, and for more a few that hops then improve on."""
    if space.scales <= MOST_SIGNS_ENUMERATED:
        patterns = np.array(list(product((1.0, -1.0), repeat=space.scales)))
    else:
        patterns = np.where(_scatter(8, space.scales) < 0.5, 1.0, -1.0)
        patterns[0] = 1
    return (
        patterns[(space.canonical(patterns) == patterns).all(axis=1)]
        if (space.scales <= MOST_SIGNS_ENUMERATED)
        else patterns
    )


def _scatter(count: int, dimension: int) -> Array:
    """Return evenly scattered points of the unit cube, by an additive recurrence."""
    root = 2.0
    for _ in range(20):
        root = (1 + root) ** (1 / (dimension + 1))
    if dimension > MOST_SIGNS_ENUMERATED + 2:
        return np.random.default_rng(0).random((count, dimension))  # the recurrence clumps there
    return (0.5 + np.outer(np.arange(1, count + 1), root ** -np.arange(1.0, dimension + 1))) % 1


def _cover(objective: Objective, base: Array) -> list[Array]:
    """For each sign pattern, take a typical start and the best of a scatter of sizes."""
    space = objective.space
    spans = {**dict.fromkeys(range(space.scales), (0.0, space.reach)), **space.others}
    places, (low, high) = list(spans), np.array(list(spans.values())).T
    patterns = _sign_patterns(space)
    each = (6 if space.coupled else 3) * len(places) * (1 + len(space.others))
    points = np.tile(base, (len(patterns), each + 1, 1))
    scatter = _scatter(len(patterns) * each, len(places)).reshape(len(patterns), each, -1)
    points[:, 1:, places] = low + scatter * (high - low)
    points[:, 0, places] = (low + high) / 2
    points[:, 0, : space.scales] = space.typical
    points[..., : space.scales] *= patterns[:, None]
    values = objective.values(points[:, 1:].reshape(-1, len(base))).reshape(len(patterns), each)
    best = 1 + np.argsort(-values, axis=1)[:, : 1 + space.coupled + 2 * len(space.others)]
    return [points[p, i] for p in range(len(patterns)) for i in (0, *best[p])]


def _hop(objective: Objective, peaks: list[Peak], moving: Array) -> list[Peak]:
    """Restart from moves away from the best peak, until none of them leads higher."""
    space = objective.space
    places = [place for place in range(space.scales) if moving[place]]
    for _ in range(MOST_HOPS if places else 0):
        leader = best_interior(peaks)
        centre = leader.point if leader else peaks[0].point * ~moving
        starts = [*_scan(objective, centre, places), *_flips(objective, centre, peaks)]
        peaks = _scout(objective, starts, peaks, moving, first_step=1.0)
        if not (_improved(peaks, leader) if leader else best_interior(peaks)):
            break
    return peaks


def _flips(objective: Objective, point: Array, peaks: list[Peak]) -> list[Array]:
    """Return the most promising changes of two signs, which no scan of one scale can reach."""
    space = objective.space
    if space.scales < 3:
        return []
    pairs = np.array(list(combinations(range(space.scales), 2)))
    moved = np.tile(point, (len(pairs), 1))
    moved[np.arange(len(pairs))[:, None], pairs] *= -1
    return list(moved[np.argsort(-objective.values(moved))[: min(space.scales, 10)]])


def _scan(objective: Objective, point: Array, places: list[int], own: bool = False) -> list[Array]:
    """Return the other local maxima along each coordinate through `point`.

    With `own`, the point itself is not known to be a peak, and the scan is finer.
    """
    space = objective.space
    lines = []
    for place in places:
        grid = np.array(space.structure[place]) if place in space.structure else _sizes(space, own)
        line = np.tile(point, (len(grid), 1))
        line[:, place] = grid
        if not own:
            line = np.insert(line[np.abs(grid - point[place]) > 0.3], 0, point, axis=0)
            line = line[np.argsort(line[:, place])]
        lines.append(line)
    values = np.split(objective.values(np.vstack(lines)), np.cumsum([len(x) for x in lines])[:-1])
    tops = [
        (heights[i], line[i])
        for line, heights in zip(lines, values, strict=True)
        for i in _local_maxima(heights)
        if own or (line[i] != point).any()
    ]
    return [top for _, top in sorted(tops, key=lambda pair: -pair[0])[: 2 * len(places) + 4]]


def _sizes(space: Space, fine: bool) -> Array:
    """Return the values at which to try one scale."""
    if fine:
        near = np.arange(0, space.reach, 0.3)
        sizes = np.append(near, np.linspace(space.reach, space.upper[0], 14))
    else:
        sizes = np.linspace(0, space.reach, int(space.reach / 1.2) + 1)
    mirrored = space.scales == 1 and len(space.mirrors) > 1
    return sizes if mirrored else np.concatenate([-sizes[:0:-1], sizes])


def _local_maxima(heights: Array) -> Array:
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    return np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
