"""The right side of a formula, expanded into terms by formulaic's operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from iprior.errors import FormulaError, TooLargeError
from iprior.formula.tree import Call, Chain, Dot, Literal, Name, Node, deparse, has_dot, is_call

MAX_INTERACTIONS = 10_000

Terms = tuple[tuple[str, ...], ...]

_FORMULAIC: dict[str, Callable[..., Any]] = {
    operator.symbol: operator.to_terms
    for operator in DefaultOperatorResolver().operators
    if operator.arity == 2
}


@dataclass(frozen=True)
class Expansion:
    """`written` holds each factor in the text, even one that is only taken away.

    `intercept` is None unless the text has a 0 or a 1.
    """

    terms: Terms
    intercept: bool | None
    written: dict[str, Node]
    has_dot: bool


def expand(side: Node, dot: Terms) -> Expansion:
    """Expand `side`, where ``.`` stands for the terms `dot`; order the result as R does."""
    if isinstance(side, Dot):
        return Expansion(dot, None, {}, True)
    expander = _Expander(dot)
    labels = expander.labels
    found = [sorted(int(f.expr) for f in term.factors) for term in expander.terms(side, True)]
    terms = tuple(tuple(labels[k] for k in term) for term in sorted(found, key=len))
    return Expansion(terms, expander.intercept, expander.written, expander.has_dot)


class _Expander:
    """formulaic sees each factor as its number, so no label can be mistaken for syntax."""

    def __init__(self, dot: Terms) -> None:
        self.dot = dot
        self.has_dot = False
        self.intercept: bool | None = None
        self.written: dict[str, Node] = {}
        self.labels: list[str] = []
        self._factors: dict[str, Factor] = {}

    def terms(self, node: Node, adding: bool) -> list[Term]:
        match node:
            case Dot():
                self.has_dot = True
                return [self._term(term) for term in self.dot]
            case Literal(value, "0" | "1"):
                self.intercept = bool(value) == adding
                return []
            case Call("(" | "+", (inner,)):
                return self.terms(inner, adding)
            case Call("-", (inner,)):
                self.terms(inner, not adding)
                return []
            case Chain():
                return self._chain(node, adding)
        if isinstance(node, Literal) or is_call(node, "!"):
            raise FormulaError(
                f"{deparse(node)} is not a term. Write arithmetic inside I(), as in I(2 * x), and "
                "a column's name bare or in `backticks`."
            )
        label = deparse(node)
        self.written[label] = node
        return [self._term((label,))]

    def _term(self, labels: Sequence[str]) -> Term:
        for label in labels:
            if label not in self._factors:
                self._factors[label] = Factor(str(len(self.labels)))
                self.labels.append(label)
        return Term(self._factors[label] for label in labels)

    def _chain(self, chain: Chain, adding: bool) -> list[Term]:
        for operator, _ in chain.steps:
            if operator not in ("+", "-", "*", ":", "/", "%in%", "^"):
                raise _not_algebra(chain, operator)
        terms, interactions = self.terms(chain.first, adding), 0
        for operator, operand in chain.steps:
            if operator == "^":
                terms = _power(list(dict.fromkeys(terms)), operand, chain)
                continue
            right = self.terms(operand, adding != (operator == "-"))
            if operator == "+":
                # Repeats go once, at the end: a union at each step would take quadratic time.
                terms += right
                interactions += sum(len(term.factors) > 1 for term in right)
                _check_size(interactions)
            elif operator == "-":
                terms = list(_FORMULAIC["-"](OrderedSet(terms), OrderedSet(right)))
            elif terms and right:
                terms = _product(operator, OrderedSet(terms), OrderedSet(right))
            else:
                raise FormulaError(
                    f"In {deparse(chain)}, one side of {operator} has no terms. "
                    "Write arithmetic inside I(), as in I(1/x)."
                )
        return list(dict.fromkeys(terms))


def _product(operator: str, left: Any, right: Any) -> list[Term]:
    if operator == "%in%":  # formulaic's own would add the right side's main effects
        operator, right = ":", [Term(factor for term in right for factor in term.factors)]
    kept = sum(len(term.factors) > 1 for term in (*left, *right)) if operator != ":" else 0
    _check_size(kept + len(right) * (1 if operator == "/" else len(left)))
    return list(_FORMULAIC[operator](left, right))


def _power(base: list[Term], exponent: Node, chain: Chain) -> list[Term]:
    """Cross only the newest terms at each step; formulaic's own forms len(base) ** k products."""
    if not isinstance(exponent, Literal) or type(exponent.value) is not int or exponent.value < 1:
        raise FormulaError(
            f"In {deparse(chain)}, ^ crosses terms and needs a whole number from 1 up. "
            "For a power, write I(x^0.5)."
        )
    if len(base) == 1 and not has_dot(chain):
        text = deparse(Chain(chain.first, chain.steps[:1]))
        raise FormulaError(f"{text} crosses one term with itself. For a power, write I({text}).")
    order, size = min(exponent.value, len(base)), 0
    n_factors = len({factor for term in base for factor in term.factors})
    for k in range(2, order + 1):
        size += comb(len(base), k)
        _check_size(min(size, 2**n_factors))
    terms, newest = dict.fromkeys(base), base
    for _ in range(order - 1):
        newest = [term for term in _FORMULAIC[":"](newest, base) if term not in terms]
        terms |= dict.fromkeys(newest)
    return list(terms)


def _check_size(interactions: int) -> None:
    if interactions > MAX_INTERACTIONS:
        raise TooLargeError(
            f"The formula expands to more than {MAX_INTERACTIONS:,} interaction terms. Lower the "
            "order of the interactions, or put many columns in one term, as in linear(.)."
        )


def _not_algebra(chain: Chain, operator: str) -> FormulaError:
    text = deparse(chain)
    if operator != "|" or chain.steps[-1][0] != "|":
        return FormulaError(f"{operator} does not join terms. To compute it, write I({text}).")
    left = Chain(chain.first, chain.steps[:-1])
    parts = (left.first, *(operand for _, operand in left.steps))
    slopes = [deparse(part) for part in parts if isinstance(part, Name | Call)]
    group = f"factor({deparse(chain.steps[-1][1])})"
    equivalent = " + ".join(f"{slope} * {group}" for slope in slopes) or group
    return FormulaError(
        f"({text}) is lme4's notation. In ipr.fit, write {equivalent}: its Pearson kernel shrinks "
        "the groups' effects as random effects are shrunk."
    )
