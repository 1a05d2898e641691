"""The pipeline that the fit on all rows leaves: only what its outputs need."""

from __future__ import annotations

from collections.abc import Sequence

from autofs.features.formulas import Formulas
from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.representing import FittedBlock
from autofs.language.functions import added_in
from autofs.pipeline.blocks import Block
from autofs.pipeline.drift import profile_of
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.sources.series.panel import ORIGIN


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
    nodes = [node for block in blocks if isinstance(block, Formulas) for node in block.features.values()]
    read = {*read, *data.sources.inputs(nodes)} - {ORIGIN}
    schema = data.table.schema.select(
        [name for name in data.table.schema.kinds if name in read or name in outputs]
    )
    sources = data.sources.without(data.validation).only(nodes, schema.kinds)
    placing = {problem.context.time, problem.context.group, *sources.keys()}
    return FittedPipeline(
        schema,
        data.columns,
        tuple(blocks),
        outputs,
        data.target,
        model,
        profile_of(fold.train, schema.kinds, data.setting, placing),
        data.weight,
        {name: offered.kinds[name] for name in offered.sources if name in read},
        sources,
        offered.scale,
        {name: problem.own.registry.functions[name] for name in added_in(nodes)},
    )
