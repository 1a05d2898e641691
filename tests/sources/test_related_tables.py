"""Aggregates of related tables: against a plain loop, against the future, and against their SQL."""

import statistics
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from autofs.errors import UserError
from autofs.export.dialects import DIALECTS
from autofs.export.python import to_python
from autofs.export.sql import to_sql
from autofs.plugin import formula, parse
from autofs.sources.related import joining, tables
from benchmarks.assembling import assemble_related, saved_and_loaded
from benchmarks.engines import in_duckdb, in_python, largest_difference

START = datetime(2024, 1, 1)
KINDS = {"id": "category", "x": "number", "c": "category"}


def moments(random, size, style, first=0):
    hours = random.integers(24 * first, 24 * 30, size)
    if style == "number":
        return (hours // 24).astype(float)
    return [START + timedelta(hours=int(hour // 24 * 24 if style == "date" else hour)) for hour in hours]


class RandomGraph:
    """Up to five tables below the labels. Each is a child or a parent of an earlier one, and may have a time."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.dated = seed % 3 > 0
        self.fields, self.styles, self.timed = {}, {}, {}
        paths = {None: ""}
        for name in "abcde":
            to = None if name == "a" else random.choice([*paths][-3:])
            way = random.choice(["down", "up"], p=[0.6, 0.4])
            # A new chain starts at a parent's latest key, which takes a time.
            if way == "down" and paths[to].endswith("u") and "d" in paths[to] and not self.timed[to]:
                way = "up"
            paths[name] = paths[to] + way[0]
            style = random.choice(["date", "stamp"]) if self.dated else "number"
            self.styles[name] = style if random.random() < 0.7 else None
            continues = "d" in paths[to] and not (way == "down" and paths[to].endswith("u"))
            self.timed[name] = bool(self.styles[name] or (continues and self.timed[to]))
            keys = {"id": "owner"} if way == "down" else {"owner": "id"}
            time = "t" if self.styles[name] else None
            kinds = KINDS | {"owner": "category"}
            self.fields[name] = {"to": to, "keys": keys, "time": time, "kinds": kinds}
        self.tables = {name: self.rows(name, 0, 25) for name in self.fields}
        self.labels = pl.DataFrame(
            {
                "id": [None, "new", *(f"k{i}" for i in random.integers(0, 8, 28))],
                "owner": [f"k{i}" for i in random.integers(0, 8, 30)],
                "t": moments(random, 30, "stamp" if self.dated else "number"),
            }
        )

    def rows(self, name, first_id, size, first_day=0):
        random = self.random
        columns = {
            "id": [f"k{i}" for i in range(first_id, first_id + size)],
            "owner": [f"k{i}" for i in random.integers(0, 8, size)],
            "x": pl.Series(
                np.where(random.random(size) < 0.2, np.nan, random.normal(size=size)), nan_to_null=True
            ),
            "c": random.choice(["p", "q", "Z"], size),
        }
        if style := self.styles[name]:
            columns["t"] = moments(random, size, style, first_day)
        return pl.DataFrame(columns)

    def formulas(self):
        span = "last 6d" if self.dated else "last 6 units"
        for n in self.fields:
            yield from (f"{n}.c", f"latest({n}.x)")
            for window in ["", *[", last 2", f", {span}"] * self.timed[n]]:
                yield from (f"{f}({n}.x{window})" for f in ("sum", "mean", "std", "min", "max", "count"))
                yield from (f"distinct({n}.c{window})", f"count({n} where {n}.c = 'p'{window})")
                yield f"sum({n}.x * 2 where {n}.c <> 'q'{window}) / count({n}{window})"
                if self.timed[n]:
                    yield from (
                        f"time_since_first({n}{window})",
                        f"time_since_last({n} where {n}.x > 0{window})",
                    )
                if self.styles[n]:
                    yield f"mean(rank({n}.x){window})"

    def parts(self):
        related = {name: {**fields, "path": self.tables[name]} for name, fields in self.fields.items()}
        kinds = {"id": "category", "owner": "category"}
        return assemble_related(self.labels, [*self.formulas()], time="t", related=related, kinds=kinds)


@pytest.mark.parametrize("seed", range(12))
def test_events_from_a_rows_time_on_never_change_it(seed):
    graph = RandomGraph(seed)
    pipeline, day = saved_and_loaded(graph.parts()), 8 + seed
    now = START + timedelta(days=day) if graph.dated else float(day)
    rows = graph.labels.with_columns(t=now)
    changed = {}
    for name, table in graph.tables.items():
        if graph.styles[name]:
            # The later events are replaced by others, under the same keys and under new ones.
            later = [graph.rows(name, first, 25, day) for first in (0, 100)]
            changed[name] = pl.concat([later[0], table.filter(pl.col("t") < now), later[1]])
    before = pipeline.transform(rows)
    assert sum(column.n_unique() > 2 for column in before) > 5
    assert_frame_equal(pipeline.transform(rows, related=changed), before, check_exact=True)


@pytest.mark.parametrize("seed", range(6))
def test_the_sql_gives_what_transform_gives(seed, database):
    graph, (dialect, run) = RandomGraph(seed), database
    parts = graph.parts()
    found = run(to_sql(parts, DIALECTS[dialect]).code, graph.labels, graph.tables)
    assert largest_difference(found, parts.features(graph.labels)) < 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_one_row_and_tables_read_in_parts_give_the_batchs_values(seed, monkeypatch):
    graph = RandomGraph(seed)
    pipeline = saved_and_loaded(graph.parts())
    batch = pipeline.transform(graph.labels)
    for at in (0, 1, 2, 3, 2):
        assert pipeline.transform(graph.labels.row(at, named=True)) == batch.row(at, named=True)
    monkeypatch.setattr(joining, "PART_ROWS", 8)
    monkeypatch.setattr(tables, "BATCH_ROWS", 10)
    assert_frame_equal(pipeline.transform(graph.labels, related=graph.tables), batch, check_exact=True)


def test_every_window_agrees_with_a_plain_loop():
    random = np.random.default_rng(0)
    paid = pl.DataFrame(
        {
            "k": random.integers(0, 3, 400),
            "t": random.integers(0, 90, 400),
            "x": random.integers(0, 30, 400) + 1e9,
        }
    )
    rows = pl.DataFrame({"k": random.integers(0, 4, 60), "t": random.integers(0, 100, 60)})
    plain = {
        "sum": sum,
        "count": len,
        "distinct": lambda x: len({*x}),
        "max": lambda x: max(x, default=None),
        "std": lambda x: statistics.stdev(x) if len(x) > 1 else None,
    }
    cases = [(function, window) for function in plain for window in ("last 7", "last 21 units", "last 999")]
    formulas = [f"{function}(paid.x, {window})" for function, window in cases]
    related = {"paid": {"path": paid, "keys": "k", "time": "t"}}
    found = assemble_related(rows, formulas, time="t", related=related).features(rows)
    for (key, now), values in zip(rows.iter_rows(), found.iter_rows(), strict=True):
        past = [(t, x) for k, t, x in paid.iter_rows() if k == key and t < now]
        times = sorted({t for t, _ in past})
        starts = {"last 7": min(times[-7:], default=0), "last 21 units": now - 21, "last 999": 0}
        expected = [plain[function]([x for t, x in past if t >= starts[w]]) for function, w in cases]
        np.testing.assert_allclose(np.array(values, float), np.array(expected, float), rtol=1e-12, atol=1e-6)


def day(number, hour=0):
    return START + timedelta(days=number, hours=hour)


@pytest.fixture
def shop():
    rows = pl.DataFrame({"who": ["a", "a", "a", "b"], "t": [day(1, 12), day(2), day(9), day(9)]})
    orders = pl.DataFrame({"order": [1, 2, 3], "who": ["a", "a", "b"], "on": [day(1), day(5), day(20)]})
    lines = pl.DataFrame({"order": [1, 1, 2, 3], "item": ["x", "y", "y", "x"], "n": [1, 2, 4, 8]})
    items = pl.DataFrame({"item": ["x", "y"], "price": [10.0, 100.0]})
    reviews = pl.DataFrame(
        {"item": ["y", "y", "x"], "on": [day(0, 5), day(7, 5), day(0, 6)], "stars": [1, 4, 5]}
    )
    related = {
        "orders": {"path": orders, "keys": "who", "time": "on"},
        "lines": {"path": lines, "to": "orders", "keys": "order", "kinds": {"n": "number"}},
        "items": {"path": items, "to": "lines", "keys": "item"},
        "reviews": {"path": reviews, "to": "items", "keys": "item", "time": "on"},
    }
    return rows, lambda *formulas: assemble_related(rows, formulas, time="t", related=related)


def test_a_child_takes_its_parents_time_and_a_date_counts_as_the_end_of_its_day(shop):
    rows, assemble = shop
    formulas = (
        "sum(lines.n * items.price)",
        "sum(lines.n, last 1)",
        "time_since_last(orders)",
        "mean(reviews.stars)",
    )
    found = assemble(*formulas).features(rows)
    assert found.rows() == [(0, 0, None, None), (210, 3, 0, 1), (610, 4, 3, 2.5), (0, 0, None, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sum(lines.m)", "no column 'm' in the table 'lines'"),
        ("count(order)", "no related table 'order'. Did you mean 'orders'"),
        ("sum(lines.item)", "sum takes a number, not a text"),
        ("sum(lines.n, last 0)", "a window such as last 5"),
        ("sum(lines.n, last 3 months)", "a window such as last 5"),
        ("sum(lines.n, last 3 units)", "needs a span such as 90d"),
        ("sum(lines.n * reviews.stars)", "not joined row by row"),
        ("mean(count(orders))", "cannot hold count"),
        ("mean(rank(lines.n))", "no time of its own"),
        ("sum(lines.n * year(t))", "only columns of related tables"),
        ("abs(lines.n where lines.n > 1)", "where belongs in an aggregate"),
    ],
)
def test_a_wrong_aggregate_says_what_is_wrong(shop, text, message):
    rows, assemble = shop
    with pytest.raises(UserError, match=message):
        assemble(text).features(rows)


@pytest.mark.parametrize(
    "text",
    [
        "sum(lines.amount, last 90d)",
        "count(lines where (lines.amount > 1 or is_missing(lines.where)) and lines.last = 2, last 3) / where",
        'mean("a b"."c.d" + 1 where has_word("a b".last, \'x\'), last 1.5h) - last',
        "time_since_last(lines, last 30 units) + lines.amount",
    ],
)
def test_an_aggregate_prints_as_it_was_written(text):
    own = {"amount": "number", "where": "number", "last": "number"}
    assert formula(parse(text, own, {"lines": own, "a b": {"c.d": "number", "last": "text"}})) == text


def test_the_python_export_says_that_it_leaves_aggregates_out(shop):
    rows, assemble = shop
    exported = to_python(assemble("count(orders)", "day(t)"))
    assert exported.notes == (
        "The feature 'f0' is left out: it reads other rows, which only the SQL export does.",
    )
    assert in_python(exported.code, rows)["f1"].to_list() == [2, 3, 10, 10]


def test_local_midnights_and_dates_given_later_count_as_the_ends_of_their_days():
    rows = pl.DataFrame({"k": ["a", "a", "b"], "t": [day(10, 12), day(11, 12), day(3, 1)]})
    days = pl.DataFrame({"k": "a", "on": [day(number) for number in range(30)]})

    def parts(paid):
        related = {"my.paid": {"path": paid, "keys": "k", "time": "on"}}
        return assemble_related(rows, ['count("my.paid")'], time="t", related=related)

    local = days.with_columns(pl.col("on").dt.replace_time_zone("Europe/Berlin"))
    for paid in (local, local.with_columns(pl.col("on").cast(str))):
        assert parts(paid).features(rows)["f0"].to_list() == [10, 11, 0]
    assert in_duckdb(to_sql(parts(local), DIALECTS["duckdb"]).code, rows, {"my.paid": local})[
        "f0"
    ].to_list() == [10, 11, 0]
    stamped = parts(days.with_columns(pl.col("on") + timedelta(hours=1)))
    assert stamped.features(rows)["f0"].to_list() == [11, 12, 0]
    dated = stamped.with_related({"my.paid": days.cast({"on": pl.Date})}, None)
    assert dated.features(rows)["f0"].to_list() == [10, 11, 0]


def test_a_table_whose_early_rows_have_only_dates_gives_the_same_without_its_later_ones():
    rows = pl.DataFrame({"k": ["a", "b"], "t": [day(10, 12), day(3, 1)]})
    paid = pl.DataFrame({"k": "a", "on": [day(number, 9 * (number > 30)) for number in range(60)]})
    related = {"paid": {"path": paid, "keys": "k", "time": "on"}}
    parts = assemble_related(rows, ["time_since_last(paid)"], time="t", related=related)
    assert_frame_equal(parts.with_related({"paid": paid.head(25)}, None).features(rows), parts.features(rows))


def test_a_key_that_only_holds_a_number_is_another_key():
    rows = pl.DataFrame({"k": [100, 100, 101, 102]})
    related = {"paid": {"path": pl.DataFrame({"k": ["100", " 100.0", "100A", "$100", "101"]}), "keys": "k"}}
    assert assemble_related(rows, ["count(paid)"], related=related).features(rows)["f0"].to_list() == [
        2,
        2,
        1,
        0,
    ]
