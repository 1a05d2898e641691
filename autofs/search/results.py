"""What a run tells of itself: the leaderboard and the summary."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import asdict
from typing import Any

import polars as pl

from autofs.search.ending import Ending
from autofs.search.flight import MOST_TRACKED
from autofs.search.metrics import gain, shown
from autofs.search.plans import Feature
from autofs.search.problem import Problem
from autofs.search.trials import Trial
from autofs.search.verdict import sentence
from autofs.terms import Notice


def as_text_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Quote the text that a spreadsheet would run as a formula."""
    return frame.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"))


def leaderboard(trials: Sequence[Trial], ending: Ending, metric: str) -> pl.DataFrame:
    """Complete trials come first, from the best score down. A pruned trial's score is of its folds so far."""
    rows = []
    for trial in sorted(trials, key=lambda t: (t.state != "complete", not t.scores, -_gain(t, ending.raw))):
        steps = (*trial.plan.steps, trial.plan.evaluator)
        params = {
            step.label: {**step.params, **({"share": step.share} if step.share else {})}
            for step in steps
            if step.params or step.share
        }
        rows.append(
            {
                "trial": trial.number,
                "pipeline": trial.plan.title,
                "score": shown(metric, trial.loss) if trial.scores else None,
                "gain": _gain(trial, ending.raw) if trial.scores else None,
                "error": gain(trial.scores, ending.raw.scores).error if trial.scores else None,
                "columns": round(trial.columns) if trial.scores else None,
                "chosen": trial is ending.winner,
                "state": trial.state,
                "folds": len(trial.scores),
                "representations": " ".join(step.label for step in trial.plan.representations),
                "selector": trial.plan.selector.label if trial.plan.selector else "",
                "params": json.dumps(params, ensure_ascii=False),
                "seconds": round(trial.seconds, 2),
                "finished": round(trial.finished, 2),
                "note": trial.note,
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None)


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


def summary(
    problem: Problem, trials: Sequence[Trial], ending: Ending, notices: Iterable[Notice], usage: Counter[str]
) -> dict[str, Any]:
    context, verdict, saved = problem.context, ending.verdict, ending.saved
    for trial in trials:
        usage.update(trial.usage)

    def described(feature: Feature) -> dict[str, Any]:
        return {
            **asdict(feature),
            "stability": saved.used.get(feature.name, None if len(saved.used) == MOST_TRACKED else 0.0),
        }

    return {
        "target": context.target,
        "task": context.task,
        "metric": context.metric,
        "trials": len(trials),
        "verdict": verdict.word,
        "sentence": sentence(verdict, context.metric, ending.winner.is_raw, saved.is_raw),
        "holdout": {
            "raw": verdict.raw,
            "best": verdict.best,
            "gain": verdict.gain,
            "interval": list(verdict.interval),
            "chance": verdict.chance,
            "rows": len(problem.splits["holdout"][1]),
        },
        "pipeline": saved.plan.title,
        "classes": list(context.classes),
        "rows": len(problem.data.rows),
        "folds": problem.folds,
        "time": context.time,
        "group": context.group,
        "features": [described(feature) for feature in ending.refit.features],
        "dropped": [asdict(feature) for feature in ending.refit.rejected],
        "warnings": [asdict(notice) for notice in dict.fromkeys(notices)],
        "usage": {name: None if math.isnan(amount) else amount for name, amount in usage.items()},
    }


def _gain(trial: Trial, raw: Trial) -> float:
    return gain(trial.scores, raw.scores).value if trial.scores else -math.inf
