"""All the other rows that a run's features may read, behind one face. Other code does not ask which there are."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.language.checking import Tables
from autofs.language.evaluation import from_other_rows
from autofs.language.functions import role_of
from autofs.language.tree import Call, Expression, columns_of
from autofs.language.windows import Leaf, aggregates_in, tables_of
from autofs.scoring.splits import Split
from autofs.sources.past import Past, past_name
from autofs.sources.related.cache import AggregateCache
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph
from autofs.sources.series import new_rows
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.sources.staleness import Stale
from autofs.table.calendar.clocks import Clock, on_clock
from autofs.table.cells import quoted
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.target import Target
from autofs.terms import Notice

Warn = Callable[[Notice], None]


@dataclass(frozen=True, eq=False)
class Sources:
    """Related tables, the table's own past, and a forecast's series. Any may be absent.

    ``clock`` is that of the main table's ``time``. ``cache`` keeps the related tables' aggregates for some rows.
    A pipeline that was loaded without its file of rows ``lacks_rows`` of its own past.
    """

    database: Database | None = None
    past: Past | None = None
    panel: Panel | None = None
    time: str | None = None
    clock: Clock | None = None
    cache: AggregateCache | None = None
    lacks_rows: bool = False

    @property
    def past_name(self) -> str | None:
        """What formulas call the table's own past, if it has one."""
        if self.panel:
            return past_name(self.database.names if self.database else ())
        return self.past.name if self.past else None

    @cached_property
    def own_past(self) -> Past:
        """In a forecast, that is its series' rows."""
        past = self.panel.as_past(str(self.past_name)) if self.panel else self.past
        assert past is not None
        return past

    @cached_property
    def kinds(self) -> Tables:
        """The kinds of the columns that formulas read in other rows."""
        own = {self.past.name: self.past.kinds} if self.past else {}
        if self.panel:
            own = dict.fromkeys(("", str(self.past_name)), self.panel.kinds)
        return ChainMap(own, self.graph.kinds)  # type: ignore[arg-type]

    @cached_property
    def is_empty(self) -> bool:
        return not self.kinds

    @property
    def reads_new_rows(self) -> bool:
        """Whether a new row's features may depend on the other new rows."""
        return self.past_name is not None

    def values(
        self, rows: pl.DataFrame, nodes: Sequence[Leaf], cv: Sequence[Split] = ()
    ) -> dict[Leaf, pl.Series]:
        """Aggregates and functions of series, for typed rows. Training rows come with their folds, in ``cv``."""
        series, own, related = self.parted(nodes) if self.past_name else ([], [], list(nodes))
        found: dict[Leaf, pl.Series] = {}
        if self.panel and series:
            found |= self.panel.values(rows, series).items()
        if own:
            found |= self.own_past.values(rows, own, self.panel.after_origins(rows) if self.panel else None)
        if database := self.database:
            # The labels differ from fold to fold, so they are not cached.
            if of_labels := [node for node in related if database.graph.reads_labels(node)]:
                is_hidden = cv and database.graph.time is None
                found |= (
                    database.out_of_fold(rows, of_labels, cv)
                    if is_hidden
                    else database.values(rows, of_labels)
                )
            if others := [node for node in related if node not in found]:
                found |= (self.cache or database).values(rows, others)
        return found

    def reads_untimed_labels(self, node: Expression) -> bool:
        """A training row's own label is among them, so its value has to be cross-fitted."""
        return self.graph.time is None and self.graph.reads_labels(node)

    def parted(self, nodes: Iterable[Expression]) -> tuple[list[Call], list[Leaf], list[Leaf]]:
        """What these expressions read: of the series, of the table's own past, and of related tables."""
        series, own, related = _parted(tuple(nodes), self.past_name)
        return [*series], [*own], [*related]

    def check(self, node: Expression) -> None:
        """Raise ``UserError`` if a well-typed formula's aggregates do not suit their sources."""
        for leaf in aggregates_in([node]):
            if self.past_name in tables_of(leaf):
                self.own_past.check(leaf)
            elif self.database:
                self.database.graph.readings([leaf])

    @property
    def graph(self) -> Graph:
        """How the related tables join. It has no links if there are none."""
        return self.database.graph if self.database else Graph({}, None, False)

    def keys(self) -> list[str]:
        """The main table's columns that place a row among the related tables."""
        return self.graph.inputs()

    @property
    def past_only(self) -> Sequence[str]:
        """A forecast's columns that are not known ahead."""
        return self.panel.observed if self.panel else ()

    def inputs(self, nodes: Sequence[Expression]) -> list[str]:
        """The main table's columns that these expressions need in order to read other rows."""
        _, own, related = self.parted(nodes)
        keys = [*self.graph.only(related).inputs(), *(name for node in related for name in columns_of(node))]
        return [name for name in (*keys, *(self.past.inputs(own) if self.past else ())) if name != ORIGIN]

    def columns_behind(self, nodes: Sequence[Expression]) -> list[str]:
        """``inputs``, and those that place a forecast's row."""
        placing = [*self.panel.series, self.panel.time] if self.panel and any(self.parted(nodes)) else []
        return [*self.inputs(nodes), *placing]

    def only(
        self, nodes: Sequence[Expression], inputs: Collection[str], whole: Sequence[str] = ()
    ) -> Sources:
        """What a pipeline of these expressions and ``inputs`` has to store. Members read the ``whole`` columns."""
        _, own, related = self.parted(nodes)
        database = self.database and self.database.only(related)
        past = self.past and self.past.only(own, list(inputs))
        panel = self.panel and self.panel.only(
            nodes, inputs, [*whole, *(self.own_past.inputs(own) if own else ())]
        )
        return replace(self, database=database, past=past, panel=panel, cache=None)

    def cached(self, frame: pl.DataFrame, rows: Sequence[np.ndarray]) -> Sources:
        """With a cache of the related tables' aggregates for these rows of the main table."""
        return replace(self, cache=AggregateCache(self.database, frame, rows)) if self.database else self

    def seconds_for(self, nodes: Iterable[Expression]) -> float:
        """The time that the cache has saved these expressions, which a fit without it will need."""
        return self.cache.seconds_for(self.parted(nodes)[2]) if self.cache else 0.0

    def knowing(self, rows: np.ndarray) -> Sources:
        """With only these rows of the main table in the related table of labels."""
        return replace(self, database=self.database.knowing(rows)) if self.database else self

    def hiding(self, hidden: np.ndarray, readers: np.ndarray) -> Sources:
        """With the targets of the main table's ``hidden`` rows unknown to its ``readers``."""
        past = self.past and self.past.hiding(hidden, readers)
        return self if past is self.past else replace(self, past=past)

    def without(self, rows: np.ndarray) -> Sources:
        """With these rows of the main table no longer part of its past."""
        if self.past is None:
            return self
        known = self.past.known.copy()
        known[rows] = np.nan
        return replace(self, past=replace(self.past, known=known))

    def with_tables(self, related: Mapping[str, Any], database: Any, warn: Warn) -> Sources:
        """With these files or frames, and the other tables from ``database``, in place of the stored ones."""
        return replace(self, database=self._related().replaced(related, database, warn))

    def with_events(self, related: Mapping[str, Any], warn: Warn) -> Sources:
        """With the rows of these files or frames after the stored ones."""
        return replace(self, database=self._related().added(related, warn))

    def _related(self) -> Database:
        if self.database is None:
            raise UserError("This pipeline was fitted without related tables. Leave them out.")
        return self.database

    def with_history(self, rows: pl.DataFrame, schema: Schema, target: Target | None, warn: Warn) -> Sources:
        """With newer rows and their targets."""
        if not (target and self.past_name):
            raise UserError("This pipeline is no forecast, and reads no earlier rows. Leave the history out.")
        if (given := new_rows.target_in(rows, target)) is None:
            raise UserError(
                f"The history lacks the target {target.name!r}. {nearest(target.name, rows.columns)}"
            )
        is_missing = np.isnan(target.encode(given))
        if lost := int(is_missing.sum()) - given.null_count():
            message = (
                f"{lost:,} of {rows.height:,} rows of the history have a target that is taken as missing"
            )
            warn(
                Notice(
                    "missing_target",
                    target.name,
                    f"{message}: {quoted(given.filter(is_missing).drop_nulls())}.",
                )
            )
        if self.panel:
            typed = new_rows.typed_rows(self.panel, rows, target, self._parser(warn), warn)
            return replace(self, panel=new_rows.with_history(self.panel, typed), lacks_rows=False)
        return replace(self._with_rows(self._parser(warn)(schema, rows), rows, target), lacks_rows=False)

    def placed(
        self,
        rows: pl.DataFrame,
        schema: Schema,
        target: Target | None,
        warn: Warn,
        missing: Mapping[str, float] = {},
    ) -> tuple[pl.DataFrame, Sources]:
        """New rows as typed ones, and the sources with these rows in them.

        Columns were so often ``missing`` in training.
        """
        self._require_rows()
        parse = self._parser(warn)
        if self.panel and target:
            frame, panel = new_rows.placed(
                self.panel, new_rows.typed_rows(self.panel, rows, target, parse, warn)
            )
            sources = self if panel is self.panel else replace(self, panel=panel)
            new_rows.refuse_empty(panel, frame, missing)
        else:
            frame = parse(schema, rows)
            sources = self._with_rows(frame, rows, target)
        return frame, sources

    def stale_rows(self, rows: pl.DataFrame) -> list[Stale]:
        """Of typed rows, for each source that has too little that is recent."""
        return [stale for source in (self.database, self.past) if source for stale in source.stale_rows(rows)]

    def may_go_stale(self, node: Expression, of_tables: bool = True) -> bool:
        """Whether it reads the table's past or, with ``of_tables``, events. A forecast's rows cannot."""
        if self.panel:
            return False
        _, own, related = self.parted([node])
        return bool(own) or (of_tables and bool(self.graph.only(related).watched()))

    def without_rows(self) -> Sources:
        """What can be shared. It is these very sources if they store no rows."""
        database, past, panel = self.database, self.past, self.panel
        if not (past or panel or (database and database.stored)):
            return self
        return replace(
            self,
            database=database and replace(database, tables={}),
            past=past and past.without_rows(),
            panel=panel and replace(panel, frame=panel.frame.clear()),
            lacks_rows=bool(past or panel),
        )

    def _require_rows(self) -> None:
        if self.lacks_rows:
            raise UserError(
                "This pipeline reads earlier rows, and its file of rows is not beside it. Put that file there, or give "
                "the earlier rows with --history or history=."
            )

    def with_typed(self, rows: pl.DataFrame, targets: pl.Series | None) -> Sources:
        """With these typed rows in the table's stored past."""
        return replace(self, past=self.past.with_rows(rows, targets)) if self.past else self

    def future_rows(self, warn: Warn) -> pl.DataFrame:
        """Each series and time of a forecast's horizon, as the training rows wrote them."""
        if self.panel is None:
            raise UserError(
                "This pipeline is no forecast. Use predict on rows of your own, or fit with --horizon."
            )
        self._require_rows()
        return new_rows.future_rows(self.panel, warn)

    def get_state(self) -> dict[str, Any]:
        parts = {"database": self.database, "past": self.past, "panel": self.panel}
        states = {name: part and part.get_state() for name, part in parts.items()}
        return states | {
            "time": self.time,
            "clock": self.clock and asdict(self.clock),
            "lacks_rows": self.lacks_rows,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Sources:
        return cls(
            state["database"] and Database.from_state(state["database"]),
            state["past"] and Past.from_state(state["past"]),
            state["panel"] and Panel.from_state(state["panel"]),
            state["time"],
            state["clock"] and Clock(**state["clock"]),
            lacks_rows=state["lacks_rows"],
        )

    def _with_rows(self, typed: pl.DataFrame, rows: pl.DataFrame, target: Target | None) -> Sources:
        if self.past is None:
            return self
        given = None if target is None else new_rows.target_in(rows, target)
        targets = None if target is None or given is None else target.as_feature(target.encode(given))
        return self.with_typed(typed, targets)

    def _parser(self, warn: Warn) -> new_rows.Parse:
        """Reads new rows by a schema, with their time on the training rows' clock if other rows are read by it."""

        def parse(schema: Schema, rows: pl.DataFrame) -> pl.DataFrame:
            typed = schema.parse(rows, warn)
            if not typed.height:
                raise UserError("There are no rows. Give a table with at least one.")
            if (
                self.clock
                and self.time
                and self.time in rows.columns
                and self.time in typed.columns
                and self.kinds
            ):
                times = on_clock(rows.get_column(self.time), typed.get_column(self.time), self.clock)
                typed = typed.replace_column(typed.get_column_index(self.time), times)
            return typed

        return parse


@lru_cache(64)
def _parted(nodes: tuple[Expression, ...], past: str | None) -> tuple[list[Call], list[Leaf], list[Leaf]]:
    """Each request for one row asks this of the same trees."""
    leaves = from_other_rows(nodes)
    series = [node for node in leaves if isinstance(node, Call) and role_of(node) == "series"]
    rest = [node for node in leaves if role_of(node) != "series"]
    own = dict.fromkeys(node for node in rest if past in tables_of(node))
    return series, list(own), [node for node in rest if node not in own]
