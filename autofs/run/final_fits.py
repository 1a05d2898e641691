"""The end of a run: the winner's fit for the verdict, and the refit on all rows."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass

from autofs.errors import UserError
from autofs.fitting.jobs import Failure, Job, JobResult
from autofs.fitting.problem import Part
from autofs.scoring.intervals import gain, training_error
from autofs.scoring.verdict import Verdict, is_refuted, judge
from autofs.search.loop import Loop
from autofs.search.ranking import best_raw
from autofs.search.trials import Trial
from autofs.terms import Notice

# The share of the budget that the raw table's own final fits may plan on.
_RAW_SHARE = 0.3
log = logging.getLogger("autofs")


@dataclass(frozen=True)
class FinalResult:
    """``winner`` is the trial that the verdict is about, and ``saved`` the one whose refit is kept."""

    verdict: Verdict
    raw: Trial
    winner: Trial
    saved: Trial
    refit: JobResult


class FinalFits:
    """Fits trials for the holdout and on all rows, once each."""

    def __init__(self, loop: Loop, metric: str) -> None:
        self._loop, self._metric = loop, metric
        self._done: dict[tuple[str, Part], JobResult | Failure] = {}
        self.interrupted = False
        self.notices: list[Notice] = []
        self.usage: Counter[str] = Counter()

    def secure_raw(self) -> None:
        """Have the raw table's pipeline ready, so that there is one to save whatever happens later.

        Its holdout score is not looked at until the verdict.
        """
        raw = self._loop.trials[0]
        parts: tuple[Part, ...] = ("holdout", "all") if self._loop.space.allows(raw) else ("holdout",)
        for result in self._fit(raw, parts, _RAW_SHARE):
            if isinstance(result, Failure):
                raise UserError(f"The raw table could not be fitted on all of its rows: {_why(result)}")

    def finish(self) -> FinalResult:
        loop = self._loop
        while True:
            winner, raw = loop.winner, best_raw(loop.trials)
            if winner is None or raw is None:
                notes = [trial.note for trial in loop.trials if trial.note] or [
                    "There was no time to try one"
                ]
                raise UserError(f"No pipeline that the recipe allows was finished. {notes[-1].rstrip('.')}.")
            if winner.is_raw:
                raw = winner
            if isinstance(self._fit(raw, ("holdout",))[0], Failure):
                winner, raw = loop.trials[0] if winner is raw else winner, loop.trials[0]
            (reference,) = self._fit(raw, ("holdout",))
            scored, refit = self._fit(winner, ("holdout", "all"))
            if isinstance(reference, Failure):
                raise UserError(f"The raw table could not be scored for the verdict: {_why(reference)}")
            if isinstance(scored, JobResult) and isinstance(refit, JobResult):
                break
            self._give_up(winner, scored if isinstance(scored, Failure) else refit)  # type: ignore[arg-type]
        assert scored.score and reference.score
        training = training_error(winner.scores, raw.scores)
        verdict = judge(self._metric, scored.score, reference.score, scored.chance, training)
        if is_refuted(verdict, gain(winner.scores, raw.scores)) and loop.space.allows(raw):
            (fallback,) = self._fit(raw, ("all",))
            if isinstance(fallback, Failure):
                raise UserError(f"The raw table could not be refitted: {_why(fallback)}")
            return FinalResult(verdict, raw, winner, raw, fallback)
        return FinalResult(verdict, raw, winner, winner, refit)

    def _give_up(self, trial: Trial, failure: Failure) -> None:
        """Fall back on the best pipeline without the plugin at fault, or on the raw table if time is out."""
        loop = self._loop
        blamed = {failure.label} & {*trial.plan.labels} or set(trial.plan.labels)
        if not blamed or blamed & loop.space.required:
            raise UserError(f"The pipeline could not be refitted on all rows: {_why(failure)}")
        message = (
            f"The best pipeline, {trial.plan.title}, could not be finished and was set aside: {_why(failure)}"
        )
        self.notices.append(Notice("refit", None, message))
        loop.banned |= set(map(str, blamed))
        loop.elect()

    def _fit(self, trial: Trial, parts: tuple[Part, ...], share: float = 1.0) -> list[JobResult | Failure]:
        loop, key = self._loop, trial.plan.key
        allowance = loop.budget.for_final(trial, share)
        tickets = {
            part: loop.dispatcher.submit(Job(trial.plan, part, allowance.seconds), allowance.limit)
            for part in parts
            if (key, part) not in self._done
        }
        try:
            while any(ticket.result is None for ticket in tickets.values()):
                clock = loop.budget.clock
                for ticket in loop.dispatcher.queue:
                    ticket.limit = clock.left + clock.grace
                try:
                    loop.tick("fitting" if share < 1 else "final fit:")
                except KeyboardInterrupt:
                    if share < 1 or self.interrupted:
                        raise
                    self.interrupted = True
                    log.warning("The pipeline is nearly saved. Press Ctrl-C again to give it up.")
        finally:
            for part, ticket in tickets.items():
                loop.dispatcher.cancel(ticket, stop=True)
                if ticket.result is not None:
                    self._done[key, part] = ticket.result
                    self.usage.update(ticket.result.usage)
        return [self._done[key, part] for part in parts]


def _why(failure: Failure) -> str:
    advice = " Raise --budget." if failure.late else ""
    return f"{failure.label or 'autofs'}: {failure.reason.rstrip('.')}.{advice}"
