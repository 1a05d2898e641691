import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from autofs.scoring.intervals import Gain, interval
from autofs.scoring.metrics import BLOCKS, bundled
from autofs.scoring.verdict import judge

RMSE = bundled("rmse")


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([2, 4]))
def test_metrics_agree_with_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    y, block, weights = np.arange(200) % classes, np.arange(200) % BLOCKS, random.uniform(0.1, 2, 200)
    chances = random.integers(1, 6, (200, classes)).astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    guess, given_weights = random.normal(size=200), {"sample_weight": weights}
    ranked = chances[:, 1] if classes == 2 else chances
    size, average = np.exp(guess), "binary" if classes == 2 else "macro"
    expected = {
        "log_loss": (chances, metrics.log_loss(y, chances, **given_weights)),
        "auroc": (chances, metrics.roc_auc_score(y, ranked, multi_class="ovr", **given_weights)),
        "accuracy": (chances, metrics.accuracy_score(y, chances.argmax(axis=1), **given_weights)),
        "rmse": (guess, metrics.root_mean_squared_error(y, guess, **given_weights)),
        "mae": (guess, metrics.mean_absolute_error(y, guess, **given_weights)),
        "average_precision": (chances, metrics.average_precision_score(y, ranked, **given_weights)),
        "f1": (chances, metrics.f1_score(y, chances.argmax(axis=1), average=average, **given_weights)),
        "brier": (chances, metrics.brier_score_loss(y, ranked, **given_weights)),
        "rmsle": (size, metrics.root_mean_squared_log_error(y, size, **given_weights)),
        "pinball(0.9)": (guess, metrics.mean_pinball_loss(y, guess, alpha=0.9, **given_weights)),
        "poisson": (size, metrics.mean_poisson_deviance(y, size, **given_weights)),
        "Tweedie 1.2": (size, metrics.mean_tweedie_deviance(y, size, power=1.2, **given_weights)),
    }

    def shown(name, *rows):
        return bundled(name).shown(bundled(name).score(*rows))

    for name, (prediction, value) in expected.items():
        assert shown(name, y, prediction, block, weights) == pytest.approx(value)
    mape = metrics.mean_absolute_percentage_error(y + 1, guess, **given_weights)
    assert shown("mape", y + 1, guess, block, weights) == pytest.approx(mape)
    found = chances.argmax(axis=1)
    nmi = metrics.normalized_mutual_info_score(y, found, average_method="geometric")
    assert shown("nmi", y, found, block) == pytest.approx(nmi)


def test_the_interval_covers_the_true_gain_about_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    y, block = np.zeros(400), np.arange(400) % BLOCKS
    for _ in range(300):
        shared = random.normal(size=400)
        raw, best = (RMSE.score(y, shared + noise * random.normal(size=400), block) for noise in (1, 0.8))
        low, high = judge(RMSE, best, raw, None).interval
        covered += low <= 1 - np.sqrt(1.64 / 2) <= high
    assert 0.91 < covered / 300 < 0.99


def test_beating_a_raw_model_that_is_worse_than_guessing_is_not_better():
    random, block = np.random.default_rng(0), np.arange(2000) % BLOCKS
    y = random.normal(size=2000)
    raw, best, chance = (RMSE.score(y, noise * random.normal(size=2000), block) for noise in (1, 0.1, 0))
    assert judge(RMSE, best, raw, None).word == "better"
    assert judge(RMSE, best, raw, chance).word == "unclear"
    assert judge(RMSE, raw, best, chance).word == "worse"


def test_the_spread_of_a_large_gain_widens_its_interval_but_never_decides_its_sign():
    assert interval(Gain(0.0, 0.0, 40)) == (0, 0)
    assert interval(Gain(0.023, 0.01, 40))[0] > 0 > interval(Gain(0.022, 0.01, 40))[0]
    low, high = interval(Gain(0.3, 1e-4, 40))
    assert 0.2 < low < 0.25 and 0.35 < high < 0.42
    assert interval(Gain(0.3, 1e-4, 2))[0] > 0
