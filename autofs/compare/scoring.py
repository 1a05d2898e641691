"""Every selector of a recipe on the same splits, over a range of sizes."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from autofs.compare.generators import Blocks, Generator, generators_of, names_generators
from autofs.compare.plan import settings_of, sizes_of, splits_of
from autofs.compare.results import Comparison, Entry
from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.evaluating import fit_evaluator, score_model
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.jobs import Cost
from autofs.fitting.plans import Step
from autofs.fitting.selecting import select
from autofs.fitting.stages import assemble
from autofs.pipeline.fitted_pipeline import Warn, log_notice
from autofs.problem.from_evidence import settled
from autofs.problem.leaks import leak_notices, refusing_giveaways
from autofs.problem.problem import FEWEST_INNER_FOLDS
from autofs.problem.reading import dataset_of
from autofs.problem.setup import plain_problem
from autofs.problem.source import read_rows
from autofs.recipe.options import options_of
from autofs.recipe.schema import Recipe
from autofs.scoring.splits import Split
from autofs.table.io.databases import one_snapshot
from autofs.temporary import TemporaryFolder
from autofs.terms import Notice, Part


@dataclass
class _Selector:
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


class _Split:
    """One split. A set of columns is scored once, whichever selectors choose it."""

    def __init__(self, fold: FoldContext, columns: Columns, evaluator: Step, log: JobLog) -> None:
        self._fold, self._columns, self._evaluator, self._ledger = fold, columns, evaluator, log
        self._names = list(self._columns.kinds)
        self._scores: dict[frozenset[str], float] = {}

    def score(self, names: Sequence[str]) -> float:
        if (key := frozenset(names)) not in self._scores:
            model, columns = fit_evaluator(self._fold, self._evaluator, self._columns.only(key), self._ledger)
            score = score_model(self._fold, self._evaluator, model, columns, self._ledger)
            self._scores[key] = self._fold.problem.metric.shown(score)
        return self._scores[key]

    def score_of_all(self) -> float:
        return self.score(self._names)

    def add_scores(self, selector: _Selector, sizes: Sequence[int]) -> None:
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
    def _fixed(selector: _Selector) -> float:
        """Its seconds on imports."""
        return selector.log.costs.get(selector.step.label, Cost(0.0)).fixed

    def _order(self, selector: _Selector, size: int) -> list[str]:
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


def compare(
    recipe: Recipe, warn: Warn = log_notice, show: Callable[[str], None] = lambda _: None
) -> Comparison:
    """Score each generator's and each selector's columns. One that fails is named, and left out.

    The selectors choose among the raw columns and those of all generators.
    """
    selectors = [_Selector(step) for step in settings_of(recipe)]
    with one_snapshot(recipe.data.database):
        recipe.data, rows = read_rows(recipe.data)
        data = settled(dataset_of(recipe, rows), recipe.data)
    del rows
    splits, sizes = splits_of(recipe, data), sizes_of(recipe, len(data.features))
    (option,) = options_of(recipe, "evaluator")
    evaluator, log = Step(option.label, option.spec.name, option.first), JobLog()
    notices: list[Notice] = []
    failures: dict[str, str] = {}
    generators: list[Generator] = []
    everything, raw, names, usage = [], [], dict[str, None](), Counter[str]()

    def tell(found: Sequence[Notice]) -> None:
        for notice in found:
            # That a selector kept all columns is no news here.
            if notice not in notices and notice.kind != "selector":
                notices.append(notice)
                warn(notice)

    def fail(label: str, reason: str) -> None:
        # Without a generator's columns, the selectors would not choose among the same ones on every split.
        is_offered = selectors and any(label == step.label for one in generators for step in one.steps)
        if label == evaluator.label or label in recipe.search.require or is_offered:
            raise UserError(f"{label} failed, and the comparison needs it: {reason}")
        failures[label] = reason
        tell([Notice("plugin", None, f"{label} is left out: {reason}")])

    @contextmanager
    def failing() -> Iterator[None]:
        try:
            yield
        except StepError as error:
            fail(error.label, str(error))

    tell([*data.notices, *refusing_giveaways(leak_notices(data, recipe.data, None))])
    if recipe.representations and not names_generators(recipe):
        message = (
            "Selectors are compared on the raw columns: representations take part only if they are listed."
        )
        tell([Notice("recipe", None, message)])
    with TemporaryFolder() as scratch, warnings.catch_warnings(action="ignore"):
        parts: dict[Part, Split] = dict.fromkeys(("holdout", "all"), (data.rows, data.rows[:0]))
        problem = plain_problem(recipe, data, {**parts, **dict(enumerate(splits))}, Path(scratch))
        sources = data.sources.cached(data.table.frame, [side for split in splits for side in split])
        generators, skipped = generators_of(recipe, problem)
        for label, reason in skipped.items():
            fail(label, f"{reason}.")
        if obstacle := problem.obstacle(option.spec, "evaluator"):
            fail(evaluator.label, f"{obstacle}.")
        for selector in selectors:
            if obstacle := problem.obstacle(problem.plugin(selector.step.plugin).spec, "selector"):
                fail(selector.step.label, f"{obstacle}.")
        for number in range(len(splits)):
            # With one seed, a random selector would draw the same columns on every split.
            seeded = replace(problem, seed=problem.seed + number)
            fold = FoldContext(seeded, number, recipe.search.jobs or 1, FEWEST_INNER_FOLDS, sources=sources)
            blocks, columns = Blocks(fold, evaluator), assemble(fold, [])
            split = _Split(fold, columns, evaluator, log)
            with failing():
                raw.append(split.score_of_all())
            for generator in generators:
                if failures.keys().isdisjoint(step.label for step in generator.steps):
                    show(f"split {number + 1} of {len(splits)}: {generator.label}")
                    with failing():
                        split = _Split(fold, columns := blocks.columns(generator), evaluator, log)
                        generator.scores.append(split.score_of_all())
                    tell(blocks.notices)
            for counted in blocks.usage:
                usage.update(counted)
            names |= dict.fromkeys(columns.features)
            sizes = sizes if number else sizes_of(recipe, len(columns.features))
            for selector in selectors:
                if selector.step.label not in failures:
                    show(f"split {number + 1} of {len(splits)}: {selector.step.label}")
                    with failing():
                        split.add_scores(selector, sizes)
                    tell(selector.log.notices)
            generators = [one for one in generators if len(one.scores) > number]
            if not generators and all(one.step.label in failures for one in selectors):
                label, reason = next(iter(failures.items()))
                raise UserError(
                    f"No {'selector' if selectors else 'generator'} is left to compare. {label}: {reason}"
                )
            with failing():
                everything.append(split.score_of_all())
            tell(log.notices)
    for selector in selectors:
        usage.update(selector.log.usage)
    return Comparison(
        metric=problem.metric,
        evaluator=evaluator.label,
        columns=tuple(names),
        sizes=sizes,
        entries=tuple(one.entry([*names]) for one in selectors if one.step.label not in failures),
        everything=np.array(everything),
        test_ratio=float(np.mean([len(test) / len(train) for train, test in splits])),
        failures=failures,
        usage=dict(usage),
        warnings=tuple(notices),
        generated=tuple(one.result() for one in generators),
        raw=np.array(raw),
    )
