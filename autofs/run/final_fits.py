"""The end of a run: the winner's fit for the verdict, and its refit on all rows."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autofs.errors import UserError
from autofs.fitting.jobs import Failure, Job, JobResult, ScoredRule
from autofs.fitting.plans import RAW
from autofs.problem.problem import FEWEST_INNER_FOLDS, Problem
from autofs.run.feature_gains import FeatureGains, measure_gains
from autofs.run.trimming import Trimmed, trimmed
from autofs.scoring.intervals import gain, gains_by_split, training_error
from autofs.scoring.metrics import Score
from autofs.scoring.verdict import Verdict, is_refuted, judge
from autofs.search.budget import Allowance
from autofs.search.loop import Loop
from autofs.search.ranking import beats, best_raw, pick_winner
from autofs.search.trials import Trial
from autofs.table.cells import quoted
from autofs.terms import Notice, Part

# The winner's representations, and then the next best pipeline, get this multiple of their expected time.
_STRETCH = 1.5
# A pipeline whose final fits take at most this share of the winner's time is fitted first, in case the winner overruns.
_FALLBACK_SHARE = 0.15

log = logging.getLogger("autofs")


@dataclass(frozen=True)
class Unfinished:
    """The search's best pipeline, which was given up. ``gain`` is its lead in cross-validation."""

    pipeline: str
    gain: float
    reason: str


@dataclass(frozen=True)
class FinalResult:
    """``winner`` is the trial that the verdict is about, and ``saved`` the one whose refit is kept.

    ``scored`` is the saved trial's fit for the verdict. ``known`` has the raw columns' and the winner's scores on
    rows of known groups, if those were tested too.
    """

    verdict: Verdict
    raw: Trial
    winner: Trial
    saved: Trial
    refit: JobResult
    unfinished: Unfinished | None
    scored: JobResult
    gains: FeatureGains
    known: tuple[Score | None, Score | None]
    rules: Sequence[ScoredRule] = ()
    trimming: Mapping[str, Any] | None = None


class FinalFits:
    """Fits the raw table before the search goes on, and the best pipeline that can be finished after it."""

    def __init__(self, loop: Loop, problem: Problem) -> None:
        self._loop, self._context, self._metric = loop, problem.context, problem.metric
        self._has_like_folds = problem.data.setting.has_like_folds
        self._has_few_periods = problem.data.setting.has_few_periods(
            problem.data, problem.splits["holdout"][1]
        )
        self._done: dict[Trial, dict[Part, JobResult]] = {}
        self._trimmed: dict[Trial, Trimmed] = {}
        self._failures: dict[Trial, Failure] = {}
        self._notices: list[Notice] = []
        self._searching = True
        self.interrupted = False
        self.usage: Counter[str] = Counter()

    def fit_raw(self) -> None:
        """Have a pipeline to save whatever happens later. Its holdout score is not looked at until the verdict."""
        raw = self._loop.trials[0]
        if not self._fit(raw):
            raise UserError(
                f"The raw table could not be fitted on all of its rows: {_why(self._failures[raw])}"
            )
        label = raw.plan.evaluator.label
        costs = [raw.costs[label], *(done.costs[label] for done in self._done[raw].values())]
        fold, *finals = (cost.seconds - cost.fixed for cost in costs)
        # A worker answers in about a third of the time that it takes to import its models too.
        self._loop.budget.restart_seconds = 3 * self._loop.dispatcher.pool.start_seconds
        self._loop.budget.measure_finals(max(finals) / max(fold, 1e-3))

    def finish(self) -> FinalResult:
        loop, self._searching = self._loop, False
        raw, first = best_raw(loop.trials), loop.winner
        assert raw is not None
        # The raw table under a tuned evaluator gives way to the first, which is fitted already.
        if not self._fit(raw):
            raw = loop.trials[0]
        self._fit_fallback()
        while (winner := loop.winner) and not winner.is_raw and not self._fit(winner):
            blamed = self._failures[winner].label
            doubtful = (one for one in loop.trials if blamed in one.plan.labels and one not in self._done)
            loop.elect(without=[winner, *doubtful])
        if winner is None:
            if first in self._failures:
                raise UserError(
                    f"The pipeline could not be refitted on all rows: {_why(self._failures[first])}"
                )
            notes = [trial.note for trial in loop.trials if trial.note] or ["There was no time to try one"]
            raise UserError(f"No pipeline that the recipe allows was finished. {notes[-1].rstrip('.')}.")
        found = self._done.get(winner, self._done[raw])["holdout"]
        # A recipe's own features may all be idle.
        is_plain = not (winner.plan.selects or found.average) and all(
            one.plugin == RAW for one in found.features
        )
        winner = raw if winner.is_raw or (is_plain and loop.space.allows(raw)) else winner
        scored, reference = (self._done[trial]["holdout"] for trial in (winner, raw))
        assert scored.score and reference.score
        training = training_error(winner.scores, raw.scores) if self._has_like_folds else 0.0
        periods = gains_by_split(winner.scores, raw.scores) if self._has_few_periods else []
        verdict = judge(self._metric, scored.score, reference.score, scored.chance, training, periods)
        is_learned = any(done.is_learned for done in self._done[winner].values())
        refuted = is_refuted(verdict, gain(winner.scores, raw.scores), is_learned) and loop.space.allows(raw)
        saved = raw if refuted else winner
        refit = self._refit_of(saved)
        refit = replace(refit, notices=[*reference.notices, *refit.notices, *self._notices])
        unfinished = self._unfinished(winner, raw)
        own = [one for one in (*found.features, *found.rejected) if one.name in found.named]
        gains = (
            self._gains(found, reference.score, saved, [one.name for one in own])
            # Features that were chosen again are not the ones that the holdout could measure.
            if (own or not saved.is_raw) and not any(one.kind == "refit" for one in refit.notices)
            else FeatureGains()
        )
        if saved.is_raw:
            refit, gains = replace(refit, rejected=own), replace(gains, curve=(), others={}, on_sample=None)
        return FinalResult(
            verdict,
            raw,
            winner,
            self._trimmed[saved].trial,
            refit,
            unfinished,
            self._done[saved]["holdout"],
            gains,
            (reference.known, scored.known),
            reference.rules,
            self._trimmed[saved].facts,
        )

    def _fit_fallback(self) -> None:
        """A worker that is stopped takes seconds to start again, which may leave no time for any next best."""
        loop, budget = self._loop, self._loop.budget
        if budget.clock.budget is None or loop.winner is None or loop.winner.is_raw:
            return
        needed = sum(budget.final_seconds(loop.winner).values())
        cheap = [
            trial
            for trial in loop.candidates()
            if trial.is_raw or sum(budget.final_seconds(trial).values()) <= _FALLBACK_SHARE * needed
        ]
        fallback = pick_winner(cheap, loop.space.evidence)
        is_tight = 3 * needed > budget.clock.left + budget.clock.grace
        if is_tight and fallback and not fallback.is_raw and self._fit(fallback, briefly=True):
            budget.fitted.add(fallback)

    def _gains(self, scored: JobResult, raw: Score, saved: Trial, own: list[str]) -> FeatureGains:
        if self._context.task == "clustering":
            return FeatureGains()
        return measure_gains(
            scored, raw, saved.plan, own, lambda jobs: self._spare(jobs, self._loop.budget.left_for_gains)
        )

    def _trim(self, trial: Trial) -> Trimmed:
        failures: list[Failure] = []

        def run(jobs: Sequence[Job]) -> list[JobResult]:
            results = self._spare(jobs, lambda: self._loop.budget.left_to_trim(trial))
            failures.extend(one for one in results if isinstance(one, Failure) and not one.late)
            done = [result for result in results if isinstance(result, JobResult)]
            return done * (len(done) == len(jobs))

        raw, space = self._loop.trials[0], self._loop.space
        if self._context.task == "clustering" or space.evidence.refit_chooses:
            return Trimmed(trial)
        cut = trimmed(trial, raw, space, self._has_like_folds, run)
        self._notices += [
            Notice("gain", None, f"Fewer features could not be tested. {_why(one)}") for one in failures[:1]
        ]
        return replace(cut, facts=None) if failures else cut

    def _spare(self, jobs: Sequence[Job], left: Callable[[], float]) -> list[JobResult | Failure | None]:
        """Jobs that the run can do without, in the seconds that are ``left`` for them."""
        limit = min(self._loop.settings.timeout, max(0.0, left()) + 1)
        results = self._loop.dispatcher.run_all(
            jobs, limit, self._tick, lambda: 0 if self.interrupted else left()
        )
        for result in filter(None, results):
            self.usage.update(result.usage)
        return results

    def _refit_of(self, trial: Trial) -> JobResult:
        """With what only the verdict's fit knows, since that one ran the selector."""
        scored, refit = self._done[trial]["holdout"], self._done[trial]["all"]
        reasons = {feature.name: feature.reason for feature in scored.features}
        features = [replace(one, reason=reasons.get(one.name, one.reason)) for one in refit.features]
        notices = [*scored.notices, *refit.notices]
        differing = reasons.keys() ^ {one.name for one in features}
        if differing and self._loop.space.evidence.refit_chooses:
            message = (
                "data.gap leaves the search under a third of the rows, so the saved features were chosen again on all "
                "of them. The verdict is of the same plugins on the fewer rows. autofs refit measures each feature."
            )
            notices.append(Notice("refit", None, message))
        elif differing:
            message = (
                f"A plugin made other columns on all rows than for the verdict: {quoted(sorted(differing))}."
            )
            notices.append(Notice("plugin", None, message))
        return replace(refit, features=features, rejected=scored.rejected, notices=notices)

    def _unfinished(self, winner: Trial, raw: Trial) -> Unfinished | None:
        best = pick_winner(self._loop.candidates(), self._loop.space.evidence)
        if (
            best is None
            or best.is_raw
            or best in self._done
            or not (best in self._failures or beats(best, winner))
        ):
            return None
        failure = self._failures.get(best) or Failure(None, "there was no time to fit it on all rows", True)
        return Unfinished(best.plan.title, gain(best.scores, raw.scores).value, _why(failure))

    def _fit(self, trial: Trial, briefly: bool = False) -> bool:
        """Whether the trial now has its fit for the verdict and, if it may be saved, its refit."""
        if trial in self._done:
            return True
        budget, evidence = self._loop.budget, self._loop.space.evidence
        cut = self._trimmed[trial] = Trimmed(trial) if briefly else self._trim(trial)
        plan = cut.trial.plan
        allowance = budget.for_raw(plan, final=True) if self._searching else budget.for_final(cut.trial)
        allowance = replace(allowance, inner_folds=FEWEST_INNER_FOLDS) if briefly else allowance
        kept = evidence.standing if evidence.chooses_anew else cut.trial.choices
        choices = {
            label: one for label, one in cut.trial.choices.items() if label in kept or one.weight is not None
        }
        jobs = [
            Job(
                plan,
                "holdout",
                allowance.seconds,
                choices,
                allowance.inner_folds,
                without=cut.without,
                order=cut.order,
            )
        ]
        jobs += [replace(jobs[0], part="all")] * self._loop.space.allows(trial)
        if evidence.refit_chooses and jobs[1:] and not plan.selects:
            jobs[1] = replace(
                jobs[1], choices={label: choices[label] for label in evidence.standing & {*choices}}
            )
        # The refit waits for the verdict's fit if that has still to choose or select columns.
        waits = plan.selects or any(step.label not in choices for step in plan.representations)
        results = self._run(trial, jobs[: 1 if waits else 2], allowance)
        if results and waits:
            results += self._run(trial, [jobs[1].repeating(results[0])], allowance)
        if len(results) == len(jobs):
            self._done[trial] = {job.part: result for job, result in zip(jobs, results, strict=True)}
        return trial in self._done

    def _run(self, trial: Trial, jobs: list[Job], allowance: Allowance) -> list[JobResult]:
        """The jobs' results, or none if any of them fails."""
        loop, clock = self._loop, self._loop.budget.clock
        queued = [loop.dispatcher.submit(job, min(allowance.limit, loop.settings.timeout)) for job in jobs]
        spared = {label: self._time_for_next_best(trial, label, allowance) for label in trial.plan.labels}
        try:
            while not all(isinstance(one.result, JobResult) for one in queued):
                for one in queued:
                    margin = spared.get(one.activity.label or "", 0.0)
                    if one.result is None and not self._searching and clock.left + clock.grace < margin:
                        loop.dispatcher.stop_late(one, "its final fit did not end in time")
                    if isinstance(one.result, Failure):
                        self._failures[trial] = one.result
                        return []
                self._tick()
        finally:
            for one in queued:
                loop.dispatcher.cancel(one, stop=True)
                self.usage.update(one.result.usage if one.result else {})
        return [one.result for one in queued if isinstance(one.result, JobResult)]

    def _time_for_next_best(self, trial: Trial, label: str, allowance: Allowance) -> float:
        """The seconds to keep for the best pipeline without this step of the trial, should it overrun."""
        budget = self._loop.budget
        needs = budget.final_seconds(trial, allowance.inner_folds)
        others = [one for one in self._loop.candidates() if label not in one.plan.labels]
        other = pick_winner(others, self._loop.space.evidence)
        if other is None or other.is_raw or other in budget.fitted:
            return 0.0
        most = (
            budget.clock.left + budget.clock.grace - _STRETCH * sum(needs[step] for step in trial.plan.labels)
        )
        # Stopping the step costs a worker, and this fit may have to wait for one too.
        return max(
            0.0, min(_STRETCH * budget.reserve(other) + budget.restart_seconds, most - budget.restart_seconds)
        )

    def _tick(self) -> None:
        try:
            self._loop.tick("fitting" if self._searching else "final fit:")
        except KeyboardInterrupt:
            if self._searching or self.interrupted:
                raise
            self.interrupted = True
            log.warning("The pipeline is nearly saved. Press Ctrl-C again to give it up.")


def _why(failure: Failure) -> str:
    advice = " A larger --budget or search.timeout gives it more time." if failure.late else ""
    return f"{f'{failure.label}: ' * bool(failure.label)}{failure.reason.rstrip('.')}.{advice}"
