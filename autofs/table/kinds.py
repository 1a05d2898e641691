"""Typing a whole table, with the notices that it earns."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType

import polars as pl

from autofs.errors import UserError, nearest
from autofs.table import dates
from autofs.table.cells import labels, markers, quoted
from autofs.table.deciding import DECIMAL_MARKS, USUAL_SENTINELS, Typed, Typer, implied_kind
from autofs.table.limits import check_cells, check_width
from autofs.table.options import ReadOptions
from autofs.table.reading import read_file
from autofs.table.rules import Column
from autofs.table.schema import Schema, Table
from autofs.terms import KINDS, Kind, Notice

_log = logging.getLogger(__name__)

_NONE: Mapping = MappingProxyType({})


def read_table(
    path: str | PathLike[str],
    *,
    kinds: Mapping[str, Kind] = _NONE,
    formats: Mapping[str, str] = _NONE,
    missing: Sequence[str | float] = (),
    sheet: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    skip: int | None = None,
) -> pl.DataFrame:
    """Read a file as a search reads it, with each column in the type of its kind.

    Parameters
    ----------
    path : path
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF, ``.npz`` or ``.mat`` file, or a folder of Parquet files.
    kinds, formats : mapping from column name
        The kind of a column, and its spelling: ``day_first``, ``month_first``, a strftime pattern,
        ``decimal_comma`` or ``decimal_point``.
    missing : sequence
        Further values that mean "missing", such as -200.
    sheet, header, separator, skip
        The sheet's name or position, whether there is a header, the separator, and the number of rows
        above the table. Each is found out where it is None.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("price;paid\\n1.234,50;yes\\n7,25;no\\n")
    ...     read_table(path).rows()
    [(1234.5, True), (7.25, False)]
    """
    frame = read_file(Path(path), ReadOptions(sheet, header, separator, skip))
    table = type_table(frame, kinds=kinds, formats=formats, missing=missing)
    for notice in table.notices:
        if notice.kind not in ("identifier", "constant"):
            _log.warning("%s", notice.message)
    return table.frame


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
            typed.append(Typed(Column(series.name, "category"), labels(series)))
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
                f"{sentinel} lies far below the other values of {quoted(names)}. "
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
