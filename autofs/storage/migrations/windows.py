"""The windows that ``history`` stored up to format 2, and ``related`` in format 1, as formulas.

Such a feature is the sum of signed terms, or their mean. A term is a statistic of one column in a window: from ``far``
to ``near`` seconds back, or over so many different times that have a value.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from autofs.language.printing import formula
from autofs.language.tree import Column, Constant
from autofs.table.calendar.spacing import written_span
from autofs.table.calendar.units import SECOND


@dataclass(frozen=True)
class OldSource:
    """``time`` is its own column and ``now`` the main table's. ``dates`` are its columns that hold dates."""

    name: str
    time: str | None
    now: str | None
    dates: Collection[str]
    is_past: bool = False

    def formula_of(self, feature: Mapping[str, Any]) -> str:
        terms = [(term["sign"], self._term(term, feature)) for term in feature["terms"]]
        if feature["averaged"]:
            return f"mean_of({', '.join(text for _, text in terms)})"
        return "".join(f" {'-' if sign < 0 else '+'} {text}" for sign, text in terms).removeprefix(" + ")

    def _term(self, term: Mapping[str, Any], feature: Mapping[str, Any]) -> str:
        statistic, name, level = term["statistic"], feature["source"]["column"], feature["source"]["level"]
        if statistic == "own":
            return formula(Column(name))
        keys = ", ".join(formula(Column(key)) for key in feature["keys"])
        rest = f", by({keys})" * bool(keys and self.is_past) + self._window(term["window"])
        if statistic in ("age", "elapsed"):
            now, then = formula(Column(str(self.now))), formula(Column(name or str(self.time), self.name))
            if (name or self.time) in self.dates:
                return f"(unix_time({now}) - unix_time(max({then}{rest})))"
            return f"({now} - max({then}{rest}))"
        value = formula(Column(name or "", self.name))
        if level is not None:
            value += f" = {formula(Constant(level))}"
        elif name in self.dates:
            value = f"unix_time({value})"
        return f"{'max' if statistic == 'label' else statistic}({value}{rest})"

    def _window(self, window: Mapping[str, Any]) -> str:
        near, far, dated = window["near"], window["far"], self.time in self.dates

        def span(length: float) -> str:
            return written_span(round(length * SECOND) if dated else length, dated)

        if self.time is None or math.isinf(far):
            return ""
        if window["steps"]:
            return f", last {int(far - near)} values" + f", skip {int(near)}" * bool(near)
        if near:
            return f", within {span((far - near) / 2)}, {span((far + near) / 2)} ago"
        return f", last {span(far - window['horizon'])}"
