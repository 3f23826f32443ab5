"""R's model matrix, with treatment contrasts."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical, Numeric
from iprior.errors import DataError, FormulaError, TooLargeError
from iprior.formula.frame import ModelFrame, Rows
from iprior.formula.tree import spell
from iprior.formula.values import MAX_CELLS

MAX_COLUMNS = 1_000_000


@dataclass(frozen=True)
class Part:
    """A factor in a term: its `width` in columns, after it has `skipped` its baseline or not."""

    label: str
    width: int
    skipped: int


@dataclass(frozen=True, eq=False)
class Design:
    """The columns' `names`, and the term that each belongs to.

    As in R, `assign` is 0 for the intercept, and k for the formula's k-th term.

    Examples
    --------
    >>> from iprior.formula import Source, model_frame, parse
    >>> source = Source.of({"y": [1, 2, 4], "x": [3, 5, 6], "g": ["a", "b", "b"]})
    >>> frame = model_frame(parse("y ~ x * g", source), source)
    >>> design = Design.learn(frame)
    >>> design.names, design.assign
    (('(Intercept)', 'x', 'gb', 'x:gb'), (0, 1, 2, 3))
    >>> design.matrix(frame.encode({"x": [2], "g": ["b"]}))
    array([[1., 2., 1., 2.]])
    """

    names: tuple[str, ...]
    assign: tuple[int, ...]
    intercept: bool
    terms: tuple[tuple[Part, ...], ...]

    @classmethod
    def learn(cls, frame: ModelFrame) -> "Design":
        for label, call in frame.kernel_calls.items():
            if call.kind not in ("linear", "pearson") or call.options:
                raise FormulaError(
                    f"{label} is a kernel, which only ipr.fit can use. Here, write the plain "
                    "column, or a basis such as ns(x, df = 5)."
                )
        terms, intercept = _coded_terms(frame), frame.formula.intercept
        _check_size(frame.nobs, intercept + sum(prod(p.width for p in term) for term in terms))
        names, assign = ["(Intercept)"] * intercept, [0] * intercept
        for number, term in enumerate(terms, start=1):
            # The first factor varies fastest.
            cells = product(*(_names(part, frame.variables[part.label]) for part in term[::-1]))
            names += [":".join(cell[::-1]) for cell in cells]
            assign += [number] * (len(names) - len(assign))
        return cls(_distinct(names), tuple(assign), intercept, terms)

    def matrix(self, rows: Rows) -> Array:
        """Return a new Fortran-ordered matrix, with a row for each complete row."""
        n_rows = int(np.count_nonzero(rows.complete))
        _check_size(n_rows, len(self.names))
        columns = np.zeros((len(self.names), n_rows))
        start = int(self.intercept)
        columns[:start] = 1
        for term in self.terms:
            stop = start + prod(part.width for part in term)
            _fill(columns[start:stop], term, rows)
            start = stop
        return columns.T


def _coded_terms(frame: ModelFrame) -> tuple[tuple[Part, ...], ...]:
    """A factor loses its baseline if the rest of its term lies within an earlier term."""
    terms, holders = [], defaultdict[str, set[int]](set)
    has_constant = frame.formula.intercept
    for number, term in enumerate(frame.formula.terms):
        parts = []
        for label in term:
            variable = frame.variables[label]
            if isinstance(variable, Numeric):
                parts.append(Part(label, len(variable.names), 0))
                continue
            rest = [holders[other] for other in term if other != label]
            skipped = int(not rest or bool(set.intersection(*rest)))
            if not has_constant:  # the first factor stands in for the intercept
                skipped, has_constant = 0, True
            parts.append(Part(label, len(variable.levels) - skipped, skipped))
        terms.append(tuple(parts))
        for label in term:
            holders[label].add(number)
    return tuple(terms)


def _names(part: Part, variable: Numeric | Categorical) -> Any:
    if isinstance(variable, Numeric):
        return variable.names
    return [part.label + spell(level) for level in variable.levels[part.skipped :]]


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Level 1 of x and a column x1 have one name in R; here the later gets a suffix."""
    seen: dict[str, None] = {}
    for name in names:
        unique, copy = name, 0
        while unique in seen:
            copy += 1
            unique = f"{name}.{copy}"
        seen[unique] = None
    return tuple(seen)


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise TooLargeError(
            f"The model matrix would have {n_rows:,} rows and {n_columns:,} columns; the limits "
            f"are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} values. Use fewer levels or "
            "interactions, or ipr.fit, which needs no column for each level."
        )


def _fill(columns: Array, term: tuple[Part, ...], rows: Rows) -> None:
    """Write one term into its zeroed `columns`, shape (width, n), touching only its non-zeros."""
    if len(term) == 1 and isinstance(alone := rows.variables[term[0].label], Numeric):
        columns[:] = alone.values.T
        return
    # The products of the numeric columns, and how far along the term each of them lies.
    values, shifts = np.ones((1, columns.shape[1])), np.zeros(1, dtype=np.intp)
    # Where each row's levels put it in the term, and whether none of them is a baseline.
    places, counted, stride = [], [], 1
    for part in term:
        variable = rows.variables[part.label]
        if isinstance(variable, Numeric):
            shifts = np.add.outer(stride * np.arange(part.width), shifts).ravel()
            values = (variable.values.T[:, None] * values).reshape(len(shifts), columns.shape[1])
        elif (variable.codes < 0).any():
            raise DataError(f"{part.label} has an unseen level, which has no coefficient.")
        else:
            places.append((variable.codes - part.skipped) * stride)
            counted.append(variable.codes >= part.skipped)
        stride *= part.width
    if not places:
        columns[:] = values
        return
    at = np.flatnonzero(reduce(np.logical_and, counted))
    columns[reduce(np.add, places)[at] + shifts[:, None], at] = values[:, at]
