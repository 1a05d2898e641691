"""The functions that read other steps of a row's series, and those of the target's scale.

Each of the first is a spelling of a window. Its ``compute`` asks a ``SeriesReader``, which answers in memory or in SQL.
"""

from collections.abc import Callable
from typing import Any, Protocol

from autofs.language.function import Function


class SeriesReader(Protocol):
    """One value of each row's series, as it was known at the row's origin. All lengths are numbers of steps."""

    def at(self, back: int) -> Any:
        """So many steps before the row, or after it if that is negative."""

    def seasons(self, period: int, count: int, length: int | None = None) -> Any:
        """The mean over the nearest whole periods back: of the row's step, or of ``length`` up to the origin."""

    def recent(self, aggregate: str, length: int, back: int = 0) -> Any:
        """Over the steps that end so many before the origin."""

    def last(self, aggregate: str, count: int) -> Any:
        """Over the last values up to the origin, however old."""

    def steps_to_event(self, ahead: bool) -> Any:
        """To the nearest step whose value is not 0."""


def _series(
    name: str, lengths: tuple[str, ...], sentence: str, example: str, named: str, read: Callable[..., Any]
) -> Function:
    return Function(
        name, ("number", *lengths), sentence, f"{name}({example})", role="series", named=named, compute=read
    )


def _recent(aggregate: str, words: str) -> Function:
    sentence, named = (
        f"the {words} {{0}} over the {{1}} steps up to the origin",
        f"{{0}}_recent_{aggregate}_{{1}}",
    )
    return _series(
        f"recent_{aggregate}",
        ("steps",),
        sentence,
        "sales, 4",
        named,
        lambda series, n: series.recent(aggregate, n),
    )


def _of_time(name: str, sentence: str, read: Callable[..., Any]) -> Function:
    """``read`` is given the rows' calendar, which has ``steps_ahead()`` and ``days_to_holiday(ahead)``."""
    return Function(name, ("time",), sentence, f"{name}(t)", role="series", named=name, compute=read)


def _scale(name: str, sentence: str, example: str, named: str) -> Function:
    return Function(name, ("number",), sentence, f"{name}({example})", role="scale", named=named)


SERIES = [
    _series(
        "lag",
        ("steps",),
        "{0}, {1} steps before the row",
        "sales, 7",
        "{0}_lag_{1}",
        lambda series, n: series.at(n),
    ),
    _series(
        "lead",
        ("steps",),
        "{0}, {1} steps after the row",
        "price, 1",
        "{0}_lead_{1}",
        lambda series, n: series.at(-n),
    ),
    _series(
        "seasonal_mean",
        ("steps", "seasons"),
        "the mean of {0} at the {2} nearest multiples of {1} steps before the row that can be read",
        "sales, 7, 2",
        "{0}_mean_{2}_seasons_of_{1}",
        lambda series, *lengths: series.seasons(*lengths),
    ),
    _series(
        "seasonal_level",
        ("steps", "seasons", "steps"),
        "the mean of {0} over the {3} steps up to the origin, as it was in each of those {2} seasons of {1} steps",
        "sales, 7, 2, 4",
        "{0}_level_{3}_in_{2}_seasons_of_{1}",
        lambda series, *lengths: series.seasons(*lengths),
    ),
    _recent("mean", "mean of"),
    _recent("std", "standard deviation of"),
    _recent("min", "least"),
    _recent("max", "greatest"),
    _series(
        "earlier_mean",
        ("steps", "steps"),
        "the mean of {0} over {1} steps, ending {2} before the origin",
        "sales, 4, 7",
        "{0}_mean_{1}_from_{2}_earlier",
        lambda series, n, back: series.recent("mean", n, back),
    ),
    _series(
        "last_mean",
        ("steps",),
        "the mean of the last {1} values of {0} up to the origin, however old",
        "sales, 3",
        "{0}_mean_of_last_{1}",
        lambda series, n: series.last("mean", n),
    ),
    _series(
        "steps_since",
        (),
        "the steps since {0} was last other than 0",
        "price > 2",
        "steps_since_{0}",
        lambda series: series.steps_to_event(False),
    ),
    _series(
        "steps_until",
        (),
        "the steps until {0} is next other than 0",
        "price > 2",
        "steps_until_{0}",
        lambda series: series.steps_to_event(True),
    ),
    _of_time("steps_ahead", "the steps from the origin to the row", lambda rows: rows.steps_ahead()),
    _of_time(
        "days_to_holiday",
        "the days to the next public holiday, or 0 on one",
        lambda rows: rows.days_to_holiday(True),
    ),
    _of_time(
        "days_since_holiday",
        "the days since the last public holiday, or 0 on one",
        lambda rows: rows.days_to_holiday(False),
    ),
    _scale(
        "shift_by",
        "{0}, which is taken from the target before the model sees it",
        "last_mean(sales, 3)",
        "target_base",
    ),
    _scale(
        "log_shift_by",
        "{0}, whose logarithm is taken from the target's",
        "last_mean(sales, 3)",
        "target_base",
    ),
    _scale("scale_by", "{0}, which the target is then divided by", "last_mean(sales, 3) + 1", "target_level"),
    _scale("relative", "{0} in the scale that the model sees the target in", "lag(sales, 7)", "{0}_relative"),
]
