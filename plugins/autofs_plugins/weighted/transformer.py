"""Short formulas of several numbers, with weights that a network suggests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.vq import kmeans2

from autofs.plugin import Column, Expression, FormulaTransformer, Screen, call
from autofs_plugins.weighted.teacher import directions, slopes

_MOST_COLUMNS, _MOST_MISSING, _FAR = 30, 0.2, 5.0
# The numbers of terms to try, and the least share of the largest term that another must have.
_TERMS, _LEAST_TERM = (2, 3, 5, 8), 0.15
# Weights within this factor of each other are also tried as a plain sum.
_ALIKE = 3.0
# The cosine from which two directions count as one.
_SAME_WAY = 0.97
_CENTRES, _CENTRE_TERMS = 12, (3, 5)
_LONGEST_TITLE = 60

Named = Iterator[tuple[str, Expression]]


class Weighted(FormulaTransformer):
    """Sums of several columns, with weights or without, products of their powers, and distances to centres.

    Trees split on one column at a time, and a network does not. So a small network is trained, and the directions in
    which its prediction changes are rounded to short formulas. Those that explain what LightGBM misses are kept.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(1500, 4))
    >>> table = dict(zip("abcd", x.T))
    >>> Weighted(max_features=1).fit_transform(table, np.sin(x.sum(axis=1))).columns
    ['a_plus_b_plus_c_plus_d']
    """

    def choose(self, screen: Screen) -> dict[str, Expression]:
        frame = screen.frame
        usable = [
            name
            for name in screen.columns("number")
            if frame.get_column(name).null_count() <= _MOST_MISSING * frame.height
            and frame.get_column(name).drop_nulls().n_unique() > 2
        ]
        names = [name for name in frame.columns if name in usable[:_MOST_COLUMNS]]
        if len(names) < 2 or not screen.cv:
            return {}
        x = np.column_stack([frame.get_column(name).to_numpy() for name in names]).clip(-1e100, 1e100)
        x = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
        titles = {node: title for title, node in _candidates(screen, names, x, self.random_state)}
        named: dict[str, Expression] = {}
        for node in screen.select(titles, self.max_features):
            named[f"{titles[node]}_{len(named)}" if titles[node] in named else titles[node]] = node
        return named


def _candidates(screen: Screen, names: list[str], x: np.ndarray, seed: int) -> Named:
    random = np.random.default_rng(seed)
    low, middle, high = np.quantile(x, [0.1, 0.5, 0.9], axis=0)
    width = np.where(high > low, (high - low) / 2, x.std(axis=0)) + 1e-300
    plain = (x - middle) / width
    # Long tails are drawn in for the network, so its slopes are turned back by the chain rule.
    rows, found = slopes(screen, np.arcsinh(plain).clip(-_FAR, _FAR), random)
    found /= np.sqrt(1 + plain[rows].clip(-1e9, 1e9) ** 2)
    for terms, weights in _shortened(directions(found, random), width):
        yield _sum([names[i] for i in terms], weights)
    if (positive := np.flatnonzero(x.min(axis=0) > 0))[1:].size:
        spread = np.log(x[:, positive]).std(axis=0) + 1e-300
        in_logs = (found * x[rows] / width)[:, positive] * spread
        for terms, powers in _shortened(directions(in_logs, random), spread):
            yield from _product([names[i] for i in positive[terms]], powers)
    leading = np.argsort(-(found**2).sum(axis=0), kind="stable")
    for count in dict.fromkeys(min(count, len(names)) for count in _CENTRE_TERMS):
        terms = np.sort(leading[:count])
        points = plain[rows][:, terms].clip(-_FAR, _FAR)
        for centre in kmeans2(points, np.unique(points[:_CENTRES], axis=0), minit="matrix")[0]:
            yield _distance([names[i] for i in terms], middle[terms] + centre * width[terms], width[terms])


def _shortened(axes: np.ndarray, units: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each direction's largest terms, with equal weights and with their own, in the columns' units. The first is 1.

    Of those that point nearly the same way, only the first is given.
    """
    given = np.zeros((1, len(units)))
    for axis in axes:
        order = np.argsort(-np.abs(axis), kind="stable")
        order = order[np.abs(axis[order]) > _LEAST_TERM * np.abs(axis).max()]
        for count in dict.fromkeys(min(count, len(order)) for count in _TERMS if len(order) > 1):
            terms = np.sort(order[:count])
            own = axis[terms] / units[terms]
            for weights in [np.sign(own)] * bool(np.abs(own).max() < _ALIKE * np.abs(own).min()) + [own]:
                unit = np.bincount(terms, weights * units[terms], len(units))
                unit = unit / np.linalg.norm(unit)
                if np.abs(given @ unit).max() < _SAME_WAY:
                    given = np.vstack([given, unit])
                    yield terms, weights / weights[0]


def _short(number: float, digits: int = 2) -> float:
    return float(f"{number:.{digits}g}")


def _or_listed(title: str, kind: str, names: Sequence[str]) -> str:
    """A long title only says what the formula reads."""
    listed = "_and_".join(names) if len(names) < 3 else f"{names[0]}_and_{len(names) - 1}_more"
    return title if len(title) <= _LONGEST_TITLE else f"{kind}_{listed}"


def _sum(names: Sequence[str], weights: np.ndarray) -> tuple[str, Expression]:
    node: Expression = Column(names[0])
    title = names[0]
    for name, weight in zip(names[1:], weights[1:], strict=True):
        size = _short(abs(weight))
        term = Column(name) if size == 1 else call("multiply", size, Column(name))
        node = call("add" if weight > 0 else "subtract", node, term)
        title += ("_plus_" if weight > 0 else "_minus_") + f"{size:g}_" * (size != 1) + name
    return _or_listed(title, "weighted_sum_of", names), node


def _product(names: Sequence[str], powers: np.ndarray) -> Named:
    """The largest power is 1, and the others are rounded to tenths."""
    powers = np.round(powers / powers[np.abs(powers).argmax()], 1)
    node: Expression | None = None
    title = ""
    for at in sorted(np.flatnonzero(powers).tolist(), key=lambda at: powers[at] < 0):
        size, is_above = float(abs(powers[at])), powers[at] > 0
        term = Column(names[at]) if size == 1 else call("power", Column(names[at]), size)
        title += (
            ("_times_" if is_above else "_per_") * bool(title) + names[at] + f"_to_the_{size:g}" * (size != 1)
        )
        node = term if node is None else call("multiply" if is_above else "divide", node, term)
    if node is not None and np.count_nonzero(powers) > 1:
        yield _or_listed(title, "product_of", [names[at] for at in np.flatnonzero(powers).tolist()]), node


def _distance(names: Sequence[str], centre: np.ndarray, widths: np.ndarray) -> tuple[str, Expression]:
    """Each column counts in units of its own spread."""
    places = [
        round(float(at), 1 - int(np.floor(np.log10(width)))) for at, width in zip(centre, widths, strict=True)
    ]
    legs = (
        call("divide", call("subtract" if at >= 0 else "add", Column(name), abs(at)), _short(width))
        for name, at, width in zip(names, places, widths, strict=True)
    )
    title = "distance_from_" + "_".join(f"{name}_{at:g}" for name, at in zip(names, places, strict=True))
    return _or_listed(title, "distance_in", names), call(
        "sqrt", call("sum_of", *(call("power", leg, 2) for leg in legs))
    )
