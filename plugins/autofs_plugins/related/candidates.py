"""The features that one related table offers, the plainest first."""

from __future__ import annotations

import math
from collections.abc import Iterator

import polars as pl

from autofs.plugin import Related
from autofs_plugins._past.clock import TimeSpacing
from autofs_plugins._past.events import commonest
from autofs_plugins._past.features import PastFeature, Source, Term
from autofs_plugins._past.windows import Window

_LATEST, _EVER = Window(0, 1, steps=True), Window(0, math.inf)
_MOST_LEVELS = 4
_STATISTICS = ("mean", "max", "min", "sum", "std")


def candidates(name: str, table: Related, clock: TimeSpacing | None, dated: bool) -> Iterator[PastFeature]:
    """``clock`` is that of the table's time, if it has one. ``dated`` says that the run's time is a date."""
    keys = tuple(table.keys.values())
    kinds = {
        c: kind for c, kind in table.kinds.items() if c not in (*keys, table.time) and kind != "constant"
    }
    joined = f", for the same {' and '.join(table.keys)}"

    def feature(source: Source, suffix: str, words: str, *terms: Term) -> PastFeature:
        return PastFeature(f"{name}_{source.name}{suffix}", words + joined, keys, source, terms)

    def words(source: Source) -> str:
        return f"{source.words} {'in' if source.column else 'of'} {name}"

    windows = {"": ("", _EVER)}
    if clock is not None:
        spans = {clock.spell(span): Window(0, span) for span in clock.spans()}
        windows = {f"_{length}": (f" over the last {length}", window) for length, window in spans.items()}
        windows["_so_far"] = (" so far", _EVER)
        unit = "seconds" if clock.dated else "time"
        yield feature(
            Source(), "_time_since_last", f"{unit} since the last row of {name}", Term("age", _LATEST)
        )

    def aggregate(source: Source, statistic: str) -> Iterator[PastFeature]:
        for suffix, (stretch, window) in windows.items():
            told = f"{statistic} of {words(source)}{stretch}"
            yield feature(source, f"_{statistic}{suffix}", told, Term(statistic, window))

    yield from aggregate(Source(), "count")
    key_rows = pl.DataFrame({str(i): table.frame.get_column(key) for i, key in enumerate(keys)}).drop_nulls()
    unique = clock is None and not key_rows.is_duplicated().any()
    if unique or clock is not None:
        suffix, prefix = ("", "") if unique else ("_latest", "latest ")
        for column, kind in kinds.items():
            if kind != "identifier":
                source, statistic = Source(column), "label" if kind in ("category", "text") else "mean"
                yield feature(source, suffix, prefix + words(source), Term(statistic, _LATEST))
    for column, kind in kinds.items():
        if kind == "datetime" and dated:
            source, window = Source(column), _EVER if clock is None else _LATEST
            told = f"seconds since the latest {words(source)}"
            yield feature(source, "_age", told, Term("elapsed", window))
    if unique:
        return
    for column, kind in kinds.items():
        source = Source(column)
        if kind == "number":
            for statistic in _STATISTICS:
                yield from aggregate(source, statistic)
            if clock is not None:
                terms = Term("mean", _LATEST), Term("mean", Window(1, 2, steps=True), -1)
                yield feature(source, "_last_change", f"latest {words(source)}, less the one before", *terms)
        elif kind in ("boolean", "category"):
            levels = [None] if kind == "boolean" else commonest(table.frame.get_column(column), _MOST_LEVELS)
            for level in levels:
                for statistic in ("mean", "sum"):
                    yield from aggregate(Source(column, level), statistic)
