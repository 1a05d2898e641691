"""How rows relate to each other. A setting owns the splits, the baselines, and how much evidence a choice needs.

Rows are independent or timed here, and series to forecast in ``forecast_setting``. Other code asks the setting what
to do, and never which one it is.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.tree import Expression
from autofs.plugin import Spec
from autofs.plugin.context import Forecast
from autofs.problem.given_splits import crossing_notices, given_splits
from autofs.problem.target_transform import TargetTransform
from autofs.recipe.schema import Recipe
from autofs.scoring.metrics import Metric
from autofs.scoring.splits import FEWEST_SERIES, Split, Splitter
from autofs.table.copies import find_copies
from autofs.table.series import find_series
from autofs.terms import Notice, Part

if TYPE_CHECKING:
    from autofs.problem.dataset import Dataset
    from autofs.problem.naive import NaiveComparison, Scoring

# The verdict's fit trains on at most this many times the rows of a trial.
VERDICT_TIMES = 4
# Where new rows may be of known entities too, one of so many parts of the training rows is kept to test that.
_KNOWN_PARTS = 10
# Fewer held-out times than this do not show how a gain varies from one period to the next.
_FEW_PERIODS = 10
# A search is starved if the gap leaves it under this share of the rows. Its folds then test one period many times.
_STARVED, _SURE_IF_STARVED = 1 / 3, 0.999
# With up to so many different times, each is a backtest's cut-off. With more, the later half is cut into stretches.
_MOST_SNAPSHOTS = 120


@dataclass(frozen=True)
class Sizes:
    """The rows that trials use, and their number of folds. With ``find_groups``, copies and series stay together.

    With ``from_evidence``, the split and the gap are settled from the rows.
    """

    rows: int
    folds: int
    find_groups: bool
    from_evidence: bool = True


@dataclass(frozen=True, eq=False)
class Splits:
    """With ``halves``, the held-out rows are tested in two fits, each without the groups that it tests.

    ``known`` are further rows that the verdict's fit does not train on, though it does on others of their groups.
    """

    data: Dataset
    parts: Mapping[Part, Split]
    halves: Sequence[Split] = ()
    known: np.ndarray | None = None


@dataclass(frozen=True)
class Evidence:
    """What a choice between pipelines needs.

    A pipeline needs evidence to go without the ``default_plugins``, as it does to leave the raw table. If it is tested
    in under ``fewest_blocks``, they stay as they start unless a t-test is ``sure`` of a lead. The ``standing`` steps
    are never gone without. With ``chooses_anew``, the verdict's fit chooses its features again. With
    ``refit_chooses``, the refit chooses its own. Otherwise the ``members`` of an average stay only if they lead.
    """

    default_plugins: frozenset[str] = frozenset()
    standing: frozenset[str] = frozenset()
    fewest_blocks: int = 0
    sure: float = 0.0
    chooses_anew: bool = False
    refit_chooses: bool = False
    members: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Setting:
    """Independent rows, split at random, or between groups."""

    # The folds train on like numbers of rows, so their spread measures the noise of fitting.
    has_like_folds: ClassVar[bool] = True
    # New rows drift if a number is this many times its typical size, or leaves the training rows' range.
    drift_factor: ClassVar[float] = 5.0
    watches_ranges: ClassVar[bool] = True
    # A training row has one set of features, which a pipeline can keep for it.
    remembers_rows: ClassVar[bool] = True

    def splits(self, recipe: Recipe, data: Dataset, sizes: Sizes) -> Splits:
        given = given_splits(data)
        data = replace(data, notices=(*data.notices, *crossing_notices(data, recipe.data, given)))
        data = self._with_found_groups(data) if sizes.find_groups else data
        splitter = data.splitter
        if (
            not (halves := given[-1:] or splitter.holdout(data.rows))
            or min(len(train) for train, _ in halves) < 2
        ):
            columns = " and ".join(repr(name) for name in (data.time, data.group) if name)
            raise UserError(
                f"There are too few different values in {columns} to split the rows by. "
                f"Name a finer column{', or a smaller data.gap' if splitter.gap else ''}."
            )
        known = None
        if data.found_split and splitter.groups is not None:
            ((train, test),) = halves
            rest, known = Splitter(splitter.seed, places=splitter.places).folds(train, _KNOWN_PARTS)[0]
            known, halves = known[np.isin(splitter.groups[known], splitter.groups[rest])], [(rest, test)]
        holdout = _joined(halves)
        sample = splitter.sample(holdout[0], sizes.rows)
        # Unless the recipe gives their number, each fold tests a quarter of the rows.
        folds = splitter.given_within(sample) or self._folds(
            splitter, sample, recipe.search.folds or 4, sizes.folds
        )
        refuse_constant(data, holdout[0])
        unfit = np.setdiff1d(
            np.arange(data.first_validation or data.table.frame.height), data.rows, assume_unique=True
        )
        halves = [sampled(splitter, half, VERDICT_TIMES * sizes.rows) for half in halves]
        parts: dict[Part, Split] = {"holdout": _joined(halves), "all": (data.rows, unfit)}
        parts.update(enumerate(folds))
        return Splits(data, parts, halves if len(halves) > 1 else (), known)

    def refit_split(self, data: Dataset, parts: Mapping[Part, Split], is_raw: bool) -> Split:
        return parts["all"]

    def replayed(self, data: Dataset, count: int) -> list[Split]:
        """For the last ``count`` cut-offs in turn, the rows whose targets were known then, and those that followed."""
        if (times := data.splitter.times) is None:
            raise UserError("A backtest needs a time, and this run has none. Fit it with --time.")
        rows, gap = data.rows, data.splitter.gap
        later = times[rows][times[rows] - gap > times[rows].min()]
        if len(starts := np.unique(later)) > _MOST_SNAPSHOTS:
            starts = np.unique(np.quantile(later, 0.5 + np.arange(count) / count / 2, method="higher"))
        starts = starts[-count:]
        splits = (
            (rows[times[rows] < start - gap], rows[(times[rows] >= start) & (times[rows] < end)])
            for start, end in zip(starts, [*starts[1:], np.inf], strict=False)
        )
        random = np.random.default_rng(data.splitter.seed)
        return [apart for split in splits for apart in data.splitter.apart(split, random)[:1]]

    def has_few_periods(self, data: Dataset, tested: np.ndarray) -> bool:
        """Whether the folds, which test other periods, must tell how much the gain on these rows may vary."""
        return False

    def label_gap(self, splitter: Splitter) -> float:
        """How long a target takes to become known."""
        return splitter.gap

    def tested(self, data: Dataset, rows: np.ndarray) -> pl.DataFrame:
        """These rows as a test sees them."""
        return data.table.frame[rows]

    def evidence(self, data: Dataset, specs: Mapping[str, Spec]) -> Evidence:
        """``specs`` are the search's representations, by label."""
        return Evidence()

    def obstacle(self, spec: Spec) -> str | None:
        """Why a plugin cannot run in this setting, if it cannot."""
        if spec.needs_time:
            return "it needs a time column, from --time or data.time"
        return "it needs a horizon, from --horizon or data.horizon" if spec.needs_horizon else None

    def placing_columns(self, spec: Spec) -> Collection[str]:
        """What a plugin is given to place a row by, even if the recipe drops it."""
        return ()

    def seen_in(self, data: Dataset, training: np.ndarray) -> Setting:
        """With what the ``training`` rows show of it."""
        return self

    def forecast(self, rows: int) -> Forecast | None:
        """What plugins are told in a fit on so many rows."""
        return None

    def suited_metric(self, data: Dataset, training: np.ndarray) -> tuple[str, Notice] | None:
        """The metric of a recipe that names none, and why, if the ``training`` rows need another than the task's."""
        return None

    def error_scales(self, data: Dataset, metric: Metric, tested: np.ndarray) -> np.ndarray | None:
        """What a metric divides each row's error by, as the rows before the ``tested`` ones show it."""
        if metric.by_series:
            raise UserError(
                f"{metric.title} belongs to a forecast. Give one with --horizon, or use mae or rmse."
            )
        return None

    def stretches(self, train: pl.DataFrame) -> pl.Series | None:
        """The times by whose stretches wide blocks are screened, if the trees' own gains would mislead."""
        return None

    def transform_of(self, formulas: Mapping[str, Expression]) -> TargetTransform | None:
        """The target's transform under a block of formulas, if they bear on it."""
        return transform if (transform := TargetTransform.marked_in(formulas)).names else None

    def misleading_columns(self) -> Collection[str]:
        """The raw columns that the model goes without, once a block bears on the target's transform."""
        return ()

    def naive(
        self,
        data: Dataset,
        metric: Metric,
        split: Split,
        prediction: np.ndarray,
        score: Scoring,
    ) -> NaiveComparison | None:
        """The held-out predictions beside a rule that needs no model, if the setting has one."""
        return None

    def unwatched_columns(self) -> Collection[str]:
        """Those that are meant to tell much of the target."""
        return ()

    def leak_notices(self, found: Sequence[Notice]) -> list[Notice]:
        return list(found)

    def _folds(self, splitter: Splitter, rows: np.ndarray, cuts: int, count: int) -> list[Split]:
        repeats = (
            splitter.nearest_folds(rows, cuts, salt=repeat) for repeat in range(math.ceil(count / cuts))
        )
        return [fold for folds in repeats for fold in folds][:count]

    def _with_found_groups(self, data: Dataset) -> Dataset:
        """Have splits keep a row with its copies."""
        splitter = data.splitter
        if (
            splitter.groups is None
            and data.y is not None
            and not splitter.given
            and data.first_validation is None
        ):
            columns: list[Any] = [data.table.frame.get_column(name) for name in data.features]
            if found := find_copies(columns, data.y):
                return replace(
                    data, splitter=replace(splitter, groups=found[0]), notices=(*data.notices, found[1])
                )
        return data


@dataclass(frozen=True, eq=False)
class TimedSetting(Setting):
    """Every split trains on the past and tests on the future."""

    has_like_folds = False

    def obstacle(self, spec: Spec) -> str | None:
        return super().obstacle(replace(spec, needs_time=False))

    def evidence(self, data: Dataset, specs: Mapping[str, Spec]) -> Evidence:
        """A long gap may leave the search so little of a database's rows that it cannot tell which paths will last."""
        splits = data.splitter.holdout(data.rows) if data.joins and data.splitter.gap else []
        if (
            data.splitter.given
            or len(data.validation)
            or not splits
            or len(splits[0][0]) > _STARVED * len(data.rows)
        ):
            return Evidence()
        first = [label for label, spec in specs.items() if spec.needs_related][:1]
        return Evidence(
            frozenset(first), fewest_blocks=len(data.rows), sure=_SURE_IF_STARVED, refit_chooses=True
        )

    def has_few_periods(self, data: Dataset, tested: np.ndarray) -> bool:
        assert data.splitter.times is not None
        return len(np.unique(data.splitter.times[tested])) < min(_FEW_PERIODS, len(tested) / 5)

    def _folds(self, splitter: Splitter, rows: np.ndarray, cuts: int, count: int) -> list[Split]:
        """The latest folds are the most like the future."""
        return splitter.nearest_folds(rows, cuts)[::-1][:count]

    def _with_found_groups(self, data: Dataset) -> Dataset:
        """Have samples keep a panel's series whole."""
        assert data.splitter.times is not None
        series = find_series(data.table.frame, data.splitter.times, FEWEST_SERIES)
        return replace(data, splitter=replace(data.splitter, series=series))


@dataclass(frozen=True, eq=False)
class OrderedSetting(TimedSetting):
    """The rows showed that they follow in time. Nobody said that earlier ones will be at hand, so none is read."""

    def obstacle(self, spec: Spec) -> str | None:
        return Setting.obstacle(self, spec)


@dataclass(frozen=True, eq=False)
class AskedSetting(TimedSetting):
    """The rows were made from a question, so all that is known of them is in the related tables."""

    def obstacle(self, spec: Spec) -> str | None:
        return "a question's past is in its related tables" if spec.needs_time else super().obstacle(spec)


def refuse_constant(data: Dataset, rows: np.ndarray) -> None:
    if data.target and data.y is not None and np.ptp(data.y[rows]) == 0:
        raise UserError(f"The target {data.target.name!r} is constant in the training rows. Give more rows.")


def sampled(splitter: Splitter, split: Split, size: int) -> Split:
    """A split with fewer training rows. A series that loses all of its past is not tested either."""
    (train, test), sample = split, splitter.sample(split[0], size)
    if (series := splitter.series) is None:
        return sample, test
    kept = test[~np.isin(series[test], np.setdiff1d(series[train], series[sample]))]
    return sample, kept if len(kept) else test


def _joined(splits: Sequence[Split]) -> Split:
    train, test = (np.unique(np.concatenate(side)) for side in zip(*splits, strict=True))
    return train, test
