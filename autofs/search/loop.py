"""The search itself: ask for plans, run their folds, and tell the study, until time or ideas run out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, takewhile
from typing import TYPE_CHECKING

from autofs.errors import UserError
from autofs.execution.dispatch import Dispatcher
from autofs.execution.interrupts import uninterrupted
from autofs.fitting.jobs import Activity, Failure
from autofs.recipe.schema import Search
from autofs.scoring.intervals import gain
from autofs.search.budget import Allowance, Budget
from autofs.search.planner import (
    SAMPLED,
    Move,
    found_nothing,
    gain_rates,
    one_change,
    opening_moves,
    raw_moves,
)
from autofs.search.ranking import beats, best_raw, pick_winner
from autofs.search.running_trial import RunningTrial
from autofs.search.space import SearchSpace
from autofs.search.trials import Trial

if TYPE_CHECKING:
    # Importing Optuna takes a second, which the driver spends while its workers start.
    from autofs.search.study import Study

# After this many draws that were tried before or do not fit in the time, the space counts as used up.
_MOST_DRAWS = 24
# The draws that stay next to the best plan, before the search looks further.
_NEARBY_DRAWS = 16
# A model with fewer trees loses a few percent, which is no reason to give up a lead of this size.
_WORTH_HURRYING = 0.1


@dataclass(frozen=True)
class Progress:
    """What a progress bar shows. ``gain`` is the best so far, in cross-validation."""

    elapsed: float
    budget: float | None
    trials: int
    total: int | None
    gain: float | None
    activity: str


class Loop:
    """``banned`` plugins failed or had no candidates. ``without_candidates`` keeps the latter's unrecorded trials."""

    def __init__(
        self,
        settings: Search,
        space: SearchSpace,
        study: Study,
        budget: Budget,
        dispatcher: Dispatcher,
        folds: int,
        show: Callable[[Progress], None],
    ) -> None:
        self.settings, self.space, self.study, self.budget = settings, space, study, budget
        self.dispatcher, self._folds, self._show = dispatcher, folds, show
        self.trials = study.trials
        self._running: list[RunningTrial] = []
        self._earlier = self.trials[-1].finished if self.trials else 0.0
        self._resumed_at = len(self.trials)
        self.banned: set[str] = set()
        self.without_candidates: dict[str, Trial] = {}
        # The plugins whose turn was passed over.
        self.short_of_time: set[str] = set()
        self._set_aside: set[Trial] = set()
        self.winner: Trial | None = None
        self._gain: float | None = None
        for trial in self.trials:
            self._ban(trial)
        self.elect()

    def run(self, until: int | None = None) -> str:
        """Search until there are ``until`` trials or a limit is reached, and return why it ended."""
        most = min(until or math.inf, self.settings.trials or math.inf)
        try:
            while True:
                final = self._launch(most, strict=until is not None)
                if not self._running:
                    return final
                self.tick()
                with uninterrupted():
                    self._advance()
                    self._record_finished()
        finally:
            for running in self._running:
                running.end(self.dispatcher, "stopped")
            self._running.clear()

    def tick(self, activity: str | None = None) -> None:
        self.dispatcher.step()
        doing = next(
            (t.activity for t in self.dispatcher.running.values() if t.activity.label), Activity(None)
        )
        words = " ".join(filter(None, (activity, doing.label, doing.text)))
        clock = self.budget.clock
        self._show(
            Progress(
                clock.elapsed,
                clock.budget,
                sum(one.is_judged for one in self.trials),
                self.settings.trials,
                self._gain,
                words,
            )
        )

    @property
    def _counted(self) -> int:
        """Failures count for half, so that a search of nothing else still ends."""
        return max(sum(trial.is_judged for trial in self.trials), len(self.trials) // 2)

    def candidates(self) -> list[Trial]:
        """The complete trials that the recipe allows to be saved."""
        return [trial for trial in self.trials if trial.state == "complete" and self.space.allows(trial)]

    def elect(self, without: Iterable[Trial] = ()) -> None:
        """Pick the winner among the candidates that there is time to finish. Those ``without`` stay out for good."""
        self._set_aside.update(without)
        candidates = [trial for trial in self.candidates() if trial not in self._set_aside]
        in_time = [trial for trial in candidates if trial is self.winner or self.budget.can_finish(trial)]
        self.winner, raw = pick_winner(in_time or candidates, self.space.evidence), best_raw(self.trials)
        best = None if in_time == candidates else pick_winner(candidates, self.space.evidence)
        is_far_ahead = best and self.winner and gain(best.scores, self.winner.scores).value > _WORTH_HURRYING
        if best and is_far_ahead and self.budget.can_hurry(best):
            self.winner = best
        if self.winner and raw:
            # Without labels all columns are the ideal, and the question is how near to them a few come.
            self._gain = None if self.space.is_reconstruction else gain(self.winner.scores, raw.scores).value

    def _launch(self, most: float, strict: bool) -> str:
        slots = len(self.dispatcher.pool.slots)
        # Run trials in parallel only when there are more workers than folds.
        window = 1 if slots <= self._folds or self.winner is None else math.ceil(1.5 * slots / self._folds)
        # A trial on a sample has one job, so each worker gets one.
        while sum(1 / min(slots, self._folds) if one.rows else 1 for one in self._running) < window - 0.01:
            # A recipe's requirements are tried even if the trials are spent on the raw table.
            if self._counted + len(self._running) >= most and (self.winner or strict):
                return "trials"
            if self._out_of_patience():
                return "patience"
            running, short_of_time = self._next()
            if running is None:
                return "budget" if short_of_time else "exhausted"
            running.advance(self.dispatcher)
            self._running.append(running)
        return ""

    def _next(self) -> tuple[RunningTrial | None, bool]:
        # A trial that was stopped for time gets another chance when the run is resumed.
        past: list[Trial | RunningTrial] = [*self._running]
        past += [t for t in self.trials if t.number >= self._resumed_at or t.state != "stopped"]
        keys = {attempt.plan.key for attempt in past if not attempt.rows}
        made = {attempt.move for attempt in past} - {"raw", SAMPLED}
        untried = {label for label in self.space.representations if f"add {label}" not in made} - self.banned
        short_of_time, is_spent = False, self.winner is not None and self.budget.is_spent(self.winner)
        for move in self._moves():
            plan, rows = move.plan, self.budget.sample_rows * move.on_sample
            if plan.key in keys or move.name in made or (move.on_sample and not self._samples):
                continue
            if not rows and any(running.rows for running in self._running):
                # The samples that are under way decide what comes next.
                return None, short_of_time
            is_last = untried <= {*plan.labels}
            if not is_spent and (allowance := self.budget.for_trial(move, self.trials, self.winner, is_last)):
                return self._running_trial(move, allowance, rows), False
            short_of_time = True
            if move.name != SAMPLED:
                self.short_of_time.update(plan.labels)
        return None, short_of_time

    @property
    def _samples(self) -> bool:
        """A number of trials gives the same result in every process, and asks for full ones."""
        return bool(self.budget.sample_rows) and not self.settings.trials

    def _running_trial(self, move: Move, allowance: Allowance, rows: int) -> RunningTrial:
        evidence, added = self.space.evidence, move.plan.added_to(self.winner.plan if self.winner else None)
        may_be_pruned = move.name != "raw" and (
            move.name == SAMPLED or {*evidence.default_plugins, *evidence.standing}.isdisjoint(added)
        )
        free = {*range(self._folds)} - {running.first for running in self._running}
        return RunningTrial(
            move.plan,
            move.name,
            self.winner,
            replace(allowance, limit=min(allowance.limit, self.settings.timeout)),
            self._folds,
            self.space.required,
            may_be_pruned,
            rows,
            min(free, default=0) if rows else 0,
        )

    def _moves(self) -> Iterator[Move]:
        yield from raw_moves(self.space, self.trials)
        if self.settings.sampler == "tpe" or self.winner is None:
            is_pressed = partial(self.budget.is_pressed, trials=self.trials, winner=self.winner)
            yield from opening_moves(self.space, self.trials, self.winner, self.banned, is_pressed)
        if self.winner is not None:
            rates = gain_rates(self.space, self.trials, timed=self.budget.clock.budget is not None)
            left_out = self.banned | found_nothing(self.trials) - self.space.required
            for attempt in range(_MOST_DRAWS):
                draw = attempt + _MOST_DRAWS * len(self._running)
                plan = self.study.sample(left_out, draw)
                if self.settings.sampler == "tpe" and attempt < _NEARBY_DRAWS:
                    plan = one_change(self.space, self.winner, plan, rates, hash((len(self.trials), draw)))
                yield Move(SAMPLED, plan, is_spare=True)

    def _out_of_patience(self) -> bool:
        if self.settings.trials or self.winner is None:
            return False
        sampling = next((trial.number for trial in self.trials if trial.move == SAMPLED), len(self.trials))
        # A winner that is only smaller than the last one is no reason to search on.
        gained = [
            t.number + 1
            for t in self.trials
            if t.parent is not None and t.state == "complete" and beats(t, self.trials[t.parent])
        ]
        return len(self.trials) - max(sampling, self._resumed_at, *gained) >= self.settings.patience

    def _advance(self) -> None:
        spent = bool(self.trials) and self.budget.is_spent(self.winner)
        for running in self._running:
            running.advance(self.dispatcher)
            if spent and running.state is None:
                running.end(self.dispatcher, "stopped", Failure(None, "the budget ended", late=True))

    def _record_finished(self) -> None:
        if self.budget.clock.budget is None:
            # One at a time and in order, so that the same trials are asked for however long each takes.
            finished = list(takewhile(lambda running: running.state, self._running[:1]))
        else:
            finished = [running for running in self._running if running.state]
        for running in finished:
            self._running.remove(running)
            trial = running.as_trial(len(self.trials), self._earlier + self.budget.clock.elapsed)
            if running.no_candidates:
                self.without_candidates |= dict.fromkeys(running.no_candidates, trial)
                self.banned |= running.no_candidates
                continue
            self._raise_if_fatal(trial)
            reference = next(chain(self.trials, [trial]))
            self.study.record(trial, 1 - gain(trial.scores, reference.scores).value if trial.scores else None)
            self._ban(trial)
            self.elect()

    def _ban(self, trial: Trial) -> None:
        """Go on without a plugin that fails, unless it has worked in another trial."""
        stopped_now = trial.state == "stopped" and trial.number >= self._resumed_at
        if trial.culprit in trial.plan.labels and (
            (trial.state == "failed" and not trial.rows) or stopped_now
        ):
            worked = any(trial.culprit in other.plan.labels and other.scores for other in self.trials)
            if not worked:
                self.banned.add(str(trial.culprit))

    def _raise_if_fatal(self, trial: Trial) -> None:
        """Such a trial is not recorded, so that the run starts cleanly once the cause is mended."""
        if trial.state in ("complete", "pruned"):
            return
        advice = " Raise --budget, or lower search.rows." if trial.state == "stopped" else ""
        if not self.trials:
            raise UserError(f"The raw table could not be scored. {trial.note.rstrip('.')}.{advice}")
        if trial.culprit in self.space.evidence.standing and trial.state == "failed":
            raise UserError(f"The recipe's features could not be computed. {trial.note.rstrip('.')}.")
        if self.winner is None and self.budget.is_spent(None):
            raise UserError(
                f"The budget ended before any pipeline that the recipe allows was scored.{advice}"
            )
        if self.winner is None and trial.culprit in self.space.required:
            raise UserError(f"A plugin that the recipe requires failed. {trial.note.rstrip('.')}.{advice}")
