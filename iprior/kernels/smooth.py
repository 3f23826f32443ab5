"""Kernels given by a formula for each pair of inputs: fBm and the squared exponential."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from math import log
from typing import Any

import numpy as np

from iprior.arrays import Array, Numeric
from iprior.kernels.base import NumericKernel, Shape
from iprior.kernels.blocks import Block, Distinct, Rows, chunks, one_hot

HURST_RANGE = (0.2, 0.99)  # rougher than this, fits to pure noise interpolate it


def distances(a: Array, b: Array) -> Array:
    """Return Euclidean distances between stacks of points, (..., i, p) and (..., j, p)."""
    if a.shape[-1] == 1:
        gaps = a - b.swapaxes(-1, -2)
        return np.abs(gaps, out=gaps)
    if a.ndim == 2:
        from scipy.spatial.distance import cdist

        return cdist(a, b)
    return np.linalg.norm(a[..., :, None, :] - b[..., None, :, :], axis=-1)


def centre(matrix: Array, shares: Array) -> Array:
    """Centre a symmetric kernel matrix, in place, on points that have these `shares`."""
    means = matrix @ shares
    means -= means @ shares / 2
    matrix -= means
    matrix -= means[:, None]
    return matrix


class Smooth(NumericKernel):
    """A kernel given by a formula for each pair. Its columns indicate the distinct inputs."""

    smooth = True
    tabulated = True  # its columns are indicators, so a low rank can stand in for them

    @property
    def brownian(self) -> bool:
        """Whether its curves are linear between the distinct inputs, and flat outside them."""
        return False

    @abstractmethod
    def raw(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        """Return the kernel before centring, less any part that centring would cancel."""

    @cached_property
    def distinct(self) -> Distinct:
        return Distinct.of_rows(self.values.T)

    @cached_property
    def nodes(self) -> Array:
        return self.values[self.distinct.first]

    @cached_property
    def shares(self) -> Array:
        return self.distinct.sizes / len(self.values)

    @cached_property
    def neighbours(self) -> Array:
        """An order of the nodes in which each run is a compact region."""
        if self.values.shape[1] == 1:
            return np.arange(self.distinct.count)
        from scipy.spatial import KDTree

        return KDTree(self.nodes, leafsize=1).indices

    @cached_property
    def box(self) -> tuple[Array, Array]:
        return self.values.min(axis=0), self.values.max(axis=0)

    def outside(self, x: Array) -> Array:
        """Say which inputs lie outside the range of the training rows."""
        return np.logical_or.reduce((x < self.box[0]) | (x > self.box[1]), axis=1)

    @cached_property
    def spread(self) -> float:
        """The root mean square distance from the mean (from zero, for an uncentred fBm)."""
        return float(np.sqrt(self.mean_square))

    @property
    def width(self) -> int:
        return self.distinct.count

    @property
    def codes(self) -> Array | None:
        return self.distinct.codes

    def columns(self, rows: Rows) -> Block:
        return Block(one_hot(self.distinct.codes[rows], self.width))

    def core(self, shape: float, slope: bool = False) -> Array:
        matrix = self.raw(self.nodes, self.nodes, shape, slope)
        return centre(matrix, self.shares) if self.center else matrix

    def _means(self, x: Array, shape: float, slope: bool) -> Array:
        """Return the mean of `raw` over the training rows, at each input."""
        found = Distinct.of_rows(x.T)
        points = x[found.first]
        pieces = chunks(len(points), self.width)
        means = [self.raw(points[i], self.nodes, shape, slope) @ self.shares for i in pieces]
        return np.concatenate(means)[found.codes]

    _node_means: tuple[float, Array] | None = None

    def loadings(self, x: Array, shape: float) -> Block:
        found = Distinct.of_rows(x.T)
        matrix = self.raw(x[found.first], self.nodes, shape)
        if self.center:
            if self._node_means is None or self._node_means[0] != shape:
                self._node_means = (shape, self._means(self.nodes, shape, False))
            matrix -= self._node_means[1]
            matrix -= (matrix @ self.shares)[:, None]
        return Block(one_hot(found.codes, found.count), matrix)

    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        def means(x: Array) -> Array:
            return self._means(x, shape, slope)

        return self.centred(a, b, shape, slope, means, self.nodes, self.shares)

    def centred(
        self,
        a: Array,
        b: Array,
        shape: float,
        slope: bool,
        means: Callable[[Array], Array],
        nodes: Array,
        shares: Array,
    ) -> Array:
        """Return `raw`, centred by the function `means`, which has `nodes` with `shares`."""
        matrix = self.raw(a, b, shape, slope)
        if self.center:
            matrix -= means(a.reshape(-1, a.shape[-1])).reshape(*a.shape[:-1], 1)
            matrix -= means(b.reshape(-1, b.shape[-1])).reshape(*b.shape[:-2], 1, -1)
            matrix += means(nodes) @ shares
        return matrix


def _logistic(theta: Any) -> Any:
    return 1 / (1 + np.exp(-theta))


def _logit(p: float) -> float:
    return log(p / (1 - p))


def scaled(function: Callable[[Any], Any], outer: float, inner: float, x: Any) -> Any:
    return outer * function(x * inner)


class FractionalBrownian(Smooth):
    """h(x, x') = (|x|^p + |x'|^p - |x - x'|^p) / 2, with p = 2 hurst."""

    def __init__(
        self,
        label: str,
        variable: Numeric,
        *,
        hurst: float | str = 0.5,
        center: bool = True,
        standardize: bool = False,
    ) -> None:
        super().__init__(label, variable, center=center, standardize=standardize, shift=center)
        if isinstance(hurst, str):
            low, high = HURST_RANGE
            starts = tuple(map(_logit, (0.25, 0.5, 0.7, 0.85, 0.97)))
            self.shape = Shape("hurst", _logistic, _logit, (_logit(low), _logit(high)), starts)
        else:
            self.fixed_shape = float(hurst)

    @property
    def brownian(self) -> bool:
        return self.fixed_shape == 0.5 and self.center and self.values.shape[1] == 1

    def raw(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        def power(distance: Array) -> Array:
            value = distance if shape == 0.5 else distance ** (2 * shape)
            return 2 * value * np.log(np.where(distance > 0, distance, 1)) if slope else value

        matrix = power(distances(a, b))
        if not self.center:
            matrix -= power(np.linalg.norm(a, axis=-1))[..., :, None]
            matrix -= power(np.linalg.norm(b, axis=-1))[..., None, :]
        matrix *= -0.5
        return matrix

    def size(self, shape: Any) -> Any:
        return self.spread ** (2 * shape) / 2

    def describe(self) -> tuple[str, dict[str, float]]:
        return "fBm", {} if self.shape else {"hurst": self.fixed_shape}


class SquaredExponential(Smooth):
    """h(x, x') = exp(-|x - x'|^2 / (2 lengthscale^2))."""

    def __init__(
        self,
        label: str,
        variable: Numeric,
        *,
        lengthscale: float | str = "estimate",
        center: bool = True,
        standardize: bool = False,
    ) -> None:
        super().__init__(label, variable, center=center, standardize=standardize, shift=True)
        if isinstance(lengthscale, str):
            extent = float(np.linalg.norm(self.box[1] - self.box[0]))
            shortest = -log(len(self.values))
            self.shape = Shape(
                "lengthscale",
                partial(scaled, np.exp, extent, 1.0),
                partial(scaled, np.log, 1.0, 1 / extent),
                (shortest, log(10)),
                tuple(np.linspace(max(shortest + 0.5, -5.5), 0.5, 8)),
            )
        else:
            self.fixed_shape = float(lengthscale)

    def raw(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        exponent = distances(a, b)
        exponent *= exponent
        exponent *= -0.5 / shape**2
        np.maximum(exponent, -200, out=exponent)  # subnormal numbers are slow to multiply
        if slope:
            return np.exp(exponent) * exponent * (-2 / shape)
        return np.expm1(exponent) if self.center else np.exp(exponent)

    def size(self, shape: Any) -> Any:
        ratio = shape / self.spread
        return (ratio + 1 / len(self.values)) / (1 + ratio) ** (3 if self.center else 1)

    def describe(self) -> tuple[str, dict[str, float]]:
        return "squared exponential", {} if self.shape else {"lengthscale": self.fixed_shape}
