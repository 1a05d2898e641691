"""The keys of tables that declare none, proposed from their columns' names and values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from autofs.table.cells import labels
from autofs.table.io.databases import Key
from autofs.table.kinds.clues import is_named_for, name_words, named_like_id, role_of_key

# The share of a key's different values that its parent must have, if the names agree and if they do not.
_MOST, _NEARLY_ALL = 0.5, 0.99
# Small whole numbers are among any table's ids. Unless the names agree, they must span this share of the parent's.
_SPANNED = 0.9
_FEWEST_VALUES = 5
_CODE_WORDS = {"code", "no", "nr", "number", "num", "ref", "sku"}


class Sample(NamedTuple):
    """A table's first ``rows``. If it ``is_whole``, they are all that it has."""

    rows: pl.DataFrame
    is_whole: bool


class _Parent(NamedTuple):
    table: str
    column: str
    values: pl.Series
    is_whole: bool


def proposed_keys(
    tables: Mapping[str, Sample], children: Sequence[str], declared: Sequence[Key], root: str
) -> list[Key]:
    """The foreign keys of the ``children``. The ``root`` holds the labels, and needs a key named for it."""
    primary = {key.table: key.columns for key in declared if not key.parent}
    parents = [
        one for name, sample in tables.items() if (one := _parent(name, sample, primary.get(name), root))
    ]
    return [key for name in children for key in _foreign_keys(name, tables[name].rows, parents, root)]


def _parent(table: str, sample: Sample, declared: tuple[str, ...] | None, root: str) -> _Parent | None:
    """A table with the column that tells its rows apart: the one named for it, or else its first such key."""
    stem, rows = table.rpartition(".")[2], sample.rows
    names = (
        [*declared]
        if declared
        else [name for name in rows.columns if _is_key(name) or is_named_for(stem, _role(name))]
    )
    if not table or (declared and len(declared) > 1):
        return None
    for name in sorted(names, key=lambda name: not is_named_for(stem, _role(name))):
        values = labels(rows.get_column(name))
        is_own = declared or is_named_for(stem, _role(name)) or (table != root and name == rows.columns[0])
        if is_own and len(values) and values.n_unique() == len(values) and not values.has_nulls():
            return _Parent(table, name, values, sample.is_whole)
    return None


def _foreign_keys(table: str, rows: pl.DataFrame, parents: Sequence[_Parent], root: str) -> Iterator[Key]:
    own = next((one for one in parents if one.table == table), None)
    for column in rows.get_columns():
        if column.dtype.is_temporal() or column.dtype.is_nested() or column.dtype == pl.Boolean:
            continue
        is_primary = own is not None and own.column == column.name
        if is_primary and is_named_for(table.rpartition(".")[2], _role(column.name)):
            continue
        others = [one for one in parents if not (one is own and is_primary)]
        named = [one for one in others if _names(column.name, one)]
        is_text = column.dtype == pl.String and column.head(100).str.contains(r"[^\d.]").any()
        guessed = [one for one in others if _is_key(column.name) or (is_text and _is_key(one.column))]
        if not (candidates := named or ([] if is_primary else guessed)):
            continue
        values = labels(column).drop_nulls().unique()
        fits = {at: _fit(values, one, bool(named)) for at, one in enumerate(candidates)}
        # Of parents that fit, the one whose keys are used most fully. One that is named for the key comes first.
        at = max(fits, key=lambda at: (fits[at] > 0, _is_for(column.name, candidates[at]), fits[at]))
        parent = candidates[at]
        # Two tables with one key that is named for neither join once.
        if fits[at] and not (
            is_primary and not _is_for(column.name, parent) and table != root and table < parent.table
        ):
            yield Key(table, (column.name,), parent.table, (parent.column,))


def _fit(values: pl.Series, parent: _Parent, is_named: bool) -> float:
    """The share of the parent's keys that these different values use, or 0 if they are not its keys."""
    found = int(values.is_in(parent.values.implode()).sum())
    if is_named:
        return (found + 1) / len(parent.values) if found > _MOST * len(values) or not parent.is_whole else 0.0
    if len(values) < _FEWEST_VALUES or found < _NEARLY_ALL * len(values):
        return 0.0
    numbers, theirs = (one.cast(pl.Float64, strict=False).drop_nulls() for one in (values, parent.values))
    if len(numbers) == len(values) and theirs.is_between(numbers.min(), numbers.max()).sum() < _SPANNED * len(
        theirs
    ):
        return 0.0
    return found / len(parent.values)


def _names(column: str, parent: _Parent) -> bool:
    """Whether a column has the name of the parent's key, or the parent's own."""
    is_same = re.sub(r"[\W_]", "", column).casefold() == re.sub(r"[\W_]", "", parent.column).casefold()
    return bool(_role(column)) and (is_same or _is_for(column, parent))


def _is_for(column: str, parent: _Parent) -> bool:
    words, stem = _role(column).split("_"), parent.table.rpartition(".")[2]
    ends = ("_".join(words[at:]) for at in range(len(words) if _is_key(column) else 1))
    return any(end and is_named_for(stem, end) for end in ends)


def _role(column: str) -> str:
    return "_".join(word for word in role_of_key([column]).split("_") if word not in _CODE_WORDS)


def _is_key(name: str) -> bool:
    return named_like_id(name) or not _CODE_WORDS.isdisjoint(name_words(name)[-1:])
