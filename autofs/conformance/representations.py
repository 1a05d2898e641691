"""The contract of a representation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.conformance.checks import Checks, during
from autofs.conformance.harness import (
    ContractError,
    Unchecked,
    difference,
    same,
    through_a_file,
    with_targets,
)
from autofs.conformance.tables import TIME, TestTable, strange_rows, tables_for
from autofs.features.formulas import Formulas
from autofs.fitting.fold_context import FoldContext, JobLog
from autofs.fitting.representing import FittedBlock, represent
from autofs.pipeline.blocks import block_from_state, block_state, compute, formulas_in
from autofs.terms import Task

# Noise passes this z-score about once in 40,000 columns.
_TELLING = 4.2
_CROSS_FIT = (
    "In fit_transform, compute each row's value without that row's target: fit on the other folds of cv."
)


@dataclass(frozen=True, eq=False)
class RepresentationFit:
    fold: FoldContext
    made: FittedBlock

    def transform(self, rows: pl.DataFrame, y: np.ndarray | None = None) -> pl.DataFrame:
        """As a saved pipeline would: the new rows join what is stored of the earlier ones."""
        block, data = self.made.block, self.fold.problem.data
        assert block is not None
        sources = data.sources.knowing(self.fold.train_rows)
        if isinstance(block, Formulas) and self.fold.problem.plugin(self.made.step.plugin).spec.needs_time:
            stored = sources.without(self.fold.test_rows).only([*block.features.values()], rows.columns)
            sources = stored.with_typed(
                rows, data.target.as_feature(y) if data.target and y is not None else None
            )
        return compute(block, rows, y, sources.values)

    @property
    def new_targets(self) -> np.ndarray | None:
        return None if self.fold.y is None else self.fold.labels(self.fold.test_rows).astype(float)


class Representation(Checks[RepresentationFit]):
    checks = (
        "cloning",
        "fitting",
        "parameters",
        "seeding",
        "row independence",
        "target leak",
        "odd input",
        "saving",
    )

    def fit(self, fold: FoldContext, params: Mapping[str, Any] | None = None) -> RepresentationFit:
        return RepresentationFit(fold, represent(fold, self.harness.step(params), JobLog()))

    def outcome(self, result: RepresentationFit) -> pl.DataFrame:
        return pl.concat([result.made.train, result.made.test], how="vertical_relaxed")

    def try_strange_rows(self, result: RepresentationFit) -> None:
        if result.made.features:
            result.transform(strange_rows(result.fold.test))

    @cached_property
    def table(self) -> TestTable:
        return self._first[0]

    def fit_task(self, task: Task) -> RepresentationFit:
        return self._first[1] if task == self.harness.tasks[0] else super().fit_task(task)

    def row_independence(self) -> None:
        for fit in self._with_columns():
            if self.spec.needs_time:
                self._ignores_later_rows(fit)
                continue
            rows, batch = fit.fold.test, fit.made.test
            for part in (slice(0, 1), slice(7, 8), slice(-1, None), slice(None, None, -2)):
                with during("On a part of a batch of new rows"):
                    found = difference(batch[part], fit.transform(rows[part]))
                if found:
                    raise ContractError(
                        f"A row's features depend on the other rows of its batch: {found} without them. "
                        "Learn every statistic, such as a mean or a rank, in fit, and only apply it in transform."
                    )

    def target_leak(self) -> None:
        fits = [fit for fit in self._with_columns() if fit.fold.y is not None]
        for fit in fits:
            self._knows_no_canary(fit)
            if self.spec.needs_time:
                self._ignores_later_targets(fit)
        # The related table of labels gives a row only earlier ones, as it gives a new row.
        if (
            fits
            and fits[0].made.block
            and not any(map(fits[0].fold.sources.graph.reads_labels, formulas_in(fits[0].made.block)))
        ):
            self._is_cross_fitted(fits[0])

    def saving(self) -> None:
        for fit in self._with_columns():
            assert fit.made.block is not None
            with during("In saving and loading"):
                state = through_a_file(block_state(fit.made.block))
                data = fit.fold.problem.data
                tables = data.sources.kinds
                loaded = block_from_state(state, data.table.schema.kinds, tables, self.harness.own)
                found = difference(
                    fit.made.test, compute(loaded, fit.fold.test, fit.new_targets, fit.fold.related)
                )
            if found:
                raise ContractError(
                    f"Saving and loading changes the features: {found}. "
                    "get_state must hold all that transform reads, and set_state must restore it."
                )

    @cached_property
    def _first(self) -> tuple[TestTable, RepresentationFit]:
        """A plugin that screens its candidates makes nothing until it meets a signal of its own sort."""
        for table in tables_for(self.spec, "representation"):
            fit = self.fit(self.harness.fold(table, self.harness.tasks[0]))
            if fit.made.features:
                break
        return table, fit

    def _with_columns(self) -> list[RepresentationFit]:
        if not (fits := [fit for fit in self.results.values() if fit.made.features]):
            raise Unchecked("It made no column on any test table. Give parameters with which it keeps some.")
        return fits

    def _knows_no_canary(self, fit: RepresentationFit) -> None:
        """Some rows' targets are pure noise, so a feature can only know them by having read them."""
        assert fit.fold.y is not None
        canaries = self.table.canaries[fit.fold.train_rows]
        y, classes = fit.fold.y[canaries], len(fit.fold.problem.context.classes)
        views = [y == code for code in range(classes)] if classes else [_ranks(pl.Series(y))]
        for column in fit.made.train.filter(canaries):
            if column.n_unique() < 2:
                continue
            strength = max(abs(np.corrcoef(_ranks(column), view)[0, 1]) for view in views)
            if strength * np.sqrt(len(y)) > _TELLING:
                raise ContractError(
                    f"{column.name!r} leaks each training row's own target: it has a correlation of "
                    f"{strength:.2f} with targets that are pure noise. {_CROSS_FIT}"
                )

    def _is_cross_fitted(self, fit: RepresentationFit) -> None:
        """Catch a fainter leak, by changing the target a little and seeing what follows it."""
        train, before, suspects = fit.made.train, fit.fold.problem.data.y, []
        if not self.spec.needs_time:
            again = fit.transform(fit.fold.train)
            suspects = [column.name for column in train if same(column, again[column.name], 1e-9).all()]
        for y, rows in _nudges(fit):
            if not (suspects or len(rows) > 1):
                break
            other = self.fit(with_targets(fit.fold, y)).made
            kept = [feature.name for feature in other.features if feature in fit.made.features]
            if isinstance(fit.made.block, Formulas) and isinstance(other.block, Formulas):
                # A relative feature is another one once the target's scale is.
                kept = [
                    name for name in kept if other.block.spelt_out[name] == fit.made.block.spelt_out[name]
                ]
            moved = [
                name for name in kept if not same(train[name][rows], other.train[name][rows], 1e-9).all()
            ]
            suspects = [name for name in suspects if name in moved]
            for name in moved if len(rows) > 1 else ():
                if train[name].dtype != pl.String:
                    _follows_no_nudge(
                        other.train[name] - train[name], pl.Series(y - before)[fit.fold.train_rows]
                    )
        # What a plugin draws without a seed moves too, and the check of seeding reports that.
        if suspects and not difference(self.outcome(fit), self.outcome(self.fit(fit.fold))):
            raise ContractError(
                f"{suspects[0]!r} leaks each training row's own target: it is learnt from the target, yet "
                f"fit_transform gives just what transform gives. {_CROSS_FIT}"
            )

    def _ignores_later_rows(self, fit: RepresentationFit) -> None:
        rows, y = fit.fold.test, fit.new_targets
        # The rows are in time order, and the last one kept has a twin at the same time.
        count = rows.height // 4 * 2 + 1
        if found := difference(
            fit.made.test[:count], fit.transform(rows[:count], y if y is None else y[:count])
        ):
            raise ContractError(
                f"A row's features depend on rows that are no earlier than it: {found} without them. "
                "Read only rows with a strictly earlier time."
            )

    def _ignores_later_targets(self, fit: RepresentationFit) -> None:
        rows, y = fit.fold.test, fit.new_targets
        assert y is not None
        for now in rows[TIME].gather([rows.height // 3, -1]):
            hidden, so_far = np.where(rows[TIME] >= now, np.nan, y), rows[TIME] <= now
            if found := difference(fit.made.test.filter(so_far), fit.transform(rows, hidden).filter(so_far)):
                raise ContractError(
                    f"It leaks targets of a row's own time or later: {found} once those are hidden. "
                    "Read only the targets of strictly earlier rows."
                )


def _follows_no_nudge(change: pl.Series, nudge: pl.Series) -> None:
    if change.n_unique() < 2:
        return
    strength = abs(np.corrcoef(_ranks(change), _ranks(nudge))[0, 1])
    # Cross-fitted rows read each other's nudges, which can double the variance of this under chance.
    if strength * np.sqrt(len(change) / 2) > _TELLING:
        raise ContractError(
            f"{change.name!r} leaks each training row's own target: when the targets are nudged, its changes "
            f"have a correlation of {strength:.2f} with the rows' own. {_CROSS_FIT}"
        )


def _ranks(column: pl.Series) -> np.ndarray:
    return column.rank().fill_null(0).to_numpy()


def _nudges(fit: RepresentationFit) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Slightly different targets, each with the training rows that were changed.

    One label can tip a choice among columns, so a leak must show for each of three in turn.
    """
    y, rows = fit.fold.problem.data.y, fit.fold.train_rows
    assert y is not None
    if classes := len(fit.fold.problem.context.classes):
        for place in (len(rows) // 4, len(rows) // 2, -1):
            changed = y.copy()
            changed[rows[place]] = (y[rows[place]] + 1) % classes
            yield changed, np.array([place])
    else:
        yield y + np.random.default_rng(0).normal(0, 1e-4, len(y)), np.arange(len(rows))
