"""Why each row got its score: the largest effects, in plain words, beside the usual values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from autofs.errors import UserError
from autofs.language.evaluation import from_other_rows
from autofs.language.functions import role_of
from autofs.language.tree import Column, Expression, columns_of, substituted
from autofs.language.words import in_words
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.contributions import Contributions, through
from autofs.pipeline.drift import Drift
from autofs.pipeline.fitted_pipeline import FittedPipeline, Scored, Warn, log_notice
from autofs.pipeline.passing_back import pass_back
from autofs.pipeline.usual import Usual
from autofs.table.calendar.units import shown
from autofs.table.cells import shortened

MOST_REASONS = 100
_CELLS_AT_ONCE, _SHORT, _LONGEST = 5_000_000, 60, 160
_STALE = "its events are stale, so a simpler model scored it"
_AVERAGED = "the other forecasts in the average, which read the series' own course"
_BOUNDED = "the target is never below 0"


@dataclass(frozen=True, eq=False)
class Reasons:
    """The effects are in the score's units: the number, the second class's probability, or the predicted class's."""

    parts: FittedPipeline
    _phrases: dict[int, str] = field(default_factory=dict, init=False)

    def explained(
        self, count: int, rows: pl.DataFrame, warn: Warn = log_notice, drift: Drift | None = None
    ) -> pl.DataFrame:
        """The predictions with ``count`` reasons. The score is ``effect_base``, their effects and ``effect_rest``."""
        if not 1 <= count <= MOST_REASONS:
            raise UserError(f"A row has from 1 to {MOST_REASONS} reasons, not {count}.")
        width = (
            len(self._names)
            * max(1, len(self.parts.predictor()[0].classes))
            * len(self._contributions.boosters)
        )
        scored, step = self.parts.scored(rows, warn, drift), 1 + _CELLS_AT_ONCE // width
        found = (self._columns(scored, slice(at, at + step), count) for at in range(0, rows.height, step))
        return self.parts.predictions_of(scored).hstack(pl.concat(found))

    def effects(
        self, features: pl.DataFrame, classes: np.ndarray, threads: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's start, and the effect of each of the model's columns. A base that it starts from has one too."""
        start, effects = self._contributions(
            self.parts.predictor()[1].encoder.encode(features), classes, threads
        )
        for block in reversed(self.parts.blocks):
            if isinstance(block, Opaque):
                pass_back(block, features, effects, self._names, self.groups, self._usual.values)
        if not (transform := self.parts.target_transform):
            return start, effects
        transform = replace(transform, lowest=None)
        own, effects = through(lambda scaled: transform.restored(scaled, features), start, effects)
        if not transform.names:
            return own, effects
        usual = {name: np.full(len(own), self._usual.values.get(name, 0.0)) for name in transform.names}
        start = transform.restored(start, pl.DataFrame(usual))
        effects[:, self._names.index(transform.names[0])] += own - start
        return start, effects

    @cached_property
    def groups(self) -> list[list[int]]:
        """The positions of the model's columns. Each is in one group."""
        places = {name: at for at, name in enumerate(self._names)}
        marks = self.parts.target_transform.names if self.parts.target_transform else []
        groups = [[places[name] for name in group] for group in (marks, *self._usual.groups) if group]
        grouped = {at for group in groups for at in group}
        return [*groups, *([at] for at in places.values() if at not in grouped)]

    def phrase(self, at: int) -> str:
        """What one of the model's columns is. A formula that would take a paragraph is told by what it reads."""
        if at not in self._phrases:
            words = in_words(node := self._node(at))
            if len(words) > _LONGEST:
                first, *rest = from_other_rows([node]) or [*map(Column, columns_of(node))]
                blend = f"a blend of {shortened(in_words(first), _LONGEST)} and {len(rest)} more"
                words = blend if rest else shortened(words, _LONGEST)
            self._phrases[at] = words
        return self._phrases[at]

    def leaders(self, group: list[int], effects: np.ndarray) -> np.ndarray:
        """For each row of the group's effects, the member that speaks for it: who did most, for the words it takes."""
        lengths = np.array([max(_SHORT, len(self.phrase(at))) for at in group])
        return np.array(group)[
            (effects * np.sign(effects.sum(axis=1, keepdims=True)) / lengths**2).argmax(axis=1)
        ]

    def _node(self, at: int) -> Expression:
        return self._formulas.get(self._names[at], Column(self._names[at]))

    def _columns(self, scored: Scored, rows: slice, count: int) -> pl.DataFrame:
        scores, features = scored.scores[rows], scored.features[rows]
        classes = (
            np.ones(len(scores), int) if scores.ndim == 1 or scores.shape[1] == 2 else scores.argmax(axis=1)
        )
        scores = scores if scores.ndim == 1 else scores[np.arange(len(scores)), classes]
        start, effects = self.effects(features, classes)
        together = np.column_stack([effects[:, group].sum(axis=1) for group in self.groups])
        # Last comes what the model's own prediction does not account for.
        others = np.where(
            np.isclose(own := start + together.sum(axis=1), scores, 1e-6, 1e-9), 0, scores - own
        )
        together, columns = np.column_stack([together, others]), dict[str, Any]()
        order, left = np.argsort(-np.abs(together), axis=1, kind="stable"), scores - start
        for place in range(count):
            texts, effect = np.full(len(scores), None, object), np.zeros(len(scores))
            if place < order.shape[1]:
                effect = np.take_along_axis(together, order[:, [place]], axis=1)[:, 0]
                for at, words in self._texts(np.where(effect != 0, order[:, place], -1), effects, features):
                    texts[at] = words
                at = np.flatnonzero((order[:, place] == len(self.groups)) & (effect != 0))
                texts[at] = np.where(
                    scored.is_spared[rows][at], _STALE, _AVERAGED if self.parts.members else _BOUNDED
                )
            columns |= {
                f"reason_{place + 1}": pl.Series(texts.tolist(), dtype=pl.String),
                f"effect_{place + 1}": effect,
            }
            left = left - effect
        return pl.DataFrame(columns | {"effect_rest": left, "effect_base": start})

    def _texts(
        self, chosen: np.ndarray, effects: np.ndarray, features: pl.DataFrame
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Some rows, and the reasons that their ``chosen`` groups give."""
        for number in np.unique(chosen[(chosen >= 0) & (chosen < len(self.groups))]):
            rows, group = np.flatnonzero(chosen == number), self.groups[number]
            leaders = self.leaders(group, effects[rows][:, group])
            for leader in np.unique(leaders).tolist():
                at, name = rows[leaders == leader], self._names[leader]
                values, usual = features.get_column(name).gather(at).to_list(), self._usual.values.get(name)
                is_plain = role_of(self._node(leader)) in ("aggregate", "series")
                said = {value: _reason(self.phrase(leader), is_plain, value, usual) for value in {*values}}
                yield at, [said[value] for value in values]

    @cached_property
    def _contributions(self) -> Contributions:
        return Contributions.of(self.parts.predictor()[1])

    @cached_property
    def _names(self) -> list[str]:
        return list(self.parts.predictor()[1].encoder.kinds)

    @property
    def _usual(self) -> Usual:
        return self.parts.usual or Usual()

    @cached_property
    def _formulas(self) -> dict[str, Expression]:
        found: dict[str, Expression] = {}
        for block in (block for block in self.parts.blocks if not isinstance(block, Opaque)):
            found |= {name: substituted(node, found) for name, node in block.features.items()}
        return found


def _reason(phrase: str, is_plain: bool, value: Any, usual: Any) -> str:
    is_flag = phrase.startswith("whether ")
    text = _value(value, is_flag)
    if (
        value is None
        and is_plain
        and (never := re.fullmatch("the days since the (?:last|first) (.*)", phrase))
    ):
        return f"no {never[1]}{' so far' * (' in the last ' not in phrase)}"
    if value is None:
        said = f"no value for {phrase}"
    elif is_plain and (counted := re.match("the (number of |(?=days |steps ))", phrase)):
        said = f"{text} {phrase[counted.end() :]}"
    else:
        said = f"{phrase}{':' if is_flag or ',' in phrase else ' is'} {text}"
    return said if usual is None else f"{said}; usually {_value(usual, is_flag)}"


def _value(value: Any, is_flag: bool) -> str:
    if isinstance(value, bool) or is_flag:
        return "yes" if value else "no"
    if isinstance(value, float):
        # A year or a code has no thousands.
        return (
            f"{value:z,.0f}"
            if abs(value) >= 10_000
            else f"{value:z.0f}"
            if abs(value) >= 20
            else f"{value:z.3g}"
        )
    return shortened(value, 60) if isinstance(value, str) else shown(value)
