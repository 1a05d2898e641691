import numpy as np
import pytest

from autofs.fitting.columns import Feature
from autofs.fitting.jobs import BlockChoice, Cost, JobResult
from autofs.fitting.plans import Plan, Step
from autofs.run.trimming import needless_features
from autofs.scoring.metrics import bundled
from autofs.search.trials import Trial

FEATURES = [Feature(f"f{i}", f"a + {i}", "arithmetic", 8.0 - i) for i in range(8)]
PLAN = Plan(Step("lightgbm", "lightgbm", {}), [Step("arithmetic", "arithmetic", {})])


def needless(useful, required=frozenset()):
    """Each of the first ``useful`` features is worth a tenth of the error."""
    noise = np.random.default_rng(0).normal(size=400)

    def run(jobs):
        errors = (noise * (1 + sum(f"f{i}" in job.without for i in range(useful)) / 10) for job in jobs)
        scores = (bundled("rmse").score(0 * noise, one, np.arange(400) % 40, None, None) for one in errors)
        return [JobResult(FEATURES, {}, score, optional=[one.name for one in FEATURES]) for score in scores]

    choices, costs = {"arithmetic": BlockChoice(8, FEATURES)}, {"arithmetic": Cost(1.0)}
    trial = Trial(1, PLAN, "add", 0, "complete", [None, None], 9, 8, costs, choices=choices)
    return needless_features(trial, required, run)


@pytest.mark.parametrize(("useful", "kept"), [(1, 2), (3, 4), (5, 6), (7, 8)])
def test_the_least_used_quarters_go_for_as_long_as_nothing_is_lost(useful, kept):
    assert needless(useful) == [f"f{i}" for i in range(kept, 8)]


def test_the_features_of_a_required_plugin_all_stay():
    assert needless(1, {"arithmetic"}) == []
