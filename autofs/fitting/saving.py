"""The pipeline that the fit on all rows leaves: only what its outputs need."""

from __future__ import annotations

from collections.abc import Sequence

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.representing import FittedBlock
from autofs.language.functions import added_in
from autofs.language.lookups import uses_target
from autofs.pipeline.blocks import Block, formulas_in
from autofs.pipeline.cross_fitted import CrossFitted
from autofs.pipeline.drift import profile_of
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.sources.repeats import fingerprints
from autofs.sources.series.panel import ORIGIN
from autofs.table.frames import pick


def saved_pipeline(
    fold: FoldContext,
    made: Sequence[FittedBlock],
    offered: Columns,
    outputs: tuple[str, ...],
    model: Fitted | None,
) -> FittedPipeline:
    """An extracted column that is no output is kept if a later block reads it."""
    problem, data, blocks, read = fold.problem, fold.problem.data, list[Block](), set[str]()
    for number, one in reversed([*enumerate(made)]):
        wanted = {*outputs, *read}
        names = {
            old: new for new, (source, old) in offered.sources.items() if source == number and new in wanted
        }
        if names and one.block is not None:
            blocks.insert(0, one.block.renamed(names))
            read.update(blocks[0].inputs)
    nodes = [node for block in blocks for node in formulas_in(block)]
    members = tuple(one.member for one in made if one.member)
    whole = [name for member in members for name in member.inputs]
    read = {*read, *whole, *data.sources.inputs(nodes)} - {ORIGIN}
    if any(map(data.sources.reads_untimed_labels, nodes)):
        # A training row is known by all its keys, and then gets its own cross-fitted values.
        read.update(data.sources.keys())
    schema = data.table.schema.select(
        [name for name in data.table.schema.kinds if name in read or name in outputs]
    )
    sources = data.sources.without(data.validation).only(nodes, schema.kinds, whole)
    placing = {problem.context.time, problem.context.group, *sources.keys()}
    watched = {name: kind for name, kind in schema.kinds.items() if name not in data.placing}
    return FittedPipeline(
        schema,
        data.columns,
        tuple(blocks),
        outputs,
        data.target,
        model,
        profile_of(fold.train, watched, data.setting, placing),
        data.weight,
        {name: offered.kinds[name] for name in offered.sources if name in read},
        sources,
        offered.scale,
        {name: problem.own.registry.functions[name] for name in added_in(nodes)},
        members=members,
    )


def learned_features(parts: FittedPipeline) -> list[str]:
    """Those that were fitted to the target, so that a training row's value tells of its own."""
    return parts.features_by(
        lambda node: uses_target(node) or parts.sources.reads_untimed_labels(node),
        lambda fitted: fitted.spec.needs_target or hasattr(fitted.estimator, "cv"),
    )


def cross_fitted_of(fold: FoldContext, parts: FittedPipeline, columns: Columns) -> CrossFitted | None:
    past = parts.sources.past
    learned = learned_features(parts)
    of_past = parts.features_by(
        lambda node: bool(past and past.own([node])), lambda fitted: fitted.spec.needs_time
    )
    if not (learned or of_past) or fold.y is None or not fold.problem.data.setting.remembers_rows:
        return None
    prints = fingerprints(pick(fold.train, parts.schema.kinds))
    values = pick(columns.train, dict.fromkeys([*learned, *of_past]))
    return CrossFitted(prints, values, [name for name in of_past if name not in learned])
