"""What the core and the screening engine tell each other about one fit. Plugins do not read it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from autofs.language.tree import Expression, columns_of
from autofs.terms import Kind

if TYPE_CHECKING:
    import polars as pl

    from autofs.language.evaluation import RelatedValues


@dataclass(eq=False)
class FitState:
    """``raw`` and ``raw_kinds`` are all the raw columns, of which a plugin's own input may be a part.

    ``baselines`` caches the screening engine's models, and is shared by the fits on the same rows. ``choices``
    holds the answers of ``Screen.once``; the first transformer to be fitted takes it. ``had_candidates`` is None
    unless that happened. ``choosing_seconds`` is the time that a fit with its choices given will not spend.
    ``related`` computes aggregates, and ``extracted`` names the columns of the first stage. ``paces`` has the
    readings of ``Context.pace``, and ``stretches`` the times that wide blocks are screened by. ``check`` raises
    if a formula does not suit the sources, and ``guard`` if it could leak in any way.
    """

    raw: pl.DataFrame | None = None
    raw_kinds: Mapping[str, Kind] = field(default_factory=dict)
    baselines: dict[bytes, Any] = field(default_factory=dict)
    choices: dict[str, Any] | None = None
    had_candidates: bool | None = None
    choosing_seconds: float = 0.0
    related: RelatedValues | None = None
    extracted: Collection[str] = ()
    paces: dict[str, list[int]] = field(default_factory=dict)
    repeats_paces: bool = False
    stretches: pl.Series | None = None
    check: Callable[[Expression], None] | None = None
    guard: Callable[[Expression], None] | None = None

    def allows(self, node: Expression) -> bool:
        """A statistic that is not cross-fitted may not read an extracted column.

        Later rows' lags and aggregates hold this row's target and its future.
        """
        if not self.extracted:
            return True
        from autofs.language.lookups import lookups_in, uses_target

        plain = (lookup for lookup in lookups_in(node) if not uses_target(lookup))
        return not any(name in self.extracted for lookup in plain for name in columns_of(lookup))

    def take_choices(self) -> dict[str, Any]:
        choices, self.choices = self.choices, None
        self.had_candidates = bool(self.had_candidates)
        return {} if choices is None else choices

    @contextmanager
    def choosing(self) -> Iterator[None]:
        """Time a block of work. One inside another counts once."""
        before, started = self.choosing_seconds, time.monotonic()
        yield
        self.choosing_seconds = before + time.monotonic() - started
