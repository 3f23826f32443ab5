"""The tree of an R expression, and the text that R would print for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

_LETTER = r"[A-Za-z_]|[^\x00-\x7f\s]"
NAME = rf"(?:{_LETTER}|\.(?![0-9]))(?:{_LETTER}|[0-9.])*"
WORDS = {"TRUE": True, "FALSE": False, "NULL": None, "True": True, "False": False, "None": None}
_PLAIN_NAME = re.compile(NAME)
_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})


@dataclass(frozen=True)
class Name:
    """A column, or one of the caller's variables."""

    text: str


@dataclass(frozen=True)
class Dot:
    """The columns that are not otherwise named."""


@dataclass(frozen=True)
class Literal:
    """A number, text or logical value. `text` keeps 1 and TRUE apart, which Python does not."""

    value: Any
    text: str


@dataclass(frozen=True)
class Call:
    """A call. Prefix operators and parentheses are calls of "-", "+", "!" and "("."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()


@dataclass(frozen=True)
class Chain:
    """Binary operators applied from left to right; flat, so that a long sum is not a deep tree."""

    first: "Node"
    steps: tuple[tuple[str, "Node"], ...]


Node = Name | Dot | Literal | Call | Chain


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Call):
        return (*node.arguments, *(value for _, value in node.keywords))
    if isinstance(node, Chain):
        return (node.first, *(operand for _, operand in node.steps))
    return ()


def walk(node: Node) -> Iterator[Node]:
    """Yield `node` and all below it, in the order written."""
    yield node
    for child in children(node):
        yield from walk(child)


def has_dot(node: Node) -> bool:
    return any(isinstance(part, Dot) for part in walk(node))


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def spell(value: Any) -> str:
    """Write a constant or a level as R does."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return f"{value:.15g}"
    return "NULL" if value is None else str(value)


def quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}") + mark


def name_label(name: str) -> str:
    """Write a column's name as it must stand in a formula."""
    plain = _PLAIN_NAME.fullmatch(name) and name != "." and name not in WORDS
    return name if plain else quote(name, "`")


def deparse(node: Node) -> str:
    """Write `node` with R's spacing, so that one expression has one label."""
    match node:
        case Name(text):
            return name_label(text)
        case Literal(_, text):
            return text
        case Call("(", (inner,)):
            return f"({deparse(inner)})"
        case Call("-" | "+" | "!" as operator, (operand,)):
            return operator + deparse(operand)
        case Call(function, arguments, keywords):
            named = (f"{name_label(key)} = {deparse(value)}" for key, value in keywords)
            return f"{function}({', '.join([*map(deparse, arguments), *named])})"
        case Chain(first, steps):
            return deparse(first) + "".join(
                (operator if operator in _UNSPACED else f" {operator} ") + deparse(operand)
                for operator, operand in steps
            )
    return "."
