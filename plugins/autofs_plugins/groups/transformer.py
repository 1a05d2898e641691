"""Statistics of the rows that share a key. None of them reads the target."""

from __future__ import annotations

from collections.abc import Iterator

from autofs.plugin import Column, Expression, FormulaTransformer, Screen, call
from autofs_plugins._keys import Key, crosses, find_keys, repeating_numbers

_MOST_NUMBERS, _MOST_CROSSED = 60, 14
# A mean needs this many rows in the average group.
_GROUP_ROWS = 6
_MANY_LEVELS = 15


class Groups(FormulaTransformer):
    """Counts of values and of pairs, distinct values within a group, and a number's mean, spread and
    deviation within a group.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> shop, excess = random.integers(0, 60, 3000), random.normal(size=3000)
    >>> price = 10 * random.normal(size=60)[shop] + excess
    >>> Groups(max_features=1).fit_transform({"shop": shop, "price": price}, excess).columns
    ['price_minus_mean_by_shop']
    """

    def choose(self, screen: Screen) -> list[Expression]:
        return screen.select(_candidates(screen, find_keys(screen)), self.max_features)


def _candidates(screen: Screen, keys: list[Key]) -> Iterator[Expression]:
    frame = screen.frame
    yield from (call("count_by", key.node) for key in keys if key.levels >= _MANY_LEVELS)
    yield from (call("count_by", number) for number in repeating_numbers(screen, keys))
    for a, b in crosses(keys[:_MOST_CROSSED], 2):
        if a.levels * b.levels >= 4 * _MANY_LEVELS:
            yield call("count_by", a.node, b.node)
        for inner, outer in ((a, b), (b, a)):
            if min(inner.levels, outer.levels) >= _MANY_LEVELS:
                yield call("distinct_by", inner.node, outer.node)
    numbers = [
        name for name in screen.columns("number")[:_MOST_NUMBERS] if frame.get_column(name).n_unique() > 2
    ]
    groups = [key for key in keys if key.levels * _GROUP_ROWS <= frame.height]
    pairs = [
        (i, j) for i in range(len(numbers)) for j in range(len(groups)) if numbers[i] != groups[j].column
    ]
    # The likeliest pairs come first, since a wide table has more than one round can read.
    for i, j in sorted(pairs, key=lambda pair: (pair[0] + 1) * (pair[1] + 1)):
        value, key = Column(numbers[i]), groups[j]
        mean = call("mean_by", value, key.node)
        yield call("subtract", value, mean)
        if key.levels >= _MANY_LEVELS:
            yield from (mean, call("std_by", value, key.node))
