"""The raw and new columns of one split, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

import polars as pl

from autofs.problem.target_transform import TargetTransform
from autofs.table.frames import pick
from autofs.terms import Kind


@dataclass(frozen=True)
class Feature:
    name: str
    formula: str
    plugin: str
    importance: float | None = None
    reason: str | None = None
    sentence: str | None = None


@dataclass(frozen=True, eq=False)
class Columns:
    """``sources`` gives a new column's block, and its name there. Its ``origins`` entry does so in any plan.

    Of the ``named`` features, which the user wrote, the ``required`` ones always stay, and the ``idle`` ones only
    serve other formulas.
    """

    features: Mapping[str, Feature]
    kinds: Mapping[str, Kind]
    train: pl.DataFrame
    test: pl.DataFrame
    sources: Mapping[str, tuple[int, str]]
    scale: TargetTransform | None = None
    required: tuple[str, ...] = ()
    idle: Set[str] = frozenset()
    named: Set[str] = frozenset()
    origins: Mapping[str, str] = field(default_factory=dict)

    @property
    def pinned(self) -> list[str]:
        """Those that no selection takes out: the marks of the target's scale, and the required ones."""
        return [*(self.scale.names if self.scale else ()), *self.required]

    @property
    def formulas(self) -> dict[str, str]:
        """Those of the new columns."""
        return {name: self.features[name].formula for name in self.sources}

    @property
    def lowest(self) -> float | None:
        return self.scale.lowest if self.scale else None

    def only(self, names: Iterable[str], most: int | None = None) -> Columns:
        """The first ``most`` of these columns, after the pinned ones. They keep their order."""
        wanted = {*[*dict.fromkeys([*self.pinned, *names])][:most], *self.pinned}
        return self.exactly(name for name in self.features if name in wanted)

    def ordered(self, origins: Sequence[str]) -> Columns:
        """The columns of these origins come last, in this order."""
        places = {origin: place for place, origin in enumerate(origins)}
        return self.exactly(
            sorted(self.features, key=lambda name: places.get(self.origins.get(name, ""), -1))
        )

    def exactly(self, names: Iterable[str]) -> Columns:
        """These columns in this order. Without its marks, the target is as the user gave it."""
        features = {name: self.features[name] for name in names}
        scale = self.scale
        if scale and not {*scale.names} <= features.keys():
            scale = scale.unmarked
        return replace(
            self,
            features=features,
            kinds={name: self.kinds[name] for name in features},
            train=pick(self.train, features),
            test=pick(self.test, features),
            sources={name: self.sources[name] for name in features if name in self.sources},
            scale=scale,
        )
