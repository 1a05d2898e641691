"""From a formula's text to its tree. sqlglot parses; only the few forms below are let through."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

from sqlglot import TokenType, exp, parser, tokens
from sqlglot.errors import SqlglotError

from autofs.errors import UserError
from autofs.language.checking import NO_TABLES, Tables, type_of
from autofs.language.function import Type
from autofs.language.functions import FUNCTIONS
from autofs.language.printing import KEYWORDS
from autofs.language.tree import (
    MAX_DEPTH,
    TOO_DEEP,
    Call,
    Column,
    Constant,
    Expression,
    call,
    depth_of,
    reads_a_column,
)
from autofs.table.calendar.units import SPAN_UNITS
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
_ENDS_OF_VALUES = {
    *(TokenType.VAR, TokenType.IDENTIFIER, TokenType.NUMBER, TokenType.STRING, TokenType.R_PAREN),
    *(TokenType.END, TokenType.NULL, TokenType.TRUE, TokenType.FALSE),
}
# The words that start a part of an aggregate, and what follows them.
_PARTS = {
    "by": (TokenType.VAR, TokenType.IDENTIFIER),
    **dict.fromkeys(("last", "next", "within", "skip"), (TokenType.NUMBER,)),
}
_NESTING = {TokenType.L_PAREN: 1, TokenType.CASE: 1, TokenType.R_PAREN: -1, TokenType.END: -1}


class _Parser(parser.Parser):
    """Gives no function a meaning of SQL's."""

    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {}
    SUBQUERY_PREDICATES: ClassVar = {}
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {"CASE": parser.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}


def parse(text: str, kinds: Mapping[str, Kind], tables: Tables = NO_TABLES) -> Expression:
    """Read a formula over columns of the given kinds. Nothing in it is ever run as code.

    ``tables`` has the kinds of each related table's columns.

    Raises ``UserError``, with the reason, for anything outside the language.

    Examples
    --------
    >>> parse("rooms / households", {"rooms": "number", "households": "number"}).op
    'divide'
    """
    return parse_any_length(not_too_long(text), kinds, tables)


def not_too_long(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"A formula may have {MAX_CHARACTERS:,} characters, and this has {len(text):,}.")
    return text


def parse_any_length(text: str, kinds: Mapping[str, Kind], tables: Tables = NO_TABLES) -> Expression:
    """For saved formulas: a plugin may have summed thousands of columns."""
    check_formula(node := parse_untyped(text), kinds, tables)
    return node


def parse_untyped(text: str) -> Expression:
    """The tree of a formula, before its columns and functions are checked."""
    try:
        words = _Tokenizer().tokenize(text)
        _check_words(words)
        statements = _Parser().parse(_as_calls(_with_commas(words)), text)
    except UserError:
        raise
    except RecursionError:
        raise UserError(TOO_DEEP) from None
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise UserError(f"{text[:80]!r} is not a formula of the expression language.") from None
    if len(statements) != 1 or statements[0] is None:
        raise UserError("Give exactly one formula.")
    return _convert(statements[0], 0)


def aggregate(function: str, value: Expression, window: str = "", by: Sequence[str] = ()) -> Call:
    """A statistic of a source's earlier rows. ``window`` is written as in a formula, and ``by`` names shared columns.

    Examples
    --------
    >>> from autofs.plugin import formula
    >>> formula(aggregate("mean", Column("sales", "past"), "last 7d", by=["shop"]))
    'mean(past.sales, by shop, last 7d)'
    """
    keys = [call("by", *map(Column, by))] if by else []
    return call(function, value, *keys, *_window_parts(window))


@lru_cache(1000)
def _window_parts(window: str) -> tuple[Expression, ...]:
    return parse_untyped(f"count(rows, {window})").args[1:] if window else ()  # type: ignore[union-attr]


def check_formula(node: Expression, kinds: Mapping[str, Kind], tables: Tables) -> Type:
    """The type of a feature's values. Raises ``UserError`` if the tree cannot be a feature."""
    # NOT, IN and the like stand for several levels.
    if depth_of(node) > MAX_DEPTH:
        raise UserError(TOO_DEEP)
    if (found := type_of(node, kinds, tables)) == "time":
        raise UserError("A formula gives a number or a text. Take a part of the time, such as hour(...).")
    if not reads_a_column(node):
        raise UserError("A formula must read a column.")
    return found


def _check_words(words: list[tokens.Token]) -> None:
    """Keep the parser from the parts of SQL's grammar that the language lacks, where it may backtrack for long."""
    depth = 0
    for word in words:
        if word.token_type not in _WORDS:
            raise UserError(f"The expression language has no {word.text[:40]!r}.")
        depth += _NESTING.get(word.token_type, 0)
        if depth > 2 * MAX_DEPTH:
            raise UserError(TOO_DEEP)


def _with_commas(words: list[tokens.Token]) -> list[tokens.Token]:
    """An aggregate's keys and window may follow its value with no comma, as its condition does."""
    result = words[:1]
    for before, word, after in zip(words, words[1:], [*words[2:], None], strict=False):
        name = word.text.lower() if word.token_type == TokenType.VAR else ""
        if after and after.token_type in _PARTS.get(name, ()) and before.token_type in _ENDS_OF_VALUES:
            result.append(tokens.Token(TokenType.COMMA, ","))
        result.append(word)
    return result


def _as_calls(words: list[tokens.Token]) -> list[tokens.Token]:
    """Spell an aggregate's parts as calls, which SQL's grammar can read.

    ``x where c`` becomes ``x, where(c)``, ``by k`` becomes ``by(k)``, ``last 90d`` becomes ``last(90, 'd')``, and
    ``7d ago`` becomes ``ago(7, 'd')``. These words can still name columns, since no value ever follows another.
    """
    comma, left, right = (tokens.Token(tokens.Tokenizer.SINGLE_TOKENS[sign], sign) for sign in ",()")
    kinds = [*(word.token_type for word in words), None, None]
    names = [*(word.text.lower() if word.token_type == TokenType.VAR else "" for word in words), "", ""]
    result: list[tokens.Token] = []
    # The depths at which a bracket of ours is open.
    depth, opened, at = 0, list[int](), 0
    while at < len(words):
        word, name = words[at], names[at]
        if opened[-1:] == [depth] and kinds[at] in (TokenType.COMMA, TokenType.R_PAREN):
            opened.pop()
            result.append(right)
        depth += _NESTING.get(word.token_type, 0)
        starts_argument = kinds[at - 1] == TokenType.COMMA
        if name == "where" and kinds[at - 1] in _ENDS_OF_VALUES:
            result += [comma, word, left]
            opened.append(depth)
        elif name == "by" and starts_argument and kinds[at + 1] in _PARTS[name]:
            result += [word, left]
            opened.append(depth)
        elif name != "by" and kinds[at + 1] in _PARTS.get(name, ()):
            unit = [comma, tokens.Token.string(names[at + 2])] if names[at + 2] else []
            result += [word, left, words[at + 1], *unit, right]
            at += 2 if unit else 1
        elif kinds[at] == TokenType.NUMBER and starts_argument and names[at + 1] in SPAN_UNITS:
            is_offset, unit = names[at + 2] == "ago", [comma, tokens.Token.string(names[at + 1])]
            result += [tokens.Token.var("ago" if is_offset else "span"), left, word, *unit, right]
            at += 2 if is_offset else 1
        else:
            result.append(word)
        at += 1
    return result


def _aggregate(name: str, args: list[Expression]) -> Call:
    """A condition joins the value before it, and a bare name there is a table's. Keys follow any constants."""
    if (
        args
        and isinstance(args[0], Column)
        and not args[0].table
        and "table" in FUNCTIONS[name].parameters[0]
    ):
        args[0] = Column("", args[0].name)
    match args:
        case [value, Call("where", (condition,)), *window]:
            args = [call("where", value, condition), *window]
    match args:
        case [value, Call("by", _) as keys, *rest] if count := len(FUNCTIONS[name].parameters) - 1:
            args = [value, *rest[:count], keys, *rest[count:]]
    return Call(name, tuple(args))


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
    if kind is exp.Column and len(node.parts) <= 2 and type(node.this) is exp.Identifier:
        return Column(node.name, node.table)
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
        if (name := node.name.lower()) in FUNCTIONS and FUNCTIONS[name].role in ("aggregate", "event"):
            return _aggregate(name, [*map(inner, node.expressions)])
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
