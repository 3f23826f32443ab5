"""What the search needs from an objective."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from iprior.arrays import Array


@dataclass(frozen=True, eq=False)
class Space:
    """The coordinates of a search. The first `scales` of them are signed scales.

    Attributes
    ----------
    lower, upper : (p,) arrays
    others : dict
        For each further coordinate that is cheap to move, the span in which to start it.
    structure : dict
        For each coordinate whose change rebuilds the solver, its starting values.
    mirrors : (m, scales) array
        The sign flips that leave the objective unchanged.
    typical, reach : float
        The size of a scale under a plain signal, and the largest that is worth scanning closely.
    coupled : bool
        Whether scales multiply each other, so that one can stand in for another.
    tolerance : float
        The gain below which a climb has converged.
    """

    lower: Array
    upper: Array
    scales: int
    others: dict[int, tuple[float, float]]
    structure: dict[int, tuple[float, ...]]
    mirrors: Array
    typical: float
    reach: float
    coupled: bool
    tolerance: float

    def canonical(self, points: Array) -> Array:
        """Return the mirror image of each point whose earliest scales are positive."""
        signs = np.sign(points[:, : self.scales]) * 0.5 ** np.arange(self.scales)
        found = points.copy()
        found[:, : self.scales] *= self.mirrors[(signs @ self.mirrors.T).argmax(axis=1)]
        return found + 0.0  # no negative zeros


@dataclass(frozen=True, eq=False)
class Slopes:
    """An objective at b points.

    Attributes
    ----------
    value : (b,) array
        Minus infinity where it cannot be computed.
    gradient : (b, p) array
    metric : (b, p, p) array
        A positive definite guess at minus the Hessian.
    runaway : (b,) bool array
        Past the largest scales that can be computed.
    degenerate : (b,) bool array
        On the plateau where the fit interpolates, so that a flat point is no maximum.
    """

    value: Array
    gradient: Array
    metric: Array
    runaway: Array
    degenerate: Array


class Objective(Protocol):
    """A function to maximise, evaluated at many points at once."""

    @property
    def space(self) -> Space: ...

    def values(self, points: Array) -> Array: ...

    def slopes(self, points: Array, structure: bool) -> Slopes:
        """Evaluate with the gradient, whose structure coordinates matter only on request."""
        ...
