"""The target among the nearest training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from autofs.plugin import FrameTransformer, Screen
from autofs_plugins._places import find_places
from autofs_plugins.models.base import as_frame, listed
from autofs_plugins.models.design import as_numbers, fit_scaling, scaled
from autofs_plugins.models.outcome import Outcome

_MOST_DIMENSIONS, _MOST_ROWS, _MOST_OUTCOMES = 8, 60_000, 8
_BATCH = 20_000

# A way of measuring nearness: its name, its columns with their scales, and the sizes of neighbourhood.
View = dict[str, Any]


class Neighbours(FrameTransformer):
    """The weighted mean target of each row's nearest training rows, for a few sizes of neighbourhood.

    Rows are near on the map, in time, or in the model's most important columns. On the map and in time it
    also offers the neighbours' excess over a linear model, which is the part that the place or the moment
    explains. A training row's neighbours come from other folds.

    Examples
    --------
    >>> lat, lon = np.random.default_rng(0).uniform(0, 9, (2, 2000))
    >>> Neighbours(max_features=1).fit_transform({"lat": lat, "lon": lon}, np.sin(2 * lat + 3 * lon)).width
    1
    """

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, outcome = screen.frame, Outcome.of(screen)
        names = screen.columns("number", "boolean", "datetime")
        scalings = [scaling for name in names[:30] if (scaling := fit_scaling(frame.get_column(name)))]
        if not scalings or not screen.cv:
            return pl.DataFrame()
        y, outcomes = outcome.values[:, :_MOST_OUTCOMES], outcome.names[:_MOST_OUTCOMES]
        design = np.column_stack([scaled(frame, scalings), np.ones(frame.height)])
        order = np.random.default_rng(self.random_state).permutation(frame.height)

        def known(train: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
            """Some training rows, in random order so that ties fall fairly, and the values to average."""
            rows = order[np.isin(order, train)][:_MOST_ROWS]
            if not view["excess"]:
                return rows, y[rows]
            linear = np.linalg.lstsq(design[rows].T @ design[rows], design[rows].T @ y[rows], rcond=1e-8)[0]
            return rows, np.hstack([y[rows], y[rows] - design[rows] @ linear])

        views, formulas, columns = list(_views(screen, scalings, len(outcomes) == 1)), {}, []
        for view in views:
            points, what = (
                _points(frame, view),
                outcomes + [f"excess_{name}" for name in outcomes] * view["excess"],
            )
            found = np.full((frame.height, len(view["sizes"]) * len(what)), np.nan)
            for train, test in screen.cv:
                rows, values = known(train, view)
                found[test] = _means(KDTree(points[rows]), values, points[test], view["sizes"])
            rows, values = known(order, view)
            view |= {"points": points[rows], "values": values}
            view["outputs"] = [
                f"{name}_of_{k}_nearest_{view['name']}" for k in view["sizes"] for name in what
            ]
            about = [
                f"mean_of_nearest({name}, {k}, {listed(view['columns'])})"
                for k in view["sizes"]
                for name in what
            ]
            formulas |= dict(zip(view["outputs"], about, strict=True))
            columns += as_frame(view["outputs"], found).get_columns()
        offered = pl.DataFrame(columns)
        kept = screen.admit(offered, self.max_features)
        self.views_ = [view for view in views if {*kept} & {*view["outputs"]}]
        self.formulas_, self._trees = [formulas[name] for name in kept], {}
        return pl.DataFrame([offered.get_column(name) for name in kept])

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns = {}
        for view in self.views_ if self.names_ else ():
            if view["name"] not in self._trees:
                self._trees[view["name"]] = KDTree(view["points"])
            found = _means(self._trees[view["name"]], view["values"], _points(frame, view), view["sizes"])
            columns |= as_frame(view["outputs"], found).to_dict()
        return pl.DataFrame([columns[name] for name in self.names_])

    def get_state(self) -> dict[str, Any]:
        return {"names": self.names_, "views": self.views_ if self.names_ else []}

    def set_state(self, state: dict[str, Any]) -> None:
        self.names_, self.views_, self._trees = state["names"], state["views"], {}


def _views(screen: Screen, scalings: list[dict[str, Any]], excess: bool) -> Iterator[View]:
    def plain(name: str, columns: list[str], scale: list[float], sizes: list[int]) -> View:
        middles = [float(np.nanmedian(as_numbers(screen.frame.get_column(column)))) for column in columns]
        return {
            "name": name,
            "columns": columns,
            "scale": scale,
            "middles": middles,
            "sizes": sizes,
            "excess": excess,
        }

    for latitude, longitude in find_places(screen)[:2]:
        squeeze = np.cos(np.radians(np.nanmedian(as_numbers(screen.frame.get_column(latitude)))))
        yield plain(f"by_{latitude}_{longitude}", [latitude, longitude], [1.0, float(squeeze)], [4, 15, 60])
    # Under a time split, the nearest training rows in time are the same few for every later row.
    for name in screen.columns("datetime")[: 0 if screen.context.time else 2]:
        if screen.frame.get_column(name).count():
            yield plain(f"in_{name}", [name], [1.0], [2, 8, 32])
    chosen = scalings[:_MOST_DIMENSIONS]
    scale = [(screen.importance(scaling["name"]) + 1e-6) ** 0.4 for scaling in chosen]
    columns = [scaling["name"] for scaling in chosen]
    yield {
        "name": "rows",
        "columns": columns,
        "scale": scale,
        "scalings": chosen,
        "sizes": [4, 20],
        "excess": False,
    }


def _points(frame: pl.DataFrame, view: View) -> np.ndarray:
    if "scalings" in view:
        return scaled(frame, view["scalings"]) * view["scale"]
    values = np.column_stack([as_numbers(frame.get_column(name)) for name in view["columns"]])
    return np.nan_to_num(values - view["middles"]) * view["scale"]


def _means(tree: KDTree, values: np.ndarray, points: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """For each size, the mean of each column of ``values`` over that many neighbours. Nearer ones weigh more."""
    most, batches = min(max(sizes), tree.n), []
    for start in range(0, len(points), _BATCH):
        distances, rows = tree.query(points[start : start + _BATCH], k=list(range(1, most + 1)))
        means = []
        for size in sizes:
            near = distances[:, :size]
            weights = 1 / (near / (near[:, -1:] + 1e-12) + 0.15)
            means.append(
                np.einsum("ij,ijk->ik", weights, values[rows[:, :size]]) / weights.sum(axis=1)[:, None]
            )
        batches.append(np.hstack(means))
    return np.vstack(batches)
