"""The posterior of the regression function at one setting of the parameters."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iprior.arrays import Array
from iprior.estimation.likelihood import Likelihood
from iprior.estimation.whitening import Whitening
from iprior.kernels.terms import Inputs, joint_cells, take
from iprior.solvers.interface import Posterior

TINY = 1e-14  # the rounding error of a leverage


class Curve:
    """alpha + f given y. An estimated alpha has a flat prior, so its uncertainty counts.

    In every method `used` marks the terms that count, and `intercept` says whether alpha does.
    A `given` alpha, about the mean of y, and psi are taken as known in place of the profiled ones.
    """

    def __init__(
        self, likelihood: Likelihood, point: Array, given: tuple[float, float] | None = None
    ) -> None:
        self.likelihood, self.point = likelihood, point
        self.model = likelihood.parameters.model
        self.shapes = likelihood.parameters.shape_values(point)
        self.at = likelihood.profile(point[None], slopes=given is None)
        if given is not None:
            self.at = replace(self.at, alpha=np.array(given[:1]), psi=np.array(given[1:]))
        self.c, self.psi = self.at.c[0], float(self.at.psi[0])
        self.alpha = float(self.at.alpha[0]) + self.model.level
        self.every_term = np.ones(len(self.c), dtype=bool)
        self._ones_form = float(self.at.parts.form[0, 0, 0])
        estimated = isinstance(self.model.intercept, str) and given is None
        self._alpha_variance = estimated / self._ones_form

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
        means, given_alpha = self.posterior.moments(inputs, count, used)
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
    def _deletion(self) -> tuple[Array, Array]:
        """The smoother's diagonal, and each row's error when the others predict it.

        With error precision P and smoother matrix M, deleting a row is the same as lowering its
        response by d = (P e)_i / (P - P M)_ii, so the function then misses it by e_i + M_ii d.
        """
        whitening, residuals = self.whitening, self.model.y - self.fitted
        left = 1 - self._training_means[:, 0]  # how much of alpha reaches each fitted value
        by_response = self._precision(left) * self._alpha_variance
        if self.model.intercept == "mean":
            by_response = np.full(len(left), 1 / len(left))
        if whitening is None or whitening.weights is not None:
            inputs, count, back = self._distinct_rows
            own = self.posterior.variances(inputs, count, self.every_term)[back]
            leverage = self._precision(own) + left * by_response
            return leverage, residuals / np.maximum(1 - leverage, TINY)
        P, inputs = whitening.matrix.T @ whitening.matrix, self.model.problem().inputs
        identity = sparse.eye_array(len(left), format="csr")
        if not isinstance(P, np.ndarray):
            P = P.tocsr()
        own, weighed, both = (
            self.posterior.variances(inputs, len(left), self.every_term, mixer)
            for mixer in (None, P, P + identity)
        )
        slack = P.diagonal() - weighed - self._precision(left) * by_response
        leverage = (both - own - weighed) / 2 + left * by_response
        lowered = self._precision(residuals) / np.maximum(slack, TINY)
        return leverage, residuals + leverage * lowered

    @property
    def leverage(self) -> Array:
        return self._deletion[0]

    @property
    def loo_errors(self) -> Array:
        return self._deletion[1]

    def _precision(self, vector: Array) -> Array:
        whitening = self.whitening
        return vector if whitening is None else whitening.matrix.T @ whitening.apply(vector)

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
        weighed = self._precision(self.model.y - self.fitted)
        return self.psi * self._precision(self.posterior.kernel_times(weighed))
