"""Expressions on the training rows, where lookups are learned and no row may see its own target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from autofs.errors import UserError, nearest
from autofs.features.formulas import Formulas
from autofs.language.evaluation import RelatedValues, evaluate, from_other_rows, related_values
from autofs.language.functions import FUNCTIONS
from autofs.language.lookups import Lookup, is_target_statistic, keys_of, lookups_in
from autofs.language.marks import spelt_out
from autofs.language.tree import Call, Column, Constant, Expression
from autofs.scoring.splits import Split
from autofs.table.cells import level_codes

# A group's target mean is drawn towards the overall one, as if it had this many average rows more.
SMOOTHING = 8.0
# The overall mean, and those of groups with this share of the rows, are rounded to about this share of the target's
# spread. Otherwise such a group has one value for each fold and yet another for new rows, which a tree may put with
# some tiny group that happens to lie between.
_LARGE, _STEP = 0.02, 1 / 24

Groups = tuple[np.ndarray, int]
# The rows where a number is known, its values there less their mean, and that mean.
Centred = tuple[np.ndarray | slice, np.ndarray, float]
# The cells of such numbers, and of crosses of two keys, that are kept for the next candidate.
_KEPT_CELLS = 2e6


class TrainingRows:
    """A target statistic's value for a row comes from the training part of the fold that tests it."""

    def __init__(
        self,
        frame: pl.DataFrame,
        y: np.ndarray | None,
        cv: Sequence[Split],
        classes: Sequence[str] = (),
        weights: np.ndarray | None = None,
        related: RelatedValues | None = None,
    ) -> None:
        self._related, self._aggregates = related, dict[Column | Call, pl.Series]()
        self.frame, self.y, self.cv, self.classes, self.weights = frame, y, cv, classes, weights
        self._codes: dict[Expression, Groups] = {}
        self._crosses: dict[Sequence[Expression], Groups] = {}
        self._numbers: dict[Expression, Centred] = {}

    def values(self, nodes: Sequence[Expression]) -> list[pl.Series]:
        new = [node for node in from_other_rows(nodes) if node not in self._aggregates]
        self._aggregates |= related_values(new, self.frame, self._related, self.cv)
        return evaluate(spelt_out(nodes), self._leaf) if nodes else []

    def fit(self, features: Mapping[str, Expression]) -> Formulas:
        needed = dict.fromkeys(part for node in features.values() for part in lookups_in(node))
        return Formulas(dict(features), {node: self._lookup(node) for node in needed})

    def groups(self, keys: Sequence[Expression]) -> Groups:
        """A number for each row's combination of keys, and a bound on those numbers."""
        if len(keys) == 1:
            return self._code(keys[0])
        if (keys := tuple(keys)) in self._crosses:
            return self._crosses[keys]
        (ids, size), (codes, count) = self.groups(keys[:-1]), self._code(keys[-1])
        ids, size = ids * count + codes, size * count
        crossed = _renumbered(ids) if size > len(ids) else (ids, size)
        if len(keys) == 2 and (len(self._crosses) + 1) * len(ids) <= _KEPT_CELLS:
            self._crosses[keys] = crossed
        return crossed

    def outcome(self, node: Call) -> np.ndarray:
        """What a target statistic averages."""
        if self.y is None or (node.op == "target_mean_by" and len(self.classes) > 2):
            raise UserError(f"{node.op} needs a target that is a number or has two classes.")
        if node.op == "target_mean_by":
            return self.y.astype(float)
        return (self.y == self.class_of(node)).astype(float)

    def class_of(self, node: Call) -> int:
        assert isinstance(node.args[0], Constant)
        if (label := str(node.args[0].value)) not in self.classes:
            raise UserError(f"There is no class {label!r}. {nearest(label, self.classes)}")
        return self.classes.index(label)

    def _code(self, key: Expression) -> Groups:
        if key not in self._codes:
            codes = level_codes(self.values([key])[0])
            self._codes[key] = codes, int(codes.max()) + 1
        return self._codes[key]

    def _leaf(self, node: Column | Call) -> pl.Series:
        if node in self._aggregates:
            return self._aggregates[node]
        if isinstance(node, Column):
            return self.frame.get_column(node.name)
        ids, size = self.groups(keys_of(node))
        if not is_target_statistic(node):
            # A new row is not among those that were counted, so a training row does not count itself.
            return pl.Series(self._statistic(node, ids, size)[0][ids] - (node.op == "count_by"))
        outcome, values = self.outcome(node), np.full(len(ids), np.nan)
        for train, test in self.cv:
            values[test] = self._target_means(outcome, ids, size, train)[0][ids[test]]
        return pl.Series(values, nan_to_null=True)

    def _lookup(self, node: Call) -> Lookup:
        ids, size = self.groups(keys_of(node))
        if is_target_statistic(node):
            values, default = self._target_means(self.outcome(node), ids, size, slice(None))
        else:
            values, default = self._statistic(node, ids, size)
        present, first = np.unique(ids, return_index=True)
        keys = {f"key{i}": key.gather(first) for i, key in enumerate(self.values(keys_of(node)))}
        return Lookup(pl.DataFrame(keys), values[present], default)

    def _target_means(
        self, outcome: np.ndarray, ids: np.ndarray, size: int, rows: np.ndarray | slice
    ) -> tuple[np.ndarray, float]:
        ids, outcome, weights = ids[rows], outcome[rows], None if self.weights is None else self.weights[rows]
        # A power of two, so that the folds share one grid.
        step = 2.0 ** np.floor(np.log2(_STEP * (outcome.std() or 1)))
        overall = float(np.round(np.average(outcome, weights=weights) / step) * step)
        excess = outcome - overall if weights is None else (outcome - overall) * weights
        counts = np.bincount(ids, weights, size)
        means = overall + np.bincount(ids, excess, size) / (counts + SMOOTHING)
        return np.where(counts > _LARGE * counts.sum(), np.round(means / step) * step, means), overall

    def _statistic(self, node: Call, ids: np.ndarray, size: int) -> tuple[np.ndarray, float]:
        """Each group's value, and the value of a group that was never seen."""
        return FUNCTIONS[node.op].compute(self, node.args[0], ids, size)

    def centred(self, number: Expression) -> Centred:
        if number in self._numbers:
            return self._numbers[number]
        values = self.values([number])[0].to_numpy()
        known = ~np.isnan(values)
        overall = float(values[known].mean()) if known.any() else 0.0
        centred = slice(None) if known.all() else known, values[known] - overall, overall
        if (len(self._numbers) + 1) * len(values) <= _KEPT_CELLS:
            self._numbers[number] = centred
        return centred


def _renumbered(ids: np.ndarray) -> Groups:
    """The same groups, in the same order, numbered from 0 with no gaps."""
    bits = len(ids).bit_length()
    width = int(ids.max()).bit_length() + bits
    if width > 63:
        distinct, dense = np.unique(ids, return_inverse=True)
        return dense, len(distinct)
    # Sorting each id together with its row is several times as fast as an argsort, and more so in few bits.
    packed = ids.astype(np.uint32) << bits if width <= 32 else ids << bits
    packed |= np.arange(len(ids), dtype=packed.dtype)
    packed.sort()
    ordered, numbers, dense = packed >> bits, np.zeros_like(ids), np.empty_like(ids)
    np.cumsum(ordered[1:] != ordered[:-1], out=numbers[1:])
    dense[packed & ((1 << bits) - 1)] = numbers
    return dense, int(numbers[-1]) + 1
