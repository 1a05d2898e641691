"""A backtest in words, and as a chart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from autofs.report.charts import Chart, Dot, Scale, Shape, Tick
from autofs.report.figures import counted, figure
from autofs.report.outcome import RIVALS

Rows = Sequence[Mapping[str, Any]]


def read_backtest(content: bytes) -> Rows:
    return pl.read_csv(content, schema_overrides={"cutoff": pl.String}).to_dicts() if content else []


def backtest_sentence(rows: Rows, higher_is_better: bool) -> str:
    def ahead(some: Rows) -> int:
        return sum((one["score"] - one["baseline"]) * (1 if higher_is_better else -1) > 0 for one in some)

    rival = RIVALS[rows[0]["baseline_is"]]
    text = f"The pipeline is ahead of {rival} at {ahead(rows)} of {counted(len(rows), 'cut-off')}."
    if not (unseen := [one for one in rows if not one["seen"]]):
        return f"{text} Its features may have been chosen on all of them, which flatters it."
    if len(unseen) == len(rows):
        return f"{text} The search had seen none of them."
    seen = f"The search had seen {len(rows) - len(unseen)}, which flatters it there."
    return f"{text} {seen} On the rest it is ahead at {ahead(unseen)} of {len(unseen)}."


def backtest_chart(rows: Rows) -> Chart:
    across = Scale(-0.4, len(rows) - 0.6)
    up, styles = (
        Scale.around((one[name] for one in rows for name in ("score", "baseline")), 0.25),
        {"baseline": "s1", "score": "s0"},
    )
    shapes = [
        Shape([(across(at), up(one[name])) for at, one in enumerate(rows)], style)
        for name, style in styles.items()
    ]
    dots = [
        Dot(
            across(at),
            up(one[name]),
            style + " hollow" * one["seen"],
            f"{one['cutoff']}: {figure(one[name])}",
        )
        for name, style in styles.items()
        for at, one in enumerate(rows)
    ]
    ticks = [Tick(across(at), one["cutoff"][:10]) for at, one in enumerate(rows)][:: -(-len(rows) // 4)]
    return Chart(ticks, up.ticks(figure), shapes, dots)
