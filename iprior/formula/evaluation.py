"""The value of an expression on complete rows, with what it learned from the fit's rows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype

from iprior.arrays import Categorical
from iprior.errors import DataError, FormulaError, IpriorError
from iprior.formula.binding import Expression
from iprior.formula.columns import read_column, select
from iprior.formula.functions import LEARNERS, OPERATORS, ROW_WISE, SUMMARIES
from iprior.formula.source import Unusable, has_length, snapshot
from iprior.formula.tree import Call, Chain, Literal, Name, Node, children, deparse

_PROBES = 8


@dataclass(frozen=True, eq=False)
class Remembered:
    """A result that is not a column, such as mean(x)."""

    value: Any


@dataclass(frozen=True, eq=False)
class AcrossRows:
    """Marks a call of the caller's function whose value in a row depends on other rows."""


class Evaluator:
    """Evaluates the parts of one expression; `state` is None on the fit's rows, to be learned."""

    def __init__(
        self,
        expression: Expression,
        inputs: Mapping[str, Any],
        n_rows: int,
        state: dict[Node, Any] | None = None,
    ) -> None:
        self.expression = expression
        self.inputs = inputs
        self.n_rows = n_rows
        self.learning = state is None
        self.state = {} if state is None else state

    def value(self, node: Node) -> Any:
        match node:
            case Literal(value):
                return value
            case Name(name):
                constants = self.expression.constants
                return constants[name] if name in constants else self.inputs[name]
            case Chain():
                return self._chain(node)
            case Call():
                return self._call(node)
        raise AssertionError(node)

    def attempt(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call `function`, and say in which factor any fault lies."""
        label = self.expression.label
        try:
            with np.errstate(all="ignore"):
                return function(*arguments, **keywords)
        except IpriorError as error:
            raise type(error)(f"In {label}, {error}") from None
        except Exception as error:
            # Python starts a complaint about arguments with a name such as f.<locals>.<lambda>().
            cause = re.sub(r"^\S*<lambda>\(\)", "the function", str(error))
            raise FormulaError(
                f"{label} cannot be evaluated: {cause}. Check its arguments."
            ) from error

    def is_column(self, node: Node, value: Any) -> bool:
        """Say whether `node` has a value for each row, and is not by chance of that length."""
        values = value.codes if isinstance(value, Categorical) else value
        return np.shape(values)[:1] == (self.n_rows,) and self._varies(node)

    def _varies(self, node: Node) -> bool:
        if isinstance(node, Name):
            return node.text not in self.expression.constants
        remembered = isinstance(node, Call) and isinstance(self.state.get(node), Remembered)
        return not remembered and any(map(self._varies, children(node)))

    def _refuse_recycling(self, operands: list[tuple[bool, Any]]) -> None:
        """R would repeat a fixed vector along a column, which no new data could follow."""
        sizes = [
            np.size(getattr(value, "codes", value)) for varies, value in operands if not varies
        ]
        if len(sizes) < len(operands) and (odd := set(sizes) - {1}):
            raise DataError(
                f"{self.expression.label} combines a column with {min(odd):,} values. "
                "Give one value, or a column with a value for each row of the data."
            )

    def _chain(self, chain: Chain) -> Any:
        result, left_varies = self.value(chain.first), self._varies(chain.first)
        for operator, operand in chain.steps:
            right, right_varies = self.value(operand), self._varies(operand)
            if operator != "%in%":
                self._refuse_recycling([(left_varies, result), (right_varies, right)])
            elif right_varies:
                raise FormulaError(
                    f"In {self.expression.label}, %in% needs fixed values, such as c(1, 2). "
                    "Compare two columns with ==."
                )
            result = self.attempt(OPERATORS[operator], result, right)
            left_varies |= right_varies
        return result

    def _call(self, call: Call) -> Any:
        known = self.state.get(call) if self.state else None
        if isinstance(known, Remembered):
            return known.value
        if callable(known):
            return self.attempt(known, self.value(call.arguments[0]))
        if isinstance(known, AcrossRows) and not self.learning:
            raise FormulaError(
                f"The value of {deparse(call)} in one row depends on the other rows, so it cannot "
                "be computed for new data. Use scale(), mean() and the like, which are "
                "remembered, or make it a column."
            )
        name = call.function
        arguments = [self.value(argument) for argument in call.arguments]
        keywords = {key: self.value(value) for key, value in call.keywords}
        if name in self.expression.functions:
            return self._callers(call, arguments, keywords)
        keywords = {_python_name(key): value for key, value in keywords.items()}
        if name in ROW_WISE:
            varies = map(self._varies, children(call))
            self._refuse_recycling(
                list(zip(varies, (*arguments, *keywords.values()), strict=False))
            )
            return self.attempt(ROW_WISE[name], *arguments, **keywords)
        if name in SUMMARIES:
            self.state[call] = Remembered(self.attempt(SUMMARIES[name], *arguments, **keywords))
            return self.state[call].value
        if (
            name not in LEARNERS
            or not arguments
            or not self.is_column(call.arguments[0], arguments[0])
        ):
            raise FormulaError(f"In {self.expression.label}, {name}() must start with a column.")
        self.state[call] = self.attempt(LEARNERS[name], *arguments, **keywords)
        return self.attempt(self.state[call], arguments[0])

    def _callers(self, call: Call, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        function = self.attempt(self.expression.functions[call.function].load)
        if isinstance(function, np.ufunc) and len(arguments) > function.nin:
            raise FormulaError(
                f"{call.function} takes {function.nin} argument(s). Remove the rest."
            )
        values = (*arguments, *keywords.values())
        by_row = list(map(self.is_column, children(call), values))

        def on(rows: slice) -> Any:
            given = [
                _for_caller(select(value, rows)) if cut else value
                for value, cut in zip(values, by_row, strict=True)
            ]
            named = dict(zip(keywords, given[len(arguments) :], strict=True))
            return _from_caller(function(*given[: len(arguments)], **named))

        result = self.attempt(on, slice(None))
        if self.learning:
            if not (any(by_row) and self.is_column(call, result)):
                self.state[call] = Remembered(result)
            elif not _is_row_wise(on, result, self.n_rows):
                self.state[call] = AcrossRows()
        elif self.n_rows == 1 and np.isscalar(result):
            return np.array([result])
        return result


def _python_name(keyword: str) -> str:
    return "start" if keyword == "from" else keyword.lower().replace(".", "_")


def _for_caller(values: Any) -> Any:
    """Hand over a copy, as a Series if it is one column, with no integers to overflow."""
    if isinstance(values, Categorical):
        return pd.Series(pd.Index(values.levels).take(values.codes))
    values = values.astype(bool if values.dtype == bool else float)
    return pd.Series(values) if values.ndim == 1 else values


def _from_caller(result: Any) -> Any:
    if not has_length(result):
        return result
    raw = snapshot(result)
    if isinstance(raw, Unusable):
        raise DataError(f"the result {raw.reason}")
    column = read_column("the result", raw)
    if column.missing is not None and not is_float_dtype(column.values):
        raise DataError("the result has missing values. Compute it as a column beforehand.")
    return column.values


def _is_row_wise(on: Callable[[slice], Any], whole: Any, n_rows: int) -> bool:
    """Try the function on pairs of rows without the others."""
    size = min(2, n_rows - 1)
    for start in set(np.linspace(0, n_rows - size, _PROBES, dtype=int)):
        rows = slice(start, start + size)
        try:
            with np.errstate(all="ignore"):
                part, expected = _for_caller(on(rows)), _for_caller(select(whole, rows))
                same = (
                    np.allclose(part, expected, rtol=1e-9, atol=0, equal_nan=True)
                    if is_float_dtype(expected)
                    else np.array_equal(part, expected)
                )
        except Exception:
            return False
        if not same:
            return False
    return True
