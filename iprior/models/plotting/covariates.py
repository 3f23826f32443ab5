"""The data columns behind a formula, and the grids of new rows that plots predict on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iprior.arrays import Array, Categorical
from iprior.errors import OptionError, check_choice
from iprior.kernels.blocks import constant_within
from iprior.report import numbers

if TYPE_CHECKING:
    from iprior.formula import ModelFrame


class Covariates:
    """The columns that a model's terms read, as factors and numbers."""

    def __init__(self, frame: ModelFrame) -> None:
        self.frame = frame
        self.by_term = {
            ":".join(term): list(dict.fromkeys(c for label in term for c in frame.columns(label)))
            for term in frame.formula.terms
        }
        self.names = list(dict.fromkeys(c for names in self.by_term.values() for c in names))

    @cached_property
    def data(self) -> pd.DataFrame:
        """The columns `needed`, with times in pandas' own types, which have medians and ranges."""
        data = self.frame.data[self.needed].copy(deep=False)
        for name in self.needed:
            if self.frame.kinds[name] == "dates":
                is_period = isinstance(data[name].dtype, pd.PeriodDtype)
                data[name] = (
                    data[name].dt.to_timestamp() if is_period else pd.to_datetime(data[name])
                )
        return data

    @cached_property
    def can_vary(self) -> bool:
        """Whether new rows can be made up a column at a time.

        They cannot from a matrix, or when levels come from several columns together.
        """
        has_matrix = any(map(np.ndim, self.data.head(1).to_numpy().flat))
        has_joint_levels = any(
            isinstance(variable, Categorical) and len(self.frame.columns(label)) > 1
            for label, variable in self.frame.variables.items()
        )
        return all(self.by_term.values()) and not has_matrix and not has_joint_levels

    @cached_property
    def factors(self) -> dict[str, Categorical]:
        """The columns that take levels: labels, and numbers that the formula treats as labels."""
        factors = {}
        for label, variable in self.frame.variables.items():
            if isinstance(variable, Categorical) and self.frame.columns(label) == (label,):
                factors[label] = variable
        for name in self.names:
            if name not in factors and self._takes_levels(name):
                codes, levels = pd.factorize(self.data[name], sort=True)
                factors[name] = Categorical(codes, tuple(levels))
        return factors

    def _takes_levels(self, name: str) -> bool:
        return self.frame.kinds[name] not in ("numbers", "dates", "durations") or any(
            isinstance(variable, Categorical)
            and self.frame.columns(label) == (name,)
            and len(variable.levels) == self.data[name].nunique()
            for label, variable in self.frame.variables.items()
        )

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.names if name not in self.factors]

    def check(self, argument: str, name: object, among: Sequence[str]) -> None:
        """Refuse a plot against `name` unless it is one of the columns `among`."""
        if not self.can_vary or not among:
            raise OptionError(
                f"This model has no column of the data that a plot can vary as {argument}. "
                "Use kind='observed' or 'diagnostics', or for classes kind='calibration'."
            )
        check_choice(argument, name, among)

    def values(self, name: str) -> Array:
        """A column as it is drawn: level numbers, floats, or times without a zone."""
        return self.factors[name].codes if name in self.factors else drawn(self.data[name])

    def span(self, name: str, count: int) -> pd.Index:
        """`count` even values over the range of a column."""
        return between(self.data[name].min(), self.data[name].max(), count)

    def typical(self, name: str) -> Any:
        """The median of a number, or the commonest level of a factor."""
        if name not in self.factors:
            return self.data[name].median()
        factor = self.factors[name]
        return factor.levels[np.bincount(factor.codes).argmax()]

    def typical_within(self, name: str, by: str) -> Array:
        """The typical value at each level of `by`: a chick is drawn on its own diet."""
        groups = self.factors[by].codes
        if name not in self.factors:
            return self.data[name].groupby(groups).median().to_numpy()
        factor = self.factors[name]
        counts = pd.DataFrame({"group": groups, "code": factor.codes}).value_counts().reset_index()
        codes = counts.drop_duplicates("group").sort_values("group")["code"]
        return pd.Index(factor.levels).take(codes).to_numpy()

    def parent(self, by: str) -> str | None:
        """A coarser factor in which `by` is nested, if there is one."""
        groups = self.factors[by]
        for name, factor in self.factors.items():
            coarser = len(factor.levels) < len(groups.levels)
            if coarser and constant_within(groups.codes, factor.codes):
                return name
        return None

    def complete(self, new: pd.DataFrame) -> pd.DataFrame:
        """Add to `new`, at their typical values, the columns that a prediction also needs."""
        missing = [name for name in self.needed if name not in new]
        held = pd.DataFrame({name: self.typical(name) for name in missing}, index=new.index)
        # Levels such as the intervals of pd.cut are only read as categories.
        categories = [name for name in self.needed if self.frame.kinds[name] == "categories"]
        return pd.concat([new, held], axis=1).astype(dict.fromkeys(categories, "category"))

    @cached_property
    def needed(self) -> list[str]:
        """The columns that a prediction reads: those of the terms, and of any offset."""
        offsets = (c for label in self.frame.formula.offsets for c in self.frame.columns(label))
        return list(dict.fromkeys([*self.names, *offsets]))

    def largest_factor(self, names: Sequence[str]) -> str | None:
        """The factor among `names` with the most levels."""
        factors = [name for name in names if name in self.factors]
        return max(factors, key=lambda name: len(self.factors[name].levels), default=None)

    def columns_only_in(self, labels: Sequence[str]) -> set[str]:
        """The columns that no longer matter once the terms with any of `labels` are left out."""
        dropped = {labels} if isinstance(labels, str) else set(labels)
        kept = (term for term in self.frame.formula.terms if not dropped & {*term, ":".join(term)})
        return set(self.names).difference(*(self.by_term[":".join(term)] for term in kept))

    def held_note(self, varied: Sequence[str], at: Mapping[str, Any], by: str | None = None) -> str:
        """Say where the columns that a plot does not vary are held."""
        rest = [name for name in self.needed if name not in varied and name not in at]
        if by is not None and (parent := self.parent(by)) in rest:
            rest.remove(parent)  # A group has only one value of it.
        parts = [f"{name} = {_shown(value)}" for name, value in at.items()]
        if len(rest) > 3:
            parts.append("typical values of the other covariates")
        elif by is None:
            parts += [f"{name} = {_shown(self.typical(name))}" for name in rest]
        elif rest:
            parts.append(f"each {by}'s typical {', '.join(rest)}")
        return f"At {', '.join(parts)}" if parts else ""


def _shown(value: object) -> str:
    return numbers.shortest(value) if isinstance(value, float) else str(value)


def between(low: Any, high: Any, count: int) -> pd.Index:
    """`count` even numbers or times, which never stray outside the ends by rounding."""
    if isinstance(low, pd.Timestamp):
        return pd.date_range(low, high, periods=count)
    if isinstance(low, pd.Timedelta):
        return pd.timedelta_range(low, high, periods=count)
    return pd.Index(np.linspace(float(low), float(high), count))


def drawn(values: pd.Series | pd.Index) -> Array:
    """Floats, or times without a zone; a duration counts seconds."""
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    if values.dtype.kind == "m":
        return pd.TimedeltaIndex(values).total_seconds().to_numpy()
    return values.to_numpy(dtype=float)
