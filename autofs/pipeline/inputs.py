"""From the typed frame to the form of input that a plugin's spec asks for."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, get_args

import numpy as np
import polars as pl

from autofs.plugin.spec import Input
from autofs.table.frames import pick
from autofs.terms import Kind

_EPOCH = datetime(1970, 1, 1)
_NUMERIC: tuple[Kind, ...] = ("number", "boolean", "datetime")
_MAX_LEVELS, _MOST_FLAGS = 20_000, 50
FRAMES: tuple[Input, ...] = ("frame", "pandas")
# Larger magnitudes overflow when they are squared.
_LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class Encoder:
    """Fitted on training rows. A category's code is its rank by frequency there; others count as missing."""

    form: Input
    kinds: Mapping[str, Kind]
    levels: Mapping[str, list[str]]
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None

    @classmethod
    def fit(cls, frame: pl.DataFrame, kinds: Mapping[str, Kind], form: Input) -> Encoder:
        if form in FRAMES:
            return cls(form, kinds, {})
        most = _MOST_FLAGS if form == "one_hot" else _MAX_LEVELS
        levels = {
            name: _levels(frame.get_column(name))[:most]
            for name, kind in kinds.items()
            if kind not in _NUMERIC
        }
        coded = cls("codes", kinds, levels)
        if form == "codes":
            return coded
        matrix = np.clip(coded.encode(frame), -_LARGEST, _LARGEST)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            centre, scale = np.nan_to_num(np.nanmean(matrix, axis=0)), np.nanstd(matrix, axis=0)
        return cls(form, kinds, levels, centre, np.where(scale > 1e-12 * np.abs(centre), scale, 1.0))

    def check(self, offered: Mapping[str, Kind | None]) -> None:
        """Raise unless this encoder, which came from a file, can encode such columns."""
        worded = {
            name for name, kind in self.kinds.items() if kind not in _NUMERIC and self.form not in FRAMES
        }
        shape = None if self.form in (*FRAMES, "codes") else (len(self.kinds),)
        if not (
            self.form in get_args(Input)
            and all(name in offered and offered[name] in (None, kind) for name, kind in self.kinds.items())
            and self._enums.keys() == worded
            and all((None if part is None else part.shape) == shape for part in (self.centre, self.scale))
        ):
            raise ValueError("a plugin's input does not fit the columns")

    def encode(self, frame: pl.DataFrame) -> Any:
        if self.form in FRAMES:
            return pick(frame, self.kinds) if self.form == "frame" else pick(frame, self.kinds).to_pandas()
        matrix = np.empty((frame.height, len(self.kinds)), order="F")
        for i, (name, kind) in enumerate(self.kinds.items()):
            column = frame.get_column(name)
            if name in self.levels:
                column = column.cast(self._enums[name], strict=False).to_physical()
            elif kind == "datetime":
                column = column.dt.epoch("us") // 1000
            matrix[:, i] = column.to_numpy() if kind == "number" else column.cast(pl.Float64).to_numpy()
            if kind == "datetime":
                matrix[:, i] /= 1000
        return self._finish(matrix)

    def encode_row(self, row: Mapping[str, Any]) -> np.ndarray:
        """What ``encode`` gives for a frame of one parsed row. Not for the forms of frames."""
        values = []
        for name, kind in self.kinds.items():
            value = row[name]
            if name in self._codes:
                value = self._codes[name].get(value)
            elif kind == "datetime" and value is not None:
                since = value - _EPOCH
                value = ((since.days * 86_400 + since.seconds) * 1000 + since.microseconds // 1000) / 1000
            values.append(np.nan if value is None else value)
        return self._finish(np.array([values], dtype=float))

    def _finish(self, matrix: np.ndarray) -> np.ndarray:
        flags = [matrix[:, [i]] == np.arange(count) for i, count in self._flags.items()]
        if self.centre is not None:
            np.clip(matrix, -_LARGEST, _LARGEST, out=matrix)
            np.copyto(matrix, self.centre, where=np.isnan(matrix))
        if self.form in ("matrix", "one_hot"):
            matrix -= self.centre
            matrix /= self.scale
        return np.hstack([np.delete(matrix, [*self._flags], axis=1), *flags]) if flags else matrix

    @cached_property
    def _flags(self) -> dict[int, int]:
        """For ``one_hot``, each category's position and its number of flags, which follow the numbers."""
        worded = enumerate(self.kinds) if self.form == "one_hot" else ()
        return {i: max(1, len(self.levels[name])) for i, name in worded if name in self.levels}

    @property
    def owners(self) -> list[int]:
        """For each encoded column, the position of the one that it comes from."""
        numbers = [i for i in range(len(self.kinds)) if i not in self._flags]
        return numbers + [i for i, count in self._flags.items() for _ in range(count)]

    @property
    def names(self) -> list[str]:
        names = list(self.kinds)
        return [names[i] + f"_{place}" * (i in self._flags) for place, i in enumerate(self.owners)]

    @cached_property
    def _enums(self) -> dict[str, pl.Enum]:
        return {
            name: pl.Enum(pl.Series(list(levels), dtype=pl.String)) for name, levels in self.levels.items()
        }

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {level: code for code, level in enumerate(levels)} for name, levels in self.levels.items()
        }

    def get_state(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in ("form", "kinds", "levels", "centre", "scale")}


def _levels(column: pl.Series) -> list[str]:
    counts = (
        column.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
    )
    # A value seen once teaches nothing, and an identifier would otherwise be stored whole.
    return counts.filter(pl.col("count") > 1)["level"].to_list()
