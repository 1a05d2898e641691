"""The column to predict: its task, its labels, and their codes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.table.cells import as_text, is_gap, labels, labels_and_levels, quoted
from autofs.table.kinds.clues import are_truths, name_words, sentinel_of
from autofs.table.kinds.schema import Schema, Table
from autofs.terms import Notice, Task

_MAX_CLASSES = 1000
# Whole numbers with at most this many values are taken for classes, unless the task is given.
_FEW_VALUES = 20
# Larger errors overflow when they are squared and summed.
_LARGEST = 1e150
# pandas reads these as missing, so one that is still a string in a caller's labels was meant.
_CLASS_WORDS = ("NA", "na", "N/A", "n/a", "NULL", "null", "Null")
_COUNT_WORDS = {"count", "counts", "cnt", "n", "num", "number", "nb", "nr", "total", "quantity", "qty"}
_CLASS_NAMES = {
    "class",
    "label",
    "category",
    "type",
    "code",
    "status",
    "kind",
    "group",
    "cluster",
    "segment",
    "grade",
    "species",
}
# From this share of unreadable cells on, they are no slips.
_STRAY_SHARE = 0.01

Label = str | int | float | bool


@dataclass(frozen=True)
class Target:
    """``classes`` holds the labels as the user's data spells them; a class's code is its position.

    ``schema`` parses the column where it is a number or yes and no, and is None for other labels.
    ``keys`` holds each class as parsed.
    """

    name: str
    task: Task
    classes: tuple[Label, ...] = ()
    keys: tuple[Label, ...] = ()
    schema: Schema | None = None
    missing: tuple[str | float, ...] = ()

    def encode(self, column: pl.Series) -> np.ndarray:
        """Numbers or class codes as floats, with NaN for a missing or unknown value."""
        values = _parse(column, self.schema, self.missing, self.keys)
        if self.task == "regression":
            return values.cast(pl.Float64).to_numpy().copy()
        codes = [float(code) for code in range(len(self.keys))]
        return (
            values.replace_strict(self.keys, codes, default=None, return_dtype=pl.Float64).to_numpy().copy()
        )

    def decode(self, values: np.ndarray) -> pl.Series:
        """The user's own labels for codes. NaN becomes null."""
        series = pl.Series(self.name, values, dtype=pl.Float64).fill_nan(None)
        if self.task == "regression":
            return series
        return pl.Series(self.name, self.classes).gather(series.cast(pl.UInt32))

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes as formulas write them."""
        return tuple(str(label).strip() for label in self.classes)

    def as_feature(self, values: np.ndarray) -> pl.Series:
        """The numbers, or the ``labels`` for codes."""
        return replace(self, classes=self.labels).decode(values)

    def labelled_as(self, column: pl.Series, originals: np.ndarray) -> Target:
        """With the labels that a caller's own ``originals`` of the column have, if they are of one plain type."""
        if not self.classes or len(originals) != len(column):
            return self
        codes, rows = np.unique(self.encode(column), return_index=True)
        own = [originals[row] for row in rows[~np.isnan(codes)]]
        own = [label.item() if isinstance(label, np.generic) else label for label in own]
        plain = {type(label) for label in own} in ({str}, {int}, {float}, {bool})
        return replace(self, classes=tuple(own)) if plain else self

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "schema": self.schema and self.schema.to_json()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Target:
        schema = saved["schema"] and Schema.from_json(saved["schema"])
        classes, keys, missing = (tuple(saved[field]) for field in ("classes", "keys", "missing"))
        return cls(saved["name"], saved["task"], classes, keys, schema, missing)


def read_target(
    column: pl.Series,
    task: Task | None = None,
    *,
    positive: Label | None = None,
    as_labels: bool = False,
    format: str | None = None,
    missing: Sequence[str | float] = (),
    spelt: Collection[Any] = (),
    is_allowed: bool = False,
) -> tuple[Target, list[Notice]]:
    """Decide what a target column asks for. ``positive`` names the class that gets the code 1.

    With ``as_labels``, the values are classes as they are spelt, even if nearly all look like numbers. ``spelt``
    holds a caller's own values: among words, one such as "NA" is then a class. With ``is_allowed``, a number that looks
    like a marker is a value.
    """
    # Imported here, so that loading a pipeline imports no reader of files.
    from autofs.table.kinds.type_table import type_table

    name = column.name
    spelt = {*spelt, *["NA"] * _are_regions(column)}
    kept = [word for word in _CLASS_WORDS if word in spelt and word not in missing]
    distinct = _parse(column, None, missing, kept).drop_nulls().unique()
    if len(distinct) < 2:
        held = f"only the value {distinct[0]!r}" if len(distinct) else "no value"
        raise UserError(f"The target {name!r} is constant: it holds {held}. Name a column that varies.")
    table = type_table(
        pl.DataFrame({name: column}),
        kinds={name: "category"} if as_labels else {},
        formats={name: format} if format else {},
        missing=missing,
    )
    kind = table.schema.kinds[name]
    notices = [notice for notice in table.notices if notice.kind in ("format", "unreadable", "missing")]
    if kind != "number" and (task == "regression" or (task is None and kind == "identifier")):
        table = _as_numbers(column, format, missing)
        kind = "number"
    if kind == "datetime" and task is None:
        raise UserError(f"The target {name!r} holds times. Predict a number, such as the days until then.")
    schema = table.schema if kind in ("number", "boolean") else None
    values = _parse(column, schema, missing, kept)
    if kind == "number":
        _refuse_lost_values(column, values, missing)
        if not is_allowed and (marker := sentinel_of(values.drop_nulls().to_numpy())) is not None:
            message = (
                f"The target {name!r} is {marker:g} in {(values == marker).sum():,} rows, far from its other values, "
                f"so that is taken to mean missing. If it is a value, set data.allow=[{name}]."
            )
            target, notices = read_target(
                column, task, positive=positive, format=format, missing=(*missing, marker)
            )
            return target, [Notice("missing", name, message), *notices]
    present = values.drop_nulls()
    count = present.n_unique()
    if count < 2:
        raise UserError(f"The target {name!r} is constant. Name a column that varies.")
    if task is None:
        whole = kind == "number" and bool((present == present.floor()).all())
        few = whole and count <= min(_FEW_VALUES, len(present) / 10) and not _are_counts(name, present)
        task = "binary" if count == 2 else "multiclass" if kind != "number" or few else "regression"
        if task != "binary" and whole and count <= min(_FEW_VALUES, len(present) / 10):
            taken, other = (
                ("classes", "amounts, pass --task regression")
                if few
                else ("counts", "classes, pass --task multiclass")
            )
            message = (
                f"The target {name!r} holds {count} whole numbers, which are taken for {taken}. If they "
                f"are {other}."
            )
            notices.append(Notice("task", name, message))
    if task == "regression":
        if positive is not None:
            raise UserError(f"data.positive names a class, but {name!r} is a number to predict. Remove it.")
        if (largest := np.abs(present.to_numpy()).max()) > _LARGEST:
            raise UserError(
                f"The target {name!r} reaches a size of {largest:.3g}, and the limit is {_LARGEST:g}. "
                "Scale it down or take its logarithm. If that value means missing, list it in data.missing."
            )
        return Target(name, task, schema=schema, missing=tuple(missing)), notices
    if task == "binary" and count != 2:
        shown = ", ".join(map(repr, present.unique().sort().head(5)))
        raise UserError(f"The target {name!r} has {count} values ({shown}), not 2. Pass another --task.")
    if count > _MAX_CLASSES or (count > _FEW_VALUES and count > len(present) / 2):
        raise UserError(
            f"The target {name!r} has {count:,} different values in {len(present):,} rows, too many to be "
            "classes. If they are numbers, pass --task regression."
        )
    if task == "multiclass" and count == 2:
        task = "binary"
    keys = present.unique().sort().to_list()
    for word in (word for word in kept if word in keys):
        message = f"The label {word!r} of {name!r} is a class. If it means missing, list it in data.missing."
        notices.append(Notice("missing", name, message))
    classes = _spellings(column, values, keys)
    if positive is not None:
        order = _positive_last(name, positive, classes, keys)
        keys, classes = [keys[i] for i in order], [classes[i] for i in order]
    return Target(name, task, tuple(classes), tuple(keys), schema, tuple(missing)), notices


def _are_regions(column: pl.Series) -> bool:
    """Whether its labels are continents, or mostly short codes such as EU and APAC, among which NA is one more."""
    if column.dtype != pl.String or are_truths((levels := labels_and_levels(column)[1]).head(100).to_list()):
        return False
    codes = levels.str.contains("^[A-Z]{2,5}$").sum()
    return codes > len(levels) / 2 or levels.str.contains("(?i)^(europe|asia|emea|apac|latam)$").any()


def _are_counts(name: str, values: pl.Series) -> bool:
    """Whether a few whole numbers are named like a count, or start at 0 and thin out as counts do."""
    words, (levels, sizes) = {*name_words(name)}, np.unique(values.to_numpy(), return_counts=True)
    if levels[0] < 0 or words & _CLASS_NAMES:
        return False
    # The rarest values may change places by chance.
    tail = sizes[sizes.argmax() :]
    thins_out = (
        len(tail) > 2 and (np.diff(tail) < 2 * np.sqrt(tail[:-1])).all() and sizes[-1] < sizes.max() / 8
    )
    # A plural, as in claims, and not as in status or diagnosis.
    is_plural = any(re.fullmatch(r".{2,}[^sui]s", word) for word in name_words(name)[-1:])
    is_named = words & _COUNT_WORDS and words != {"number"}
    return bool(is_named or (levels[0] == 0 and (thins_out or is_plural)))


def _refuse_lost_values(column: pl.Series, values: pl.Series, missing: Sequence[str | float]) -> None:
    """Leaving out cells such as >200 would shift every prediction."""
    name, text = column.name, labels(column, missing).alias("cell")
    lost = values.is_null() & ~is_gap(text)
    cells = text.filter(lost) if column.dtype == pl.String else text.clear()
    cells = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    if cells.str.contains(r"^[<>≤≥]|\d\+$").any() or len(cells) > max(1, _STRAY_SHARE * len(column)):
        raise UserError(
            f"The target {name!r} has {len(cells):,} cell(s) that are no numbers, such as {quoted(cells)}, first in "
            f"row {lost.arg_true()[0] + 1:,}. Write a number in each, or list them in data.missing to leave those rows "
            "out."
        )


def _as_numbers(column: pl.Series, format: str | None, missing: Sequence[str | float]) -> Table:
    from autofs.table.kinds.type_table import type_table

    name = column.name
    formats = {name: format} if format else {}
    refusal = UserError(
        f"The target {name!r} holds values that are not numbers, such as {column.drop_nulls()[0]!r}. "
        "Name another target, or pass --task multiclass if they are classes."
    )
    try:
        table = type_table(column.to_frame(), kinds={name: "number"}, formats=formats, missing=missing)
    except UserError as error:
        raise refusal from error
    if table.frame.get_column(name).count() < labels(column, missing).count() / 2:
        raise refusal
    return table


def _parse(
    column: pl.Series, schema: Schema | None, missing: Sequence[str | float], kept: Collection[Label]
) -> pl.Series:
    if schema is None:
        text, words = labels(column, missing), [word for word in _CLASS_WORDS if word in kept]
        return (
            as_text(column).zip_with(as_text(column).is_in(words).fill_null(False), text) if words else text
        )
    return schema.parse(column.alias(schema.columns[0].name).to_frame()).to_series()


def _spellings(column: pl.Series, values: pl.Series, keys: list[Any]) -> list[Label]:
    """Each class as the data has it: its native value, or its commonest spelling."""
    if values.dtype == pl.Float64:
        whole = all(key.is_integer() for key in keys) and not column.dtype.is_float()
        return [int(key) for key in keys] if whole else keys
    native = column.dtype == pl.Boolean or column.dtype.is_integer()
    spelt = pl.DataFrame(
        {"key": values, "label": column if native else _parse(column, None, (), keys)}
    ).drop_nulls()
    counted = spelt.group_by("key", "label").len().sort("len", "label")
    commonest = dict(zip(counted["key"], counted["label"], strict=True))
    return [commonest[key] for key in keys]


def _positive_last(name: str, positive: Label, classes: list[Label], keys: list[Any]) -> list[int]:
    if len(classes) != 2:
        raise UserError(f"data.positive needs two classes, and {name!r} has {len(classes)}. Remove it.")
    for same in (lambda text: text, str.casefold):
        for code in (0, 1):
            if same(str(positive)) in (same(str(classes[code])), same(str(keys[code]))):
                return [1 - code, code]
    raise UserError(f"{name!r} has no class {positive!r}. {nearest(str(positive), map(str, classes))}")
