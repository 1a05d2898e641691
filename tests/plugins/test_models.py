"""The mathematics that the model representations do for themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from autofs_plugins.models import forest, network_math


@settings(max_examples=15)
@given(st.integers(2, 200), st.integers(1, 3), st.integers(1, 5))
def test_a_stored_forest_predicts_what_scikit_learn_does(rows, outputs, min_leaf):
    random = np.random.default_rng(rows)
    x, y = random.normal(size=(rows + 30, 4)).astype(np.float32), random.normal(50, 1, (rows, outputs))
    model = ExtraTreesRegressor(5, min_samples_leaf=min_leaf, random_state=0)
    model.fit(x[:rows], y if outputs > 1 else y[:, 0])
    stored = forest._arrays([tree.tree_ for tree in model.estimators_], y.mean(axis=0))
    np.testing.assert_allclose(forest._walk(stored, x), model.predict(x).reshape(len(x), -1), atol=1e-5)


@pytest.mark.parametrize(("outputs", "shares"), [(1, False), (1, True), (3, True)])
def test_the_networks_gradients_are_those_of_its_loss(outputs, shares):
    random = np.random.default_rng(0)
    layers = [layer.astype(float) for layer in network_math._initial(1, 4, outputs, random)]
    x = random.normal(size=(1, network_math._BATCH, 4))
    y = np.eye(max(outputs, 2))[random.integers(max(outputs, 2), size=x.shape[:2])][..., :outputs]

    def loss(step):
        found = network_math.predict([a + step * b for a, b in zip(layers, along, strict=True)], x, shares)
        if not shares:
            return ((found - y) ** 2).mean() / 2
        return -(y * np.log(found) + (outputs == 1) * (1 - y) * np.log1p(-found)).sum(axis=-1).mean()

    along = [random.normal(size=layer.shape) for layer in layers]
    slope = sum(
        (a * b).sum() for a, b in zip(network_math._gradients(layers, x, y, shares), along, strict=True)
    )
    assert slope == pytest.approx((loss(1e-8) - loss(-1e-8)) / 2e-8, rel=1e-4)
