"""Calendar parts."""

from __future__ import annotations

from itertools import combinations

from autofs.plugin import Column, Expression, FormulaTransformer, Screen, call
from autofs_plugins._local_time import local_time

_PARTS = ("hour", "weekday", "month", "day_of_year", "day", "year", "week", "minute")


class Calendar(FormulaTransformer):
    """The parts of each date that help, and the days between pairs of dates. Monday is weekday 1.

    A column that came with a time zone has its parts in that zone.

    Examples
    --------
    >>> import polars as pl
    >>> when = pl.datetime_range(pl.datetime(2024, 1, 1), pl.datetime(2024, 3, 1), "1h", eager=True)
    >>> Calendar(max_features=1).fit_transform({"when": when}, when.dt.hour() // 12).columns
    ['when_hour']
    """

    def choose(self, screen: Screen) -> list[Expression]:
        dates = [Column(name) for name in screen.columns("datetime")]
        candidates: list[Expression] = [
            call(part, local_time(screen.context, date.name)) for part in _PARTS for date in dates
        ]
        candidates += [call("days_between", *pair) for pair in combinations(dates[:20], 2)]
        varying = [
            node
            for node, values in zip(candidates, screen.values(candidates), strict=True)
            if values.n_unique() > 1
        ]
        return screen.select(varying, self.max_features)
