"""Finding the terms of the target: the few columns whose curves add up to most of it.

Given enough rows, trees learn a product from its factors, and then leave little for the product to explain. A model
of one curve for each column cannot. Against it a true term stands out, and explains more than any relative does.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from autofs.language.tree import Call, Expression, columns_of, walk
from autofs.screening.likeness import unlike_columns
from autofs.screening.residuals import Learner, Matrix, OutOfFoldModel
from autofs.screening.signal import binned_signal

_MOST_ROWS, _MOST_BASE, _ROWS_A_COLUMN = 3000, 20, 60
_KNOTS = np.arange(8, dtype=np.float32) / 8
_MOST_TERMS = 6
# Each part of a formula costs this share of what it explains, so that a longer relative has to explain more.
_PRICE = 0.03
# Up to so many parts, each also costs what the luckiest of its choices would explain, in rows.
_LUCK, _MOST_LUCKY = 6.0, 9
# Of those that read the same columns, the one that explains the most alone is preferred by this share, and by what
# the others lag there, up to so many rows: it may stand in for those columns' own curves.
_ALONE, _MOST_LAG = 0.15, 20.0
# The standard deviations by which a term must explain more than noise does.
_SURE = 8.0


class AdditiveModel:
    """Least squares on a curve for each of a fit's most important columns, on some of the rows."""

    def __init__(self, learner: Learner, fit: OutOfFoldModel) -> None:
        at = np.sort(np.random.default_rng(0).permutation(len(learner.tested))[:_MOST_ROWS])
        self._rows, outputs = learner.tested[at], learner.hardest(learner.chance, fit.losses)[:, at]
        count = min(_MOST_BASE, len(at) // _ROWS_A_COLUMN)
        base = fit.leading(count)
        values = base.values[:, self._rows]
        for place in np.flatnonzero(base.categorical):
            codes = np.nan_to_num(values[place]).clip(0).astype(int)
            values[place] = (np.bincount(codes, outputs[0]) / (np.bincount(codes) + 8))[codes]
        x = np.vstack([np.ones((1, len(at))), _curves(values).reshape(-1, len(at))])
        sizes, directions = np.linalg.eigh(x @ x.T)
        kept = sizes > 1e-5 * len(at)
        self._basis = (x.T @ (directions[:, kept] / np.sqrt(sizes[kept]))).astype(np.float32)
        self._outputs = outputs - outputs.mean(axis=1, keepdims=True)
        self._left = self._unexplained(outputs)

    def signal(self, candidates: Matrix) -> np.ndarray:
        """A quick z-score of each candidate."""
        residual = self._left / (self._left.std(axis=1, keepdims=True) + 1e-12)
        return binned_signal(candidates.values.take(self._rows, axis=1), residual)

    def terms(self, candidates: Matrix, nodes: Sequence[Expression], least: float) -> list[int]:
        """The positions of those that each explain this share of what the others leave, the strongest first."""
        if not len(candidates):
            return []
        curves = _curves(candidates.values.take(self._rows, axis=1))
        alone = _Choice(curves, self._outputs, np.ones(len(curves)), least, np.zeros(1)).shares([])
        curves = self._unexplained(curves.reshape(-1, len(self._rows))).reshape(curves.shape)
        sizes = np.array([sum(1 for _ in walk(node)) for node in nodes])
        prices = 1 + _PRICE * sizes
        reads = np.array([hash(frozenset(columns_of(node))) for node in nodes])
        most = np.maximum([alone[reads == one].max() for one in reads], 1e-30)
        prices *= np.where(candidates.categorical, np.inf, 1) / (1 + _ALONE * alone / most)
        luck = _LUCK * sizes.clip(max=_MOST_LUCKY) + np.minimum((most - alone) * len(self._rows), _MOST_LAG)
        choice = _Choice(curves, self._left, prices, least, luck)
        if chosen := choice.chosen():
            choice = _Choice(curves, self._unbent(curves[chosen]), prices, least, luck)
            chosen = choice.parted(choice.chosen(), {node: place for place, node in enumerate(nodes)})
        own = {one: choice.shares([other for other in chosen if other != one])[one] for one in chosen}
        chosen.sort(key=lambda one: -own[one])
        # A curve that the hinges cannot follow leaves something for a column of the same order.
        return [chosen[place] for place in unlike_columns(candidates[chosen], candidates[:0], len(chosen))]

    def _unbent(self, curves: np.ndarray) -> np.ndarray:
        """What is left of the outputs, less the bend of a link, as a chance has near 0 and 1.

        A blend of two terms would explain that bend, and so seem better than either.
        """

        def fitted(some: np.ndarray, outputs: np.ndarray) -> np.ndarray:
            x = some.reshape(-1, len(self._rows)).astype(float)
            return np.linalg.solve(x @ x.T + 1e-4 * len(self._rows) * np.eye(len(x)), x @ outputs.T).T @ x

        errors = self._left - fitted(curves, self._left)
        sums = self._outputs - errors
        bends = [fitted(one, error) for one, error in zip(_curves(sums), errors, strict=True)]
        return self._unexplained(self._left - np.array(bends, np.float32))

    def _unexplained(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self._basis) @ self._basis.T


class _Choice:
    """What each candidate's ``curves`` add to those of some others."""

    def __init__(
        self, curves: np.ndarray, left: np.ndarray, prices: np.ndarray, least: float, luck: np.ndarray
    ) -> None:
        _, self._width, rows = curves.shape
        self._curves, self._prices, self._total = curves, prices, float((left**2).sum()) + 1e-30
        self._ridge, self._luck = 1e-4 * rows, luck / rows
        self._own = (curves @ curves.transpose(0, 2, 1)).astype(float)
        self._with_target = (curves @ left.T).astype(float)
        self._crosses: dict[int, np.ndarray] = {}
        chance = self._width * len(left)
        self._least = max(least, (chance + _SURE * (2 * chance) ** 0.5) / rows / len(left))

    def chosen(self) -> list[int]:
        chosen: list[int] = []
        while len(chosen) < _MOST_TERMS and (best := self._best(chosen)):
            chosen += best
        # An early pick may be a blend of two terms, so each is chosen again beside the others.
        for _ in range(2 * (len(chosen) > 1)):
            for place in list(chosen):
                chosen.remove(place)
                chosen += self._best(chosen)
        return chosen

    def parted(self, chosen: list[int], places: Mapping[Expression, int]) -> list[int]:
        """A formula of several other candidates gives way to them, if it is no term beside them."""
        nodes = {place: node for node, place in places.items()}
        for place in [one for one in chosen if one in nodes]:
            others = [one for one in chosen if one != place]
            parts = [*dict.fromkeys(_parts(nodes[place], places))]
            both = [*dict.fromkeys([*others, *parts])]
            if parts[1:] and self.shares(both)[place] < self._least:
                chosen = both
        return chosen

    def _best(self, chosen: list[int]) -> list[int]:
        """The next term, or none."""
        shares = self.shares(chosen) / self._prices
        best = int(np.where(shares > self._least, shares - self._luck, -np.inf).argmax())
        return [best] if shares[best] > self._least else []

    def shares(self, chosen: list[int]) -> np.ndarray:
        own, with_target, left = self._own, self._with_target, self._total
        if chosen:
            cross = np.concatenate([self._cross(place) for place in chosen], axis=2)
            among, known = (np.concatenate(one[chosen]) for one in (cross, with_target))
            inverse = np.linalg.inv(among + self._ridge * np.eye(len(among)))
            own = own - cross @ inverse @ cross.transpose(0, 2, 1)
            with_target, left = (
                with_target - cross @ (inverse @ known),
                left - (known * (inverse @ known)).sum(),
            )
        solved = np.linalg.solve(own + self._ridge * np.eye(self._width), with_target)
        # A target with no noise leaves next to nothing, of which any column would explain a share.
        shares = (with_target * solved).sum(axis=(1, 2)) / max(left, 0.01 * self._total)
        shares[chosen] = 0
        return shares

    def _cross(self, place: int) -> np.ndarray:
        if place not in self._crosses:
            self._crosses[place] = (self._curves @ self._curves[place].T).astype(float)
        return self._crosses[place]


def _parts(node: Expression, places: Mapping[Expression, int]) -> Iterator[int]:
    for arg in node.args if isinstance(node, Call) else ():
        yield from [places[arg]] if arg in places else _parts(arg, places)


def _curves(values: np.ndarray) -> np.ndarray:
    """For each row: itself without its far tails, its square and inverse, hinges of its ranks, and its gaps."""
    from scipy.stats import rankdata

    is_missing = np.isnan(values)
    filled = np.where(is_missing, np.inf, values)
    known, ordered = np.maximum((~is_missing).sum(axis=1, keepdims=True), 1), np.sort(filled, axis=1)
    low, high = (np.take_along_axis(ordered, (share * known).astype(int), axis=1) for share in (0.002, 0.997))
    ranks = np.where(is_missing, 0, rankdata(filled, axis=1) / known).astype(np.float32)
    with np.errstate(invalid="ignore", divide="ignore"):
        plain = np.nan_to_num((filled.clip(low, high).astype(float) - low) / (high.astype(float) - low))
        inverse = np.where((low > 0) & ~is_missing, low / filled.clip(low, high), 0)
    hinges = np.maximum(ranks[:, None] - _KNOTS[:, None], 0)
    curves = np.concatenate(
        [plain[:, None], plain[:, None] ** 2, inverse[:, None], hinges, is_missing[:, None]],
        axis=1,
        dtype=np.float32,
    )
    curves -= curves.mean(axis=2, keepdims=True)
    return curves / np.maximum(curves.std(axis=2, keepdims=True), 1e-3)
