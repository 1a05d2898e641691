"""The model's predictions as values of a query: each tree is a CASE, and they are added up in steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from autofs.errors import UserError
from autofs.export.dialects.base import LARGEST
from autofs.export.query import Query
from autofs.export.sql_expressions import as_operand
from autofs.export.trees import ZERO, Boosters, Split, Tree, leaves_of
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.problem.target_transform import TargetTransform
from autofs.table.cells import quoted
from autofs.table.kinds.target import Label

# Engines limit the depth of an expression, and a + b + c is a deep one.
_TREES_AT_ONCE = 50
# Beyond this, exp overflows or underflows, which PostgreSQL stops at.
_EXPONENT = 690


class SqlModel:
    """``reads`` names the features that the trees split on, and those that give a forecast's scale."""

    def __init__(self, query: Query, parts: FittedPipeline) -> None:
        if members := parts.members and quoted([one.label for one in parts.members]):
            raise UserError(
                f"The model cannot be written as SQL. It is averaged with {members}, "
                "which only predict can run. Set search.exportable: true and fit again."
            )
        self._query, self._sql, self._scale = query, query.dialect, parts.target_transform
        self._target, model = parts.predictor()
        self._boosters, self._encoder = Boosters.of(model), model.encoder
        self._names, self._threshold = list(model.encoder.kinds), model.threshold
        self.reads = [self._names[at] for at in sorted(self._boosters.columns)]
        self.reads += parts.target_transform.names if parts.target_transform else []

    def predictions(self, features: Mapping[str, str]) -> dict[str, str]:
        """The columns that ``FittedPipeline.predictions`` gives."""
        inputs = {at: self._input(self._names[at], features) for at in sorted(self._boosters.columns)}
        scores = [[self._score(trees, inputs) for trees in booster] for booster in self._boosters.trees]
        if self._target.task == "regression":
            number = self._sql.number
            mean = self._mean([self._exp(score) if self._boosters.in_logs else score for (score,) in scores])
            value = self._query.let(
                f"{mean} * {number(self._boosters.scale)} + {number(self._boosters.offset)}"
            )
            return {"prediction": self._restored(value, self._scale, features) if self._scale else value}
        chances = [self._mean(column) for column in zip(*map(self._chances, scores), strict=True)]
        if len(chances) == 1:
            chances.insert(0, self._query.let(f"1 - {chances[0]}"))
        classes = list(zip(self._target.classes, chances, strict=True))
        return {
            "prediction": self._query.let(self._predicted_class(chances)),
            **{f"probability_{label}": chance for label, chance in classes},
        }

    def _predicted_class(self, chances: Sequence[str]) -> str:
        labels = [self._label(label) for label in self._target.classes]
        if self._threshold is not None:
            test = f"{chances[1]} > {self._sql.number(self._threshold)}"
            return f"CASE WHEN {test} THEN {labels[1]} ELSE {labels[0]} END"
        highest = self._query.let(self._sql.across("greatest", chances))
        cases = " ".join(f"WHEN {one} THEN {label}" for one, label in zip(chances, labels, strict=True))
        return f"CASE {highest} {cases} END"

    def _input(self, name: str, features: Mapping[str, str]) -> str:
        """As the encoder gives it to the trees, except that a label stays text."""
        sql, kind = self._sql, self._encoder.kinds[name]
        if kind != "datetime":
            return as_operand(self._query, features[name], kind)
        microseconds = f"CAST({sql.microseconds(None, features[name])} AS {sql.double})"
        return self._query.let(f"CAST(floor({microseconds} / 1000) AS {sql.double}) / 1000")

    def _score(self, trees: Sequence[Tree], inputs: Mapping[int, str]) -> str:
        def test(split: Split, left: bool) -> str:
            return self._goes(split, inputs[split.column], left)

        sums = []
        for start in range(0, len(trees), _TREES_AT_ONCE):
            cases = [self._case(tree, test) for tree in trees[start : start + _TREES_AT_ONCE]]
            total = "CAST(" + "\n      + ".join(cases) + f" AS {self._sql.double})"
            sums.append(self._query.let(self._sql.interpreted(total)))
        return self._query.let(self._query.added(sums or [f"CAST(0 AS {self._sql.double})"]))

    def _case(self, tree: Tree, test: Callable[[Split, bool], str]) -> str:
        """Only a split's smaller side is nested, so the depth is at most the logarithm of the leaves' number."""
        cases = ""
        while isinstance(tree, Split):
            left = leaves_of(tree.left) <= leaves_of(tree.right)
            smaller, larger = (tree.left, tree.right) if left else (tree.right, tree.left)
            cases += f"WHEN {test(tree, left)} THEN {self._case(smaller, test)} "
            tree = larger
        return f"CASE {cases}ELSE {self._sql.number(tree)} END" if cases else self._sql.number(tree)

    def _goes(self, split: Split, value: str, left: bool) -> str:
        """A condition that is true for the rows that go to this side, and false or null for the others."""
        sql, takes_missing = self._sql, split.missing_left == left
        if split.codes is None:
            finite = sql.number(split.threshold) if math.isfinite(split.threshold) else LARGEST
            test = f"{value} {'<=' if left else '>'} {'-' * (split.threshold == -math.inf)}{finite}"
        else:
            levels = self._encoder.levels[self._names[split.column]]
            labels = [levels[code] for code in split.codes if sql.holds(levels[code])]
            test = "NOT " * (not left) + (sql.among(value, labels) if labels else "FALSE")
        if split.zero_is_missing:
            zero = sql.number(ZERO)
            test += f" OR abs({value}) <= {zero}" if takes_missing else f" AND abs({value}) > {zero}"
        return f"{test} OR {value} IS NULL" if takes_missing else test

    def _exp(self, value: str) -> str:
        value = self._query.let(value)
        return self._query.let(
            f"exp(CASE WHEN {value} < -{_EXPONENT} THEN -{_EXPONENT} "
            f"WHEN {value} > {_EXPONENT} THEN {_EXPONENT} ELSE {value} END)"
        )

    def _chances(self, scores: Sequence[str]) -> list[str]:
        """The probability of each class, or of the second of two."""
        if len(scores) == 1:
            return [self._query.let(f"1 / (1 + {self._exp(f'-{scores[0]}')})")]
        highest = self._query.let(self._sql.across("greatest", scores))
        odds = [self._exp(f"{score} - {highest}") for score in scores]
        total = self._query.let(self._query.added(odds))
        return [self._query.let(f"{one} / {total}") for one in odds]

    def _mean(self, values: Sequence[str]) -> str:
        return self._query.let(f"({' + '.join(values)}) / {len(values)}") if values[1:] else values[0]

    def _label(self, label: Label) -> str:
        if isinstance(label, bool):
            return str(label).upper()
        if isinstance(label, str):
            return self._sql.text(label)
        if isinstance(label, int):
            return str(label)
        return f"CAST({self._sql.number(label)} AS {self._sql.double})"

    def _restored(self, scaled: str, scale: TargetTransform, features: Mapping[str, str]) -> str:
        """As ``TargetTransform.restored``."""
        base = f"coalesce({features[scale.base]}, 0)" if scale.base else "0"
        if scale.log:
            logarithm = f"ln(1 + CASE WHEN {base} > 0 THEN {base} ELSE 0 END)"
            value = f"{self._exp(f'{scaled} + {logarithm}')} - 1"
        elif scale.level:
            level = features[scale.level]
            value = f"{base} + CASE WHEN {level} > 0 THEN {level} ELSE 1 END * {scaled}"
        else:
            value = f"{base} + {scaled}"
        value = self._query.let(value)
        if scale.lowest is None:
            return value
        return self._query.let(self._sql.across("greatest", [value, self._sql.number(float(scale.lowest))]))
