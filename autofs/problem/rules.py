"""The one-line rules that an analyst would try first in a database: a count, a sum, a rate, the time since."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from autofs.errors import UserError
from autofs.language.parsing import aggregate, check_formula
from autofs.language.tree import Call, Column, Expression, call
from autofs.language.windows import tables_of
from autofs.problem.dataset import Dataset
from autofs.problem.questions.formulas import Question, turned_back
from autofs.recipe.schema import Data
from autofs.sources.related.graph import Graph
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import DAY, SECOND
from autofs.table.kinds.clues import named_like_id

_MOST_RULES, _MOST_COLUMNS, _SPANS = 48, 3, 3


def simple_rules(data: Dataset, section: Data) -> tuple[Expression, ...]:
    """A question's own come first, and then those of the nearest tables. A forecast has its naive ones instead."""
    if data.sources.database is None or section.horizon is not None or data.task == "clustering":
        return ()
    graph = data.sources.graph
    span = data.splitter.gap * SECOND if graph.dated else 0.0

    def readable() -> Iterator[Expression]:
        for node in dict.fromkeys([*_of_question(section, span), *_of_tables(graph, span)]):
            with suppress(UserError):
                if check_formula(node, data.table.schema.kinds, data.sources.kinds) == "number":
                    data.sources.check(node)
                    yield node

    return tuple(islice(readable(), _MOST_RULES))


def _of_question(section: Data, span: float) -> Iterator[Expression]:
    """That it goes on as it was."""
    if section.entity is not None:
        question = Question.of(section)
        yield turned_back(question.target)
        for node in question.ahead:
            whole = Call(node.op, tuple(arg for arg in node.args if getattr(arg, "op", "") != "next"))
            yield from _rates(whole, span) if node.op in ("count", "sum") else [whole]


def _of_tables(graph: Graph, span: float) -> Iterator[Expression]:
    keys = {key for link in graph.links.values() for key in (*link.keys, *link.keys.values())}
    for name, link in graph.links.items():
        if link.unique or link.table == graph.labels:
            continue
        numbers = [one for one, kind in link.schema.kinds.items() if kind in ("number", "boolean")]
        numbers = [one for one in numbers if one not in keys and not named_like_id(one)][:_MOST_COLUMNS]
        columns = [Column(one, name) for one in numbers]
        yield aggregate("time_since_last", Column("", name))
        yield from (aggregate("mean", column) for column in columns)
        for function, value in [("count", Column("", name)), *(("sum", column) for column in columns)]:
            yield from _rates(aggregate(function, value), span)


def _rates(total: Call, span: float) -> Iterator[Expression]:
    """The total in the last ``span``, in the last few, and for each since the first event."""
    if not span:
        yield total
        return
    last, few = (
        aggregate(total.op, total.args[0], f"last {written_span(n * span, True)}") for n in (1, _SPANS)
    )
    days, first = float(f"{span / DAY:.6g}"), aggregate("time_since_first", Column("", tables_of(total)[0]))
    yield from (last, few, call("divide", call("multiply", days, total), call("greatest", first, days)))
