"""Replaying the past: at each cut-off a run's features are fitted on what was known then, and score what followed."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.fitting.jobs import Job, JobResult
from autofs.fitting.plans import Plan
from autofs.problem.problem import Problem
from autofs.problem.settings import VERDICT_TIMES, sampled
from autofs.report import write_report
from autofs.run.driver import started
from autofs.run.refit import Changes, Refit, finished, read_finished, read_refit
from autofs.run.watcher import Watcher
from autofs.scoring.splits import Split
from autofs.search.budget import Clock
from autofs.storage.files import replacing
from autofs.storage.run_folder import BACKTEST
from autofs.table.calendar.units import SECOND, as_times, shown, time_numbers
from autofs.table.calendar.zones import to_local
from autofs.terms import Notice

_FEWEST_ROWS = 20


def backtest(folder: Path, table: str | None, count: int, changes: Changes, watcher: Watcher) -> pl.DataFrame:
    """Write ``backtest.csv``, and the report with it. By default the rows are the run's own table, as it is now."""
    summary, _, own_table = read_finished(folder)
    if summary["time"] is None or summary["task"] == "clustering":
        raise UserError("A backtest needs a target and a time, and this run lacks one. Fit it with --time.")
    setup = read_refit(folder, table or own_table, (), changes)[1]
    assert isinstance(setup.course, Refit)
    problem, job, clock = setup.problem, setup.course.job, Clock(watcher.started or time.monotonic(), None)
    splits = [*_usable(problem, problem.data.setting.replayed(problem.data, count), watcher)]
    if not splits:
        raise UserError("No cut-off has enough finished labels before it. A backtest needs a longer history.")
    both = (replace(job, part="holdout"), Job(Plan(job.plan.evaluator), "holdout"))
    most = VERDICT_TIMES * setup.sizes.rows
    jobs = [
        replace(one, split=sampled(problem.data.splitter, split, most)) for split in splits for one in both
    ]
    with started(setup, None, clock, watcher) as run:
        results = [*map(finished, run.run_all(jobs, "backtesting"))]
    rows = zip(jobs[::2], results[::2], results[1::2], strict=True)
    found = pl.DataFrame(
        [_row(problem, job.split, own, raw, summary["seen_until"]) for job, own, raw in rows if job.split]
    )
    with replacing(folder / BACKTEST) as (draft,):
        draft.write_text(found.write_csv(), encoding="utf-8")
    write_report(folder)
    return found


def _usable(problem: Problem, splits: Sequence[Split], watcher: Watcher) -> Iterator[Split]:
    y, needs_both = problem.data.y, problem.metric.needs_both_classes
    assert y is not None
    for train, test in splits:
        if len(train) >= _FEWEST_ROWS and y[train].std() and (y[test].std() or not needs_both):
            yield train, test
        else:
            cutoff = _shown(problem, _start(problem, test))
            watcher.warn(
                Notice("backtest", None, f"{cutoff} is left out: it has too few rows, or only one outcome.")
            )


def _row(
    problem: Problem, split: Split, own: JobResult, raw: JobResult, seen_until: float | None
) -> dict[str, Any]:
    """The baseline is the user's, or else a rule that needs no model, or else the model of the raw columns."""
    times = problem.data.times
    assert own.score and raw.score and times is not None
    rivals = {rule.kind: rule.score for rule in raw.rules} | ({"naive": own.naive.naive} if own.naive else {})
    kind, rival = next(iter((rivals | {"raw": raw.score}).items()))
    start, gap = (
        _start(problem, split[1]),
        problem.context.gap * (SECOND if times.dtype == pl.Datetime else 1),
    )
    return {
        "cutoff": _shown(problem, start),
        "rows": len(split[1]),
        "score": problem.metric.shown(own.score),
        "baseline": problem.metric.shown(rival),
        "baseline_is": kind,
        "trained_on": len(split[0]),
        # The search's labels reach a gap past its last row.
        "seen": seen_until is None or start <= seen_until or start < seen_until + gap,
    }


def _start(problem: Problem, rows: Any) -> float:
    times = problem.data.times
    assert times is not None
    return float(time_numbers(times.gather(rows)).min())


def _shown(problem: Problem, moment: float) -> str:
    times = problem.data.times
    assert times is not None
    zone = problem.data.zones.get(times.name)
    return shown(as_times(to_local(np.array([moment]), zone), times.dtype == pl.Datetime)[0])
