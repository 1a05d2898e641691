import numpy as np
import pytest
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.datasets import make_blobs

from autofs.plugin import Context, UserError
from autofs_plugins.clustering.estimator import Clustering


def test_each_restart_equals_scikit_learn_from_a_plain_start():
    x, _ = make_blobs(200, n_features=4, centers=6, cluster_std=4, random_state=0)
    found = Clustering(restarts=8, context=Context("clustering", classes=tuple("abcdef"))).fit(x).predict(x)
    for seed in range(8):
        start, _ = kmeans_plusplus(x, 6, random_state=seed, n_local_trials=1)
        assert found[:, seed].tolist() == KMeans(6, init=start, n_init=1).fit_predict(x).tolist()


def test_columns_that_keep_the_neighbours_have_the_lower_error():
    signal, _ = make_blobs(300, n_features=6, centers=5, random_state=0)
    x = np.column_stack([signal, np.random.default_rng(0).normal(size=(300, 3))])
    y = (x - x.mean(axis=0)) / x.std(axis=0)

    def error(columns):
        return np.mean((Clustering().fit(x[:200, columns], y[:200]).predict(x[200:, columns]) - y[200:]) ** 2)

    assert error([0, 1, 2]) < 0.6 * error([6, 7, 8])


def test_columns_of_noise_do_not_win_by_estimating_themselves():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 30))
    x[:, :3] += 3 * random.integers(0, 2, (900, 1))
    y = (x - x.mean(axis=0)) / x.std(axis=0)

    def errors(columns):
        return np.mean(
            (Clustering().fit(x[:600, columns], y[:600]).predict(x[600:, columns]) - y[600:]) ** 2, axis=0
        )

    assert errors([0, 1, 2]).mean() < errors([7, 8, 9]).mean() and errors([7, 8, 9])[7:10].min() > 0.9


def test_a_column_in_large_units_does_not_decide_the_neighbours():
    rng = np.random.default_rng(0)
    side = np.arange(200) % 2.0
    x = np.column_stack([side, rng.normal(scale=1e4, size=200), side])
    np.testing.assert_allclose(Clustering().fit(x, side[:, None]).predict(x)[:, 0], side, atol=0.3)


def test_identical_rows_and_very_few_rows_work():
    x = np.ones((3, 2))
    assert Clustering(n_clusters=3, restarts=2).fit(x).predict(x).tolist() == [[0, 0]] * 3
    assert Clustering().fit(x, np.eye(3)).predict(x[:1]) == pytest.approx(np.full((1, 3), 1 / 3))


@pytest.mark.parametrize(
    ("params", "message"),
    [({}, "Set n_clusters"), ({"n_clusters": 9}, "4 rows cannot form 9"), ({"restarts": 0}, "set restarts")],
)
def test_bad_settings_name_their_cause(params, message):
    with pytest.raises(UserError, match=message):
        Clustering(**params).fit(np.eye(4))
