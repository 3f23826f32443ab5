"""What every kernel offers to the solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical, Numeric
from iprior.kernels.blocks import Block, Rows


@dataclass(frozen=True)
class Shape:
    """A shape parameter to estimate, and the coordinate in which the search moves it.

    `natural` maps the coordinate to the parameter. It is analytic, for complex-step derivatives.
    """

    name: str
    natural: Callable[[Any], Any]
    coordinate: Callable[[float], float]
    bounds: tuple[float, float]
    starts: tuple[float, ...]


class Expansion(ABC):
    """A kernel's matrix on the training rows, written as `columns @ core @ columns.T`.

    The columns do not depend on the shape parameter, so a solver reduces the rows once. Every
    method takes the shape's value; with `slope` it returns the derivative in that value.

    Attributes
    ----------
    values : (n, p) array
        The training inputs, prepared.
    width : int
        The number of columns.
    """

    values: Array
    approximate = False

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def row_entries(self) -> int:
        """The numbers that one row of `loadings` takes in memory."""
        return self.width

    @property
    def codes(self) -> Array | None:
        """Each training row's column, where the columns are indicators."""
        return None

    @abstractmethod
    def columns(self, rows: Rows) -> Block: ...

    @abstractmethod
    def core(self, shape: float, slope: bool = False) -> Array:
        """Return the core: (width, width), or its diagonal if it has nothing else."""

    @abstractmethod
    def loadings(self, x: Array, shape: float) -> Block:
        """Return L, (m, width), such that h(x, training rows) is `L @ columns.T`."""

    @abstractmethod
    def between(self, a: Array, b: Array, shape: float, slope: bool = False) -> Array:
        """Return h between stacks of inputs, (..., i, p) and (..., j, p), as (..., i, j)."""


class Kernel(Expansion):
    """A kernel learned on the training rows, in its exact expansion.

    Attributes
    ----------
    scale : float or None
        Its lambda, when the user fixed it.
    shape : Shape or None
        The shape parameter, when it is estimated.
    fixed_shape : float
        The shape parameter otherwise; NaN for a kernel without one.
    smooth : bool
        Whether it draws curves, and so can extrapolate.
    """

    label: str
    scale: float | None = None
    shape: Shape | None = None
    fixed_shape = np.nan
    smooth = False

    @abstractmethod
    def prepare(self, variable: Numeric | Categorical) -> Array:
        """Return new inputs in the form of `values`."""

    @abstractmethod
    def size(self, shape: Any) -> Any:
        """Return about the largest eigenvalue over n, analytic in `shape`."""

    @abstractmethod
    def describe(self) -> tuple[str, dict[str, float]]:
        """Return the kernel's name and its fixed settings."""


class NumericKernel(Kernel):
    """A kernel on number columns, which it shifts and, on request, standardises."""

    def __init__(
        self, label: str, variable: Numeric, *, center: bool, standardize: bool, shift: bool
    ) -> None:
        x = variable.values
        self.label, self.names, self.center = label, variable.names, center
        mean = x.mean(axis=0)
        self.origin = mean if shift else np.zeros_like(mean)
        self.units = np.ones_like(mean)
        if standardize:
            varies = np.ptp(x, axis=0) > 0
            self.units = np.where(varies, x.std(axis=0, ddof=1), 1.0)
        self.values = self.prepare(variable)
        self.mean_square = float(np.einsum("ij,ij->", self.values, self.values)) / len(x)

    def prepare(self, variable: Numeric | Categorical) -> Array:
        assert isinstance(variable, Numeric)
        shifted = variable.values - self.origin
        shifted /= self.units
        return shifted
