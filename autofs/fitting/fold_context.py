"""The rows of one split, and the fitting of one plugin on them."""

from __future__ import annotations

import copy
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.jobs import Activity, Cost
from autofs.fitting.plans import Step
from autofs.language.evaluation import RelatedValues
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.inputs import Encoder
from autofs.plugin import Context, Spec
from autofs.plugin.building import build
from autofs.problem.formula_guards import check_proposal
from autofs.problem.problem import INNER_FOLDS, MOST_INNER_FOLDS, Problem
from autofs.problem.target_transform import TargetTransform
from autofs.scoring.splits import Split
from autofs.screening.fit_state import FitState
from autofs.sources.sources import Sources
from autofs.terms import Kind, Notice, Part


class StepError(Exception):
    def __init__(self, label: str, error: BaseException) -> None:
        known = isinstance(error, UserError)
        super().__init__(str(error) if known else f"{type(error).__name__}: {error}")
        self.label = label


@dataclass
class JobLog:
    """A job's deadlines, and the warnings and timings that it collects."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    report: Callable[[Activity], None] = lambda _: None
    notices: list[Notice] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)
    costs: dict[str, Cost] = field(default_factory=dict)
    busy: float = 0.0


class FoldContext:
    """One split of a problem. Plugins are only ever fitted on ``train``."""

    def __init__(
        self,
        problem: Problem,
        part: Part,
        threads: int,
        inner_folds: int = MOST_INNER_FOLDS,
        split: Split | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.problem, self.part, self.threads, self._inner_folds = problem, part, threads, inner_folds
        self.train_rows, self.test_rows = split or problem.splits[part]
        frame = problem.data.table.frame
        self.train = frame if len(self.train_rows) == frame.height else frame[self.train_rows]
        data = problem.data
        self.test = frame[self.test_rows] if part == "all" else data.setting.tested(data, self.test_rows)
        self.train_weights, self.objective = self.weights(self.train_rows), problem.metric.objective
        if (scales := problem.error_scales) is not None:
            weights = scales[self.train_rows] ** -float(problem.metric.by_series)
            weights *= 1 if self.train_weights is None else self.train_weights
            self.train_weights = weights / weights.mean()
        # The keys of the steps that extracted columns for this stage, and those columns' kinds.
        self.inputs: tuple[str, ...] = ()
        self.extracted: Mapping[str, Kind] = {}
        # What the new columns that a step is given were made of.
        self.made: Mapping[str, str] = {}
        self._extended: FoldContext | None = None
        both = (self.train_rows, self.test_rows)
        self.sources = sources or (data.sources if part == "all" else data.sources.cached(frame, both))
        sides = cache(lambda shared=self.sources: problem.sources_for(shared, part, both))
        # What formulas read of other rows, for the training rows and for the tested ones.
        self.related: RelatedValues = lambda rows, nodes, cv=(): sides()[0].values(rows, nodes, cv)
        self.test_related: RelatedValues = lambda rows, nodes, cv=(): sides()[1].values(rows, nodes)
        # That of the step that is running.
        self.state = FitState(self.train, problem.data.learned_from)

    def scaled(self, scale: TargetTransform | None, train: pl.DataFrame) -> FoldContext:
        """The same rows, with the target and the weights that plugins see in this scale."""
        fold = copy.copy(self)
        if scale and scale.changes_target and self.y is not None:
            fold.y, fold.objective = scale.scaled(self.y, train), self.objective.in_scale()
            weights = self.objective.weights(self.y, self.train_weights)
            # An error in logarithms does not grow with the level.
            fold.train_weights = (
                weights
                if self.objective.in_logs
                else scale.weights(weights, self.y, train, not self.objective.quantile)
            )
        return fold

    def extended(self, inputs: tuple[str, ...], new: Columns) -> FoldContext:
        """The same rows with extracted columns beside the raw ones. The latest is kept, with its screening model."""
        if self._extended is None or (self._extended.inputs, self._extended.extracted) != (inputs, new.kinds):
            self._extended = None
            fold = self.scaled(new.scale if new.scale and new.scale.names else None, new.train)
            fold.inputs, fold.extracted, fold.made, fold.state = inputs, new.kinds, new.formulas, FitState()
            fold.train, fold.test = self.train.hstack(new.train), self.test.hstack(new.test)
            self._extended = fold
        return self._extended

    def columns_for(self, spec: Spec) -> dict[str, Kind]:
        """The columns that a representation is given."""
        if spec.learns_nothing:
            return self.problem.columns_for(spec)
        return self.problem.columns_for(spec) | {
            n: kind
            for n, kind in self.extracted.items()
            if kind in spec.kinds and n not in self.problem.withheld
        }

    @cached_property
    def y(self) -> np.ndarray | None:
        """The target that plugins see. Labels that only score a clustering stay hidden."""
        return None if self.problem.data.task == "clustering" else self.labels(self.train_rows)

    def labels(self, rows: np.ndarray) -> np.ndarray:
        data = self.problem.data
        assert data.y is not None
        return data.y[rows] if data.task == "regression" else data.y[rows].astype(int)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        weights = self.problem.data.weights
        return None if weights is None else weights[rows]

    @cached_property
    def cv(self) -> list[Split]:
        """Nothing is cross-fitted by these folds, so their gap is only that of the labels."""
        data = self.problem.data
        splitter = replace(data.splitter, gap=data.setting.label_gap(data.splitter))
        return splitter.inner(self.train_rows, INNER_FOLDS)

    @cached_property
    def standardised(self) -> tuple[np.ndarray, np.ndarray]:
        """All raw columns on both sides: without labels, a subset is judged by how well it stands for them."""
        encoder = Encoder.fit(self.train, self.problem.data.features, "matrix")
        return encoder.encode(self.train), encoder.encode(self.test)

    @contextmanager
    def running(self, step: Step, log: JobLog) -> Iterator[None]:
        """Time a plugin's work, and name it in whatever it raises."""
        log.report(Activity(step.label))
        self.state = FitState(
            self.train,
            {**self.problem.data.learned_from, **self.extracted},
            self.state.baselines,
            related=self.related,
            extracted=self.extracted,
            check=self.sources.check,
            guard=partial(check_proposal, problem=self.problem, extracted=self.extracted),
            stretches=self.problem.data.setting.stretches(self.train),
        )
        start = time.monotonic()
        try:
            yield
        except (Exception, SystemExit) as error:
            raise StepError(step.label, error) from error
        finally:
            seconds = time.monotonic() - start
            before = log.costs.get(step.label, Cost(0.0))
            fixed = before.fixed + self.state.choosing_seconds
            log.costs[step.label] = Cost(before.seconds + seconds, fixed)
            log.busy += seconds
        log.report(Activity(None))

    def prepare(
        self, step: Step, train: pl.DataFrame, kinds: Mapping[str, Kind], log: JobLog, k: int | None = None
    ) -> tuple[Fitted, Any]:
        """Build a step's estimator, still unfitted, and its input."""
        plugin = self.problem.plugin(step.plugin)
        deadline = time.monotonic() + log.seconds.get(step.label, math.inf)
        with self.state.choosing():
            plugin.spec.load()
        encoder = Encoder.fit(train, kinds, plugin.spec.input)
        represents = plugin.role == "representation"
        fills: dict[str, Callable[[], Any]] = {
            "cv": lambda: self.cv_for(plugin.spec) if represents else self.cv,
            "random_state": lambda: self.problem.seed,
            "n_jobs": lambda: self.threads,
            "context": lambda: self._context(step, encoder, deadline, log, represents),
        }
        estimator = build(plugin.spec, step.params, fills if k is None else fills | {"k": lambda: k})
        code = None if plugin.package else self.problem.own.code
        return Fitted(plugin.spec, step.params, encoder, estimator, code), encoder.encode(train)

    def cv_for(self, representation: Spec) -> list[Split]:
        folds = self.problem.inner_folds(representation, self._inner_folds)
        return self.problem.data.splitter.inner(self.train_rows, folds)

    def _context(self, step: Step, encoder: Encoder, deadline: float, log: JobLog, raw: bool) -> Context:
        data = self.problem.data
        tested = self.test_rows[:0] if self.part == "all" else self.test_rows
        extra = data.splitter.usable(data.unlabelled, self.train_rows, tested)
        held_out = np.isin(self.train_rows, self.problem.splits["holdout"][1]) if self.part == "all" else None
        return replace(
            self.problem.context,
            kinds=encoder.kinds,
            made=self.made,
            functions={name: one.function for name, one in self.problem.own.registry.functions.items()},
            forecast=data.setting.forecast(self.train.height),
            objective=self.objective,
            weights=self.train_weights,
            unlabelled=encoder.encode(data.table.frame[extra])
            if raw and len(extra) and not self.extracted
            else None,
            held_out=held_out,
            final=not isinstance(self.part, int),
            deadline=deadline,
            _state=self.state,
            warn=lambda message: log.notices.append(Notice("plugin", None, f"{step.label}: {message}")),
            count=lambda name, amount: log.usage.update({name: amount}),
            progress=lambda text: log.report(Activity(step.label, text)),
        )
