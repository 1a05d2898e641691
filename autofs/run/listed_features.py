"""From a ``features.yaml`` to the stages that a worker fits, with the line of each mistake."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from autofs.errors import UserError, nearest
from autofs.fitting.columns import Feature
from autofs.fitting.jobs import BlockChoice, Listed, ListedStep
from autofs.fitting.plans import Step
from autofs.language.lookups import lookups_in, uses_target
from autofs.language.parsing import parse_untyped
from autofs.language.printing import formula
from autofs.language.tree import Column, Expression, columns_of
from autofs.problem.formula_guards import check_names, checked_kind, has_scale, in_order, located, written_out
from autofs.problem.problem import Problem
from autofs.problem.target_transform import is_mark
from autofs.recipe.feature_list import FeatureList, PluginColumn
from autofs.recipe.options import make_option
from autofs.registry import OWN_FEATURES
from autofs.table.cells import quoted
from autofs.terms import Kind, Notice


class ListedFeatures:
    """``outputs`` are the features that stay. ``reads`` has each new one that they need, with what it reads."""

    def __init__(self, file: FeatureList, without: Collection[str] = ()) -> None:
        self._file, self._without = file, without
        for name in without:
            if name not in file.features:
                raise UserError(f"There is no feature {name!r} to leave out. {nearest(name, file.features)}")
        self.outputs = [name for name in file.features if name not in without]
        if not self.outputs:
            raise UserError("Every feature is left out. Keep at least one.")
        self._formulas: dict[str, Expression] = {}
        self._plugins: dict[str, PluginColumn] = {}
        self.reads: dict[str, list[str]] = {}
        entries, waiting = file.entries, list(self.outputs)
        for name in waiting:
            if name in entries and name not in self.reads:
                with located(file.line_of(name)):
                    waiting += self._add(name, entries[name])

    def _add(self, name: str, entry: PluginColumn | str | None) -> list[str]:
        if isinstance(entry, PluginColumn):
            known = self._file.representations
            if entry.plugin not in known:
                raise UserError(
                    f"There is no {entry.plugin!r} under representations. {nearest(entry.plugin, known)}"
                )
            self._plugins[name], self.reads[name] = entry, known[entry.plugin].inputs or []
        elif entry not in (None, name) and (node := parse_untyped(entry)) != Column(name):
            self._formulas[name], self.reads[name] = node, columns_of(node)
        return self.reads.get(name, [])

    @property
    def columns(self) -> set[str]:
        """The table's columns that the features read."""
        return {*self.outputs, *(name for names in self.reads.values() for name in names)} - self.reads.keys()

    def require_columns(self, present: Collection[str]) -> None:
        known = {*present, *self.reads}
        for feature, names in ({name: [name] for name in self.outputs} | self.reads).items():
            for name in (name for name in names if name not in known):
                raise UserError(
                    f"{self._file.line_of(feature)}The table has no column {name!r}. {nearest(name, known)}"
                )

    def notices(self) -> Iterable[Notice]:
        """Warnings about features that were left out, and still reach the model through others."""
        for name in self._without:
            if readers := [other for other, names in self.reads.items() if name in names]:
                message = (
                    f"{name!r} is left out, but {quoted(readers)} still read{'s' * (len(readers) == 1)} it."
                )
                yield Notice("refit", name, message)

    def staged(self, problem: Problem) -> Listed:
        """A feature's stage follows those that it reads. What learns from a scaled target follows the scale's marks."""
        file, data = self._file, problem.data
        check_names(self.reads, problem, file.line_of)
        for name in (name for name in self.outputs if name not in self.reads and name not in data.features):
            with located(file.line_of(name)):
                if name not in data.table.schema.kinds:
                    checked_kind(Column(name), problem, {})
                raise UserError(
                    "It is dropped, constant or an identifier. Delete this line, or change data.kinds."
                )
        marks = self._marks(problem)
        kinds: dict[str, Kind] = {}
        levels: dict[str, int] = {}
        nodes: dict[str, Expression] = {}
        spelt: dict[str, Expression] = {}
        for name in in_order(self.reads, file.line_of):
            with located(file.line_of(name)):
                if name in self._plugins:
                    kinds[name], reads = self._plugins[name].kind, self.reads[name]
                    for other in (other for other in reads if other not in kinds):
                        if other not in data.table.schema.kinds:
                            checked_kind(Column(other), problem, {})
                    learns = self._combines(self._plugins[name].plugin, problem)
                else:
                    spelt[name] = written_out(self._formulas[name], spelt)
                    # Marks and relative values are computed together, in the first stage.
                    nodes[name] = node = (
                        spelt[name] if has_scale(self._formulas[name]) else self._formulas[name]
                    )
                    kinds[name], reads = checked_kind(node, problem, kinds), columns_of(node)
                    self._check_reads(node, spelt, problem, kinds)
                    learns = not has_scale(node) and any(map(uses_target, lookups_in(node)))
                levels[name] = max([int(marks and learns), *(levels.get(other, -1) + 1 for other in reads)])
        stages = [
            self._stage([name for name in file.entries if levels.get(name) == level], nodes, problem)
            for level in sorted({*levels.values()})
        ]
        return Listed(stages, self.outputs)

    def _marks(self, problem: Problem) -> bool:
        """Whether the target has a scale."""
        marks = {name: node for name, node in self._formulas.items() if is_mark(node)}
        roles = [getattr(node, "op", "") for node in marks.values()]
        for count, name in enumerate(marks, 1):
            with located(self._file.line_of(name)):
                if not problem.data.panel:
                    raise UserError("Only a forecast's target has a scale.")
                if name not in self.outputs:
                    raise UserError("A mark of the target's scale is an output. Put it under features.")
                if (count > 1 and {*roles[:count]} != {"shift_by", "scale_by"}) or count > 2:
                    raise UserError(
                        "The target's scale is one log_shift_by, or one shift_by and one scale_by."
                    )
        return bool(marks)

    def _check_reads(
        self, node: Expression, spelt: Mapping[str, Expression], problem: Problem, kinds: Mapping[str, Kind]
    ) -> None:
        if has_scale(node) and (made := [name for name in columns_of(node) if name in self._plugins]):
            raise UserError(f"A mark or a relative value cannot read {made[0]!r}, which a plugin makes.")
        for lookup in (lookup for lookup in lookups_in(node) if not uses_target(lookup)):
            whole = written_out(lookup, spelt)
            if made := [name for name in columns_of(whole) if name in self._plugins]:
                raise UserError(
                    f"{lookup.op} reads all training rows, whose {made[0]!r} may tell of this row's target."
                )
            checked_kind(whole, problem, kinds)

    def _combines(self, label: str, problem: Problem) -> bool:
        name = self._file.representations[label].plugin or label
        return problem.own.registry.find(name, "representation").spec.stage == "combine"

    def _stage(self, names: list[str], nodes: Mapping[str, Expression], problem: Problem) -> list[ListedStep]:
        formulas = [Feature(name, formula(nodes[name]), OWN_FEATURES) for name in names if name in nodes]
        steps = [
            ListedStep(Step(OWN_FEATURES, OWN_FEATURES, {}), BlockChoice(len(formulas), formulas))
        ] * bool(formulas)
        made = {name: self._plugins[name] for name in names if name in self._plugins}
        for label in dict.fromkeys(one.plugin for one in made.values()):
            section = self._file.representations[label]
            with located(self._file.where("representations", label)):
                option = make_option(
                    "representation",
                    label,
                    {**section.settings, "plugin": section.plugin or label},
                    own=problem.own,
                )
                if reason := problem.obstacle(option.spec, "representation"):
                    raise UserError(f"{label} cannot run here: {reason}.")
            columns = {name: one.column for name, one in made.items() if one.plugin == label}
            choice = BlockChoice(len(columns), answers=section.choices)
            lines = {name: self._file.line_of(name) for name in columns}
            steps.append(
                ListedStep(
                    Step(label, option.spec.name, option.first), choice, section.inputs, columns, lines
                )
            )
        return steps
