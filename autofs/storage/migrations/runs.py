"""The files of an older run's folder, and what it takes to resume or refit that run."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from autofs.terms import Notice

# Up to format 2, run.json left out the fields of a recipe that had these defaults. The others' were null.
_RECIPE = {"version": 1, "plugins": [], "features": {}, "evaluator": {}}
_TABLE: dict[str, Any] = {"kinds": {}, "formats": {}, "missing": [], "drop": []}
_DATA = {
    "quantiles": [],
    "absent": None,
    **_TABLE,
    **{"gap": 0.0, "series": [], "observed": [], "description": "", "descriptions": {}},
    **{"related": {}, "store_related": True, "split": "auto", "allow": []},
}
_SEARCH = {"seed": 0, "require": [], "exportable": False, "sampler": "tpe"}
_MODELS = ("text_model", "linear_model", "kernel_model", "network_model", "forest_model", "blended_model")


def upgraded_identity(saved: dict[str, Any]) -> dict[str, Any]:
    """``run.json``. An older search goes on with the splits that it began with."""
    if saved["format"] >= 3:
        return saved
    recipe = _RECIPE | saved["recipe"]
    data = _DATA | recipe["data"]
    data["related"] = {name: _TABLE | table for name, table in data["related"].items()}
    recipe |= {"data": data, "search": _SEARCH | recipe.get("search", {})}
    return {
        "feature_list": None,
        **saved,
        "recipe": recipe,
        "sizes": {"find_groups": False, "from_evidence": False} | saved["sizes"],
    }


def resume_warnings(identity: Mapping[str, Any], is_reconstruction: bool) -> list[Notice]:
    """Only a search that began in format 1 does without ``find_groups``."""
    message = "This run's first trials let a column estimate itself, which flatters them. Start a new run."
    return [Notice("resume", None, message)] * (is_reconstruction and not identity["sizes"]["find_groups"])


def upgraded_trial(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """From its attributes in the journal. The windows that ``history`` chose are no formulas, so it chooses again."""
    trial = attributes["autofs"]
    if "format" in attributes:
        return trial
    steps = [
        step | {"is_named": step["plugin"] == "own_features"} for step in trial["plan"]["representations"]
    ]
    outdated = {step["label"] for step in steps if step["plugin"] == "history"}
    choices = {
        label: {"idle": [], "weight": None} | one
        for label, one in trial.get("choices", {}).items()
        if label not in outdated
    }
    return trial | {"plan": trial["plan"] | {"representations": steps}, "choices": choices}


def upgraded_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """``summary.json``, with the keys that later formats added."""
    if "target_transform" in summary:
        return summary
    from autofs.scoring.metrics import bundled

    metric = bundled(summary["metric"])
    added = {"higher_is_better": bool(metric and metric.higher_is_better), "untested": {}, "gain_curve": []}
    added |= {
        "gain_rows": 0,
        "average": {},
        "other_gains": {},
        "on_sample": [],
        "rules": [],
        "reasons": [],
        **dict.fromkeys(("in_use", "question", "seen_until", "gain_on_sample", "trimming")),
        **dict.fromkeys(("threshold", "unfinished", "split", "target_transform", "found_split", "gap")),
    }
    unmeasured: dict[str, Any] = {"gain": None, "interval": None, "together": [], "sentence": None}
    features = {key: [one | (unmeasured | one) for one in summary[key]] for key in ("features", "dropped")}
    return summary | (added | summary) | features


def upgraded_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled ``AutoFS``."""
    if "summary_" not in state:
        return state
    state = {"_objects": {}, **state, "summary_": upgraded_summary(state["summary_"])}
    if "_content" in state:
        vars(state["_content"])["summary"] = state["summary_"]
    return state


def lost_choices(plugin: str, names: Sequence[str], target: str | None) -> dict[str, Any]:
    """A plugin's answers to ``Screen.once``, told from its columns' names. A folder of format 1 does not keep them."""
    spelt = re.sub(r"\s+", "_", target or "target")
    choices = {"logarithm": any(f"log_{spelt}_" in name for name in names)}
    return (
        {**choices, "admit 0": list(names)}
        if plugin == "neighbours"
        else choices
        if plugin in _MODELS
        else {}
    )
