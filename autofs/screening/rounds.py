"""The rounds in which candidates are scored against a residual, ranked together, and admitted."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from autofs.features.training import TrainingRows
from autofs.language.lookups import is_target_statistic, keys_of
from autofs.language.tree import Call, Expression, columns_of
from autofs.plugin.context import Context
from autofs.screening.baseline import Baseline
from autofs.screening.likeness import shortest_equals, unlike_columns
from autofs.screening.residuals import Matrix, OutOfFoldModel
from autofs.screening.signal import grouped_signal

# The cells that one round may compute, and that one batch holds at a time.
_ROUND_CELLS, _BATCH_CELLS = 6e7, 3e5
_MOST_CANDIDATES = 30_000
SURVIVORS = 80
# A finalist has this share of the best one's gain in the ranking, and a winner of its importance in the new model.
# Without these the suite's blocks had up to four times the columns, and gained no more.
_LEAST_GAIN, _LEAST_IMPORTANCE = 1 / 15, 0.08
# A column that only lowers the model's variance ranks low against the residual, so a small limit bars no finalist.
_FEWEST_FINALISTS = 6
# A term has this z-score against the additive model, and explains this share of what that leaves.
_TERM_SIGNAL, _LEAST_TERM = 3.0, 0.02
# Other columns must then save this share of what the terms did, and one more standard error.
_BESIDE_TERMS = 0.1

Grow = Callable[[list[Expression]], Iterable[Expression]]


class Rounds:
    """``sample`` has the rows that the ``baseline`` was fitted on."""

    def __init__(self, baseline: Baseline, sample: TrainingRows, context: Context, threads: int) -> None:
        self._baseline, self._sample, self._context, self._threads = baseline, sample, context, threads

    def winners(
        self, first: list[Expression], pool: Iterator[Expression], limit: int, grow: Grow | None, rounds: int
    ) -> list[Expression]:
        chosen: list[Expression] = []
        fit, least = self._baseline.fit, 0.0
        waiting = self._affordable(first, pool)
        for left in range(rounds, 0, -1):
            started, seeks_terms = time.monotonic(), left == rounds and self._by_order
            scores, as_terms = self.scores(waiting, fit, seeks_terms)
            if seeks_terms and (found := self._terms(waiting, as_terms, limit, grow)):
                chosen, fit = found
                saved, error = self._baseline.learner.improvement(fit, self._baseline.fit)
                least = _BESIDE_TERMS * saved + error
                if len(chosen) >= limit:
                    break
                waiting = [node for node in waiting if node not in chosen]
                scores = self.scores(waiting, fit)[0]
            best = _survivors(waiting, scores)
            room = limit - len(chosen)
            matrix = self.matrix(best)
            picks, fit = self.admit(matrix, fit, room if left == 1 else -(-2 * room // 3), least)
            winners = shortest_equals(picks, best, matrix) if self._by_order else [best[i] for i in picks]
            chosen += winners
            if not winners or len(chosen) >= limit or self._context.seconds_left < time.monotonic() - started:
                break
            # What showed nothing against the last residual seldom shows against the next.
            again = [waiting[i] for i in np.argsort(-scores, kind="stable")[: max(200, len(waiting) // 8)]]
            grown = self._affordable(
                again, filter(self._context._state.allows, grow(winners) if grow else ())
            )
            waiting = [node for node in grown if node not in chosen]
        return chosen

    def _affordable(self, first: list[Expression], rest: Iterator[Expression]) -> list[Expression]:
        taken, cells = dict.fromkeys(first), 0.0
        for node in islice(rest, _MOST_CANDIDATES):
            taken[node] = None
            # A cross is scored from its groups alone, with no values and no sorting.
            cells += self._sample.frame.height / (4 if is_target_statistic(node) else 1)
            if cells > _ROUND_CELLS:
                break
        return list(taken)

    def _terms(
        self, candidates: Sequence[Expression], scores: np.ndarray, limit: int, grow: Grow | None
    ) -> tuple[list[Expression], OutOfFoldModel] | None:
        """The target's terms, and the model that has them, if that is better."""
        additive, learner, fit = self._baseline.additive, self._baseline.learner, self._baseline.fit

        def best(kept: list[Expression], nodes: Sequence[Expression], scores: np.ndarray) -> list[Expression]:
            leading = np.argsort(-scores, kind="stable")[:SURVIVORS]
            pool = [*kept, *(nodes[i] for i in leading if scores[i] > _TERM_SIGNAL)]
            # The quick score tells which columns belong together, and little of how.
            read = {frozenset(columns_of(node)) for node in pool}
            others = (
                node
                for node in nodes
                if frozenset(columns_of(node)) in read and not is_target_statistic(node)
            )
            pool = [*dict.fromkeys([*pool, *islice(others, SURVIVORS // 2 * bool(pool))])]
            return [pool[i] for i in additive.terms(self.matrix(pool), pool, _LEAST_TERM)]

        if not (terms := best([], candidates, scores)):
            return None
        if grow and (grown := self._affordable([], filter(self._context._state.allows, grow(terms)))):
            paired = [candidates[i] for i in np.argsort(-scores, kind="stable")[: SURVIVORS // 4]]
            terms = best([*terms, *paired], grown, self.scores(grown, fit, True)[1])
        # Each tree sees only some columns, so a term's relatives would help as its stand-ins. Its copies do that here.
        values = self.matrix(terms := terms[:limit])
        better = learner.fit(fit.columns + values + values + values)
        saved, error = learner.improvement(better, fit)
        return (terms, better) if saved > error else None

    def scores(
        self, candidates: Sequence[Expression], fit: OutOfFoldModel, as_terms: bool = False
    ) -> np.ndarray:
        """Two rows: against the residual of ``fit``, and if asked against that of the additive model."""
        additive = self._baseline.additive if as_terms else None
        size = max(1, int(_BATCH_CELLS / self._sample.frame.height))
        # Most of the time must stay for ranking and confirming.
        stop = time.monotonic() + self._context.seconds_left / 2
        tested, sample, residual = self._baseline.learner.tested, self._sample, fit.residual.astype(float)
        powers = np.stack([residual, residual**2, (residual**2) ** 2], axis=1)
        whole = len(tested) == sample.frame.height

        def crossed(node: Call) -> float:
            ids, size = sample.groups(keys_of(node))
            output = sample.class_of(node) if len(residual) > 1 else 0
            return grouped_signal(ids if whole else ids[tested], size, powers[output])

        def batch(start: int) -> np.ndarray:
            nodes = candidates[start : start + size]
            scores = np.full((2, len(nodes)), -np.inf)
            if start and time.monotonic() > stop:
                return scores
            crosses = np.array([is_target_statistic(node) for node in nodes])
            scores[0, crosses] = [crossed(node) for node, cross in zip(nodes, crosses, strict=True) if cross]  # type: ignore[arg-type]
            plain = [node for node, cross in zip(nodes, crosses, strict=True) if not cross]
            scores[0, ~crosses] = self.signal(matrix := self.matrix(plain), fit)
            if additive and plain:
                scores[1, ~crosses] = additive.signal(matrix)
            return scores

        with ThreadPoolExecutor(self._threads) as threads:
            return np.hstack([np.empty((2, 0)), *threads.map(batch, range(0, len(candidates), size))])

    def signal(self, matrix: Matrix, fit: OutOfFoldModel) -> np.ndarray:
        return self._baseline.learner.signal(matrix, fit) if len(matrix) else np.empty(0)

    def admit(
        self, candidates: Matrix, fit: OutOfFoldModel, room: int, least: float = 0.0
    ) -> tuple[list[int], OutOfFoldModel]:
        """Candidates come best first. Gives the winners' positions, and the model that has them."""
        survivors = (
            unlike_columns(candidates, fit.columns, SURVIVORS) if self._by_order else range(len(candidates))
        )
        if not survivors:
            return [], fit
        learner = self._baseline.learner
        gains, others = learner.rank(fit, fit.leading(), candidates[list(survivors)])
        bar = max(np.median(others) / 2, _LEAST_GAIN * gains.max())
        leading = np.argsort(-gains, kind="stable")[: max(room, _FEWEST_FINALISTS)]
        finalists = [survivors[i] for i in leading if gains[i] > bar]
        if not finalists:
            return [], fit
        better = learner.fit(fit.columns + candidates[finalists])
        # These rows also chose the finalists, which flatters them, so they must lead by a standard error.
        saved, error = learner.improvement(better, fit)
        if saved <= error + least:
            return [], fit
        used = better.importances[len(fit.columns) :]
        order = np.argsort(-used, kind="stable")[:room]
        return [
            finalists[i] for i in order if used[i] > self._by_order * _LEAST_IMPORTANCE * used.max()
        ], better

    @property
    def _by_order(self) -> bool:
        """To trees, columns that order the rows alike are the same."""
        return self._baseline.learner.sees_only_order

    def matrix(self, nodes: Sequence[Expression]) -> Matrix:
        return Matrix.of(self._sample.values(nodes), self._sample.frame.height)


def _survivors(candidates: Sequence[Expression], scores: np.ndarray) -> list[Expression]:
    """The best by score. Many columns help only in company, so a weak score alone bars none of them.

    A target statistic is the exception: it can fit noise, so it must beat what the best of so many
    would score by chance.
    """
    luck = 1 + np.sqrt(2 * np.log(len(candidates) + 1))
    ranked = ((candidates[i], scores[i]) for i in np.argsort(-scores, kind="stable"))
    passing = (node for node, score in ranked if score > (luck if is_target_statistic(node) else -np.inf))
    return list(islice(passing, 2 * SURVIVORS))
