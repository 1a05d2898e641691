"""Every generator and selector of a recipe on the same splits."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from autofs.compare.generators import Blocks, Generator, generators_of, names_generators
from autofs.compare.plan import settings_of, sizes_of, splits_of
from autofs.compare.results import Comparison
from autofs.compare.scoring import ScoredSplit, Selector
from autofs.errors import UserError
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.fitting.plans import Step
from autofs.fitting.stages import assemble
from autofs.pipeline.fitted_pipeline import Warn, log_notice
from autofs.problem.from_evidence import settled
from autofs.problem.leaks import leak_notices, refusing_giveaways
from autofs.problem.problem import FEWEST_INNER_FOLDS, Problem
from autofs.problem.reading import dataset_of
from autofs.problem.setup import plain_problem
from autofs.problem.source import read_rows
from autofs.recipe.options import options_of
from autofs.recipe.schema import Recipe
from autofs.scoring.splits import Split
from autofs.table.io.connections import one_snapshot
from autofs.temporary import TemporaryFolder
from autofs.terms import Notice, Part


def compare(
    recipe: Recipe, warn: Warn = log_notice, show: Callable[[str], None] = lambda _: None
) -> Comparison:
    """Score each generator's and each selector's columns. One that fails is named, and left out.

    The selectors choose among the raw columns and those of all generators.
    """
    selectors = [Selector(step) for step in settings_of(recipe)]
    with one_snapshot(recipe.data.database):
        recipe.data, rows = read_rows(recipe.data)
        data = settled(dataset_of(recipe, rows), recipe.data)
    del rows
    splits, comparing = splits_of(recipe, data), _Comparing(recipe, selectors, len(data.features), warn)
    comparing.tell([*data.notices, *refusing_giveaways(leak_notices(data, recipe.data, None))])
    with TemporaryFolder() as scratch, warnings.catch_warnings(action="ignore"):
        parts: dict[Part, Split] = dict.fromkeys(("holdout", "all"), (data.rows, data.rows[:0]))
        problem = plain_problem(recipe, data, {**parts, **dict(enumerate(splits))}, Path(scratch))
        sources = data.sources.cached(data.table.frame, [side for split in splits for side in split])
        comparing.admit(problem)
        for number in range(len(splits)):
            # With one seed, a random selector would draw the same columns on every split.
            seeded = replace(problem, seed=problem.seed + number)
            fold = FoldContext(seeded, number, recipe.search.jobs or 1, FEWEST_INNER_FOLDS, sources=sources)
            for label in comparing.scoring(fold):
                show(f"split {number + 1} of {len(splits)}: {label}")
    return comparing.result(problem, splits)


class _Comparing:
    """A comparison under way, of a table with so many raw columns."""

    def __init__(self, recipe: Recipe, selectors: Sequence[Selector], width: int, warn: Warn) -> None:
        self._recipe, self._selectors, self._warn = recipe, selectors, warn
        self._sizes = sizes_of(recipe, width)
        (self._option,) = options_of(recipe, "evaluator")
        self._evaluator = Step(self._option.label, self._option.spec.name, self._option.first)
        self._log, self._usage = JobLog(), Counter[str]()
        self._generators: list[Generator] = []
        self._notices: list[Notice] = []
        self._failures: dict[str, str] = {}
        self._names: dict[str, None] = {}
        self._everything: list[float] = []
        self._raw: list[float] = []
        self._perfect: list[float] = []

    def tell(self, found: Sequence[Notice]) -> None:
        for notice in found:
            # That a selector kept all columns is no news here.
            if notice not in self._notices and notice.kind != "selector":
                self._notices.append(notice)
                self._warn(notice)

    def admit(self, problem: Problem) -> None:
        """Find the generators, and leave out whatever cannot run on this problem."""
        if self._recipe.representations and not names_generators(self._recipe):
            message = "Selectors are compared on the raw columns: representations take part only if they are listed."
            self.tell([Notice("recipe", None, message)])
        self._generators, skipped = generators_of(self._recipe, problem)
        for label, reason in skipped.items():
            self._fail(label, f"{reason}.")
        if obstacle := problem.obstacle(self._option.spec, "evaluator"):
            self._fail(self._evaluator.label, f"{obstacle}.")
        for selector in self._selectors:
            if obstacle := problem.obstacle(problem.plugin(selector.step.plugin).spec, "selector"):
                self._fail(selector.step.label, f"{obstacle}.")

    def scoring(self, fold: FoldContext) -> Iterator[str]:
        """Scores everything on the next split, and gives each label as its turn starts."""
        done, blocks, columns = len(self._raw), Blocks(fold, self._evaluator), assemble(fold, [])
        split = ScoredSplit(fold, columns, self._evaluator, self._log)
        with self._failing():
            self._raw.append(split.score_of_all())
            self._perfect.append(split.perfect())
        for generator in self._generators:
            if self._failures.keys().isdisjoint(step.label for step in generator.steps):
                yield generator.label
                with self._failing():
                    columns = blocks.columns(generator)
                    split = ScoredSplit(fold, columns, self._evaluator, self._log)
                    generator.scores.append(split.score_of_all())
                self.tell(blocks.notices)
        for counted in blocks.usage:
            self._usage.update(counted)
        self._names |= dict.fromkeys(columns.features)
        self._sizes = self._sizes if done else sizes_of(self._recipe, len(columns.features))
        for selector in self._working_selectors():
            yield selector.step.label
            with self._failing():
                split.add_scores(selector, self._sizes)
            self.tell(selector.log.notices)
        self._generators = [one for one in self._generators if len(one.scores) > done]
        if not self._generators and not self._working_selectors():
            label, reason = next(iter(self._failures.items()))
            kind = "selector" if self._selectors else "generator"
            raise UserError(f"No {kind} is left to compare. {label}: {reason}")
        with self._failing():
            self._everything.append(split.score_of_all())
        self.tell(self._log.notices)

    def result(self, problem: Problem, splits: Sequence[Split]) -> Comparison:
        usage = self._usage.copy()
        for selector in self._selectors:
            usage.update(selector.log.usage)
        return Comparison(
            metric=problem.metric,
            evaluator=self._evaluator.label,
            columns=tuple(self._names),
            sizes=self._sizes,
            entries=tuple(one.entry([*self._names]) for one in self._working_selectors()),
            everything=np.array(self._everything),
            test_ratio=float(np.mean([len(test) / len(train) for train, test in splits])),
            failures=self._failures,
            usage=dict(usage),
            warnings=tuple(self._notices),
            generated=tuple(one.result() for one in self._generators),
            raw=np.array(self._raw),
            perfect=np.array(self._perfect),
        )

    def _working_selectors(self) -> list[Selector]:
        return [one for one in self._selectors if one.step.label not in self._failures]

    def _fail(self, label: str, reason: str) -> None:
        # Without a generator's columns, the selectors would not choose among the same ones on every split.
        is_offered = self._selectors and any(
            label == step.label for one in self._generators for step in one.steps
        )
        if label == self._evaluator.label or label in self._recipe.search.require or is_offered:
            raise UserError(f"{label} failed, and the comparison needs it: {reason}")
        self._failures[label] = reason
        self.tell([Notice("plugin", None, f"{label} is left out: {reason}")])

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except StepError as error:
            self._fail(error.label, str(error))
