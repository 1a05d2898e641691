"""The keys of tables that declare none, proposed from their columns' names and values."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from autofs.table.cells import labels, quoted
from autofs.table.io.databases import Key
from autofs.table.kinds.clues import is_named_for, name_words, named_like_id, role_of_key

# The share of a key's different values that its parent must have, if the names agree and if they do not.
_MOST, _NEARLY_ALL = 0.5, 0.99
# Small whole numbers are among any table's ids. Unless the names agree, they must span this share of the parent's.
_SPANNED = 0.9
# Whole numbers that are not named like an id must be many, and use most of the parent's.
_FEWEST_VALUES, _MANY_VALUES = 5, 100
_CODE_WORDS = {"code", "no", "nr", "number", "num", "ref", "sku"}

log = logging.getLogger("autofs")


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
    stem, rows = _stem(table), sample.rows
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
        is_primary = own is not None and own.column == column.name
        is_plain = column.dtype == pl.String or column.dtype.is_numeric()
        if not is_plain or (is_primary and is_named_for(_stem(table), _role(column.name))):
            continue
        others = [one for one in parents if not (one is own and is_primary)]
        named = [
            one
            for one in others
            if _names(column.name, one) or (one is own and _role(column.name) == "parent")
        ]
        # A parent that another column names is less likely to be meant by this one too.
        taken = [one.table for one in others if any(_names(name, one) for name in rows.columns)]
        if (parent := _best(column, named or ([] if is_primary else others), bool(named), taken)) is None:
            continue
        # Two tables with one key that is named for neither join once.
        if not (is_primary and not _is_for(column.name, parent) and table != root and table < parent.table):
            yield Key(table, (column.name,), parent.table, (parent.column,))


def _best(
    column: pl.Series, parents: Sequence[_Parent], is_named: bool, taken: Sequence[str]
) -> _Parent | None:
    """The parent whose keys a column uses most fully. There is none if two suit it alike."""
    values = labels(column).drop_nulls().unique() if parents else pl.Series()
    ranks = {
        at: (
            _is_for(column.name, one),
            round(fit, 2),
            is_named_for(_stem(one.table), _role(one.column)),
            one.table not in taken,
        )
        for at, one in enumerate(parents)
        if (fit := _fit(values, one, is_named, named_like_id(column.name)))
    }
    best = [parents[at] for at, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and not is_named:
        log.warning(
            f"{column.name!r} may refer to {quoted(one.table for one in best)}, so it joins none. List its join."
        )
        return None
    return best[0] if best else None


def _fit(values: pl.Series, parent: _Parent, is_named: bool, is_id: bool) -> float:
    """The share of the parent's keys that these different values use, or 0 if they are not its keys."""
    if len(values) > 2 * len(parent.values) and parent.is_whole:
        return 0.0
    found = int(values.is_in(parent.values.implode()).sum())
    if is_named:
        return (found + 1) / len(parent.values) if found > _MOST * len(values) or not parent.is_whole else 0.0
    if (
        len(values) < _FEWEST_VALUES
        or found < _NEARLY_ALL * len(values)
        or not (is_id or _is_key(parent.column))
    ):
        return 0.0
    numbers, theirs = (one.cast(pl.Float64, strict=False).drop_nulls() for one in (values, parent.values))
    if len(numbers) == len(values):
        spanned = theirs.is_between(numbers.min(), numbers.max()).sum()
        if spanned < _SPANNED * len(theirs) or not (is_id or found >= max(_MANY_VALUES, _MOST * len(theirs))):
            return 0.0
    return found / len(parent.values)


def _names(column: str, parent: _Parent) -> bool:
    """Whether a column has the name of the parent's key, or the parent's own. A table's initial may stand first."""
    own, theirs = (
        re.sub(r"^[a-z]{1,2}_(?!id$)|[\W_]", "", name.casefold()) for name in (column, parent.column)
    )
    return bool(_role(column)) and (own == theirs or _is_for(column, parent))


def _is_for(column: str, parent: _Parent) -> bool:
    words, stem = _role(column).split("_"), _stem(parent.table)
    ends = ("_".join(words[at:]) for at in range(len(words) if _is_key(column) else 1))
    return any(end and is_named_for(stem, end) for end in ends)


def _role(column: str) -> str:
    return "_".join(word for word in role_of_key([column]).split("_") if word not in _CODE_WORDS)


def _is_key(name: str) -> bool:
    return (
        named_like_id(name)
        or name.casefold().endswith("key")
        or not _CODE_WORDS.isdisjoint(name_words(name)[-1:])
    )


def _stem(table: str) -> str:
    return table.rpartition(".")[2]
