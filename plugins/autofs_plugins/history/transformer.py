"""The history representation."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import (
    Column,
    Constant,
    Context,
    Expression,
    FormulaTransformer,
    Screen,
    Spacing,
    UserError,
    call,
)
from autofs_plugins._aggregates import commonest
from autofs_plugins.history.candidates import Keys, Named, Series, candidates, find_entities

_MOST_CLASSES, _MOST_CANDIDATES, _AT_ONCE = 4, 600, 100


@dataclass(eq=False, repr=False)
class History(FormulaTransformer):
    """Lags, rolling statistics, seasonal lags and time since the last row, for the table and for entities.

    They are aggregates of the table's own past. So a row reads only rows with a strictly earlier time, and a target
    only if it is more than the run's gap older.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    entity : str or list of str, optional
        The column, or the columns together, that name whose history a row continues. By default several are
        tried. In a run with a group, earlier targets are read only if this is given.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    max_features: int = 14
    entity: str | Sequence[str] | None = None
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        context = screen.context
        if screen.y is None or context.past is None:
            raise UserError("History needs a target and a time. Name them in data.target and data.time.")
        # The rest of the time is for judging them, and for computing the winners on every row.
        stop = time.monotonic() + context.seconds_left / 3
        tried, values = list(islice(self._candidates(screen, screen.y), _MOST_CANDIDATES)), list[pl.Series]()
        while len(values) < len(tried) and (not values or time.monotonic() < stop):
            values += screen.values([node for _, node in tried[len(values) :][:_AT_ONCE]])
        columns = pl.DataFrame({str(place): column for place, column in enumerate(values)})
        chosen: dict[str, Expression] = {}
        for name, node in (
            tried[place] for place in sorted(map(int, screen.admit(columns, self.max_features)))
        ):
            chosen[name + f"_{len(chosen)}" * (name in chosen)] = node
        return chosen

    def _candidates(self, screen: Screen, y: np.ndarray) -> Iterator[Named]:
        context, target, past = screen.context, str(screen.context.target), str(screen.context.past)
        spacing = Spacing.of(times := screen.frame.get_column(str(context.time)))
        gap, column = context.gap * (1e6 if spacing.dated else 1), Column(target, past)
        outcomes, truth = [Series(spacing, past, (), column, target, gap)], y.astype(float)
        if labels := context.classes:
            levels = commonest(pl.Series(labels).gather(y), _MOST_CLASSES) if labels[2:] else labels[1:]
            outcomes = [
                Series(spacing, past, (), call("equal", column, Constant(level)), f"{target}_is_{level}", gap)
                for level in levels
            ]
            truth = (y == labels.index(levels[0])).astype(float)
        periods = spacing.periods(times, truth)
        if self.entity is not None:
            return candidates(screen, spacing, outcomes, periods, [self._entity(screen.frame)], [])
        entities, others = find_entities(screen, outcomes[0], truth)
        if context.group is not None:
            # Any window may hold the row's own group, whose targets the split is there to hide.
            outcomes = []
            context.warn(
                f"Earlier targets are not read, since they would tell of a row's own {context.group!r}. If they "
                f"will be known when you predict, set representations.history.entity to {context.group}."
            )
        return candidates(screen, spacing, outcomes, periods, entities, others)

    def _entity(self, frame: pl.DataFrame) -> Keys:
        keys = tuple(map(str, self.entity)) if isinstance(self.entity, list | tuple) else (str(self.entity),)
        for name in keys:
            if name not in frame.columns:
                raise UserError(
                    f"The entity {name!r} is not among the columns in use. Check its spelling, do not drop it, "
                    "and if it is read as an identifier make it a category in data.kinds."
                )
        return keys
