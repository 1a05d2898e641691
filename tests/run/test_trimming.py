"""The fewest features that hold the gain, their names and sentences, and gains that add up."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofs import AutoFS
from autofs.language.names import LONGEST_NAME, short_name
from autofs.report.outcome import trimming_sentence
from autofs.run.feature_count import Counts
from autofs.scoring.metrics import Score


def fitted(rows, use=("arithmetic",), trials=2, **settings):
    fs = AutoFS(trials=trials, use=use, jobs=0, settings={"search.folds": 2, **settings}).fit(rows, "y")
    return fs, [one for one in fs.summary_["features"] if one["plugin"] != "raw"]


def normal(rows, names):
    return pl.DataFrame(np.random.default_rng(0).normal(size=(len(names), rows)), [*names], orient="col")


def noise(size, rows):
    return np.random.default_rng(1).normal(0, size, rows)


def test_the_true_terms_come_out_in_order_and_their_gains_add_up_to_the_verdicts():
    rows = normal(1200, "abcde").with_columns(
        y=pl.col("a") * pl.col("b") + 2 * pl.col("c") * pl.col("d") + noise(0.5, 1200)
    )
    fs, new = fitted(rows)
    assert [one["formula"] for one in new] == ["c * d", "a * b"]
    assert [one["sentence"] for one in new] == ["c times d.", "a times b."]
    assert [*fs.get_feature_names_out()][-2:] == [one["name"] for one in new]
    assert fs.summary_["gain_curve"][-1]["interval"][0] > 0 and all(one["gain"] > 0.05 for one in new)
    verdict = fs.summary_["holdout"]["gain"]
    assert sum(one["gain"] for one in new) == pytest.approx(verdict)
    assert fs.summary_["gain_on_sample"] == pytest.approx(verdict, rel=0.2)


def test_the_true_term_goes_before_its_relatives_and_a_required_plugin_keeps_all():
    rows = normal(1200, "abcd").with_columns(y=pl.col("a") * pl.col("b") + noise(0.3, 1200))
    relatives = {"near": "a * b + 0.5 * c", "true": "a * b", "far": "a * b - d", "sign": "a * b > 0"}
    _, new = fitted(rows, ["calendar"], features=relatives)
    assert (
        new[0]["name"] == "true" and new[0]["gain"] > 5 * sum(one["gain"] for one in new[1:]) and not new[3:]
    )
    assert len(fitted(rows, ["calendar"], features=relatives, **{"search.require": [*relatives]})[1]) == 4


def test_a_wide_block_is_cut_to_its_useful_part_and_the_summary_says_so():
    rows = normal(1200, "abcd").with_columns(y=pl.col("a") * pl.col("b") + noise(0.3, 1200))
    fs, new = fitted(rows, **{"representations.arithmetic.wide": True})
    facts = fs.summary_["trimming"]
    assert new[0]["formula"] == "a * b" and len(new) == facts["kept"] < facts["offered"] / 3
    assert f"Of the search's {facts['offered']} new features" in trimming_sentence(fs.summary_)
    wide = {"trimming": {"offered": 80, "kept": 32, "few": 22, "loss": 0.014}}
    assert trimming_sentence(wide).endswith("is 1.4% below that of the first 22.")


def test_a_generated_name_is_short_and_a_users_stays_as_it_is():
    first, second = "the_total_amount_of_all_invoices_in_euros", "the_number_of_people_in_the_household"
    rows = normal(800, (first, second)).select(pl.all().abs() + 1)
    rows = rows.with_columns(y=(5 * (pl.col(first) / pl.col(second)).log()).sin())
    own = f"my_{first}_and_{second}"
    _, new = fitted(rows, trials=2, features={own: f"{first} + 1"}, **{"search.require": own})
    _, generated = fitted(rows)
    assert own in [one["name"] for one in new]
    assert generated and all(len(one["name"]) <= LONGEST_NAME for one in generated)


@given(st.lists(st.text("ab1(é", max_size=70), max_size=30).map("_".join))
def test_any_name_is_shortened_to_the_limit_and_a_short_one_is_left_alone(name):
    assert len(short_name(name)) <= LONGEST_NAME
    assert len(name) > LONGEST_NAME or short_name(name) == name


def test_a_selector_that_won_gives_way_to_fewer_features_that_do_as_well(monkeypatch):
    monkeypatch.setattr("autofs.search.loop.pick_winner", lambda trials, _: trials[-1] if trials else None)
    rows = normal(600, "abc").with_columns(y=pl.col("a") * pl.col("b") + noise(0.3, 600))
    fs, new = fitted(rows, ["arithmetic", "lasso"], 3, **{"representations.arithmetic.wide": True})
    assert fs.leaderboard_.filter("chosen")["selector"].item() == "lasso"
    assert fs.summary_["pipeline"] == "raw + arithmetic" and len(new) < 7


def scores_of(loss, noise=0.0):
    """Ten blocks, each of which moves the loss by ``noise``."""
    return [Score(loss, loss + noise * np.resize([1, -1], 10), 10)]


def count_chosen(losses, lead, fewest=0, noise=0.0):
    counts = Counts(fewest, 80, scores_of(1.0), lead)
    while count := counts.to_test():
        counts.add(count, scores_of(losses(count), noise))
    return counts


def test_fewer_features_are_enough_if_they_give_up_little_or_nothing_clear():
    def losses(count):
        return 1.04 if count >= 4 else 1.5

    assert count_chosen(losses, lead=0.6).best() == 80
    assert count_chosen(losses, lead=0.6, noise=0.01).best() == 4
    # However noisy the folds, this much would be a large part of a small lead.
    assert count_chosen(losses, lead=0.1, noise=0.01).best() == 80
    assert count_chosen(lambda _: 1.0, lead=0.1).best() == 1
    assert count_chosen(lambda _: 1.0, lead=0.1, fewest=3).best() == 3


def test_a_selectors_many_features_must_be_clearly_better_than_the_first_few():
    counts = count_chosen(lambda count: 1.0 if count >= 4 else 1.5, lead=0.6)
    assert not counts.prefers(55, scores_of(0.99)) and counts.prefers(55, scores_of(0.9))


def test_two_terms_go_before_their_sum():
    rows = normal(1500, "abcd").with_columns(
        y=pl.col("a") * pl.col("b") + pl.col("c") * pl.col("d") + noise(1, 1500)
    )
    _, new = fitted(rows, ["calendar"], features={"both": "a * b + c * d", "ab": "a * b", "cd": "c * d"})
    assert {one["name"] for one in new[:2]} == {"ab", "cd"}


def test_a_shared_factor_is_taken_out_of_two_products():
    rows = normal(1500, "abcd").with_columns(y=(pl.col("a") - pl.col("b")) * pl.col("c") + noise(0.5, 1500))
    assert fitted(rows)[1][0]["formula"] in ("(a - b) * c", "(b - a) * c")


def test_a_forecasts_features_are_kept_although_its_average_could_do_without_them():
    """A linear model forecasts sums of waves almost exactly, and so gets all the weight. The trees need many lags."""
    random, days = np.random.default_rng(0), np.arange(160)
    waves = sum(
        np.sin(2 * np.pi * days / period + random.uniform(0, 7, (20, 1))) for period in (7, 4.3, 11.7)
    )
    rows = pl.DataFrame(
        {
            "id": np.repeat(np.arange(20), 160),
            "day": np.tile(np.datetime64("2024-01-01") + days, 20),
            "y": waves.ravel() + noise(0.01, 3200),
        }
    )
    roles = {"data.time": "day", "data.series": ["id"], "data.horizon": 3}
    fs, new = fitted(rows, ["forecast", "window_linear"], 8, **roles)
    assert fs.summary_["average"]["window_linear"] > 0.9
    assert len(new) > 10 and fs.summary_["trimming"]["loss"] > 0.01
