import numpy as np
import polars as pl
import pytest

from autofs.problem.target_transform import TargetTransform


def test_the_squared_error_in_logarithms_still_gives_the_mean():
    y = np.random.default_rng(0).lognormal(4, 1, 5000)
    transform, features = TargetTransform("base", log=True), pl.DataFrame({"base": np.full(5000, 80.0)})
    scaled = transform.scaled(y, features)
    fitted = np.average(scaled, weights=transform.weights(None, y, features, is_squared=True))
    assert transform.restored(np.full(5000, fitted), features)[0] == pytest.approx(y.mean(), rel=0.02)
    assert np.expm1(np.log1p(y).mean()) < 0.7 * y.mean()
