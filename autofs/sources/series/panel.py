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
from autofs.language.evaluation import RelatedValues, evaluate
from autofs.language.printing import formula
from autofs.language.series import OF_TIME, SERIES, SeriesValue, lengths_of, series_in
from autofs.language.tree import Call, Column, Expression, columns_of
from autofs.sources.series.tracks import FARTHEST_STEP, QueryRows, SeriesIndex, SeriesValues, packed
from autofs.sources.window import Slices
from autofs.table.calendar.steps import DAY, Steps, as_numbers, shown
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

    ``static`` columns never change within a series. ``holidays`` are days since 1970, in order.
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
    _sorted: dict[tuple[str, ...], SeriesIndex] = field(default_factory=dict, init=False)
    _tracks: dict[SeriesValue, SeriesValues] = field(default_factory=dict, init=False)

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

    def steps_of(self, rows: pl.DataFrame) -> np.ndarray:
        steps = self.steps.of(rows.get_column(self.time))
        if (far := np.abs(steps) >= FARTHEST_STEP).any():
            raise UserError(f"{self.named(rows, int(far.argmax()))} is too many steps from the other times.")
        return steps

    def sorted_by(self, names: tuple[str, ...]) -> SeriesIndex:
        if names not in self._sorted:
            self._sorted[names] = SeriesIndex(self.frame, names, self.row_steps)
        return self._sorted[names]

    def named(self, rows: pl.DataFrame, row: int) -> str:
        """A row's series and time, for a message."""
        return ", ".join(f"{name} {shown(rows.get_column(name)[row])}" for name in (*self.series, self.time))

    def refuse_repeats(self, rows: pl.DataFrame) -> None:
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

    def beside(self, related: RelatedValues | None) -> RelatedValues:
        """One source of values for the functions of series and for the aggregates of related tables."""

        def values(rows: pl.DataFrame, nodes: Sequence[Column | Call]) -> dict[Column | Call, pl.Series]:
            own = [node for node in nodes if isinstance(node, Call) and node.op in SERIES]
            rest = [node for node in nodes if not (isinstance(node, Call) and node.op in SERIES)]
            return {**self.values(rows, own), **(related(rows, rest) if related and rest else {})}  # type: ignore[dict-item]

        return values

    def values(self, rows: pl.DataFrame, nodes: Sequence[Call]) -> dict[Call, pl.Series]:
        """For typed rows with their origins. A row with no time, or of a new series, has missing ones."""
        steps, origins = self.steps_of(rows), self.steps.of(rows.get_column(ORIGIN))
        found = {node: self._of_time(node, rows, steps - origins) for node in nodes if node.op in OF_TIME}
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
                track, slices = self._track(source, order, own[0]), dict[object, Slices]()
                asked = QueryRows(*own, own[2] + self.reach(source))
                for node in sorted(group, key=lambda node: (node.op == "last_mean", lengths_of(node))):
                    found[node] = values = np.full(rows.height, np.nan)
                    values[placed] = track.read(node.op, lengths_of(node), asked, slices)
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

    def _track(self, source: SeriesValue, order: SeriesIndex, codes: np.ndarray) -> SeriesValues:
        if source in self._tracks:
            return self._tracks[source]
        some = order.of_codes(codes) if self.frame.height > _KEPT_ROWS else None
        is_whole = some is None or 2 * len(some) > len(order.rows)
        rows, places = (order.rows, order.places) if is_whole else (order.rows[some], order.places[some])
        values = evaluate([source.value], lambda leaf: self.frame.get_column(leaf.name).gather(rows))[0]  # type: ignore[union-attr]
        track = SeriesValues(order, places, values.to_numpy())
        return self._tracks.setdefault(source, track) if is_whole else track

    def _of_time(self, node: Call, rows: pl.DataFrame, ahead: np.ndarray) -> np.ndarray:
        if node.args != (Column(self.time),):
            raise UserError(f"{node.op} takes the forecast's time, {self.time!r}.")
        if node.op == "steps_ahead":
            return ahead
        if self.holidays is None:
            raise UserError(f"{node.op} needs a country. Name it in data.country.")
        days, holidays = as_numbers(rows.get_column(self.time)) // DAY, np.r_[np.nan, self.holidays, np.nan]
        if node.op == "days_to_holiday":
            return holidays[np.searchsorted(self.holidays, days) + 1] - days
        return days - holidays[np.searchsorted(self.holidays, days, side="right")]

    def only(self, nodes: Iterable[Expression], inputs: Collection[str]) -> Panel:
        """The whole past of what these expressions read, and of other ``inputs`` each series' last and later rows."""
        read = {*self.series, self.time, *(name for call in series_in(nodes) for name in columns_of(call))}
        schema, order = (
            self.schema.select(n for n in self.schema.kinds if n in read or n in inputs),
            self.sorted_by(self.series),
        )
        is_kept = self.row_steps > self.last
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
        plain = ("horizon", "time", "target", "series", "observed", "static", "holidays")
        saved = {"frame": rows.getvalue(), "schema": self.schema.to_json(), "steps": asdict(self.steps)}
        return saved | {name: getattr(self, name) for name in plain}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Panel:
        frame, schema = pl.read_parquet(io.BytesIO(state["frame"])), Schema.from_json(state["schema"])
        names: dict[str, Any] = {role: tuple(state[role]) for role in ("series", "observed", "static")}
        if frame.columns != [*schema.kinds, state["target"]] or {state["time"]}.union(*names.values()) - {
            *schema.kinds
        }:
            raise ValueError("its series do not fit their columns")
        return cls(**{**state, **names, "frame": frame, "schema": schema, "steps": Steps(**state["steps"])})
