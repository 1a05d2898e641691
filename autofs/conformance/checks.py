"""The checks that every kind of plugin must pass."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import polars as pl
from sklearn.base import clone

from autofs.conformance.harness import ContractError, Harness, Unchecked, difference
from autofs.conformance.tables import TestTable, tables_for
from autofs.errors import UserError, nearest
from autofs.fitting.fold_context import FoldContext, JobLog, StepError
from autofs.terms import Task

Result = TypeVar("Result")


class Checks(Generic[Result]):
    """A plugin under test. Each check is a method that raises if the plugin fails it.

    ``checks`` names them in order. They share fits, since fits are what takes the time.
    """

    checks: ClassVar[tuple[str, ...]]

    def __init__(self, harness: Harness) -> None:
        self.harness, self.spec = harness, harness.option.spec

    def fit(self, fold: FoldContext, params: Mapping[str, Any] | None = None) -> Result:
        raise NotImplementedError

    def outcome(self, result: Result) -> pl.DataFrame:
        """All of a result that a second fit must repeat."""
        raise NotImplementedError

    def try_strange_rows(self, result: Result) -> None:
        """Apply a fit to new rows unlike any that it saw."""

    @cached_property
    def table(self) -> TestTable:
        return next(tables_for(self.spec, self.harness.option.role))

    @cached_property
    def results(self) -> dict[Task, Result]:
        results = {}
        for task in self.harness.tasks:
            with during(f"On a {task} table"):
                results[task] = self.fit_task(task)
        return results

    def fit_task(self, task: Task) -> Result:
        return self.fit(self.harness.fold(self.table, task))

    def check(self, name: str) -> Callable[[], None]:
        return getattr(self, name.replace(" ", "_"))

    def cloning(self) -> None:
        accepted = inspect.signature(self.spec.load()).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for name in sorted({*self.spec.space, *self.spec.params} - {*accepted}):
                raise ContractError(
                    f"The Spec sets {name!r}, which the class does not take. {nearest(name, accepted)}"
                )
        if not self.harness.tasks:
            raise ContractError("The Spec needs a target, yet serves clustering alone. Change its tasks.")
        fold = self.harness.fold(next(tables_for(self.spec, self.harness.option.role)), self.harness.tasks[0])
        kinds = fold.problem.columns_for(self.spec)
        with fold.running(step := self.harness.step(), log := JobLog()):
            estimator = fold.prepare(step, fold.train, kinds, log, k=2)[0].estimator
        try:
            clone(estimator)
        except Exception as error:
            raise ContractError(
                f"scikit-learn cannot clone it: {str(error).rstrip('.')}. Derive it from BaseEstimator, "
                "and let its constructor do nothing but store each argument under the same name."
            ) from error

    def fitting(self) -> None:
        """It fits and answers in the right form, for each task that it claims."""
        _ = self.results

    def parameters(self) -> None:
        for params in self.harness.corners():
            with during(f"With {params}, which its space allows"):
                self.fit(self.harness.fold(self.table, self.harness.tasks[0]), params)

    def seeding(self) -> None:
        task = self.harness.tasks[0]
        again = self.fit(self.harness.fold(self.table, task))
        if found := difference(self.outcome(self.results[task]), self.outcome(again)):
            raise ContractError(
                f"Two fits with the same seed differ: {found}. "
                "Take random_state in the constructor, and draw every random number from it."
            )

    def odd_input(self) -> None:
        strange = "On new rows with missing, extreme and unseen values"
        with during(strange):
            self.try_strange_rows(self.results[self.harness.tasks[0]])
        cases = (
            ("gaps, awkward names, and a repeated, a huge and a nearly empty column", self.table.messy(), 0),
            ("40 rows", self.table.tiny(), min(1, len(self.harness.tasks) - 1)),
        )
        for title, table, place in cases:
            with during(f"On a table with {title}", " If it cannot work there, raise UserError to say why."):
                try:
                    result = self.fit(self.harness.fold(table, self.harness.tasks[place]))
                except StepError as error:
                    if isinstance(error.__cause__, UserError):
                        continue
                    raise
            with during(strange):
                self.try_strange_rows(result)


class Crash(Exception):
    """A plugin raised the error that is this one's cause, in the situation that the message gives."""

    def __init__(self, situation: str, advice: str) -> None:
        super().__init__(situation)
        self.advice = advice


@contextmanager
def during(situation: str, advice: str = "") -> Iterator[None]:
    """Say what was being tried when a plugin failed."""
    try:
        yield
    except (ContractError, Crash, Unchecked):
        raise
    except Exception as error:
        raise Crash(situation, advice) from error
