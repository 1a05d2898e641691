"""Typing a whole table, with the notices that it earns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.cells import labels, markers, quoted
from autofs.table.kinds import dates
from autofs.table.kinds.clues import USUAL_SENTINELS
from autofs.table.kinds.infer_kind import DECIMAL_MARKS, Typed, Typer, implied_kind
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema, Table
from autofs.table.limits import check_cells, check_width
from autofs.terms import KINDS, Kind, Notice

_NONE: Mapping = MappingProxyType({})


def type_table(
    frame: pl.DataFrame,
    *,
    kinds: Mapping[str, Kind] = _NONE,
    formats: Mapping[str, str] = _NONE,
    missing: Sequence[str | float] = (),
    lenient: Collection[str] = (),
) -> Table:
    """Give every column a kind. A `lenient` column raises no error and gets no notice."""
    if frame.is_empty():
        raise UserError("The table is empty: it has no rows of data. Check that this is the right file.")
    check_width(frame.width)
    _check_settings(frame.columns, kinds, formats)
    lenient = set(lenient)
    columns = frame.get_columns()
    for series in columns:
        if series.name not in lenient:
            check_cells(series)
    typer = Typer(columns, kinds, formats, markers(missing))
    typed = []
    for series in columns:
        try:
            typed.append(typer.typed(series))
        except UserError:
            if series.name not in lenient:
                raise
            typed.append(Typed(ColumnRule(series.name, "category"), labels(series)))
    wanted = [one for one in typed if one.column.name not in lenient]
    notices = [notice for notice in typer.notices if notice.column not in lenient]
    notices += _sentinel_notices(wanted) + _unused_notices(
        [one for one in wanted if one.column.name not in kinds]
    )
    return Table(
        pl.DataFrame([one.values.alias(one.column.name) for one in typed]),
        Schema(tuple(one.column for one in typed)),
        tuple(notices),
    )


def _check_settings(names: Iterable[str], kinds: Mapping[str, Kind], formats: Mapping[str, str]) -> None:
    known = dict.fromkeys(names)
    for field, settings in (("data.kinds", kinds), ("data.formats", formats)):
        for name in settings:
            if name not in known:
                raise UserError(f"{field} names {name!r}, which is not a column. {nearest(str(name), known)}")
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise UserError(
                f"data.kinds.{name} is {kind!r}, which is not a kind. {nearest(str(kind), KINDS)}"
            )
    named = [*dates.ORDERS, *DECIMAL_MARKS]
    for name, form in formats.items():
        if form not in named and "%" not in str(form):
            raise UserError(
                f"data.formats.{name} is {form!r}. Use {', '.join(named)}, or a pattern such as %d/%m/%Y."
            )
        implied = implied_kind(form)
        if kinds.get(name, implied) != implied:
            raise UserError(
                f"data.formats.{name} is for a {implied}, but data.kinds.{name} is {kinds[name]}. Remove one."
            )


def _sentinel_notices(typed: Sequence[Typed]) -> list[Notice]:
    notices = []
    for sentinel in USUAL_SENTINELS:
        if names := [one.column.name for one in typed if one.sentinel == sentinel]:
            message = (
                f"{sentinel} lies far from the other values of {quoted(names)}. "
                f"If it means missing, set data.missing=[{sentinel}]."
            )
            notices.append(Notice("missing", names[0] if len(names) == 1 else None, message))
    return notices


def _unused_notices(typed: Sequence[Typed]) -> list[Notice]:
    """Say which columns do not reach the model."""
    notices = []
    for kind, why in (("identifier", "a different value in every row"), ("constant", "one value, or none")):
        names = [one.column.name for one in typed if one.column.kind == kind]
        if len(names) > 3:
            message = (
                f"{len(names):,} columns have {why}, so the model does not see them: {quoted(names, 8)}."
            )
            notices.append(Notice(kind, None, message))
            continue
        for name in names:
            fix = f" To use it, set data.kinds.{name} to number, category or text." * (kind == "identifier")
            notices.append(
                Notice(kind, name, f"Column {name!r} has {why}, so the model does not see it.{fix}")
            )
    return notices
