"""Tables held in memory, of any library, as polars frames."""

import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.table.calendar.zones import in_zone, is_zone
from autofs.table.cells import BLANKS, object_text
from autofs.table.limits import check_width

_DTYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.Null,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({date}): pl.Date,
    frozenset({datetime}): pl.Datetime("us"),
    frozenset({time}): pl.Time,
    frozenset({timedelta}): pl.Duration("us"),
}
_PLAIN = {str, bool, int, float, type(None)}


def to_frame(data: Any) -> pl.DataFrame:
    """A pandas or polars frame, a 2-D array, a dict or a list of dicts, with every row in its position."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        names = unique_names(data.columns)
        return data if names == data.columns else _assembled(names, data.get_columns())
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return _assembled(data.columns, (_from_pandas(column) for _, column in data.items()))
    if pandas and isinstance(data, pandas.Series):
        raise _not_a_table("a pandas Series, which may be a row or a column")
    # Before mappings, since one kind of sparse matrix is a dict.
    if hasattr(data, "toarray"):
        check_width(data.shape[-1])
        data = data.toarray()
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = list(dict.fromkeys(key for row in data for key in row))
        if data and not keys:
            raise UserError("The rows have no columns. Give each row as a dict from column name to value.")
        return _assembled(keys, (_from_objects([row.get(key) for row in data]) for key in keys))
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "column_names"):
        return to_frame(pl.DataFrame(data))
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise _not_a_table(f"an array of shape {array.shape}" if array.ndim else f"a {type(data).__name__}")
    return _assembled(range(array.shape[1]), map(_from_array, np.ascontiguousarray(array.T)))


def pick(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Columns by their exact names. ``select`` would read ``*`` and ``^a$`` as patterns."""
    return pl.DataFrame([frame.get_column(name) for name in names])


def clean_name(name: object) -> str:
    return "" if name is None else unicodedata.normalize("NFC", str(name).strip(BLANKS))


def unique_names(names: Sequence[object]) -> list[str]:
    """Stripped names. Empty and repeated ones get the names that pandas gives: "Unnamed: 0" and "a.1"."""
    check_width(len(names))
    cleaned = [clean_name(name) or f"Unnamed: {at}" for at, name in enumerate(names)]
    taken = set(cleaned)
    repeats: dict[str, int] = {}
    for at, name in enumerate(cleaned):
        if name not in repeats:
            repeats[name] = 0
            continue
        while cleaned[at] in taken:
            repeats[name] += 1
            cleaned[at] = f"{name}.{repeats[name]}"
        taken.add(cleaned[at])
    # polars takes * and ^…$ for patterns wherever it sees them, but not with a space behind.
    return [name + " " * (name == "*" or (name[0], name[-1]) == ("^", "$")) for name in cleaned]


def _not_a_table(what: str) -> UserError:
    return UserError(
        f"Expected a table, but got {what}. Pass a pandas or polars DataFrame, a 2-D array, a dict or a list "
        "of dicts. Reshape your data if it is one row or one column; autofs.read_table reads a file."
    )


def _assembled(names: Sequence[object], columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(
        [column.alias(name) for name, column in zip(unique_names(names), columns, strict=True)]
    )


def _from_mapping(data: Mapping[Any, Any]) -> pl.DataFrame:
    listed = [
        isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))
        for value in data.values()
    ]
    if not (data and all(listed)):
        return to_frame([data])
    if len(lengths := {len(values) for values in data.values()}) > 1:
        raise UserError(
            f"The columns differ in length ({min(lengths)} to {max(lengths)}). Give each a value a row."
        )
    return _assembled(list(data), map(to_series, data.values()))


def to_series(values: Any) -> pl.Series:
    """One column of any library, by position."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    is_array = isinstance(values, np.ndarray) or (
        not isinstance(values, Iterable) and hasattr(values, "__array__")
    )
    return _from_array(np.asanyarray(values)) if is_array else _from_objects(list(values))


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(column.to_numpy())
    if dtype.name == "category":
        levels = pl.Series([object_text(_plain(level)) for level in dtype.categories], dtype=pl.String)
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return levels.cast(pl.Categorical).gather(codes)
    if dtype.name.startswith(("period", "interval", "Sparse")):
        return _from_objects(column.tolist())
    return pl.Series(column.rename(""))


def _from_array(array: np.ndarray) -> pl.Series:
    kind = array.dtype.kind
    if kind == "c":
        raise UserError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if kind in "Mm":
        return pl.Series(array.astype(f"{kind}8[us]"))
    if kind == "f" and array.dtype != np.float32:
        return pl.Series(array.astype(np.float64, copy=False))
    if kind in "fiub":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    return _from_objects(array.tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    """Python values in their common type, or as text where they have none."""
    types = set(map(type, cells))
    if any(issubclass(one, datetime) for one in types) and (zoned := _zoned_times(cells)) is not None:
        return zoned
    if not types <= _PLAIN or (float in types and not types <= {int, float, type(None)}):
        cells = list(map(_plain, cells))
        types = set(map(type, cells))
    dtype = _DTYPES.get(frozenset(types - {type(None)}))
    too_long = int in types and any(type(cell) is int and abs(cell) >= 2**53 for cell in cells)
    if dtype is None or too_long:
        return pl.Series([object_text(cell) for cell in cells], dtype=pl.String)
    return pl.Series(cells, dtype=dtype, strict=False)


def _zoned_times(cells: list[Any]) -> pl.Series | None:
    """Times that all have a zone: in that zone if it is one with a name, and else as text with their offsets."""
    present = [cell for cell in cells if _plain(cell) is not None]
    if not present or not all(getattr(cell, "tzinfo", None) for cell in present):
        return None
    zones = {str(cell.tzinfo) for cell in present}
    if len(zones) > 1 or not is_zone(zone := zones.pop()):
        return pl.Series(
            [None if _plain(cell) is None else cell.isoformat() for cell in cells], dtype=pl.String
        )
    return in_zone(pl.Series(list(map(_plain, cells)), dtype=pl.Datetime("us")), zone)


def _plain(cell: Any) -> Any:
    """A NumPy or pandas scalar as Python's own, with None for every kind of missing value."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, Decimal):
        # A whole one may be a key too long for a float.
        cell = int(cell) if cell.is_finite() and cell == cell.to_integral_value() else float(cell)
    if type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, datetime):
        cell = cell.astimezone(UTC) if cell.tzinfo else cell
        return datetime.combine(cell.date(), cell.time())
    return cell
