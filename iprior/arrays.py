"""Array types, and the two kinds of column that every layer understands."""

from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
ArrayT = TypeVar("ArrayT", bound=Array)


def frozen(values: ArrayT) -> ArrayT:
    """Return a read-only view of `values`."""
    view = values.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Numeric:
    """Finite float64 `values`, shape (n, p), with a name for each column."""

    values: Array
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Categorical:
    """Integer `codes`, shape (n,), into `levels`. In new rows, -1 is an unseen level."""

    codes: Array
    levels: tuple[Any, ...]
