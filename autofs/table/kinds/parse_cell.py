"""Parsing one cell of a common form without polars, so that one row is quick. It agrees with ``parsing``."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from autofs.table.cells import TRUTH, label
from autofs.table.kinds.dates import ISO, ORDERS
from autofs.table.kinds.numbers import sentinels
from autofs.table.kinds.rules import ColumnRule

NEEDS_FULL_PARSER = object()
_PLAIN_NUMBER = re.compile(r"-?\d{1,20}(?:\.(\d+))?", re.ASCII)
_NEARLY_ISO = re.compile(r"[12]\d{7}T\d{6}|[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d", re.ASCII)
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/([12]\d{3})(?: (\d\d?):(\d\d)(?::(\d\d))?)?", re.ASCII)


def parse_cell(column: ColumnRule, value: Any) -> Any:
    """One value by its column's rule, or NEEDS_FULL_PARSER where that takes the full parser."""
    if isinstance(value, np.integer | np.bool_):
        value = value.item()
    if (isinstance(value, float) and not math.isfinite(value)) or (isinstance(value, str) and not value):
        return None
    if column.kind == "number":
        if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < 300:
            value = float(value)
        elif (
            isinstance(value, str) and column.format != "clock" and (plain := _PLAIN_NUMBER.fullmatch(value))
        ):
            may_be_thousands = len(plain[1] or "") == 3 and not column.point_is_decimal
            value = value if may_be_thousands else float(value)
        if column.unit != "%" and (
            isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
        ):
            return None if column.missing and value in sentinels(column.missing) else float(value)
        return NEEDS_FULL_PARSER
    if column.kind == "datetime":
        return NEEDS_FULL_PARSER if column.missing else _ordinary_moment(column, value)
    if column.kind == "boolean" and isinstance(value, bool):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer() and abs(value) < 2**63):
        value = str(int(value))
    if not isinstance(value, str):
        return NEEDS_FULL_PARSER
    text = label(value, column.missing)
    if text is None:
        return None
    if column.kind == "boolean":
        return TRUTH.get(text.lower(), NEEDS_FULL_PARSER)
    return text.zfill(column.digits) if text.isascii() and text.isdigit() else column.own_spelling(text)


def _ordinary_moment(column: ColumnRule, value: Any) -> Any:
    try:
        if isinstance(value, str) and not column.pattern:
            if ISO.fullmatch(value) or _NEARLY_ISO.fullmatch(value):
                value = datetime.fromisoformat(value)
            elif column.format in ORDERS and (slashed := _SLASHED.fullmatch(value)):
                a, b, year, hour, minute, second = (int(part or 0) for part in slashed.groups())
                month, day = (a, b) if column.format == "month_first" else (b, a)
                return datetime(year, month, day, hour, minute, second)
        # A pandas Timestamp is a datetime, and so is NaT, which does not equal itself.
        if isinstance(value, datetime) and value == value:
            value = value.astimezone(UTC) if value.tzinfo else value
            return datetime.combine(value.date(), value.time())
    except (ValueError, OverflowError):
        return NEEDS_FULL_PARSER
    return datetime(value.year, value.month, value.day) if type(value) is date else NEEDS_FULL_PARSER
