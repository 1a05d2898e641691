"""What DuckDB and PostgreSQL share: a type for times, arrays, and all that it takes to read any spelling of a cell."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from datetime import datetime

from autofs.export.dialects.base import Cells, RegexDialect
from autofs.export.scope import wrapped

EPOCH = "TIMESTAMP '1970-01-01'"


class ParsingDialect(RegexDialect):
    time = "TIMESTAMP"

    def timestamp(self, value: datetime) -> str:
        return f"TIMESTAMP '{value.isoformat(' ')}'"

    def table(self, columns: Mapping[str, Cells]) -> str:
        return "  SELECT\n    TRUE AS known,\n" + ",\n".join(
            f"    unnest(CAST(ARRAY[{wrapped(cells.literals, ' ' * 6)}] AS {cells.type}[])) AS {name}"
            for name, cells in columns.items()
        )

    def later(self, time: str, microseconds: str) -> str:
        return f"{time} + {self.interval(microseconds)}"

    def from_microseconds(self, count: str) -> str:
        return f"{EPOCH} + {self.interval(count)}"

    def days(self, time: str) -> str:
        return f"CAST({time} AS DATE) - DATE '1970-01-01'"

    def part(self, field: str, time: str) -> str:
        return f"extract({field} FROM {time})"

    def replace(self, text: str, pattern: str, by: str) -> str:
        """The first match is replaced by a text that may name its groups."""
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)})"

    @abstractmethod
    def as_iso(self, column: str) -> str:
        """A column of any type as text, with times in ISO 8601."""

    def as_seconds(self, column: str) -> str:
        """An interval's length, in words that are valid for a column of any type."""
        return f"CAST(extract(epoch FROM CAST(CAST({column} AS TEXT) AS INTERVAL)) AS {self.double})"

    def as_timestamp(self, column: str) -> str:
        """A date or a time as a timestamp, in words that are valid for a column of any type."""
        return f"CAST({self.as_iso(column)} AS TIMESTAMP)"

    @abstractmethod
    def normalized(self, text: str) -> str: ...

    @abstractmethod
    def groups(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def group(self, groups: str, position: int) -> str:
        """One of ``groups``, counted from 1, with null where it took no part in a match."""

    @abstractmethod
    def interval(self, microseconds: str) -> str: ...
