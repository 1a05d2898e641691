"""What a pipeline keeps of its training rows in order to give reasons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Usual:
    """Each of the ``groups`` has features that stand in for each other. ``values`` are medians, or commonest labels."""

    groups: Sequence[Sequence[str]] = ()
    values: Mapping[str, float | str | bool] = field(default_factory=dict)
