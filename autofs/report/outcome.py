"""What ``summary.json`` says of the verdict and the features, ready to show."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autofs.scoring.metrics import NEIGHBOUR_ERROR, bundled

RAW = "raw"
RIVALS = {
    "baseline": "your baseline",
    "rule": "the best one-line rule",
    "naive": "the naive forecast",
    "raw": "the raw columns",
}
_FEW = 6
_HEADLINES = {
    "better": "Better than the raw columns",
    "unclear": "No clear gain over the raw columns",
    "worse": "Worse than the raw columns",
}


@dataclass(frozen=True)
class ReportedFeature:
    name: str
    formula: str
    plugin: str
    importance: float | None
    stability: float | None
    reason: str | None
    gain: float | None
    interval: Sequence[float] | None
    together: Sequence[str] | None
    sentence: str | None

    @property
    def is_new(self) -> bool:
        return self.plugin != RAW


def read_features(listed: Sequence[Mapping[str, Any]]) -> list[ReportedFeature]:
    """The new ones in the order of their gains, and then the raw ones that the model uses most."""
    optional = ("importance", "stability", "reason", "gain", "interval", "together", "sentence")
    features = [
        ReportedFeature(found["name"], found["formula"], found["plugin"], *map(found.get, optional))
        for found in listed
    ]
    return sorted(features, key=lambda one: (not one.is_new, 0 if one.is_new else -(one.importance or 0)))


def raw_won(summary: Mapping[str, Any]) -> bool:
    """Whether the search ended on the raw columns, which leaves the verdict nothing to compare."""
    return summary["pipeline"] == RAW and not any(summary["holdout"]["interval"])


def metric_title(summary: Mapping[str, Any]) -> str:
    return metric.title if (metric := bundled(summary["metric"])) else summary["metric"]


def has_gains(summary: Mapping[str, Any]) -> bool:
    """Chosen columns that stand in for all of them can only lose against all, so a gain would mean nothing."""
    return summary["metric"] != NEIGHBOUR_ERROR.name


def untested_by_reason(summary: Mapping[str, Any]) -> dict[str, list[str]]:
    """The plugins that were not judged, under each reason."""
    grouped: dict[str, list[str]] = {}
    for label, reason in summary["untested"].items():
        grouped.setdefault(reason, []).append(label)
    return grouped


def sample_sentence(summary: Mapping[str, Any]) -> str:
    labels = ", ".join(summary["on_sample"])
    return f"Tested on a sample only: {labels}. On all rows they may find more." * bool(labels)


def average_sentence(summary: Mapping[str, Any]) -> str:
    """Empty unless a forecast is averaged."""
    members = sorted(summary["average"].items(), key=lambda pair: -pair[1])
    shares = ", ".join(f"{label} {weight:.0%}" for label, weight in members)
    rest = 1 - sum(summary["average"].values())
    return f"The forecast is an average: the model on the features {rest:z.0%}, {shares}." * bool(members)


def trimming_sentence(summary: Mapping[str, Any]) -> str:
    """Why there are so many new features."""
    if not (facts := summary["trimming"]):
        return ""
    offered, kept, few = facts["offered"], facts["kept"], facts["few"]
    if offered is None:
        return "There was no time to test whether fewer would do."
    told = f"Of the search's {offered} new features, {kept} hold{'s' * (kept == 1)} its gain." * (
        kept < offered
    )
    if few and (kept > _FEW or not told):
        fewer = f"their loss in cross-validation is {facts['loss']:.1%} below that of the first {few}."
        return f"{told} So many are clearly better: {fewer}" if told else f"All {kept} are needed: {fewer}"
    return told


def next_commands(summary: Mapping[str, Any], folder: str) -> list[str]:
    if summary["task"] == "clustering":
        return [f"autofs transform {folder} NEW_ROWS --out features.parquet"]
    if summary["question"]:
        return [
            f"autofs try {folder} 'FORMULA'",
            f"autofs backtest {folder}",
            f"autofs predict {folder} --as-of DATE --explain 3 --out scores.csv",
        ]
    return [
        *[f"autofs forecast {folder} --out forecast.csv"] * ("forecast" in summary),
        f"autofs try {folder} 'FORMULA'",
        f"autofs refit {folder} NEW_ROWS_WITH_TARGETS",
        f"autofs predict {folder} NEW_ROWS --out predictions.csv",
    ]


def trails_naive(summary: Mapping[str, Any]) -> bool:
    return "forecast" in summary and (
        summary["forecast"]["interval"][0] <= 0 or summary["forecast"].get("loses", False)
    )


def headline(summary: Mapping[str, Any]) -> str:
    if trails_naive(summary):
        return "No clear gain over the naive forecast"
    for rule in (rule for rule in summary["rules"] if rule["loses"] and not raw_won(summary)):
        return f"No gain over {RIVALS[rule['kind']]}"
    beaten = [rule["kind"] for rule in summary["rules"] if rule["interval"][0] > 0] + ["naive"] * (
        "forecast" in summary
    )
    if beaten and summary["verdict"] == "better":
        return f"Better than {RIVALS[beaten[0]]}"
    if not raw_won(summary):
        standing = f"{len(summary['features'])} of the columns stand in for all"
        return _HEADLINES[summary["verdict"]] if has_gains(summary) else standing
    if not summary["trials"]:
        return "The features are the raw columns"
    if summary["unfinished"]:
        return "The best pipeline was not finished"
    return (
        "The raw columns are kept, with plugins untested"
        if summary["untested"]
        else "Nothing beat the raw columns"
    )


def explanation(summary: Mapping[str, Any]) -> str:
    """The verdict's sentence without its first word, which the headline has said."""
    text = re.sub("^(Better|Unclear|Worse): ", "", summary["sentence"])
    return text[:1].upper() + text[1:]
