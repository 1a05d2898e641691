"""Splits that the user gives: validation rows, a column of folds, or a scikit-learn splitter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.recipe.schema import Data
from autofs.scoring.splits import Split
from autofs.table.cells import labels, quoted
from autofs.table.frames import pick, to_frame
from autofs.table.io.reading import read_file
from autofs.terms import Notice

if TYPE_CHECKING:
    from autofs.problem.dataset import Dataset

# An honest verdict needs this many rows.
MIN_ROWS = 20
MOST_SPLITS = 50


def with_validation(data: Data, raw: pl.DataFrame) -> pl.DataFrame:
    """The table, and below it the validation rows. These may lack a column that nothing reads."""
    if data.validation is None:
        return raw
    is_frame = hasattr(data.validation, "columns")
    rows = to_frame(data.validation) if is_frame else read_file(data.validation, data.read_options())
    optional = {*data.drop, data.fold} - {data.time, data.group, data.weight}
    lacking = [name for name in raw.columns if name not in rows.columns and name not in optional]
    extra = [name for name in rows.columns if name not in raw.columns and name not in optional]
    if lacking or extra:
        faults = [f"lacks {quoted(lacking)}"] * bool(lacking) + [f"also has {quoted(extra)}"] * bool(extra)
        raise UserError(f"The validation table {' and '.join(faults)}. Give it the training table's columns.")
    if not rows.height:
        raise UserError("The validation table has no rows.")
    return pl.DataFrame(
        [
            _stacked(
                one,
                pick(rows, [one.name]).to_series() if one.name in rows.columns else one.clear(rows.height),
            )
            for one in raw.get_columns()
        ]
    )


def _stacked(first: pl.Series, second: pl.Series) -> pl.Series:
    """Columns that two files store in unlike ways become text, which is then typed as one."""
    dtypes = (first.dtype, second.dtype)
    if first.dtype != second.dtype and pl.Null not in dtypes and not all(one.is_numeric() for one in dtypes):
        first, second = labels(first), labels(second)
    return (
        pl.concat([first.to_frame("x"), second.to_frame("x")], how="vertical_relaxed")
        .to_series()
        .alias(first.name)
    )


def splits_of_column(column: pl.Series) -> list[Split]:
    """Each value is tested in turn. As in scikit-learn, a row with -1, or with none, is never tested."""
    names = labels(column, [-1])
    numbers = names.cast(pl.Float64, strict=False)
    folds = (numbers if numbers.count() == names.count() else names).rank("dense").fill_null(0).to_numpy()
    if not 1 <= folds.max() <= MOST_SPLITS:
        raise UserError(
            f"{column.name!r} names {folds.max()} folds. A column of folds has 1 to {MOST_SPLITS}."
        )
    splits = (
        (np.flatnonzero(folds != one), np.flatnonzero(folds == one)) for one in range(1, folds.max() + 1)
    )
    return checked_splits(splits, len(column), f"The column {column.name!r}")


def checked_splits(splits: Iterable[Any], rows: int, source: str = "cv") -> list[Split]:
    try:
        found = [
            (np.unique(np.arange(rows)[np.asarray(train)]), np.unique(np.arange(rows)[np.asarray(test)]))
            for train, test in islice(splits, MOST_SPLITS + 1)
        ]
    except (IndexError, TypeError, ValueError) as error:
        raise UserError(f"{source} does not split these {rows:,} rows: {error}") from error
    if not 1 <= len(found) <= MOST_SPLITS:
        raise UserError(
            f"{source} gives {'too many splits' if found else 'no split'}. Give 1 to {MOST_SPLITS}."
        )
    for number, (train, test) in enumerate(found, 1):
        if both := len(np.intersect1d(train, test, assume_unique=True)):
            raise UserError(
                f"The sides of split {number} of {source} overlap: {both:,} rows are both trained on and tested, "
                "which would flatter every score."
            )
        if not (len(train) and len(test)):
            raise UserError(f"{source} leaves one side of split {number} empty.")
    return found


def crossing_notices(data: Dataset, section: Data, splits: Sequence[Split]) -> Iterator[Notice]:
    """Warnings that the user's splits do not keep to the recipe's time or groups."""
    times, groups, gap = data.splitter.times, data.splitter.groups, data.splitter.gap
    if times is not None and any(times[train].max() + gap >= times[test].min() for train, test in splits):
        message = f"Your splits test rows that are not later in {section.time!r}, by data.gap, than all training rows."
        yield Notice("leak", section.time, f"{message} The verdict may flatter.")
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
        message = f"Your splits have values of {section.group!r} on both sides."
        yield Notice("leak", section.group, f"{message} The verdict says nothing of new ones.")


def given_splits(data: Dataset) -> list[Split]:
    """The user's splits. The last gives the verdict."""
    splits = data.splitter.given_within(data.rows)
    if data.first_validation is None:
        if splits and min(map(len, splits[-1])) < MIN_ROWS // 4:
            raise UserError(
                f"Your last split gives the verdict, and needs {MIN_ROWS // 4} usable rows on each side."
            )
        return splits
    if len(data.validation) < MIN_ROWS // 4:
        raise UserError(
            f"The validation table has {len(data.validation)} rows with a target, too few for a verdict."
        )
    return [*splits, (data.rows, data.validation)]
