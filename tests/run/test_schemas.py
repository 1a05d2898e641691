"""The search finds what an analyst would in schemas of other shapes than one entity with its events."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from league import League
from running import QUICK, autofs

import autofs as package
from autofs import AutoFS
from autofs.errors import UserError

START = datetime(2024, 1, 1)


def fitted(labels, related, use="related", **fields):
    settings = {f"data.{key}": value for key, value in {"related": related, **fields}.items()}
    return AutoFS(
        trials=2,
        use=[use],
        jobs=0,
        settings=settings | {"search.folds": 2, "evaluator.lightgbm.n_estimators": 120},
    ).fit(labels, "y")


def leading(model, count=1):
    return " ".join(
        one["formula"]
        for one in sorted(model.summary_["features"], key=lambda one: -one["importance"])[:count]
    )


def run_database(tmp_path, script, tables, data, *flags):
    with closing(sqlite3.connect(tmp_path / "d.sqlite")) as connection:
        connection.executescript(script)
        for name, rows in tables.items():
            rows.to_pandas().to_sql(name, connection, if_exists="append", index=False)
    data = {"database": "d.sqlite", "related": "auto", "target": "y", **data}
    recipe = {"data": data, "representations": {"related": {}}, "selectors": {}, "search": {"trials": 2}}
    recipe["evaluator"] = {"lightgbm": {"n_estimators": 80}}
    (tmp_path / "r.yaml").write_text(json.dumps(recipe))
    ran = autofs("run", tmp_path / "r.yaml", "--out", tmp_path / "run", *QUICK, *flags)
    assert ran.code == 0, ran.err
    return json.loads((tmp_path / "run/summary.json").read_text())


@pytest.mark.parametrize("is_own_table", [False, True])
def test_a_tables_key_to_itself_is_followed_and_never_to_the_target(tmp_path, is_own_table):
    random = np.random.default_rng(0)
    staff = pl.DataFrame(
        {"id": range(600), "manager": random.integers(0, 600, 600), "skill": random.normal(size=600)}
    )
    staff = staff.with_columns(y=staff["skill"].gather(staff["manager"]) + 0.1 * random.normal(size=600))
    script = f"""CREATE TABLE staff(id PRIMARY KEY, manager REFERENCES staff, skill{", y" if is_own_table else ""});
        CREATE TABLE labels(person REFERENCES staff, y)"""
    tables = (
        {"staff": staff}
        if is_own_table
        else {"staff": staff.drop("y"), "labels": staff.select("y", person="id")}
    )
    summary = run_database(tmp_path, script, tables, {"table": "staff" if is_own_table else "labels"})
    assert summary["holdout"]["gain"] > 0.7
    assert not any(
        ".y" in one["formula"] or one["formula"] in ("id", "manager", "person") for one in summary["features"]
    )


def test_two_parties_get_ratings_and_a_difference_and_the_run_is_refitted_on_newer_games(tmp_path):
    league = League(0, teams=20, games=3000, labelled=1500)
    script = """CREATE TABLE teams(id PRIMARY KEY, size);
        CREATE TABLE games(home_id REFERENCES teams, away_id REFERENCES teams, at, home_goals, away_goals);
        CREATE TABLE labels(at, home REFERENCES teams, away REFERENCES teams, y)"""
    # Strangers meet in the labels, whom plain form cannot compare.
    home, away = np.random.default_rng(1).integers(0, 20, (2, 1500))
    names, y = league.teams["id"], league.strength[home] - league.strength[away]
    labels = league.labels.with_columns(
        home=names.gather(home), away=names.gather(away), y=y + np.cos(np.arange(1500))
    )
    tables, data = (
        {"teams": league.teams, "games": league.games, "labels": labels},
        {"table": "labels", "time": "at"},
    )
    summary = run_database(tmp_path, script, tables, data | {"drop": ["home", "away"]})
    first = max(summary["features"], key=lambda one: one["importance"])["formula"]
    assert summary["verdict"] == "better" and first.count("rating(") == 2 and ") - mean(" in first
    league.games.write_parquet(newer := tmp_path / "games.parquet")
    ran = autofs(
        "refit", tmp_path / "run", "labels", "--related", f"games={newer}", "--out", tmp_path / "again"
    )
    assert ran.code == 0, ran.err
    assert "table: games" not in (tmp_path / "again/recipe.yaml").read_text()
    before, after = (package.load(tmp_path / name).transform(labels.drop("y")) for name in ("run", "again"))
    assert before.equals(after)


def test_a_row_is_compared_with_its_siblings_by_two_keys():
    random, rows = np.random.default_rng(0), 1500
    student, course = random.integers(0, 150, rows), np.arange(rows) // 15
    lead, level = random.normal(size=rows), 4 * random.normal(size=100)[course]
    marks = pl.DataFrame({"student": student, "course": course, "mark": lead + level}).unique(
        ["student", "course"], maintain_order=True
    )
    labels = marks.select(
        "student",
        "course",
        y=pl.col("mark") - pl.col("mark").mean().over("course") + 0.1 * pl.col("student").cos(),
    )
    related = {
        "marks": {"path": marks, "keys": "student"},
        "marks_by_course": {"path": marks, "keys": "course"},
    }
    model = fitted(labels, related)
    assert (
        model.summary_["holdout"]["gain"] > 0.7
        and ", by " in leading(model)
        and ") - mean(" in leading(model)
    )


def test_a_condition_on_two_tables_is_found():
    random = np.random.default_rng(0)
    orders = pl.DataFrame(
        {"order": range(8000), "who": random.integers(0, 800, 8000), "way": random.choice([*"abcd"], 8000)}
    )
    lines = pl.DataFrame({"order": random.integers(0, 8000, 16000), "kind": random.choice([*"pqrs"], 16000)})
    both = lines.join(orders, "order").filter(way="b", kind="r")["who"]
    labels = pl.DataFrame(
        {"who": range(800), "y": np.bincount(both, minlength=800) + 0.2 * random.normal(size=800)}
    )
    related = {
        "orders": {"path": orders, "keys": "who"},
        "lines": {"path": lines, "to": "orders", "keys": "order"},
    }
    first = leading(fitted(labels, related))
    assert "lines.kind = 'r'" in first and "orders.way = 'b'" in first


def graph(shuffled=False):
    """Pages of three kinds, which mostly link to their own kind, and whose rare words tell it too."""
    random, size = np.random.default_rng(0), 600
    page, word_of = random.integers(0, size, (2, 3000))
    other = np.where(random.random(3000) < 0.9, random.integers(0, size // 3, 3000) * 3 + page % 3, word_of)
    links = pl.DataFrame({"page": np.append(page, other), "other": np.append(other, page)})
    words = pl.DataFrame({"page": word_of, "word_id": random.integers(0, 60, 3000) * 3 + word_of % 3})
    pages = pl.DataFrame({"page": range(size)})
    related = {
        "links": {"path": links, "keys": "page"},
        "pages": {"path": pages, "keys": "page"},
        "pages_by_other": {"path": pages, "to": "links", "keys": {"other": "page"}},
        "words": {"path": words, "keys": "page"},
    }
    kinds = np.array([*"abc"])[np.arange(size) % 3]
    return pages.with_columns(y=random.permutation(kinds) if shuffled else kinds), related


@pytest.mark.parametrize("plugin", ["earlier_labels", "bags"])
def test_neighbours_labels_and_bags_predict_new_rows_and_find_nothing_in_noise(plugin, tmp_path):
    labels, related = graph()
    model = fitted(labels[:500], related, plugin)
    model.save(tmp_path / "p.autofs")
    pipeline, new = package.load(tmp_path / "p.autofs"), labels[500:]
    assert (pipeline.predict(new.drop("y")) == new["y"]).mean() > 0.9
    assert pipeline.transform({"page": 550}) == pytest.approx(pipeline.transform(new).row(50, named=True))
    emptied = {name: related[name]["path"].filter(pl.col("page") < 500) for name in ("links", "words")}
    assert pipeline.predict(new, related=emptied).n_unique() == 1
    assert fitted(*graph(shuffled=True), plugin).verdict_ != "better"


def test_no_training_row_reads_its_own_label_by_a_path_that_returns_to_it():
    labels, related = graph(shuffled=True)
    two_steps = "mean(mean(links__other_links__other_labels.y = 'a'))"
    settings = {
        "data.related": related,
        "features.near": two_steps,
        "search.require": ["near"],
        "search.folds": 2,
    }
    model = AutoFS(trials=2, use=["calendar"], jobs=0, settings=settings).fit(labels, "y")
    near = model.transform(labels.drop("y"))["near"].fill_null(1 / 3)
    assert abs(np.corrcoef(near, labels["y"] == "a")[0, 1]) < 0.12 and model.verdict_ != "better"


def reviews():
    """Each user's mark for an item is noise."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"user": random.integers(0, 150, 900), "item": random.integers(0, 150, 900)})
    rows = rows.unique(maintain_order=True)
    return rows.with_row_index("review").with_columns(mark=random.normal(size=rows.height))


@pytest.mark.parametrize("fields", [{}, {"time": "at", "gap": "30d"}])
def test_the_table_that_the_labels_came_from_does_not_give_their_targets_away(fields):
    table = reviews()
    table = table.with_columns(at=START + pl.duration(hours=5 * pl.col("review"))) if fields else table
    related = {f"reviews_by_{key}": {"path": table, "keys": key} for key in ("user", "item")}
    model = fitted(table.drop("review").rename({"mark": "y"}), related, **fields)
    assert model.verdict_ != "better" and any(
        "own targets in 'mark'" in one["message"] for one in model.summary_["warnings"]
    )


def test_nor_does_what_their_targets_were_computed_from():
    table = reviews()
    related = {f"reviews_by_{key}": {"path": table, "keys": key} for key in ("user", "item")}
    with pytest.raises(UserError, match="'mark' of the related table"):
        fitted(table.select("user", "item", y=pl.col("mark") > 0), related)


def test_training_rows_in_another_order_do_not_get_their_own_labels():
    labels = reviews().select("user", "item", y="mark")
    related = {key: {"path": pl.DataFrame({key: range(150)}), "keys": key} for key in ("user", "item")}
    settings = {
        "data.related": related,
        "features.own": "mean(user_labels.y)",
        "search.require": ["own"],
        "search.folds": 2,
    }
    model = AutoFS(trials=2, use=["calendar"], jobs=0, settings=settings).fit(labels, "y")
    some = labels.sample(fraction=0.5, shuffle=True, seed=0)
    assert np.corrcoef(model.transform(some.drop("y"))["own"].fill_null(0), some["y"])[0, 1] < 0.15


def shop(noise=0.2):
    random = np.random.default_rng(0)
    who, days = random.integers(0, 200, 6000), random.integers(0, 300, 6000)
    paid = pl.DataFrame({"who": who, "at": [START + timedelta(days=int(day), hours=3) for day in days]})
    paid = paid.with_columns(amount=np.sin(who) + random.normal(size=6000))
    labels = pl.DataFrame(
        {
            "who": np.tile(range(200), 8),
            "at": [START + timedelta(days=100 + 7 * (i // 200)) for i in range(1600)],
        }
    )
    y = np.sin(labels["who"].to_numpy()) + noise * random.normal(size=1600)
    return labels.with_columns(y=y), {"paid": {"path": paid, "keys": "who", "time": "at"}}


@pytest.mark.parametrize("drop", [[], ["who", "at"]])
def test_keys_and_the_date_are_no_features(drop):
    model = fitted(*shop(), time="at", drop=drop)
    assert "paid" in leading(model) and {one["plugin"] for one in model.summary_["features"]} == {"related"}


def test_the_closing_line_starts_by_saying_that_no_related_table_is_used():
    labels, related = shop()
    assert (
        fitted(labels, related, "calendar", time="at")
        .summary_["sentence"]
        .startswith("No related table is used, and none")
    )
    assert not fitted(labels, related, time="at", drop=["who"]).summary_["sentence"].startswith("No related")


def test_a_search_that_the_gap_starves_chooses_again_on_all_rows():
    labels, related = shop()
    # Tips are paid from the third week on, which the search never sees.
    tips = labels.head(200).select("who", at=START + timedelta(days=110), size=pl.col("who").cos())
    labels = labels.with_columns(y=pl.col("y") + (pl.col("at") > tips["at"][0]) * 2 * pl.col("who").cos())
    model = fitted(
        labels, related | {"tips": {"path": tips, "keys": "who", "time": "at"}}, time="at", gap="36d"
    )
    assert "tips" in leading(model, 5) and any(
        "chosen again" in one["message"] for one in model.summary_["warnings"]
    )
    assert {one["gain"] for one in model.summary_["features"]} == {None}


def test_rows_with_no_recent_targets_keep_their_related_features():
    labels, related = shop()
    features = {"last": "mean(past.y, by who, last 1)", "paid_mean": "mean(paid.amount)"}
    settings = {
        "data.related": related,
        "features": features,
        "search.require": [*features],
        "search.folds": 2,
    }
    model = AutoFS(trials=2, use=["calendar"], jobs=0, time="at", settings=settings).fit(labels, "y")
    late = labels.head(200).with_columns(at=START + timedelta(days=290))
    assert np.corrcoef(model.predict(late.drop("y")), late["y"])[0, 1] > 0.85
