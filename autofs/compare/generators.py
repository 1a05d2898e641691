"""Representations side by side: each alone, a language model's, the data-driven ones, and all together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from autofs.compare.results import Generated
from autofs.errors import UserError
from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import Plan, Step
from autofs.fitting.representing import FittedBlock, represent
from autofs.fitting.stages import assemble, represent_in_stages
from autofs.problem.problem import Problem
from autofs.recipe.options import names_its_representations
from autofs.recipe.schema import Recipe
from autofs.search.space import SearchSpace
from autofs.terms import Notice


@dataclass
class Generator:
    """Some steps, and their results so far."""

    label: str
    steps: Sequence[Step]
    scores: list[float] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    seconds: float = 0.0
    usage: Counter[str] = field(default_factory=Counter)
    first: Sequence[tuple[str, str]] = ()

    def result(self) -> Generated:
        columns, seconds = float(np.mean(self.columns)), self.seconds / len(self.scores)
        return Generated(self.label, np.array(self.scores), columns, seconds, dict(self.usage), self.first)


def names_generators(recipe: Recipe) -> bool:
    """A recipe that leaves its plugins to the defaults has asked for none of them to be compared."""
    return bool(recipe.representations) and names_its_representations(recipe)


def generators_of(recipe: Recipe, problem: Problem) -> tuple[list[Generator], dict[str, str]]:
    """The last has every step. Then come the reasons of those that cannot run here."""
    if not names_generators(recipe):
        return [], {}
    if problem.data.sources.panel:
        raise UserError(
            "A forecast's representations are compared by its search. Use autofs run, or list none."
        )
    search = recipe.search.model_copy(update={"require": []})
    space = SearchSpace.of(recipe.model_copy(update={"selectors": {}, "search": search}), problem)
    steps = [space.first(label) for label in space.representations]
    asked = [step for step in steps if space.option(step.label).spec.needs_network]
    sets = [*([step] for step in steps), asked, [step for step in steps if step not in asked], steps]
    named = {" + ".join(step.label for step in some): some for some in sets if some}
    return [Generator(label, some) for label, some in named.items()], dict(space.skipped)


class Blocks:
    """One split's blocks, each made once. A generator is charged for every block that it has."""

    def __init__(self, fold: FoldContext, evaluator: Step) -> None:
        self._fold, self._evaluator = fold, evaluator
        self._made: dict[tuple[str, ...], tuple[FittedBlock, JobLog]] = {}
        self._tried: list[JobLog] = []

    @property
    def usage(self) -> Iterator[Counter[str]]:
        return (log.usage for log in self._tried)

    @property
    def notices(self) -> list[Notice]:
        return [notice for log in self._tried for notice in log.notices]

    def columns(self, generator: Generator) -> Columns:
        def make(fold: FoldContext, step: Step) -> FittedBlock:
            if (key := (*fold.inputs, step.key)) not in self._made:
                self._tried.append(log := JobLog())
                self._made[key] = represent(fold, step, log), log
            block, log = self._made[key]
            generator.seconds += log.busy
            generator.usage.update(log.usage)
            return block

        plan = Plan(self._evaluator, generator.steps)
        columns = assemble(self._fold, represent_in_stages(self._fold, plan, make))
        generator.columns.append(len(columns.sources))
        generator.first = generator.first or [
            (name, columns.features[name].formula) for name in columns.sources
        ]
        return columns
