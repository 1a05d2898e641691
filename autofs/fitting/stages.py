"""A plan's representations, fitted stage by stage, and their blocks beside the raw columns.

A search has two stages: representations that extract columns, and then those that combine them with the raw. The
features of a ``features.yaml`` have as many as they need.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from autofs.fitting.columns import Columns, Feature
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.plans import RAW, Plan, Step
from autofs.fitting.representing import FittedBlock, fresh_name
from autofs.language.printing import formula
from autofs.language.tree import Column
from autofs.problem.target_transform import TargetTransform
from autofs.table.frames import pick


def represent_in_stages(
    fold: FoldContext, plan: Plan, make: Callable[[FoldContext, Step], FittedBlock], exact: bool = False
) -> list[FittedBlock]:
    """Each step's block, in the order of the stages. ``exact`` is as for ``assemble``."""

    def stage_of(step: Step) -> int:
        return (
            int(fold.problem.plugin(step.plugin).spec.stage == "combine")
            if step.stage is None
            else step.stage
        )

    blocks: list[FittedBlock] = []
    for stage in sorted({*map(stage_of, plan.representations)}):
        on = fold
        if any(block.features for block in blocks):
            columns = assemble(fold, blocks, exact)
            inputs = tuple(block.step.key for block in blocks if block.features)
            on = fold.extended(inputs, columns.only(columns.sources))
        blocks += [make(on, step) for step in plan.representations if stage_of(step) == stage]
    return blocks


def assemble(fold: FoldContext, blocks: Sequence[FittedBlock], exact: bool = False) -> Columns:
    """With ``exact``, every column stays, even one that repeats another or misleads."""
    data = fold.problem.data
    misleading = data.setting.misleading_columns() if any(made.scale for made in blocks) and not exact else ()
    placing = data.placing if any(made.features for made in blocks) and not exact else ()
    kinds = {name: kind for name, kind in data.features.items() if name not in (*misleading, *placing)}
    features = {name: Feature(name, formula(Column(name)), RAW) for name in kinds}
    train, test = pick(fold.train, kinds).get_columns(), pick(fold.test, kinds).get_columns()
    # A dropped key stands in only where the raw model would have no column, and then tells it nothing.
    train, test = (
        [one.clear(len(one)) if one.name in data.dropped else one for one in side] for side in (train, test)
    )
    # SQL engines and spreadsheets ignore letter case in names.
    taken = {name.casefold() for name in data.columns}
    known: dict[str, str] = {}
    sources, scale, required, idle, named = {}, TargetTransform(), list[str](), set[str](), set[str]()
    for number, made in enumerate(blocks):
        if made.scale and made.scale.names and scale.names:
            # The target has one scale, and this block's columns are relative to another.
            continue
        name_of: Callable[[str], str] = partial(fresh_name, taken=taken)
        if made.step.is_named:
            name_of = str
            named.update(feature.name for feature in made.features if not exact)
            required += made.step.params.get("required", ()) * (not exact)
            idle.update(made.choice.idle)
        for feature in made.features:
            # Equal formulas are equal columns. Other plugins' descriptions leave out their parameters.
            if made.choice.formulas is not None and feature.formula in known and not exact:
                idle.discard(known[feature.formula])
                continue
            name = name_of(feature.name)
            taken.add(name.casefold())
            column = made.train.get_column(feature.name)
            features[name], sources[name] = replace(feature, name=name), (number, feature.name)
            kinds[name] = "category" if column.dtype == pl.String else "number"
            train.append(column.alias(name))
            test.append(made.test.get_column(feature.name).alias(name))
        known = {feature.formula: feature.name for feature in made.features} | known
        if made.scale and made.scale.names:
            names: dict[str | None, str] = {own: name for name, (at, own) in sources.items() if at == number}
            scale = replace(made.scale, base=names.get(made.scale.base), level=names.get(made.scale.level))
    transform: TargetTransform | None = TargetTransform(log=True, lowest=0.0)
    if scale.names or not fold.problem.metric.objective.in_logs:
        # A target that was never negative is never predicted so.
        is_bounded = data.task == "regression" and fold.labels(fold.train_rows).min() >= 0
        transform = (
            replace(scale, lowest=0.0) if is_bounded else scale if scale.names or data.sources.panel else None
        )
    return Columns(
        features,
        kinds,
        pl.DataFrame(train),
        pl.DataFrame(test),
        sources,
        transform,
        tuple(required),
        idle,
        named,
        {name: origin_of(blocks[number].step, own) for name, (number, own) in sources.items()},
    )


def origin_of(step: Step, name: str) -> str:
    """What tells a new column from all others, whichever steps stand beside its own."""
    return f"{step.slot}: {name}"
