"""Statistics of a source's rows in a window, and the functions that stand inside them.

``polars`` and ``sql`` define an aggregate. ``compute`` is a quicker way to the same, on the kernel in
``autofs.sources.window``: without it, the time grows with the length of each row's window.
"""

from typing import TYPE_CHECKING

import polars as pl

from autofs.language.function import Function
from autofs.language.functions.ratings import ratings
from autofs.language.spans import Span, Window

if TYPE_CHECKING:
    from autofs.export.query import Query
    from autofs.export.sql_windows import SqlWindow

# An event this many half-lives old counts for nothing. Twice as many still fit in a double, which the SQL needs.
_HALF_LIVES = 400


def _distinct_sql(window: "SqlWindow") -> str:
    if window.is_all_the_past:
        first = window.prepared("row_number()", window.value)
        return f"count(CASE WHEN {first} = 1 THEN {window.value} END) {window.over(exact=False)}"
    if window.dialect.key == "spark":
        return f"size(collect_set({window.value}) {window.over()})"
    return f"count(DISTINCT {window.value}) {window.over() if window.dialect.key == 'duckdb' else ''}"


def _std_sql(window: "SqlWindow") -> str:
    if window.dialect.key != "sqlite":
        return f"stddev_samp({window.summed}) {window.over()}"
    # It has no such aggregate, so the values are listed in full precision. They are measured from the first, which the
    # cast reads, so that a large mean costs no precision.
    gap = "(value - first)"
    window.then(
        f"(SELECT sqrt(max(0, total({gap} * {gap}) - total({gap}) * total({gap}) / count(*)) / (count(*) - 1)) "
        "FROM (SELECT CAST({0} AS REAL) AS first), json_each('[' || {0} || ']'))"
    )
    return f"group_concat(nullif(quote({window.value}), 'NULL'))"


def _quantile_sql(share: str) -> dict[str, str]:
    return {
        "duckdb": f"quantile_cont({{0}}, {share}) {{over}}",
        "postgres": f"percentile_cont({share}) WITHIN GROUP (ORDER BY {{0}})",
        "spark": f"percentile({{0}}, {share}) {{over}}",
    }


def _time_since(end: str, extreme: str) -> Function:
    return Function(
        f"time_since_{end}",
        ("table",),
        f"the days since the {end} row of {{0}}",
        f"time_since_{end}(orders)",
        role="aggregate",
        timed=True,
        polars=lambda _, age: age.max() if end == "first" else age.min(),
        compute=lambda events, slices: slices.ages(events.extreme(extreme, slices, of_times=True)),
        sql=lambda window: window.age(
            f"{extreme}(CASE WHEN {window.value} IS NOT NULL THEN known END) {window.over(exact=False)}"
        ),
    )


def _extreme(name: str, word: str) -> Function:
    return Function(
        name,
        ("number|text|time",),
        f"the {word} {{0}}",
        f"{name}(orders.amount, last 5)",
        role="aggregate",
        result="same",
        polars=lambda x: getattr(x, name)(),
        compute=lambda events, slices: events.extreme(name, slices),
        sql=lambda window: f"{name}({window.value}) {window.over(exact=False)}",
    )


def _faded_sql(window: "SqlWindow", value: str, half_life: Span) -> str:
    """The sum of ``value`` with each event's weight.

    A weight is the product of one for the event and one for the row, each measured from the middle of a stretch of
    time, so that neither overflows. Of two sets of stretches, one has the row late enough to hold its whole window.
    """
    half, era = (
        f"CAST({window.dialect.number(float(count * half_life.size))} AS {window.dialect.double})"
        for count in (1, _HALF_LIVES)
    )
    if not window.slides:
        return f"sum({value} * power(2e0, (known - now) / {half}))"
    sums = []
    for shift in ("0", era):
        stretch = f"floor((known + {shift}) / (2 * {era}))"
        middle = f"((2 * {stretch} + 1) * {era} - {shift})"
        total = f"sum({value} * power(2e0, (known - {middle}) / {half})) {window.over(stretch)}"
        sums.append((middle, f"{total} * power(2e0, ({middle} - now) / {half})"))
    return f"CASE WHEN known >= {sums[0][0]} THEN {sums[0][1]} ELSE {sums[1][1]} END"


def _weights(age: pl.Expr, half_life: Span) -> pl.Expr:
    return pl.lit(0.5).pow(age / half_life.days)


def _fading(half_life: Span) -> Window:
    return Window(within=half_life.times(_HALF_LIVES))


def _rank_sql(query: "Query", value: str, known: str) -> str:
    peers = f"PARTITION BY {known}"
    smaller = query.as_double(f"rank() OVER ({peers} ORDER BY {value} NULLS LAST) - 1")
    return f"CASE WHEN {value} IS NOT NULL THEN {smaller} / count({value}) OVER ({peers}) END"


AGGREGATES = [
    Function(
        "count",
        ("table|number|text|time",),
        "the number of {0}: a table's rows, or values that are not missing",
        "count(orders, last 30d)",
        role="aggregate",
        empty=0.0,
        polars=lambda x: x.count(),
        compute=lambda events, slices: events.count(slices),
        sql=lambda window: f"count({window.value}) {window.over(exact=False)}",
    ),
    Function(
        "distinct",
        ("number|text|time",),
        "the different values of {0}",
        "distinct(orders.kind, last 30d)",
        role="aggregate",
        empty=0.0,
        polars=lambda x: x.n_unique(),
        compute=lambda events, slices: events.distinct(slices),
        sql=_distinct_sql,
    ),
    Function(
        "sum",
        ("number",),
        "the sum of {0}",
        "sum(orders.amount, last 30d)",
        role="aggregate",
        empty=0.0,
        polars=lambda x: x.sum(),
        compute=lambda events, slices: events.sum(slices),
        sql=lambda window: f"sum({window.summed}) {window.over()}",
    ),
    Function(
        "mean",
        ("number",),
        "the mean of {0}",
        "mean(orders.amount, last 5)",
        role="aggregate",
        polars=lambda x: x.mean(),
        compute=lambda events, slices: events.mean(slices),
        sql=lambda window: f"avg({window.summed}) {window.over()}",
    ),
    Function(
        "std",
        ("number",),
        "the standard deviation of {0}, with n − 1",
        "std(orders.amount)",
        role="aggregate",
        polars=lambda x: x.std(),
        compute=lambda events, slices: events.std(slices),
        sql=_std_sql,
    ),
    _extreme("min", "least"),
    _extreme("max", "greatest"),
    Function(
        "median",
        ("number",),
        "the median of {0}",
        "median(orders.amount, last 30d)",
        role="aggregate",
        polars=lambda x: x.median(),
        compute=lambda events, slices: events.quantile(slices, 0.5),
        sql=_quantile_sql("0.5"),
    ),
    Function(
        "quantile",
        ("number", "share"),
        "the value that the share {1} of {0} lie below, interpolated",
        "quantile(orders.amount, 0.9, last 30d)",
        role="aggregate",
        polars=lambda x, share: x.quantile(share, "linear"),
        compute=lambda events, slices, share: events.quantile(slices, share),
        sql=_quantile_sql("{1}"),
    ),
    Function(
        "faded_sum",
        ("number", "span"),
        "the sum of {0}, each counting half as much for every {1} of its age",
        "faded_sum(orders.amount, 7d)",
        role="aggregate",
        empty=0.0,
        timed=True,
        window=_fading,
        polars=lambda x, age, half: (x * _weights(age, half)).sum(),
        compute=lambda events, slices, half: events.faded(slices, half.size)[0],
        sql=lambda window, half: _faded_sql(window, window.value, half),
    ),
    Function(
        "faded_mean",
        ("number", "span"),
        "the mean of {0}, each counting half as much for every {1} of its age",
        "faded_mean(orders.amount, 7d)",
        role="aggregate",
        timed=True,
        window=_fading,
        polars=lambda x, age, half: (x * _weights(age, half)).sum() / _weights(age, half).sum(),
        compute=lambda events, slices, half: events.faded(slices, half.size)[1],
        sql=lambda window, half: (
            f"({_faded_sql(window, window.value, half)}) / "
            f"nullif({_faded_sql(window, f'(0 * {window.value} + 1)', half)}, 0)"
        ),
    ),
    Function(
        "latest",
        ("number|text|time",),
        "{0} at the latest time, and the greatest if there are several",
        "latest(orders.kind)",
        role="aggregate",
        result="same",
        window=lambda: Window(count=1),
        polars=lambda x: x.max(),
        compute=lambda events, slices: events.extreme("max", slices),
        sql=lambda window: f"max({window.value}) {window.over(exact=False)}",
    ),
    Function(
        "listed",
        ("number|text",),
        "the values of {0} in order, with | between them",
        "listed(orders.kind, last 5)",
        role="aggregate",
        result="text",
        polars=lambda x: x.cast(pl.String).sort().str.join("|"),
    ),
    _time_since("first", "min"),
    _time_since("last", "max"),
    Function(
        "rank",
        ("number",),
        "the share of the values of {0} at the same time that are smaller",
        "mean(rank(orders.amount), last 5)",
        role="event",
        polars=lambda x, known: ((x.rank("min") - 1) / x.count()).over(known),
        sql=_rank_sql,
    ),
    Function(
        "rating",
        ("number", "number|text", "number|text", "share"),
        "how much {1} adds to {0}, allowing for each {2} that it met; an event corrects both by the share {3} of "
        "its surprise",
        "mean(rating(orders.amount, orders.customer, orders.kind, 0.05), last 1)",
        role="event",
        named="{0}_rating",
        compute=ratings,
    ),
    Function(
        "age",
        ("table",),
        "the days from a row of {0} to the row that reads it",
        "mean(age(orders), last 5)",
        role="event",
    ),
]
