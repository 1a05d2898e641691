"""``autofs.read_table``: a file, read and typed as a search would."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType

import polars as pl

from autofs.table.calendar.clocks import clock_of
from autofs.table.calendar.zones import in_zone
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_file
from autofs.table.kinds.type_table import type_table
from autofs.terms import Kind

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
    return pl.DataFrame(
        [_with_zone(frame.get_column(typed.name), typed) for typed in table.frame.get_columns()]
    )


def _with_zone(raw: pl.Series, typed: pl.Series) -> pl.Series:
    clock = clock_of(raw, typed)
    zone = getattr(raw.dtype, "time_zone", None) or clock.zone
    return in_zone(typed, zone) if zone and clock.names_zone else typed
