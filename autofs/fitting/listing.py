"""A fitted pipeline's feature graph, and the sections of ``features.yaml`` that say how each feature is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autofs.features.graph import FeatureGraph, Node, PluginOutput
from autofs.fitting.plans import Step
from autofs.fitting.representing import FittedBlock
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.recipe.options import as_fixed
from autofs.sources.related.link import by_table, stored_schema

# The step that made a plugin's block, and its answers to ``Screen.once``.
Origin = Callable[[Opaque], tuple[Step, Mapping[str, Any]]]


def list_features(parts: FittedPipeline, origin: Origin) -> tuple[FeatureGraph, dict[str, Any]]:
    """Under the section ``kinds`` are those of the columns that it reads, by table. The main one's name is empty."""
    nodes: dict[str, Node] = {}
    representations: dict[str, dict[str, Any]] = {}
    for block in parts.blocks:
        if not isinstance(block, Opaque):
            nodes |= block.features.items()
            continue
        step, choices = origin(block)
        representations[step.label] = _section(step, inputs=block.inputs, choices=dict(choices))
        nodes |= {name: _plugin_output(parts, block, step.label, name) for name in block.features}
    graph, kinds = FeatureGraph(nodes, parts.outputs), {"": dict(parts.schema.kinds)}
    # A table's kinds stand under its first entry in the recipe, which a path's own name is not.
    database = parts.sources.database
    for table, links in by_table(parts.sources.graph.links.values()).items():
        if database and table != database.graph.labels:
            entry = next(name for name, one in database.names.items() if one == table)
            keys = {name for link in links for key in link.keys.values() for name in link.stored_names(key)}
            kinds[entry] = {
                name: kind for name, kind in stored_schema(links).kinds.items() if name not in keys
            }
    return graph, {
        **graph.sections(),
        "representations": representations,
        "columns": [*parts.columns],
        "kinds": kinds,
    }


def list_members(blocks: Sequence[FittedBlock]) -> dict[str, dict[str, Any]]:
    """The sections of those that a forecast averages."""
    return {
        one.step.label: _section(one.step, weight=one.member.weight, choices=dict(one.choice.answers))
        for one in blocks
        if one.member
    }


def _section(step: Step, **fields: Any) -> dict[str, Any]:
    section = {
        "plugin": step.plugin != step.label and step.plugin,
        "settings": as_fixed(step.params),
        **fields,
    }
    return {key: value for key, value in section.items() if value}


def _plugin_output(parts: FittedPipeline, block: Opaque, label: str, name: str) -> PluginOutput:
    names, position = getattr(block.fitted.estimator, "names_", None), block.features[name]
    kinds = {**(parts.model.encoder.kinds if parts.model else {}), **parts.extracted}
    kind = "category" if kinds.get(name) == "category" else "number"
    return PluginOutput(label, position if names is None else str(names[position]), kind, block.inputs)  # type: ignore[arg-type]
