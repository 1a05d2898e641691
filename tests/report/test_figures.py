"""The numbers behind the report's plots and tables."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs.report.binning import cut
from autofs.report.charts import Chart
from autofs.report.plots import SAMPLE_ROWS, draw, read_sample
from autofs.report.trials import LeaderboardRow, gain_over_time, parameter_effects, plugin_effects

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 3).map(float)
COLUMNS = st.one_of(
    st.lists(values | st.none(), min_size=1, max_size=80).map(lambda found, t=dtype: pl.Series("x", found, t))
    for values, dtype in (
        (NUMBERS, pl.Float64),
        (st.datetimes(), pl.Datetime("us")),
        (st.booleans(), pl.Boolean),
        (st.sampled_from([*"abcdefgh", "missing"]), pl.String),
    )
)


def trial(gain, *plugins, state="complete", finished=1.0, **params):
    title = " + ".join(["raw", *plugins])
    settings = {plugins[0]: params} if params else {}
    return LeaderboardRow(
        0, title, frozenset(plugins), settings, state, False, 1.0, gain, 0.0, 1, 1.0, finished, ""
    )


@settings(max_examples=60)
@given(COLUMNS, st.sampled_from([None, 0, 2, 3]), st.sampled_from([1.0, 1e-9, 0.0]))
def test_any_column_is_plotted_within_the_frame(column, classes, spread):
    assert cut(column).sizes.sum() == len(column) and cut(column).sizes.all()
    y = np.arange(len(column)) % classes if classes else 5 + spread * np.arange(len(column))
    frame = pl.DataFrame({"x": column} if classes is None else {"x": column, "y": y})
    plot = draw(frame, None if classes is None else "y", [str(i) for i in range(classes or 0)]).by_feature[
        "x"
    ]
    if isinstance(plot, Chart):
        places = [value for shape in plot.shapes for point in shape.points for value in point]
    else:
        places = [end for bar in plot for part in bar.segments for end in (part.start, part.end)]
    assert places and all(0 <= place <= 100 for place in places)


def test_a_plot_gives_the_targets_mean_in_each_group():
    frame = pl.DataFrame({"x": [1.0, 2.0, 3.0, None] * 50, "y": [10.0, 40.0, 20.0, 90.0] * 49 + [None] * 4})
    tips = [dot.tip for dot in draw(frame, "y", []).by_feature["x"].dots]
    assert tips == ["1 (49 rows): 10", "2 (49 rows): 40", "3 (49 rows): 20", "missing (49 rows): 90"]


def test_a_binary_plot_is_of_the_positive_class_and_names_no_rare_category():
    frame = pl.DataFrame({"x": ["a"] * 10 + ["Ann", "Bo"], "y": [False] * 8 + [True] * 4})
    bars = draw(frame, "y", ["True", "False"]).by_feature["x"]
    assert [(bar.label, bar.value) for bar in bars] == [("a", "80%"), ("2 other", "0%")]


def test_a_sample_of_a_sorted_table_covers_all_of_it(tmp_path):
    pl.DataFrame({"*": np.arange(100_000), "b": 0}).write_parquet(tmp_path / "t.parquet")
    sample = read_sample(tmp_path / "t.parquet", ["*"]).to_numpy()
    assert sample.shape == (SAMPLE_ROWS, 1) and sample.mean() == pytest.approx(50_000, rel=0.02)


def test_a_plugin_gets_no_credit_for_the_company_that_it_keeps():
    trials = [trial(0.0), trial(0.1, "good"), trial(0.1, "good", "idle"), trial(None, "bad", state="failed")]
    effects = {found.name: found.effect for found in plugin_effects(trials)}
    assert effects == {"good": pytest.approx(0.1), "idle": 0, "bad": None}


def test_a_parameter_gets_no_credit_for_one_that_changed_with_it():
    trials = [trial(0.1, "p", a=1, b=1), trial(0.3, "p", a=2, b=1), trial(0.9, "p", a=3, b=2)]
    (found,) = parameter_effects(trials)
    assert (found.name, found.values, found.spread, found.rough) == (
        "p.a",
        ["2", "1"],
        pytest.approx(0.2),
        False,
    )


def test_many_trials_show_a_parameter_that_never_changed_alone():
    draws = np.random.default_rng(0).random((60, 2)).tolist()
    strong, weak = parameter_effects([trial(a, "p", a=a, b=b) for a, b in draws])
    assert strong.name == "p.a" and strong.rough and strong.values[0].startswith("over")
    assert strong.spread > 3 * weak.spread


def test_the_best_so_far_never_falls_and_ignores_pruned_trials():
    trials = [trial(gain, finished=i + 1) for i, gain in enumerate([0.0, 0.2, 0.1])]
    chart = gain_over_time([*trials, trial(0.5, state="pruned", finished=4)])
    heights = [y for _, y in chart.shapes[-1].points]
    assert heights == sorted(heights) and heights[-1] == chart.dots[1].y < chart.dots[3].y
