"""Validation rows, a column of folds, and scikit-learn's splitters."""

import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved
from sklearn.model_selection import GroupKFold, LeaveOneOut, ShuffleSplit, StratifiedKFold, TimeSeriesSplit

import autofs as package
from autofs import AutoFS, UserError
from autofs.run import searching

ROWS = houses(400)


@pytest.fixture
def problem_of(monkeypatch):
    def find(rows=ROWS, validation=None, **options):
        problems, make = [], searching.make_problem
        monkeypatch.setattr(
            searching, "make_problem", lambda *args: problems.append(make(*args)) or problems[-1]
        )
        fs = AutoFS(trials=1, jobs=0, model="linear", **options).fit(rows, "y", validation=validation)
        return problems[0], [one["message"] for one in fs.summary_["warnings"]]

    return find


def test_validation_rows_give_the_verdict_and_nothing_trains_on_them(tmp_path):
    later = houses(150, seed=1)
    runs = {"true": later, "false": later.with_columns(-pl.col("y")).select(later.columns[::-1])}
    for name, rows in runs.items():
        given = f"data.validation={saved(rows, tmp_path / f'{name}.parquet')}"
        summary = fit(saved(ROWS, tmp_path / "t.csv"), tmp_path / name, "--trials", 1, "--set", given, *QUICK)
        error = package.load(tmp_path / name).predict(rows) - rows["y"]
        assert summary["holdout"]["rows"] == 150 and summary["rows"] == 400
        assert summary["holdout"]["raw"] == pytest.approx((error**2).mean() ** 0.5)
    assert (
        package.load(tmp_path / "true").predict(later).equals(package.load(tmp_path / "false").predict(later))
    )
    assert pl.read_parquet(tmp_path / "true/features.parquet").height == 400
    assert "your validation rows" in (tmp_path / "true/report.html").read_text()
    saved(later[1:], tmp_path / "true.parquet")
    ran = autofs("run", tmp_path / "true/recipe.yaml", "--out", tmp_path / "true")
    assert ran.code == 2 and "data.validation has changed" in ran.err


def test_validation_from_python_leaves_the_training_rows_features():
    x, later = ROWS.drop("y").to_pandas(), houses(90, seed=1).to_pandas()
    fs = AutoFS(trials=1, jobs=0, cv=2)
    features = fs.fit_transform(x, ROWS["y"].to_numpy(), validation=(later.drop(columns="y"), later["y"]))
    assert features.index.equals(x.index) and (fs.summary_["holdout"]["rows"], fs.summary_["folds"]) == (
        90,
        2,
    )


def test_a_column_of_folds_is_no_feature_and_its_last_gives_the_verdict(problem_of):
    part = np.r_[np.arange(360) % 4 + 8, [-1] * 40]
    problem, _ = problem_of(ROWS.with_columns(part=part), settings={"data.fold": "part"})
    assert "part" not in problem.data.features
    tested = {name: {*part[test]} for name, (_, test) in problem.splits.items() if name != "all"}
    assert tested == {"holdout": {11}, 0: {8}, 1: {9}, 2: {10}} and {*part[problem.splits[0][0]]} == {
        -1,
        9,
        10,
    }


def test_a_splitters_rule_holds_in_the_verdict_the_folds_and_the_inner_folds(problem_of):
    problem, _ = problem_of(cv=TimeSeriesSplit(4))
    train = problem.splits["holdout"][0]
    splits = [problem.splits[part] for part in ("holdout", 0, 1, 2)] + problem.data.splitter.inner(train, 5)
    assert problem.folds == 3 and all(before.max() < after.min() for before, after in splits)
    problem, warnings = problem_of(cv=GroupKFold(4), group="town")
    towns = ROWS["town"].to_numpy()
    assert not any({*towns[train]} & {*towns[test]} for train, test in problem.splits.values())
    assert not any("on both sides" in one for one in warnings)


def test_with_validation_rows_every_split_is_a_fold(problem_of):
    rows = houses(200, "binary")
    problem, _ = problem_of(rows, houses(50, "binary", 1), cv=StratifiedKFold(3))
    assert problem.folds == 3 and problem.splits["holdout"][1].tolist() == [*range(200, 250)]


def test_splits_that_cross_the_time_or_the_groups_are_warned_of(problem_of):
    _, warnings = problem_of(cv=ShuffleSplit(3, test_size=0.2, random_state=0), time="seen", group="town")
    assert sum("Your splits" in one for one in warnings) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [(np.arange(300), np.arange(290, 400))]}, "overlap: 10 rows"),
        ({"cv": [(np.arange(300), np.arange(300, 500))]}, "does not split these 400 rows"),
        ({"cv": LeaveOneOut()}, "too many splits"),
        ({"cv": GroupKFold(3)}, "groups"),
        ({"cv": TimeSeriesSplit(2), "time": "seen", "horizon": 2}, "last horizons"),
        ({"validation": ROWS.rename({"rooms": "Rooms"})}, "lacks 'rooms' and also has 'Rooms'"),
        ({"validation": ROWS[:2]}, "too few"),
        ({"settings": {"data.fold": "rooms"}}, "names 400 folds"),
    ],
)
def test_a_wrong_split_gets_one_message(problem_of, options, message):
    with pytest.raises(UserError, match=message):
        problem_of(**options)
