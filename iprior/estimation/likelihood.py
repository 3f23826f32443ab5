"""The marginal log-likelihood, with alpha and, where it can be, psi profiled out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iprior.arrays import Array
from iprior.estimation.parameters import CEILING, CLIPPED, ParameterMap
from iprior.estimation.space import Slopes, Space
from iprior.estimation.whitening import Whitening
from iprior.solvers.interface import Parts, Reduction, Solver, Whitener

ERROR_STEP = 1e-4
LEAST_RESIDUAL_DF = 0.1  # with less, a fit interpolates, even at a stationary point


class Solvers:
    """The solver at each setting of the shapes and error parameters; the last few are kept."""

    def __init__(self, parameters: ParameterMap, reduce: Callable[[Whitener], Reduction]) -> None:
        self.parameters, self.reduce = parameters, reduce
        self._reductions: dict[bytes, tuple[Reduction, Whitening | None]] = {}
        self._solvers: dict[tuple[bytes, bool], Solver] = {}

    def reduction(self, point: Array) -> tuple[Reduction, Whitening | None]:
        theta, errors = point[self.parameters.errors], self.parameters.model.errors
        key = theta.tobytes()
        if key not in self._reductions:
            whitening = errors.whitening(theta) if errors else None
            reduction = self.reduce(whitening.matrix if whitening else None)
            _keep(self._reductions, key, (reduction, whitening))
        return self._reductions[key]

    def at(self, point: Array, probes: bool = False) -> Solver:
        key = (point[list(self.parameters.space.structure)].tobytes(), probes)
        if key not in self._solvers:
            shapes = self.parameters.shape_values(point)
            _keep(self._solvers, key, self.reduction(point)[0].solver(shapes, probes))
        return self._solvers[key]

    def parts(self, points: Array, c: Array, slopes: bool, probes: bool = False) -> Parts:
        structure = points[:, list(self.parameters.space.structure)]
        if not structure.size or (structure == structure[0]).all():
            return self.at(points[0], probes).parts(c, slopes)
        changes = np.flatnonzero((structure[1:] != structure[:-1]).any(axis=1)) + 1
        runs = np.split(np.arange(len(points)), changes)
        return Parts.join([self.at(points[run[0]], probes).parts(c[run], slopes) for run in runs])

    def keep_only(self, point: Array) -> None:
        """Free what the search built for other points."""
        theta = point[self.parameters.errors].tobytes()
        key = (point[list(self.parameters.space.structure)].tobytes(), False)
        self._reductions = {k: v for k, v in self._reductions.items() if k == theta}
        self._solvers = {k: v for k, v in self._solvers.items() if k == key}


def _keep(cache: dict, key: object, value: object) -> None:
    if len(cache) >= 3:
        del cache[next(iter(cache))]
    cache[key] = value


@dataclass(frozen=True, eq=False)
class Profile:
    """The likelihood at b points, with what was profiled out. `alpha` is about the mean of y."""

    value: Array
    alpha: Array
    psi: Array
    squares: Array  # (y - alpha)' S (y - alpha)
    c: Array
    jacobian: Array
    parts: Parts

    @property
    def term_edf(self) -> Array:
        """Each term's share of the smoother's trace, tr(c_t H_t K S). It needs the slopes."""
        return self.c * self.parts.logdet_slope[:, : self.c.shape[1]] / 2


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The objective of the Gaussian model.

    With `restricted`, alpha is integrated out (REML). `dimension` replaces the number of rows in
    the likelihood of data that lie in a subspace. `tick` is told of each batch of evaluations.
    """

    solvers: Solvers
    restricted: bool = False
    dimension: float | None = None
    tick: Callable[[int], None] | None = None

    @property
    def parameters(self) -> ParameterMap:
        return self.solvers.parameters

    @property
    def space(self) -> Space:
        return self.parameters.space

    @property
    def freedom(self) -> float:
        return self.dimension or self.parameters.count - self.restricted

    def profile(self, points: Array, slopes: bool = False, probes: bool = False) -> Profile:
        model = self.parameters.model
        c, jacobian = self.parameters.coefficients(points)
        limit = CLIPPED / self.parameters.term_sizes(points)
        parts = self.solvers.parts(points, np.clip(c, -limit, limit), slopes, probes)
        if self.tick:
            self.tick(len(points))
        ones, cross, squares = parts.form[:, 0, 0], parts.form[:, 0, 1], parts.form[:, 1, 1]
        if model.intercept == "gls":
            alpha = cross / ones
        else:
            fixed = 0.0 if isinstance(model.intercept, str) else model.intercept - model.level
            alpha = np.full(len(points), fixed)
        squares = np.maximum(squares + alpha * (alpha * ones - 2 * cross), 1e-32 * model.variance)
        given = self.parameters.psi_at(points)
        psi = self.freedom / squares if given is None else given * np.ones(len(points))
        deviance = parts.logdet + psi * squares - self.freedom * np.log(psi / (2 * np.pi))
        if self.restricted:
            deviance = deviance + np.log(ones / self.parameters.count)
        value = np.where(np.isfinite(deviance), -deviance / 2, -np.inf)
        return Profile(value, alpha, psi, squares, c, jacobian, parts)

    def values(self, points: Array) -> Array:
        return self.profile(points).value

    def slopes(self, points: Array, structure: bool) -> Slopes:
        return self.slopes_of(
            points, self.profile(points, True, self._probing(structure)), structure
        )

    def _probing(self, structure: bool) -> bool:
        return structure and bool(self.parameters.shapes)

    def term_slopes(self, at: Profile) -> tuple[Array, Array]:
        """Return the derivatives in c of the log-likelihood and of `at.squares`."""
        slope, alpha = at.parts.form_slope, at.alpha[:, None]
        squares = slope[..., 1, 1] + alpha * (alpha * slope[..., 0, 0] - 2 * slope[..., 0, 1])
        deviance = at.parts.logdet_slope + at.psi[:, None] * squares
        if self.restricted:
            deviance = deviance + slope[..., 0, 0] / at.parts.form[:, :1, 0]
        return -deviance / 2, squares

    def intercept_edf(self, at: Profile) -> Array:
        """Return what estimating alpha adds to the smoother's trace."""
        intercept, ones = self.parameters.model.intercept, at.parts.form[:, 0, 0]
        if intercept == "gls":
            slope = at.parts.form_slope[:, : at.c.shape[1], 0, 0]
            return 1 + (at.c * slope).sum(axis=1) / (2 * ones)
        return ones / self.parameters.count * (intercept == "mean")

    def slopes_of(self, points: Array, at: Profile, structure: bool) -> Slopes:
        parameters, terms = self.parameters, at.c.shape[1]
        by_term, squares_slope = self.term_slopes(at)
        gradient = (by_term[:, None, :terms] @ at.jacobian)[:, 0]
        if parameters.psi is not None:
            gradient[:, parameters.psi] += (self.freedom - at.psi * at.squares) / 2
        if structure:
            self._add_structure_slopes(gradient, points, at.c, by_term[:, terms:])
        sizes = parameters.term_sizes(points)
        edf = at.term_edf
        # At an interior maximum the residuals hold about one degree of freedom's share or more.
        share = 1 + (at.c * squares_slope[:, :terms]).sum(axis=1) / (2 * at.squares)
        spare = parameters.count - edf.sum(axis=1) - self.intercept_edf(at)
        interpolates = (share * parameters.count < 0.01) | (spare < LEAST_RESIDUAL_DF)
        return Slopes(
            at.value,
            gradient,
            parameters.metric(at.c, at.jacobian, np.abs(edf), sizes),
            runaway=(np.abs(at.c) * sizes).max(axis=1, initial=0) > 0.99 * CEILING,
            degenerate=interpolates & (parameters.model.psi is None),
        )

    def _add_structure_slopes(
        self, gradient: Array, points: Array, c: Array, probed: Array
    ) -> None:
        parameters = self.parameters
        parameters.add_shape_slopes(gradient, points, c, probed)
        for place in parameters.errors:
            step = ERROR_STEP * np.eye(parameters.size)[place]
            change = self.values(points + step) - self.values(points - step)
            gradient[:, place] = change / (2 * ERROR_STEP)
