"""From an expression's value to the Numeric or Categorical that a model takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from iprior.arrays import Array, Categorical, Numeric, frozen
from iprior.errors import DataError, FormulaError
from iprior.formula.binding import Expression
from iprior.formula.columns import as_labels
from iprior.formula.evaluation import Evaluator
from iprior.formula.factors import interaction
from iprior.formula.functions import KERNELS, side_by_side
from iprior.formula.levels import recoded, refuse_misread, without_unused
from iprior.formula.tree import Call, Name, Node, deparse, is_call

Variable = Numeric | Categorical


@dataclass(frozen=True, eq=False)
class KernelCall:
    """A kernel as the formula names it, with its keyword arguments evaluated but not checked."""

    kind: str
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Batch:
    """The complete rows of some data: their `index`, the `inputs`, and which of those are text."""

    inputs: Mapping[str, Any]
    index: pd.Index
    text: frozenset[str]


@dataclass(frozen=True, eq=False)
class Encoder:
    """An expression, what it learned, and the `variable` that it gave on the fit's rows."""

    expression: Expression
    state: dict[Node, Any]
    variable: Variable
    kernel: KernelCall | None

    @classmethod
    def learn(cls, expression: Expression, batch: Batch) -> "Encoder":
        node, label, kernel = expression.node, expression.label, None
        plain = batch.inputs.get(node.text) if isinstance(node, Name) else None
        if isinstance(plain, np.ndarray) and plain.ndim == 1 and plain.dtype.kind != "b":
            # Wide data have thousands of these, and there is nothing to evaluate.
            return cls(expression, {}, _numeric(label, plain, (label,), batch), None)
        evaluator = Evaluator(expression, batch.inputs, len(batch.index))
        variable = _variable(evaluator, batch)
        if isinstance(variable, Categorical):
            variable = _frozen_labels(without_unused(variable))
        if isinstance(node, Call) and node.function in KERNELS:
            kernel = KernelCall(node.function, {k: evaluator.value(v) for k, v in node.keywords})
        return cls(expression, evaluator.state, variable, kernel)

    def encode(self, batch: Batch, allow_new_levels: bool) -> Variable:
        old, label = self.variable, self.expression.label
        if not len(batch.index):
            if isinstance(old, Numeric):
                return Numeric(old.values[:0], old.names)
            return Categorical(old.codes[:0], old.levels)
        new = _variable(
            Evaluator(self.expression, batch.inputs, len(batch.index), self.state), batch
        )
        if isinstance(old, Categorical):
            return _frozen_labels(recoded(label, labels_of(new), old.levels, allow_new_levels))
        values = numbers_of(label, new)
        if values.shape[1] != len(old.names):
            raise DataError(
                f"{label} had {len(old.names)} column(s) in the fit, and has {values.shape[1]} in "
                "the new data. Give an array with a row for each observation."
            )
        return Numeric(values, old.names)


def _frozen_labels(labels: Categorical) -> Categorical:
    return Categorical(frozen(labels.codes.astype(np.intp, copy=False)), labels.levels)


def labels_of(variable: Variable) -> Categorical:
    if isinstance(variable, Categorical):
        return variable
    return _frozen_labels(as_labels(variable.values[:, 0]))


def is_logical(labels: Categorical) -> bool:
    return all(isinstance(level, bool) for level in labels.levels)


def numbers_of(label: str, variable: Variable) -> Array:
    """Return shape (n, p), with logical values as 0 and 1."""
    if isinstance(variable, Numeric):
        return variable.values
    if not is_logical(variable):
        raise DataError(f"{label} must be numbers, not labels such as {variable.levels[0]!r}.")
    return frozen(np.array(variable.levels, dtype=float)[variable.codes, None])


def _variable(evaluator: Evaluator, batch: Batch) -> Variable:
    node, label = evaluator.expression.node, evaluator.expression.label
    if isinstance(node, Call) and node.function == "offset":
        if len(node.arguments) != 1 or node.keywords:
            raise FormulaError(f"{label} must have one argument, as in offset(log(size)).")
    elif not is_call(node, *KERNELS, "cbind"):
        value = _column(evaluator, node)
        if isinstance(value, Categorical) or (value.dtype == bool and value.ndim == 1):
            return as_labels(value)
        return _numeric(label, value, _names(label, value, evaluator.state, node), batch)
    parts = _parts(node)
    values = [_column(evaluator, part) for part in parts]
    if not values:
        raise FormulaError(f"{label} has no column. Put it first, without a keyword.")
    if is_call(node, "pearson"):
        return evaluator.attempt(interaction, *values)
    names: list[str] = []
    for part, value in zip(parts, values, strict=True):
        written = deparse(part)
        if isinstance(value, Categorical):
            if isinstance(part, Name) and part.text in batch.text:
                refuse_misread(written, value)
            raise DataError(
                f"{label} needs numbers, but {written} holds labels such as {value.levels[0]!r}. "
                "Make it a term of its own, or convert it to numbers."
            )
        names += _names(written, value, evaluator.state, part)
    return _numeric(label, side_by_side(*values), tuple(names), batch)


def _parts(node: Any) -> list[Node]:
    """List the columns of a kernel or of cbind, which keep their own names."""
    arguments = list(node.arguments)
    if node.function == "cbind":
        arguments += [value for _, value in node.keywords]
    return [part for a in arguments for part in (_parts(a) if is_call(a, "cbind") else [a])]


def _column(evaluator: Evaluator, node: Node) -> Any:
    value = evaluator.value(node)
    numeric = isinstance(value, np.ndarray) and value.ndim <= 2 and value.dtype.kind in "fiub"
    if not (numeric or isinstance(value, Categorical)) or not evaluator.is_column(node, value):
        label = evaluator.expression.label
        remedy = (
            "Make it depend on a column."
            if node is evaluator.expression.node
            else f"In {label}, give options by name, as in fbm(x, hurst = 0.7)."
        )
        raise FormulaError(f"{deparse(node)} does not give a value for each row. {remedy}")
    return value


def _names(label: str, value: Array, state: dict[Node, Any], node: Node) -> tuple[str, ...]:
    if value.ndim == 1 or value.shape[1] == 1:
        return (label,)
    suffixes = getattr(state.get(node), "suffixes", range(1, value.shape[1] + 1))
    return tuple(f"{label}{suffix}" for suffix in suffixes)


def _numeric(label: str, value: Array, names: tuple[str, ...], batch: Batch) -> Numeric:
    values = value.astype(float, copy=False).reshape(len(value), -1)
    if np.count_nonzero(np.isfinite(values)) < values.size:
        row, column = np.argwhere(~np.isfinite(values))[0]
        fault = "undefined" if np.isnan(values[row, column]) else "infinite"
        where = label if names[column].startswith(label) else f"{names[column]} in {label}"
        raise DataError(
            f"{where} is {fault} in row {batch.index[row : row + 1].tolist()[0]!r}. Correct or "
            "drop such rows, or change the formula."
        )
    return Numeric(frozen(values), names)
