"""A question's entities, and what its formulas say of them at any cut-off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import evaluate
from autofs.language.parsing import check_formula
from autofs.language.printing import formula
from autofs.language.tree import Call, Column, Expression, call, substituted
from autofs.language.windows import Leaf, aggregates_in, tables_of
from autofs.problem.database_keys import keys_of, readable_sample
from autofs.problem.event_times import dates_in, without_births
from autofs.problem.foreign_keys import written_out
from autofs.problem.questions.formulas import Question, looks_ahead, span_of, turned_back
from autofs.problem.questions.summaries import summary_columns
from autofs.problem.reading import make_dataset
from autofs.problem.typed_columns import require_columns
from autofs.recipe.schema import Data, RelatedTable
from autofs.sources.events import key_frame
from autofs.sources.related.database import Database
from autofs.sources.related.graph import is_readable
from autofs.sources.related.tables import known_at
from autofs.table.calendar.clocks import UTC
from autofs.table.calendar.units import DAY
from autofs.table.frames import pick
from autofs.table.io.databases import DatabaseTable, Key, table_names
from autofs.table.kinds.clues import named_like_birth
from autofs.terms import Kind

CUTOFF = "cutoff"
_SAMPLED = 5000


@dataclass(frozen=True, eq=False)
class Entities:
    """``keys`` has a row for each entity, as the database holds it, and ``typed`` the same as formulas read it.

    ``data`` is the recipe's section, with its related tables, its time and its zone written out.
    """

    data: Data
    question: Question
    keys: pl.DataFrame
    typed: pl.DataFrame
    database: Database

    @classmethod
    def of(cls, data: Data) -> Entities:
        question, address = Question.of(data), str(data.database)
        table = DatabaseTable(address, ".".join(DatabaseTable(address, str(data.entity)).parts()))
        joins = [] if data.tables else keys_of(address)
        keys = _keys_in(table, names := _key_names(data, table.name, joins))
        time = data.time or CUTOFF
        if time in names:
            raise UserError(f"The cut-offs would be named {time!r}, as a key is. Name them with --time.")
        # A database keeps no zone with its times, so its days are those of UTC unless the recipe says otherwise.
        zone = data.zone or (None if Path(address).is_dir() else UTC)
        kinds = {name: kind for name, kind in data.kinds.items() if name in names} | {time: "datetime"}
        rows = keys.hstack([_some_times(address, keys.height).alias(time)])
        data = data.model_copy(update={"time": time, "zone": zone, "entity": table.name})
        bare = Data(
            **{field: getattr(data, field) for field in ("database", "time", "zone", "allow", "missing")}
        )
        bare = bare.model_copy(update={"kinds": kinds, "related": data.related})
        related = written_out(bare, rows, [*joins, Key("", names, table.name, names)]).tables
        found = make_dataset(bare.model_copy(update={"related": _needed(related, question)}), rows)
        assert found.sources.database
        data = data.model_copy(update={"related": related})
        question = _checked(question, found.table.schema.kinds, found.sources.database, own_entry(data))
        return cls(data, question, keys, pick(found.table.frame, names), found.sources.database)

    def at(self, cutoffs: Sequence[datetime], with_labels: bool) -> pl.DataFrame:
        """The key and the cut-off of each entity that exists then and meets the condition."""
        time, count = str(self.data.time), self.keys.height
        which = np.tile(np.arange(count), len(cutoffs))
        times = pl.Series(time, np.repeat(np.array(cutoffs, "M8[us]"), count))
        for condition in filter(None, (self._exists, self.question.where)):
            if len(which):
                is_kept = self._values(condition, self.typed[which].hstack([times])).fill_null(0) != 0
                which, times = which[is_kept.to_numpy()], times.filter(is_kept)
        rows = self.keys[which].hstack([times])
        if with_labels and rows.height:
            labels = self._values(self.question.target, self.typed[which].hstack([times]))
            rows = rows.hstack([labels.alias(str(self.data.target))])
        return rows

    def event_times(self) -> Iterator[tuple[str, pl.LazyFrame]]:
        """Each table whose future the target reads, and when its rows became known."""
        for node in self.question.ahead:
            chain = self.database.graph.reading(turned_back(node)).chain  # type: ignore[arg-type]
            link = next(one for one in chain if one.time)
            yield link.table, self.database.rows_of(link).scan.select(time=known_at(link)).drop_nulls()

    def summary_columns(self) -> list[str]:
        own = own_entry(self.data)
        events = [name for name in self._signs if name != own]
        found = summary_columns(self.database, own, events, self._today) if own else []
        return [name for name in found if not {name, f"{own}.{name}"} & {*self.data.allow}]

    @cached_property
    def _signs(self) -> list[str]:
        """The entity's own table if it has a time, and the nearest tables of its events."""
        graph, own, signs = self.database.graph, own_entry(self.data), dict[str, str]()
        for name, link in graph.links.items():
            first = (chain := graph.chain(name))[0]
            is_own = name == own or (not first.unique and first.to in (None, own))
            if link.time and is_own and not named_like_birth(link.time) and is_readable(chain):
                signs.setdefault(first.name, name)
        return [*signs.values()]

    @cached_property
    def _today(self) -> pl.DataFrame:
        """A sample of the entities, after all that has happened."""
        rows = self.typed.gather_every(1 + self.typed.height // _SAMPLED)
        return rows.hstack(
            [
                pl.Series(
                    self.data.time, np.full(rows.height, np.datetime64("today").astype("M8[us]") + 2 * DAY)
                )
            ]
        )

    @cached_property
    def _exists(self) -> Expression | None:
        """An entity is there from its own row's time, or else from its first event. Its row alone tells the future.

        Where most never have an event, as with claims, one does not mark their start.
        """
        if not self._signs:
            return None
        events = call("sum_of", *(call("count", Column("", name)) for name in self._signs), 0)
        return events if 2 * (self._values(events, self._today) > 0).sum() >= self._today.height else None

    def _values(self, node: Expression, rows: pl.DataFrame) -> pl.Series:
        time = str(self.data.time)

        def value(leaf: Leaf) -> pl.Series:
            if isinstance(leaf, Column) and not leaf.table:
                return rows.get_column(leaf.name)
            then = rows
            if isinstance(leaf, Call) and looks_ahead(leaf):
                later = rows.get_column(time) + timedelta(microseconds=span_of(leaf).size)
                then = pl.DataFrame(rows.to_dict() | {time: later})
            return self.database.values(then, [back := cast(Leaf, turned_back(leaf))])[back]

        return evaluate([node], value)[0]


def _key_names(data: Data, table: str, joins: Sequence[Key]) -> tuple[str, ...]:
    """The columns that the listed tables join by, or else those that most tables refer to, or else its primary key."""
    if data.joining_keys:
        return tuple(data.joining_keys)
    referred = [key.theirs for key in joins if key.parent == table]
    primary = [key.columns for key in joins if key.table == table and not key.parent]
    if not (referred or primary):
        raise UserError(
            f"The table {table!r} has no key that tells its rows apart or that another table refers to. Name another "
            "with --entity, or list the joins under data.related."
        )
    return max([*primary, *referred], key=referred.count)


def _keys_in(table: DatabaseTable, names: Sequence[str]) -> pl.DataFrame:
    batches = []
    for batch in table.batches(10**6):
        require_columns(batch.columns, names, "the entity's key", f"The table {table.name!r}")
        batches.append(key_frame(batch, names))
    keys = pl.concat(batches, how="vertical_relaxed").drop_nulls().unique().sort(pl.all())
    if not keys.height:
        raise UserError(f"The table {table.name!r} has no rows. Name another with --entity.")
    return pl.DataFrame(dict(zip(names, keys, strict=True)))


def _some_times(address: str, count: int) -> pl.Series:
    """Days from the middle of the tables' dates. They stand in for the cut-offs while the tables are read."""
    samples = (readable_sample(address, name) for name in table_names(address))
    dates = (
        times for rows in samples if rows is not None for times in without_births(dates_in(rows)).values()
    )
    middles = [times.median() for times in dates if times.count()] or [datetime.now()]
    return pl.Series(np.resize(np.array(sorted(middles), "M8[D]").astype("M8[us]"), count))  # type: ignore[type-var]


def own_entry(data: Data) -> str | None:
    """The name of the entity's own table among the related ones."""
    entries = data.tables.items()
    return next((name for name, one in entries if one.to is None and one.table == data.entity), None)


def _needed(related: dict[str, RelatedTable], question: Question) -> dict[str, RelatedTable]:
    """The tables that the question names, and those that tell when an entity first appeared."""
    named = [name for node in question.nodes for name in tables_of(node)]
    if not {*named} <= related.keys():
        return related
    for name in named:
        named += [above] if (above := related[name].to) in related and above not in named else []
    untimed = [name for name, one in related.items() if one.to is None and not one.time]
    return {name: one for name, one in related.items() if name in named or one.to in (None, *untimed)}


def _checked(question: Question, kinds: dict[str, Kind], database: Database, own: str | None) -> Question:
    """A bare name is a column of the entity's own table."""
    graph = database.graph
    others = {name: kind for name, kind in graph.kinds[own].items() if name not in kinds} if own else {}
    bare = {name: Column(name, str(own)) for name in others}
    target, where = (node and substituted(node, bare) for node in (question.target, question.where))
    for title, node in (("In the target: ", target), ("In where: ", where)):
        try:
            if node:
                result = check_formula(plain := turned_back(node), kinds | others, graph.kinds)
                graph.readings(aggregates_in([plain]))
                if node is where and result != "number":
                    raise UserError("It is a condition, such as count(invoices, last 180d) > 0.")
        except UserError as error:
            message = str(error)
            for leaf in question.ahead:
                message = message.replace(formula(turned_back(leaf)), formula(leaf))
            raise UserError(title + message) from None
    assert target
    return Question(target, where)
