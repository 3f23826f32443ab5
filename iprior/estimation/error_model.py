"""An error structure on the rows of a model, before and after its parameters are estimated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from iprior.arrays import Array, Categorical, Numeric
from iprior.errors import DataError, OptionError
from iprior.estimation.definite import numbers_of
from iprior.estimation.whitening import Serial, Strata, Structure, Whitening
from iprior.formula import ModelFrame, Rows, Source
from iprior.formula.frame import raw_inputs

_PASS_WEIGHTS = (
    "A prediction interval needs each row's error variance: pass weights=, the rows' precisions "
    "relative to sigma ** 2."
)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """A `structure` on the rows of `frame`; see `Structure` for the members that it passes on.

    `label` describes it in words, and is empty for weights alone.
    """

    frame: ModelFrame
    structure: Structure
    label: str

    @property
    def names(self) -> tuple[str, ...]:
        return self.structure.names

    @property
    def start(self) -> Array:
        return self.structure.start

    @property
    def bounds(self) -> tuple[tuple[float, float], ...]:
        return self.structure.bounds

    @property
    def blocks(self) -> Array | None:
        return self.structure.blocks

    def whitening(self, theta: Array) -> Whitening:
        return self.structure.whitening(theta)

    def natural(self, theta: Array) -> Array:
        return self.structure.natural(theta)

    def derivative(self, theta: Array) -> Array:
        return self.structure.derivative(theta)


@dataclass(frozen=True, eq=False)
class ErrorEstimates:
    """A `model` at its estimated `theta`, whose covariance is `covariance` (NaN if unknown)."""

    model: ErrorModel
    theta: Array
    covariance: Array

    @cached_property
    def whitening(self) -> Whitening:
        return self.model.whitening(self.theta)

    @property
    def n_params(self) -> int:
        return len(self.theta)

    @property
    def on_bound(self) -> bool:
        low, high = np.reshape(self.model.bounds, (-1, 2)).T
        return bool(np.any(np.minimum(self.theta - low, high - self.theta) < 1e-6))

    def table(self) -> tuple[list[str], Array]:
        """Return names, and for each its estimate, standard error and 95% limits.

        The limits are symmetric in theta. When the usual gap of an AR(1) is not 1, phi may be too
        near 0 or 1 to read, so the correlation at that gap follows it.
        """
        structure, theta = self.model.structure, self.theta
        std_errors = np.sqrt(self.covariance.diagonal())
        low, high = theta + np.outer(ndtri([0.025, 0.975]), std_errors)

        def rows(**gap: float) -> Array:
            estimate, lower, upper = (structure.natural(at, **gap) for at in (theta, low, high))
            spread = structure.derivative(theta, **gap) * std_errors
            return np.column_stack([estimate, spread, lower, upper])

        if isinstance(structure, Serial) and structure.names and structure.unit != 1:
            names = ["phi", f"correlation[gap {structure.unit:g}]"]
            return names, np.vstack([rows(), rows(gap=structure.unit)])
        return list(structure.names), rows()

    def relative_variance(self, new: Source | None, rows: Rows, weights: Any = None) -> Array:
        """Return the error variances, over sigma^2, of the complete `rows` of `new`.

        `new` None is the rows fitted. `weights`, if given, are the whole precisions. A row whose
        weight or group is missing gets NaN.
        """
        frame, structure = self.model.frame, self.model.structure
        if weights is not None:
            return 1 / given_weights(weights, new, rows)
        if new is None:
            return structure.variances(self.theta) * np.exp(-2 * structure.log_root)
        if isinstance(structure, Strata):
            codes = _group_codes(frame, structure, new, rows)
            variances = np.where(codes < 0, np.nan, structure.variances(self.theta, codes))
        else:
            known = structure.variances(self.theta)
            if np.ptp(known) > 1e-8 * known[0]:
                raise OptionError(f"KnownCovariance has no entry for new rows. {_PASS_WEIGHTS}")
            variances = known[:1]
        if "weights" not in frame.extras:
            return variances
        column = single_column(_new_extra(frame, "weights", new), "weights")
        return variances / positive_weights(column[rows.complete])


def given_weights(weights: Any, new: Source | None, rows: Rows) -> Array:
    """Read the `weights` of `predict`: a column's name, one number, or one for each row."""
    if isinstance(weights, str) and new is not None:
        weights = new.column(weights)
    values, count = numbers_of(weights, "weights"), len(rows.complete)
    if values.shape not in ((), (count,)):
        raise OptionError(f"`weights` must be one number, or {count}: one for each row predicted.")
    return positive_weights(np.broadcast_to(values, count)[rows.complete])


def _new_extra(frame: ModelFrame, name: str, new: Source) -> Numeric | Categorical:
    expression = frame.extra_encoders[name].expression
    if expression.origin != new.origin:
        if expression.vectors:
            raise OptionError(f"The fit's `{name}` was an array, for its own rows. {_PASS_WEIGHTS}")
        if absent := [column for column in expression.inputs if column not in new.columns]:
            raise DataError(
                f"The new data lack {absent[0]!r}, which `{name}` reads. {_PASS_WEIGHTS}"
            )
    return frame.encode_extra(name, new)


def _group_codes(frame: ModelFrame, strata: Strata, new: Source, rows: Rows) -> Array:
    """Return each complete row's group, or -1 where that is missing."""
    codes, levels = codes_of(_new_extra(frame, "by", new), "by")
    places = {level: place for place, level in enumerate(strata.levels)}
    codes = np.array([*(places.get(level, -1) for level in levels), -1])[codes]
    given = pd.DataFrame(raw_inputs([frame.extra_encoders["by"].expression], new))
    unseen = given[rows.complete & (codes < 0)].dropna()
    if len(unseen):
        group = ", ".join(map(str, unseen.iloc[0]))
        raise DataError(f"Group {group} was not in the data fitted. {_PASS_WEIGHTS}")
    return codes[rows.complete]


def single_column(column: Numeric | Categorical, argument: str) -> Array:
    """Return the values of an argument that must be one column of numbers."""
    if isinstance(column, Categorical) or column.values.shape[1] != 1:
        raise DataError(f"`{argument}` must be one column of numbers. Convert it, or name another.")
    return column.values[:, 0]


def codes_of(column: Numeric | Categorical, argument: str) -> tuple[Array, tuple[Any, ...]]:
    """Return the codes and levels of a column of groups, which numbers may label."""
    if isinstance(column, Categorical):
        return column.codes, column.levels
    values, codes = np.unique(single_column(column, argument), return_inverse=True)
    return codes, tuple(int(value) if value.is_integer() else value for value in values.tolist())


def positive_weights(weights: Array) -> Array:
    bad = weights[(weights <= 0) | np.isinf(weights)]
    if len(bad):
        raise DataError(
            f"`weights` must be positive and finite, but {len(bad)} of them are not, such as "
            f"{bad[0]:g}. To leave a row out, drop it from the data or make its weight NaN."
        )
    return weights
