"""How one column is read."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import polars as pl

from autofs.table.cells import ascii_lower, labels_and_levels, quoted, spellings
from autofs.terms import Kind, Notice


@dataclass(frozen=True)
class ColumnRule:
    """A column's kind, with what its training rows showed about their spelling."""

    MAX_DIGITS: ClassVar[int] = 64

    name: str
    kind: Kind
    missing: tuple[str, ...] = ()  # the user's own markers
    format: str | None = (
        None  # dates: day_first, month_first or a pattern; numbers: clock, duration or minutes
    )
    point_is_decimal: bool | None = None  # what 1.234 means; None where the training rows did not tell
    comma_is_decimal: bool | None = None  # what 1,234 means
    unit: str | None = None
    month_dots: bool = False  # whether a date with dots may have its month first
    digits: int = 0  # the length of a code with leading zeros, which spreadsheets lose
    # A category's own words for true and false. New rows that hold only those two often arrive as booleans.
    yes: str | None = None
    no: str | None = None
    century_turn: int = 69  # a year of two digits is in the 1900s from this one on
    nested: bool = False  # whether it held arrays or JSON, which each engine spells in its own way
    known: tuple[str, ...] = ()  # the labels that new rows may spell otherwise

    @property
    def pattern(self) -> str | None:
        return self.format if self.format and "%" in self.format else None

    @cached_property
    def truths(self) -> dict[str, str]:
        return {text: own for text, own in (("true", self.yes), ("false", self.no)) if own}

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        """Each known label, under each of its `spellings`."""
        return {spelt: label for label in self.known for spelt in spellings(label)}

    def own_spelling(self, label: str) -> str:
        label = self.truths.get(label, label)
        return self._by_spelling.get(ascii_lower(label), label) if self.known else label

    def labels(self, series: pl.Series) -> pl.Series:
        text, levels = labels_and_levels(series, self.missing)
        doubtful = levels.to_list() if self.known else self.truths
        if changes := {one: own for one in doubtful if (own := self.own_spelling(one)) != one}:
            text = text.replace(changes)
        if not self.digits:
            return text
        return text.str.zfill(self.digits).zip_with(text.str.contains("^[0-9]+$").fill_null(False), text)

    def unreadable(self, cells: pl.Series, advice: str = "") -> Notice:
        """The warning about cells that were taken as missing."""
        what = {"number": "a number", "datetime": "a date", "boolean": "yes or no"}[self.kind]
        count = "1 cell" if len(cells) == 1 else f"{len(cells):,} cells"
        return Notice(
            "unreadable",
            self.name,
            f"Column {self.name!r} has {count} that cannot be read as {what} "
            f"({quoted(cells.head(1000))}), taken as missing. {advice}".strip(),
        )
