"""From text to a tree: formulaic's parser, given R's tokens and R's order of operators."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from formulaic.errors import FormulaParsingError
from formulaic.parser.algos import tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from iprior.errors import FormulaError, TooLargeError
from iprior.formula.tree import (
    NAME,
    WORDS,
    Call,
    Chain,
    Dot,
    Literal,
    Name,
    Node,
    deparse,
    quote,
    spell,
)

MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>{NAME})
    |(?P<quoted>`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%/%|%%|\*\*|//|[<>=!]=|&&|\|\||\S)""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "//": "%/%", "%": "%%", "&&": "&", "||": "|"}
_CLOSERS = {"(": ")", "[": "]"}
# Loosest first, as in R's ?Syntax. "pre" marks a prefix; "pre^" is the sign of an exponent.
_PRECEDENCE = (
    ", ; = ; ~ ; | ; & ; pre! ; == != < > <= >= ; + - ; * / ; %in% %% %/% ; : ; pre- pre+ ; "
    "^ pre^- pre^+ ; pre( pre[ call"
)
_EMPTY = "()"


class _ROperators(OperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        return [
            Operator(symbol, arity=1, precedence=rank, associativity="right", fixity="prefix")
            if symbol.startswith("pre")
            else Operator(
                symbol, arity=2, precedence=rank, associativity="right" if symbol == "^" else "left"
            )
            for rank, symbols in enumerate(_PRECEDENCE.split(";"))
            for symbol in symbols.split()
        ]


_OPERATORS = _ROperators()


@lru_cache(maxsize=256)
def read(text: str) -> Node:
    """Parse an R expression or a whole formula."""
    try:
        return _node(tokens_to_ast(_tokens(text), _OPERATORS), 0)
    except FormulaParsingError:
        raise FormulaError(
            f"Cannot read {text!r}. Put each part that starts with ! in parentheses."
        ) from None


def normalise(label: str) -> str:
    """Return the label under which a factor written as `label` is known.

    Examples
    --------
    >>> normalise("fbm( x,hurst=.70 )")
    'fbm(x, hurst = 0.7)'
    """
    return deparse(read(label))


def _tokens(text: str) -> Iterator[Token]:
    """Yield operands and operators in turn, with calls and parentheses made explicit."""
    expected: list[str] = []
    after_operand, last = False, ""
    for match in _TOKEN.finditer(text):
        word = _SYNONYMS.get(match[0], match[0])
        if match.lastgroup != "symbol":
            if after_operand:
                remedy = "Join terms with +, and put a name that has spaces in `backticks`."
                raise _unreadable(text, match, remedy)
            yield Token(word, kind="name")
            after_operand = True
        elif word == "$" or (word == "[" and after_operand):
            raise _unreadable(text, match, "Make it a column of `data`, and write its name.")
        elif word in _CLOSERS:
            yield Token("call" if after_operand else f"pre{word}", kind="operator")
            yield Token("(", kind="context")
            expected.append(_CLOSERS[word])
            after_operand = False
        elif expected and word == expected[-1] and (after_operand or last in _CLOSERS):
            if not after_operand:
                yield Token(_EMPTY, kind="name")
            yield Token(")", kind="context")
            expected.pop()
            after_operand = True
        else:
            symbol = word if after_operand else f"pre^{word}" if last == "^" else f"pre{word}"
            if symbol not in _OPERATORS.operator_table:
                remedy = (
                    "The formula needs a response, as in 'y ~ x'."
                    if word == "~" and not last
                    else "Check the quotes, brackets and operators; put odd names in `backticks`."
                )
                raise _unreadable(text, match, remedy)
            yield Token(symbol, kind="operator")
            after_operand = False
        last = word
    if expected or not after_operand:
        lacking = f"a closing {expected[-1]}" if after_operand else "a name or a number"
        raise FormulaError(f"{text!r} ends too early. Add {lacking}.")


def _unreadable(text: str, match: re.Match[str], remedy: str) -> FormulaError:
    return FormulaError(
        f"Cannot read {text!r}: {match[0]!r} at character {match.start() + 1} is out of place. "
        + remedy
    )


def _node(parsed: Any, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise TooLargeError(f"The formula is nested more than {MAX_DEPTH} deep. Simplify it.")
    if isinstance(parsed, Token):
        return _leaf(parsed.token)
    symbol = parsed.operator.symbol
    if symbol == "call":
        function = _node(parsed.args[0], depth + 1)
        if not isinstance(function, Name):
            raise FormulaError(f"{deparse(function)} is not a function. Put an operator after it.")
        return _call(function.text, parsed.args[1], depth)
    if symbol == "pre[" or (symbol == "pre(" and _symbol(parsed.args[0]) == ","):
        return _call("c", parsed.args[0], depth)
    if symbol.startswith("pre"):
        return Call(symbol[-1], (_node(parsed.args[0], depth + 1),))
    steps = []
    while (symbol := _symbol(parsed)) and parsed.operator.arity == 2 and symbol != "call":
        if symbol in (",", "="):
            remedy = "Join terms with +." if symbol == "," else "Write y ~ x, and compare with ==."
            raise FormulaError(f"{symbol!r} belongs among the arguments of a call. {remedy}")
        parsed, right = parsed.args
        steps.append((symbol, _node(right, depth + 1)))
    return Chain(_node(parsed, depth + 1), tuple(reversed(steps)))


def _symbol(parsed: Any) -> str:
    return parsed.operator.symbol if isinstance(parsed, ASTNode) else ""


def _call(function: str, inside: Any, depth: int) -> Call:
    parts = []
    while _symbol(inside) == ",":
        inside, right = inside.args
        parts.append(right)
    if parts or not (isinstance(inside, Token) and inside.token == _EMPTY):
        parts.append(inside)
    arguments, keywords = [], {}
    for part in reversed(parts):
        if _symbol(part) != "=":
            arguments.append(_node(part, depth + 1))
            continue
        key, value = (_node(side, depth + 1) for side in part.args)
        if not isinstance(key, Name) or key.text in keywords:
            raise FormulaError(
                f"{function}() cannot take {deparse(key)} = {deparse(value)}. "
                "Name each argument once, and compare with ==."
            )
        keywords[key.text] = value
    return Call(function, tuple(arguments), tuple(keywords.items()))


def _leaf(word: str) -> Node:
    if word == _EMPTY:
        raise FormulaError("The formula has empty parentheses. Remove them.")
    if word[0] in "`'\"":
        text = re.sub(r"\\([\\`'\"])", r"\1", word[1:-1])
        return Name(text) if word[0] == "`" else Literal(text, quote(text, '"'))
    if word in WORDS:
        return Literal(WORDS[word], spell(WORDS[word]))
    if re.match(r"\.?[0-9]", word):
        number = float(word.removesuffix("L"))
        whole = number.is_integer() and number < 2**53
        return Literal(int(number) if whole else number, spell(number))
    return Dot() if word == "." else Name(word)
