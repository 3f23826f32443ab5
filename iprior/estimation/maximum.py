"""Which maximum is the estimate, when the likelihood can be unbounded.

A kernel that can interpolate the data sends the likelihood to infinity as sigma goes to 0. The
estimate is the highest interior maximum. Failing one that explains anything, it is the restricted
likelihood's; failing that too, the interpolating limit.
"""

from dataclasses import dataclass, replace

import numpy as np

from iprior.arrays import Array
from iprior.estimation.climb import Peak, climb
from iprior.estimation.likelihood import Likelihood, Solvers
from iprior.estimation.search import SCOUT_TOLERANCE, best_interior, search
from iprior.estimation.space import Objective

CLEAR_SIGNAL = 5.0  # a gain in restricted log-likelihood that noise hardly ever gives
IDLE_EDF = 0.01
LOST_EDF = 1e-3  # with less, the least 1 - leverage can be rounding error
RIVALS, RIVAL_MARGIN = 8, 4.0


@dataclass(frozen=True, eq=False)
class Summit:
    """The `peaks` of `likelihood` that are still in the running, the best first."""

    likelihood: Likelihood
    peaks: list[Peak]

    @property
    def boundary(self) -> bool:
        return self.peaks[0].escaped


def explore(likelihood: Likelihood) -> Summit:
    """Search everywhere, and apply the rules for an unbounded likelihood."""
    peaks = search(likelihood)
    best = best_interior(peaks)
    if best is not None and not (_can_interpolate(likelihood, peaks) and _idle(likelihood, best)):
        return _interior(likelihood, peaks)
    restricted = replace(
        likelihood, restricted=isinstance(likelihood.parameters.model.intercept, str)
    )
    others = search(restricted) if restricted.restricted else peaks
    rival, escapes = best_interior(others), [peak for peak in others if peak.escaped]
    to_beat = -np.inf if best is None else restricted.values(best.point[None])[0] + CLEAR_SIGNAL
    limit_wins = bool(escapes) and escapes[0].value > to_beat
    if rival is not None and rival.value > to_beat:
        hopeless = escapes and escapes[0].value > rival.value + CLEAR_SIGNAL
        if not (hopeless and _idle(restricted, rival)):
            return _interior(restricted, others)
    if best is not None and not limit_wins:
        return _interior(likelihood, peaks)
    return _limit(restricted, escapes[0])


def explore_from(likelihood: Likelihood, start: Array, steps: int) -> Summit:
    """Climb from `start` alone, unless that leads to no maximum."""
    peaks = (
        climb(likelihood, start[None], tolerance=SCOUT_TOLERANCE, steps=steps) if len(start) else []
    )
    return Summit(likelihood, peaks) if best_interior(peaks) else explore(likelihood)


def _interior(likelihood: Likelihood, peaks: list[Peak]) -> Summit:
    inside = [peak for peak in peaks if not peak.escaped]
    floor = (
        inside[0].value - RIVAL_MARGIN * likelihood.solvers.reduction(inside[0].point)[0].blur ** 2
    )
    return Summit(likelihood, [peak for peak in inside[:RIVALS] if peak.value > floor])


def _can_interpolate(likelihood: Likelihood, peaks: list[Peak]) -> bool:
    if any(peak.escaped for peak in peaks):
        return True
    space, far = likelihood.space, peaks[0].point.copy()
    if not space.scales or len(far) == 1:
        return False  # the search of a single scale has been to the ceiling already
    far[: space.scales] = np.log(1e9) / max(map(len, likelihood.parameters.model.members))
    return bool(likelihood.slopes(far[None], False).degenerate[0])


def _term_edf(likelihood: Likelihood, points: Array) -> Array:
    return likelihood.profile(points, slopes=True).term_edf


def _idle(likelihood: Likelihood, peak: Peak) -> bool:
    """Say whether the whole fit, or a smooth kernel in it, does nothing at `peak`."""
    parameters = likelihood.parameters
    edf = np.abs(_term_edf(likelihood, peak.point[None])[0])
    by_kernel = edf @ parameters.exponents[:, :-1]
    smooth = [k for k in parameters.free if parameters.model.kernels[k].smooth]
    return bool(edf.sum() < 10 * IDLE_EDF or (by_kernel[smooth] < IDLE_EDF).any())


def _limit(likelihood: Likelihood, escape: Peak) -> Summit:
    """Return the interpolating fit: as near to the limit as leaves its leverages computable."""
    point = escape.point
    dimension = max(round(_term_edf(likelihood, point[None]).sum()), 1)
    likelihood = replace(likelihood, dimension=dimension)
    if len(point) > 1:
        # The data lie in a subspace, whose own likelihood is bounded and can settle the rest.
        start = _eased(likelihood, point)
        settled = climb(likelihood, start[None], tolerance=1e-6, first_step=0.5)
        point = settled[0].point if settled and settled[0].escaped else escape.point
    return Summit(likelihood, [replace(escape, point=_eased(likelihood, point), converged=True)])


def _eased(likelihood: Likelihood, point: Array) -> Array:
    """Return `point` with its scales shrunk as far as loses the fit under `LOST_EDF`."""
    sizes = np.abs(point[: likelihood.space.scales])
    # A scale near zero acts only through its interactions, which shrink with its partners.
    cuts = np.minimum(np.arange(0.0, 26.0)[:, None], sizes) * (sizes > 1)
    points = np.tile(point, (len(cuts), 1))
    points[:, : len(sizes)] -= np.sign(point[: len(sizes)]) * cuts
    edf = _term_edf(likelihood, points).sum(axis=1)
    # Rounding disturbs the largest scales, so each is compared with its neighbour.
    level = (edf > edf.max() - 0.01) & (np.abs(np.diff(edf, prepend=edf[0])) < LOST_EDF)
    return points[np.flatnonzero(level).max(initial=0)]


def refine(summit: Summit, solvers: Solvers, tolerance: float = SCOUT_TOLERANCE) -> Summit:
    """Carry the peaks of a coarse solver over to finer `solvers`."""
    likelihood = replace(summit.likelihood, solvers=solvers)
    if not likelihood.parameters.size:
        return Summit(likelihood, summit.peaks)
    first, *others = summit.peaks
    leader = None if summit.boundary else continued(likelihood, first, tolerance)
    if leader is None or leader.escaped:
        return explore(replace(likelihood, restricted=False, dimension=None))
    blur = summit.likelihood.solvers.reduction(first.point)[0].blur
    peaks, scales = [leader], likelihood.space.scales
    for peak in others:
        # A peak that differs only in signs moves as the leader did, so its value tells its height.
        signs = np.ones(len(peak.point))
        signs[:scales] = np.where(peak.point * first.point < 0, -1, 1)[:scales]
        twin = np.abs(peak.point * signs - first.point).max() < 0.3
        if twin:
            peak = replace(peak, point=peak.point + signs * (leader.point - first.point))
        peak = replace(peak, value=float(likelihood.values(peak.point[None])[0]))
        doubt = 0.05 * blur if twin else 1 + (leader.value - leader.trace[0])
        if peak.value > leader.value - doubt:
            peak = continued(likelihood, peak, tolerance) or peak
        peaks.append(peak)
    ranked = _interior(likelihood, sorted(peaks, key=lambda peak: -peak.value)).peaks
    return Summit(likelihood, [peak for peak in ranked if peak.value > ranked[0].value - 0.5])


def continued(likelihood: Objective, peak: Peak, tolerance: float, steps: int = 200) -> Peak | None:
    curvatures = None if peak.curvature is None else peak.curvature[None]
    found = climb(
        likelihood,
        peak.point[None],
        tolerance=tolerance,
        steps=steps,
        curvatures=curvatures,
        first_step=0.5,
    )
    return replace(found[0], origin=peak.origin) if found else None


def polish(summit: Summit, tolerance: float, steps: int) -> Peak:
    """Climb the best peak, and any that ties with it, to full precision."""
    likelihood, first = summit.likelihood, summit.peaks[0]
    if summit.boundary or not likelihood.parameters.size:
        return first
    close = [peak for peak in summit.peaks[:3] if peak.value > first.value - 10 * SCOUT_TOLERANCE]
    polished = []
    for peak in close:
        found = continued(likelihood, peak, tolerance, steps)
        if found is not None and not found.escaped:
            earlier = peak.trace[:-1] if peak.trace[-1:] == found.trace[:1] else ()
            polished.append(replace(found, trace=(*earlier, *found.trace)))
    return max(polished, key=lambda peak: peak.value, default=first)


def tidied(likelihood: Objective, peak: Peak) -> Array:
    """Return the peak with each scale zero, or else positive, where that makes no difference."""
    space = likelihood.space
    point = space.canonical(peak.point[None])[0]
    for place in range(space.scales):
        for size in [0.0] * int(0 < abs(point[place]) < 0.02) + [-point[place]] * int(
            point[place] < 0
        ):
            changed = point.copy()
            changed[place] = size
            if abs(likelihood.values(changed[None])[0] - peak.value) <= max(space.tolerance, 1e-10):
                point = changed
                break
    return space.canonical(point[None])[0]
