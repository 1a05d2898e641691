"""Making a prediction of one formula's values, with no more than a factor or a curve through its ranks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from autofs.language.tree import Expression, call
from autofs.scoring.objectives import Objective

_CHOOSING_ROWS, _MOST_LABELS, _RANKS = 5000, 50, 200


def best_rule(
    rules: Sequence[Expression],
    values: Sequence[pl.Series],
    y: np.ndarray,
    weights: np.ndarray | None,
    objective: Objective,
    classes: int,
) -> Expression:
    """The one that fits these rows best. For a number it comes with its factor, and a value where it has none."""
    weights = np.ones(len(y)) if weights is None else weights
    if not classes:
        scaled = [
            _scaled(rule, one.to_numpy(), y, weights, objective)
            for rule, one in zip(rules, values, strict=True)
        ]
        return min(scaled, key=lambda pair: pair[0])[1]
    at = np.random.default_rng(0).permutation(len(y))[:_CHOOSING_ROWS]

    def loss(column: pl.Series) -> float:
        found = chances(column[at], y[at], weights[at], column[at], classes)
        return -float(weights[at] @ np.log(found[np.arange(len(at)), y[at]].clip(1e-9)))

    return rules[int(np.argmin([*map(loss, values)]))]


def chances(
    known: pl.Series, y: np.ndarray, weights: np.ndarray | None, new: pl.Series, classes: int
) -> np.ndarray:
    """Each class's probability for the ``new`` values. A number keeps its order, so its AUROC is its own."""
    from sklearn.linear_model import LogisticRegression

    if known.dtype == pl.String:
        labels = (
            known.alias("label")
            .value_counts()
            .sort("count", "label", descending=True)["label"][:_MOST_LABELS]
        )
        x, later = (np.column_stack([one.eq_missing(label) for label in labels]) for one in (known, new))
    else:
        steps = np.unique(
            np.quantile(known.drop_nulls().to_numpy() if known.count() else [0], np.linspace(0, 1, _RANKS))
        )
        ranks = (np.searchsorted(np.sort(known.to_numpy()), steps, side) for side in ("left", "right"))
        middles = sum(ranks) / max(1, known.count()) - 1
        x, later = (
            np.column_stack([np.nan_to_num(np.interp(one.to_numpy(), steps, middles)), one.is_null()])
            for one in (known, new)
        )
    found = np.zeros((len(new), classes))
    if np.ptp(y):
        found[:, np.unique(y)] = LogisticRegression(C=10).fit(x, y, weights).predict_proba(later)
    else:
        found[:, y[0]] = 1
    return found


def _scaled(
    rule: Expression, x: np.ndarray, y: np.ndarray, weights: np.ndarray, objective: Objective
) -> tuple[float, Expression]:
    is_known = ~np.isnan(x)
    rest = ~is_known if weights[~is_known].any() else slice(None)
    otherwise, factor, used = (
        _rounded(objective.best_constant(y[rest], weights[rest])),
        1.0,
        np.nan_to_num(x) != 0,
    )
    if weights[used].any():
        # For a mean that is the ratio of the totals. Least squares would hear only the few largest rows.
        sizes = weights[used] * np.abs(x[used])
        factor = _rounded(
            Objective(objective.name, objective.parameter).best_constant(y[used] / x[used], sizes)
        )
    losses = objective.losses(y - np.where(is_known, factor * x, otherwise))
    return float(weights @ losses), call(
        "coalesce", rule if factor == 1 else call("multiply", factor, rule), otherwise
    )


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
