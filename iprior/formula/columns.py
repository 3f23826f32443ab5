"""Columns of any dtype, read once as numbers, logical values or labels."""

from dataclasses import dataclass, replace
from decimal import Decimal
from math import prod
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from iprior.arrays import Array, Categorical
from iprior.errors import DataError

Kind = Literal["numbers", "dates", "durations", "logical values", "text", "categories"]

_DAY = pd.Timedelta(days=1)
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are arbitrary where `missing`, which is None if no value is.

    Integers stay integers, so that long identifiers stay apart. Times are in days.
    """

    kind: Kind
    values: Array | Categorical
    missing: Array | None

    def on(self, rows: Array | None) -> Array | Categorical:
        return self.values if rows is None else select(self.values, rows)


def select(values: Any, rows: Any) -> Any:
    if isinstance(values, Categorical):
        return Categorical(values.codes[rows], values.levels)
    return values[rows]


def read_column(name: str, raw: Any) -> Column:
    """Read a NumPy or pandas array."""
    dtype = raw.dtype
    if raw.ndim == 2:
        return _matrix(name, raw)
    if isinstance(raw, np.ndarray) and dtype.kind == "f":
        return _floats("numbers", raw.astype(float, copy=False))
    if isinstance(raw, np.ndarray) and dtype.kind in "iub":
        return Column("logical values" if dtype.kind == "b" else "numbers", raw, None)
    if isinstance(dtype, pd.CategoricalDtype):
        labels = Categorical(raw.codes, tuple(raw.categories.tolist()))
        return Column("categories", labels, _any(raw.codes < 0))
    if isinstance(dtype, pd.StringDtype):
        return _text(raw)
    if isinstance(dtype, pd.PeriodDtype):
        return _dates(raw.to_timestamp())
    if isinstance(dtype, pd.SparseDtype):
        return read_column(name, np.asarray(raw))
    if dtype.kind in "iub":
        values = raw.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return replace(read_column(name, values), missing=_any(np.asarray(raw.isna())))
    if dtype.kind == "f":
        return _floats("numbers", raw.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "Mm" and not isinstance(dtype, pd.ArrowDtype):
        return _dates(raw) if dtype.kind == "M" else _durations(raw)
    return _objects(name, np.asarray(raw, dtype=object))


def _any(missing: Array) -> Array | None:
    return missing if np.count_nonzero(missing) else None


def _floats(kind: Kind, values: Array) -> Column:
    missing: Any = np.isnan(values)
    return Column(kind, values, _any(missing if values.ndim == 1 else missing.any(axis=1)))


def _dates(raw: Any) -> Column:
    return _floats("dates", np.asarray((pd.to_datetime(raw, utc=True) - _EPOCH) / _DAY))


def _durations(raw: Any) -> Column:
    return _floats("durations", np.asarray(pd.to_timedelta(raw) / _DAY))


def _matrix(name: str, raw: Array) -> Column:
    if raw.shape[1] == 1:
        return read_column(name, raw[:, 0])
    if raw.dtype.kind not in "fiub":
        cells = read_column(name, raw.ravel())
        if cells.kind != "numbers" or isinstance(cells.values, Categorical):
            raise DataError(f"{name!r} is a 2-D array of {cells.kind}. It must hold numbers.")
        raw = cells.values.reshape(raw.shape)
    return _floats("numbers", raw.astype(float, copy=False))


def _objects(name: str, raw: Array) -> Column:
    if infer_dtype(raw, skipna=True) == "string":
        return _text(raw)
    missing = pd.isna(raw)
    present = raw[~missing]
    found, blanked = infer_dtype(present), raw.copy()
    blanked[missing] = None
    if found == "string":
        return _text(raw)
    if found == "boolean":
        return Column("logical values", blanked.astype(bool), _any(missing))
    if found in ("date", "datetime", "datetime64"):
        return _dates(blanked)
    if found in ("timedelta", "timedelta64"):
        return _durations(blanked)
    if found == "integer" and not missing.any() and max(map(abs, present)) < 2**63:
        return Column("numbers", raw.astype(np.int64), None)
    types = set(map(type, present))
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        return _floats("numbers", blanked.astype(float))
    if any(issubclass(kind, str) for kind in types):
        blanked[~missing] = list(map(str, present))
        return _text(blanked)
    if types <= {list, np.ndarray} and len(shapes := set(map(np.shape, present))) == 1:
        rows = np.full((len(raw), prod(shapes.pop())), None)
        rows[~missing] = np.stack(list(present)).reshape(len(present), -1)
        return _matrix(name, rows)
    raise DataError(
        f"{name!r} holds values such as {present[0]!r}. Convert it to numbers, labels or dates."
    )


def _text(raw: Any) -> Column:
    """Sort labels as R does in English: a, B, c. A blank is missing."""
    codes, found = pd.factorize(raw)
    labels = list(map(str, found.tolist()))
    order = sorted(
        (k for k, label in enumerate(labels) if label.strip()),
        key=lambda k: (labels[k].casefold(), labels[k].swapcase()),
    )
    values = reordered(Categorical(codes, tuple(labels)), order)
    return Column("text", values, _any(values.codes < 0))


def reordered(labels: Categorical, order: Any) -> Categorical:
    """Keep the levels at the positions `order`; the others, and code -1, become -1."""
    new_codes = np.full(len(labels.levels) + 1, -1)
    new_codes[order] = np.arange(len(order))
    return Categorical(new_codes[labels.codes], tuple(labels.levels[k] for k in order))


def as_labels(values: Any) -> Categorical:
    """Make a level of each distinct value."""
    if isinstance(values, Categorical):
        return values
    if np.ndim(values) != 1:
        raise DataError("a factor needs one column.")
    codes, found = pd.factorize(values, sort=True)
    if values.dtype.kind == "f":
        if (codes < 0).any() or np.isinf(found).any():
            raise DataError("a factor's values must be finite.")
        return Categorical(codes, tuple(int(v) if v.is_integer() else v for v in found.tolist()))
    return Categorical(codes, tuple(found.tolist()))


def read_as(kind: Kind, name: str, raw: Any) -> Column:
    """Read a column of new data as the `kind` that it had in the fit."""
    if kind == "categories" and raw.ndim == 1 and all(map(is_hashable, raw[:1])):
        return read_column(name, pd.Categorical(raw))
    if isinstance(raw, pd.Categorical):
        raw = np.asarray(raw, dtype=object)
    column = read_column(name, raw)
    if column.kind == kind:
        return column
    present = column.values if column.missing is None else select(column.values, ~column.missing)
    cells = np.array(present.levels) if isinstance(present, Categorical) else present
    if not len(cells):
        return column
    if isinstance(column.values, np.ndarray):
        if (kind, column.kind) == ("numbers", "logical values"):
            return replace(column, kind=kind, values=column.values.astype(float))
        if (kind, column.kind) == ("logical values", "numbers") and np.isin(cells, (0, 1)).all():
            return replace(column, kind=kind, values=column.values == 1)
    raise DataError(
        f"{name!r} held {kind} in the fit, but the new data give {column.kind}, such as "
        f"{cells[0].tolist()!r}. Convert it to {kind}."
    )
