"""A formula: its response, terms and offsets, with nothing learned from the data's values."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from iprior.errors import FormulaError, suggest
from iprior.formula.algebra import Expansion, Terms, expand
from iprior.formula.binding import Expression, bind, caller_environment
from iprior.formula.functions import KERNELS
from iprior.formula.source import Source
from iprior.formula.syntax import read
from iprior.formula.tree import (
    Call,
    Chain,
    Dot,
    Literal,
    Name,
    Node,
    deparse,
    has_dot,
    is_call,
    name_label,
    walk,
)


@dataclass(frozen=True)
class Formula:
    """A parsed formula. A term is a tuple of factors' labels; `expressions` defines each label.

    Examples
    --------
    >>> formula = parse("log(y) ~ x*g", Source.of({"y": [1], "x": [2], "g": ["a"]}))
    >>> formula.response, formula.terms
    ('log(y)', (('x',), ('g',), ('x', 'g')))
    >>> formula.with_terms([("g",)]).text
    'log(y) ~ g'
    """

    text: str
    response: str
    terms: Terms
    intercept: bool
    offsets: tuple[str, ...]
    expressions: Mapping[str, Expression] = field(compare=False, repr=False)

    @cached_property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(label for term in self.terms for label in term))

    def with_terms(self, terms: Iterable[tuple[str, ...]]) -> Self:
        """Return the formula with other terms, made of factors that it knows."""
        ordered = tuple(sorted(map(tuple, terms), key=len))
        for label in {label for term in ordered for label in term}.difference(self.expressions):
            raise FormulaError(f"{self.text} has no {label!r}.{suggest(label, self.factors)}")
        right = " + ".join([*map(":".join, ordered), *self.offsets])
        right = (right or "1") if self.intercept else f"{right} - 1" if right else "0"
        return replace(self, text=f"{self.response} ~ {right}", terms=ordered)

    def __str__(self) -> str:
        return self.text


def parse(text: str, source: Source, previous: Formula | None = None) -> Formula:
    """Read `text`, and copy those of the caller's variables and functions that it names.

    With `previous`, ``.`` is that formula's side, as in R's update.
    """
    if not isinstance(text, str):
        raise FormulaError(
            f"The formula is a {type(text).__name__}. Give text such as 'y ~ x', then the data."
        )
    left, right = _sides(f".{text}" if previous and text.lstrip().startswith("~") else text)
    env = caller_environment()
    response = _response(left, source, env, previous)
    if previous is None:
        unused = [name for name in source.columns if name not in response.inputs]
        columns = {name_label(name): name for name in unused} if has_dot(right) else {}
        expansion = expand(right, tuple((label,) for label in columns))
        known = {label: Expression(label, Name(name), (name,)) for label, name in columns.items()}
    else:
        expansion, known = expand(right, previous.terms), dict(previous.expressions)
    expressions = _factors(expansion, known, response, source, env)

    offsets = [label for label, e in expressions.items() if is_call(e.node, "offset")]
    terms = tuple(term for term in expansion.terms if len(term) > 1 or term[0] not in offsets)
    intercept = expansion.intercept
    if previous is not None and expansion.has_dot:
        kept = [label for label in previous.offsets if label not in expansion.written]
        offsets, expressions = kept + offsets, expressions | {k: known[k] for k in kept}
        intercept = previous.intercept if intercept is None else intercept
    formula = Formula(
        " ".join(line.strip() for line in text.strip().splitlines()),
        response.label,
        terms,
        intercept is not False,
        tuple(offsets),
        expressions | {response.label: response},
    )
    for label in set(offsets).intersection(formula.factors):
        raise FormulaError(f"{label} cannot be part of an interaction. Add it with +.")
    return formula if previous is None else formula.with_terms(terms)


def _factors(
    expansion: Expansion,
    known: Mapping[str, Expression],
    response: Expression,
    source: Source,
    env: Mapping[str, Any],
) -> dict[str, Expression]:
    """Define each label in the terms. Those that the text does not spell out are `known`."""
    labels = dict.fromkeys(label for term in expansion.terms for label in term)
    if response.label in labels:
        raise FormulaError(f"{response.label} is on both sides. Remove it from the right side.")
    written = {k: _with_ranges(node, source, response) for k, node in expansion.written.items()}
    taken = {
        part.text for node in written.values() for part in walk(node) if isinstance(part, Name)
    }
    taken.update(response.inputs, *(known[k].inputs for k in labels if k not in written))
    bound = {}
    for label, node in written.items():
        if label not in labels and label in known:
            continue
        if label not in labels and is_call(node, "offset"):
            raise FormulaError(f"{label} cannot be subtracted. Write + offset(-x).")
        bound[label] = bind(label, _with_rest(label, node, source, taken), source, env)
    return {label: bound.get(label) or known[label] for label in labels}


def _sides(text: str) -> tuple[Node, Node]:
    tree = read(text)
    if not isinstance(tree, Chain) or tree.steps[-1][0] != "~":
        raise FormulaError(f"{text!r} has no ~ between its response and its terms, as in 'y ~ x'.")
    *steps, (_, right) = tree.steps
    left = Chain(tree.first, tuple(steps)) if steps else tree.first
    for node in (*walk(left), *walk(right)):
        if isinstance(node, Chain) and any(operator == "~" for operator, _ in node.steps):
            raise FormulaError(f"{text!r} has more than one ~. A formula has one.")
    return left, right


def _response(
    left: Node, source: Source, env: Mapping[str, Any], previous: Formula | None
) -> Expression:
    if is_call(left, *KERNELS, "offset"):
        raise FormulaError(f"{deparse(left)} is a term. Move it to the right of ~.")
    if previous is None or not has_dot(left):
        return bind(deparse(left), left, source, env)
    old = previous.expressions[previous.response]
    if isinstance(left, Dot):
        return old
    inner = Call("(", (old.node,)) if isinstance(old.node, Chain) else old.node
    node = _rewritten(left, lambda part: inner if isinstance(part, Dot) else None)
    functions = {name: function.load() for name, function in old.functions.items()}
    new = bind(deparse(node), node, source, {**env, **functions, **old.constants, **old.vectors})
    return replace(new, functions={**new.functions, **old.functions})


def _rewritten(node: Node, rule: Callable[[Node], Node | None]) -> Node:
    """Replace each part for which `rule` gives a replacement."""
    if (replacement := rule(node)) is not None:
        return replacement
    if isinstance(node, Call):
        arguments = tuple(_rewritten(argument, rule) for argument in node.arguments)
        keywords = tuple((key, _rewritten(value, rule)) for key, value in node.keywords)
        return Call(node.function, arguments, keywords)
    if isinstance(node, Chain):
        steps = tuple((operator, _rewritten(operand, rule)) for operator, operand in node.steps)
        return Chain(_rewritten(node.first, rule), steps)
    return node


def _bound_together(names: Iterable[str]) -> Call:
    return Call("cbind", tuple(map(Name, names)))


def _with_rest(label: str, node: Node, source: Source, taken: set[str]) -> Node:
    """Write out a ``.`` inside a call: every column that the formula does not name."""
    if not has_dot(node):
        return node
    rest = _bound_together(name for name in source.columns if name not in taken)
    if not rest.arguments:
        raise FormulaError(f"In {label}, '.' is empty: every column is used elsewhere. Remove it.")
    return _rewritten(node, lambda part: rest if isinstance(part, Dot) else None)


def _with_ranges(node: Node, source: Source, response: Expression) -> Node:
    """Write out each cols("first:last")."""

    def rule(part: Node) -> Node | None:
        if not isinstance(part, Call) or part.function != "cols":
            return None
        if part.keywords or not part.arguments:
            raise FormulaError(f'Cannot read {deparse(part)}. Write cols("first:last").')
        names = [name for argument in part.arguments for name in _range(argument, source)]
        if isinstance(response.node, Name) and response.node.text in names:
            raise FormulaError(f"{deparse(part)} takes in the response. Narrow the range.")
        return _bound_together(names)

    return _rewritten(node, rule)


def _range(argument: Node, source: Source) -> list[str]:
    match argument:
        case Literal(str(text)):
            ends = [text] if text in source.columns else [end.strip() for end in text.split(":")]
        case Chain(Name(first), ((":", Name(last)),)):
            ends = [first, last]
        case _:
            ends = [argument.text if isinstance(argument, Name) else deparse(argument)]
    for end in ends:
        if end not in source.columns:
            raise FormulaError(f"The data have no column {end!r} for cols().{source.advice(end)}")
    names = list(source.columns)
    start, stop = names.index(ends[0]), names.index(ends[-1])
    if len(ends) > 2 or start > stop:
        raise FormulaError(
            f'{deparse(argument)} is not a range. Write "first:last", in data order.'
        )
    return names[start : stop + 1]
