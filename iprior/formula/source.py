"""A private copy of the caller's data."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID, uuid4

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from iprior.arrays import Array, frozen
from iprior.errors import DataError, suggest

# From this many columns, one copy of all the floats is cheaper than a Series for each.
_WIDE = 30


@dataclass(frozen=True, eq=False)
class Unusable:
    """Stands for a column that cannot be read, which is an error only if a formula uses it."""

    reason: str


@dataclass(frozen=True, eq=False)
class Source:
    """Named columns, and the rows of them that are in use.

    `columns` and `labels` always cover the original rows; `subset` holds the positions in use, or
    None for all. Sources cut from one snapshot share their `origin`.

    Examples
    --------
    >>> source = Source.of({"x": np.array([1.0, 2.0, 3.0])}).take([2, 0])
    >>> source.column("x")
    array([3., 1.])
    """

    columns: Mapping[str, Any]
    labels: pd.Index
    origin: UUID
    subset: Array | None = None

    @classmethod
    def of(cls, data: Any) -> "Source":
        """Copy a pandas, polars or Arrow table, or a dict of arrays. A Source is kept as it is."""
        if isinstance(data, Source):
            return data
        if isinstance(data, pd.DataFrame):
            items, labels = _pandas_items(data), data.index
        elif isinstance(data, Mapping):
            items, labels = _dict_items(data)
        else:
            items, labels = _table_items(data)
        columns: dict[str, Any] = {}
        for key, values in items:
            name = str(key)
            columns[name] = (
                Unusable("stands twice in the data. Rename one of the two.")
                if name in columns
                else values
            )
        return cls(columns, labels.copy(deep=True), uuid4())

    def take(self, positions: Any) -> Self:
        """Limit the data to the rows at `positions`, which count in the original data."""
        return replace(self, subset=frozen(np.array(positions, dtype=np.intp)))

    def whole(self) -> Self:
        """Undo `take`."""
        return replace(self, subset=None)

    def only(self, names: Collection[str]) -> Self:
        """Forget all columns but `names`."""
        return replace(self, columns={k: v for k, v in self.columns.items() if k in names})

    def __len__(self) -> int:
        return len(self.labels if self.subset is None else self.subset)

    @property
    def positions(self) -> Array:
        return np.arange(len(self.labels)) if self.subset is None else self.subset

    @property
    def index(self) -> pd.Index:
        return self.in_use(self.labels)

    def in_use(self, values: Any) -> Any:
        """Cut values for the original rows down to the rows in use."""
        return values if self.subset is None else values[self.subset]

    def column(self, name: str) -> Any:
        if name not in self.columns:
            raise DataError(f"The data have no column {name!r}.{self.advice(name)}")
        values = self.columns[name]
        if isinstance(values, Unusable):
            raise DataError(f"Column {name!r} {values.reason}")
        return self.in_use(values)

    def advice(self, name: str) -> str:
        """Say what to write in place of a `name` that is not a column."""
        if name in self.labels.names:
            return " It is in the index: call reset_index() first."
        for column in self.columns:
            if name != column.strip() and name in map(str.strip, re.split(r"[;,|\t]", column)):
                return f" They have {column!r}: read the file with the right sep=."
        shown = ", ".join(map(repr, list(self.columns)[:8]))
        more = ", ..." if len(self.columns) > 8 else ""
        return suggest(name, self.columns) or f" The columns are: {shown or 'none'}{more}."

    def aligned(self, what: str, values: Any) -> Any:
        """Copy `values` that were given beside the data, one for each original row."""
        copy = snapshot(values)
        if isinstance(copy, Unusable):
            raise DataError(f"{what} {copy.reason}")
        if len(copy) != len(self.labels):
            raise DataError(
                f"{what} has {len(copy):,} values, but the data have {len(self.labels):,} rows. "
                "Give one for each row, the incomplete ones included."
            )
        if isinstance(values, pd.Series | pd.DataFrame):
            _check_order(what, values.index, self.labels)
        return copy


def snapshot(values: Any) -> Any:
    """Copy one column into a NumPy or pandas array, whose first axis runs over the rows."""
    if isinstance(values, pd.Series | pd.Index):
        if isinstance(values.dtype, np.dtype):
            return frozen(np.array(values.values))
        return values.array.copy()
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values.copy()
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, list | tuple):
        # As objects, so that NumPy cannot turn a NaN among labels into the text "nan".
        return _checked(np.array(values, dtype=object))
    if not isinstance(values, np.ndarray):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_narwhals(series)
    return _checked(np.array(values))


def _checked(array: Array) -> Array | Unusable:
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        return Unusable(f"has shape {array.shape}. Give an array with a value or row for each row.")
    return frozen(array)


def _from_narwhals(series: Any) -> Any:
    if series.dtype == nw.Enum:
        return pd.Categorical(series.to_list(), series.dtype.categories)
    if series.dtype == nw.Categorical:
        return pd.Categorical(series.to_list())
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return frozen(np.array(series.to_numpy()))
    if series.dtype == nw.Datetime or series.dtype == nw.Duration:
        return frozen(np.array(series.to_numpy()))
    return snapshot(series.to_list())


def _pandas_items(data: pd.DataFrame) -> list[tuple[Any, Any]]:
    if data.shape[1] < _WIDE:
        return [(name, snapshot(column)) for name, column in data.items()]
    is_float = data.dtypes.to_numpy() == np.dtype(float)
    floats = iter(frozen(np.array(data.loc[:, is_float].to_numpy(), order="F")).T)
    others = (snapshot(column) for _, column in data.loc[:, ~is_float].items())
    names = zip(data.columns.tolist(), is_float.tolist(), strict=True)
    return [(name, next(floats if in_block else others)) for name, in_block in names]


def _table_items(data: Any) -> tuple[list[tuple[Any, Any]], pd.Index]:
    table = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise DataError(
            f"The data are a {type(data).__name__}. Give a pandas, polars or Arrow table, or a "
            "dict of arrays such as {'x': [1, 2]}."
        )
    return [(s.name, _from_narwhals(s)) for s in table.iter_columns()], pd.RangeIndex(len(table))


def _dict_items(data: Mapping[Any, Any]) -> tuple[list[tuple[Any, Any]], pd.Index]:
    """Repeat single values, as pandas does, and take the index from the first Series."""
    for name in (name for name, values in data.items() if issparse(values)):
        raise DataError(f"{name!r} is a sparse matrix. Convert it with toarray().")
    lengths = {name: len(values) for name, values in data.items() if has_length(values)}
    first, count = next(iter(lengths.items()), (None, 1 if data else 0))
    for name, length in lengths.items():
        if length != count:
            raise DataError(
                f"{first!r} has {count:,} values and {name!r} has {length:,}. "
                "Give every entry of the data the same length."
            )
    indexes = {k: v.index for k, v in data.items() if isinstance(v, pd.Series | pd.DataFrame)}
    labels = next(iter(indexes.values()), pd.RangeIndex(count))
    for name, index in indexes.items():
        _check_order(repr(name), index, labels)
    return [(k, snapshot(v if k in lengths else [v] * count)) for k, v in data.items()], labels


def has_length(value: Any) -> bool:
    """Say whether `value` is a sequence of values, which text and dicts are not."""
    return (
        hasattr(value, "__len__")
        and not isinstance(value, str | bytes | Mapping | set | frozenset | type)
        and getattr(value, "ndim", 1) > 0
    )


def _check_order(what: str, index: pd.Index, labels: pd.Index) -> None:
    """Rows are matched by position, which a pandas user would not expect of shuffled labels."""
    if not index.equals(labels) and set(index) == set(labels):
        raise DataError(
            f"{what} has the data's row labels in another order. Reindex it like the data, or "
            "call to_numpy() on it to match rows by position."
        )
