"""Everything that a worker needs to run any trial: the data, its splits, and the metric."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from autofs.language.tree import Expression
from autofs.own_code import OwnCode
from autofs.plugin import Context, Spec
from autofs.problem.dataset import Dataset
from autofs.registry import OWN_FEATURES, Plugin
from autofs.scoring.metrics import Metric
from autofs.scoring.splits import Split
from autofs.sources.sources import Sources
from autofs.terms import FEATURE_KINDS, Kind, Notice, Part, Role

# The folds that plugins cross-fit by. More make the training values more like those of new rows, which is worth
# about a point of gain. So trials get the fewest, and final fits as many as the budget allows.
FEWEST_INNER_FOLDS, INNER_FOLDS, MOST_INNER_FOLDS = 3, 5, 10
# Only plugins up to this cost, on tables up to this long, get the most.
_CHEAP, _MOST_FINELY_FOLDED = 3.5, 50_000


@dataclass(frozen=True, eq=False)
class Problem:
    """With ``holdout_halves``, the held-out rows are tested in two fits, each without the groups that it tests.

    ``is_local`` says that the driver can read the files that a worker writes. Trials use ``searched_rows``. No
    generator is given the ``withheld`` columns, since what it made of them would escape their monotone constraints.
    The verdict's model is tested on ``known_rows`` too, whose groups it has seen. The metric divides each row's
    error by its ``error_scales``, and the pipeline gives the ``quantiles``. ``baseline`` is the user's own rule.
    """

    data: Dataset
    splits: Mapping[Part, Split]
    context: Context
    seed: int
    metric: Metric
    own: OwnCode
    holdout_halves: Sequence[Split] = ()
    is_local: bool = True
    searched_rows: int = 0
    withheld: Collection[str] = ()
    known_rows: np.ndarray | None = None
    error_scales: np.ndarray | None = None
    quantiles: Sequence[float] = ()
    baseline: Expression | None = None

    def plugin(self, name: str) -> Plugin:
        return self.own.registry.find(name)

    @property
    def fold_rows(self) -> np.ndarray:
        """The rows that any trial trains on or tests."""
        sides = [side for part, split in self.splits.items() if isinstance(part, int) for side in split]
        return np.unique(np.concatenate(sides))

    @property
    def refits_sample(self) -> bool:
        """A large panel's last model trains on only some of its rows."""
        return len(self.splits["all"][0]) < len(self.data.rows)

    def refit_split(self, is_raw: bool) -> Split:
        return self.data.setting.refit_split(self.data, self.splits, is_raw)

    def sources_for(self, sources: Sources, part: Part, split: Split) -> tuple[Sources, Sources]:
        """What each side of a split may read: no target that it is tested on, or that the verdict is scored on."""
        sources = sources.knowing(split[0])
        if part == "all":
            return (sources := sources.without(self.data.validation)), sources
        (train, test), held_out = split, self.splits["holdout"][1]
        on_train = sources.hiding(np.union1d(test, held_out), train)
        return on_train, sources if part == "holdout" else sources.hiding(np.setdiff1d(held_out, test), test)

    @property
    def folds(self) -> int:
        return sum(isinstance(part, int) for part in self.splits)

    def inner_folds(self, representation: Spec, most: int) -> int:
        fine = representation.cost <= _CHEAP and len(self.data.rows) <= _MOST_FINELY_FOLDED
        return min(most, MOST_INNER_FOLDS if fine else INNER_FOLDS)

    def holdout_warnings(self, with_folds: bool = True) -> list[Notice]:
        """Warnings about a holdout too small to trust."""
        data, (_, rows), found = self.data, self.splits["holdout"], []
        if data.splitter.groups is not None and np.ptp(data.splitter.groups[rows]) == 0:
            found.append(
                "The holdout is a single group, so the verdict says nothing of how other groups differ."
            )
        if data.y is not None and np.ptp(data.y[rows]) == 0:
            found.append("The target is the same in every held-out row, so the verdict says little.")
        train, test = self.splits[0]
        times, gap = data.splitter.times, data.setting.label_gap(data.splitter)
        if (
            with_folds
            and not data.splitter.given
            and times is not None
            and times[train].max() + gap >= times[test].min()
        ):
            found.append(
                "The rows before the holdout span too little time for folds that keep to time and data.gap, so the "
                "leaderboard may flatter. The verdict keeps to both."
            )
        return [Notice("holdout", None, message) for message in found]

    def columns_for(self, spec: Spec) -> dict[str, Kind]:
        """The raw columns that a representation is given."""
        data = self.data
        if spec.name == OWN_FEATURES:
            return dict(data.table.schema.kinds)
        looks_back = spec.reads_sources and data.sources.past_name
        # A dropped time or group column still places a row, for the plugins that look back in time.
        placing = (
            {self.context.time, self.context.group, *data.placing} if spec.needs_time or looks_back else set()
        )
        if spec.needs_related or (spec.reads_sources and data.sources.database):
            placing |= {self.context.time, *data.sources.keys()}
        placing.update(data.setting.placing_columns(spec))
        hidden = {*data.dropped, *data.placing, *self.withheld}
        if spec.kinds == ("datetime",) and data.time not in (*data.dropped, *self.withheld):
            # The parts of the time recur, as the time itself does not.
            hidden.discard(str(data.time))
        return {
            name: kind
            for name, kind in data.table.schema.kinds.items()
            if name in placing or (kind in spec.kinds and name not in hidden)
        }

    def obstacle(self, spec: Spec, role: Role) -> str | None:
        """Why a plugin cannot take part, if it cannot."""
        task = self.data.task
        if task == "clustering" and spec.needs_target:
            return "it needs a target"
        if task not in spec.tasks:
            return f"it does not serve the task {task}"
        if reason := self.data.setting.obstacle(spec):
            return reason
        if spec.needs_related and not self.data.sources.database:
            return "it needs a table under data.related"
        if role == "representation" and spec.is_linear and not self.context.is_linear:
            return "it serves linear models alone"
        if role == "representation" and spec.stage == "combine" and spec.needs_target and self.refits_sample:
            return "it learns from the target, and a panel this large is refitted on a sample"
        # Related tables and history give the later steps numbers.
        is_extracting = bool(self.data.sources.kinds)
        if is_extracting and spec.stage == "combine" and "number" in spec.kinds:
            return None
        if role == "representation" and not self.columns_for(spec):
            return f"the table has no column of the kinds that it takes ({', '.join(spec.kinds)})"
        if role == "selector" and not set(spec.kinds) & {*self.data.features.values()} & {*FEATURE_KINDS}:
            return f"the table has no column of the kinds that it takes ({', '.join(spec.kinds)})"
        return None
