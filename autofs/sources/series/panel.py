"""The known rows of a forecast's series, and the values of lags and windows for any rows."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import evaluate
from autofs.language.functions import FUNCTIONS
from autofs.language.printing import formula
from autofs.language.series import SeriesValue, is_of_time, lengths_of, series_in
from autofs.language.tree import Call, Column, Expression, columns_of
from autofs.sources.events import Timing
from autofs.sources.past import Past
from autofs.sources.series.reader import MemoryCalendar, MemoryReader
from autofs.sources.series.values import FARTHEST_STEP, SeriesIndex, SeriesValues, packed, unpacked
from autofs.table.calendar.finding import stray_time
from autofs.table.calendar.spelling import Spelling
from autofs.table.calendar.steps import Steps
from autofs.table.calendar.units import shown, time_numbers
from autofs.table.frames import pick
from autofs.table.kinds.schema import Schema
from autofs.terms import Kind

# The column that holds the time of each row's origin. No column of a user's starts with a space.
ORIGIN = " origin"
# In a panel of more rows, a call for a few series reads only those.
_KEPT_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """``frame`` has a row for each series and step: the typed columns of ``schema``, and the target.

    ``static`` columns never change within a series. ``holidays`` are days since 1970, in order. ``spelling``
    is how its times came. If ``absent_is_zero``, it has a row with a target of 0 for each that a series lacked.
    With ``ends_apart``, each series' horizon follows its own last target.
    """

    frame: pl.DataFrame
    schema: Schema
    steps: Steps
    horizon: int
    time: str
    target: str
    series: tuple[str, ...] = ()
    observed: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    holidays: np.ndarray | None = None
    spelling: Spelling = field(default_factory=Spelling)
    absent_is_zero: bool = False
    ends_apart: bool = True
    _sorted: dict[tuple[str, ...], SeriesIndex] = field(default_factory=dict, init=False)
    _values: dict[SeriesValue, SeriesValues] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Panel, tuple(
            getattr(self, name) for name, one in self.__dataclass_fields__.items() if one.init
        )

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {**self.schema.kinds, self.target: "number"}

    @cached_property
    def row_steps(self) -> np.ndarray:
        return self.steps_of(self.frame)

    @cached_property
    def is_known(self) -> np.ndarray:
        return self.frame.get_column(self.target).is_not_null().to_numpy()

    @cached_property
    def last(self) -> int:
        """The last step with a target, in any series."""
        return int(self.row_steps[self.is_known].max())

    def ends_of(self, rows: pl.DataFrame) -> np.ndarray:
        """The last step with a target in each row's series. For a series with none, the panel's."""
        return self._ends[self.sorted_by(self.series).codes(rows)]

    @cached_property
    def _ends(self) -> np.ndarray:
        order = self.sorted_by(self.series)
        ends = np.full(len(order.starts), self.last)
        codes, steps = unpacked(order.places[self.is_known[order.rows]])
        ends[codes] = steps if self.ends_apart else self.last
        return ends

    def steps_of(self, rows: pl.DataFrame) -> np.ndarray:
        steps = self.steps.of(rows.get_column(self.time))
        if (off := np.isnan(steps) & rows.get_column(self.time).is_not_null().to_numpy()).any():
            raise UserError(
                f"The row with {self.named(rows, int(off.argmax()))} is at a time of the day or week that no "
                "training row had. Leave such rows out, or fit again with some."
            )
        if (far := np.abs(steps) >= FARTHEST_STEP).any():
            raise UserError(f"{self.named(rows, int(far.argmax()))} is too many steps from the other times.")
        return steps

    def sorted_by(self, names: tuple[str, ...]) -> SeriesIndex:
        if names not in self._sorted:
            self._sorted[names] = SeriesIndex(self.frame, names, self.row_steps)
        return self._sorted[names]

    def named(self, rows: pl.DataFrame, row: int) -> str:
        """A row's series and time, for a message."""
        keys = (f"{name} {shown(rows.get_column(name)[row])}" for name in self.series)
        return ", ".join(
            [*keys, f"{self.time} {self.steps.shown_time(rows.get_column(self.time).slice(row, 1))}"]
        )

    def refuse_repeats(self, rows: pl.DataFrame) -> None:
        if rows.height < 2:
            return
        order = (
            self.sorted_by(self.series)
            if rows is self.frame
            else SeriesIndex(rows, self.series, self.steps_of(rows))
        )
        if len(again := np.flatnonzero(np.diff(order.places) == 0)):
            first, second = (self.named(rows, int(order.rows[again[0] + i])) for i in (0, 1))
            which = f"Two rows have {first}"
            if first != second:
                which = f"The rows with {first} and with {second} fall in one step of {self.steps.in_words()}"
            raise UserError(
                f"{which}, and {len(again):,} in all repeat another. A forecast takes one row for each series and "
                "time. Name each column that tells the series apart with --series, or add such rows up."
            )

    def refuse_strays(self, among: pl.DataFrame) -> None:
        """Stop if one of these rows, which are among its own, is dated far from all others."""
        steps = self.row_steps[self.is_known]
        if (stray := stray_time(steps)) is not None and len(
            rows := np.flatnonzero(self.steps_of(among) == steps[stray])
        ):
            first, last = (
                self.steps.shown(step) for step in np.quantile(steps, [0.01, 0.99], method="nearest")
            )
            raise UserError(
                f"The row with {self.named(among, int(rows[0]))} lies far from the others, which run from "
                f"about {first} to {last}. Correct its {self.time!r}, or take it out."
            )

    def as_past(self, name: str) -> Past:
        """Its rows as events at their steps' times, for aggregates."""
        frame = pick(self.frame, self.schema.kinds)
        timing = Timing(self.steps.dated, self.steps.zone)
        return Past(
            name,
            frame,
            self.frame.get_column(self.target),
            time_numbers(self.steps.times(self.row_steps)),
            self.time,
            timing,
        )

    def after_origins(self, rows: pl.DataFrame) -> np.ndarray:
        """The time of the step after each row's origin. What lies before it is known."""
        return time_numbers(self.steps.times(self.steps.of(rows.get_column(ORIGIN)) + 1))

    def values(self, rows: pl.DataFrame, nodes: Sequence[Call]) -> dict[Call, pl.Series]:
        """For typed rows with their origins. A row with no time, or of a new series, has missing ones."""
        steps, origins = self.steps_of(rows), self.steps.of(rows.get_column(ORIGIN))
        calendar = MemoryCalendar(steps - origins, self.steps.days(rows.get_column(self.time)), self.holidays)
        found = {node: self.of_time(node, calendar) for node in nodes if is_of_time(node)}
        groups: dict[tuple[str, ...], dict[SeriesValue, list[Call]]] = {}
        for node in nodes:
            if node not in found:
                source = SeriesValue.of(node)
                groups.setdefault(self.keys_of(node), {}).setdefault(source, []).append(node)
        for names, sources in groups.items():
            order = self.sorted_by(names)
            codes = order.codes(rows)
            # Rows in the order of the panel are found sooner.
            placed = np.flatnonzero((codes >= 0) & ~np.isnan(steps + origins))
            placed = placed[np.argsort(packed(codes[placed], steps[placed]))]
            own = (codes[placed], steps[placed].astype(np.int64), origins[placed].astype(np.int64))
            for source, group in sources.items():
                series = self.series_values(source, order, own[0])
                reader = MemoryReader(series, self.steps, *own, own[2] + self.reach(source))
                for node in sorted(group, key=lambda node: (node.op == "last_mean", lengths_of(node))):
                    found[node] = values = np.full(rows.height, np.nan)
                    values[placed] = FUNCTIONS[node.op].compute(reader, *lengths_of(node))
        return {node: pl.Series(found.pop(node), nan_to_null=True) for node in dict.fromkeys(nodes)}

    def keys_of(self, node: Call) -> tuple[str, ...]:
        """The columns whose values make one series for this call."""
        keys = SeriesValue.of(node).keys
        if late := {*(keys or ())} & {self.target, *self.observed}:
            raise UserError(f"{formula(node)} compares rows by {min(late)!r}, which is not known ahead.")
        return self.series if keys is None else keys

    def reach(self, source: SeriesValue) -> int:
        """How many steps past the origin a value is known."""
        return 0 if {*columns_of(source.value)} & {self.target, *self.observed} else self.horizon

    def series_values(self, source: SeriesValue, order: SeriesIndex, codes: np.ndarray) -> SeriesValues:
        if source in self._values:
            return self._values[source]
        some = order.of_codes(codes) if self.frame.height > _KEPT_ROWS else None
        is_whole = some is None or 2 * len(some) > len(order.rows)
        rows, places = (order.rows, order.places) if is_whole else (order.rows[some], order.places[some])
        values = evaluate([source.value], lambda leaf: self.frame.get_column(leaf.name).gather(rows))[0]  # type: ignore[union-attr]
        series = SeriesValues(order, places, values.to_numpy())
        return self._values.setdefault(source, series) if is_whole else series

    def of_time(self, node: Call, calendar: object) -> Any:
        if node.args != (Column(self.time),):
            raise UserError(f"{node.op} takes the forecast's time, {self.time!r}.")
        return FUNCTIONS[node.op].compute(calendar)

    def only(self, nodes: Iterable[Expression], inputs: Collection[str], also: Iterable[str] = ()) -> Panel:
        """All that these functions of series and ``also`` read. Of other ``inputs``, only the last rows."""
        read = {
            *self.series,
            self.time,
            *also,
            *(name for call in series_in(nodes) for name in columns_of(call)),
        }
        schema, order = (
            self.schema.select(n for n in self.schema.kinds if n in read or n in inputs),
            self.sorted_by(self.series),
        )
        is_kept = self.row_steps > self.ends_of(self.frame)
        is_kept[order.rows[order.starts[1:] - 1]] = True
        columns = [
            column if column.name in (*read, self.target) else column.set(pl.Series(~is_kept), None)
            for column in pick(self.frame, [*schema.kinds, self.target]).get_columns()
        ]
        observed, static = (
            tuple(n for n in names if n in schema.kinds) for names in (self.observed, self.static)
        )
        return replace(self, frame=pl.DataFrame(columns), schema=schema, observed=observed, static=static)

    def get_state(self) -> dict[str, Any]:
        rows = io.BytesIO()
        self.frame.write_parquet(rows, compression_level=1)
        plain = (
            "horizon",
            "time",
            "target",
            "series",
            "observed",
            "static",
            "holidays",
            "absent_is_zero",
            "ends_apart",
        )
        saved = {
            "frame": rows.getvalue(),
            "schema": self.schema.to_json(),
            "steps": self.steps.to_json(),
            "spelling": asdict(self.spelling),
        }
        return saved | {name: getattr(self, name) for name in plain}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Panel:
        frame, schema = pl.read_parquet(io.BytesIO(state["frame"])), Schema.from_json(state["schema"])
        names: dict[str, Any] = {role: tuple(state[role]) for role in ("series", "observed", "static")}
        if frame.columns != [*schema.kinds, state["target"]] or {state["time"]}.union(*names.values()) - {
            *schema.kinds
        }:
            raise ValueError("its series do not fit their columns")
        return cls(
            **{
                **state,
                **names,
                "frame": frame,
                "schema": schema,
                "steps": Steps.from_json(state["steps"]),
                "spelling": Spelling(**state["spelling"]),
            }
        )
