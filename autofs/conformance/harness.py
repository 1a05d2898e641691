"""One plugin set up on a made-up table, and what a check can find."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.conformance.tables import KEY, TARGET, TIME, TestTable
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.plans import Step
from autofs.own_code import NO_CODE, OwnCode
from autofs.plugin import Choice
from autofs.problem.reading import make_dataset
from autofs.problem.related_labels import with_labels
from autofs.problem.rules import simple_rules
from autofs.problem.setup import plain_problem
from autofs.recipe.options import Option
from autofs.recipe.schema import Data, Recipe, RelatedTable
from autofs.storage import archive
from autofs.terms import Task

# Regression comes first: only a number can be nudged by too little to change what a plugin chooses.
_ORDER: tuple[Task, ...] = ("regression", "binary", "multiclass", "clustering")


class ContractError(Exception):
    """The plugin breaks the contract. The message says how, and what to do."""


class Unchecked(Exception):
    """A check could not be made. The message says why."""


@dataclass(frozen=True)
class Harness:
    option: Option
    scratch: Path
    own: OwnCode = NO_CODE

    @property
    def tasks(self) -> list[Task]:
        spec = self.option.spec
        served = [task for task in _ORDER if task in spec.tasks]
        return [task for task in served if not (task == "clustering" and spec.needs_target)]

    def step(self, params: Mapping[str, Any] | None = None) -> Step:
        return Step(self.option.label, self.option.spec.name, {**self.option.first, **(params or {})})

    def corners(self) -> Iterator[dict[str, Any]]:
        """Settings that between them hold both ends of every range, and every choice."""
        ends = {
            name: list(space.values[1:]) if isinstance(space, Choice) else [space.low, space.high]
            for name, space in self.option.space.items()
        }
        for turn in range(max(map(len, ends.values()), default=0)):
            yield {name: values[turn] for name, values in ends.items() if turn < len(values)}

    def fold(self, table: TestTable, task: Task) -> FoldContext:
        """Four fifths of the rows stand for a whole run's, and the rest for new rows."""
        related = {}
        for name, frame in table.related.items():
            frame.write_parquet(path := self.scratch / f"{name}.parquet")
            time = TIME if TIME in frame.columns else None
            related[name] = RelatedTable(path=path, keys={KEY: KEY}, time=time)
        source = Data(
            target=None if task == "clustering" else TARGET,
            task=task,
            time=TIME if table.timed else None,
            kinds=table.kinds,
            related=related,
            horizon=table.horizon,
            series=[KEY] if table.horizon else [],
        )
        data = make_dataset(source, table.with_target(task))
        (split,) = data.splitter.holdout(data.rows)
        spec, holdout = self.option.spec, (data.splitter.holdout(split[0]) or [split])[0]
        recipe = Recipe(data=source, evaluator={"linear" if spec.is_linear else "lightgbm": {}})
        data = replace(data, setting=data.setting.seen_in(data, split[0]))
        problem = plain_problem(recipe, data, {"all": split, "holdout": holdout}, self.scratch)
        context = replace(problem.context, rules=simple_rules(data, source))
        fold = FoldContext(replace(problem, own=self.own, context=context), "all", 1)
        if not (fold.problem.columns_for(spec) or spec.needs_related):
            raise Unchecked(f"The test tables have no column of the kinds {', '.join(spec.kinds)}.")
        return fold


def with_targets(fold: FoldContext, y: np.ndarray) -> FoldContext:
    """The same rows and folds, with another target."""
    data, sources = fold.problem.data, fold.problem.data.sources
    if sources.past and data.target:
        sources = replace(sources, past=replace(sources.past, targets=data.target.as_feature(y)))
    data = replace(data, y=y, sources=sources)
    data = with_labels(data, data.target.decode(y), None) if data.target else data
    return FoldContext(replace(fold.problem, data=data), fold.part, fold.threads)


def through_a_file(state: Mapping[str, Any]) -> Any:
    return archive.unpack(archive.pack(state), "The saved plugin")[1]


def difference(first: pl.DataFrame, second: pl.DataFrame) -> str | None:
    """Where two results first differ by more than single precision would explain, in words."""
    if first.shape != second.shape or first.columns != second.columns:
        return f"the columns {first.columns[:8]} in {first.height} rows, then {second.columns[:8]} in {second.height}"
    for one, other in zip(first, second, strict=True):
        if len(rows := np.flatnonzero(~same(one, other))):
            return f"{one.name!r} is {one[int(rows[0])]!r}, then {other[int(rows[0])]!r}"
    return None


def same(one: pl.Series, other: pl.Series, tolerance: float = 1e-4) -> np.ndarray:
    if pl.String in (one.dtype, other.dtype):
        return one.cast(pl.String).eq_missing(other.cast(pl.String)).to_numpy()
    return np.isclose(one.to_numpy(), other.to_numpy(), rtol=tolerance, atol=tolerance / 10, equal_nan=True)
