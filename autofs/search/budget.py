"""Dividing the time: what a trial may take, and what must be kept for the verdict, the refit and the report."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autofs.fitting.plans import Plan
from autofs.problem.problem import FEWEST_INNER_FOLDS, INNER_FOLDS, MOST_INNER_FOLDS, Problem
from autofs.search.planner import DEAR, Move
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

# A plugin's stated cost is rough, so it gets its turn if there is time for this share of it.
_LEAST_SHARE_OF_COST = 0.2
# The seconds under which a dear plugin would do little but load its library, on however few rows.
_LEAST_IF_DEAR = 3.0
# A step is asked to end at its deadline, and its worker is killed at this multiple of it.
_OVERRUN = 2.0
# A network would use any time that is left, for little gain, and so would each refit of it.
_MOST_STRETCH = 1.5
# The least share of its expected time that an evaluator gets in a final fit.
_HURRIED = 0.25
# The share of the budget that the raw table's folds may take, and its final fits again.
_RAW_SHARE = 0.3
# A member of a forecast's average learns from a bounded number of windows, and makes no column for every row.
_MEMBER_GROWTH = 2.5
# The most of the budget that is kept for trimming the winner's features and measuring their gains.
_CLOSING_SHARE, _CLOSING_FITS = 0.12, 8
# A turn on a sample has this share of a fold's rows, if that is enough to tell anything by.
_SAMPLE_SHARE, _FEWEST_SAMPLED = 1 / 5, 1000
# Most plugins that are tried make no column, and take about this share of what they state.
_USUAL_SHARE_OF_COST = 0.35


@dataclass(frozen=True)
class Allowance:
    """The seconds that each step is asked to keep to on one fold, and after which the job is stopped.

    ``inner_folds`` is the most that a representation gets in a final fit.
    """

    seconds: Mapping[str, float] = field(default_factory=dict)
    limit: float = math.inf
    inner_folds: int = MOST_INNER_FOLDS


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
        """How far past the budget a fit may go: the promised 10% and 10 seconds, less the time to write and exit."""
        return 0.0 if self.budget is None else 0.1 * self.budget + 5


class Budget:
    """``final_ratio`` is how many times as long as on a fold the evaluator took in the raw table's final fits.

    ``fitted`` are the trials whose final fits are done. The search ends by killing its workers, and new ones take
    ``restart_seconds`` to be of use.
    """

    def __init__(self, clock: Clock, problem: Problem, space: SearchSpace, slots: int) -> None:
        self.clock, self._problem, self._space, self._slots = clock, problem, space, slots
        self._waves = math.ceil(problem.folds / slots)
        self._growth = len(problem.data.rows) / len(problem.splits[0][0])
        self.final_ratio = self._growth
        self.fitted: set[Trial] = set()
        self.restart_seconds = 0.0
        rows = len(problem.splits[0][0])
        is_worth = clock.budget is not None and rows >= 3 * _FEWEST_SAMPLED
        self.sample_rows = max(_FEWEST_SAMPLED, int(round(_SAMPLE_SHARE * rows, -2))) * is_worth
        self._writing = 1 + problem.data.table.frame.estimated_size() / 5e7

    def measure_finals(self, ratio: float) -> None:
        """Take the ratio of the raw table's fits, whose refit may have had fewer rows than another will."""
        own, others = (len(self._problem.refit_split(is_raw)[0]) for is_raw in (True, False))
        self.final_ratio = ratio * others / own
        if own < others:
            # That guess counts twice what does not grow with the rows.
            self.final_ratio = min(self.final_ratio, others / len(self._problem.splits[0][0]))

    def final_seconds(self, trial: Trial, inner_folds: int = FEWEST_INNER_FOLDS) -> dict[str, float]:
        """What each step would take in the verdict's fit and the refit together."""
        plan, problem = trial.plan, self._problem
        ratios = {plan.evaluator.label: self.final_ratio}
        for step in plan.representations:
            spec = self._space.option(step.label).spec
            ratio = self._growth * problem.inner_folds(spec, inner_folds) / FEWEST_INNER_FOLDS
            ratios[step.label] = min(ratio, _MEMBER_GROWTH) if spec.stage == "member" else ratio
        # Choosing reads a sample, and takes longer with more rows, but not in proportion.
        choosing = self._growth**0.5 if self._space.evidence.refit_chooses else 0.0
        return {
            label: (cost.seconds - cost.fixed) * ratios.get(label, self._growth) * self._turns(plan)
            + cost.fixed * choosing
            for label, cost in trial.costs.items()
        }

    def _turns(self, plan: Plan) -> int:
        """The two final fits run side by side, unless there is one worker or the refit waits for a selection."""
        return 1 if self._slots > 1 and not plan.selects else 2

    def reserve(self, trial: Trial | None, inner_folds: int = FEWEST_INNER_FOLDS) -> float:
        """The time that ending the run with this trial would take. The raw table's fits are done first."""
        return self._writing + (
            0.0 if trial is None or trial.is_raw else sum(self.final_seconds(trial, inner_folds).values())
        )

    def is_spent(self, winner: Trial | None) -> bool:
        """Whether the search must end. With no pipeline to save yet, it may use half of the grace."""
        return self.clock.left < (
            self.reserve(winner) + self._closing(winner) if winner else -self.clock.grace / 2
        )

    def _closing(self, trial: Trial) -> float:
        if not trial.new_columns:
            return 0.0
        trimming = _CLOSING_FITS * self._waves * trial.costs[trial.plan.evaluator.label].seconds
        return min(trimming, _CLOSING_SHARE * (self.clock.budget or 0))

    def left_to_trim(self, trial: Trial) -> float:
        return self.clock.left + 0.7 * self.clock.grace - self.reserve(trial)

    def left_for_gains(self) -> float:
        return self.clock.left + self.clock.grace - self._writing

    def can_finish(self, trial: Trial) -> bool:
        return (
            trial.is_raw
            or trial in self.fitted
            or self.reserve(trial) + self.restart_seconds <= self.clock.left + self.clock.grace
        )

    def can_hurry(self, trial: Trial) -> bool:
        """Whether it can be finished if its evaluator is cut short."""
        evaluating = self.final_seconds(trial)[trial.plan.evaluator.label]
        return self.reserve(trial) - (1 - _HURRIED) * evaluating <= self.clock.left + self.clock.grace / 2

    def for_raw(self, plan: Plan, final: bool = False) -> Allowance:
        """For a fold or a final fit of the raw table. Without it there is nothing to save, so it may end late."""
        if self.clock.budget is None:
            return Allowance()
        seconds = _RAW_SHARE * self.clock.budget / (self._turns(plan) if final else self._waves)
        return Allowance({plan.evaluator.label: seconds}, self.clock.budget + self.clock.grace)

    def _spare(self, winner: Trial | None, at_leisure: bool = False) -> float:
        """The seconds for more trials. ``at_leisure``, the final fits keep the time for all their inner folds."""
        kept = self.reserve(winner, MOST_INNER_FOLDS if at_leisure else FEWEST_INNER_FOLDS)
        # Trimming nearly always leaves the final fits less to do than is kept for them.
        return (
            self.clock.left
            + at_leisure * self.clock.grace / 3
            - kept
            - (self._closing(winner) if winner else 0.0)
        )

    def is_pressed(self, labels: Sequence[str], trials: Sequence[Trial], winner: Trial | None) -> bool:
        """Whether these plugins cannot all have a trial on the folds."""
        each = sum(self.expected_seconds(label, trials) for label in labels) / _LEAST_SHARE_OF_COST
        evaluating = (winner or trials[0]).costs[self._space.evaluator.label]
        needed = _USUAL_SHARE_OF_COST * (each + len(labels) * (evaluating.seconds - evaluating.fixed))
        return needed * self._waves > self._spare(winner)

    def for_trial(
        self, move: Move, trials: Sequence[Trial], winner: Trial | None, is_last: bool
    ) -> Allowance | None:
        """None if there is no time for the plan. Unless it ``is_last``, half of the time stays for other plugins."""
        plan = move.plan
        if self.clock.budget is None or not trials:
            return self.for_raw(plan)
        known, share = (winner or trials[0]).costs, _SAMPLE_SHARE if move.on_sample else 1.0
        new = {
            label: max(
                self.expected_seconds(label, trials) * share,
                _LEAST_IF_DEAR * (self._space.cost([label]) >= DEAR),
            )
            for label in plan.added_to(winner.plan if winner else None)
        }
        evaluating = known[plan.evaluator.label].seconds
        is_spare = move.is_spare and not self._space.must_select
        # A new step is paid for on every wave of folds, and again at the end if it is kept.
        spare = self._spare(winner, is_spare) - share * evaluating * self._waves
        finals = self._turns(plan) * (self._growth if is_spare else 1)
        each = spare / (2 if move.on_sample else self._waves + finals)
        if winner is not None and each < sum(new.values()):
            return None
        each = max(each if is_last else each / 2, sum(new.values()))
        # Blocks that a restarted worker has lost are made again.
        seconds = {label: _OVERRUN * known[label].seconds for label in plan.labels if label not in new}
        seconds |= {label: each / len(new) for label in new}
        rest = sum(seconds.values()) + evaluating
        seconds[plan.evaluator.label] = _OVERRUN * evaluating + each
        return Allowance(seconds, _OVERRUN * rest + 1 if winner else math.inf)

    def expected_seconds(self, label: str, trials: Sequence[Trial]) -> float:
        """The least that a plugin needs on one fold: what it took in its first trial, or a share of what it states."""
        raw = trials[0].costs[self._space.evaluator.label]
        stated = _LEAST_SHARE_OF_COST * self._space.cost([label]) * (raw.seconds - raw.fixed)
        return next((trial.costs[label].seconds for trial in trials if label in trial.costs), stated)

    def seconds_to_try(self, label: str, trials: Sequence[Trial]) -> float:
        """About how much more budget a trial of this plugin would take, with its final fits."""
        return self.expected_seconds(label, trials) / _LEAST_SHARE_OF_COST * (self._waves + 1)

    def for_final(self, trial: Trial) -> Allowance:
        """The steps of a final fit share the time that is left, and half of the grace, by what they need."""
        if self.clock.budget is None:
            return Allowance()
        left = self.clock.left + self.clock.grace / 2 - self._writing
        for folds in (MOST_INNER_FOLDS, INNER_FOLDS, FEWEST_INNER_FOLDS):
            needs = self.final_seconds(trial, folds)
            if sum(needs.values()) <= left:
                break
        stretch = max(1.0, left / (sum(needs.values()) or 1)) / self._turns(trial.plan)
        most = dict.fromkeys(trial.plan.labels, _MOST_STRETCH / self._turns(trial.plan))
        seconds = {label: own * min(stretch, most.get(label, math.inf)) + 1 for label, own in needs.items()}
        if (lacking := sum(needs.values()) - left) > 0:
            own = needs[label := trial.plan.evaluator.label]
            seconds[label] = max(_HURRIED * own, own - lacking) * stretch + 1
        return Allowance(seconds, inner_folds=folds)
