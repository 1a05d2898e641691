"""The engine that plugins hand their candidates to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import count, islice
from typing import Any, TypeVar

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.features.training import TrainingRows
from autofs.language.marks import is_mark
from autofs.language.tree import Expression
from autofs.plugin.context import Context
from autofs.problem.target_transform import TargetTransform
from autofs.scoring.splits import Split
from autofs.screening.baseline import Baseline, sample_rows, shared_baseline
from autofs.screening.likeness import unlike_columns
from autofs.screening.residuals import Learner, Matrix
from autofs.screening.rounds import SURVIVORS, Grow, Rounds
from autofs.screening.rules import best_rule
from autofs.terms import Kind

_STRETCHES = 18

Choice = TypeVar("Choice")


class Screen:
    """Finds the candidate columns that tell a model something new. It sees training rows only.

    Terms of the target come first: those that a model of one curve for each raw column lacks most.
    Each other candidate is scored against the out-of-fold residual of a LightGBM on the raw columns. The survivors
    are ranked together in one LightGBM. The winners, without near-duplicates, are admitted if a new
    out-of-fold model with them is better, and its residual serves the next round. These models follow the run's
    objective, and are linear if its evaluator is.

    Attributes
    ----------
    frame : polars.DataFrame
        The plugin's typed columns.
    y : array or None
        Numbers, or class codes.
    cv : list of (train, test)
        The folds to cross-fit by.
    context : Context
    """

    def __init__(
        self,
        frame: pl.DataFrame,
        y: np.ndarray | None,
        cv: Sequence[Split],
        context: Context,
        seed: int = 0,
        threads: int = 1,
    ) -> None:
        self.frame, self.y, self.cv, self.context = frame, y, list(cv), context
        self._seed, self._threads = seed, threads
        self._choices: dict[str, Any] = {}
        self._admissions = count()

    def once(self, name: str, choose: Callable[[], Choice]) -> Choice:
        """What ``choose()`` gives, which must be JSON values. A run's final fits get the search's answer instead.

        Use it for whatever decides which columns are made, so that the saved ones are those that the verdict
        scored. Formulas, ``admit`` and ``importance`` are already kept in this way.
        """
        if name not in self._choices:
            with self.context._state.choosing():
                self._choices[name] = choose()
        return self._choices[name]

    def columns(self, *kinds: Kind) -> list[str]:
        """The plugin's columns of these kinds, the most important to the model first."""
        names = [name for name, kind in self.context.kinds.items() if kind in kinds]
        return sorted(names, key=lambda name: -self.importance(name)) if len(names) > 1 else names

    @property
    def rows(self) -> np.ndarray:
        """The positions in ``frame`` of the rows that screening reads."""
        return self._sampled[0]

    def importance(self, name: str) -> float:
        """A raw column's share of the model's split gain."""
        if self.y is None or not self.cv:
            return 0.0
        return self.once("importances", lambda: self._baseline.importances).get(name, 0.0)

    def can_read(self, candidate: Expression) -> bool:
        """Whether its aggregates suit the tables, and could read no later row."""
        try:
            if check := self.context._state.check:
                check(candidate)
        except UserError:
            return False
        return True

    def parse(self, text: str) -> Expression:
        """A formula that came as text. ``UserError`` says why it is no feature, and gives the nearest one."""
        from autofs.language.mending import checked
        from autofs.language.parsing import check_formula

        context, state = self.context, self.context._state

        def check(node: Expression) -> None:
            if state.guard:
                state.guard(node)
            check_formula(node, context.kinds, context.tables)
            if not state.allows(node):
                raise UserError("A statistic of all training rows cannot read a column of earlier rows.")

        return checked(text, context.kinds, context.tables, check)

    def values(self, candidates: Sequence[Expression]) -> list[pl.Series]:
        """Expressions on the rows that screening reads. Target statistics are cross-fitted."""
        return self._sample.values(candidates)

    def best_rule(self) -> Expression | None:
        """The best of ``context.rules`` on these rows, if there are any. For a number, it predicts the target."""
        context, rules = self.context, self.context.rules
        if self.y is None or not rules:
            return None
        context._state.had_candidates = True
        y, weights = self.y[self.rows], self._sample.weights
        return best_rule(rules, self.values(rules), y, weights, context.objective, len(context.classes))

    def scores(self, candidates: Sequence[Expression]) -> np.ndarray:
        """How much of the residual each candidate explains, as a z-score: about 0 for noise."""
        return self._rounds.scores(candidates, self._baseline.fit)[0]

    def gains(self, candidates: Sequence[Expression]) -> list[float]:
        """About what share of the loss each candidate saves alone, out of fold. It is 0 or less for noise."""
        if self.y is None or not self.cv:
            return [0.0] * len(candidates)
        baseline = self._baseline
        return [baseline.learner.added(baseline.fit, self._rounds.matrix([node])) for node in candidates]

    def select(
        self, candidates: Iterable[Expression], limit: int = 10, *, grow: Grow | None = None, rounds: int = 2
    ) -> list[Expression]:
        """The candidates that help, at most ``limit``. Without a target, simply the first ones.

        Give the likeliest first: a round reads only as many as its bounded work and the deadline allow.
        ``grow(winners)`` gives deeper candidates for the next round.
        """
        pool = filter(self.context._state.allows, candidates)
        if self.y is None:
            return list(islice(pool, limit))
        if not (first := list(islice(pool, 1))) or not self.cv:
            return []
        self.context._state.had_candidates = True
        with self.context._state.choosing():
            return self._rounds.winners(first, pool, limit, grow, rounds)

    def most_used(self, candidates: Sequence[Expression], limit: int) -> list[Expression]:
        """The candidates that one LightGBM on all of them and the raw columns leans on most, the first most.

        Unlike ``select`` it keeps weak columns, and leaves it to the search to confirm that they help together.
        Candidates that mark the target's scale come first, and the others are judged in that scale.
        """
        if self.y is None or not self.cv:
            return list(candidates[:limit])
        self.context._state.had_candidates = self.context._state.had_candidates or bool(candidates)
        marks = [node for node in candidates if is_mark(node)]
        return [*marks, *islice(self.shares(candidates), max(0, limit - len(marks)))]

    def shares(self, candidates: Sequence[Expression], turn: int | None = None) -> dict[Expression, float]:
        """Each candidate's share of the gain of that LightGBM, the greatest first.

        One that it does not use is left out, as is one that orders the rows as an earlier one does. The gain is
        measured on each third of the rows, by a model of the others. With a ``turn`` it is on one, which is quicker.
        """
        if self.y is None or not self.cv:
            return dict.fromkeys(candidates, 1 / max(1, len(candidates)))
        marks = [node for node in candidates if is_mark(node)]
        others = [node for node in candidates if not is_mark(node)]
        values, raw = self.values([*marks, *others]), self._baseline.fit.columns
        matrix, y, weights = (
            Matrix.of(values[len(marks) :], len(self.rows)),
            self.y[self.rows],
            self._sample.weights,
        )
        if marks:
            marked = pl.DataFrame({str(i): values[i] for i in range(len(marks))})
            scale = TargetTransform.marked_in(dict(zip(marked.columns, marks, strict=True)))
            y, weights = (
                scale.scaled(y, marked),
                scale.weights(weights, y, marked, not self.context.objective.quantile),
            )
        # Trees under squared error or log loss, whose gains are the steadiest, whatever the evaluator.
        learner = Learner(y, len(self.context.classes), self._sampled[1], weights, self._seed, self._threads)
        if not (unlike := unlike_columns(matrix, raw, len(matrix))):
            return {}
        columns, parts = raw + matrix[unlike], self._stretches()
        gains = learner.gains(columns, parts or self._thirds(turn), is_strict=bool(parts))
        shares = gains[len(raw) :] / (gains.clip(0).sum() or 1)
        return {
            others[unlike[i]]: float(shares[i]) for i in np.argsort(-shares, kind="stable") if shares[i] > 0
        }

    def read(self, formulas: Sequence[Expression]) -> list[pl.Series]:
        """Like ``values``, on every row."""
        context = self.context
        return TrainingRows(
            self.frame, self.y, self.cv, context.classes, context.weights, context._state.related
        ).values(formulas)

    def _thirds(self, turn: int | None) -> list[np.ndarray]:
        """They are made of the folds' tested rows, so they keep to periods and groups."""
        part = np.zeros(len(self.rows), dtype=int)
        for number, (_, test) in enumerate(self._sampled[1], 1):
            part[test] = number % 3
        thirds = [np.flatnonzero(part == one) for one in np.unique(part)]
        return thirds if turn is None else [thirds[-1 - turn % len(thirds)]]

    def _stretches(self) -> list[np.ndarray]:
        """Three parts of the rows, if the setting asks for them. Stretches of time go to each part in turn."""
        if (times := self.context._state.stretches) is None:
            return []
        order = times.alias("time")[self.rows].rank("dense").to_numpy() - 1
        steps = order.max() + 1
        part = order * min(_STRETCHES, steps) // steps % 3
        return [np.flatnonzero(part == one) for one in np.unique(part)] if steps > 1 else []

    def admit(self, columns: pl.DataFrame, limit: int = 10) -> list[str]:
        """Like ``select``, for columns that the plugin has computed itself, cross-fitted.

        They hold every row, or only ``rows``.
        """
        if self.y is None:
            return columns.columns[:limit]
        if not columns.width or not self.cv:
            return []
        self.context._state.had_candidates = True

        def choose() -> list[str]:
            read = columns if columns.height == len(self.rows) else columns[self.rows]
            matrix, fit = Matrix.of(read.get_columns(), len(self.rows)), self._baseline.fit
            order = np.argsort(-self._rounds.signal(matrix, fit), kind="stable")[: 2 * SURVIVORS]
            return [columns.columns[order[i]] for i in self._rounds.admit(matrix[order], fit, limit)[0]]

        return [name for name in self.once(f"admit {next(self._admissions)}", choose) if name in columns]

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self._baseline, self._sample, self.context, self._threads)

    @cached_property
    def _sampled(self) -> tuple[np.ndarray, list[Split]]:
        return sample_rows(self.frame.height, self.cv, len(self.context.classes), self._seed)

    @cached_property
    def _sample(self) -> TrainingRows:
        (rows, cv), context = self._sampled, self.context
        y, weights = (None if values is None else values[rows] for values in (self.y, context.weights))
        return TrainingRows(self.frame[rows], y, cv, context.classes, weights, context._state.related)

    @cached_property
    def _baseline(self) -> Baseline:
        assert self.y is not None
        return shared_baseline(self.frame, self.y, *self._sampled, self.context, self._seed, self._threads)
