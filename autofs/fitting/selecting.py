"""Fitting a selector on one split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.plans import Step
from autofs.terms import Notice


@dataclass(frozen=True)
class Selection:
    """``kept`` is best first. ``ranking`` has all the columns offered, if the selector ranks them."""

    kept: list[str]
    ranking: list[str] | None
    reasons: Mapping[str, str]


def select(fold: FoldContext, step: Step, columns: Columns, log: JobLog, cap: int | None = None) -> Selection:
    """Columns of a kind that the selector does not take are kept, after those that it chose."""
    fold = fold.scaled(columns.scale, columns.train)
    fold.made = columns.formulas
    with fold.running(step, log):
        spec = fold.problem.plugin(step.plugin).spec
        kinds = {name: kind for name, kind in columns.kinds.items() if kind in spec.kinds}
        names = list(kinds)
        wanted = step.params.get("k") or max(1, round((step.share or 0.5) * len(names)))
        fitted, x = fold.prepare(step, columns.train, kinds, log, min(wanted, cap or wanted, len(names)))
        fitted.estimator.fit(x, fold.y)
        support = np.asarray(fitted.estimator.get_support())
        if support.shape != (len(names),):
            raise ValueError(f"get_support() has the shape {support.shape}, for {len(names)} columns")
        scores = getattr(fitted.estimator, "scores_", None)
        order = np.arange(len(names))
        if scores is not None:
            order = np.argsort(-np.nan_to_num(np.asarray(scores, dtype=float), nan=-np.inf), kind="stable")
        reasons = dict(getattr(fitted.estimator, "reasons_", None) or {})
    kept = [names[i] for i in order if support[i]]
    if len(kept) in (0, len(names)):
        what = "every column, so it changed nothing" if kept else "no column, so all are kept instead"
        log.notices.append(Notice("selector", None, f"The selector {step.label} kept {what}."))
        kept = [names[i] for i in order]
    others = [name for name in columns.kinds if name not in kinds]
    return Selection([*kept, *others], None if scores is None else [names[i] for i in order], reasons)
