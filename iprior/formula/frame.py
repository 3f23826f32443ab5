"""A formula evaluated on the complete rows of the data, and again on new data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array, Categorical, Numeric, frozen
from iprior.errors import DataError, FormulaError, suggest
from iprior.formula.binding import Expression
from iprior.formula.columns import Column, Kind, read_as
from iprior.formula.parsing import Formula
from iprior.formula.source import Source
from iprior.formula.variables import Batch, Encoder, KernelCall, Variable, numbers_of


@dataclass(frozen=True, eq=False)
class Rows:
    """`index` and `complete` cover every row; the values cover the complete rows only."""

    index: pd.Index
    complete: Array
    variables: Mapping[str, Variable]
    offset: Array | None
    response: Any


@dataclass(frozen=True, eq=False, repr=False)
class ModelFrame:
    """What a model needs of its data. `source` holds only the columns used, but all rows given.

    Examples
    --------
    >>> from iprior.formula import model_frame, parse
    >>> source = Source.of({"y": [1, 2, 4, 8], "x": [1, None, 2, 3]})
    >>> frame = model_frame(parse("y ~ scale(x)", source), source)
    >>> frame.nobs, frame.n_dropped
    (3, 1)
    >>> frame.encode({"x": [4]}).variables["scale(x)"].values
    array([[2.]])
    """

    formula: Formula
    source: Source
    index: pd.Index
    positions: Array
    kinds: Mapping[str, Kind]
    encoders: Mapping[str, Encoder]
    extra_encoders: Mapping[str, Encoder]

    @property
    def nobs(self) -> int:
        return len(self.positions)

    @property
    def n_dropped(self) -> int:
        return len(self.source) - self.nobs

    @property
    def response(self) -> Any:
        """A Numeric or a Categorical."""
        return self.encoders[self.formula.response].variable

    @property
    def y(self) -> Array:
        return self.response.values[:, 0]

    @cached_property
    def offset(self) -> Array | None:
        return total({label: self.encoders[label].variable for label in self.formula.offsets})

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {label: self.encoders[label].variable for label in self.formula.factors}

    @cached_property
    def kernel_calls(self) -> dict[str, KernelCall]:
        return {label: e.kernel for label, e in self.encoders.items() if e.kernel is not None}

    @property
    def extras(self) -> dict[str, Variable]:
        return {name: encoder.variable for name, encoder in self.extra_encoders.items()}

    @cached_property
    def rows(self) -> Rows:
        """The rows used."""
        complete = frozen(np.ones(self.nobs, dtype=bool))
        return Rows(self.index, complete, self.variables, self.offset, self.response)

    def columns(self, label: str) -> tuple[str, ...]:
        """Return the columns that a factor, an offset or the response reads."""
        return self._encoder(label).expression.inputs

    @property
    def data(self) -> pd.DataFrame:
        """The columns used, on the rows used. A 2-D array gives a cell for each of its rows."""
        encoders = (self._encoder(self.formula.response), *self.encoders.values())
        expressions = [e.expression for e in (*encoders, *self.extra_encoders.values())]
        raw = raw_inputs(expressions, self.source.take(self.positions))
        cells = {
            name: values if values.ndim == 1 else list(np.array(values))
            for name, values in raw.items()
            if not name.startswith(GIVEN)
        }
        return pd.DataFrame(cells).infer_objects().set_axis(self.index.copy())

    def encode(
        self,
        new: Any,
        *,
        labels: Iterable[str] | None = None,
        allow_new_levels: bool = False,
        with_response: bool = False,
        with_offset: bool = True,
    ) -> Rows:
        """Evaluate the factors `labels`, by default all, on `new`, as on the fit's rows."""
        source, formula = Source.of(new), self.formula
        factors = {k: self._encoder(k) for k in (formula.factors if labels is None else labels)}
        offsets = {k: self.encoders[k] for k in formula.offsets if with_offset}
        responses = [self.encoders[formula.response]] if with_response else []
        batch, complete = self._batch([*factors.values(), *offsets.values(), *responses], source)
        return Rows(
            source.index,
            complete,
            {label: encoder.encode(batch, allow_new_levels) for label, encoder in factors.items()},
            total({label: encoder.encode(batch, False) for label, encoder in offsets.items()}),
            responses[0].encode(batch, False) if responses else None,
        )

    def encode_extra(self, name: str, new: Any) -> Variable:
        """Evaluate an extra on every row of `new`: NaN if missing, code -1 if missing or unseen."""
        encoder = self.extra_encoders[name]
        batch, complete = self._batch([encoder], Source.of(new))
        found = encoder.encode(batch, allow_new_levels=True)
        if isinstance(found, Categorical):
            codes = np.full(len(complete), -1)
            codes[complete] = found.codes
            return Categorical(codes, found.levels)
        values = np.full((len(complete), len(found.names)), np.nan)
        values[complete] = found.values
        return Numeric(values, found.names)

    def _encoder(self, label: str) -> Encoder:
        if label not in self.encoders:
            raise FormulaError(
                f"{self.formula.text} has no {label!r}.{suggest(label, self.encoders)}"
            )
        return self.encoders[label]

    def _batch(self, encoders: list[Encoder], source: Source) -> tuple[Batch, Array]:
        raw = raw_inputs([encoder.expression for encoder in encoders], source)
        return complete_rows({k: read_as(self.kinds[k], k, v) for k, v in raw.items()}, source)


# Starts the name of an extra that was given as an array, to keep it apart from the columns.
GIVEN = "the argument "


def raw_inputs(expressions: Iterable[Expression], source: Source) -> dict[str, Any]:
    """Collect the values by row. The caller's vectors go only with the data that they came with."""
    raw = {}
    for expression in expressions:
        for name in expression.inputs:
            if name in expression.vectors and expression.origin == source.origin:
                raw[name] = source.in_use(expression.vectors[name])
            elif name not in raw:
                raw[name] = source.column(name)
    return raw


def complete_rows(columns: Mapping[str, Column], source: Source) -> tuple[Batch, Array]:
    """Drop, by position, each row in which a column is missing."""
    complete = np.ones(len(source), dtype=bool)
    for column in columns.values():
        if column.missing is not None:
            complete &= ~column.missing
    rows = None if complete.all() else np.flatnonzero(complete)
    batch = Batch(
        {name: column.on(rows) for name, column in columns.items()},
        source.index if rows is None else source.index[rows],
        frozenset(name for name, column in columns.items() if column.kind == "text"),
    )
    return batch, frozen(complete)


def total(offsets: Mapping[str, Variable]) -> Array | None:
    columns = []
    for label, variable in offsets.items():
        values = numbers_of(label, variable)
        if values.shape[1] != 1:
            raise DataError(f"{label} has {values.shape[1]} columns. An offset is one column.")
        columns.append(values[:, 0])
    return frozen(np.sum(columns, axis=0)) if columns else None
