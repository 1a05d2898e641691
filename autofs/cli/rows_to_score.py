"""Where the rows that a saved pipeline is applied to come from: a file, a database's table, or its question."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from autofs.errors import UserError
from autofs.pipeline.fitted_pipeline import FittedPipeline
from autofs.storage.run_folder import RECIPE
from autofs.table.io.addresses import names_table
from autofs.table.io.databases import DatabaseTable
from autofs.table.io.options import ReadOptions
from autofs.table.io.reading import read_batches, read_file

if TYPE_CHECKING:
    from autofs.recipe.schema import Data

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 100_000, 5_000_000


@dataclass(frozen=True, eq=False)
class RowsToScore:
    """``database`` is the one that the user named."""

    run: Path
    table: str | None
    as_of: str | None
    database: str | None

    def __post_init__(self) -> None:
        if (self.table is None) == (self.as_of is None):
            raise UserError(
                "Give either a TABLE of rows or, for a run that was fitted with --entity, --as-of TIME."
            )
        if self.as_of is not None and not (self._recorded and self._recorded.entity):
            raise UserError(
                f"--as-of needs the folder of a run that was fitted with --entity, and its {RECIPE}."
            )

    @property
    def address(self) -> str | None:
        return self.database or (self._recorded.database if self._recorded else None)

    @property
    def file(self) -> Path | None:
        is_file = self.table is not None and not (names_table(self.table) and self.address)
        return Path(str(self.table)) if is_file else None

    @property
    def related_from(self) -> str | None:
        """Rows from the run's database are scored with its other tables as they are now."""
        if self.database or self.file:
            return self.database
        tables = self._recorded.tables.values() if self._recorded else ()
        return self.address if tables and all(one.table for one in tables) else None

    def placing(self, parts: FittedPipeline) -> tuple[list[str], str | None]:
        """The columns that say whose score a row is, and of these the time."""
        data, sources = self._recorded, parts.sources
        keys = data.joining_keys if data else sources.keys()
        time = sources.panel.time if sources.panel else sources.time
        return [
            *dict.fromkeys([*(sources.panel.series if sources.panel else ()), *keys, *filter(None, [time])])
        ], time

    def batches(self, parts: FittedPipeline, options: ReadOptions, keep: list[str]) -> Iterable[pl.DataFrame]:
        at_once = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // (len(parts.columns) + len(parts.outputs)))
        # Each batch reads the related tables again, so it is larger.
        at_once *= 10 if parts.sources.kinds else 1
        if self.as_of is not None and self._recorded:
            from autofs.problem.questions.rows import rows_to_score

            return rows_to_score(
                self._recorded.model_copy(update={"database": self.address}), self.as_of, keep
            ).iter_slices(at_once)
        # History features look at earlier rows, wherever in the table those stand.
        if file := self.file:
            if parts.reads_history:
                return [read_file(file, options, expected=parts.columns)]
            return read_batches(file, options, expected=parts.columns, rows=at_once)
        table = DatabaseTable(str(self.address), str(self.table))
        return [table.read()] if parts.reads_history else table.batches(at_once)

    @cached_property
    def _recorded(self) -> Data | None:
        from autofs.recipe.loading import recorded_data

        path = (self.run if self.run.is_dir() else self.run.parent) / RECIPE
        return recorded_data(path) if path.is_file() else None
