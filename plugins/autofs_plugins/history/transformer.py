"""The history representation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from autofs.plugin import Context, FrameTransformer, Screen, UserError
from autofs_plugins._past.admission import admit, side_by_side
from autofs_plugins._past.clock import TimeSpacing, as_numbers, unnamed
from autofs_plugins._past.events import Events, Keys, commonest
from autofs_plugins._past.features import PastFeature, Source
from autofs_plugins.history.candidates import Series, candidates, find_entities
from autofs_plugins.history.merging import fingerprints, unrepeated
from autofs_plugins.history.seasons import find_periods

_MOST_CLASSES = 4


@dataclass(eq=False, repr=False)
class History(FrameTransformer):
    """Lags, rolling statistics, seasonal lags and time since the last row, for the table and for entities.

    A row reads only rows with a strictly earlier time, and a target only if it is more than the run's gap
    older. ``transform(X, y)`` adds the new rows to the history for that call, and stores nothing.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    entity : str or list of str, optional
        The column, or the columns together, that name whose history a row continues. By default several are
        tried. In a run with a group, earlier targets are read only if this is given.
    cv, random_state, n_jobs, context
        Filled by the core.

    Examples
    --------
    >>> import numpy as np
    >>> days, walk = np.arange(600), np.random.default_rng(0).normal(size=600).cumsum()
    >>> context, cv = Context("regression", {"day": "number"}, time="day"), [(days[:400], days[400:])]
    >>> history = History(1, cv=cv, context=context).fit(pl.DataFrame({"day": days / 1}), walk)
    >>> history.transform(pl.DataFrame({"day": [600.0, 601.0]}), [7.0, np.nan]).row(1, named=True)
    {'target_lag_1': 7.0}
    """

    max_features: int = 14
    entity: str | Sequence[str] | None = None
    cv: Any = None
    random_state: int = 0
    n_jobs: int = 1
    context: Context | None = None

    def learn(self, screen: Screen) -> pl.DataFrame:
        frame, y, context = screen.frame, screen.y, screen.context
        if y is None or context.time is None:
            raise UserError("History needs a target and a time. Name them in data.target and data.time.")
        self.time_ = context.time
        self.clock_, self.classes_ = TimeSpacing.of(frame.get_column(self.time_)), list(context.classes)
        self.horizon_, self.target_ = context.gap, context.target or "target"
        while self.target_ in frame.columns:
            self.target_ += "_"
        # Rows without a target happened all the same, as they will among new rows.
        inputs = frame if context.unlabelled is None else pl.concat([frame, context.unlabelled])
        known = inputs.hstack([self._targets(np.append(y, [np.nan] * (inputs.height - frame.height)))])
        events = self._events(known)

        def choose() -> list[dict[str, Any]]:
            tried = self._candidates(screen, events)
            columns = events.columns(tried, frame[screen.rows].to_dict(), events.times[screen.rows])
            return [asdict(tried[i]) for i in admit(screen, columns, self.max_features)]

        self.features_ = [PastFeature.from_state(state) for state in screen.once("features", choose)]
        read = {self.time_, self.target_, *(name for feature in self.features_ for name in feature.columns)}
        self.known_ = pl.DataFrame([column for column in known.get_columns() if column.name in read])
        self.prints_ = fingerprints(inputs)
        return side_by_side(events.columns(self.features_, frame.to_dict(), events.times[: frame.height]))

    @property
    def formulas_(self) -> list[str]:
        return [feature.formula for feature in self.features_]

    def transform(self, X: pl.DataFrame, y: Any = None) -> pl.DataFrame:
        """``y`` holds the new rows' targets where they are known, and NaN elsewhere."""
        check_is_fitted(self, "features_")
        targets = self._targets(np.full(X.height, np.nan) if y is None else y)
        stored, rows = self.known_, {**X.to_dict(), self.target_: targets}
        old, new = unrepeated(
            pl.DataFrame({"print": self.prints_, "target": stored.get_column(self.target_)}),
            pl.DataFrame({"print": fingerprints(X), "target": targets}),
        )
        added = pl.DataFrame([rows[name] for name in stored.columns])[new]
        events, times = self._events(pl.concat([stored[old], added])), as_numbers(rows[self.time_])
        # In a search, the rows that the gap takes out would set it off.
        if self.context is None and self.features_:
            self._warn_if_stale(events, times)
        return side_by_side(events.columns(self.features_, rows, times))

    def get_state(self) -> dict[str, Any]:
        events = self._events(self.known_)
        last = float(np.nanmax(events.times))
        kept = np.union1d(events.needed(self.features_, last), np.flatnonzero(events.times == last))
        return {
            **{name: getattr(self, f"{name}_") for name in ("time", "target", "classes", "horizon", "names")},
            "clock": asdict(self.clock_),
            "features": [asdict(feature) for feature in self.features_],
            "known": self.known_[kept],
            "prints": self.prints_[kept],
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.time_, self.target_, self.classes_ = state["time"], state["target"], state["classes"]
        self.horizon_, self.names_, self.clock_ = (
            state["horizon"],
            state["names"],
            TimeSpacing(**state["clock"]),
        )
        self.features_ = [PastFeature.from_state(feature) for feature in state["features"]]
        self.known_, self.prints_ = state["known"], state["prints"]

    def _saved_choices(self, target: str | None) -> dict[str, Any]:
        """Its answers to ``Screen.once``, which a run's folder of format 1 does not keep."""
        return {"features": [asdict(feature) for feature in self.features_]}

    def _candidates(self, screen: Screen, events: Events) -> list[PastFeature]:
        context, target = screen.context, unnamed(events.frame.get_column(self.target_))
        levels: Sequence[str | None] = self.classes_[1:] or [None]
        if len(levels) > 1:
            levels = commonest(target, _MOST_CLASSES)
        outcomes = [Series(self.clock_, (), Source(self.target_, level), self.horizon_) for level in levels]
        periods = find_periods(
            self.clock_, events.times, as_numbers(target == levels[0] if self.classes_ else target)
        )
        if self.entity is not None:
            return list(candidates(screen, self.clock_, outcomes, periods, [self._entity(screen.frame)], []))
        entities, others = find_entities(screen, events, outcomes[0])
        if context.group is not None:
            # Any window may hold the row's own group, whose targets the split is there to hide.
            outcomes = []
            context.warn(
                f"Earlier targets are not read, since they would tell of a row's own {context.group!r}. If they "
                f"will be known when you predict, set representations.history.entity to {context.group}."
            )
        return list(candidates(screen, self.clock_, outcomes, periods, entities, others))

    def _events(self, known: pl.DataFrame) -> Events:
        return Events(known, as_numbers(known.get_column(self.time_)))

    def _targets(self, y: np.ndarray) -> pl.Series:
        column = pl.Series(np.asarray(y, dtype=float), nan_to_null=True)
        if self.classes_:
            column = pl.Series(self.classes_).gather(column.cast(pl.UInt32))
        return column.alias(self.target_)

    def _warn_if_stale(self, events: Events, times: np.ndarray) -> None:
        advice = "Put the rows that came before them in the same table"
        if any(feature.source.column == self.target_ for feature in self.features_):
            known = events.times[unnamed(events.frame.get_column(self.target_)).is_not_null().to_numpy()]
            advice += f", with their {self.target_!r}."
            self.clock_.warn_if_stale(known, times - self.horizon_, "no known target", advice)
        else:
            self.clock_.warn_if_stale(events.times, times, "no earlier row", advice + ".")

    def _entity(self, frame: pl.DataFrame) -> Keys:
        keys = tuple(map(str, self.entity)) if isinstance(self.entity, list | tuple) else (str(self.entity),)
        for name in keys:
            if name not in frame.columns:
                raise UserError(
                    f"The entity {name!r} is not among the columns in use. Check its spelling, do not drop it, "
                    "and if it is read as an identifier make it a category in data.kinds."
                )
        return keys
