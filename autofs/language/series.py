"""The functions of the language that read other steps of a row's series, as they were known at its origin.

A row's origin is the last step whose target its forecast may know. The target and the observed columns are read up to
there, and the columns that are known ahead up to a horizon later. All lengths are numbers of steps.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from autofs.language.tree import Call, Column, Expression, walk


class SeriesFunction(NamedTuple):
    """``lengths`` is how many whole numbers follow the value, and ``name`` the pattern of a feature's name."""

    lengths: int
    name: str


SERIES = {
    "lag": SeriesFunction(1, "{0}_lag_{1}"),
    "lead": SeriesFunction(1, "{0}_lead_{1}"),
    "seasonal_mean": SeriesFunction(2, "{0}_mean_{2}_seasons_of_{1}"),
    "seasonal_level": SeriesFunction(3, "{0}_level_{3}_in_{2}_seasons_of_{1}"),
    "recent_mean": SeriesFunction(1, "{0}_recent_mean_{1}"),
    "recent_std": SeriesFunction(1, "{0}_recent_std_{1}"),
    "recent_min": SeriesFunction(1, "{0}_recent_min_{1}"),
    "recent_max": SeriesFunction(1, "{0}_recent_max_{1}"),
    "earlier_mean": SeriesFunction(2, "{0}_mean_{1}_from_{2}_earlier"),
    "last_mean": SeriesFunction(1, "{0}_mean_of_last_{1}"),
    "steps_since": SeriesFunction(0, "steps_since_{0}"),
    "steps_until": SeriesFunction(0, "steps_until_{0}"),
    "steps_ahead": SeriesFunction(0, "steps_ahead"),
    "days_to_holiday": SeriesFunction(0, "days_to_holiday"),
    "days_since_holiday": SeriesFunction(0, "days_since_holiday"),
}
# These take the time column in place of a value.
OF_TIME = ("steps_ahead", "days_to_holiday", "days_since_holiday")
MOST_STEPS, MOST_SEASONS = 1_000_000, 100


class SeriesValue(NamedTuple):
    """A value of the row's own series or, with ``keys``, its mean over the rows that are alike in them."""

    value: Expression
    keys: tuple[str, ...] | None

    @classmethod
    def of(cls, node: Call) -> "SeriesValue":
        first = node.args[0]
        if isinstance(first, Call) and first.op == "alike":
            return cls(first.args[0], tuple(key.name for key in first.args[1:] if isinstance(key, Column)))
        return cls(first, None)


def lengths_of(node: Call) -> list[int]:
    return [int(arg.value) for arg in node.args[1:]]  # type: ignore[union-attr]


def series_in(nodes: Iterable[Expression]) -> Iterator[Call]:
    """The calls of these functions in some expressions."""
    return (part for node in nodes for part in walk(node) if isinstance(part, Call) and part.op in SERIES)
