"""What the verdict says of the user's baseline and of the best one-line rule."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from autofs.language.parsing import parse_untyped
from autofs.language.printing import formula
from autofs.language.windows import aggregates_in
from autofs.report.outcome import RIVALS
from autofs.run.final_fits import FinalResult
from autofs.scoring.intervals import gain, interval
from autofs.scoring.metrics import Metric
from autofs.scoring.verdict import rival_sentence
from autofs.table.cells import shortened


def with_rules(summary: Mapping[str, Any], final: FinalResult, metric: Metric) -> dict[str, Any]:
    """A pipeline that loses to one is not ``better``, unless it found that very rule, which is then its merit."""
    summary, own = {**summary, "rules": []}, {one.formula for one in final.scored.features}
    assert final.scored.score
    for rule in final.rules:
        found = gain([final.scored.score], [rule.score])
        parts = {formula(node) for node in aggregates_in([parse_untyped(rule.formula)])}
        loses = found.value < 0 and not (rule.kind == "rule" and len(parts) == 1 and parts <= own)
        title = f"{RIVALS[rule.kind]}, {shortened(rule.formula, 200)}"
        words = rival_sentence(metric, title, rule.score, final.scored.score)[1]
        if loses and summary["verdict"] == "better":
            before = re.sub("Better: ", "Beside the raw columns: ", summary["sentence"], count=1)
            summary |= {"verdict": "unclear", "sentence": f"{words} {before}"}
        else:
            summary["sentence"] += f" {words}"
        summary["holdout"] = {**summary["holdout"], rule.kind: metric.shown(rule.score)}
        facts = {"gain": found.value, "interval": list(interval(found)), "loses": loses}
        summary["rules"].append({"kind": rule.kind, "formula": rule.formula, **facts})
    return summary
