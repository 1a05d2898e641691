"""Whole runs on a graph of tables: from frames, files and databases, with later events, and with mistakes."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import autofs as command
from shop_database import RELATED, START, fit, shop, with_paths

import autofs
from autofs.errors import UserError
from autofs.plugin import parse
from autofs.problem.reading import make_dataset
from autofs.recipe.loading import make_recipe
from autofs.screening.fit_state import FitState
from benchmarks import engines

QUICK = {"trials": 2, "folds": 2, "jobs": 0}
SCHEMA = """
CREATE TABLE customers (customer integer PRIMARY KEY, town text);
CREATE TABLE products (id integer PRIMARY KEY, price double precision);
CREATE TABLE "Orders" (id integer PRIMARY KEY, customer integer REFERENCES customers (customer), placed timestamp);
CREATE TABLE lines (order_id integer REFERENCES "Orders" (id), product integer REFERENCES products (id), n integer);
CREATE TABLE labels (customer integer REFERENCES customers (customer), t timestamp, y double precision)
"""


def test_a_signal_three_hops_away_is_found_from_frames_of_either_library():
    tables = shop()
    summary = fit(tables | {"lines": tables["lines"].to_pandas()}).summary_
    assert summary["verdict"] == "better" and summary["holdout"]["gain"] > 0.4
    assert max(summary["features"], key=lambda one: one["importance"])["formula"].startswith(
        "mean(products.price"
    )


def test_noise_shows_no_gain():
    assert fit(shop(noise=True)).verdict_ != "better"


def test_later_events_give_what_stored_ones_give_and_are_asked_for(caplog):
    tables, cut = shop(), START + timedelta(days=126)
    early, late = (tables["labels"].filter((pl.col("t") < cut) == side) for side in (True, False))
    so_far = tables | {"Orders": tables["Orders"].filter(pl.col("placed") < cut)}
    first = fit(so_far, rows=early, **{"search.require": "related"})
    stale = first.transform(late)
    assert "past the last event of 'Orders'" in caplog.text
    whole = fit(tables, rows=early, **{"search.require": "related"})
    found = first.transform(late, related={"Orders": tables["Orders"]})
    assert_frame_equal(found, whole.transform(late), check_exact=True)
    assert not found.equals(stale)
    with pytest.raises(UserError, match=r"no related table 'order'. Did you mean 'Orders'"):
        first.predict(late, related={"order": tables["Orders"]})
    with pytest.raises(UserError, match=r"'Orders'.* lack the column 'placed'"):
        first.predict(late, related={"Orders": tables["Orders"].drop("placed")})


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def address(request, tmp_path, monkeypatch):
    """The shop in a real database."""

    def fill(connection, mark):
        for statement in SCHEMA.split(";"):
            connection.execute(statement)
        for name, rows in shop().items():
            values = rows.with_columns(pl.col(pl.Datetime).dt.to_string("%F %T")).rows()
            row = f"({', '.join([mark] * rows.width)})"
            query = f'INSERT INTO "{name}" VALUES {", ".join([row] * len(values))}'
            connection.execute(query, [cell for cells in values for cell in cells])
        connection.commit()

    if request.param != "postgres":
        with closing(
            {"duckdb": duckdb, "sqlite": sqlite3}[request.param].connect(tmp_path / "shop.db")
        ) as file:
            fill(file, "?")
        yield "shop.db"
        return
    if engines.postgres_programs() is None:
        pytest.skip("PostgreSQL is not installed (Debian's package: postgresql)")
    with engines.postgres() as connection:
        fill(connection, "%s")
        connection.execute("CREATE USER reader PASSWORD 'hunter2' IN ROLE pg_read_all_data")
        with open(connection.execute("SHOW hba_file").fetchone()[0], "w") as rules:  # noqa: PTH123
            rules.write("local all reader scram-sha-256\n")
        connection.execute("SELECT pg_reload_conf(), pg_sleep(0.3)")
        monkeypatch.setenv("PGPASSWORD", "hunter2")
        yield f"postgresql:///postgres?user=reader&host={connection.info.host}"


def test_a_database_is_followed_by_its_keys_and_read_again_for_new_rows(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"database": address, "table": "labels", "target": "y", "time": "t", "related": "auto"}
    recipe = {"data": data | {"store_related": False}, "representations": ["related"], "search": QUICK}
    (tmp_path / "shop.yaml").write_text(json.dumps(recipe))
    joins = json.loads(command("inspect", "shop.yaml", "--json").out)["related"]
    assert {join["name"]: (join["to"], join["time"]) for join in joins} == {
        "customers": (None, None),
        "Orders": (None, "placed"),
        "lines": ("Orders", None),
        "products": ("lines", None),
    }
    assert (joins[-1]["matched"], joins[-1]["mean_fan_out"], joins[-1]["rows"]) == (1, 1, 60)
    assert "· · products" in command("inspect", "shop.yaml").out
    ran = command("run", "shop.yaml", "--out", "run")
    assert ran.code == 0 and "Better" in ran.out, ran.err
    assert "Nothing was redone" in command("run", "run/recipe.yaml", "--out", "run").err

    tables = shop()
    tables["labels"].write_csv("new.csv")
    refused = command("predict", "run", "new.csv")
    assert refused.code == 2 and "saved without the rows of" in refused.err
    assert command("transform", "run", "new.csv", "--database", address, "--out", "a.parquet").code == 0
    assert_frame_equal(pl.read_parquet("a.parquet"), pl.read_parquet("run/features.parquet").drop("y"))
    for name, rows in tables.items():
        rows.write_csv(f"{name}.csv", separator=";")
    flags = [f"--related={name}={name}.csv" for name in (*RELATED, "customers")]
    assert command("transform", "run", "new.csv", *flags, "--out", "b.parquet").code == 0
    assert_frame_equal(pl.read_parquet("a.parquet"), pl.read_parquet("b.parquet"))
    with zipfile.ZipFile("run/pipeline.autofs") as saved:
        assert json.loads(saved.read("pipeline.json"))["pipeline"]["sources"]["database"]["rows"] == {}
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "run").iterdir())

    missing = command("run", "shop.yaml", "--set", "data.related={order: {keys: customer}}", "--out", "other")
    assert missing.code == 2 and "no table 'order'. Did you mean 'Orders'" in missing.err
    if "://" in address:
        monkeypatch.setenv("PGPASSWORD", "hunter3")
        denied = command("inspect", "shop.yaml")
        assert denied.code == 2 and "PGPASSWORD" in denied.err and "hunter3" not in denied.err


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3/cret@/db", "postgresql:///db?password=s3/cret", {"password": "secret"}]
)
def test_a_password_in_the_address_is_refused_and_not_repeated(url):
    with pytest.raises(UserError, match="PGPASSWORD") as refused:
        make_recipe({"data": {"database": url, "table": "t", "related": 7}})
    assert "cret" not in str(refused.value)


def dataset(**changes):
    tables = shop()
    data = {"target": "y", "time": "t", "related": with_paths(tables, RELATED | changes)}
    return make_dataset(make_recipe({"data": data}).data, tables["labels"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lines": {"to": "Order", "keys": "id"}}, "'lines', with the key 'id', joins 'Order'.* no path"),
        (
            {"Orders": {"to": "products", "keys": "id"}},
            r"key 'id', joins in a cycle \(Orders → products → lines",
        ),
        ({"more": {"to": "lines", "keys": "product"}}, "'more', by its key 'product', is a many-to-many"),
        ({"lines": {"to": "Orders", "keys": "order_id"}}, "'Orders' has no column 'order_id'"),
        (
            {"more": {"path": "absent.csv", "keys": "customer"}},
            "table 'more': The file absent.csv does not exist",
        ),
    ],
)
def test_a_graph_that_cannot_be_joined_names_the_table_and_the_key(changes, message):
    with pytest.raises(UserError, match=message):
        dataset(**changes)


@pytest.mark.parametrize(
    ("keys", "message"),
    [(["C-1", "C-2"], "the key of the main table is a number"), ([900, 901], "Check the keys")],
)
def test_a_key_of_another_type_or_that_matches_nothing_gets_one_warning(keys, message):
    more = {"path": pl.DataFrame({"who": keys, "x": [1.5, 2.5]}), "keys": {"customer": "who"}}
    (notice,) = dataset(more=more).notices
    assert "'more', by its key 'who'," in notice.message and message in notice.message


def test_a_table_that_starts_late_gets_no_warning_and_a_date_filled_in_later_does():
    orders = shop()["Orders"].filter(pl.col("placed") > START + timedelta(days=160))
    assert not dataset(Orders=RELATED["Orders"] | {"path": orders}).notices
    paid = orders.with_columns(paid=pl.col("placed") + timedelta(days=9))
    (notice,) = dataset(Orders=RELATED["Orders"] | {"path": paid}).notices
    assert notice.kind == "leak" and "'paid' can be later" in notice.message


def test_labels_with_only_a_key_are_enough():
    random = np.random.default_rng(0)
    paid = pl.DataFrame({"id": np.tile(np.arange(400), 2), "sum": random.normal(size=800)})
    labels = paid.group_by("id", maintain_order=True).agg(y=pl.col("sum").sum())
    settings = {"data.related": {"paid": {"path": paid, "keys": "id"}}, "search.folds": 2}
    assert (
        autofs.AutoFS(trials=2, use=["related"], jobs=0, settings=settings).fit(labels, "y").verdict_
        == "better"
    )


def test_a_ratio_of_two_tables_aggregates_is_found_saved_and_exported(tmp_path):
    random = np.random.default_rng(0)
    a, b = (pl.DataFrame({"id": np.arange(900.0), "x": random.uniform(1, 9, 900)}) for _ in "ab")
    labels = a.select("id", y=np.sin(5 * np.log(a["x"] / b["x"])))
    settings = {"data.related": {"a": {"path": a, "keys": "id"}, "b": {"path": b, "keys": "id"}}}
    settings["search.require"] = "related"
    fs = autofs.AutoFS(trials=3, use=["arithmetic", "related"], jobs=0, max_features=1, settings=settings)
    trained = fs.fit_transform(labels, "y")
    assert [one["formula"] for one in fs.summary_["features"]] in (["a.x / b.x"], ["b.x / a.x"])
    fs.save(tmp_path / "p.autofs")
    assert_frame_equal(autofs.load(tmp_path / "p.autofs").transform(labels), trained)
    sql = command("export", tmp_path / "p.autofs", "--to", "sql").out
    assert engines.largest_difference(engines.in_duckdb(sql, labels, {"a": a, "b": b}), trained) < 1e-12


def test_a_strangers_extracted_column_feeds_the_second_stage(stranger):
    stranger("unruly")
    random = np.random.default_rng(0)
    part, size = random.integers(10, 400, 1200), random.uniform(1, 9, 1200)
    table = pl.DataFrame(
        {"code": [f"x{n}" for n in part], "size": size, "y": np.sin(4 * np.log(part / size))}
    )
    settings = {"data.kinds.code": "category", "search.folds": 2}
    fs = autofs.AutoFS(trials=3, use=["arithmetic", "extracts"], jobs=0, settings=settings)
    trained = fs.fit_transform(table, "y")
    assert fs.summary_["pipeline"] == "raw + extracts + arithmetic" and "size_per_part" in trained.columns
    assert_frame_equal(fs.transform(table), trained)
    assert fs.transform(table.row(3, named=True)) == trained.row(3, named=True)


def test_a_plugin_of_the_first_release_gets_the_whole_tables_that_join_the_main_one(stranger):
    stranger("unruly")
    tables = shop()
    fs = fit(tables, ["counts_events"], **{"search.require": "counts_events"})
    assert (
        fs.transform(tables["labels"][0])["count"][0]
        == (tables["Orders"]["customer"] == tables["labels"][0, 0]).sum()
    )


def test_no_group_statistic_reads_an_extracted_column():
    random, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(1200), 8)
    table = pl.DataFrame({"t": day, "shop": shop, "y": random.normal(size=(150, 8)).cumsum(axis=0).ravel()})
    settings = {"search.require": ["history", "groups"], "search.folds": 2}
    fs = autofs.AutoFS(trials=2, use=["history", "groups"], time="t", jobs=0, settings=settings).fit(
        table, "y"
    )
    made = {
        name: [one for one in fs.summary_["features"] if one["plugin"] == name]
        for name in ("history", "groups")
    }
    assert made["history"] and not any("y_" in one["formula"] for one in made["groups"])
    state = FitState(extracted=["lag"])
    formulas = ("mean_by(lag, shop)", "count_by(lag)", "target_mean_by(lag)", "lag / count_by(shop)")
    assert [state.allows(parse(text, {"lag": "number", "shop": "number"})) for text in formulas] == [
        0,
        0,
        1,
        1,
    ]


def test_auto_hides_the_labels_source_and_finds_each_time(tmp_path):
    with closing(duckdb.connect(tmp_path / "shop.db")) as file:
        file.execute("""
            CREATE TABLE people (person integer PRIMARY KEY, y double, outcome double, stay interval, until timestamp);
            INSERT INTO people SELECT i, sin(i), 2 * sin(i), to_days(i), 'infinity' FROM range(200) t(i);
            CREATE VIEW train AS SELECT person, DATE '2024-01-01' + person AS t, y FROM people;
            CREATE TABLE visits (person integer REFERENCES people (person), day text);
            INSERT INTO visits SELECT i % 200, '2024-03-01' FROM range(400) t(i);
            CREATE TABLE labels (person integer REFERENCES people (person), t date, y double);
            INSERT INTO labels FROM train;
            CREATE TABLE clicks (person integer REFERENCES people (person), epoch bigint);
            INSERT INTO clicks SELECT i % 200, 1700000000 + i FROM range(400) t(i);
        """)
    data = {"database": "shop.db", "table": "train", "target": "y", "time": "t", "related": "auto"}
    (tmp_path / "shop.yaml").write_text(json.dumps({"data": data}))
    shown = json.loads(command("inspect", tmp_path / "shop.yaml", "--json").out)
    assert {one["name"]: one["time"] for one in shown["related"]} == {
        "people": None,
        "visits": "day",
        "clicks": "epoch",
    }
    assert [one["column"] for one in shown["warnings"] if one["kind"] == "leak"] == [
        "people.outcome",
    ]


@pytest.mark.parametrize("url", ["postgresql://me:s3cret@host/db", "postgresql://me@corp.org:s3cret@host/db"])
def test_an_address_given_as_a_file_is_not_repeated(url):
    ran = command("inspect", url)
    assert ran.code == 2 and "cret" not in ran.err
