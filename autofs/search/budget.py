"""Dividing the time: what a trial may take, and what must be kept for the verdict, the refit and the report."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autofs.fitting.jobs import Cost
from autofs.fitting.plans import Plan
from autofs.fitting.problem import Problem
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

# A final fit of the evaluator takes about this many times a trial's, on the same rows.
_FINAL_CARE = 2.0
# Starting a worker afresh, as after a kill.
_RESTART_SECONDS = 3.0
# The share of the spare time that one trial may plan on.
_TRIAL_SHARE = 0.75


@dataclass(frozen=True)
class Allowance:
    """The seconds that each step is asked to keep to on one fold, and after which the job is stopped."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    limit: float = math.inf


@dataclass(frozen=True)
class Clock:
    """``started`` is on the clock of ``time.monotonic``. Without a budget, time never runs out."""

    started: float
    budget: float | None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return math.inf if self.budget is None else self.budget - self.elapsed

    @property
    def grace(self) -> float:
        """How far past the budget fitting may go: most of the promised 10% and 10 seconds."""
        return 0.0 if self.budget is None else 0.08 * self.budget + 5


class Budget:
    def __init__(self, clock: Clock, problem: Problem, space: SearchSpace, slots: int) -> None:
        self.clock, self._problem, self._space = clock, problem, space
        self._waves = math.ceil(problem.folds / slots)
        self._growth = len(problem.data.rows) / len(problem.splits[0][0])
        # With one worker, the verdict's fit and the refit come one after the other.
        self._finals = 1.0 if slots > 1 else 1 + len(problem.splits["holdout"][0]) / len(problem.data.rows)
        self._writing = 1.5 + problem.data.table.frame.estimated_size() / 5e7

    def _on_all_rows(self, cost: Cost) -> float:
        return cost.fixed + (cost.seconds - cost.fixed) * self._growth

    def _final_costs(self, trial: Trial) -> dict[str, float]:
        care = {trial.plan.evaluator.label: _FINAL_CARE}
        for step in trial.plan.representations:
            folds = self._problem.inner_folds(self._space.option(step.label).spec)
            # Only a part of a plugin's work is done for each fold.
            care[step.label] = (folds / self._problem.inner_folds()) ** 0.5
        return {label: self._on_all_rows(cost) * care.get(label, 1) for label, cost in trial.costs.items()}

    def reserve(self, trial: Trial | None) -> float:
        """The time that final the run with this trial's pipeline would take."""
        fitting = 0.0 if trial is None or trial.is_raw else sum(self._final_costs(trial).values())
        return fitting * self._finals + self._writing

    def is_spent(self, winner: Trial | None) -> bool:
        """Whether the search must end. With no pipeline to save yet, it may use half of the grace."""
        return self.clock.left < (self.reserve(winner) if winner else -self.clock.grace / 2)

    def can_finish(self, trial: Trial) -> bool:
        return trial.is_raw or self.reserve(trial) <= self.clock.left + self.clock.grace

    def for_trial(
        self, plan: Plan, trials: Sequence[Trial], winner: Trial | None, waiting: float
    ) -> Allowance | None:
        """None if there is no time for the plan. ``waiting`` is the cost of plugins yet to get their turn."""
        if self.clock.budget is None:
            return Allowance()
        if not trials:
            # The raw table has to be fitted for the folds, the verdict and the refit alike.
            each = max(1.0, self.clock.left) / (self._waves + self._growth * self._finals)
            return Allowance({plan.evaluator.label: each / 3}, self.clock.left + self.clock.grace)
        unit = (raw := trials[0].costs[plan.evaluator.label]).seconds - raw.fixed
        old = _known_costs(plan, trials)
        fresh = {label: self._space.cost([label]) for label in plan.labels if label not in old}
        evaluating = unit if winner is None else winner.costs[plan.evaluator.label].seconds
        if plan.selector and plan.selector.share and winner and not winner.plan.selector:
            evaluating *= plan.selector.share
        each, needed = self._for_new_steps(old, evaluating, winner), sum(fresh.values())
        share = max(needed / (needed + waiting), 0.3) * _TRIAL_SHARE if fresh else 0
        seconds = {label: max(0.5, each * share * cost / (needed or 1)) for label, cost in fresh.items()}
        if winner is not None and (each < 0.05 * needed * unit or _is_rushed(seconds, trials)):
            return None
        seconds |= {label: 1.5 * cost.seconds + 1 for label, cost in old.items()}
        seconds[plan.evaluator.label] = 3 * evaluating + max(each, 2)
        if winner is None:
            return Allowance(seconds, self.clock.left + self.clock.grace / 2)
        rebuilding = sum(cost.seconds for cost in old.values())
        return Allowance(seconds, 1.2 * each + 3 * evaluating + rebuilding + _RESTART_SECONDS)

    def _for_new_steps(self, old: Mapping[str, Cost], evaluating: float, winner: Trial | None) -> float:
        """The most seconds that a plan's new steps can take on one fold, if the run is still to end in time."""
        finishing = sum(map(self._on_all_rows, old.values())) + evaluating * _FINAL_CARE * self._growth
        finishing = finishing * self._finals + self._writing
        spare = self.clock.left - max(finishing, self.reserve(winner)) - evaluating * self._waves
        # A new step is paid for on every wave of folds, and again at the end if it is kept.
        return spare / (self._waves + min(self._growth, 3) * self._finals)

    def for_final(self, trial: Trial, share: float = 1.0) -> Allowance:
        """For the verdict's fit and the refit, which may plan on ``share`` of the time that is left."""
        if self.clock.budget is None:
            return Allowance()
        costs = self._final_costs(trial)
        left = (self.clock.left - self._writing) * share
        stretch = min(1.5, max(left, 1) / self._finals / max(sum(costs.values()), 1e-3))
        seconds = {label: cost * stretch + 1 for label, cost in costs.items()}
        # Cutting the evaluator short for one side only would tilt the verdict.
        seconds[trial.plan.evaluator.label] += self.clock.grace / 3 / self._finals
        return Allowance(seconds, self.clock.left + self.clock.grace)


def _known_costs(plan: Plan, trials: Sequence[Trial]) -> dict[str, Cost]:
    """What the plan's representations took, where a complete trial had them with the same parameters."""
    known = {
        step.key: trial.costs[step.label]
        for trial in trials
        if trial.state == "complete"
        for step in trial.plan.representations
    }
    return {step.label: known[step.key] for step in plan.steps if step.key in known}


def _is_rushed(seconds: Mapping[str, float], trials: Sequence[Trial]) -> bool:
    """Other parameters get no fair trial in much less time than a plugin's first ones took."""
    took = {label: cost.seconds - cost.fixed for t in reversed(trials) for label, cost in t.costs.items()}
    return any(took.get(label, 0) > 1.5 * allowed + 0.5 for label, allowed in seconds.items())
