"""Arithmetic of columns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice
from typing import Any

import polars as pl

from autofs.plugin import Call, Column, Context, Expression, FormulaTransformer, Screen, call

_MOST_COLUMNS, _MOST_PARTNERS, _MOST_WIDE = 120, 12, 500
# A sum of columns whose spreads differ by more than this is only the wider one again.
_COMPARABLE = 12.0


class Arithmetic(FormulaTransformer):
    """Ratios, products, sums and differences of pairs of columns, then of the winners with a third, and last digits.

    A count that can be 0 is divided by as ``count + 1``. Other columns that hold a 0 are never divisors.

    Parameters
    ----------
    max_features : int
        The most columns that it makes.
    wide : bool
        Add up to twice as many more, that one LightGBM on all candidates leans on. On a few smooth
        measurements, many weak columns together can beat the few that help alone.

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.random.default_rng(0).uniform(-3, 3, (2, 800))
    >>> Arithmetic(max_features=1).fit_transform({"a": a, "b": b}, np.sin(3 * (a + b))).columns
    ['a_plus_b']
    """

    def __init__(
        self,
        max_features: int = 10,
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
        wide: bool = False,
    ) -> None:
        super().__init__(max_features, cv, random_state, n_jobs, context)
        self.wide = wide

    def choose(self, screen: Screen) -> list[Expression]:
        names = screen.columns("number")[:_MOST_COLUMNS]
        position = {name: i for i, name in enumerate(screen.frame.columns)}
        columns = [_Operand(Column(name), screen.frame.get_column(name), position[name]) for name in names]
        columns = [column for column in columns if column.spread > 0]

        def pairs() -> Iterator[Expression]:
            for column in columns[:_MOST_PARTNERS]:
                yield from (call("mod", column.node, base) for base in column.bases)
            for i, second in enumerate(columns):
                for first in columns[:i]:
                    yield from _combine(*sorted((first, second), key=lambda operand: operand.position))

        def grow(winners: list[Expression]) -> Iterator[Expression]:
            grown = [
                _Operand(node, values, -1)
                for node, values in zip(winners, screen.values(winners), strict=True)
            ]
            yield from _factored(winners)
            for partner in columns[:_MOST_PARTNERS]:
                for winner in grown:
                    if partner.node not in winner.node.args:  # type: ignore[union-attr]
                        yield from _combine(winner, partner)

        winners = screen.select(pairs(), self.max_features, grow=grow)
        if not self.wide or screen.y is None:
            return winners
        paired = screen.most_used([*islice(pairs(), _MOST_WIDE // 2)], _MOST_PARTNERS)
        pool = dict.fromkeys([*islice(pairs(), _MOST_WIDE // 2), *grow([*winners[:_MOST_PARTNERS], *paired])])
        return [*dict.fromkeys([*winners, *screen.most_used([*pool][:_MOST_WIDE], 2 * self.max_features)])]


class _Operand:
    def __init__(self, node: Expression, values: pl.Series, position: int) -> None:
        self.node, self.position = node, position
        self.spread = float(values.std() or 0)  # type: ignore[arg-type]
        # Last digits may tell of rounding, of a code's parts, or of the minutes in a time such as 1745.
        is_whole = (values == values.floor()).all()
        self.bases = [base for base in ((10, 100, 1000) if is_whole else (1,)) if self.spread > 2 * base]
        self.divisor: Expression | None = node
        if (values == 0).any():
            counts = (values >= 0).all() and is_whole and values.n_unique() > 2
            self.divisor = call("add", node, 1) if counts else None
        self.as_divisor = (bool((values >= 0).all() or (values <= 0).all()), self.divisor is node)


def _combine(a: _Operand, b: _Operand) -> Iterator[Expression]:
    # One ratio of a pair is enough for trees: the one whose divisor does not pass through 0, if there is one.
    if b.divisor is not None and (a.divisor is None or b.as_divisor >= a.as_divisor):
        yield call("divide", a.node, b.divisor)
    elif a.divisor is not None:
        yield call("divide", b.node, a.divisor)
    yield call("multiply", a.node, b.node)
    if a.spread < _COMPARABLE * b.spread and b.spread < _COMPARABLE * a.spread:
        yield call("subtract", a.node, b.node)
        yield call("add", a.node, b.node)


def _factored(winners: list[Expression]) -> Iterator[Expression]:
    """``(a + b) * c`` and ``(a - b) * c`` for ``a * c`` and ``b * c``, and likewise for a shared divisor."""

    def readings(node: Expression) -> Iterator[tuple[Expression, str, Expression]]:
        match node:
            case Call("multiply" | "divide" as op, (first, second)):
                yield first, op, second
                yield from [(second, op, first)] * (op == "multiply")

    for (a, op, c), (b, *other) in combinations([one for node in winners for one in readings(node)], 2):
        if other == [op, c]:
            yield from (call(op, call(sign, a, b), c) for sign in ("add", "subtract"))
