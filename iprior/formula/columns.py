"""Columns of any dtype, read once as numbers, logical values or labels."""

from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from iprior.arrays import Array, Categorical
from iprior.errors import DataError

Kind = Literal["numbers", "dates", "durations", "logical values", "text", "categories"]
LABELS = ("text", "categories")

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
    missing = np.isnan(values)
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
    found = infer_dtype(present)
    if found == "string":
        return _text(raw)
    if found == "boolean":
        return Column("logical values", np.where(missing, False, raw).astype(bool), _any(missing))
    if found in ("date", "datetime", "datetime64"):
        return _dates(np.where(missing, None, raw))
    if found in ("timedelta", "timedelta64"):
        return _durations(np.where(missing, None, raw))
    if found == "integer" and not missing.any() and max(map(abs, present)) < 2**63:
        return Column("numbers", raw.astype(np.int64), None)
    types = set(map(type, present))
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        return _floats("numbers", np.where(missing, np.nan, raw).astype(float))
    if any(issubclass(kind, str) for kind in types):
        return _text(np.where(missing, None, raw.astype(str)))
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


def conform(name: str, column: Column, kind: Kind) -> Column:
    """Read a column of new data as the `kind` that it had in the fit."""
    values = column.values
    blank = len(values.codes if isinstance(values, Categorical) else values) == 0 or (
        column.missing is not None and column.missing.all()
    )
    if blank or column.kind == kind or (column.kind in LABELS and kind in LABELS):
        return column
    present = values if column.missing is None else select(values, ~column.missing)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if kind == "categories" and column.kind in ("numbers", "logical values"):
            filled = (
                values if column.missing is None else np.where(column.missing, present[0], values)
            )
            return replace(column, kind=kind, values=as_labels(filled))
        if kind == "numbers" and column.kind == "logical values":
            return replace(column, kind=kind, values=values.astype(float))
        if kind == "logical values" and np.isin(present, (0, 1)).all():
            return replace(column, kind=kind, values=values == 1)
    elif isinstance(values, Categorical) and column.kind == "categories" and kind not in LABELS:
        cells = np.array([*values.levels, None], dtype=object)[values.codes]
        return conform(name, read_column(name, cells), kind)
    example = (
        present.levels[present.codes[0]]
        if isinstance(present, Categorical)
        else present[0].tolist()
    )
    raise DataError(
        f"{name!r} held {kind} in the fit, but the new data give {column.kind}, such as "
        f"{example!r}. Convert it to {kind}."
    )
