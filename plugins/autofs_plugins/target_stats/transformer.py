"""Target statistics."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from autofs.plugin import Constant, Expression, FormulaTransformer, Screen, call
from autofs_plugins._keys import crosses, find_keys, repeating_numbers

_MOST_CLASSES = 8


class TargetStats(FormulaTransformer):
    """The smoothed mean of the target among the training rows that share one, two or three keys.

    For more than two classes it is the rate of one class. ``fit_transform`` is cross-fitted.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> a, b = random.integers(0, 20, (2, 3000))
    >>> y = random.normal(size=(20, 20))[a, b]
    >>> TargetStats(max_features=1).fit_transform({"a": a, "b": b}, y).columns
    ['target_mean_by_a_and_b']
    """

    def choose(self, screen: Screen) -> list[Expression]:
        keys, classes = find_keys(screen), screen.context.classes
        position = {name: i for i, name in enumerate(screen.frame.columns)}
        labels: list[Constant] = []
        if len(classes) > 2 and screen.y is not None:
            labels = [Constant(classes[code]) for code in np.argsort(-np.bincount(screen.y))[:_MOST_CLASSES]]

        def groupings() -> Iterator[list[Expression]]:
            yield from ([number] for number in repeating_numbers(screen, keys))
            for order in (1, 2, 3):
                for cross in crosses(keys, order):
                    yield [key.node for key in sorted(cross, key=lambda key: position[key.column])]

        def statistics(nodes: list[Expression]) -> list[Expression]:
            return [call("target_rate_by", label, *nodes) for label in labels] or [
                call("target_mean_by", *nodes)
            ]

        return screen.select((node for nodes in groupings() for node in statistics(nodes)), self.max_features)
