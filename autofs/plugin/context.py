"""What the core knows about the fit in hand."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autofs.language.function import Function, Role
from autofs.plugin.pace import Pace
from autofs.scoring.objectives import Objective
from autofs.screening.fit_state import FitState
from autofs.terms import Kind, Task

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

log = logging.getLogger("autofs")


@dataclass(frozen=True, eq=False)
class Related:
    """A further table. ``keys`` maps the main table's columns, or those of the table ``to``, to this one's.

    ``time`` is its own column. In ``Context.graph``, ``many`` says that a row of the main table may have several
    of its rows, and ``timed`` that they have a time, their own or that of a table on the way.

    There, it is one path to a ``table`` of so many ``rows``. Keys with one number in ``entities`` name the same things.
    An aggregate of it reads the ``joined`` paths row by row, which have about ``size`` rows in all. It may not unless
    it ``is_readable``. Inside another aggregate it has a value for each row of the path ``inner_to``. A row before it
    finds ``fan_out`` rows here. The table that ``is_labels`` has the training rows' targets, and its ``frame`` only
    their classes. One with ``sides`` has each row once for each of two parties.
    """

    frame: pl.DataFrame
    kinds: Mapping[str, Kind]
    keys: Mapping[str, str]
    time: str | None = None
    to: str | None = None
    many: bool = True
    timed: bool = False
    table: str = ""
    entities: Mapping[str, int] = field(default_factory=dict)
    joined: tuple[str, ...] = ()
    size: float = 0.0
    rows: int = 0
    is_readable: bool = True
    inner_to: str | None = None
    fan_out: float = 1.0
    is_labels: bool = False
    sides: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Forecast:
    """A run with a horizon. ``horizon`` and the ``periods`` of its seasons are in steps.

    A step lasts ``step_seconds``, unless time is a plain number. Only the functions of series can read the
    ``observed`` columns and the target. ``static`` columns never change within a series. With ``is_short``,
    this fit has so few rows that one stretch of time says little.
    """

    series: tuple[str, ...]
    horizon: int
    periods: tuple[int, ...]
    step_seconds: float | None
    observed: Mapping[str, Kind]
    static: tuple[str, ...]
    has_holidays: bool
    is_short: bool = False


def _no_paths(_: str | None) -> list[str]:
    return []


def _ignore(*_: Any) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Context:
    """Given to any estimator whose constructor has a parameter ``context``. It is for fitting, and is not saved.

    Attributes
    ----------
    task, metric : str
        The run's task and metric.
    objective : Objective
        What to minimise for that metric. Its ``name`` is ``log_loss``, ``squared``, ``absolute``, ``quantile``,
        ``poisson`` or ``tweedie``, and its ``parameter`` the quantile or the power.
    is_linear : bool
        The run's evaluator is linear in its columns.
    kinds : dict
        The name and kind of each column of ``X``, in order. In a frame, numbers are Float64, booleans
        Boolean, times Datetime, and the other kinds String. A missing value is null.
    made : dict
        The formula of each column that an earlier step made.
    target : str or None
        The target's name.
    classes : tuple of str
        The label of each class code.
    description, descriptions : str, dict
        The recipe's words on the task and on each column.
    time, group : str or None
        The columns that order and group the rows.
    zones : dict
        The time zone of each column of times that came with one. Its values here are in UTC.
    gap : float
        How long a target takes to become known: seconds if ``time`` is a date, else its own units.
    related : dict of Related
        The recipe's tables that join the main one, by name. Each is read into memory when it is first used.
    graph : dict of Related
        All of the recipe's further tables, each with a sample of its rows. Aggregates in formulas read them whole.
        It also answers to the name of any path, though it does not list those.
    paths : callable
        ``paths(name)`` gives the names of the paths that are one step longer, and ``paths(None)`` the shortest.
    rules : tuple
        In a database, the one-line formulas that the verdict compares with. ``Screen.best_rule`` chooses among them.
    exportable : bool
        The run keeps to formulas that SQL can compute.
    forecast : Forecast or None
        In a run with a horizon: ``series``, ``horizon``, ``periods``, ``step_seconds``, ``observed``, ``static``,
        ``has_holidays`` and ``is_short``.
    tables : dict
        The kinds of the columns of every source that formulas may read, as ``parse`` takes them.
    past : str or None
        What formulas call the table's own past, if it has a time.
    functions : dict of Function
        The functions that the run's plugins add to the language, by name.
    weights : array or None
        A weight for each row of ``X``.
    unlabelled : array, frame or None
        Rows without a target that this fit may learn from, in the form of ``X``.
    held_out : array or None
        In the refit on all rows, the mask of those that the verdict is scored on.
    final : bool
        This fit is for the verdict or is saved, so it deserves more care than a trial's.
    deadline : float
        The ``time.monotonic()`` by which the fit should end. Infinite when the run has no budget.
    scratch : Path or None
        A folder that the run's fits on this machine share.
    warn : callable
        ``warn(message)`` adds a warning to the run's summary.
    count : callable
        ``count(name, amount)`` adds to a total under ``usage`` in the summary. NaN makes the total unknown.
    progress : callable
        ``progress(text)`` shows a few words beside the progress bar.

    Examples
    --------
    >>> Context("regression", {"rooms": "number"}).seconds_left
    inf
    """

    task: Task
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    metric: str = ""
    target: str | None = None
    classes: tuple[str, ...] = ()
    description: str = ""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    time: str | None = None
    group: str | None = None
    gap: float = 0.0
    related: Mapping[str, Related] = field(default_factory=dict)
    weights: np.ndarray | None = None
    unlabelled: Any = None
    held_out: np.ndarray | None = None
    final: bool = False
    deadline: float = math.inf
    scratch: Path | None = None
    warn: Callable[[str], None] = log.warning
    count: Callable[[str, float], None] = _ignore
    progress: Callable[[str], None] = _ignore
    graph: Mapping[str, Related] = field(default_factory=dict)
    forecast: Forecast | None = None
    objective: Objective = Objective()
    is_linear: bool = False
    zones: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, Mapping[str, Kind]] = field(default_factory=dict)
    past: str | None = None
    functions: Mapping[str, Function] = field(default_factory=dict)
    paths: Callable[[str | None], list[str]] = _no_paths
    exportable: bool = False
    rules: tuple[Any, ...] = ()
    made: Mapping[str, str] = field(default_factory=dict)
    _state: FitState = field(default_factory=FitState, repr=False)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def language(self) -> str:
        """A guide to the formulas that suit this run, from the definitions of its functions."""
        from autofs.language.guide import guide

        roles: list[Role] = ["row", "lookup"]
        roles += ["aggregate", "event"] if self.graph or self.past else []
        return guide([*roles, "series"] if self.forecast else roles, [*self.functions.values()])

    def pace(self, name: str, seconds: float, parts: int = 1) -> Callable[[], float]:
        """A clock to call at each step of some work. It gives the share of ``seconds`` spent, in whole ``parts``.

        ``autofs refit`` gets the saved fit's readings again, so it trains for as many steps.
        """
        state = self._state
        marks = state.paces.get(name, []) if state.repeats_paces else []
        state.paces[name] = marks
        return Pace(seconds, parts, marks, state.repeats_paces)

    def __sklearn_clone__(self) -> Context:
        return self
