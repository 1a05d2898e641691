"""A fitted pipeline as its two files: writing them, reading them, and checking that what was read is whole."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import asdict

from autofs.language.functions import add_functions
from autofs.own_code import NO_CODE, OwnCode
from autofs.pipeline.average import Member
from autofs.pipeline.blocks import block_from_state, block_state, kinds_of
from autofs.pipeline.cross_fitted import CrossFitted
from autofs.pipeline.drift import ColumnProfile
from autofs.pipeline.fitted import Fitted, PluginError
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.quantiles import Quantiles
from autofs.pipeline.usual import Usual
from autofs.problem.target_transform import TargetTransform
from autofs.registry import AddedFunction
from autofs.sources.sources import Sources
from autofs.storage import archive
from autofs.storage.migrations import upgraded_pipeline
from autofs.table.kinds.schema import Schema
from autofs.table.kinds.target import Target
from autofs.terms import Kind


def to_files(parts: FittedPipeline) -> tuple[bytes, bytes | None]:
    """The pipeline's file, and the one beside it with every row that it holds of the user's tables."""
    rows, bare = None, parts.sources.without_rows()
    if parts.cross_fitted or bare is not parts.sources:
        own = parts.cross_fitted and {
            name: getattr(parts.cross_fitted, name) for name in ("prints", "values", "of_past")
        }
        rows = archive.pack({"sources": parts.sources.get_state(), "cross_fitted": own})
    content = archive.pack(
        {
            "schema": parts.schema.to_json(),
            "columns": parts.columns,
            "weight": parts.weight,
            "profile": [[name, column.get_state()] for name, column in parts.profile.items()],
            "blocks": [block_state(block) for block in parts.blocks],
            "outputs": parts.outputs,
            "target": parts.target and parts.target.to_json(),
            "model": parts.model and parts.model.get_state(),
            "extracted": [*parts.extracted.items()],
            "spares": {name: spare.get_state() for name, spare in parts.spares.items()},
            "quantiles": parts.quantiles and vars(parts.quantiles),
            "members": [[one.label, one.fitted.get_state(), one.weight] for one in parts.members],
            "usual": parts.usual and {"groups": parts.usual.groups, "values": [*parts.usual.values.items()]},
            "sources": bare.get_state(),
            "rows": rows and hashlib.sha256(rows).hexdigest(),
            "target_transform": parts.target_transform and asdict(parts.target_transform),
            "functions": {name: one.origin for name, one in parts.functions.items()},
        }
    )
    return content, rows


def with_quantiles(content: bytes, quantiles: Quantiles) -> bytes:
    """They come from the verdict's fit, which runs beside the one that makes the file."""
    return archive.pack(archive.unpack(content, "The pipeline")[1] | {"quantiles": vars(quantiles)})


def from_files(
    content: bytes, rows: bytes | None, source: str, with_model: bool = True, own: OwnCode = NO_CODE
) -> FittedPipeline:
    """Without the model, its library is not imported either."""
    format, state = archive.unpack(content, source)
    try:
        state = upgraded_pipeline(format, state)
        if rows is not None and state["rows"]:
            if hashlib.sha256(rows).hexdigest() != state["rows"]:
                raise ValueError("the file of rows beside it is damaged, or another pipeline's")
            state |= archive.unpack(rows, source)[1]
        schema, extracted = Schema.from_json(state["schema"]), dict(state["extracted"])
        sources, functions = (
            Sources.from_state(state["sources"]),
            _needed_functions(state["functions"], own),
        )
        kinds, tables = schema.kinds | extracted, sources.kinds
        parts = FittedPipeline(
            schema,
            tuple(state["columns"]),
            tuple(block_from_state(block, kinds, tables, own) for block in state["blocks"]),
            tuple(state["outputs"]),
            None if state["target"] is None else Target.from_json(state["target"]),
            None if state["model"] is None or not with_model else Fitted.from_state(state["model"], own),
            {name: ColumnProfile.from_state(column) for name, column in state["profile"]},
            state["weight"],
            extracted,
            sources,
            state["target_transform"] and TargetTransform(**state["target_transform"]),
            functions,
            {name: Fitted.from_state(spare, own) for name, spare in state["spares"].items() if with_model},
            CrossFitted(**state["cross_fitted"]) if state.get("cross_fitted") else None,
            state["quantiles"] and Quantiles(**state["quantiles"]),
            tuple(
                Member(label, Fitted.from_state(fitted, own), float(weight))
                for label, fitted, weight in state["members"]
                if with_model
            ),
            state["usual"] and Usual(state["usual"]["groups"], dict(state["usual"]["values"])),
        )
        _check(parts)
    except PluginError:
        raise
    except Exception as error:
        raise archive.damaged(source, error) from error
    return parts


def _check(parts: FittedPipeline) -> None:
    """Find out now, and not at the first request, that the saved parts do not belong together."""
    if not all(isinstance(name, str) for name in (*parts.columns, *parts.outputs)):
        raise TypeError("a column's name is not text")
    if not parts.outputs or len(set(parts.outputs)) < len(parts.outputs):
        raise ValueError("its features are lacking or repeated")
    kinds: dict[str, Kind | None] = {**parts.schema.kinds}
    for block in parts.blocks:
        kinds.update(kinds_of(block, {**parts.schema.kinds, **parts.extracted}, parts.sources.kinds))
    if unknown := {*parts.outputs, *parts.extracted} - {*kinds} | {*parts.profile} - {*parts.schema.kinds}:
        raise ValueError(f"nothing makes the column {min(unknown)!r}")
    if any(kinds[name] != "category" for name, one in parts.profile.items() if one.labels is not None):
        raise ValueError("a column that is no category has labels")
    if any(kinds[name] != "number" for name, one in parts.profile.items() if one.values or one.sizes):
        raise ValueError("a column that is no number has a range")
    if parts.target_transform and not {*parts.target_transform.names} <= {*parts.outputs}:
        raise ValueError("the target's scale is not among its features")
    if parts.model is not None:
        if parts.usual and not {name for group in parts.usual.groups for name in group} <= {
            *parts.model.encoder.kinds
        }:
            raise ValueError("its reasons name a column that the model lacks")
        parts.model.encoder.check({name: kinds[name] for name in parts.outputs})
    if parts.target is not None and not _is_sound(parts.target):
        raise ValueError("the target's labels do not fit its task")


def _needed_functions(origins: Mapping[str, str], own: OwnCode) -> dict[str, AddedFunction]:
    known = own.registry.functions if origins else {}
    for name in origins.keys() - known.keys():
        raise PluginError(
            f"This pipeline's formulas call {name}, which comes from the plugin {origins[name]!r}. Install it, or "
            "supply its file with --plugins FILE.py or autofs.load(path, plugins=[...])."
        )
    add_functions(known[name].function for name in origins)
    return {name: known[name] for name in origins}


def _is_sound(target: Target) -> bool:
    count = len(target.classes)
    return (
        isinstance(target.name, str)
        and {"regression": count == 0, "binary": count == 2, "multiclass": count > 1}.get(target.task, False)
        and count == len(target.keys)
        and {type(label) for label in target.classes} in (set(), {str}, {int}, {float}, {bool})
    )
