"""From a feature graph to the steps that a worker fits, stage by stage, with the line of each mistake."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from autofs.errors import UserError
from autofs.features.graph import FeatureGraph, PluginOutput, located
from autofs.fitting.columns import Feature
from autofs.fitting.jobs import BlockChoice, Picks
from autofs.fitting.plans import Step
from autofs.language.lookups import lookups_in, uses_target
from autofs.language.marks import is_mark
from autofs.language.printing import formula
from autofs.language.tree import Column, Expression, columns_of, substituted
from autofs.problem.formula_guards import check_names, checked_kind, has_scale
from autofs.problem.problem import Problem
from autofs.recipe.options import make_option
from autofs.registry import OWN_FEATURES
from autofs.terms import Kind

if TYPE_CHECKING:
    from autofs.features.feature_list import FeatureList


def staged(graph: FeatureGraph, file: FeatureList, problem: Problem) -> list[tuple[Step, BlockChoice]]:
    """A feature's stage follows those that it reads. What learns from a scaled target follows the scale's marks."""
    data = problem.data
    check_names(graph.nodes, problem, graph.line_of)
    for name in (name for name in graph.outputs if name not in graph.nodes and name not in data.features):
        with located(graph.line_of(name)):
            if name not in data.table.schema.kinds:
                checked_kind(Column(name), problem, {})
            raise UserError(
                "It is dropped, constant or an identifier. Delete this line, or change data.kinds."
            )
    is_scaled, whole = _has_marks(graph, problem), graph.written_out
    # Marks and relative values are computed together, in the first stage.
    formulas = {name: whole[name] if has_scale(node) else node for name, node in graph.formulas.items()}
    kinds: dict[str, Kind] = {}
    stages: dict[str, int] = {}
    for name in graph.in_order():
        with located(graph.line_of(name)):
            if isinstance(made := graph.nodes[name], PluginOutput):
                kinds[name], reads = made.kind, made.inputs
                for other in (
                    one for one in reads if one not in kinds and one not in data.table.schema.kinds
                ):
                    checked_kind(Column(other), problem, {})
                plugin = file.representations[made.label].plugin or made.label
                learns = problem.own.registry.find(plugin, "representation").spec.stage == "combine"
            else:
                node = formulas[name]
                kinds[name], reads = checked_kind(node, problem, kinds), columns_of(node)
                _check_reads(node, graph, problem, kinds)
                learns = not has_scale(node) and any(map(uses_target, lookups_in(node)))
            stages[name] = max([int(is_scaled and learns), *(stages.get(other, -1) + 1 for other in reads)])
    steps = []
    for stage in sorted({*stages.values()}):
        names = [name for name in graph.nodes if stages[name] == stage]
        if own := [
            Feature(name, formula(formulas[name]), OWN_FEATURES) for name in names if name in formulas
        ]:
            steps.append(
                (Step(OWN_FEATURES, OWN_FEATURES, {}, None, stage, True), BlockChoice(len(own), own))
            )
        outputs = {name: one for name in names if isinstance(one := graph.nodes[name], PluginOutput)}
        steps += _plugin_steps(outputs, stage, file, problem)
    return steps + _member_steps(file, problem)


def _has_marks(graph: FeatureGraph, problem: Problem) -> bool:
    marks = {name: node for name, node in graph.formulas.items() if is_mark(node)}
    roles = [getattr(node, "op", "") for node in marks.values()]
    for count, name in enumerate(marks, 1):
        with located(graph.line_of(name)):
            if problem.data.task != "regression":
                raise UserError("Only a number to predict has a scale.")
            if name not in graph.outputs:
                raise UserError("A mark of the target's scale is an output. Put it under features.")
            if (count > 1 and {*roles[:count]} != {"shift_by", "scale_by"}) or count > 2:
                raise UserError("The target's scale is one log_shift_by, or one shift_by and one scale_by.")
    return bool(marks)


def _check_reads(node: Expression, graph: FeatureGraph, problem: Problem, kinds: Mapping[str, Kind]) -> None:
    def of_plugins(part: Expression) -> list[str]:
        return [name for name in columns_of(part) if isinstance(graph.nodes.get(name), PluginOutput)]

    if has_scale(node) and (made := of_plugins(node)):
        raise UserError(f"A mark or a relative value cannot read {made[0]!r}, which a plugin makes.")
    for lookup in (lookup for lookup in lookups_in(node) if not uses_target(lookup)):
        if made := of_plugins(whole := substituted(lookup, graph.written_out)):
            raise UserError(
                f"{lookup.op} reads all training rows, whose {made[0]!r} may tell of this row's target."
            )
        checked_kind(whole, problem, kinds)


def _plugin_steps(
    outputs: Mapping[str, PluginOutput], stage: int, file: FeatureList, problem: Problem
) -> Iterator[tuple[Step, BlockChoice]]:
    for label in dict.fromkeys(one.label for one in outputs.values()):
        section, step = file.representations[label], _step(label, stage, file, problem)
        columns = {name: one.column for name, one in outputs.items() if one.label == label}
        picks = Picks(section.inputs, columns, {name: file.line_of(name) for name in columns})
        yield step, BlockChoice(len(columns), answers=section.choices, picks=picks)


def _member_steps(file: FeatureList, problem: Problem) -> list[tuple[Step, BlockChoice]]:
    members = {label: one for label, one in file.representations.items() if one.weight is not None}
    if sum(one.weight or 0 for one in members.values()) > 1 + 1e-9:
        raise UserError(f"{file.where('representations')}The weights add up to more than 1. Lower some.")
    return [
        (_step(label, 0, file, problem), BlockChoice(0, answers=one.choices, weight=one.weight))
        for label, one in members.items()
    ]


def _step(label: str, stage: int, file: FeatureList, problem: Problem) -> Step:
    section = file.representations[label]
    with located(file.where("representations", label)):
        settings = {**section.settings, "plugin": section.plugin or label}
        option = make_option("representation", label, settings, own=problem.own)
        if reason := problem.obstacle(option.spec, "representation"):
            raise UserError(f"{label} cannot run here: {reason}.")
        if (option.spec.stage == "member") != (section.weight is not None):
            raise UserError(
                "A member of a forecast's average has a weight and no column. No other plugin has one."
            )
    return Step(label, option.spec.name, option.first, None, stage, True)
