"""Putting new columns in the order in which each adds most to those before it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from autofs.language.tree import Expression
from autofs.screening.likeness import unlike_columns
from autofs.screening.residuals import Learner, Matrix
from autofs.screening.terms import AdditiveModel

# The counts after which the model is fitted again. Later columns keep the order that the last fit gave them.
_REFITS = (1, 2, 3, 4, 6, 9, 14, 22)
# A formula that explains this share goes first, though a model's prediction may hold it too: it can be read.
_LEAST_TERM = 0.05
# Columns with this rank correlation are not taken between two fits.
_ALIKE = 0.85


def in_order(
    learner: Learner, base: Matrix, new: Matrix, formulas: Mapping[int, Expression], importances: np.ndarray
) -> tuple[list[int], int]:
    """The positions of the ``new`` columns, of which some have ``formulas``, and how many of the first are terms.

    A column that only steadies the model explains little of its residual, so the evaluator's ``importances`` count too.
    """
    fit, readable = learner.fit(base), [*formulas]
    order: list[int] = []
    if learner.sees_only_order:
        terms = AdditiveModel(learner, fit).terms(new[readable], [*formulas.values()], _LEAST_TERM)
        order = [readable[place] for place in terms]
    else:
        # A linear model's ranking is a forward selection already, and its weights are shared among like columns.
        importances = np.ones(len(new))
    rest, term_count = [place for place in range(len(new)) if place not in order], len(order)
    for count in _REFITS:
        if count <= len(order) or len(rest) < 2:
            continue
        fit = learner.fit(base + new[order]) if order else fit
        gains = learner.rank(fit, fit.leading(), new[rest])[0]
        merits = (gains + 0.01 * gains.mean() + 1e-30) * np.sqrt(importances[rest] + 1e-6)
        rest = [rest[place] for place in np.argsort(-merits, kind="stable")]
        best = rest[: 4 * (count - len(order))]
        order += [best[place] for place in unlike_columns(new[best], new[:0], count - len(order), _ALIKE)]
        rest = [place for place in rest if place not in order]
    return order + rest, term_count
