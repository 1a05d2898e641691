"""Other rows' labels, by any path."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import islice

import polars as pl

from autofs.plugin import Column, Constant, Expression, FormulaTransformer, Screen, UserError, call
from autofs_plugins._paths import Path, nearest_paths

_MOST_PATHS, _MOST_VISITED, _MOST_STEPS, _MOST_CLASSES = 16, 400, 5, 10
# Labels with no time are read once for each inner fold.
_MOST_EVENTS = 2e6


class EarlierLabels(FormulaTransformer):
    """The mean target, or each class's share, of the training rows that a path leads to.

    With a time, a row reads only labels that are more than the run's gap older. With none, a training row reads only
    those outside its own fold.
    """

    def choose(self, screen: Screen) -> list[Expression]:
        if not screen.context.graph:
            raise UserError("There is no related table. Name one under data.related, and fit through a run.")
        stop, candidates = time.monotonic() + screen.context.seconds_left / 2, list[Expression]()
        paths = (
            one
            for one in islice(nearest_paths(screen, _MOST_EVENTS, _MOST_STEPS), _MOST_VISITED)
            if one.table.is_labels and not one.is_coarse
        )
        for path in islice(paths, _MOST_PATHS):
            if candidates and time.monotonic() > stop:
                break
            screen.values(nodes := [node for node in _candidates(path) if node and screen.can_read(node)])
            candidates += nodes
        return screen.most_used(candidates, self.max_features)


def _candidates(path: Path) -> Iterator[Expression | None]:
    target = Column(str(path.screen.context.target), path.name)
    outcomes: list[Expression] = [target]
    if (classes := path.table.frame.get_column(target.name).drop_nulls()).dtype == pl.String:
        labels = classes[1:] if len(classes) == 2 else classes[:_MOST_CLASSES]
        outcomes = [call("equal", target, Constant(label)) for label in labels]
    for outcome in outcomes:
        yield path.feature(call("mean", outcome))
        if path.is_direct and path.table.many and outcome != target:
            yield call("sum", outcome)
    if path.is_direct and path.table.many:
        yield call("count", path.rows)
