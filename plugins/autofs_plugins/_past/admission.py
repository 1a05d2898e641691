"""Handing computed candidates to the screen, in bounded memory and time."""

from __future__ import annotations

import time
from collections.abc import Iterable
from itertools import islice

import polars as pl

from autofs.plugin import Screen

MOST_CANDIDATES = 600


def admit(screen: Screen, candidates: Iterable[pl.Series], limit: int) -> list[int]:
    """The positions of the candidates that help. They come likeliest first, computed for ``screen.rows``."""
    # The rest of the time is for judging them, and for computing the winners on every row.
    stop = time.monotonic() + screen.context.seconds_left / 3
    columns: list[pl.Series] = []
    for column in islice(candidates, MOST_CANDIDATES):
        columns.append(column.alias(str(len(columns))))
        if time.monotonic() > stop:
            break
    return sorted(map(int, screen.admit(pl.DataFrame(columns), limit)))


def side_by_side(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A frame of columns whose names, being made of the user's, may happen to be alike."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_"
        named[name] = column
    return pl.DataFrame(named)
