import json
from datetime import date

import polars as pl
import pytest
from running import QUICK, autofs, fit, houses, saved

from autofs import UserError
from autofs.language.mending import checked
from autofs.language.parsing import check_formula
from autofs.problem.setup import make_problem
from autofs.run import refit

KINDS = {"rooms": "number", "people": "number", "town": "category", "price ($)": "number"}
TABLES = {"orders": {"amount": "number", "kind": "category"}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("try")
    table = saved(houses(800).with_columns(secret=1.5 * houses(800)["floors"]), folder / "houses.parquet")
    fit(table, folder / "run", *QUICK, "--trials", 2, "--use", "calendar", "--drop", "secret")
    return folder / "run"


def tried(run, *formulas):
    ran = autofs("try", run, *formulas, "--json", "--jobs", 0)
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def test_each_formula_gets_its_gain_in_order_and_the_run_is_left_as_it_was(run):
    before = {path: path.read_bytes() for path in run.iterdir()}
    idle, good = tried(run, "-floors * 2", "rooms / people")
    assert (idle["formula"], good["formula"]) == ("-floors * 2", "rooms / people")
    assert idle["interval"][0] <= 0 < good["interval"][0] < good["gain"] < good["interval"][1]
    assert before == {path: path.read_bytes() for path in run.iterdir()}


def test_the_held_out_targets_are_not_read(run, monkeypatch):
    formulas = ("target_mean_by(town, floors)",)
    plain = tried(run, *formulas)

    def with_other_holdout(*arguments):
        problem = make_problem(*arguments)
        problem.data.y.setflags(write=True)
        problem.data.y[problem.splits["holdout"][1]] = 1000
        return problem

    monkeypatch.setattr(refit, "make_problem", with_other_holdout)
    assert tried(run, *formulas) == plain


def test_one_message_names_each_formula_that_is_wrong_or_would_leak(run):
    ran = autofs("try", run, "room / peple", "rooms * 2", "y * 2", "secret + 1", "--jobs", 0)
    assert ran.code == 2 and not ran.out
    slip, target, dropped = ran.err.strip().splitlines()
    assert slip.endswith("The nearest valid formula is: rooms / people")
    assert "is the target" in target and "data.drop" in dropped


def test_a_formula_that_misreads_a_class_is_shown_one_that_works(tmp_path):
    days = pl.date_range(date(2020, 1, 1), date(2020, 10, 26), eager=True)
    table = houses(300).with_columns(day=days, y=(pl.col("y") > pl.col("y").median()).cast(int))
    run = tmp_path / "run"
    fit(saved(table, tmp_path / "t.parquet"), run, *QUICK, "--trials", 1, "--time", "day")
    rate = "mean(past.y = '1', last 5)"
    ran = autofs("try", run, "y + 1", "mean(past.y, last 5)", "--jobs", 0)
    assert ran.code == 2 and ran.err.count(rate) == 2
    assert [one["formula"] for one in tried(run, rate)] == [rate]


def test_a_table_that_has_changed_is_refused_since_its_holdout_is_unknown(tmp_path):
    table = saved(houses(100), tmp_path / "houses.parquet")
    fit(table, tmp_path / "run", *QUICK, "--trials", 1)
    saved(houses(100).reverse(), table)
    ran = autofs("try", tmp_path / "run", "rooms * 2")
    assert ran.code == 2 and "has changed" in ran.err


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("Rooms / (people + 1", "rooms / (people + 1)"),
        ("np.log(df['price ($)']) ** 2", 'power(log("price ($)"), 2)'),
        ('rooms > 2 && town == "Ely"', "rooms > 2 and town = 'Ely'"),
        ("twon = 'R&D 2 days' & rooms > 2", "town = 'R&D 2 days' and rooms > 2"),
        ("max(rooms, people) +", "greatest(rooms, people)"),
        ("avg(order.amout, last 90 days)", "mean(orders.amount, last 90d)"),
        ("sum(amount where kind = 'a b' last 5)", "sum(orders.amount where orders.kind = 'a b', last 5)"),
    ],
)
def test_a_slip_gets_the_nearest_valid_formula(text, nearest):
    with pytest.raises(UserError) as refusal:
        checked(text, KINDS, TABLES, lambda node: check_formula(node, KINDS, TABLES))
    assert str(refusal.value).endswith(f"The nearest valid formula is: {nearest}")
