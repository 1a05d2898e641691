"""From a formula's text to its tree. sqlglot parses; only the few forms below are let through."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from sqlglot import TokenType, exp, parser, tokens
from sqlglot.errors import SqlglotError

from autofs.errors import UserError
from autofs.plugin.expressions.checking import type_of
from autofs.plugin.expressions.printing import KEYWORDS
from autofs.plugin.expressions.tree import (
    MAX_DEPTH,
    TOO_DEEP,
    Call,
    Column,
    Constant,
    Expression,
    call,
    columns_of,
    depth_of,
)
from autofs.terms import Kind

MAX_CHARACTERS = 20_000

_BINARY: dict[type, str] = {
    exp.Add: "add",
    exp.Sub: "subtract",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.Mod: "mod",
    exp.GT: "greater",
    exp.GTE: "greater_equal",
    exp.LT: "less",
    exp.LTE: "less_equal",
    exp.EQ: "equal",
    exp.NEQ: "unequal",
    exp.And: "both",
    exp.Or: "either",
}
_ALIASES = {"ln": "log", "pow": "power"}

logging.getLogger("sqlglot").setLevel(logging.ERROR)


class _Tokenizer(tokens.Tokenizer):
    """Knows no word of SQL beyond the language's own, so ``select`` or ``date`` is a column's name."""

    KEYWORDS: ClassVar = {
        word: tokens.Tokenizer.KEYWORDS[word] for word in (*KEYWORDS, "<=", ">=", "<>", "!=", "==")
    }
    # As a comment, a--b would quietly be read as a.
    COMMENTS: ClassVar = []


_WORDS = {
    *_Tokenizer.KEYWORDS.values(),
    *(tokens.Tokenizer.SINGLE_TOKENS[sign] for sign in "+-*/%()<>=,;"),
    *(TokenType.DOT, TokenType.VAR, TokenType.IDENTIFIER, TokenType.NUMBER, TokenType.STRING),
}
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}


class _Parser(parser.Parser):
    """Gives no function a meaning of SQL's."""

    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {}
    SUBQUERY_PREDICATES: ClassVar = {}
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {"CASE": parser.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}


def parse(text: str, kinds: Mapping[str, Kind]) -> Expression:
    """Read a formula over columns of the given kinds. Nothing in it is ever run as code.

    Raises ``UserError``, with the reason, for anything outside the language.

    Examples
    --------
    >>> parse("rooms / households", {"rooms": "number", "households": "number"}).op
    'divide'
    """
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"A formula may have {MAX_CHARACTERS:,} characters, and this has {len(text):,}.")
    return parse_any_length(text, kinds)


def parse_any_length(text: str, kinds: Mapping[str, Kind]) -> Expression:
    """For saved formulas: a plugin may have summed thousands of columns."""
    try:
        words = _Tokenizer().tokenize(text)
        _check_words(words)
        statements = _Parser().parse(words, text)
    except UserError:
        raise
    except RecursionError:
        raise UserError(TOO_DEEP) from None
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise UserError(f"{text[:80]!r} is not a formula of the expression language.") from None
    if len(statements) != 1 or statements[0] is None:
        raise UserError("Give exactly one formula.")
    node = _convert(statements[0], 0)
    # NOT, IN and the like stand for several levels.
    if depth_of(node) > MAX_DEPTH:
        raise UserError(TOO_DEEP)
    if type_of(node, kinds) == "time":
        raise UserError("A formula gives a number or a text. Take a part of the time, such as hour(...).")
    if not columns_of(node):
        raise UserError("A formula must read a column.")
    return node


def _check_words(words: list[tokens.Token]) -> None:
    """Keep the parser from the parts of SQL's grammar that the language lacks, where it may backtrack for long."""
    depth = 0
    for word in words:
        if word.token_type not in _WORDS:
            raise UserError(f"The expression language has no {word.text[:40]!r}.")
        depth += _NESTING.get(word.token_type, 0)
        if depth > 2 * MAX_DEPTH:
            raise UserError(TOO_DEEP)


def _convert(node: Any, depth: int) -> Expression:
    # One more than the limit, for the sign of a negative constant.
    if depth > MAX_DEPTH + 1:
        raise UserError(TOO_DEEP)

    def inner(child: Any) -> Expression:
        return _convert(child, depth + 1)

    kind = type(node)
    if kind in _BINARY:
        return call(_BINARY[kind], inner(node.this), inner(node.expression))
    if kind is exp.Paren:
        return _convert(node.this, depth)
    if kind is exp.Column and len(node.parts) == 1 and type(node.this) is exp.Identifier:
        return Column(node.name)
    if kind is exp.Literal:
        return Constant(node.this if node.is_string else _number(node.this))
    if kind is exp.Boolean:
        return Constant(float(node.this))
    if kind is exp.Neg:
        value = inner(node.this)
        if isinstance(value, Constant) and isinstance(value.value, float):
            return Constant(-value.value)
        return call("negate", value)
    if kind is exp.Not:
        return call("equal", inner(node.this), 0)
    if kind is exp.Is and type(node.expression) is exp.Null:
        missing = call("is_missing", inner(node.this))
        return call("equal", missing, 0) if node.args.get("negate") else missing
    if kind is exp.Between:
        value, low, high = inner(node.this), inner(node.args["low"]), inner(node.args["high"])
        _refuse_repeats(value)
        return call("both", call("greater_equal", value, low), call("less_equal", value, high))
    if kind is exp.In and node.expressions:
        value = inner(node.this)
        _refuse_repeats(value)
        return call("greatest", *(call("equal", value, inner(option)) for option in node.expressions))
    if kind is exp.Case and node.this is None and node.args.get("default") is not None:
        branches = node.args["ifs"]
        result = _convert(node.args["default"], depth + len(branches))
        for branch in reversed(branches):
            result = call("if", inner(branch.this), inner(branch.args.get("true")), result)
        return result
    if kind is exp.Anonymous:
        name = node.name.lower()
        return Call(_ALIASES.get(name, name), tuple(map(inner, node.expressions)))
    raise UserError(f"The expression language has no {kind.__name__.lower()!r} form.")


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(f"{text[:40]!r} is not a finite number.")
    return value


def _refuse_repeats(value: Expression) -> None:
    # IN and BETWEEN copy their left side, so nesting them would grow the tree exponentially.
    if isinstance(value, Call) and any(isinstance(arg, Call) for arg in value.args):
        raise UserError("The left side of IN or BETWEEN is a column, or one function of columns.")
