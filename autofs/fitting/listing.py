"""A fitted pipeline's features as plain data: the sections of ``features.yaml`` that say how each is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autofs.fitting.plans import Step
from autofs.language.printing import formula
from autofs.language.tree import Column, walk
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.recipe.options import as_fixed

# The step that made a plugin's block, and its answers to ``Screen.once``.
Origin = Callable[[Opaque], tuple[Step, Mapping[str, Any]]]


def list_features(parts: FittedPipeline, origin: Origin) -> dict[str, Any]:
    """Under ``kinds`` are those of the columns that it reads, by table. The main table's name is empty."""
    entries: dict[str, Any] = {name: formula(Column(name)) for name in parts.schema.kinds}
    representations: dict[str, dict[str, Any]] = {}
    kinds = {"": dict(parts.schema.kinds)}
    for block in parts.blocks:
        if isinstance(block, Opaque):
            step, choices = origin(block)
            section = {"settings": as_fixed(step.params), "inputs": block.inputs, "choices": dict(choices)}
            representations[step.label] = {"plugin": step.plugin} if step.plugin != step.label else {}
            representations[step.label] |= {key: value for key, value in section.items() if value}
            entries |= {name: _plugin_column(parts, block, step.label, name) for name in block.features}
            continue
        entries |= {name: formula(node) for name, node in block.features.items()}
        for part in (part for node in block.features.values() for part in walk(node)):
            if isinstance(part, Column) and part.table and part.name:
                kinds.setdefault(part.table, {})[part.name] = parts.related_kinds[part.table][part.name]
    outputs = {name: entries.pop(name) for name in parts.outputs}
    return {
        "features": outputs,
        "helpers": {name: entry for name, entry in entries.items() if name not in parts.schema.kinds},
        "representations": representations,
        "columns": list(parts.columns),
        "kinds": kinds,
    }


def _plugin_column(parts: FittedPipeline, block: Opaque, label: str, name: str) -> dict[str, Any]:
    names, position = getattr(block.fitted.estimator, "names_", None), block.features[name]
    entry = {"plugin": label, "column": position if names is None else str(names[position])}
    kinds = {**(parts.model.encoder.kinds if parts.model else {}), **parts.extracted}
    return entry | ({"kind": "category"} if kinds.get(name) == "category" else {})
