"""A pipeline of given formulas, put together with no search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from autofs.features.formulas import Formulas
from autofs.features.training import TrainingRows
from autofs.pipeline.drift import profile_of
from autofs.pipeline.files import to_files
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.pipeline.inputs import Encoder
from autofs.pipeline.pipeline import Pipeline
from autofs.plugin import Context, parse
from autofs.problem.reading import make_dataset
from autofs.problem.settings import Setting
from autofs.recipe.loading import make_recipe
from autofs.registry import installed
from autofs.scoring.splits import Splitter
from autofs.table.kinds.target import read_target
from autofs.table.kinds.type_table import type_table
from autofs.terms import FEATURE_KINDS


def assemble(
    table: pl.DataFrame,
    formulas: Sequence[str] | Mapping[str, str] = (),
    target: str | None = None,
    model: Mapping[str, Any] | None = None,
    **typing: Any,
) -> FittedPipeline:
    """The raw columns and the formulas. ``model`` holds LightGBM's parameters, if there is to be a model."""
    typed = type_table(pl.DataFrame([one for one in table if one.name != target]), **typing)
    frame, kinds = typed.frame, typed.schema.kinds
    aim = None if target is None else read_target(table.get_column(target))[0]
    y = aim and aim.encode(table.get_column(aim.name)).astype(int if aim.classes else float)
    classes = tuple(map(str, aim.classes)) if aim else ()
    cv = Splitter(0, None).inner(np.arange(frame.height), 5)
    named = formulas if isinstance(formulas, Mapping) else {f"= {text}": text for text in formulas}
    features = {name: parse(text, kinds) for name, text in named.items()}
    rows = TrainingRows(frame, y, cv, classes)
    offered = {name: kind for name, kind in kinds.items() if kind in FEATURE_KINDS}
    blocks = (rows.fit(features),) if features else ()
    parts = FittedPipeline(
        typed.schema,
        tuple(table.columns),
        blocks,
        (*offered, *features),
        aim,
        None,
        profile_of(frame, kinds, Setting()),
    )
    if model is None or aim is None:
        return parts
    made = [one.alias(name) for name, one in zip(features, rows.values(list(features.values())), strict=True)]
    offered |= {one.name: "category" if one.dtype == pl.String else "number" for one in made}
    spec, train = installed().find("lightgbm").spec, frame.hstack(made)
    encoder = Encoder.fit(train, offered, spec.input)
    context = Context(aim.task, offered, classes=classes, final=True)
    estimator = spec.load()(**model, cv=cv, context=context).fit(encoder.encode(train), y)
    return replace(parts, model=Fitted(spec, model, encoder, estimator))


def assemble_related(rows: pl.DataFrame, formulas: Sequence[str], **fields: Any) -> FittedPipeline:
    """As ``assemble_sourced``, with each formula named by its position."""
    return assemble_sourced(rows, {f"f{i}": text for i, text in enumerate(formulas)}, **fields)


def assemble_sourced(
    rows: pl.DataFrame, formulas: Sequence[str] | Mapping[str, str], **fields: Any
) -> FittedPipeline:
    """These formulas alone, which may read other rows. ``fields`` are those of a recipe's section ``data``.

    Each formula in a list is its own name.
    """
    data = make_dataset(make_recipe({"data": fields}).data, rows)
    schema = data.table.schema.select(name for name in data.table.schema.kinds if name in data.columns)
    named = formulas if isinstance(formulas, Mapping) else {text: text for text in formulas}
    features = {name: parse(text, schema.kinds, data.sources.kinds) for name, text in named.items()}
    sources, block = data.sources.only([*features.values()], schema.kinds), Formulas(features, {})
    return FittedPipeline(schema, data.columns, (block,), (*features,), data.target, None, sources=sources)


def saved_and_loaded(parts: FittedPipeline) -> Pipeline:
    content, rows = to_files(parts)
    return Pipeline(content, rows=rows)
