"""The posterior of the regression function at one setting of the parameters."""

from functools import cached_property

import numpy as np

from iprior.arrays import Array
from iprior.estimation.likelihood import Likelihood
from iprior.estimation.whitening import Whitening
from iprior.kernels.terms import Inputs, joint_cells, take
from iprior.solvers.interface import Posterior


class Curve:
    """alpha + f given y. An estimated alpha has a flat prior, so its uncertainty counts.

    In every method `used` marks the terms that count, and `intercept` says whether alpha does.
    """

    def __init__(self, likelihood: Likelihood, point: Array) -> None:
        self.likelihood, self.point = likelihood, point
        self.model = likelihood.parameters.model
        self.shapes = likelihood.parameters.shape_values(point)
        self.at = likelihood.profile(point[None], slopes=True)
        self.c, self.psi = self.at.c[0], float(self.at.psi[0])
        self.alpha = float(self.at.alpha[0]) + self.model.level
        self.every_term = np.ones(len(self.c), dtype=bool)
        self._ones_form = float(self.at.parts.form[0, 0, 0])
        self._alpha_variance = isinstance(self.model.intercept, str) / self._ones_form

    @cached_property
    def posterior(self) -> Posterior:
        return self.likelihood.solvers.at(self.point).posterior(self.c)

    @property
    def whitening(self) -> Whitening | None:
        return self.likelihood.solvers.reduction(self.point)[1]

    def _combine(self, means: Array, intercept: bool) -> Array:
        return means[:, 1] - self.at.alpha[0] * means[:, 0] + intercept * self.alpha

    def mean(self, inputs: Inputs, count: int, used: Array, intercept: bool = True) -> Array:
        return self._combine(self.posterior.means(inputs, count, used), intercept)

    def moments(
        self, inputs: Inputs, count: int, used: Array, intercept: bool = True
    ) -> tuple[Array, Array]:
        """Return the posterior mean and variance at `count` rows."""
        means = self.posterior.means(inputs, count, used)
        given_alpha = self.posterior.variances(inputs, count, used)
        variance = given_alpha + (intercept - means[:, 0]) ** 2 * self._alpha_variance
        return self._combine(means, intercept), variance / self.psi

    def draws(self, inputs: Inputs, count: int, rng: np.random.Generator, draws: int) -> Array:
        """Return joint draws at `count` rows, shape (count, draws)."""
        means = self.posterior.means(inputs, count, self.every_term)
        noise = self.posterior.noise(rng, draws).means(inputs, count, self.every_term)
        noise += np.outer(1 - means[:, 0], rng.normal(0, np.sqrt(self._alpha_variance), draws))
        return self._combine(means, True)[:, None] + noise / np.sqrt(self.psi)

    @cached_property
    def _distinct_rows(self) -> tuple[Inputs, int, Array | slice]:
        """The training inputs, without repeats where each row is costly, and the way back."""
        problem = self.likelihood.solvers.reduction(self.point)[0].problem
        count, solver = len(problem.y), self.likelihood.solvers.at(self.point)
        if solver.name in ("basis", "diagonal") and count > 2000 and problem.kernels:
            cells = joint_cells(problem.kernels)
            if cells.count < count:
                return take(problem.inputs, cells.first), cells.count, cells.codes
        return problem.inputs, count, slice(None)

    @cached_property
    def _training_means(self) -> Array:
        inputs, count, back = self._distinct_rows
        return self.posterior.means(inputs, count, self.every_term)[back]

    @cached_property
    def fitted(self) -> Array:
        return self._combine(self._training_means, True)

    @property
    def whitened_residuals(self) -> Array:
        residuals = self.model.y - self.fitted
        return residuals if self.whitening is None else self.whitening.apply(residuals)

    @cached_property
    def leverage(self) -> Array:
        """The smoother matrix's diagonal; NaN under correlated errors, where no row stands alone."""
        weights = 1.0 if self.whitening is None else self.whitening.weights
        if weights is None:
            return np.full(len(self.model.y), np.nan)
        inputs, count, back = self._distinct_rows
        given_alpha = self.posterior.variances(inputs, count, self.every_term)[back] * weights
        left = 1 - self._training_means[:, 0]
        if self.model.intercept == "mean":
            return given_alpha + left / len(left)
        return given_alpha + left**2 * weights * self._alpha_variance

    @property
    def edf(self) -> float:
        """The trace of the smoother matrix, the intercept included."""
        intercept = self.likelihood.intercept_edf(self.at)[0]
        if self.model.intercept == "mean" and self.whitening is not None:
            intercept = 1 - self._training_means[:, 0].mean()
        return float(self.at.term_edf.sum() + intercept)

    @cached_property
    def w(self) -> Array:
        """E[w | y] = psi P K P e, with P = R'R and e the residuals."""

        def precision(vector: Array) -> Array:
            whitening = self.whitening
            return vector if whitening is None else whitening.matrix.T @ whitening.apply(vector)

        return self.psi * precision(
            self.posterior.kernel_times(precision(self.model.y - self.fitted))
        )
