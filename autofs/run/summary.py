"""What a run tells of itself: the leaderboard and the summary."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import asdict
from typing import Any

import polars as pl

from autofs.fitting.columns import Feature
from autofs.problem.problem import Problem
from autofs.run.final_fits import FinalResult, Unfinished
from autofs.run.rule_verdict import with_rules
from autofs.scoring.intervals import gain
from autofs.scoring.metrics import Metric
from autofs.scoring.verdict import known_sentence, sentence
from autofs.search.running_trial import MOST_TRACKED
from autofs.search.trials import Trial
from autofs.table.calendar.units import time_numbers
from autofs.terms import Notice

# A refit's leaderboard has no rows to take its header from.
_COLUMNS = """trial pipeline score gain error columns chosen state folds representations selector params seconds
    finished note"""
_UNMEASURED: Mapping[str, Any] = {"gain": None, "interval": None, "together": []}


def leaderboard(trials: Sequence[Trial], final: FinalResult, metric: Metric) -> pl.DataFrame:
    """Complete trials come first, from the best score down. A pruned trial's score is of its folds so far."""
    rows = []
    for trial in sorted(trials, key=lambda t: (t.state != "complete", not t.scores, -_gain(t, final.raw))):
        steps = (*trial.plan.searched, trial.plan.evaluator)
        params = {
            step.label: {**step.params, **({"share": step.share} if step.share else {})}
            for step in steps
            if step.params or step.share
        }
        rows.append(
            {
                "trial": trial.number,
                "pipeline": trial.plan.title,
                "score": metric.shown(*trial.scores) if trial.scores else None,
                "gain": _gain(trial, final.raw) if trial.scores else None,
                "error": gain(trial.scores, final.raw.scores).error if trial.scores else None,
                "columns": round(trial.columns) if trial.is_judged else None,
                "chosen": trial is final.winner,
                "state": trial.state,
                "folds": len(trial.scores) + bool(trial.lead),
                "representations": " ".join(step.label for step in trial.plan.representations),
                "selector": trial.plan.selector.label if trial.plan.selector else "",
                "params": json.dumps(params, ensure_ascii=False),
                "seconds": round(trial.seconds, 2),
                "finished": round(trial.finished, 2),
                "note": trial.note,
            }
        )
    return pl.DataFrame(rows or {name: [] for name in _COLUMNS.split()}, infer_schema_length=None)


def failures(trials: Iterable[Trial], banned: Set[str | None]) -> list[Notice]:
    """One warning for each plugin that failed."""
    first: dict[str | None, Trial] = {}
    for trial in trials:
        if trial.state == "failed" or (trial.state == "stopped" and trial.culprit in banned):
            first.setdefault(trial.culprit, trial)
    return [
        Notice(
            "plugin",
            None,
            f"Trial {trial.number} failed{', and the run went on without the plugin' * (label in banned)}. "
            + trial.note,
        )
        for label, trial in first.items()
    ]


def unfinished_notices(final: FinalResult) -> list[Notice]:
    return [Notice("refit", None, _given_up(final.unfinished))] if final.unfinished else []


def _given_up(lost: Unfinished) -> str:
    return (
        f"The best pipeline, {lost.pipeline}, gained {lost.gain:.1%} in cross-validation but could not be finished: "
        f"{lost.reason} Run the same command again to resume."
    )


def _sentence(
    final: FinalResult, metric: Metric, trials: Sequence[Trial], untested: Mapping[str, str]
) -> str:
    why_raw = None
    if final.winner.is_raw:
        why_raw = "no pipeline beat the raw columns"
        if not trials:
            why_raw = "the features are just the raw columns"
        elif final.unfinished:
            why_raw = "a pipeline beat the raw columns but could not be finished"
        elif not any(trial.state in ("complete", "pruned") and not trial.is_raw for trial in trials):
            why_raw = "no plugin was tried against the raw columns"
        elif untested:
            why_raw = "no plugin that was tried beat the raw columns"
    return sentence(final.verdict, metric, why_raw, final.saved.is_raw)


def _no_table_used(problem: Problem, trials: Sequence[Trial]) -> str:
    judged = (step for trial in trials if trial.scores for step in trial.plan.representations)
    if trials and not any(problem.plugin(step.plugin).spec.needs_related for step in judged):
        return "No related table is used, and none was tried."
    return "No related table is used."


def summarise(
    problem: Problem,
    trials: Sequence[Trial],
    final: FinalResult,
    untested: Mapping[str, str],
    notices: Iterable[Notice],
    usage: Mapping[str, float],
) -> dict[str, Any]:
    context, verdict, saved = problem.context, final.verdict, final.saved

    def described(feature: Feature) -> dict[str, Any]:
        return {**asdict(feature), **final.gains.by_name.get(feature.name, _UNMEASURED)}

    unlisted = None if len(saved.used) == MOST_TRACKED or not trials else 0.0

    transform = final.refit.target_transform
    is_scaled = transform and (transform.changes_target or problem.data.sources.panel)
    summary: dict[str, Any] = {
        "target": context.target,
        "task": context.task,
        "metric": context.metric,
        "higher_is_better": problem.metric.higher_is_better,
        "threshold": final.refit.threshold,
        "trials": sum(trial.is_judged for trial in trials),
        "verdict": verdict.word,
        "sentence": _sentence(final, problem.metric, trials, untested),
        "holdout": {
            "raw": verdict.raw,
            "best": verdict.best,
            "gain": verdict.gain,
            "interval": list(verdict.interval),
            "chance": verdict.chance,
            "rows": len(problem.splits["holdout"][1]),
        },
        "target_transform": transform.described(str(context.target)) if transform and is_scaled else None,
        "in_use": final.scored.in_use,
        "reasons": list(final.refit.reasons),
        "seen_until": _seen_until(problem, final, trials),
        "average": dict(final.refit.average),
        "pipeline": saved.plan.title,
        "untested": dict(untested),
        "on_sample": _only_on_sample(trials),
        "unfinished": final.unfinished and asdict(final.unfinished),
        "classes": list(context.classes),
        "rows": len(problem.data.rows),
        "folds": problem.folds if trials else 0,
        "time": context.time,
        "group": context.group,
        "split": _other_split(problem),
        "found_split": problem.data.found_split and asdict(problem.data.found_split),
        "gap": context.gap,
        "features": [
            {**described(one), "stability": saved.used.get(one.name, unlisted)}
            for one in final.refit.features
        ],
        "dropped": [described(one) for one in final.refit.rejected],
        "gain_curve": list(final.gains.curve),
        "gain_rows": final.gains.rows,
        "gain_on_sample": final.gains.on_sample,
        "other_gains": dict(final.gains.others),
        "trimming": final.trimming,
        "warnings": [asdict(notice) for notice in dict.fromkeys(notices)],
        "usage": {name: None if math.isnan(amount) else amount for name, amount in usage.items()},
    }
    if problem.data.joins and not final.refit.reads_related:
        summary["sentence"] = f"{_no_table_used(problem, trials)} {summary['sentence']}"
    if (raw := final.known[0]) and (best := final.known[1]):
        known = {
            "raw": problem.metric.shown(raw),
            "best": problem.metric.shown(best),
            "gain": gain([best], [raw]).value,
        }
        summary["holdout"]["known"] = known
        summary["sentence"] += known_sentence(problem.metric, str(context.group), known["raw"], known["best"])
    summary = with_rules(summary, final, problem.metric)
    summary = final.scored.naive.added_to(summary, problem.metric) if final.scored.naive else summary
    return (
        summary | {"sentence": f"{summary['sentence']} {_given_up(final.unfinished)}"}
        if final.unfinished
        else summary
    )


def _only_on_sample(trials: Sequence[Trial]) -> list[str]:
    in_full = {label for trial in trials if trial.scores for label in trial.plan.labels}
    return [
        *dict.fromkeys(
            one for trial in trials if trial.lead for one in trial.plan.labels if one not in in_full
        )
    ]


def _seen_until(problem: Problem, final: FinalResult, trials: Sequence[Trial]) -> float | None:
    """The time of the last row that the features may have been chosen on. A refit cannot tell, and says its last."""
    data = problem.data
    chose_again = any(notice.kind == "refit" for notice in final.refit.notices)
    rows = problem.splits["holdout"][0] if trials and not chose_again else data.rows
    return None if (times := data.times) is None else float(time_numbers(times)[rows].max())


def _other_split(problem: Problem) -> str | None:
    if problem.data.first_validation is not None:
        return "your validation rows"
    if (found := problem.data.found_split) and found.by == "order":
        return "the last in the table's order"
    return "the test side of your last split" if problem.data.splitter.given else None


def _gain(trial: Trial, raw: Trial) -> float:
    return gain(trial.scores, raw.scores).value if trial.scores else -math.inf
