"""The step from version 1 of ``features.yaml``, in which a window was a column of its plugin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from autofs.language.parsing import parse_untyped
from autofs.language.printing import formula
from autofs.sources.past import past_name
from autofs.storage.migrations.windows import OldSource


def with_windows_as_formulas(fields: dict[str, Any]) -> dict[str, Any]:
    fields = {key: dict(value) if isinstance(value, dict) else value for key, value in fields.items()}
    for label, section in list((fields.get("representations") or {}).items()):
        if not (made := list(_formulas((section or {}).get("plugin", label), section or {}, fields["data"]))):
            continue
        known = dict[object, str]([*made, *enumerate(text for _, text in made)])
        for entries in (fields["features"], fields.get("helpers") or {}):
            for name, entry in entries.items():
                if isinstance(entry, dict) and entry["plugin"] == label:
                    entries[name] = formula(parse_untyped(known[entry["column"]]))
        del fields["representations"][label]
    return fields


def with_former_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    """A forecast was scored by RMSE unless it named a metric, and a step with no row was not known."""
    if fields["data"].get("horizon") is None:
        return fields
    evaluators = (fields.get("evaluator") or {"lightgbm": None}).items()
    evaluator = {label: {"metric": "rmse", **(settings or {})} for label, settings in evaluators}
    return fields | {"data": {"absent": "unknown", **fields["data"]}, "evaluator": evaluator}


def _formulas(plugin: str, section: Mapping[str, Any], data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    choices, time, related = section.get("choices") or {}, data.get("time"), data.get("related") or {}
    dates = [name for name, kind in data.get("kinds", {}).items() if kind == "datetime"]
    if plugin == "history":
        source = OldSource(past_name(related), time, time, dates, is_past=True)
        yield from ((one["name"], source.formula_of(one)) for one in choices.get("features", ()))
    for join in choices.get("windows", ()) if plugin == "related" else ():
        table = related[join["name"]]
        own = [name for name, kind in table.get("kinds", {}).items() if kind == "datetime"]
        own += [
            one["source"]["column"] for one in join["features"] if one["terms"][0]["statistic"] == "elapsed"
        ]
        source = OldSource(join["name"], table.get("time"), time, own + [table.get("time")] * (time in dates))
        yield from ((one["name"], source.formula_of(one)) for one in join["features"])
