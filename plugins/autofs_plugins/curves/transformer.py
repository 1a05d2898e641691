"""Logarithms, linear splines, and bins with their weight of evidence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from autofs.plugin import Column, Constant, Expression, FormulaTransformer, Screen, call

_KNOTS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_BINS, _MOST_COLUMNS, _MOST_CLASSES, _ROUNDS = 10, 100, 4, 3
# A bin of one class alone has the odds of this rate, and not infinite ones.
_LEAST_RATE = 0.002
# A value that this share of the rows has may mean something else than its size, as 0 often does.
_COMMON = 0.05

Named = Iterator[tuple[str, Expression]]


class Curves(FormulaTransformer):
    """Functions of one column that let a linear model bend. Trees gain nothing from them.

    The candidates are logarithms and roots, the distance above or below a quantile, flags of a missing or common
    value, and for ten bins of a number, or for a category, the weight of evidence or the target's mean.
    """

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        names: dict[Expression, str] = {}
        for name in screen.columns("number", "category")[:_MOST_COLUMNS]:
            is_number = screen.context.kinds[name] == "number"
            found = _of_number(screen, name) if is_number else _evidence(screen, name, Column(name))
            names |= {node: title for title, node in found}
        return {names[node]: node for node in screen.select(names, self.max_features, rounds=_ROUNDS)}


def _of_number(screen: Screen, name: str) -> Named:
    x, column = Column(name), screen.frame.get_column(name)[screen.rows]
    if column.null_count():
        yield f"{name}_is_missing", call("is_missing", x)
    values = column.drop_nulls().to_numpy()
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return
    if levels[0] >= 0:
        yield f"log_{name}", call("log", x if levels[0] > 0 else call("add", x, _short(min(1, levels[1]), 1)))
        yield f"sqrt_{name}", call("sqrt", x)
    # Enough digits to tell the knots apart, also of a year or a latitude.
    spread = np.ptp(np.quantile(values, [0.02, 0.98])) or np.ptp(levels)
    digits = 2 + int(np.clip(np.ceil(np.log10(np.abs(np.median(values)) / spread + 1)), 0, 12))

    def knots(shares: np.ndarray | tuple[float, ...]) -> list[float]:
        return sorted({_short(one, digits) for one in np.quantile(values, shares, method="lower")})

    for knot in (knot for knot in knots(_KNOTS) if levels[0] < knot < levels[-1]):
        yield f"{name}_above_{_words(knot)}", call("greatest", call("subtract", x, knot), 0)
        yield f"{name}_below_{_words(knot)}", call("greatest", call("subtract", knot, x), 0)
    for level in levels[counts >= _COMMON * len(values)][:3]:
        yield f"{name}_is_{_words(level)}", call("equal", x, float(level))
    edges = [call("greater", x, edge) for edge in knots(np.arange(1, _BINS) / _BINS)]
    yield from _evidence(screen, f"{name}_bins", call("sum_of", *edges) if len(edges) > 1 else edges[0])


def _evidence(screen: Screen, name: str, key: Expression) -> Named:
    """The weight of evidence is the logarithm of a bin's odds, less that of all rows."""
    classes, y = screen.context.classes, screen.y
    if y is None:
        return
    if not classes:
        yield f"target_mean_by_{name}", call("target_mean_by", key)
        return
    shares = np.bincount(y, minlength=len(classes)) / len(y)
    for code in [1] if len(classes) == 2 else np.argsort(-shares, kind="stable")[:_MOST_CLASSES]:
        is_binary, share = len(classes) == 2, shares[code]
        rate = (
            call("target_mean_by", key) if is_binary else call("target_rate_by", Constant(classes[code]), key)
        )
        odds = call("divide", call("add", rate, _LEAST_RATE), call("subtract", 1 + _LEAST_RATE, rate))
        usual = _short(np.log((share + _LEAST_RATE) / (1 + _LEAST_RATE - share)), 3)
        yield (
            f"{name}_woe" + f"_{classes[code]}" * (not is_binary),
            call("subtract", call("log", odds), usual),
        )


def _short(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _words(number: float) -> str:
    return f"{number:.12g}".replace("-", "minus_").replace(".", "_").replace("+", "")
