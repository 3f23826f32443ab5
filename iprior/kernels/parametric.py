"""The linear and Pearson kernels, whose features are explicit."""

from functools import cached_property
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical, Numeric
from iprior.kernels.base import Kernel, NumericKernel
from iprior.kernels.blocks import Block, Rows, one_hot


class Linear(NumericKernel):
    """h(x, x') = <x, x'>."""

    def __init__(
        self, label: str, variable: Numeric, *, center: bool = True, standardize: bool = False
    ) -> None:
        super().__init__(label, variable, center=center, standardize=standardize, shift=center)
        if center:
            # The mean of a timestamp is rounded at 1e-7, which would leave the column off centre.
            self._drift = self.values.mean(axis=0)
            self.values -= self._drift

    _drift: Array | float = 0.0

    def prepare(self, variable: Numeric | Categorical) -> Array:
        return super().prepare(variable) - self._drift

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def columns(self, rows: Rows) -> Block:
        return Block(self.values[rows])

    def core(self, shape: float, slope: bool = False) -> Array:
        return np.ones(self.width)

    def loadings(self, x: Array, shape: float) -> Block:
        return Block(x)

    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        return a @ b.swapaxes(-1, -2)

    def size(self, shape: Any) -> Any:
        return self.mean_square

    def describe(self) -> tuple[str, dict[str, float]]:
        return "linear", {"columns": self.width} if self.width > 1 else {}


class Pearson(Kernel):
    """h(x, x') = [x == x'] / p(x) - 1. It is zero at an unseen level: the groups' average."""

    def __init__(self, label: str, variable: Categorical) -> None:
        self.label, self.levels = label, variable.levels
        self.values = self.prepare(variable)
        self.sizes = np.bincount(variable.codes, minlength=len(self.levels))
        self.shares = self.sizes / len(self.values)

    def prepare(self, variable: Numeric | Categorical) -> Array:
        assert isinstance(variable, Categorical)
        return variable.codes[:, None]

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def row_entries(self) -> int:
        return 1

    @property
    def codes(self) -> Array:
        return self.values[:, 0]

    def columns(self, rows: Rows) -> Block:
        return Block(one_hot(self.codes[rows], self.width))

    @cached_property
    def _core(self) -> Array:
        return np.diag(1 / self.shares) - 1

    def core(self, shape: float, slope: bool = False) -> Array:
        return self._core

    def loadings(self, x: Array, shape: float) -> Block:
        return Block(one_hot(x[:, 0], self.width), self._core)

    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        return ((a == b.swapaxes(-1, -2)) / self.shares[a] - 1) * (a >= 0)

    def size(self, shape: Any) -> Any:
        return 1.0

    def describe(self) -> tuple[str, dict[str, float]]:
        return "Pearson", {"levels": self.width}
