"""What each name in an expression means: a column, or a copy of something of the caller's."""

import pickle
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from iprior.arrays import Categorical, frozen
from iprior.errors import DataError, FormulaError, suggest
from iprior.formula.columns import read_column
from iprior.formula.functions import BUILT_IN, CONSTANTS, KERNELS, LEARNERS
from iprior.formula.source import Source, has_length
from iprior.formula.tree import Call, Chain, Dot, Name, Node, children, deparse, is_call, walk

_PACKAGE = str(Path(__file__).parents[1])
_RESERVED = frozenset({*KERNELS, "I", "C", "factor", "offset", "cols", "cbind", "c"})
_SMOOTHS = ("s", "te", "ti", "t2", "lo")


@dataclass(frozen=True, eq=False)
class CallersFunction:
    """A function by value, with the variables that it reads, so that it pickles and stays fixed."""

    pickled: bytes

    def load(self) -> Any:
        return pickle.loads(self.pickled)


@dataclass(frozen=True, eq=False)
class Expression:
    """A factor, response, offset or extra, with its names resolved.

    `inputs` are the names with a value in each row: columns of the data, and the caller's
    `vectors`, which belong to the rows of the data `origin`.
    """

    label: str
    node: Node
    inputs: tuple[str, ...]
    vectors: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, CallersFunction] = field(default_factory=dict)
    origin: object = None


def caller_environment() -> Mapping[str, Any]:
    """Return the names that the first caller outside the package can see."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return ChainMap(frame.f_locals, frame.f_globals)


def bind(label: str, node: Node, source: Source, env: Mapping[str, Any]) -> Expression:
    """Resolve the names in `node`: a column first, then the caller's variable, then pi and T."""
    if isinstance(node, Name) and node.text in source.columns:
        return Expression(label, node, (node.text,))
    functions = {}
    for part in walk(node):
        if isinstance(part, Dot):
            raise FormulaError(f"In {label}, '.' has no meaning. Name the columns.")
        if isinstance(part, Call) and (own := _function(part, part is node, env)) is not None:
            functions[part.function] = own
    inputs: dict[str, None] = {}
    vectors, constants = {}, {}
    for name, is_setting in _names(node, False):
        if name in source.columns:
            inputs[name] = None
            continue
        value = _variable(name, label, source, env)
        if not is_setting and has_length(value) and len(value) == len(source.labels):
            inputs[name], vectors[name] = None, source.aligned(name, value)
        else:
            constants[name] = _constant(name, value)
    if not inputs:
        raise _no_column(label, constants, source)
    return Expression(label, node, tuple(inputs), vectors, constants, functions, source.origin)


def _names(node: Node, is_setting: bool) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it stands where knots or levels do, and so is not a column."""
    if isinstance(node, Name):
        yield node.text, is_setting
    elif isinstance(node, Chain):
        for operator, operand in (("", node.first), *node.steps):
            yield from _names(operand, is_setting or operator == "%in%")
    else:
        for position, child in enumerate(children(node)):
            yield from _names(child, is_setting or (position > 0 and is_call(node, *LEARNERS)))


def _look_up(name: str, env: Mapping[str, Any]) -> Any:
    """Follow a dotted name such as np.log. Raise KeyError or AttributeError if it leads nowhere."""
    head, *attributes = name.split(".")
    return reduce(getattr, attributes, np if head == "np" and head not in env else env[head])


def _variable(name: str, label: str, source: Source, env: Mapping[str, Any]) -> Any:
    try:
        value = _look_up(name, env)
    except (KeyError, AttributeError):
        pass
    else:
        if not callable(value) and not isinstance(value, ModuleType):
            return value
    if name in CONSTANTS:
        return CONSTANTS[name]
    where = "" if label == name else f", which {label} uses"
    raise FormulaError(f"The data have no column {name!r}{where}.{source.advice(name)}")


def _constant(name: str, value: Any) -> Any:
    if isinstance(value, date | timedelta | np.datetime64 | np.timedelta64):
        return _constant(name, [value])[0]
    if isinstance(value, set | frozenset):
        value = list(value)
    if not has_length(value):
        return value.item() if isinstance(value, np.generic) else _by_value(name, value).load()
    array = np.array(value, dtype=object if isinstance(value, list | tuple) else None)
    if array.ndim != 1:
        return frozen(array)
    values = read_column(name, array).values
    return frozen(array if isinstance(values, Categorical) else values)


def _by_value(name: str, value: Any) -> CallersFunction:
    try:
        return CallersFunction(cloudpickle.dumps(value))
    except (TypeError, pickle.PicklingError) as error:
        raise FormulaError(
            f"{name} cannot be kept for prediction ({error}). Compute the column beforehand."
        ) from None


def _function(call: Call, outermost: bool, env: Mapping[str, Any]) -> CallersFunction | None:
    """Return the caller's function, or None for a built-in one."""
    name = call.function
    if name in (*KERNELS, "offset") and not outermost:
        raise FormulaError(f"{deparse(call)} is a term, and cannot stand inside another call.")
    if name in _RESERVED:
        return None
    try:
        found = _look_up(name, env)
    except (KeyError, AttributeError):
        found = None
    # The caller's own `scale` is meant; an imported one, such as math.log, is there by chance.
    written_by_caller = getattr(found, "__module__", "") == env.get("__name__")
    if callable(found) and (name not in BUILT_IN or written_by_caller):
        return _by_value(name, found)
    if name in BUILT_IN:
        return None
    columns = ", ".join(map(deparse, call.arguments))
    if name in _SMOOTHS:
        raise FormulaError(
            f"{deparse(call)} is a GAM's notation. In ipr.fit, write fbm({columns})."
        )
    if name == "is.na":
        raise FormulaError(
            f"{deparse(call)} cannot be used: incomplete rows are dropped before the formula is "
            "evaluated. Fill in the missing values beforehand."
        )
    raise FormulaError(
        f"There is no function {name!r}.{suggest(name, BUILT_IN)} "
        "Use a built-in one, or define it where the model is fitted."
    )


def _no_column(label: str, constants: Mapping[str, Any], source: Source) -> Exception:
    for name, value in constants.items():
        if has_length(value):
            return DataError(
                f"{name!r} is not a column, and the variable of that name has {len(value):,} "
                f"values for {len(source.labels):,} rows.{source.advice(name)}"
            )
    advice = source.advice(next(iter(constants), label))
    return FormulaError(f"{label} uses no column of the data.{advice}")
