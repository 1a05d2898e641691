"""The one window in SQL: a statistic of a source's earlier rows, as ``autofs.sources.window`` gives it in memory.

The events are put beside an empty row for each key and time that is asked about, and window functions read them there.
Where an engine cannot slide an aggregate along, a row is joined with the events of its window, by their positions.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from textwrap import indent

from autofs.export.dialects.base import Dialect
from autofs.language.spans import Frame
from autofs.sources.window import ROUNDING
from autofs.table.calendar.units import DAY, SECOND

# No two times are further apart.
_FARTHEST = 1e18


@dataclass(eq=False)
class Windows:
    """Statistics that share one pass over the table ``events``, which has ``count`` keys, ``known`` and values.

    ``known`` is a whole number if ``is_whole``. Each asked row stands just before its time less ``shift``. With
    ``joined``, all statistics have that frame, and ``pairs`` may add columns to the joined rows.
    """

    dialect: Dialect
    events: str
    count: int
    is_whole: bool
    dated: bool
    shift: float = 0.0
    joined: SqlWindow | None = None
    pairs: Callable[[str], str] | None = None
    values: dict[str, None] = field(default_factory=dict)
    statistics: dict[str, str] = field(default_factory=dict)
    # The columns of the two steps before the statistics.
    prepared: tuple[dict[str, str], dict[str, str]] = field(default_factory=lambda: ({}, {}))
    reach: float = 1e-290

    @property
    def keys(self) -> list[str]:
        return [f"key{i}" for i in range(self.count)]

    def add(self, statistic: str) -> str:
        return self.statistics.setdefault(statistic, f"a{len(self.statistics)}")

    def prepare(self, step: int, sql: str) -> str:
        return self.prepared[step].setdefault(sql, f"p{step}_{len(self.prepared[step])}")

    def partition(self, *more: str) -> str:
        return f"PARTITION BY {', '.join(keys)} " if (keys := [*self.keys, *filter(None, more)]) else ""

    def untimed(self, rows: str) -> str:
        return f"    SELECT {self._listed(self.keys)}\n    FROM {self.events} GROUP BY {', '.join(self.keys)}"

    def timed(self, rows: str) -> str:
        """``rows`` has the keys, and then the time."""
        names, sql = [*self.keys, f"now AS key{self.count}"], self.dialect
        if self.joined is None:
            windowed = f"SELECT {self._listed([*names, 'one'])}\nFROM {self._beside(rows)}"
            return indent(f"SELECT * FROM {_nested(windowed, 'windowed')} WHERE one IS NULL", "    ")
        last, size = self.joined.positions()
        listed = ", ".join([*self.keys, "now", "one", f"{last} AS high", f"{size} AS size"])
        asked = f"SELECT {listed}\nFROM {self._beside(rows)}"
        spread = sql.each_between("high - size + 1", "high")
        places = f"{spread} AS place" if spread else "high, size"
        asked = f"SELECT {', '.join([*self.keys, 'now', places])} FROM {_nested(asked, 'bounds')}"
        events = f"SELECT *, row_number() OVER ({self.partition()}ORDER BY known) AS place FROM {self.events}"
        tests = [f"e.{key} = r.{key}" for key in self.keys]
        tests.append("e.place = r.place" if spread else "e.place BETWEEN r.high - r.size + 1 AND r.high")
        pairs = (
            f"SELECT e.*, r.now FROM {_nested(asked + ' WHERE one IS NULL AND size > 0', 'r')}\n"
            f"JOIN ({events}) AS e ON {' AND '.join(tests)}"
        )
        source = _nested(self.pairs(_nested(pairs, "input")) if self.pairs else pairs, "pairs")
        return indent(
            f"SELECT {self._listed(names)}\nFROM {source} GROUP BY {', '.join([*self.keys, 'now'])}", "    "
        )

    def _listed(self, first: Sequence[str]) -> str:
        return ",\n  ".join(
            [", ".join(first), *(f"{sql} AS {name}" for sql, name in self.statistics.items())]
        )

    def _beside(self, rows: str) -> str:
        """The events of the asked keys, for which ``one`` is 1, with the asked rows and the prepared columns."""
        time, number = f"key{self.count}", self.dialect.number
        place = f"{time} - {math.floor(self.shift) + 1}"
        if not self.is_whole:
            slack = f"(abs({time}) + {number(float(self.reach + self.shift))}) * {number(ROUNDING)}"
            place = f"{time} - {number(float(self.shift))} - {slack}"
        own = [*(f"e.{key}" for key in self.keys), "known", "known AS now", "1 AS one", *self.values]
        asked = [*self.keys, place, time, *["NULL"] * (1 + len(self.values))]
        tests = " AND ".join(f"e.{key} = k.{key}" for key in self.keys)
        wanted = f" JOIN (SELECT DISTINCT {', '.join(self.keys)} FROM {rows} AS r) AS k ON {tests}" * bool(
            tests
        )
        source = _nested(
            f"SELECT {', '.join(own)} FROM {self.events} AS e{wanted}\n"
            f"UNION ALL SELECT {', '.join(asked)} FROM {rows} AS r WHERE {time} IS NOT NULL",
            "beside",
        )
        for columns in filter(None, self.prepared):
            listed = "".join(f",\n  {sql} AS {name}" for sql, name in columns.items())
            source = _nested(f"SELECT *{listed}\nFROM {source}", "prepared")
        return source


@dataclass(eq=False)
class SqlWindow:
    """What an aggregate's SQL form is given: each event's ``value``, and the window to read it over.

    It may also name ``known``, each event's time, and ``now``, the row's. Unless it ``slides``, its events are grouped.
    """

    windows: Windows
    column: str
    frame: Frame
    slides: bool
    is_text: bool = False
    is_slid: bool = False
    finish: str = "{0}"

    @property
    def dialect(self) -> Dialect:
        return self.windows.dialect

    @property
    def value(self) -> str:
        return self.column + self.dialect.bytewise * self.is_text

    @property
    def summed(self) -> str:
        """The value, in the type that this window adds up soonest."""
        is_moving = self.slides and not self.is_all_the_past and self.dialect.sliding_type
        return f"CAST({self.value} AS {self.dialect.sliding_type})" if is_moving else self.value

    @property
    def is_all_the_past(self) -> bool:
        return self.slides and self.frame.count is None and self.frame.far >= _FARTHEST

    def over(self, partition: str = "", exact: bool = True) -> str:
        """What follows a call. With ``exact``, the rounding of values that have left the window does not stay."""
        if not self.slides:
            return ""
        self.is_slid = True
        return self._over(partition, self.dialect.whole_frame * (exact and not self.is_all_the_past))

    def positions(self) -> tuple[str, str]:
        """The position of the window's last event among those of its key, and how many it has."""
        return f"count(one) {self._over(from_start=True)}", f"count(one) {self._over()}"

    def prepared(self, function: str, partition: str) -> str:
        """A column with a window function over a key's events that are alike in ``partition``, in their order."""
        return self.windows.prepare(0, f"{function} OVER ({self.windows.partition(partition)}ORDER BY known)")

    def then(self, template: str) -> None:
        """Have the result put in place of ``{0}``."""
        self.finish = template

    def age(self, time: str) -> str:
        return age_sql(self.dialect, "now", time, self.windows.dated)

    def _over(self, partition: str = "", ending: str = "", from_start: bool = False) -> str:
        windows, frame = self.windows, self.frame
        if frame.count is not None:
            order, start, end = self._times_seen(), _bound(frame.skip + frame.count - 1), _bound(frame.skip)
        else:
            order, far = "known", min(float(frame.far), _FARTHEST)
            if windows.is_whole:
                start, end = _bound(math.floor(far) - 1), _bound(math.floor(frame.near))
            else:
                windows.reach = max(windows.reach, float(frame.near), far * (far < _FARTHEST))
                start, end = (f"{self.dialect.number(float(one))} PRECEDING" for one in (far, frame.near))
            from_start |= far == _FARTHEST
        if from_start:
            start = "UNBOUNDED PRECEDING"
        elif self.dialect.bounds_vary and start.endswith("PRECEDING"):
            start = f"CASE WHEN one IS NULL THEN {start.removesuffix(' PRECEDING')} ELSE 0 END PRECEDING"
        return (
            f"OVER ({windows.partition(partition)}ORDER BY {order} RANGE BETWEEN {start} AND {end}{ending})"
        )

    def _times_seen(self) -> str:
        """A column that counts a key's different times so far."""
        counted = self.column if self.frame.of_values else "one"
        rank = self.prepared("dense_rank()", f"{counted} IS NULL")
        latest = f"max(CASE WHEN {counted} IS NOT NULL THEN {rank} ELSE 0 END)"
        return self.windows.prepare(1, f"{latest} OVER ({self.windows.partition()}ORDER BY known)")


def age_sql(dialect: Dialect, now: str, time: str, dated: bool) -> str:
    """In days, to the second."""
    elapsed = f"CAST({now} - {time} AS {dialect.double})"
    return f"(CAST(floor({elapsed} / {SECOND}) AS {dialect.double}) / {DAY // SECOND})" if dated else elapsed


def _bound(back: int) -> str:
    return f"{abs(back)} {'PRECEDING' if back > 0 else 'FOLLOWING'}" if back else "CURRENT ROW"


def _nested(select: str, name: str) -> str:
    return f"(\n{indent(select, '  ')}\n) AS {name}"
