"""Features as data: what to read from which window. They are saved as they are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autofs_plugins._past.windows import Window


@dataclass(frozen=True)
class Source:
    """A column's values; whether they equal ``level``; or, with no column, the events themselves."""

    column: str | None = None
    level: str | None = None

    @property
    def name(self) -> str:
        return self.column or "rows" if self.level is None else f"{self.column}_is_{self.level}"

    @property
    def words(self) -> str:
        return self.name if self.level is None else f"({self.column} = {self.level!r})"


@dataclass(frozen=True)
class Term:
    """One of ``Timeline``'s statistics, or ``label``, ``elapsed`` or ``own``.

    These are a category's value, the time since a column's latest date, and the row's own value.
    """

    statistic: str
    window: Window
    sign: int = 1


@dataclass(frozen=True)
class PastFeature:
    """The sum of signed ``terms`` over the events that share a row's ``keys``.

    If ``averaged``, it is the mean of those terms that have a value.
    """

    name: str
    formula: str
    keys: tuple[str, ...]
    source: Source
    terms: tuple[Term, ...]
    averaged: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.keys if self.source.column is None else (*self.keys, self.source.column)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> PastFeature:
        """The feature that ``dataclasses.asdict`` gave ``state`` for."""
        terms = tuple(Term(t["statistic"], Window(**t["window"]), t["sign"]) for t in state["terms"])
        source = Source(**state["source"])
        return cls(state["name"], state["formula"], tuple(state["keys"]), source, terms, state["averaged"])
