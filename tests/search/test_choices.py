"""What the search tries, and what it keeps."""

import json
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, houses, saved

from autofs import AutoFS, UserError
from autofs.fitting.choices import combine_choices
from autofs.fitting.job_runner import JobRunner
from autofs.fitting.jobs import BlockChoice, Cost, Feature, Job, JobResult
from autofs.fitting.plans import Plan, Step
from autofs.problem.reading import make_dataset
from autofs.problem.settings import Evidence
from autofs.problem.setup import choose_sizes, make_problem
from autofs.recipe.flags import recipe_from_flags
from autofs.scoring.intervals import training_error
from autofs.scoring.metrics import BLOCKS, bundled
from autofs.scoring.verdict import judge
from autofs.search.budget import Budget, Clock
from autofs.search.loop import Loop
from autofs.search.planner import gain_rates, one_change
from autofs.search.pruning import should_prune
from autofs.search.ranking import pick_winner
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

NOISE = np.random.default_rng(0).normal(size=(3, 2000))

RMSE = bundled("rmse")


def trial(number, new_columns, errors):
    scores = [RMSE.score(np.zeros(500), part, np.arange(500) % BLOCKS) for part in errors.reshape(4, -1)]
    plan = Plan(Step("lightgbm", "lightgbm", {}), [Step("a", "a", {})] * bool(new_columns))
    return Trial(number, plan, "", None, "complete", scores, 5 + new_columns, new_columns)


def test_within_noise_the_smaller_pipeline_wins():
    raw, small = trial(0, 0, 1.2 * NOISE[0]), trial(1, 2, NOISE[0] + 0.3 * NOISE[1])
    other = NOISE[0] + 0.3 * NOISE[2]
    large = trial(2, 20, other * 0.998 * small.loss / trial(2, 20, other).loss)
    assert large.loss < small.loss and pick_winner([raw, small, large]) is small
    assert pick_winner([raw, small, trial(3, 20, 0.9 * other)]).number == 3


def test_a_forecast_needs_evidence_to_go_without_its_lags():
    raw, other = trial(0, 0, NOISE[0] + 0.3 * NOISE[1]), NOISE[0] + 0.3 * NOISE[2]
    lags = trial(1, 20, other * 1.002 * raw.loss / trial(1, 20, other).loss)
    assert pick_winner([raw, lags]) is raw and pick_winner([raw, lags], Evidence(frozenset("a"))) is lags
    assert pick_winner([raw, trial(1, 20, 1.2 * other)], Evidence(frozenset("a"))) is raw


@pytest.mark.parametrize(
    ("errors", "seconds", "is_saved"),
    [(0.95, 1, True), (0.95, 10, False), (0.7, 10, True), (0.7, 100, False)],
)
def test_only_a_large_lead_is_finished_with_a_model_cut_short(errors, seconds, is_saved):
    recipe = recipe_from_flags({"target": "y"}, {"budget": 60}, ["arithmetic"], None, [])
    data = make_dataset(recipe.data, houses(300), 0)
    problem = make_problem(recipe, data, choose_sizes(recipe, data))
    space, raw, best = SearchSpace.of(recipe, problem), trial(0, 0, NOISE[0]), trial(1, 2, errors * NOISE[0])
    plan = replace(best.plan, representations=[Step("arithmetic", "arithmetic", {})])
    best = replace(best, plan=plan, costs={"lightgbm": Cost(seconds)})
    # The budget is used up, and 11 seconds of grace are left.
    budget = Budget(Clock(time.monotonic() - 60, 60), problem, space, 2)
    loop = SimpleNamespace(
        _set_aside=set(),
        candidates=lambda: [raw, best],
        trials=[raw, best],
        winner=raw,
        budget=budget,
        space=space,
    )
    Loop.elect(loop)
    assert (loop.winner is best) == is_saved
    if is_saved and seconds == 10:
        assert budget.for_final(best).seconds["lightgbm"] < 0.5 * budget.final_seconds(best)["lightgbm"]


def test_a_clearly_weaker_trial_is_pruned_at_its_first_fold():
    parent = trial(0, 0, NOISE[0]).scores
    assert should_prune(trial(1, 2, 1.2 * NOISE[0]).scores[:1], parent)
    assert not should_prune(trial(1, 2, 0.99 * NOISE[0]).scores[:1], parent)


def test_a_trial_that_made_no_column_gets_a_second_fold_and_no_third():
    parent = trial(0, 0, NOISE[0]).scores
    assert not should_prune(parent[:1], parent) and should_prune(parent[:2], parent)


def test_a_selector_needs_a_wider_lead_than_a_representation():
    parent, other = trial(1, 2, NOISE[0] + 0.3 * NOISE[1]), NOISE[0] + 0.3 * NOISE[2]
    # About one standard error ahead.
    added = trial(2, 3, other * 0.991 * parent.loss / trial(2, 3, other).loss)
    selected = replace(added, plan=replace(added.plan, selector=Step("s", "s", {})))
    assert pick_winner([parent, added]) is added and pick_winner([parent, selected]) is parent


def test_the_plugin_that_gained_most_per_second_is_changed_most():
    labels = ["arithmetic", "groups", "target_stats"]
    recipe = recipe_from_flags({"target": "y"}, {}, labels)
    data = make_dataset(recipe.data, houses(100))
    space = SearchSpace.of(recipe, make_problem(recipe, data, choose_sizes(recipe, data)))
    evaluator = space.first("lightgbm")
    trials = [replace(trial(0, 0, NOISE[0]), plan=space.plan(evaluator), costs={"lightgbm": Cost(1)})]
    for label, error, seconds in zip(labels, (0.9, 0.9, 1.0), (40, 1, 1), strict=True):
        plan, made = space.plan(evaluator, [space.first(label)]), trial(len(trials), 2, error * NOISE[0])
        trials.append(replace(made, plan=plan, parent=0, costs={label: Cost(seconds)}))
    rates, drawn = gain_rates(space, trials, timed=True), space.plan(evaluator, map(space.first, labels))
    changed = [one_change(space, trials[0], drawn, rates, seed).labels[0] for seed in range(400)]
    assert changed.count("groups") > 5 * changed.count("arithmetic") > 5 * changed.count("target_stats")


def test_a_gain_that_swings_from_fit_to_fit_widens_the_interval():
    raw, errors = trial(0, 0, NOISE[0]), NOISE[0] + 0.1 * NOISE[1]
    steady, swinging = trial(1, 2, 0.9 * errors), trial(1, 2, np.repeat([0.8, 1, 0.8, 1], 500) * errors)
    spreads = [training_error(one.scores, raw.scores) for one in (steady, swinging)]
    assert spreads[0] < 0.01 and spreads[1] == pytest.approx(0.115, abs=0.01)
    words = [judge(RMSE, steady.scores[0], raw.scores[0], None, spread).word for spread in spreads]
    assert words == ["better", "unclear"]


def test_the_raw_table_gets_the_same_tuning_as_any_pipeline():
    settings = {"evaluator.lightgbm.num_leaves": [4, 8, 16], "search.folds": 2}
    board = AutoFS(trials=8, use=["arithmetic"], jobs=0, settings=settings).fit(houses(300), "y").leaderboard_
    done = board.filter(pl.col("trial") < 7)
    leaves = lambda rows: {json.loads(params)["lightgbm"]["num_leaves"] for params in rows["params"]}  # noqa: E731
    assert len(leaves(done)) > 1 and leaves(done) <= leaves(board.filter(pipeline="raw"))


def test_a_search_with_nothing_left_to_try_ends_before_its_budget():
    settings = {"representations.calendar.max_features": 3, "search.folds": 2}
    fs = AutoFS(600, use=["calendar"], jobs=0, settings=settings).fit(houses(200), "y")
    assert (fs.summary_["ended"], fs.summary_["trials"]) == ("exhausted", 2)


@pytest.mark.parametrize("seed", range(3))
def test_noise_shows_no_gain_and_scores_at_chance(seed):
    random = np.random.default_rng(seed)
    x = pl.DataFrame(random.normal(size=(500, 40))).with_columns(
        kind=random.integers(0, 150, 500).astype(str)
    )
    use = ["arithmetic", "target_stats", "kernel_model", "tree_importance"]
    fs = AutoFS(trials=5, use=use, seed=seed, jobs=0, settings={"search.folds": 2}).fit(
        x, random.integers(0, 2, 500)
    )
    assert fs.verdict_ != "better" and fs.summary_["holdout"]["best"] > np.log(2) - 0.02


def test_a_cached_score_carries_no_cost_of_a_block_that_the_plan_lacks():
    recipe = recipe_from_flags({"target": "y"}, {}, ["coordinates"])
    data = make_dataset(recipe.data, houses(100))
    runner = JobRunner(make_problem(recipe, data, choose_sizes(recipe, data)), 1, 1e9)
    evaluator = Step("lightgbm", "lightgbm", {})
    empty = runner.run(Job(Plan(evaluator, [Step("coordinates", "coordinates", {})]), 0))
    raw = runner.run(Job(Plan(evaluator), 0))
    assert raw.score is empty.score and list(raw.costs) == ["lightgbm"]


def test_a_holdout_of_one_class_has_no_auroc():
    table = pl.DataFrame(
        {"day": np.arange(100.0) / 2, "x": NOISE[0, :100], "y": np.arange(100) % 2 * (np.arange(100) < 70)}
    )
    with pytest.raises(UserError, match="all of one class"):
        AutoFS(trials=1, time="day", metric="auroc", jobs=0).fit(table, "y")


def test_the_formulas_that_the_folds_used_most_are_kept():
    def fold(**importances):
        features = [Feature(name, name, "p", importance) for name, importance in importances.items()]
        return JobResult(features, {}, choices={"p": BlockChoice(len(features), features)})

    (choice,) = combine_choices(
        Plan(Step("lightgbm", "lightgbm", {}), [Step(label, label, {}) for label in fold().choices]),
        [fold(), fold(a=0.3, b=0.2), fold(c=0.1, b=0.2)],
    ).values()
    assert [feature.name for feature in choice.formulas] == ["b", "a"]


def test_a_plugin_with_no_candidates_gets_no_trial_and_is_named():
    fs = AutoFS(trials=2, use=["coordinates", "weighted"], jobs=0, settings={"search.folds": 2})
    summary = fs.fit(houses(200), "y").summary_
    assert sorted(fs.leaderboard_["pipeline"]) == ["raw", "raw + weighted"]
    assert summary["untested"] == {"coordinates": "it has no candidates in this table"}


def test_one_plugin_listed_twice_gives_both_blocks():
    twice = {
        label: {"plugin": "forest_model", "min_leaf": leaf} for label, leaf in (("fine", 1), ("coarse", 30))
    }
    settings = {"representations": twice, "search.require": [*twice], "search.folds": 2}
    made = AutoFS(trials=2, use=["calendar"], jobs=0, settings=settings).fit_transform(houses(150), "y")
    first, second = (made[name] for name in made.columns if "forest" in name)
    assert not first.equals(second)


def test_a_floor_is_tried_last_and_no_gain_against_all_columns_is_printed(tmp_path):
    table = saved(houses(120).drop("y"), tmp_path / "t.csv")
    use = ("--use", "random", "--use", "graph_align", "--max-features", 2, "--trials", 2)
    ran = autofs("fit", table, "--out", tmp_path / "run", *use, *QUICK)
    assert "raw → graph_align" in ran.out and "Not tested: random." in ran.out and "%" not in ran.out
    assert "2 of the columns stand in for all" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(("blocks", "lead", "winner"), [(4, 0.1, 1), (4, 0.5, 2), (BLOCKS, 0.1, 2)])
def test_a_forecast_with_few_origins_leaves_its_first_settings_only_for_a_sure_lead(blocks, lead, winner):
    def forecast(number, move, errors):
        score = RMSE.score(np.zeros(BLOCKS), errors, np.arange(BLOCKS) % blocks)
        plan = Plan(Step("lightgbm", "lightgbm", {}), [Step("forecast", "forecast", {"scale": move})])
        return Trial(number, plan, move, None, "complete", [score], 9, 9)

    first = forecast(1, "add forecast", np.ones(BLOCKS))
    other = forecast(2, "set forecast scale none", 1 - lead + np.resize([0.1, -0.1], BLOCKS))
    assert (
        pick_winner([first, other], Evidence(frozenset(["forecast"]), fewest_blocks=10, sure=0.99)).number
        == winner
    )


def test_when_time_is_short_plugins_get_a_turn_on_a_sample_and_the_leader_gets_the_folds(monkeypatch):
    monkeypatch.setattr(Budget, "is_pressed", lambda *_, **__: True)
    monkeypatch.setattr("autofs.search.budget._FEWEST_SAMPLED", 150)
    use, settings = ["target_stats", "groups", "weighted"], {"search.folds": 2, "search.patience": 1}
    fs = AutoFS(budget=60, use=use, jobs=0, settings=settings).fit(houses(1400), "y")
    board = fs.leaderboard_.sort("trial")
    assert board["representations"][1:5].to_list() == [*use, "weighted"]
    assert board["note"][1:4].str.starts_with("On a sample of 150 rows").all() and board["folds"][4] == 2
    assert not fs.summary_["untested"] and "weighted" in fs.summary_["pipeline"]


def test_a_plugin_that_was_judged_on_a_sample_alone_is_named():
    from autofs.run.summary import _only_on_sample

    sampled = replace(trial(1, 2, NOISE[0]), scores=(), lead=(0.0, 0.01), rows=1000)
    assert _only_on_sample([sampled]) == ["a"] and not _only_on_sample([sampled, trial(2, 2, NOISE[0])])


def test_seconds_left_only_fall_and_a_number_of_trials_promises_none():
    from autofs.cli.progress import _words
    from autofs.search.loop import Progress

    assert _words(Progress(20, 60, 1, None, None, "")) == "40 s left · 1 trial"
    assert _words(Progress(20, None, 1, 4, None, "")) == "1 of 4 trials"
