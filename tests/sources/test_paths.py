"""Paths that no recipe lists: both sides of a table, second keys, inner aggregates, ratings and labels."""

from datetime import timedelta
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from league import League
from polars.testing import assert_frame_equal

from autofs.errors import UserError
from autofs.export.dialects import DIALECTS
from autofs.export.sql import to_sql
from autofs.language.functions.ratings import ratings
from autofs.plugin import formula, parse
from autofs.problem import related_reading
from autofs.problem.reading import make_dataset
from autofs.recipe.loading import make_recipe
from autofs.sources.related import joining
from benchmarks.assembling import assemble_sourced, saved_and_loaded
from benchmarks.engines import largest_difference

WITH_SQL = {
    "margin": "mean(home_games.own_goals - home_games.other_goals)",
    "at_home": "count(away_games where away_games.side = 'home')",
    "against": "sum(home_games.own_goals, by home_games.other_id = away)",
    "opponents": "mean(mean(home_games__other_games.own_goals))",
    "theirs": "max(count(home_games__other_games, last 9d) "
    "+ mean(mean(home_games__other_games__other_games.own_goals)))",
    "sizes": "mean(home_games__other_teams.size, last 3)",
    "labels": "mean(away_labels_by_home.y)",
}
RATING = "mean(rating(home_games.own_goals, home_games.own_id, home_games.other_id, 0.1), last 1)"
ALL = WITH_SQL | {"rating": RATING, "list": "listed(joined(home_games.side, home_games.own_goals), last 2)"}


def mean(values):
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


@pytest.mark.parametrize("seed", range(3))
def test_paths_agree_with_a_plain_loop(seed):
    league = League(seed)
    found, sizes = league.parts(ALL).features(league.labels), dict(league.teams.iter_rows())
    for (now, home, away, _), row in zip(league.labels.iter_rows(), found.iter_rows(named=True), strict=True):
        games = league.seen_by(home, now)
        recent = sorted({game[0] for game in games})[-3]
        expected = {
            "margin": mean(ours - theirs for _, _, ours, theirs in games),
            "at_home": league.games.filter(pl.col("at") < now, home_id=away).height,
            "against": sum(ours for _, other, ours, _ in games if other == away),
            "opponents": mean(mean(one[2] for one in league.seen_by(other, at)) for at, other, _, _ in games),
            "sizes": mean(sizes[other] for at, other, _, _ in games if at >= recent),
            "labels": league.labels.filter(pl.col("at") + timedelta(days=2) < now, home=away)["y"].mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        goals = (ours for at, _, ours, _ in games if at >= sorted({game[0] for game in games})[-2])
        assert sorted(float(item.strip(")").split(",")[1]) for item in row["list"].split("|")) == sorted(
            goals
        )


@pytest.mark.parametrize("seed", range(2))
def test_the_sql_of_paths_gives_what_transform_gives(seed, database):
    league, (dialect, run) = League(seed), database
    parts = league.parts(ALL)
    exported = to_sql(parts, DIALECTS[dialect])
    assert ["rating has no form" in exported.notes[0], "has no form" in exported.notes[1]] == [True, True]
    found = run(
        exported.code, league.labels, {"games": league.games, "teams": league.teams, "labels": league.labels}
    )
    assert largest_difference(found, parts.features(league.labels).select(*WITH_SQL)) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_later_events_and_unfinished_labels_change_nothing_nor_does_the_rows_order(seed):
    league = League(seed)
    pipeline, now = saved_and_loaded(league.parts(ALL)), league.labels["at"][25]
    rows = league.labels.drop("y").with_columns(at=now)
    earlier = {
        "games": league.games.filter(pl.col("at") < now).sample(fraction=1, shuffle=True, seed=seed),
        "labels": league.labels.filter(pl.col("at") + timedelta(days=2) < now),
    }
    before = pipeline.transform(rows)
    assert all(column.n_unique() > 2 for column in before)
    assert_frame_equal(pipeline.transform(rows, related=earlier), before, abs_tol=1e-12)


def test_rows_with_no_target_are_no_labels(engine):
    league = League(0)
    league.labels = league.labels.with_columns(y=pl.when(pl.int_range(40) % 3 > 0).then("y"))
    parts = league.parts(["count(home_labels_by_home)"])
    stored = parts.features(league.labels)
    assert_frame_equal(parts.with_related({"labels": league.labels}, None).features(league.labels), stored)
    assert largest_difference(engine.run(parts, league.labels, {"labels": league.labels}), stored) == 0


def test_one_row_and_tables_read_in_parts_give_the_batchs_values(monkeypatch):
    league = League(0)
    pipeline, rows = saved_and_loaded(league.parts(ALL)), league.labels.drop("y")
    batch = pipeline.transform(rows)
    for at in (0, 39, 7):
        assert pipeline.transform(rows.row(at, named=True)) == batch.row(at, named=True)
    monkeypatch.setattr(joining, "PART_ROWS", 60)
    assert_frame_equal(pipeline.transform(rows, related={"games": league.games}), batch, check_exact=True)


def test_ratings_take_newer_events_with_no_refit_and_recover_strengths():
    league = League(0, teams=12, games=4000)
    newer, league.games = league.games, league.games.head(30)
    margin = "home_games.own_goals - home_games.other_goals"
    formulas = {
        "form": f"mean({margin})",
        "rating": RATING.replace("home_games.own_goals", margin).replace("0.1", "0.03"),
    }
    rows = league.teams.select(home="id", away="id", at=newer["at"].max())
    found = saved_and_loaded(league.parts(formulas)).transform(rows, related={"games": newer})
    form, rating = (np.corrcoef(column[2:-2], league.strength[2:-2])[0, 1] for column in found)
    assert rating > 0.97 and form < 0.5


def test_a_rating_skips_what_is_missing_and_is_one_for_each_time():
    known, values = np.array([1, 2, 2, 3, 4, np.nan]), np.array([0, 8, 4, np.nan, 1, 1])
    found = ratings(known, values, np.array([0, 1, 1, 1, -1, 0]), np.array([1, 0, 2, 0, 0, 1]), 0.05)
    assert found[0] == 0 and found[1] == found[2] > 0 and np.isnan(found[3:]).all()


def test_a_table_is_read_and_stored_once_however_many_paths_reach_it(monkeypatch):
    reads, read = [], related_reading.raw_batches
    monkeypatch.setattr(
        related_reading, "raw_batches", lambda name, *rest: reads.append(name) or read(name, *rest)
    )
    database = League(0).parts(ALL | {"listed": "count(games_by_away)"}).sources.database
    assert reads == ["teams", "games"]
    assert sorted(database.get_state()["rows"]) == ["games", "labels", "teams"]


@pytest.mark.parametrize("text", ALL.values())
def test_these_formulas_print_as_they_were_written(text):
    league = League(0)
    data = make_dataset(make_recipe({"data": league.fields()}).data, league.labels)
    assert formula(parse(text, data.table.schema.kinds, data.sources.kinds)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("count(home_games__others_games)", "no related table 'home_games__others_games'"),
        ("mean(count(home_games))", "cannot hold count"),
        ("count(home_games, by away)", "by home_games.KEY = KEY"),
        ("count(home_games, by home_games.own_goals = away)", "never match"),
        (
            "mean(rating(home_games.own_goals, home_games.own_id, teams.id, 0.1))",
            "columns of a related table",
        ),
        ("mean(rating(past.y, past.home, past.away, 0.1))", "Only related tables"),
    ],
)
def test_a_wrong_path_says_what_is_wrong(text, message):
    league = League(0)
    with pytest.raises(UserError, match=message):
        league.parts([text]).features(league.labels)


def test_a_child_without_a_time_is_not_read_by_a_path_that_avoids_its_parent():
    league = League(0)
    games = league.games.with_row_index("game")
    goals = pl.DataFrame({"game": [0, 0, 89, 89], "team": ["t0", "t1", "t0", "t0"]})
    related = {
        "games": {"path": games, "keys": {"home": "home_id"}, "time": "at"},
        "goals": {"path": goals, "to": "games", "keys": "game"},
        "teams": {"path": league.teams, "keys": {"home": "id"}},
        "teams_by_team": {"path": league.teams, "to": "goals", "keys": {"team": "id"}},
    }
    rows = league.labels.head(3).with_columns(home=pl.lit("t0")).vstack(league.labels.tail(2))

    def values(text):
        return (
            assemble_sourced(rows, [text], time="at", related=related)
            .features(rows)
            .to_series()[:3]
            .to_list()
        )

    assert values("count(home_goals__games)") == [1, 1, 1]
    with pytest.raises(UserError, match="may read later rows"):
        values("count(home_goals)")


def test_a_parent_that_is_read_as_events_gets_its_time():
    league = League(0)
    games = league.games.with_row_index("game")
    rows = games.tail(40).select("game", "at")
    related = {
        "games": {"path": games, "keys": "game"},
        "teams": {"path": league.teams, "to": "games", "keys": {"home_id": "id"}},
    }
    found = assemble_sourced(rows, ["count(games__home_games)"], time="at", related=related).features(rows)
    expected = [
        games.filter(pl.col("at") < at, home_id=home).height
        for home, at in games.tail(40)["home_id", "at"].rows()
    ]
    assert found.to_series().to_list() == expected
