"""An evaluator's trees, read from LightGBM's text form."""

from __future__ import annotations

import math
from dataclasses import dataclass

from autofs.errors import UserError
from autofs.pipeline.fitted import Fitted

# LightGBM takes a value of at most this size for 0. It is 1e-35 in single precision.
ZERO = 1.0000000180025095e-35
# The bits of a split's decision type.
_BY_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_LOG_LINKS = ("poisson", "tweedie")
_OBJECTIVES = (
    "regression",
    "regression_l1",
    "huber",
    "quantile",
    "binary sigmoid:1",
    "multiclass",
    *_LOG_LINKS,
)


@dataclass(frozen=True)
class Split:
    """A row goes left if its code is among ``codes`` or, with none, if its value is at most ``threshold``.

    ``missing_left`` says where a missing value goes, and with ``zero_is_missing`` 0 goes there too.
    """

    column: int
    threshold: float
    codes: tuple[int, ...] | None
    missing_left: bool
    zero_is_missing: bool
    left: Tree
    right: Tree
    leaves: int


Tree = Split | float


def leaves_of(tree: Tree) -> int:
    return tree.leaves if isinstance(tree, Split) else 1


@dataclass(frozen=True)
class Boosters:
    """``trees[booster][output]`` add up to a raw score. There is an output for each of over two classes, or one.

    With ``in_logs``, a score is the logarithm of a prediction. The boosters' predictions are averaged. A number is then
    multiplied by ``scale``, and ``offset`` is added.
    """

    trees: list[list[list[Tree]]]
    columns: frozenset[int]
    scale: float
    offset: float
    in_logs: bool

    @classmethod
    def of(cls, model: Fitted) -> Boosters:
        if not hasattr(model.estimator, "lightgbm_models"):
            raise UserError(
                f"Only LightGBM's model can be written as SQL, and this pipeline's evaluator is {model.spec.name!r}. "
                "Leave out --predict, or fit again with the evaluator lightgbm and search.exportable: true."
            )
        (texts, scale, offset), trees, columns = model.estimator.lightgbm_models(), [], set()
        for text in texts:
            head, *blocks = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
            is_linear = any(block.get("is_linear") == "1" for block in blocks)
            if (
                is_linear
                or "average_output" in head
                or head["objective"].split(" num_")[0] not in _OBJECTIVES
            ):
                raise UserError("This kind of LightGBM model has no form in SQL. Leave out --predict.")
            outputs = int(head["num_tree_per_iteration"])
            trees.append([[_tree(block) for block in blocks[at::outputs]] for at in range(outputs)])
            columns |= {int(column) for block in blocks for column in block["split_feature"].split()}
        return cls(trees, frozenset(columns), scale, offset, head["objective"] in _LOG_LINKS)


def _fields(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.splitlines())}


def _tree(fields: dict[str, str]) -> Tree:
    def integers(key: str) -> list[int]:
        return [int(word) for word in fields.get(key, "").split()]

    # A split is numbered from 0, after its parent, and a leaf from -1 downwards.
    nodes: dict[int, Tree] = {~at: float(word) for at, word in enumerate(fields["leaf_value"].split())}
    bounds, words = integers("cat_boundaries"), integers("cat_threshold")
    lists = map(integers, ("split_feature", "decision_type", "left_child", "right_child"))
    splits = zip(map(float, fields["threshold"].split()), *lists, strict=True)
    for at, (threshold, column, decision, *children) in reversed(list(enumerate(splits))):
        left, right = (nodes[child] for child in children)
        codes, missing_left = None, bool(decision & _DEFAULT_LEFT)
        if decision & _BY_CATEGORY:
            bits = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            codes = tuple(32 * i + bit for i, word in enumerate(bits) for bit in range(32) if word >> bit & 1)
            missing_left = False
        elif not decision & (_ZERO_IS_MISSING | _NAN_IS_MISSING):
            # Training met no missing value, and one counts as 0.
            missing_left = threshold >= 0
        if -ZERO <= threshold < ZERO:
            # All the values that count as 0 go the way that it goes.
            threshold = ZERO if threshold >= 0 else math.nextafter(-ZERO, -1)
        is_zero = codes is None and bool(decision & _ZERO_IS_MISSING)
        leaves = leaves_of(left) + leaves_of(right)
        nodes[at] = Split(column, threshold, codes, missing_left, is_zero, left, right, leaves)
    return nodes.get(0, nodes[-1])
