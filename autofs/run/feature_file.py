"""The text of a run's ``features.yaml``: from its last fit, or from the pipeline of a folder that has none."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from autofs.errors import UserError
from autofs.features.feature_list import feature_list_text
from autofs.fitting.listing import list_features
from autofs.fitting.plans import Step
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.pipeline import load_parts
from autofs.problem.problem import Problem
from autofs.recipe.loading import dumped, load_recipe, read_yaml_text
from autofs.recipe.options import as_fixed, metric_of
from autofs.recipe.schema import Recipe
from autofs.run.final_fits import FinalResult
from autofs.storage.migrations import lost_choices, with_former_defaults
from autofs.storage.run_folder import FEATURE_LIST, LEADERBOARD, PIPELINE, RECIPE, read_identity
from autofs.table.kinds.target import Target


def feature_file_text(
    recipe: Recipe, problem: Problem, final: FinalResult, features: Sequence[Mapping[str, Any]]
) -> str:
    """``features`` are the summary's, whose gains become comments."""
    rows = problem.searched_rows if problem.searched_rows < len(problem.data.rows) else None
    fields = _with_recipe(final.refit.listing, recipe, problem.data.target, final.saved.plan.evaluator, rows)
    # Some may have been found from future rows, which a later table need not have.
    found = {"observed": [*dict.fromkeys([*recipe.data.observed, *problem.data.sources.past_only])]}
    fields["data"] |= {field: names for field, names in found.items() if names}
    if panel := problem.data.sources.panel:
        fields["data"]["absent"] = "zero" if panel.absent_is_zero else "unknown"
        fields["evaluator"][final.saved.plan.evaluator.label].setdefault("metric", problem.metric.name)
    remarks = {
        one["name"]: f"gain {one['gain']:+.1%} ({one['interval'][0]:+.1%} to {one['interval'][1]:+.1%})"
        + (f", a part of a group of {1 + len(one['together'])}" if one["together"] else "")
        for one in features
        if one["gain"] is not None
    }
    return feature_list_text(fields, remarks)


def read_feature_file(source: Path) -> tuple[str, Path]:
    """The text and the path of the feature list that a user named, by itself or by its run."""
    folder = source.parent if source.name == PIPELINE else source
    if not folder.is_dir():
        return read_yaml_text(source, "feature list", "Name a run's folder, or its features.yaml."), source
    if (folder / FEATURE_LIST).exists():
        return read_feature_file(folder / FEATURE_LIST)
    if (identity := read_identity(folder)) is None or not (folder / LEADERBOARD).is_file():
        raise UserError(f"There is no {FEATURE_LIST} in {folder}. Name the folder of a finished run.")
    return _from_pipeline(folder, identity["sizes"]["rows"]), folder / PIPELINE


def _with_recipe(
    listing: Mapping[str, Any], recipe: Recipe, target: Target | None, evaluator: Step, rows: int | None
) -> dict[str, Any]:
    """What was found from the first table is written down, so that other rows are read in the same way."""
    data = dumped(recipe)["data"]
    # Old validation rows may be among a later table's training rows.
    data = {key: value for key, value in data.items() if key not in ("path", "validation", "as_of")}
    if target and data.get("task") != "clustering":
        data["task"] = target.task
        data |= {"positive": str(target.classes[1])} if target.task == "binary" else {}
    for table, kinds in listing["kinds"].items():
        section = data["related"][table] if table else data
        found = {name: kind for name, kind in kinds.items() if kind != "constant"}
        section["kinds"] = found | section.get("kinds", {})
    settings = {"plugin": evaluator.plugin} if evaluator.plugin != evaluator.label else {}
    settings |= as_fixed(evaluator.params) | listing.get("evaluator", {})
    settings |= {"metric": metric} if (metric := metric_of(recipe)) else {}
    search = {"seed": recipe.search.seed} | ({"rows": max(rows, 100)} if rows else {})
    return {
        **listing,
        "plugins": recipe.plugins,
        "data": data,
        "evaluator": {evaluator.label: settings},
        "search": search,
    }


def _from_pipeline(folder: Path, rows: int) -> str:
    """For a folder with no feature list. Its pipeline has the formulas, and its leaderboard the settings."""
    parts, recipe = load_parts(folder), load_recipe(folder / RECIPE)
    board = pl.read_csv((folder / LEADERBOARD).read_bytes(), infer_schema=False).iter_rows(named=True)
    chosen = json.loads(next((row["params"] for row in board if row["chosen"] == "true"), "{}"))
    sections = {**(recipe.representations or {}), **recipe.evaluator}
    steps = [
        Step(label, str(one.get("plugin", label)), chosen.get(label, {})) for label, one in sections.items()
    ]
    unused = sorted(steps[:-1], key=lambda step: step.label not in chosen)

    def origin(block: Opaque) -> tuple[Step, Mapping[str, Any]]:
        fitted = block.fitted
        step = next((step for step in unused if step.plugin == fitted.spec.name), None)
        unused[:] = [other for other in unused if other is not step]
        step = step or Step(fitted.spec.name, fitted.spec.name, {})
        choices = lost_choices(step.plugin, getattr(fitted.estimator, "names_", ()), recipe.data.target)
        return replace(step, params=fitted.params or step.params), choices

    evaluator = replace(steps[-1], params=(parts.model and parts.model.params) or steps[-1].params)
    fields = _with_recipe(list_features(parts, origin)[1], recipe, parts.target, evaluator, rows)
    return feature_list_text(with_former_defaults(fields), {})
