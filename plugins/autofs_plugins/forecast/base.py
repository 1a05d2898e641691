"""What the members of a forecast's average share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from autofs.plugin import Column, Constant, Context, Expression, Windows, call

_BATCH_CELLS = 500_000
_MOST_COLUMNS, _MOST_LEVELS, _SAMPLE = 8, 3, 5000


class Forecaster(BaseEstimator):
    """Subclasses keep all that they learn in the dict ``model_``."""

    model_: dict[str, Any]

    def __init__(self, random_state: int = 0, context: Context | None = None) -> None:
        self.random_state = random_state
        self.context = context

    @property
    def reads_(self) -> list[str]:
        return list(dict.fromkeys(name for name, *_ in self.model_.get("columns", ())))

    def get_state(self) -> dict[str, Any]:
        return self.model_

    def set_state(self, state: dict[str, Any]) -> None:
        self.model_ = state


def batches(windows: Windows, cells: int) -> Iterator[Windows]:
    """Each window takes so many ``cells``."""
    size = max(1, _BATCH_CELLS // cells)
    return (windows[start : start + size] for start in range(0, len(windows), size))


def in_batches(windows: Windows, cells: int, compute: Callable[[Windows], np.ndarray]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.concatenate([compute(some) for some in batches(windows, cells)])


def usual_length(windows: Windows, most: int) -> int:
    """How many steps a series has at the end of the training rows, up to ``most``."""
    ends = np.flatnonzero(np.diff(windows.series, append=-1))
    is_known = ~np.isnan(windows[ends[:: 1 + len(ends) // 200]].past(most))
    return 1 + int(np.median(most - is_known.argmax(axis=1)))


def columns_known_ahead(windows: Windows, context: Context) -> list[list[Any]]:
    """For each number or flag that changes within a series: its column, its label or None, its mean and its spread."""
    assert context.forecast is not None
    some, found = windows[:: 1 + len(windows) // _SAMPLE], []
    for name, kind in context.kinds.items():
        if name in (*context.forecast.static, *context.forecast.series, context.time) or name.strip() != name:
            continue
        for label in some.labels(name)[1 : 1 + _MOST_LEVELS] if kind == "category" else [None]:
            values = some.values(as_number(name, label), 0, 1)
            if len(values := values[~np.isnan(values)]) and values.std() > 0:
                found.append([name, label, float(values.mean()), float(values.std())])
    return found[:_MOST_COLUMNS]


def as_number(name: str, label: str | None) -> Expression:
    return Column(name) if label is None else call("equal", Column(name), Constant(label))


def filled(values: np.ndarray) -> np.ndarray:
    """Each gap gets the value before it, or else the row's first."""
    if not (is_gap := np.isnan(values)).any():
        return values
    places = np.maximum.accumulate(np.where(is_gap, 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, np.maximum(places, is_gap.argmin(axis=1)[:, None]), axis=1)


def mean_known(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """NaN where none is known. The axis is kept."""
    is_known = ~np.isnan(values)
    return np.where(is_known, values, 0).sum(axis, keepdims=True) / is_known.sum(axis, keepdims=True)
