"""The order of a fold's new columns, from its training rows alone."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from autofs.fitting.columns import Columns
from autofs.fitting.fold_context import FoldContext
from autofs.fitting.representing import FittedBlock
from autofs.language.parsing import parse_untyped
from autofs.language.tree import substituted
from autofs.problem.problem import FEWEST_INNER_FOLDS
from autofs.screening.baseline import learner_for, sample_rows
from autofs.screening.ordering import in_order
from autofs.screening.residuals import Matrix

_MOST_ROWS, _MOST_RAW_COLUMNS = 6000, 40


def ordered_columns(
    fold: FoldContext, columns: Columns, blocks: Sequence[FittedBlock], labels: Collection[str]
) -> tuple[list[str], int]:
    """The origins of those that the steps with these ``labels`` made, and that the model may go without.

    The number is of the first ones that are terms of the target.
    """
    made = {name: blocks[number] for name, (number, _) in columns.sources.items()}
    names = [
        name for name, block in made.items() if block.step.label in labels and name not in columns.pinned
    ]

    def importance(name: str) -> float:
        return 1.0 if (share := columns.features[name].importance) is None else share

    names.sort(key=lambda name: -importance(name))
    fold, problem = fold.scaled(columns.scale, columns.train), fold.problem
    classes, cv = (
        len(problem.context.classes),
        problem.data.splitter.inner(fold.train_rows, FEWEST_INNER_FOLDS),
    )
    rows, cv = sample_rows(fold.train.height, cv, classes, problem.seed, _MOST_ROWS)
    terms = 0
    if names[1:] and cv and fold.y is not None:
        others = sorted(columns.features.keys() - {*names}, key=lambda name: (-importance(name), name))
        base, new = (
            Matrix.of([columns.train.get_column(name).alias("x")[rows] for name in some], len(rows))
            for some in (others[:_MOST_RAW_COLUMNS], names)
        )
        base = base if len(base) else Matrix(np.zeros((1, len(rows)), np.float32), np.zeros(1, bool))
        nodes = {
            name: parse_untyped(columns.features[name].formula)
            for name, block in made.items()
            if block.choice.formulas is not None
        }
        formulas = {
            place: substituted(nodes[name], nodes) for place, name in enumerate(names) if name in nodes
        }
        weighed = fold.y, fold.train_weights, fold.objective
        learner = learner_for(*weighed, rows, cv, problem.context, problem.seed, fold.threads)
        order, terms = in_order(learner, base, new, formulas, np.array([*map(importance, names)]))
        names = [names[place] for place in order]
    return [columns.origins[name] for name in names], terms
