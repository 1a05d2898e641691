"""Summaries across like columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from autofs.plugin import Column, Constant, Expression, FormulaTransformer, Screen, call

_LEAST, _MOST = 3, 60
_MOST_FAMILIES, _MOST_SHARES = 60, 12
_FEW_LEVELS = 7


class Families(FormulaTransformer):
    """The mean, extremes, range, trend and shares of numbers whose names are alike, such as ``bill_1`` to ``bill_6``;
    how many of several categories with the same levels have each level; and how many columns are missing.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(1000, 6))
    >>> table = {f"bill_{month}": x[:, month] for month in range(6)}
    >>> Families(max_features=1).fit_transform(table, x.sum(axis=1)).columns
    ['mean_of_bill_columns']
    """

    def choose(self, screen: Screen) -> dict[str, Expression]:
        named = [*_numbers(screen), *_levels(screen)]
        gappy = [Column(name) for name in screen.context.kinds if screen.frame.get_column(name).has_nulls()]
        if len(gappy) >= _LEAST:
            named.append(("missing_values", call("count_missing", *gappy[:_MOST])))
        names: dict[Expression, str] = {}
        for name, node in named:
            names.setdefault(node, name + "_" * (name in names.values()))
        return {names[node]: node for node in screen.select(names, self.max_features)}


def _numbers(screen: Screen) -> Iterator[tuple[str, Expression]]:
    families: dict[str, list[Column]] = defaultdict(list)
    for name, kind in screen.context.kinds.items():
        if kind == "number":
            words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+", name)]
            # The name without its numbers, and its first and last words.
            for stem in dict.fromkeys(["_".join(words) or "numbered", *words[:1], *words[-1:]]):
                families[stem].append(Column(name))
    usable = [(stem, members) for stem, members in families.items() if _LEAST <= len(members) <= _MOST]
    for stem, members in usable[:_MOST_FAMILIES]:
        least, greatest, mean = (call(op, *members) for op in ("least", "greatest", "mean_of"))
        summaries = {
            "mean_of": mean,
            "least_of": least,
            "greatest_of": greatest,
            "range_of": call("subtract", greatest, least),
            "last_minus_first_of": call("subtract", members[-1], members[0]),
            "positives_among": call("sum_of", *(call("greater", member, 0) for member in members)),
        }
        yield from ((f"{summary}_{stem}_columns", node) for summary, node in summaries.items())
        if len(members) <= _MOST_SHARES and all(
            (screen.frame.get_column(one.name) >= 0).all() for one in members
        ):
            total = call("sum_of", *members)
            yield from (
                (f"{one.name}_share_of_{stem}_columns", call("divide", one, total)) for one in members
            )


def _levels(screen: Screen) -> Iterator[tuple[str, Expression]]:
    having: dict[str, list[Expression]] = defaultdict(list)
    for name, kind in screen.context.kinds.items():
        if kind == "boolean":
            having["true"].append(Column(name))
        elif (
            kind == "category"
            and len(levels := screen.frame.get_column(name).drop_nulls().unique()) <= _FEW_LEVELS
        ):
            for level in levels.sort():
                having[level].append(call("equal", Column(name), Constant(level)))
    for level, tests in having.items():
        if _LEAST <= len(tests) <= _MOST:
            yield f"columns_that_are_{level}", call("sum_of", *tests)
