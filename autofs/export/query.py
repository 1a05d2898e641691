"""A query as a chain of steps, in which each value is computed once and has a short name of ours."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autofs.errors import UserError
from autofs.export.dialects.base import LARGEST, Cells, Dialect
from autofs.export.scope import wrapped
from autofs.language.functions import BUNDLED, FUNCTIONS
from autofs.language.spans import Span
from autofs.table.calendar.zones import Offsets

# Engines limit the depth of an expression, and a + b + c is a deep one.
_TERMS_AT_ONCE = 50
_CHANGES_AT_ONCE = 16
# Text that is written when the whole query is.
Later = Callable[[], str]


@dataclass
class _Value:
    sql: str
    step: int
    last_use: int = 0
    note: str = ""


class Query:
    """Values are named v1, v2 and so on. Each is put in the first step that has all that it reads.

    The names of its steps and tables start with ``prefix``, so that they hide no other.
    """

    def __init__(self, dialect: Dialect, source: str = "input", prefix: str = "autofs_") -> None:
        self.dialect, self._source, self._prefix = dialect, source, prefix
        self._joined = 0
        self._names: dict[str, str] = {}
        self._values: dict[str, _Value] = {}
        self._tables: dict[str, Later] = {}
        self._joins: dict[int, list[Later]] = {}

    def read(self, sql: str) -> str:
        """Name an expression over the table ``input``."""
        return self._add(sql, 1)

    def let(self, sql: str) -> str:
        """Name an expression over earlier values."""
        return sql if sql in self._values else self._add(sql, self._step_after(sql))

    def describe(self, name: str, note: str) -> str:
        self._values[name].note = note
        return name

    def apply(self, op: str, *args: Any) -> str:
        """Name a function of the language, given its values' names and then its constants."""
        function = FUNCTIONS[op]
        form, count = function.sql_in(self.dialect.key), len(args) - function.constants
        assert form is not None
        sql = form(self, *args) if callable(form) else self.filled(form, args[:count], args[count:])
        return self.let(sql) if op in BUNDLED or function.result != "number" else self.finite(sql)

    def filled(self, template: str, values: Sequence[str], constants: Sequence[Any], **more: str) -> str:
        def literal(value: Any) -> str:
            value = value.days if isinstance(value, Span) else value
            return (
                self.dialect.text(value) if isinstance(value, str) else repr(float(value)).removesuffix(".0")
            )

        return template.format(*values, *map(literal, constants), double=self.dialect.double, **more)

    def as_double(self, sql: str) -> str:
        return f"CAST({sql} AS {self.dialect.double})"

    def finite(self, sql: str) -> str:
        value = self.let(self.as_double(sql))
        return self.let(f"CASE WHEN abs({value}) <= {LARGEST} THEN {value} END")

    def added(self, terms: Sequence[str]) -> str:
        """Their sum, from left to right."""
        while len(terms) > _TERMS_AT_ONCE:
            terms = [self.let(" + ".join(terms[:_TERMS_AT_ONCE])), *terms[_TERMS_AT_ONCE:]]
        return " + ".join(terms)

    def offset(self, microseconds: str, table: Offsets) -> str:
        """Name a zone's offset at a time, found in two steps among its changes."""
        time, (changes, offsets) = self.let(microseconds), table

        def case(bounds: Sequence[int], results: Sequence[object]) -> str:
            tests = "".join(
                f"WHEN {time} < {bound} THEN {one} " for bound, one in zip(bounds, results, strict=False)
            )
            return f"CASE {tests}ELSE {results[-1]} END" if bounds else str(results[-1])

        size = _CHANGES_AT_ONCE
        parts = [
            case(changes[at : at + size - 1], offsets[at : at + size]) for at in range(0, len(offsets), size)
        ]
        return self.let(f"CAST({case(changes[size - 1 :: size], parts)} AS BIGINT)")

    def define(self, kind: str, select: Later) -> str:
        """Add a table that later steps may read, and give its name."""
        self._tables[name := f"{self._prefix}{kind}_{len(self._tables) + 1}"] = select
        return name

    def join(
        self, columns: Mapping[str, Cells], keys: Sequence[tuple[str, str]], defaults: Mapping[str, str]
    ) -> list[str]:
        """Look rows up in a table, given as its columns, and name each of the columns ``defaults``.

        ``keys`` holds a value, with any literal of its type, for each of the table's first columns.
        """
        table = self.define("lookup", lambda: self.dialect.table(columns))
        step = self._join_step([key for key, _ in keys])
        tests = [
            self.dialect.same(key, f"{table}.{name}", filler)
            for (key, filler), name in zip(keys, columns, strict=False)
        ]
        self._joins.setdefault(step, []).append(
            lambda: f"\n  LEFT JOIN {table} ON " + "\n    AND ".join(tests)
        )
        found = f"CASE WHEN {table}.known THEN {table}.{{}} ELSE {{}} END"
        return [self._add(found.format(name, default), step) for name, default in defaults.items()]

    def join_query(self, keys: Sequence[str], query: Callable[[str], str]) -> Callable[[str], str]:
        """Join ``query(rows)``, where ``rows`` has the different ``keys`` as key0, key1 and so on, as its result has.

        Gives a function that names a column of that result. ``query`` is called last, when all have been named.
        """
        self._joined += 1
        table, step = f"joined_{self._joined}", self._join_step(keys)
        listed = ", ".join(f"{key} AS key{i}" for i, key in enumerate(keys))
        tests = " AND ".join(f"{table}.key{i} = {key}" for i, key in enumerate(keys))
        rows = f"(SELECT DISTINCT {listed} FROM {self._prefix}step_{step - 1})"
        self._joins.setdefault(step, []).append(
            lambda: f"\n  LEFT JOIN (\n{query(rows)}\n  ) AS {table} ON {tests}"
        )
        return lambda column: self._add(f"{table}.{column}", step)

    def select(self, outputs: Mapping[str, str], end: str = ";\n") -> str:
        """The whole query, which gives these values under these names."""
        last = self._step_after(" ".join(outputs.values())) - 1
        steps = [self._step(step) for step in range(1, last + 1)]
        columns = ",\n".join(f"  {value} AS {self.dialect.name(name)}" for name, value in outputs.items())
        self._check_width(len(outputs) + 1)
        tables = (
            f"{name} AS {self.dialect.materialized}(\n{text()}\n)" for name, text in self._tables.items()
        )
        # A join may give the rows in any order. The name is qualified, since an output may have the same one.
        order = f"\nORDER BY {self._prefix}step_{last}.input_row" if self._joins else ""
        return (
            "WITH\n"
            + ",\n".join([*tables, *steps])
            + f"\nSELECT\n{columns}\nFROM {self._prefix}step_{last}{order}{end}"
        )

    def _add(self, sql: str, step: int) -> str:
        if sql not in self._names:
            self._names[sql] = name = f"v{len(self._names) + 1}"
            self._values[name] = _Value(sql, step)
        return self._names[sql]

    def _join_step(self, keys: Sequence[str]) -> int:
        """The first step that has these values, and room for another table."""
        step = self._step_after(" ".join(keys))
        while len(self._joins.get(step, ())) == self.dialect.most_joins:
            step = self._step_after(" ".join(keys), step + 1)
        return step

    def _step_after(self, sql: str, earliest: int = 1) -> int:
        # A literal that looks like one of our names only keeps that value a little longer.
        read = [self._values[name] for name in re.findall(r"\bv\d+\b", sql) if name in self._values]
        step = max([earliest, *(value.step + 1 for value in read)])
        for value in read:
            value.last_use = max(value.last_use, step)
        return step

    def _step(self, step: int) -> str:
        live = {name: value for name, value in self._values.items() if value.step <= step < value.last_use}
        kept = [name for name, value in live.items() if value.step < step]
        if self._joins:
            kept.insert(0, "input_row" if step > 1 else f"{self.dialect.row_number} AS input_row")
        made = [
            (self.dialect.comment([value.note], "    ") if value.note else "") + f"    {value.sql} AS {name}"
            for name, value in live.items()
            if value.step == step
        ]
        self._check_width(len(kept) + len(made))
        columns = ",\n".join(["    " + wrapped(kept, "    ")] * bool(kept) + made)
        source = f"{self._prefix}step_{step - 1}" if step > 1 else self._source
        source += "".join(join() for join in self._joins.get(step, ()))
        select = f"  SELECT\n{columns}\n  FROM {source}{self.dialect.fence}"
        return f"{self._prefix}step_{step} AS {self.dialect.materialized}(\n{select}\n)"

    def _check_width(self, width: int) -> None:
        if (most := self.dialect.most_columns) and width > most:
            raise UserError(
                f"The query would hold {width:,} columns at once, and {self.dialect.title} allows {most:,}. "
                "Export for another engine, or fit again with --max-features."
            )
