"""The two stages of a plan: representations that extract columns, and then those that combine them with the raw."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from autofs.features.formulas import Formulas
from autofs.fitting.columns import Columns, Feature
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.plans import Plan, Step
from autofs.fitting.representing import FittedBlock, assemble
from autofs.language.printing import formula
from autofs.language.tree import Expression, substituted


def represent_in_stages(
    fold: FoldContext, plan: Plan, make: Callable[[FoldContext, Step], FittedBlock]
) -> dict[str, FittedBlock]:
    """Each step's block by its label, the extracted ones first."""
    first = [
        step for step in plan.representations if fold.problem.plugin(step.plugin).spec.stage == "extract"
    ]
    blocks = {step.label: make(fold, step) for step in first}
    if len(first) < len(plan.representations) and any(block.features for block in blocks.values()):
        columns = assemble(fold, [*blocks.values()])
        new = columns.only(columns.sources)
        fold = fold.extended(tuple(step.key for step in first), new.kinds, new.train, new.test, new.scale)
    return blocks | {step.label: make(fold, step) for step in plan.representations if step not in first}


def written_out(
    features: Mapping[str, Feature], offered: Columns, blocks: Sequence[FittedBlock]
) -> list[Feature]:
    """The refit's features, with the formulas of extracted columns in place of their names."""
    nodes: dict[str, Expression] = {}
    for name, (number, own) in offered.sources.items():
        if isinstance(block := blocks[number].block, Formulas):
            nodes[name] = substituted(block.features[own], nodes)
    return [
        replace(one, formula=formula(nodes[name])) if name in nodes else one for name, one in features.items()
    ]
