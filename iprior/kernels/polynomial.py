"""The polynomial kernel."""

from collections import Counter
from functools import cached_property, partial
from itertools import combinations_with_replacement
from math import comb, factorial, prod
from typing import Any

import numpy as np

from iprior.arrays import Array, Numeric
from iprior.kernels.base import Shape
from iprior.kernels.blocks import Block, Rows, chunks
from iprior.kernels.smooth import Smooth, scaled

MOST_MONOMIALS = 1500


class Polynomial(Smooth):
    """h(x, x') = (<x - mean, x' - mean> + offset) ** degree."""

    def __init__(
        self,
        label: str,
        variable: Numeric,
        *,
        degree: int = 2,
        offset: float | str = "estimate",
        center: bool = True,
        standardize: bool = False,
    ) -> None:
        super().__init__(label, variable, center=center, standardize=standardize, shift=True)
        self.degree = int(degree)
        if not isinstance(offset, str):
            self.fixed_shape = float(offset)
        elif self.degree == 1:
            self.fixed_shape = 0.0  # it would only add a constant
        else:
            unit = self.mean_square / 100
            self.shape = Shape(
                "offset",
                partial(scaled, np.expm1, unit, 1.0),
                partial(scaled, np.log1p, 1.0, 1 / unit),
                (0.0, 18.0),
                (0.0, 3.0, 5.0, 7.0, 10.0),
            )

    def _coefficients(self, offset: Any, slope: bool = False) -> list[Any]:
        """Return the coefficient of each power of <x, x'>; centring cancels the constant."""
        d = self.degree
        if slope:
            found = [comb(d, k) * (d - k) * offset ** max(d - k - 1, 0) for k in range(d + 1)]
        else:
            found = [comb(d, k) * offset ** (d - k) for k in range(d + 1)]
        return [0.0 if self.center else found[0], *found[1:]]

    def raw(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        return np.polyval(self._coefficients(shape, slope)[::-1], a @ b.swapaxes(-1, -2))

    def size(self, shape: Any) -> Any:
        return sum(c * self.mean_square**k for k, c in enumerate(self._coefficients(shape)))

    def describe(self) -> tuple[str, dict[str, float]]:
        offset = {} if self.shape else {"offset": self.fixed_shape}
        return "polynomial", {"degree": self.degree, **offset}


class Monomials(Polynomial):
    """The polynomial kernel where its monomials are few enough to be its columns."""

    tabulated = False

    @staticmethod
    def suit(variable: Numeric, degree: int) -> bool:
        count, columns = variable.values.shape
        return comb(columns + degree, degree) <= min(count, MOST_MONOMIALS)

    @cached_property
    def _powers(self) -> list[tuple[int, ...]]:
        columns = range(self.values.shape[1])
        orders = range(int(self.center), self.degree + 1)
        return [power for k in orders for power in combinations_with_replacement(columns, k)]

    def _monomials(self, x: Array) -> Array:
        return np.stack([x[..., power].prod(axis=-1) for power in self._powers], axis=-1)

    @cached_property
    def _average(self) -> Array | float:
        if not self.center:
            return 0.0
        pieces = chunks(len(self.values), self.width)
        return sum(self._monomials(self.values[i]).sum(axis=0) for i in pieces) / len(self.values)

    def _features(self, x: Array) -> Array:
        return self._monomials(x) - self._average

    @property
    def width(self) -> int:
        return len(self._powers)

    @property
    def codes(self) -> None:
        return None

    def columns(self, rows: Rows) -> Block:
        return Block(self._features(self.values[rows]))

    def core(self, shape: float, slope: bool = False) -> Array:
        by_order = self._coefficients(shape, slope)
        return np.array(
            [
                by_order[len(p)] * (factorial(len(p)) // prod(map(factorial, Counter(p).values())))
                for p in self._powers
            ],
            dtype=float,
        )

    def loadings(self, x: Array, shape: float) -> Block:
        return Block(self._features(x) * self.core(shape))

    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        return (self._features(a) * self.core(shape, slope)) @ self._features(b).swapaxes(-1, -2)
