"""The representation of a forecast."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autofs.plugin import Context, Expression, FormulaTransformer, Screen, UserError, name_of
from autofs_plugins.forecast.candidates import Candidates
from autofs_plugins.forecast.scales import SCALES, scale_marks

# Each feature should have this many training rows to go by.
_ROWS_A_FEATURE = 12


class ForecastFeatures(FormulaTransformer):
    """What a row's series, its parents and the calendar showed at the origin of its forecast.

    It keeps the ``max_features`` that one LightGBM on all candidates leans on most.

    Parameters
    ----------
    scale : {"level", "difference", "log", "none"}
        What the model predicts. ``difference`` is the target less a base, which is the simple forecast that did
        best on the training rows. ``level`` divides that by the series' recent size, and ``log`` takes it between
        logarithms. ``none`` is the target as it is.
    max_features : int
        The most columns that it makes.
    cv, random_state, n_jobs, context
        Filled by the core.
    """

    def __init__(
        self,
        scale: str = "level",
        max_features: int = 40,
        cv: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
        context: Context | None = None,
    ) -> None:
        super().__init__(max_features, cv, random_state, n_jobs, context)
        self.scale = scale

    def choose(self, screen: Screen) -> Mapping[str, Expression]:
        if screen.context.forecast is None:
            raise UserError("There is no horizon. Give one in data.horizon, and fit through a run.")
        if self.scale not in SCALES:
            raise UserError(f"scale is one of {', '.join(SCALES)}, not {self.scale!r}.")
        candidates = Candidates(screen)
        marks = scale_marks(screen, candidates, self.scale)
        limit = min(self.max_features, max(4, screen.frame.height // _ROWS_A_FEATURE))
        kept = screen.most_used([*marks, *candidates.all(relative=bool(marks))], limit - 1)
        if screen.context.forecast.horizon > 1:
            kept.append(candidates.steps_ahead)
        named: dict[str, Expression] = {}
        for node in dict.fromkeys(kept):
            name = candidates.name_of(node) or name_of(node)
            named[name + f"_{len(named)}" * (name in named)] = node
        return named
