"""The setting of a forecast: rolling origins, the naive forecast as a baseline, and the policy for short series."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.series import series_in
from autofs.language.tree import Expression
from autofs.plugin import Spec
from autofs.plugin.context import Forecast
from autofs.problem.naive import NaiveComparison, Scoring, compare_with_naive
from autofs.problem.series_scales import series_scales
from autofs.problem.settings import VERDICT_TIMES, Evidence, Setting, Sizes, Splits, refuse_constant, sampled
from autofs.problem.target_transform import TargetTransform
from autofs.recipe.schema import Recipe
from autofs.scoring.metrics import Metric
from autofs.scoring.rolling import FEWEST_BLOCKS, RollingSplitter
from autofs.scoring.splits import Split, Splitter
from autofs.sources.series.panel import ORIGIN, Panel
from autofs.table.calendar.spacing import period_of_changes
from autofs.table.calendar.units import SECOND
from autofs.terms import Notice, Part

if TYPE_CHECKING:
    from autofs.problem.dataset import Dataset

# The policy for short series, which have little to tell by.
# Under FEWEST_BLOCKS origins or series, standard errors are rough, and a wrong choice can double the error. So the
# plugins for forecasts stay as they start, unless a t-test is this sure of another pipeline.
_SURE = 0.99
# The folds train on a horizon less than the verdict's fit, which may be its only second season. So with up to this
# many rows, where it costs little, that fit chooses its features anew.
_CHOOSES_ANEW_ROWS = 2000
# A fit on fewer rows is told that it is short, so that a model can be careful.
_SHORT_FIT_ROWS = 500

# With series this many times as large as others, RMSE would hear only those. MASE asks for the median, which for a
# target with many zeros would be 0.
_UNLIKE_SIZES, _MANY_ZEROS = 2.5, 0.25

# The final fits train on at most these many times the rows of a trial, taken as no fewer than _FEWEST_ROWS.
_VERDICT_TIMES, _REFIT_TIMES, _FEWEST_ROWS = 2, 8, 3000
_FEWEST_RAW_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class ForecastSetting(Setting):
    """Each row is forecast from an origin, and tested as it will be used. ``periods`` are its seasons, in steps."""

    panel: Panel
    splitter: RollingSplitter
    periods: tuple[int, ...] = ()

    has_like_folds = False
    # The rows to forecast come from one season.
    drift_factor = 50.0
    watches_ranges = False
    # A row has features for each origin.
    remembers_rows = False

    def splits(self, recipe: Recipe, data: Dataset, sizes: Sizes) -> Splits:
        splitter, rows = self.splitter, max(sizes.rows, _FEWEST_ROWS)
        holdouts = splitter.holdout(data.rows)
        sample = splitter.sample(holdouts[0][0], sizes.rows) if holdouts else data.rows[:0]
        if not len(sample) or not (folds := splitter.rolling_folds(sample, sizes.folds)):
            raise UserError(
                "Too few times have a target to test a forecast. Give more history, or a shorter --horizon."
            )
        refuse_constant(data, holdouts[0][0])
        train, test = sampled(splitter, holdouts[0], _VERDICT_TIMES * rows)
        refit = splitter.thinned(data.rows, _REFIT_TIMES * rows)
        rest = np.setdiff1d(np.arange(data.table.frame.height), refit, assume_unique=True)
        parts: dict[Part, Split] = {
            "holdout": (train, splitter.thinned(test, VERDICT_TIMES * sizes.rows)),
            "all": (refit, rest if len(refit) == len(data.rows) else rest[:0]),
        }
        parts.update(enumerate(folds))
        return Splits(replace(data, setting=self.seen_in(data, holdouts[0][0])), parts)

    def refit_split(self, data: Dataset, parts: Mapping[Part, Split], is_raw: bool) -> Split:
        """The raw table is seldom saved, so a large one gets about as few rows as in the verdict."""
        (rows, rest), most = parts["all"], max(len(parts["holdout"][0]), _FEWEST_RAW_ROWS)
        return (self.splitter.thinned(rows, most), rest[:0]) if is_raw and len(rows) > most else (rows, rest)

    def replayed(self, data: Dataset, count: int) -> list[Split]:
        """One horizon each, with at least half of the time to train on."""
        return self.splitter.last_horizons(data.rows, count)[::-1]

    def label_gap(self, splitter: Splitter) -> float:
        """The origins take its place."""
        return 0.0

    def tested(self, data: Dataset, rows: np.ndarray) -> pl.DataFrame:
        if not len(rows):
            return data.table.frame[rows]
        return data.table.frame[rows].with_columns(
            self.panel.steps.times(self.splitter.origins(rows)).alias(ORIGIN)
        )

    def evidence(self, data: Dataset, specs: Mapping[str, Spec]) -> Evidence:
        own = frozenset(label for label, spec in specs.items() if spec.needs_horizon)
        chooses_anew = len(data.rows) <= _CHOOSES_ANEW_ROWS
        members = frozenset(label for label in own if specs[label].stage == "member")
        blocks = FEWEST_BLOCKS if own else 0
        return Evidence(own, fewest_blocks=blocks, sure=_SURE, chooses_anew=chooses_anew, members=members)

    def obstacle(self, spec: Spec) -> str | None:
        return "it may read targets after a forecast's origin" if spec.needs_time else None

    def placing_columns(self, spec: Spec) -> Collection[str]:
        return (
            (self.panel.time, *self.panel.series, ORIGIN)
            if spec.needs_horizon or spec.needs_related or spec.reads_sources
            else ()
        )

    def seen_in(self, data: Dataset, training: np.ndarray) -> Setting:
        """A season that the calendar does not give is found in the training rows."""
        assert self.splitter.times is not None and data.y is not None
        steps, at = self.panel.steps, self.splitter.times[training]
        periods = (
            steps.seasons()
            if steps.dated
            else period_of_changes((at - at.min()).astype(int), data.y[training])
        )
        return replace(self, periods=tuple(period for period in periods if 2 <= period < np.ptp(at)))

    def forecast(self, rows: int) -> Forecast:
        panel = self.panel
        return Forecast(
            panel.series,
            panel.horizon,
            self.periods,
            panel.steps.length / SECOND if panel.steps.dated else None,
            {name: panel.kinds[name] for name in panel.observed},
            panel.static,
            panel.holidays is not None,
            rows < _SHORT_FIT_ROWS,
        )

    def suited_metric(self, data: Dataset, training: np.ndarray) -> tuple[str, Notice] | None:
        assert self.splitter.series is not None and data.y is not None
        _, series = np.unique(self.splitter.series[training], return_inverse=True)
        sizes = np.bincount(series, np.abs(y := data.y[training])) / np.bincount(series)
        small, large = np.quantile(sizes[sizes > 0], [0.05, 0.95]) if sizes.any() else (1, 1)
        if large < _UNLIKE_SIZES * small:
            return None
        name = "rmsse" if (y == 0).mean() > _MANY_ZEROS else "mase"
        message = (
            f"The large series are {large / small:,.1f} times the small ones, so the metric is {name.upper()}, which "
            "gives each the same say. For errors in the target's units, pass --metric rmse or --metric mae."
        )
        return name, Notice("metric", None, message)

    def error_scales(self, data: Dataset, metric: Metric, tested: np.ndarray) -> np.ndarray | None:
        series, steps = self.splitter.series, self.splitter.times
        assert series is not None and steps is not None and data.y is not None
        if not metric.by_series:
            return None
        earlier = np.flatnonzero((steps < steps[tested].min()) & ~np.isnan(data.y))
        return series_scales(series, steps, data.y, earlier, self.periods, metric.by_series)

    def stretches(self, train: pl.DataFrame) -> pl.Series:
        return train.get_column(self.panel.time)

    def transform_of(self, formulas: Mapping[str, Expression]) -> TargetTransform | None:
        transform = TargetTransform.marked_in(formulas)
        return transform if transform.names or any(series_in(formulas.values())) else None

    def misleading_columns(self) -> Collection[str]:
        """Every time to forecast lies beyond those that the model saw."""
        return (self.panel.time,)

    def naive(
        self,
        data: Dataset,
        metric: Metric,
        split: Split,
        prediction: np.ndarray,
        score: Scoring,
    ) -> NaiveComparison:
        tested = self.tested(data, split[1])
        return compare_with_naive(data, self.panel, self.periods, metric, split, tested, prediction, score)

    def unwatched_columns(self) -> Collection[str]:
        """A column that only names a series."""
        return self.panel.static

    def leak_notices(self, found: Sequence[Notice]) -> list[Notice]:
        advice = " In a forecast, list it under data.observed to keep its past values."
        leaks = (one for one in found if one.kind == "leak")
        return [replace(one, message=one.message + advice) for one in leaks]
