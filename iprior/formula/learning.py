"""Builds the model frame, and refuses data that no model could use."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np

from iprior.arrays import Array, Categorical, Numeric, frozen
from iprior.errors import DataError, check_choice, warn
from iprior.formula.binding import Expression, bind
from iprior.formula.columns import Column, read_column
from iprior.formula.frame import GIVEN, ModelFrame, complete_rows, raw_inputs
from iprior.formula.levels import refuse_misread, warn_of_lookalikes
from iprior.formula.parsing import Formula
from iprior.formula.source import Source
from iprior.formula.syntax import read
from iprior.formula.tree import Call, Name, children, deparse
from iprior.formula.variables import Batch, Encoder, is_logical, labels_of, numbers_of

# With fewer rows, one of them is too often the sum of the others by chance.
_FEWEST_TOTALLED = 8


def model_frame(
    formula: Formula,
    source: Source,
    *,
    missing: str = "drop",
    extras: Mapping[str, Any] | None = None,
    response: str = "numeric",
) -> ModelFrame:
    """Drop the incomplete rows, then evaluate `formula` on the others.

    Parameters
    ----------
    missing : "drop" or "raise"
    extras : mapping
        Further values by row, such as weights: a column's name, an expression in the columns, or
        an array as long as the original data.
    response : "numeric" or "categorical"
        A categorical response becomes labels, unless cbind gives it several columns.
    """
    check_choice("missing", missing, ("drop", "raise"))
    labels = (*formula.factors, *formula.offsets, formula.response)
    expressions = {label: formula.expressions[label] for label in labels}
    given = {name: _extra(name, value, source) for name, value in (extras or {}).items()}
    raw = raw_inputs([*expressions.values(), *given.values()], source)
    columns = {name: read_column(name, values) for name, values in raw.items()}
    batch, complete = complete_rows(columns, source)
    dropping = len(batch.index) < len(source)
    if not len(source):
        raise DataError("The data have no rows.")
    if dropping and (missing == "raise" or not len(batch.index)):
        raise _incomplete(columns, source, complete)

    encoders = {label: Encoder.learn(e, batch) for label, e in expressions.items()}
    encoders[formula.response] = _response(encoders[formula.response], batch, response)
    frame = ModelFrame(
        formula,
        source.only(raw),
        batch.index,
        frozen(source.positions[complete] if dropping else source.positions),
        {name: column.kind for name, column in columns.items()},
        encoders,
        {name: Encoder.learn(expression, batch) for name, expression in given.items()},
    )
    _check_response_varies(frame)
    if complete[-1]:
        for name in frame.columns(formula.response):
            _warn_of_total(name, columns[name], source)
    for label in formula.factors:
        _check_factor(encoders[label], batch)
    for encoder in (*encoders.values(), *frame.extra_encoders.values()):
        if isinstance(encoder.variable, Categorical):
            warn_of_lookalikes(encoder.expression.label, encoder.variable.levels)
    return frame


def _extra(name: str, value: Any, source: Source) -> Expression:
    if isinstance(value, str):
        return bind(value, Name(value) if value in source.columns else read(value), source, {})
    key = GIVEN + name
    vectors = {key: source.aligned(name, value)}
    return Expression(name, Name(key), (key,), vectors, origin=source.origin)


def _incomplete(columns: Mapping[str, Column], source: Source, complete: Array) -> DataError:
    counts = {name: int(c.missing.sum()) for name, c in columns.items() if c.missing is not None}
    worst = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
    found = ", ".join(f"{name} ({counts[name]:,} of {len(source):,})" for name in worst)
    if not complete.any():
        return DataError(f"No row is complete: values are missing in {found}. Use other columns.")
    first = source.index[~complete][:1].tolist()[0]
    return DataError(
        f"Values are missing in {found}, first in row {first!r}. "
        'Fill them in, or use missing="drop".'
    )


def _refuse_bare_text(expression: Expression, batch: Batch) -> None:
    """Check a text column that the formula does not declare to be a factor."""
    node = expression.node
    while isinstance(node, Call) and node.function in ("I", "("):
        node = children(node)[0]
    if isinstance(node, Name) and node.text in batch.text:
        refuse_misread(deparse(node), batch.inputs[node.text])


def _warn_of_total(name: str, column: Column, source: Source) -> None:
    """A spreadsheet's row of totals reads as one more observation."""
    values = column.values
    if column.kind != "numbers" or not isinstance(values, np.ndarray) or values.ndim != 1:
        return
    last, others = float(values[-1]), values[:-1]
    if column.missing is not None:
        others = others[~column.missing[:-1]]
    if (
        len(others) >= _FEWEST_TOTALLED
        and isclose(last, others.sum(dtype=float))
        and abs(last) > np.abs(others).max()
        and np.count_nonzero(others) >= _FEWEST_TOTALLED
    ):
        warn(
            f"In the last row, {source.index[-1:].tolist()[0]!r}, {name} is the sum of all the "
            "other rows. If it is a row of totals, drop it."
        )


def _response(encoder: Encoder, batch: Batch, wanted: str) -> Encoder:
    variable, label = encoder.variable, encoder.expression.label
    if isinstance(variable, Numeric):
        if len(variable.names) == 1:
            return (
                encoder if wanted == "numeric" else replace(encoder, variable=labels_of(variable))
            )
        if wanted == "numeric":
            raise DataError(
                f"The response {label} has {len(variable.names)} columns. Fit one at a time, or "
                'give counts of successes and failures to ipr.fit with family="binomial".'
            )
        return encoder
    _refuse_bare_text(encoder.expression, batch)
    if wanted != "numeric":
        return encoder
    if not is_logical(variable):
        family = "binomial" if len(variable.levels) <= 2 else "multinomial"
        raise DataError(
            f"The response {label} holds labels such as {variable.levels[0]!r}. Convert it to "
            f'numbers, or use ipr.fit with family="{family}".'
        )
    return replace(encoder, variable=Numeric(numbers_of(label, variable), (label,)))


def _check_response_varies(frame: ModelFrame) -> None:
    response, offset = frame.response, frame.offset
    if isinstance(response, Categorical):
        constant = len(response.levels) == 1
    else:
        target = frame.y if offset is None else frame.y - offset
        constant = len(response.names) == 1 and target.min() == target.max()
    if frame.nobs == 1:
        raise DataError("Only one row is complete, which is too few to fit. Give more rows.")
    if constant:
        less = "" if offset is None else ", less the offset,"
        raise DataError(
            f"The response {frame.formula.response}{less} is constant in the {frame.nobs:,} rows "
            "used, so there is nothing to model. Check the data."
        )


def _check_factor(encoder: Encoder, batch: Batch) -> None:
    variable, label = encoder.variable, encoder.expression.label
    if isinstance(variable, Numeric):
        return
    if len(variable.levels) == 1:
        raise DataError(
            f"{label} has only one level, {variable.levels[0]!r}, in the rows used. "
            "Remove it from the formula."
        )
    _refuse_bare_text(encoder.expression, batch)
