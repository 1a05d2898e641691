"""The target among the nearest training rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from autofs.plugin import FrameTransformer, Screen
from autofs_plugins._places import find_places
from autofs_plugins.models.base import as_frame, listed
from autofs_plugins.models.design import as_numbers, fit_scaling, scaled
from autofs_plugins.models.outcome import Outcome
from autofs_plugins.models.ridge import ridge
from autofs_plugins.models.terms import design, fit_terms

_MOST_DIMENSIONS, _MOST_ROWS, _MOST_OUTCOMES = 8, 60_000, 8
_BATCH = 20_000
_FEW_LEVELS, _PENALTY = 30, 4.0

# A way of measuring nearness: its name, its columns with their scales, and the sizes of neighbourhood.
View = dict[str, Any]


class Neighbours(FrameTransformer):
    """The weighted mean target of each row's nearest training rows, for a few sizes of neighbourhood.

    Rows are near on the map, in time, or in the model's most important columns. On the map and in time it
    also offers the neighbours' excess over an additive model, which is the part that the place or the moment
    explains, and that model's estimate with the excess added. A training row's neighbours come from other folds.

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
        order = np.random.default_rng(self.random_state).permutation(frame.height)
        # Categories with many levels are left out, since they would absorb the place or the moment.
        terms = fit_terms(frame, screen.columns(*screen.context.kinds.values()), True, _FEW_LEVELS)

        @cache
        def known(fold: int | None, excess: bool) -> tuple[np.ndarray, View]:
            """Some training rows, in random order so that ties fall fairly, and what is learned from them."""
            rows = (order if fold is None else order[np.isin(order, screen.cv[fold][0])])[:_MOST_ROWS]
            if not excess:
                return rows, {"values": y[rows]}
            x = design(frame[rows], terms or {})
            weights, intercept = ridge(x, y[rows], _PENALTY)
            values = np.hstack([y[rows], y[rows] - x @ weights - intercept])
            return rows, {"values": values, "terms": terms, "weights": weights, "intercept": intercept}

        views = list(_views(screen, scalings, len(outcomes) == 1 and bool(terms)))
        formulas: dict[str, str] = {}
        columns: list[pl.Series] = []
        for view in views:
            points, inputs = _points(frame, view), listed(view["columns"])
            what = [f"mean_{name}" for name in outcomes]
            what += [f"excess_{outcomes[0]}", f"estimated_{outcomes[0]}"] * view["excess"]
            view["outputs"] = [
                f"{name}_of_{k}_nearest_{view['name']}" for k in view["sizes"] for name in what
            ]
            about = [f"nearest({name}, {k}, {inputs})" for k in view["sizes"] for name in what]
            formulas |= dict(zip(view["outputs"], about, strict=True))
            found = np.full((frame.height, len(about)), np.nan)
            for fold, (_, test) in enumerate(screen.cv):
                rows, learned = known(fold, view["excess"])
                found[test] = _features(frame[test], view | learned, KDTree(points[rows]))
            rows, learned = known(None, view["excess"])
            view |= {"points": points[rows], **learned}
            columns += as_frame(view["outputs"], found).get_columns()
        offered = pl.DataFrame(columns)
        kept = screen.admit(offered, self.max_features)
        self.views_ = [view for view in views if {*kept} & {*view["outputs"]}]
        self.formulas_ = [formulas[name] for name in kept]
        self._trees: dict[str, KDTree] = {}
        return pl.DataFrame([offered.get_column(name) for name in kept])

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns: dict[str, pl.Series] = {}
        for view in self.views_ if self.names_ else ():
            if view["name"] not in self._trees:
                self._trees[view["name"]] = KDTree(view["points"])
            found = _features(frame, view, self._trees[view["name"]])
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
            hours = _hour_columns(screen, name)[:1]
            # A date and an hour make one axis of time.
            yield plain(f"in_{name}", [name, *hours], [1.0, 1 / 24][: 1 + len(hours)], [2, 8, 32]) | {
                "summed": True
            }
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


def _hour_columns(screen: Screen, date: str) -> list[str]:
    """If a date has no time of day, the columns whose values are those of an hour."""
    days = as_numbers(screen.frame.get_column(date))
    if (days % 1 > 0).any():
        return []
    columns = (screen.frame.get_column(name) for name in screen.columns("number")[:30])
    return [
        c.name for c in columns if c.n_unique() == 24 and set(c.unique()) in ({*range(24)}, {*range(1, 25)})
    ]


def _points(frame: pl.DataFrame, view: View) -> np.ndarray:
    if "scalings" in view:
        return scaled(frame, view["scalings"]) * view["scale"]
    values = np.column_stack([as_numbers(frame.get_column(name)) for name in view["columns"]])
    points = np.nan_to_num(values - view["middles"]) * view["scale"]
    return points.sum(axis=1, keepdims=True) if view.get("summed") else points


def _features(frame: pl.DataFrame, view: View, tree: KDTree) -> np.ndarray:
    """For each size, the means of the view's values over that many neighbours. Nearer ones weigh more."""
    most, batches = min(max(view["sizes"]), tree.n), []
    for batch in frame.iter_slices(_BATCH):
        distances, rows = tree.query(_points(batch, view), k=list(range(1, most + 1)))
        additive = (
            design(batch, view["terms"]) @ view["weights"] + view["intercept"] if view["excess"] else None
        )
        parts = []
        for size in view["sizes"]:
            near = distances[:, :size]
            weights = 1 / (near / (near[:, -1:] + 1e-12) + 0.15)
            means = (
                np.einsum("ij,ijk->ik", weights, view["values"][rows[:, :size]])
                / weights.sum(axis=1)[:, None]
            )
            parts += [means] if additive is None else [means, additive + means[:, 1:]]
        batches.append(np.hstack(parts))
    return np.vstack(batches)
