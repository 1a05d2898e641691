"""A trial under way: its folds go out, and it ends as complete, pruned, failed or stopped."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field, replace
from statistics import fmean

from autofs.execution.dispatch import Dispatcher, QueuedJob
from autofs.fitting.choices import combine_choices
from autofs.fitting.jobs import Cost, Failure, Job, JobResult
from autofs.fitting.plans import RAW, Plan
from autofs.scoring.intervals import gain
from autofs.search.budget import Allowance
from autofs.search.pruning import should_prune
from autofs.search.trials import State, Trial

# Enough for a report, and small enough for the journal of a table with thousands of columns.
MOST_TRACKED = 300


@dataclass(eq=False)
class RunningTrial:
    """``no_candidates`` names the plugins, not ``required`` ones, that had nothing to try, which ends the trial.

    With ``rows``, it has one job, on a sample of the fold ``first``.
    """

    plan: Plan
    move: str
    parent: Trial | None
    allowance: Allowance
    folds: int
    required: Set[str]
    may_be_pruned: bool = True
    rows: int = 0
    first: int = 0
    no_candidates: Set[str] = frozenset()
    jobs: list[QueuedJob] = field(default_factory=list)
    results: list[JobResult] = field(default_factory=list)
    state: State | None = None
    failure: Failure | None = None
    started: float = field(default_factory=time.monotonic)

    def advance(self, dispatcher: Dispatcher) -> None:
        """Take results in the order of the folds, so that the decisions do not depend on who finished first."""
        while self.state is None and len(self.results) < len(self.jobs):
            result = self.jobs[len(self.results)].result
            if result is None:
                break
            if isinstance(result, Failure):
                self.end(dispatcher, "stopped" if result.late else "failed", self._blamed(result))
                break
            self.results.append(result)
            if len(self.results) == 1 and (empty := {*result.no_candidates} - {*self.required}):
                self.no_candidates = empty
                self.end(dispatcher, "pruned")
            elif self.rows:
                self.state = "pruned"
            elif len(self.results) == self.folds:
                self.state = "complete"
            elif self._should_prune():
                self.end(dispatcher, "pruned")
        # Folds go out in pairs, so that none is begun just before the trial is pruned.
        ahead = min(self.folds, len(self.results) // 2 * 2 + max(2, len(dispatcher.pool.slots)))
        while self.state is None and len(self.jobs) < (1 if self.rows else ahead):
            job = Job(self.plan, self.first + len(self.jobs), self.allowance.seconds)
            if self.rows and self.parent:
                job = replace(job, rows=self.rows, beside=self.parent.plan)
            self.jobs.append(dispatcher.submit(job, self.allowance.limit))

    def end(self, dispatcher: Dispatcher, state: State, failure: Failure | None = None) -> None:
        self.state, self.failure = state, failure
        for queued in self.jobs:
            dispatcher.cancel(queued, stop=state == "stopped")

    def _blamed(self, failure: Failure) -> Failure:
        """Where the worker could not say what it was doing, suspect the one step that is new."""
        new = self.plan.added_to(self.parent.plan if self.parent else None)
        return replace(failure, label=new[0]) if failure.label is None and len(new) == 1 else failure

    def _should_prune(self) -> bool:
        count = len(self.results)
        # From the second fold on, the next is half of a pair that is already running.
        if self.parent is None or not self.may_be_pruned or (count > 1 and count % 2):
            return False
        return should_prune([result.score for result in self.results if result.score], self.parent.scores)

    def as_trial(self, number: int, finished: float) -> Trial:
        assert self.state is not None
        results, failure = self.results, self.failure
        usage: Counter[str] = Counter()
        for queued in self.jobs:
            usage.update(queued.result.usage if queued.result else {})
        used = Counter(feature.name for o in results for feature in o.features if feature.importance != 0)
        costs = {
            label: Cost(
                fmean(o.costs[label].seconds for o in results), fmean(o.costs[label].fixed for o in results)
            )
            for label in (results[0].costs if results else ())
        }
        note = ": ".join(filter(None, (failure.label, failure.reason))) if failure else ""
        lead: tuple[float, ...] = ()
        if results and (own := results[0].score) and (beside := results[0].beside):
            lead = ((found := gain([own], [beside])).value, found.error)
            note = f"On a sample of {self.rows:,} rows it added {lead[0]:+z.1%} ± {lead[1]:.1%}."
        return Trial(
            number=number,
            plan=self.plan,
            move=self.move,
            parent=None if self.parent is None else self.parent.number,
            state=self.state,
            scores=[result.score for result in results if result.score and not self.rows],
            columns=fmean([len(o.features) for o in results] or [0]),
            new_columns=fmean([sum(f.plugin != RAW for f in o.features) for o in results] or [0]),
            costs={} if self.rows else costs,
            used={name: count / len(results) for name, count in used.most_common(MOST_TRACKED)},
            seconds=time.monotonic() - self.started,
            finished=finished,
            note=note,
            culprit=failure.label if failure else None,
            notices=list(dict.fromkeys(notice for result in results for notice in result.notices)),
            usage=dict(usage),
            choices=combine_choices(self.plan, results) if self.state == "complete" else {},
            rows=self.rows,
            lead=lead,
        )
