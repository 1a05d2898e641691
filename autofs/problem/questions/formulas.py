"""A question's two formulas: the target, which looks ahead, and the condition, which may not."""

from __future__ import annotations

from dataclasses import dataclass

from autofs.errors import UserError, nearest
from autofs.features.graph import located
from autofs.language.functions import FUNCTIONS, RESERVED, calls_in
from autofs.language.parsing import parse_untyped
from autofs.language.spans import Span
from autofs.language.tree import Call, Expression, walk
from autofs.language.windows import Aggregate, aggregates_in, constant_of
from autofs.recipe.schema import Data

_EXAMPLE = "count(invoices, next 60d) = 0"


@dataclass(frozen=True)
class Question:
    target: Expression
    where: Expression | None

    @classmethod
    def of(cls, data: Data) -> Question:
        with located("In the target: "):
            target = parse_untyped(str(data.target))
            _check_target(target)
        with located("In where: "):
            where = None if data.where is None else parse_untyped(data.where)
        if where and looks_ahead(where):
            raise UserError(
                "where has a next, so it would choose the rows by their future, which is not known when they are "
                "scored. Use last there, or put the condition in the target."
            )
        question = cls(target, where)
        for call in calls_in(question.nodes, "lookup", "series", "scale"):
            raise UserError(f"A question cannot hold {call.op}. It reads only the database's own rows.")
        return question

    @property
    def nodes(self) -> list[Expression]:
        return [self.target, *filter(None, [self.where])]

    @property
    def ahead(self) -> dict[Call, Span]:
        """The target's aggregates of the future."""
        return {node: span_of(node) for node in calls_in([self.target], "aggregate") if looks_ahead(node)}

    @property
    def span(self) -> Span:
        """How long a label takes to become known."""
        return max(self.ahead.values(), key=lambda span: span.size)

    @property
    def memory(self) -> float:
        """The longest span that it reads, on either side of the cut-off."""
        leaves = aggregates_in(map(turned_back, self.nodes))
        return max(span.size for leaf in leaves for span in Aggregate.of(leaf).window.spans)


def looks_ahead(node: Expression) -> bool:
    return any(isinstance(part, Call) and part.op == "next" for part in walk(node))


def turned_back(node: Expression) -> Expression:
    """With ``last`` for each ``next``. At the span's end, that gives what ``next`` does at its start."""
    if not isinstance(node, Call):
        return node
    return Call("last" if node.op == "next" else node.op, tuple(map(turned_back, node.args)))


def span_of(node: Call) -> Span:
    parts = {part.op: part.args for part in node.args[1:] if isinstance(part, Call)}
    span = constant_of(Call("span", parts["next"]))
    if span is None or span.unit == "units" or parts.keys() & {"last", "within", "ago", "skip"}:
        raise UserError(
            f"next takes one length of time, in s, min, h, d or w, and no other window, as in {_EXAMPLE}."
        )
    return span


def _check_target(target: Expression) -> None:
    if not looks_ahead(target):
        raise UserError(
            f"It has no next, so it is known at the cut-off and there is nothing to predict. Write it as {_EXAMPLE}."
        )
    for part in walk(target):
        if isinstance(part, Call) and part.op not in (*FUNCTIONS, *RESERVED):
            raise UserError(f"There is no function {part.op!r}. {nearest(part.op, FUNCTIONS)}")
    outer = [node for node in aggregates_in([target]) if isinstance(node, Call)]
    windows = [
        part for node in outer for part in node.args[1:] if isinstance(part, Call) and part.op == "next"
    ]
    if len(windows) < sum(isinstance(part, Call) and part.op == "next" for part in walk(target)):
        raise UserError(f"next is the window of an aggregate that stands in no other, as in {_EXAMPLE}.")
    for node in filter(looks_ahead, outer):
        span_of(node)
        function = FUNCTIONS[node.op]
        if function.timed or function.window or Aggregate.of(turned_back(node)).reads_age:  # type: ignore[arg-type]
            raise UserError(
                f"{node.op if function.timed or function.window else 'age'} looks back in time, so it takes no "
                f"next. To ask how soon, count in a shorter span, as in {_EXAMPLE}."
            )
