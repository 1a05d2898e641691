"""The kinds and parsing rules of a table's columns, which new rows are read by."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.frames import to_frame
from autofs.table.kinds.parse_cell import NEEDS_FULL_PARSER, parse_cell
from autofs.table.kinds.parsing import parse_columns
from autofs.table.kinds.rules import ColumnRule
from autofs.terms import KINDS, Kind, Notice

_SAVED_TYPES: dict[str, type] = {
    "name": str,
    "kind": str,
    "missing": list,
    "format": str,
    "point_is_decimal": bool,
    "comma_is_decimal": bool,
    "unit": str,
    "month_dots": bool,
    "digits": int,
    "yes": str,
    "no": str,
    "century_turn": int,
    "nested": bool,
    "known": list,
}
_LISTS = ("missing", "known")


@dataclass(frozen=True)
class Schema:
    """The columns of a table, in order."""

    columns: tuple[ColumnRule, ...]

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def _by_name(self) -> dict[str, ColumnRule]:
        return {column.name: column for column in self.columns}

    def select(self, names: Iterable[str]) -> "Schema":
        """The schema of these columns alone, in this order."""
        try:
            return Schema(tuple(self._by_name[name] for name in names))
        except KeyError as error:
            name = error.args[0]
            raise UserError(f"The table has no column {name!r}. {nearest(name, self._by_name)}") from None

    def to_json(self) -> list[dict[str, Any]]:
        defaults = {field.name: field.default for field in fields(ColumnRule)}
        return [
            {
                key: list(value) if key in _LISTS else value
                for key, default in defaults.items()
                if (value := getattr(column, key)) != default
            }
            for column in self.columns
        ]

    @classmethod
    def from_json(cls, saved: Any) -> "Schema":
        """The schema that `to_json` gave. It comes from a file, so every field is checked."""
        if isinstance(saved, list) and all(map(_is_column, saved)):
            schema = cls(
                tuple(ColumnRule(**one | {key: tuple(one.get(key, ())) for key in _LISTS}) for one in saved)
            )
            if len(schema._by_name) == len(saved):
                return schema
        raise UserError("The saved description of the columns is damaged. Fit the pipeline again.")

    def parse(self, frame: pl.DataFrame, warn: Callable[[Notice], None] | None = None) -> pl.DataFrame:
        """Read new rows by the saved rules. Cells that cannot be read become null, and `warn` is told."""
        present = {series.name: series for series in frame.get_columns()}
        found = [present[name] for name in self._names_in(present)]
        return pl.DataFrame(parse_columns(self.columns, found, warn or (lambda notice: None)))

    def parse_row(
        self,
        row: Mapping[str, Any],
        warn: Callable[[Notice], None] | None = None,
        before_polars: Callable[[], None] = lambda: None,
    ) -> dict[str, Any]:
        """Read one row as `parse` would, with no call to polars where its values are ordinary."""
        parsed = {}
        for column in self.columns:
            value = row.get(column.name, NEEDS_FULL_PARSER)
            if value is not None and (value := parse_cell(column, value)) is NEEDS_FULL_PARSER:
                before_polars()
                return self.parse(to_frame([row]), warn).row(0, named=True)
            parsed[column.name] = value
        return parsed

    def _names_in(self, present: Mapping[str, object]) -> list[str]:
        """What each column is called in new rows, where its letter case may differ."""
        absent = [name for name in self._by_name if name not in present]
        if not absent:
            return list(self._by_name)
        spare: dict[str, list[str]] = {}
        for name in present:
            if name not in self._by_name:
                spare.setdefault(name.casefold(), []).append(name)
        renamed = {
            name: spare.pop(name.casefold())[0] for name in absent if len(spare.get(name.casefold(), ())) == 1
        }
        if absent := [name for name in absent if name not in renamed]:
            shown = ", ".join(map(repr, absent[:10])) + (
                f" and {len(absent) - 10:,} more" * (len(absent) > 10)
            )
            hint = nearest(absent[0], [name for names in spare.values() for name in names])
            raise UserError(
                f"The new rows lack the column{'s' * (len(absent) > 1)} {shown}, which the pipeline needs. "
                + (hint if hint.startswith("Did") else "Add what is lacking; its cells may be empty.")
            )
        return [renamed.get(name, name) for name in self._by_name]


@dataclass(frozen=True)
class Table:
    """A typed frame, the rules that made it, and what the user should know about it."""

    frame: pl.DataFrame
    schema: Schema
    notices: tuple[Notice, ...] = ()


def _is_column(saved: Any) -> bool:
    return (
        isinstance(saved, dict)
        and all(type(value) is _SAVED_TYPES.get(key) for key, value in saved.items())
        and "name" in saved
        and saved.get("kind") in KINDS
        and all(isinstance(text, str) for key in _LISTS for text in saved.get(key, ()))
        and 0 <= saved.get("digits", 0) <= ColumnRule.MAX_DIGITS
    )
