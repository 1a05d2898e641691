"""A trial under way: its folds go out, and it ends as complete, pruned, failed or stopped."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import fmean

from autofs.execution.dispatch import Dispatcher, QueuedJob
from autofs.fitting.jobs import Cost, Failure, Job, JobResult
from autofs.fitting.plans import RAW, Plan
from autofs.search.budget import Allowance
from autofs.search.pruning import should_prune
from autofs.search.trials import State, Trial

# Enough for a report, and small enough for the journal of a table with thousands of columns.
MOST_TRACKED = 300


@dataclass(eq=False)
class RunningTrial:
    """``cost`` is that of the steps which the parent lacks, in fits of the evaluator."""

    plan: Plan
    move: str
    parent: Trial | None
    allowance: Allowance
    folds: int
    cost: float = 0.0
    tickets: list[QueuedJob] = field(default_factory=list)
    outcomes: list[JobResult] = field(default_factory=list)
    state: State | None = None
    failure: Failure | None = None
    started: float = field(default_factory=time.monotonic)

    def advance(self, dispatcher: Dispatcher) -> None:
        """Take results in the order of the folds, so that the decisions do not depend on who finished first."""
        while self.state is None and len(self.outcomes) < len(self.tickets):
            result = self.tickets[len(self.outcomes)].result
            if result is None:
                break
            if isinstance(result, Failure):
                self.end(dispatcher, "stopped" if result.late else "failed", self._blamed(result))
                break
            self.outcomes.append(result)
            if len(self.outcomes) == self.folds:
                self.state = "complete"
            elif self._should_prune():
                self.end(dispatcher, "pruned")
        # Folds go out in pairs, so that none is begun just before the trial is pruned.
        ahead = min(self.folds, len(self.outcomes) // 2 * 2 + max(2, len(dispatcher.pool.slots)))
        while self.state is None and len(self.tickets) < ahead:
            job = Job(self.plan, len(self.tickets), self.allowance.seconds)
            self.tickets.append(dispatcher.submit(job, self.allowance.limit))

    def end(self, dispatcher: Dispatcher, state: State, failure: Failure | None = None) -> None:
        self.state, self.failure = state, failure
        for ticket in self.tickets:
            dispatcher.cancel(ticket, stop=state == "stopped")

    def _blamed(self, failure: Failure) -> Failure:
        """Where the worker could not say what it was doing, suspect the one step that is new."""
        new = self.plan.added_to(self.parent.plan if self.parent else None)
        return replace(failure, label=new[0]) if failure.label is None and len(new) == 1 else failure

    def _should_prune(self) -> bool:
        count = len(self.outcomes)
        if self.parent is None or self.move == "raw" or (count > 1 and count % 2):
            return False
        smaller = len(self.plan.representations) < len(self.parent.plan.representations)
        scores = [outcome.score for outcome in self.outcomes if outcome.score]
        return should_prune(scores, self.parent, smaller, self.cost)

    def as_trial(self, number: int, finished: float) -> Trial:
        assert self.state is not None
        outcomes, failure = self.outcomes, self.failure
        usage: Counter[str] = Counter()
        for ticket in self.tickets:
            usage.update(ticket.result.usage if ticket.result else {})
        used = Counter(feature.name for o in outcomes for feature in o.features if feature.importance != 0)
        costs = {
            label: Cost(
                fmean(o.costs[label].seconds for o in outcomes), fmean(o.costs[label].fixed for o in outcomes)
            )
            for label in (outcomes[0].costs if outcomes else ())
        }
        note = ": ".join(filter(None, (failure.label, failure.reason))) if failure else ""
        return Trial(
            number=number,
            plan=self.plan,
            move=self.move,
            parent=None if self.parent is None else self.parent.number,
            state=self.state,
            scores=[outcome.score for outcome in outcomes if outcome.score],
            columns=fmean([len(o.features) for o in outcomes] or [0]),
            new_columns=fmean([sum(f.plugin != RAW for f in o.features) for o in outcomes] or [0]),
            costs=costs,
            used={name: count / len(outcomes) for name, count in used.most_common(MOST_TRACKED)},
            seconds=time.monotonic() - self.started,
            finished=finished,
            note=note,
            culprit=failure.label if failure else None,
            notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
            usage=dict(usage),
        )
