"""What ``summary.json`` says of the verdict and the features, ready to show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

RAW = "raw"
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

    @property
    def is_new(self) -> bool:
        return self.plugin != RAW


def read_features(listed: Sequence[Mapping[str, Any]]) -> list[ReportedFeature]:
    """The most important first. Without importances they stay in the table's order."""
    optional = ("importance", "stability", "reason")
    features = [
        ReportedFeature(found["name"], found["formula"], found["plugin"], *map(found.get, optional))
        for found in listed
    ]
    return sorted(features, key=lambda feature: -(feature.importance or 0))


def raw_won(summary: Mapping[str, Any]) -> bool:
    """Whether the search ended on the raw columns, which leaves the verdict nothing to compare."""
    return summary["pipeline"] == RAW and not any(summary["holdout"]["interval"])


def headline(summary: Mapping[str, Any]) -> str:
    return "Nothing beat the raw columns" if raw_won(summary) else _HEADLINES[summary["verdict"]]


def explanation(summary: Mapping[str, Any]) -> str:
    """The verdict's sentence without its first word, which the headline has said."""
    if raw_won(summary):
        return "No pipeline was clearly better in cross-validation, so the raw columns are saved as they are."
    text = summary["sentence"].partition(": ")[2]
    return text[:1].upper() + text[1:]
