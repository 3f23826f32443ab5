"""The kernels and terms of a formula, and how rows of data become their inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array
from iprior.errors import DataError, OptionError, TooLargeError, suggest, warn
from iprior.estimation.population import Population
from iprior.formula import ModelFrame, Rows, Source
from iprior.kernels.base import Kernel
from iprior.kernels.catalog import make_kernel
from iprior.kernels.parametric import Pearson
from iprior.kernels.smooth import Smooth
from iprior.kernels.terms import Inputs, Shapes, Term
from iprior.solvers.routes import machine_memory

MANY_KERNELS, MOST_KERNELS = 30, 200
FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class KernelDesign:
    """One kernel for each covariate of `frame`, and the terms as tuples of their positions."""

    frame: ModelFrame
    kernels: tuple[Kernel, ...]
    members: tuple[tuple[int, ...], ...]

    @classmethod
    def learn(cls, frame: ModelFrame) -> "KernelDesign":
        terms = frame.formula.terms
        labels = list(dict.fromkeys(label for term in terms for label in term))
        advice = "Columns of one kind can share one lambda, as in linear(.) or linear(a, b, c)."
        if len(labels) > MOST_KERNELS:
            raise TooLargeError(
                f"The formula has {len(labels)} kernels, and the limit is {MOST_KERNELS}. {advice}"
            )
        if len(labels) > MANY_KERNELS:
            warn(f"The formula has {len(labels)} kernels, each with a lambda to estimate. {advice}")
        if labels and frame.nobs < FEWEST_ROWS:
            raise DataError(
                f"Too few rows: {frame.nobs} are complete, and a kernel needs at least "
                f"{FEWEST_ROWS}. Give more data."
            )
        kernels = []
        for label in labels:
            call = frame.kernel_calls.get(label)
            kind, options = (call.kind, call.options) if call else (None, {})
            kernels.append(make_kernel(label, frame.variables[label], kind, options))
        members = tuple(tuple(labels.index(label) for label in term) for term in terms)
        return cls(frame, tuple(kernels), members)

    @cached_property
    def labels(self) -> list[str]:
        return [kernel.label for kernel in self.kernels]

    @cached_property
    def term_labels(self) -> list[str]:
        return [":".join(self.labels[k] for k in term) for term in self.members]

    @cached_property
    def population(self) -> Population:
        return Population(self.kernels, self.members)

    def kernel_named(self, name: Any) -> int:
        """Find a kernel by its label or, if only one kernel reads that column, by the column."""
        if isinstance(name, str):
            for keys in (
                [_squeezed(label) for label in self.labels],
                [_squeezed(",".join(self.frame.columns(label))) for label in self.labels],
            ):
                if keys.count(_squeezed(name)) == 1:
                    return keys.index(_squeezed(name))
        raise OptionError(
            f"{name!r} is not a kernel of this model.{suggest(name, self.labels)} "
            f"Its kernels are: {', '.join(self.labels) or 'none'}."
        )

    def term_named(self, name: Any) -> int:
        if name in self.term_labels:
            return self.term_labels.index(name)
        parts = name.split(":") if isinstance(name, str) else [name]
        wanted = {self.kernel_named(part) for part in parts}
        for t, term in enumerate(self.members):
            if set(term) == wanted:
                return t
        raise OptionError(
            f"{name!r} is not a term of this model. Its terms are: {', '.join(self.term_labels)}."
        )

    def used(self, exclude: Any = None) -> Array:
        """Mark the terms that hold none of the kernels in `exclude`."""
        several = isinstance(exclude, Iterable) and not isinstance(exclude, str)
        names = exclude if several else () if exclude is None else [exclude]
        left_out = {self.kernel_named(name) for name in names}
        return np.array([left_out.isdisjoint(term) for term in self.members], dtype=bool)

    def needed(self, used: Array) -> list[int]:
        return sorted({k for t in np.flatnonzero(used) for k in self.members[t]})

    def encode(
        self, new: Source, used: Array, with_response: bool = False, **options: bool
    ) -> Rows:
        """Evaluate what the `used` terms read. A prediction past a smooth's data warns."""
        needed = self.needed(used)
        labels = [self.labels[k] for k in needed]
        rows = self.frame.encode(new, labels=labels, with_response=with_response, **options)
        smooths = [s for s in (self.kernels[k] for k in needed) if isinstance(s, Smooth)]
        past = [s.label for s in smooths if s.outside(s.prepare(rows.variables[s.label])).any()]
        if past and not with_response:
            warn(
                f"Some new rows lie outside the data that {', '.join(past)} was fitted to. "
                "A smooth kernel extrapolates poorly, and its intervals do not show it."
            )
        return rows

    def is_training(self, rows: Rows) -> bool:
        return rows.variables is self.frame.variables

    def inputs(self, rows: Rows, used: Array) -> Inputs:
        kernels = {k: self.kernels[k] for k in self.needed(used)}
        if self.is_training(rows):
            return {k: kernel.values for k, kernel in kernels.items()}
        return {k: kernel.prepare(rows.variables[kernel.label]) for k, kernel in kernels.items()}

    def grid(self, t: int) -> pd.DataFrame:
        """Return new rows that cover the columns of term `t`; the data, for many columns."""
        kernels = [self.kernels[k] for k in self.members[t]]
        readers = {column: k for k in kernels for column in self.frame.columns(k.label)}
        data = self.frame.data[list(readers)]
        continuous = [name for name, k in readers.items() if not isinstance(k, Pearson)]
        if len(continuous) > 2 or not readers:
            return data
        points, axes = (100 if len(continuous) == 1 else 30), []
        for name, column in data.items():
            if name in continuous and pd.api.types.is_float_dtype(column):
                axes.append(pd.DataFrame({name: np.linspace(column.min(), column.max(), points)}))
                continue
            values = column.drop_duplicates().sort_values().to_frame()
            keep = np.linspace(0, len(values) - 1, min(points, len(values))).round().astype(int)
            axes.append(values.iloc[keep] if name in continuous else values)
        grid = axes[0].reset_index(drop=True)
        for axis in axes[1:]:
            grid = grid.merge(axis, how="cross")
        return grid

    def matrix(self, weights: Array, shapes: Shapes) -> Array:
        """Return the sum of the terms' n x n matrices with these `weights`."""
        count = self.frame.nobs
        if 32 * count**2 > machine_memory():
            raise TooLargeError(
                f"The kernel matrix of {count:,} rows needs {32 * count**2 / 1e9:,.0f} GB to "
                "build. Fit fewer rows to look at it; nothing else needs it."
            )
        inputs, total = self.inputs(self.frame.rows, self.used()), np.zeros((count, count))
        for weight, members in zip(weights, self.members, strict=True):
            total += weight * Term(self.kernels, members, count).between(inputs, inputs, shapes)
        return total


def _squeezed(label: str) -> str:
    return "".join(label.split()).replace("'", '"').replace("`", "")
