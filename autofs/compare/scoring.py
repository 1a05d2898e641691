"""The scores of sets of columns on one split, and of a selector's over a range of sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from autofs.compare.results import Entry
from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.evaluating import fit_evaluator, score_model
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.jobs import Cost
from autofs.fitting.plans import Step
from autofs.fitting.selecting import select
from autofs.scoring.metrics import Score


@dataclass
class Selector:
    """A selector's results so far. ``nested`` says that one ranking serves every size, once that is known."""

    step: Step
    log: JobLog = field(default_factory=JobLog)
    scores: list[list[float]] = field(default_factory=list)
    merits: list[dict[str, float]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    nested: bool | None = None

    def entry(self, names: Sequence[str]) -> Entry:
        """A column that a split lacks comes last there."""
        merits = np.array([[found.get(name, -len(names)) for name in names] for found in self.merits])
        scores, seconds = np.array(self.scores), float(np.mean(self.seconds))
        return Entry(self.step.label, scores, merits, seconds, dict(self.log.usage), self.reasons)


class ScoredSplit:
    """One split. A set of columns is scored once, whichever selectors choose it."""

    def __init__(self, fold: FoldContext, columns: Columns, evaluator: Step, log: JobLog) -> None:
        self._fold, self._columns, self._evaluator, self._ledger = fold, columns, evaluator, log
        self._names = list(self._columns.kinds)
        self._scores: dict[frozenset[str], Score] = {}

    def score(self, names: Sequence[str]) -> float:
        return self._fold.problem.metric.shown(self._scored(names))

    def perfect(self) -> float:
        return self._fold.problem.metric.shown(replace(self._scored(self._names), loss=0.0))

    def _scored(self, names: Sequence[str]) -> Score:
        if (key := frozenset(names)) not in self._scores:
            model, columns = fit_evaluator(self._fold, self._evaluator, self._columns.only(key), self._ledger)
            self._scores[key] = score_model(self._fold, self._evaluator, model, columns, self._ledger)
        return self._scores[key]

    def score_of_all(self) -> float:
        return self.score(self._names)

    def add_scores(self, selector: Selector, sizes: Sequence[int]) -> None:
        width = len(self._names)
        partial = [size for size in sizes if size < width] or [width]
        busy, fixed = selector.log.busy, self._fixed(selector)
        orders = {partial[-1]: self._order(selector, partial[-1])}
        selector.seconds.append(selector.log.busy - busy - self._fixed(selector) + fixed)
        if selector.nested is None:
            # Some methods solve a different problem for each k. The two ends of the range tell which.
            if len(partial) > 1:
                orders[partial[0]] = self._order(selector, partial[0])
            selector.nested = orders[partial[0]] == orders[partial[-1]] and len(orders[partial[0]]) == width
        for size in partial:
            if size not in orders:
                orders[size] = orders[partial[-1]] if selector.nested else self._order(selector, size)
        chosen = [orders.get(size, self._names)[:size] for size in sizes]
        selector.scores.append([self.score(names) for names in chosen])
        # A column's merit is its mean place over the sizes. One that has no place comes last.
        places = [{name: place for place, name in enumerate(order)} for order in orders.values()]
        selector.merits.append({name: -fmean(at.get(name, width) for at in places) for name in self._names})

    @staticmethod
    def _fixed(selector: Selector) -> float:
        """Its seconds on imports."""
        return selector.log.costs.get(selector.step.label, Cost(0.0)).fixed

    def _order(self, selector: Selector, size: int) -> list[str]:
        """Columns best first: all of them if the selector ranks, else the ``size`` that it keeps."""
        step = selector.step
        selection = select(self._fold, step, self._columns, selector.log, cap=size)
        selector.reasons = selector.reasons or dict(selection.reasons)
        if selection.ranking is not None:
            ranked = set(selection.ranking)
            kept = [name for name in selection.kept if name in ranked]
            return list(dict.fromkeys([*kept, *selection.ranking, *self._names]))
        if len(selection.kept) != size:
            problem = f"Asked for {size} column(s), it kept {len(selection.kept)}, and it sets no scores_."
            raise StepError(step.label, UserError(problem))
        return selection.kept
