"""Three or more classes, by Laplace's method.

Each class has its own function, all with one prior. Only their differences count, so the model
works with q = classes - 1 orthonormal contrasts, and no class is a reference.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, optimize, special

from iprior.arrays import Array
from iprior.categorical.basis import Columns, Features, Size, inverse_root
from iprior.categorical.curvature import (
    ByCoefficients,
    ByRows,
    Curvature,
    operations,
    rows_are_quicker,
)
from iprior.categorical.response import Approximation, Moments, Posterior, Response, Working
from iprior.kernels.blocks import Block, chunks

Solve = Callable[[Array], Array]

MOST_STEPS, MOST_GRADIENT_STEPS = 200, 2000
STALE = 25  # gradient steps, after which a preconditioner is made again
NEGLIGIBLE, ROUGH = 1e-8, 0.3  # the curvature of one row and class that may be left out
SHARE_DRAWS, MEAN_DRAWS, BAND_DRAWS = 128, 512, 4096


@dataclass(frozen=True, eq=False)
class Multinomial(Response):
    @property
    def method(self) -> str:
        return "Laplace's method"

    @cached_property
    def contrasts(self) -> Array:
        return linalg.helmert(self.counts.shape[1]).T

    @property
    def psi(self) -> float:
        return float(1 - self.shares @ self.shares) / self.contrasts.shape[1]

    def seconds(self, size: Size) -> float:
        by_coefficients = operations(size.dense_rows, size.rank, len(self.contrasts))[0]
        return 5e-11 * min(
            by_coefficients, operations(size.count, size.rank, len(self.contrasts))[1]
        )

    def memory(self, size: Size) -> float:
        classes = len(self.contrasts)
        by_coefficients, by_rows = operations(size.count, size.rank, classes)
        square = (
            classes * size.count**2 if by_rows < by_coefficients else (classes * size.rank) ** 2
        )
        return 8.0 * (6 * square + 5 * (size.count + size.rank) * classes**2)

    @property
    def null_working(self) -> Working:
        scores = (self.counts - self.shares) @ self.contrasts
        shift = self.psi * np.log(self.shares) @ self.contrasts + scores
        return Working(np.full(len(scores), self.psi), shift, scores, None)

    def approximate(self, features: Features, start: Working | None) -> Approximation:
        return Laplace(self, features, None if start is None else start.memory)

    def _draws(self, mean: Array, covariance: Array, count: int) -> Iterator[tuple[slice, Array]]:
        """Yield probabilities, (rows, classes, count), at quasi-random normal points."""
        from scipy.stats import qmc

        half = special.ndtri(qmc.Sobol(len(self.contrasts), seed=0).random(count // 2)).T
        points = np.hstack([half, -half])
        for rows in chunks(len(mean), 4 * count * len(self.contrasts)):
            values, vectors = np.linalg.eigh(covariance[rows])
            # The symmetric root varies smoothly from row to row, and so do the averages.
            root = (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.swapaxes(1, 2)
            centres = mean[rows] @ self.contrasts.T
            # Classes take the points' coordinates in order of their means, whatever their names.
            turned = self.contrasts[np.argsort(-centres, axis=1)].swapaxes(1, 2)
            links = self.contrasts @ root @ turned @ points + centres[..., None]
            links -= links.max(axis=1, keepdims=True)
            odds = np.exp(links.clip(-700, out=links), out=links)
            yield rows, odds / odds.sum(axis=1, keepdims=True)

    def probabilities(self, mean: Array, covariance: Array, count: int) -> Array:
        found = np.empty((len(mean), len(self.contrasts)))
        for rows, draws in self._draws(mean, covariance, count):
            found[rows] = draws.mean(axis=2)
        return found

    def log_probabilities(self, at: Moments) -> Array:
        return np.log(self.probabilities(at.mean, at.covariance, MEAN_DRAWS))

    def bands(self, at: Moments, level: float) -> Array:
        found = np.empty((3, len(at.mean), len(self.contrasts)))
        tail = int(BAND_DRAWS * (1 - level) / 2)
        for rows, draws in self._draws(at.mean, at.covariance, BAND_DRAWS):
            found[0, rows] = draws.std(axis=2)
            draws.partition([tail, -1 - tail], axis=2)
            found[1:, rows] = draws[..., tail], draws[..., -1 - tail]
        return found


class Expansion:
    """The log posterior to second order, about the latent functions `latent`, shape (n, q)."""

    def __init__(self, response: Multinomial, features: Features, latent: Array) -> None:
        self.response, self.features, self.latent = response, features, latent
        logs = special.log_softmax(latent @ response.contrasts.T, axis=1)
        self.p, self.loglik = np.exp(logs), float(np.vdot(logs, response.counts))
        self.scores = (response.counts - self.p) @ response.contrasts

    def rows(self, coefficients: Array) -> Array:
        return self.features.columns.block @ (self.features.scales[:, None] * coefficients)

    def stacked_rows(self, stack: Array) -> Array:
        return np.reshape(list(map(self.rows, stack)), (len(stack), *self.latent.shape))

    def sums(self, values: Array) -> Array:
        return self.features.scales[:, None] * self.features.columns.block.sums(values)

    def weighted(self, latent: Array) -> Array:
        """Multiply each row by its Fisher information."""
        contrasts = self.response.contrasts
        each = self.p * (latent @ contrasts.T)
        each -= self.p * (each @ np.ones((len(contrasts), 1)))
        return each @ contrasts

    @cached_property
    def precision(self) -> Array:
        """Each row's Fisher information, averaged over the contrasts."""
        return np.einsum("ij,ij->i", self.p, 1 - self.p) / self.latent.shape[1] + 1e-14

    def preconditioner(self) -> Solve:
        """Return a quick, rough solver with minus the Hessian."""
        features = self.features
        if rows_are_quicker(features, self.p):
            return Hessian(self, ROUGH).solve
        root = inverse_root(features.precision(features.columns.gram(self.precision)))
        return lambda right: root @ (root.T @ right)

    def solve(self, right: Array, rough: Solve, tolerance: float) -> tuple[Array, int]:
        """Solve with minus the Hessian by conjugate gradients, and count their steps."""
        found, residual, direction = np.zeros_like(right), right, rough(right)
        first = size = np.vdot(residual, direction)
        for steps in range(MOST_GRADIENT_STEPS):
            if size <= tolerance**2 * first:
                return found, steps
            pushed = self.sums(self.weighted(self.rows(direction)))
            pushed += self.features.prior[:, None] * direction
            length = size / np.vdot(direction, pushed)
            found, residual = found + length * direction, residual - length * pushed
            guess, before = rough(residual), size
            size = np.vdot(residual, guess)
            direction = guess + size / before * direction
        return found, MOST_GRADIENT_STEPS

    def skew(self, covariances: Array) -> Array:
        """Return the derivative of minus half the log det in `latent`, from its `covariances`."""
        contrasts, p = self.response.contrasts, self.p
        outer = np.einsum("ka,kb->abk", contrasts, contrasts).reshape(-1, len(contrasts))
        crossed = np.einsum("iab,ib->ia", covariances, p @ contrasts) @ contrasts.T
        each = p * (covariances.reshape(len(p), -1) @ outer - 2 * crossed)
        return (p * each.sum(axis=1, keepdims=True) - each) @ contrasts / 2


class Hessian:
    """Minus the Hessian of an expansion, factored."""

    def __init__(self, at: Expansion, negligible: float) -> None:
        self.at, self.features, contrasts = at, at.features, at.response.contrasts
        self.curvature: Curvature = (
            ByRows(at.features, at.p, contrasts, negligible)
            if rows_are_quicker(at.features, at.p)
            else ByCoefficients(at.features, at.p, contrasts)
        )

    @cached_property
    def spread(self) -> Array:
        """Directions whose outer products add the intercepts' uncertainty to the covariance."""
        at, rank, q = self.at, self.features.rank, self.at.latent.shape[1]
        if rank == len(self.features.scales):
            return np.empty((0, rank, q))
        # A unit step of each intercept, with the other coefficients following it.
        steps = np.zeros((q, rank + 1, q))
        steps[:, rank] = np.eye(q)
        cross = np.array([at.sums(at.weighted(rows)) for rows in at.stacked_rows(steps)])
        steps[:, :rank] = -self.curvature.solve(cross[:, :rank])
        rows, own = at.stacked_rows(steps), steps[:, :rank].reshape(q, -1)
        weighted = np.reshape(list(map(at.weighted, rows)), (q, -1))
        precision = weighted @ rows.reshape(q, -1).T + own @ own.T
        return np.tensordot(inverse_root(precision), steps, (0, 0))

    def solve(self, right: Array) -> Array:
        found = np.tensordot(np.tensordot(self.spread, right), self.spread, 1)
        rank = self.features.rank
        found[:rank] += self.curvature.solve(right[None, :rank])[0]
        return found


class Laplace(Approximation):
    """The normal distribution that has the posterior's mode, and its curvature there."""

    def __init__(self, response: Multinomial, features: Features, start: Array | None) -> None:
        self.response, self.features = response, features
        self.mode = np.zeros((len(features.scales), response.contrasts.shape[1]))
        self.mode[features.rank :] = np.log(response.shares) @ response.contrasts
        self.at, height = self._expand(self.mode)
        rough = None
        if start is not None:
            old = Expansion(response, features, start)
            rough = old.preconditioner()
            mode = old.solve(old.sums(old.weighted(start) + old.scores), rough, 1e-4)[0]
            at, rival = self._expand(mode)
            if rival > height:
                self.mode, self.at, height = mode, at, rival
            else:
                rough = None
        height = self._climb(height, rough)
        at = self.at
        self.hessian = Hessian(at, NEGLIGIBLE)
        self.curvature = self.hessian.curvature
        self.value = height - self.curvature.half_logdet
        shift = at.precision[:, None] * at.latent + at.scores
        self.working = Working(at.precision, shift, at.scores, at.latent)

    def _expand(self, mode: Array) -> tuple[Expansion, float]:
        features = self.features
        latent = features.columns.block @ (features.scales[:, None] * mode)
        at = Expansion(self.response, features, latent)
        return at, at.loglik - float(np.sum(mode[: features.rank] ** 2)) / 2

    def _climb(self, height: float, rough: Solve | None) -> float:
        """Take Newton's steps to the mode, and return the log posterior there."""
        self.converged = False
        for _ in range(MOST_STEPS):
            gradient = self.at.sums(self.at.scores) - self.features.prior[:, None] * self.mode
            rough = rough or self.at.preconditioner()
            step, taken = self.at.solve(gradient, rough, 1e-3)
            rough = rough if taken < STALE else None
            gain = float(np.vdot(step, gradient))
            for share in 0.5 ** np.arange(40):
                at, reached = self._expand(self.mode + share * step)
                if reached > height or gain < 1e-7:  # rounding hides so small a gain
                    break
            self.mode, self.at, height = self.mode + share * step, at, reached
            if gain < 1e-12:
                self.converged = True
                break
        return height

    @cached_property
    def row_covariances(self) -> Array:
        return self.curvature.covariances(self.features.columns, self.features.scales)

    def slopes(self) -> tuple[Array, Array]:
        at, rank, block = self.at, self.features.rank, self.features.columns.block
        # The mode moves with M, and the log det with the mode.
        skew = at.skew(self.row_covariances)
        drift = self.hessian.solve(at.sums(skew))
        moved = block.sums(skew - at.weighted(at.rows(drift))) @ self.mode.T
        direct, smoother = block.sums(at.scores) @ (self.mode + drift).T, self.curvature.smoother()
        return (direct + moved)[:rank, :rank] - smoother, smoother

    def posterior(self) -> Posterior:
        return Coupled(self)


def _share(laplace: Laplace, shift: Array, covariances: Array, edf: float) -> float:
    """Return how much of a first-order `shift` of the mean to take: a long one can overshoot.

    It ends where the expected log posterior, under the normal approximation, stops rising.
    """
    at, response = laplace.at, laplace.response
    moved, pull = at.rows(shift), laplace.features.prior[:, None] * shift

    @cache
    def slope(share: float) -> float:
        p = response.probabilities(at.latent + share * moved, covariances, SHARE_DRAWS)
        gain = np.vdot((response.counts - p) @ response.contrasts, moved)
        return float(gain - np.vdot(pull, laplace.mode + share * shift))

    short = np.vdot(moved, at.weighted(moved)) + np.vdot(pull, shift) <= edf / 4
    if short or slope(1.0) >= 0:
        return 1.0
    return optimize.brentq(slope, 0.0, 1.0, xtol=1e-4) if slope(0.0) > 0 else 0.0


class Coupled(Posterior):
    """The covariance given the intercepts, plus what their uncertainty adds.

    The mean is corrected for skewness, without which distinct classes get timid probabilities.
    """

    def __init__(self, laplace: Laplace) -> None:
        at, mode, self.spread = laplace.at, laplace.mode, laplace.hessian.spread
        self.curvature, self.converged = laplace.curvature, laplace.converged
        rows = at.stacked_rows(self.spread).swapaxes(0, 1)
        covariances = laplace.row_covariances + rows.swapaxes(1, 2) @ rows
        columns = (at.weighted(covariances[:, a])[:, a] for a in range(mode.shape[1]))
        self.edf = float(sum(column.sum() for column in columns))
        shift = laplace.hessian.solve(at.sums(at.skew(covariances)))
        self.mean = mode + shift * _share(laplace, shift, covariances, self.edf)

    def moments(self, rows: Array) -> Moments:
        given = self.curvature.covariances(Columns(Block(rows)), np.ones(rows.shape[1]))
        added = (rows @ self.spread).swapaxes(0, 1)
        return Moments(rows @ self.mean, given + added.swapaxes(1, 2) @ added, np.zeros(len(rows)))
