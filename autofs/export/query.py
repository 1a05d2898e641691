"""A query as a chain of steps, in which each value is computed once and has a short name of ours."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from autofs.errors import UserError
from autofs.export.dialects.base import Cells, Dialect
from autofs.export.scope import wrapped


@dataclass
class _Value:
    sql: str
    step: int
    last_use: int = 0
    note: str = ""


class Query:
    """Values are named v1, v2 and so on. Each is put in the first step that has all that it reads."""

    def __init__(self, dialect: Dialect, source: str = "input") -> None:
        self.dialect, self._source = dialect, source
        self._joined = 0
        self._names: dict[str, str] = {}
        self._values: dict[str, _Value] = {}
        self._tables: list[str] = []
        self._joins: dict[int, list[str]] = {}

    def read(self, sql: str) -> str:
        """Name an expression over the table ``input``."""
        return self._add(sql, 1)

    def let(self, sql: str) -> str:
        """Name an expression over earlier values."""
        return sql if sql in self._values else self._add(sql, self._step_after(sql))

    def describe(self, name: str, note: str) -> str:
        self._values[name].note = note
        return name

    def define(self, name: str, select: str) -> None:
        """Add a table that later steps may read."""
        if (table := f"{name} AS {self.dialect.materialized}(\n{select}\n)") not in self._tables:
            self._tables.append(table)

    def join(
        self, columns: Mapping[str, Cells], keys: Sequence[tuple[str, str]], defaults: Mapping[str, str]
    ) -> list[str]:
        """Look rows up in a table, given as its columns, and name each of the columns ``defaults``.

        ``keys`` holds a value, with any literal of its type, for each of the table's first columns.
        """
        table, step = f"lookup_{len(self._tables) + 1}", self._join_step([key for key, _ in keys])
        self.define(table, self.dialect.table(columns))
        tests = [
            self.dialect.same(key, f"{table}.{name}", filler)
            for (key, filler), name in zip(keys, columns, strict=False)
        ]
        self._joins.setdefault(step, []).append(f"\n  LEFT JOIN {table} ON " + "\n    AND ".join(tests))
        found = f"CASE WHEN {table}.known THEN {table}.{{}} ELSE {{}} END"
        return [self._add(found.format(name, default), step) for name, default in defaults.items()]

    def join_query(
        self, keys: Sequence[str], query: Callable[[str], str], values: Sequence[str]
    ) -> list[str]:
        """Join ``query(rows)``, where ``rows`` has the different ``keys`` as key0, key1 and so on, as its result has.

        ``values`` are expressions over that result, whose name stands as ``{}``.
        """
        self._joined += 1
        table, step = f"related_{self._joined}", self._join_step(keys)
        listed = ", ".join(f"{key} AS key{i}" for i, key in enumerate(keys))
        tests = " AND ".join(f"{table}.key{i} = {key}" for i, key in enumerate(keys))
        joined = query(f"(SELECT DISTINCT {listed} FROM step_{step - 1})")
        self._joins.setdefault(step, []).append(f"\n  LEFT JOIN (\n{joined}\n  ) AS {table} ON {tests}")
        return [self._add(value.format(table), step) for value in values]

    def select(self, outputs: Mapping[str, str], end: str = ";\n") -> str:
        """The whole query, which gives these values under these names."""
        last = self._step_after(" ".join(outputs.values())) - 1
        steps = [self._step(step) for step in range(1, last + 1)]
        columns = ",\n".join(f"  {value} AS {self.dialect.name(name)}" for name, value in outputs.items())
        self._check_width(len(outputs) + 1)
        # A join may give the rows in any order. The name is qualified, since an output may have the same one.
        order = f"\nORDER BY step_{last}.input_row" if self._joins else ""
        return (
            "WITH\n"
            + ",\n".join([*self._tables, *steps])
            + f"\nSELECT\n{columns}\nFROM step_{last}{order}{end}"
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
        source = (f"step_{step - 1}" if step > 1 else self._source) + "".join(self._joins.get(step, ()))
        select = f"  SELECT\n{columns}\n  FROM {source}{self.dialect.fence}"
        return f"step_{step} AS {self.dialect.materialized}(\n{select}\n)"

    def _check_width(self, width: int) -> None:
        if (most := self.dialect.most_columns) and width > most:
            raise UserError(
                f"The query would hold {width:,} columns at once, and {self.dialect.title} allows {most:,}. "
                "Export for another engine, or fit again with --max-features."
            )
