"""What a query asks of every engine."""

from __future__ import annotations

import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import ClassVar, Literal, NamedTuple

from autofs.export.scope import comment
from autofs.language.functions.strings import phrase_pattern
from autofs.table.cells import ascii_lower

LARGEST = "1.7976931348623157e308"
Family = Literal["float", "single", "integer", "decimal", "time", "interval"]


class Cells(NamedTuple):
    """A column that is written into a query: its type in SQL, and its literals."""

    type: str
    literals: Sequence[str]


class Dialect(ABC):
    key: ClassVar[str]
    title: ClassVar[str]
    double: ClassVar[str] = "DOUBLE PRECISION"
    string: ClassVar[str] = "TEXT"
    # The type that holds a time between the steps.
    time: ClassVar[str]
    # The most bytes in a name, columns in a row and tables in a join, where there is a limit.
    name_bytes: ClassVar[int | None] = None
    most_columns: ClassVar[int | None] = None
    most_joins: ClassVar[int | None] = None
    # These start and end a step, so that the planner does not copy its expressions into each later use of them.
    materialized: ClassVar[str] = ""
    fence: ClassVar[str] = ""
    # Follows a text, so that it is ordered by its bytes.
    bytewise: ClassVar[str] = ""
    # Follows a window's frame, so that each row's sum is computed from that frame's values alone.
    whole_frame: ClassVar[str] = ""
    # A type whose sums can be slid along without rounding, if doubles would be added afresh for each row.
    sliding_type: ClassVar[str | None] = None
    # A frame's start may differ from row to row, so that rows whose result is not read can have a short one.
    bounds_vary: ClassVar[bool] = False
    row_number: ClassVar[str] = "row_number() OVER ()"
    # The function that finds its second text in its first.
    position: ClassVar[str] = "instr"
    _types: ClassVar[dict[Family, tuple[str, ...]]]

    def literal(self, value: float | str | datetime | None) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, datetime):
            return self.timestamp(value)
        return "NULL" if value is None else self.number(value)

    def number(self, value: float) -> str:
        """A literal with an exponent, which no engine takes for an integer or rounds as a decimal."""
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def timestamp(self, value: datetime) -> str: ...

    @abstractmethod
    def table(self, columns: Mapping[str, Cells]) -> str:
        """A query that gives these columns, and ``known``, which is true."""

    def comment(self, lines: Sequence[str], indent: str = "") -> str:
        return comment(f"{indent}--", lines)

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def nameable(self, name: str) -> str:
        """The name without what the engine cannot have in one."""
        return name.replace("\0", "")

    def identity(self, name: str) -> str:
        """Two columns are one to the engine if this is the same for their names."""
        return ascii_lower(name)

    def holds(self, text: str) -> bool:
        """Whether a cell can hold this text."""
        return True

    def type_name(self, column: str) -> str:
        return f"typeof({column})"

    def has_type(self, column: str, *families: Family) -> str:
        return self.among(self.type_name(column), (name for one in families for name in self._types[one]))

    @abstractmethod
    def as_double(self, column: str) -> str:
        """The value of a column of a numeric type. It must compile for a column of any type."""

    @abstractmethod
    def read_double(self, digits: str) -> str:
        """Text that is a plain number as one, with null or infinity if it is too large."""

    def among(self, text: str, options: Iterable[str]) -> str:
        return f"{text} IN ({', '.join(map(self.text, sorted(options)))})"

    @abstractmethod
    def same(self, a: str, b: str, filler: str) -> str:
        """Equality under which null equals null, in a form that the engine can hash. Any ``filler`` will do."""

    def floor(self, value: str) -> str:
        """A double, however large."""
        return f"floor({value})"

    def across(self, function: Literal["coalesce", "least", "greatest"], values: Sequence[str]) -> str:
        """The first, least or greatest of the values that are not null."""
        return f"{function}({', '.join(values)})" if values[1:] else values[0]

    def interpreted(self, value: str) -> str:
        """The same value, from an expression too large to be compiled."""
        return value

    @abstractmethod
    def microseconds(self, start: str | None, end: str) -> str:
        """From one time to another. No ``start`` is the start of 1970."""

    @abstractmethod
    def from_microseconds(self, count: str) -> str:
        """The time that is a whole number of them after the start of 1970."""

    @abstractmethod
    def later(self, time: str, microseconds: str) -> str: ...

    @abstractmethod
    def days(self, time: str) -> str:
        """The whole days from the start of 1970."""

    @abstractmethod
    def part(self, field: str, time: str) -> str:
        """``field`` is named as PostgreSQL's ``extract`` names it."""

    def each_between(self, low: str, high: str) -> str | None:
        """In a list of columns, a row for each whole number from one to the other. None if the engine has no way."""
        return None

    def shown_time(self, time: str) -> str:
        """A time as the query's result holds it."""
        return time

    def lower(self, text: str) -> str:
        """Only ASCII letters change, whatever the database's locale."""
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    @abstractmethod
    def has_word(self, text: str, word: str) -> str:
        """``text`` is in lower case."""

    @abstractmethod
    def has_text(self, text: str, phrase: str) -> str:
        """In any letter case."""

    @abstractmethod
    def word_count(self, text: str) -> str: ...

    @abstractmethod
    def after_spaces(self, text: str) -> str:
        """Without the spaces at its start."""

    @abstractmethod
    def before_marks(self, number: str) -> str:
        """Without the points and commas at its end."""

    @abstractmethod
    def first_run(self, text: str, characters: str) -> str:
        """The first stretch of these characters, given as ranges such as ``a-z0-9``, or null."""

    @abstractmethod
    def only(self, text: str, characters: str) -> str:
        """The text without any other characters."""


class RegexDialect(Dialect):
    """An engine that has regular expressions."""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def first_match(self, text: str, pattern: str) -> str: ...

    def replace_all(self, text: str, pattern: str, by: str) -> str:
        """Each match is replaced by a plain text."""
        return f"regexp_replace({text}, {self.text(pattern)}, {self.text(by)}, 'g')"

    def has_word(self, text: str, word: str) -> str:
        return self.matches(text, f"(^|[^a-z0-9]){word}([^a-z0-9]|$)")

    def has_text(self, text: str, phrase: str) -> str:
        return self.matches(text, phrase_pattern(phrase))

    def after_spaces(self, text: str) -> str:
        return self.replace_all(text, "^ +", "")

    def before_marks(self, number: str) -> str:
        return self.replace_all(number, "[.,]+$", "")

    def word_count(self, text: str) -> str:
        return f"length(replace({self.replace_all(text, '[^ ]+', 'x')}, ' ', ''))"

    def first_run(self, text: str, characters: str) -> str:
        return self.first_match(text, f"[{characters}]+")

    def only(self, text: str, characters: str) -> str:
        return self.replace_all(text, f"[^{characters}]+", "")
