"""New rows may spell a category's labels otherwise."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs import AutoFS
from autofs.table.kinds.type_table import type_table
from autofs.table.known_labels import with_known_labels
from benchmarks.assembling import assemble_sourced, saved_and_loaded


def typed(cells, name="x"):
    return with_known_labels(type_table(pl.DataFrame({name: cells}), kinds={name: "category"}), ())


def read(table, cells):
    (rule,) = table.schema.columns
    batch = table.schema.parse(pl.DataFrame({rule.name: cells})).to_series().to_list()
    assert batch == [table.schema.parse_row({rule.name: cell})[rule.name] for cell in cells]
    return batch


@pytest.mark.parametrize("respell", [str.upper, str.lower, str.title, str.capitalize])
def test_a_label_in_any_usual_case_is_the_known_one(respell):
    labels = ["HS-grad", "München", "Straße", "ÎLE DE RÉ", "Οδός", "m", "McDonald's"]
    assert read(typed(labels * 2), [*map(respell, labels), "OTHER"]) == [*labels, "OTHER"]


def test_a_full_stop_or_another_width_gives_the_known_label():
    table = typed(["White", "Acme Inc.", "Ｔｏｋｙｏ", "St", "St."] * 2)
    found = read(table, ["White.", "WHITE.", "Ｗｈｉｔｅ", "acme inc", "tokyo", "St", "St.", "ST"])
    assert found == ["White", "White", "White", "Acme Inc.", "Ｔｏｋｙｏ", "St", "St.", "ST"]


def test_case_counts_where_the_training_rows_had_both():
    table = typed(["mW", "mW", "MW", "kW", "kW"])
    assert read(table, ["mW", "MW", "mw", "KW"]) == ["mW", "MW", "mw", "kW"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("sSßẞiIİıσςΣéÉǆǅ.ｓＳ", min_size=1, max_size=2), min_size=1, max_size=30))
def test_no_training_label_is_read_as_another(cells):
    table = typed(cells * 2)
    assert read(table, cells * 2) == table.frame.to_series().to_list()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("deal_id", ["aB1", "cD2"] * 2),
        ("patient", ["Ann", "Bo"] * 2),
        ("contact", ["a@example.org", "b@example.org"] * 2),
        ("x", ["seen once", "so is this"]),
    ],
)
def test_no_rule_lists_ids_people_or_single_labels(name, cells):
    assert typed(cells, name).schema.to_json() == [{"name": name, "kind": "category"}]


def test_a_fitted_pipeline_predicts_the_same(caplog):
    rows = pl.DataFrame({"town": ["Bern", "St Gallen"] * 100, "y": [1.5, 7.5] * 100})
    rows = rows.with_columns(pl.col("y") + np.random.default_rng(0).normal(0, 3, 200))
    pipeline = AutoFS(trials=1, jobs=0).fit(rows, "y")
    caplog.clear()
    shouted, expected = rows.with_columns(pl.col("town").str.to_uppercase()), pipeline.predict(rows)
    assert [*pipeline.predict(shouted)] == [*expected]
    assert not caplog.messages
    assert expected[1] > expected[0] + 3


def test_a_related_table_has_its_labels_read_alike_and_its_keys_as_they_are():
    rows = pl.DataFrame({"code": ["ab", "cd"] * 2})
    bills = pl.DataFrame({"code": ["ab", "ab", "cd", "cd", "AB"], "state": ["paid"] * 3 + ["open"] * 2})
    related = {"bills": {"path": bills, "keys": "code"}}
    formulas = {"paid": "count(bills where bills.state = 'paid')", "all": "count(bills)"}
    pipeline = saved_and_loaded(assemble_sourced(rows, formulas, related=related))
    newer = {"bills": bills.with_columns(pl.col("state").str.to_uppercase())}
    found = pipeline.transform(pl.DataFrame({"code": ["ab", "cd", "AB"]}), related=newer)
    assert found.rows() == [(2, 2), (1, 2), (0, 1)]
