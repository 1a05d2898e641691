import numpy as np
from autofs_plugins._past.windows import Timeline, Window
from hypothesis import given, settings
from hypothesis import strategies as st

PLAIN = {
    "count": len,
    "sum": np.sum,
    "mean": lambda v: v.mean() if len(v) else np.nan,
    "min": lambda v: v.min() if len(v) else np.nan,
    "max": lambda v: v.max() if len(v) else np.nan,
    "std": lambda v: v.std(ddof=1) if len(v) > 1 else np.nan,
}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(0, 999),
    st.integers(0, 70),
    st.integers(0, 2),
    st.integers(1, 9),
    st.booleans(),
    st.integers(0, 2),
)
def test_statistics_equal_a_plain_loop_and_need_only_the_events_kept(seed, size, near, width, steps, horizon):
    random, window = np.random.default_rng(seed), Window(near, near + width, steps, horizon)
    keys, times = random.integers(-1, 3, size), random.integers(0, 15, size).astype(float)
    values = np.where(random.random(size) < 0.2, np.nan, 1e7 + random.normal(size=size))
    asked, at = random.integers(0, 4, 12), random.integers(0, 18, 12).astype(float)
    whole = Timeline(keys, times, values)
    kept = random.permutation(whole.needed(window, 9))
    cut = Timeline(keys[kept], times[kept], values[kept])

    def inside(key, now):
        mask = (keys == key) & ~np.isnan(values) & (times < now - horizon)
        if steps:
            return mask & np.isin(times, np.unique(times[mask])[::-1][near : near + width])
        return mask & (times >= now - near - width) & (times < now - near)

    masks = list(map(inside, asked, at))
    expected = {name: [plain(values[mask]) for mask in masks] for name, plain in PLAIN.items()}
    expected["age"] = [now - PLAIN["max"](times[mask]) for now, mask in zip(at, masks, strict=True)]
    for name, wanted in expected.items():
        found, short = (line.statistic(name, line.bounds(asked, at, window), at) for line in (whole, cut))
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-6)
        np.testing.assert_array_equal(short[at >= 9], found[at >= 9])


def test_a_huge_value_does_not_blur_the_windows_after_it():
    keys, times = np.zeros(4, int), np.arange(4.0)
    line = Timeline(keys, times, np.array([1e30, 1, 2, 3]))
    assert line.statistic("sum", line.bounds(keys, times, Window(0, 2)), times)[3] == 3
