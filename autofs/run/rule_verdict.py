"""What the verdict says of the user's baseline and of the best one-line rule."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from autofs.report.outcome import RIVALS
from autofs.run.final_fits import FinalResult
from autofs.scoring.intervals import gain, interval
from autofs.scoring.metrics import Metric
from autofs.scoring.verdict import rival_sentence
from autofs.table.cells import shortened

# Where a rule is the whole truth, trees that found it still trail it by this share of its gain.
_NEARLY = 0.2


def with_rules(summary: Mapping[str, Any], final: FinalResult, metric: Metric) -> dict[str, Any]:
    """A pipeline that loses to one is not ``better``."""
    summary, verdict = {**summary, "rules": []}, final.verdict
    assert final.scored.score
    for rule in final.rules:
        found = gain([final.scored.score], [rule.score])
        lead = abs(metric.shown(rule.score) - verdict.raw)
        is_level = rule.kind == "rule" and abs(metric.shown(rule.score) - verdict.best) < _NEARLY * lead
        loses = found.value < 0 and not is_level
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
