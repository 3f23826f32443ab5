"""The map from the search's coordinates to the terms' coefficients c and to named parameters.

With kappa = psi lambda, c_t is the product of its kernels' kappas, times tau for each kernel after
the first. tau = 1 / (psi unit^2), which is 1 under the default unit. A kappa is searched as u,
where KNEE sinh(u) is about the largest eigenvalue of kappa H: linear through zero, then a log.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from iprior.arrays import Array
from iprior.estimation.model import Model
from iprior.estimation.space import Space
from iprior.kernels.terms import Shapes

KNEE = 0.2
CEILING = 1e11  # past this eigenvalue of K, rounding error is no longer small beside 1
CLIPPED = 100 * CEILING  # no solver is given a larger one
TAU_KNEE = 1e-3


def with_slope(function: Callable[[Any], Any], x: Array) -> tuple[Array, Array]:
    """Return an analytic function and its derivative, by a complex step."""
    value = function(x + 1e-30j)
    return np.real(value), np.imag(value) * 1e30


class ParameterMap:
    """Coordinates, in order: free scales, tau, log psi, shapes, error parameters.

    Attributes
    ----------
    free, pinned : lists of kernels
        Those whose scale is searched, and those whose scale the data cannot identify.
    tau, psi : int or None
        Their coordinates, where they are searched. Otherwise psi is fixed or has a closed form.
    shapes : dict
        The coordinate of each kernel with an estimated shape.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.count = model, len(model.y)
        kernels, members = model.kernels, model.members
        self.exponents = np.zeros((len(members), len(kernels) + 1))
        for t, term in enumerate(members):
            self.exponents[t, list(term)], self.exponents[t, -1] = 1, len(term) - 1
        self.fixed = [k for k, kernel in enumerate(kernels) if kernel.scale is not None]
        identified = self._identified()
        self.free = [k for k in identified if k < len(kernels)]
        self.pinned = [k for k in range(len(kernels)) if k not in (*self.free, *self.fixed)]
        self.interacts = any(len(term) > 1 for term in members)
        self.unit = None if isinstance(model.unit, str) or not self.interacts else model.unit
        tied_to_psi = self.unit is not None or any(kernels[k].scale for k in self.fixed)
        place = iter(range(len(self.free), 2**31))
        self.tau = next(place) if len(kernels) in identified else None
        self.psi = next(place) if tied_to_psi and model.psi is None else None
        self.shapes = {k: next(place) for k, kernel in enumerate(kernels) if kernel.shape}
        self.errors = [next(place) for _ in (model.errors.names if model.errors else ())]
        self.size = next(place)
        # Each row lists a term's factors among the kappas, tau and a final 1.
        longest = max((2 * len(term) - 1 for term in members), default=1)
        filled = [[*term, *[len(kernels)] * (len(term) - 1)] for term in members]
        self._factors = np.array(
            [row + [len(kernels) + 1] * (longest - len(row)) for row in filled], dtype=int
        ).reshape(len(members), longest)
        self._fixed_sizes = np.array(
            [1.0 if k.shape else k.size(k.fixed_shape) for k in kernels], dtype=float
        )

    def _identified(self) -> list[int]:
        """List the scales, tau last, whose effect on c no earlier ones can mimic."""
        kernels = self.model.kernels
        live = [all(kernels[k].scale != 0 for k in term) for term in self.model.members]
        exponents = self.exponents[live]
        wanted = [k for k in range(len(kernels)) if k not in self.fixed]
        if self.model.unit == "estimate":
            wanted.append(len(kernels))
        elif all((k,) in self.model.members for k in wanted):
            return wanted
        found: list[int] = []
        for k in wanted:
            if len(exponents) and np.linalg.matrix_rank(exponents[:, [*found, k]]) > len(found):
                found.append(k)
        return found

    @property
    def n_params(self) -> int:
        """All that is estimated, the intercept and psi included."""
        profiled_psi = self.psi is None and self.model.psi is None
        return self.size + profiled_psi + isinstance(self.model.intercept, str)

    @cached_property
    def space(self) -> Space:
        top = float(np.arcsinh(CEILING / KNEE))
        lower, upper = np.full(self.size, -top), np.full(self.size, top)
        starts: dict[int, tuple[float, ...]] = {}
        if self.tau is not None:
            lower[self.tau], upper[self.tau] = 0, 30
        if self.psi is not None:
            lower[self.psi], upper[self.psi] = -40, 55
        for k, place in self.shapes.items():
            shape = self.model.kernels[k].shape
            assert shape is not None
            (lower[place], upper[place]), starts[place] = shape.bounds, shape.starts
        if self.model.errors is not None:
            errors = self.model.errors
            for place, bounds, start in zip(self.errors, errors.bounds, errors.start, strict=True):
                lower[place], upper[place] = bounds
                # A smooth can mimic serial correlation, so one error parameter gets two starts.
                starts[place] = (start, start + 1) if len(self.errors) == 1 else (start,)
        spans = {self.tau: (0.0, 9.0 + np.log(self.count)), self.psi: (0.0, 6.0)}
        return Space(
            lower=lower,
            upper=upper,
            scales=len(self.free),
            others={place: span for place, span in spans.items() if place is not None},
            structure=starts,
            mirrors=self._mirrors(),
            typical=float(np.arcsinh(np.sqrt(self.count) / KNEE)),
            reach=float(np.arcsinh(100 * self.count ** (1 if self.interacts else 0.5) / KNEE)),
            coupled=self.interacts,
            tolerance=float(np.clip(2e-17 * self.count**2, 1e-14, 1e-6)),
        )

    def _mirrors(self) -> Array:
        """Return the sign flips of the free scales that leave K, or -K, as it is."""
        count = len(self.free)
        live = [all(self.model.kernels[k].scale != 0 for k in term) for term in self.model.members]
        if count > 10:
            flips = np.array([[0] * count, [1] * count])
        else:
            flips = np.array(list(product((0, 1), repeat=count)), dtype=int).reshape(
                2**count, count
            )
        parities = flips @ self.exponents[live][:, self.free].T % 2
        return 1.0 - 2 * flips[(parities == parities[:, :1]).all(axis=1)]

    def shape_values(self, point: Array) -> Shapes:
        return tuple(
            float(kernel.shape.natural(point[self.shapes[k]]))
            if kernel.shape
            else kernel.fixed_shape
            for k, kernel in enumerate(self.model.kernels)
        )

    def kernel_sizes(self, points: Array) -> tuple[Array, Array]:
        """Return each kernel's size, (b, kernels), and the slope of its log in its shape."""
        sizes = np.repeat(self._fixed_sizes[None], len(points), axis=0)
        slopes = np.zeros_like(sizes)
        for k, place in self.shapes.items():
            kernel = self.model.kernels[k]

            def size(theta: Any, kernel: Any = kernel) -> Any:
                return kernel.size(kernel.shape.natural(theta))

            sizes[:, k], slopes[:, k] = with_slope(size, points[:, place])
        return sizes, slopes / sizes

    def term_sizes(self, points: Array) -> Array:
        """Return about the largest eigenvalue of each H_t, (b, terms)."""
        logs = np.log(self.kernel_sizes(points)[0] if self.shapes else self._fixed_sizes[None])
        return self.count * np.exp(logs @ self.exponents[:, :-1].T)

    def psi_at(self, points: Array) -> Array | float | None:
        """Return psi, or None where it has a closed form."""
        if self.psi is not None:
            return np.exp(points[:, self.psi]) / self.model.variance
        if self.model.psi is None or self.model.errors is None:
            return self.model.psi
        return self.model.psi / np.array([self.unit_weight(point) for point in points])

    def unit_weight(self, point: Array) -> float:
        """Return the psi of a row of weight 1, over the psi of errors whitened with det R = 1."""
        errors = self.model.errors
        return 1.0 if errors is None else np.exp(-2 * errors.log_scale(point[self.errors]))

    def factors(self, points: Array) -> tuple[Array, Array]:
        """Return the kappas, tau and a final 1, (b, kernels + 2), and their Jacobian."""
        kernels, psi = self.model.kernels, self.psi_at(points)
        sizes, size_slopes = self.kernel_sizes(points)
        values = np.ones((len(points), len(kernels) + 2))
        jacobian = np.zeros((*values.shape, self.size))
        u, per_size = points[:, : len(self.free)], KNEE / (self.count * sizes[:, self.free])
        values[:, self.free] = np.sinh(u) * per_size
        jacobian[:, self.free, range(len(self.free))] = np.cosh(u) * per_size
        if self.pinned:
            values[:, self.pinned] = 1 / sizes[:, self.pinned]
        for k, place in self.shapes.items():
            if k not in self.fixed:
                jacobian[:, k, place] = -values[:, k] * size_slopes[:, k]
        for k in self.fixed:
            values[:, k] = (kernels[k].scale or 0.0) * (1.0 if psi is None else psi)
        if self.tau is not None:
            values[:, -2] = TAU_KNEE * np.sinh(points[:, self.tau])
            jacobian[:, -2, self.tau] = TAU_KNEE * np.cosh(points[:, self.tau])
        elif self.unit is not None and psi is not None:
            values[:, -2] = 1 / (psi * self.unit**2)
        if self.psi is not None:
            jacobian[:, self.fixed, self.psi] = values[:, self.fixed]
            if self.unit is not None:
                jacobian[:, -2, self.psi] = -values[:, -2]
        return values, jacobian

    def products(self, factors: Array) -> Array:
        """Return c from `factors`."""
        return factors[..., self._factors].prod(axis=-1)

    def coefficients(self, points: Array) -> tuple[Array, Array]:
        """Return c, (b, terms), and its Jacobian, (b, terms, coordinates)."""
        values, slopes = self.factors(points)
        first, *later = self._factors.T
        c, jacobian = values[:, first], slopes[:, first]
        for column in later:
            jacobian = jacobian * values[:, column, None] + c[..., None] * slopes[:, column]
            c = c * values[:, column]
        return c, jacobian

    def add_shape_slopes(self, gradient: Array, points: Array, c: Array, probed: Array) -> None:
        """Add to `gradient` the slopes in the shapes, given those in the probes' coefficients."""
        for m, (t, k) in enumerate(self.model.problem().probes):
            shape, place = self.model.kernels[k].shape, self.shapes[k]
            assert shape is not None
            rate = with_slope(shape.natural, points[:, place])[1]
            gradient[:, place] += c[:, t] * probed[:, m] * rate

    def metric(self, c: Array, jacobian: Array, edf: Array, sizes: Array) -> Array:
        """Return about the Fisher information, taking the terms to be orthogonal."""
        weights = (1 + 1.5 * edf) / (c**2 + sizes**-2.0)
        metric = (jacobian * weights[..., None]).swapaxes(1, 2) @ jacobian
        diagonal = metric.reshape(len(metric), -1)[:, :: self.size + 1]
        diagonal += 1e-3
        if self.psi is not None:
            diagonal[:, self.psi] += self.count / 2
        for place in self.shapes.values():
            diagonal[:, place] += 1 + edf.sum(axis=1) / 2
        for place in self.errors:
            diagonal[:, place] += self.count / len(self.errors) / 2
        return metric

    def with_factors(self, point: Array, factors: Array) -> Array:
        """Return `point` with its free scales set and tau to give `factors`."""
        moved, sizes = point.copy(), self.kernel_sizes(point[None])[0][0]
        eigenvalues = factors[self.free] * self.count * sizes[self.free]
        moved[: len(self.free)] = np.arcsinh(eigenvalues / KNEE)
        if self.tau is not None:
            moved[self.tau] = np.arcsinh(factors[-2] / TAU_KNEE)
        return moved

    def lambdas(self, point: Array, psi: float) -> Array:
        """Return each kernel's lambda, with those that are not identified set to 1."""
        lam = self.factors(point[None])[0][0, :-2] / psi
        if self.pinned and self.free:
            free, pinned = self.exponents[:, self.free], self.exponents[:, self.pinned]
            lam[self.free] *= np.exp(np.linalg.lstsq(free, pinned)[0] @ np.log(lam[self.pinned]))
        lam[self.pinned] = 1
        return lam

    def interaction_unit(self, point: Array, psi: float) -> float:
        tau = self.factors(point[None])[0][0, -2]
        return float(1 / np.sqrt(psi * tau)) if tau else np.inf
