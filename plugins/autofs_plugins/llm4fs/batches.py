"""Cutting a wide table into requests, and putting their scores on one scale.

Every batch holds the same few anchor columns. How a batch scores them shows how generous it was.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

_MOST_ANCHORS = 6


def shuffled(names: Iterable[str]) -> list[str]:
    """An order that depends on the names alone, so that a column's place in the table is no hint."""
    return sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())


def plan(names: Sequence[str], most: int, room: float, tokens: Callable[[str], float]) -> list[list[str]]:
    """Batches of at most ``most`` columns and, unless three columns alone pass it, ``room`` tokens.

    Examples
    --------
    >>> ["".join(batch) for batch in plan("abcdefgh", 5, 100, len)]
    ['abcde', 'abfgh']
    """
    sizes = {name: tokens(name) for name in names}
    total = sum(sizes.values())
    if len(names) <= most and total <= room:
        return [list(names)]
    fits = min(most, int(room * len(names) / total))
    anchors = list(names[: 1 if fits < 5 else min(max(fits // 5, 2), _MOST_ANCHORS)])
    batches: list[list[str]] = []
    used = 0.0
    for name in names[len(anchors) :]:
        if not batches or len(batches[-1]) >= most or (used + sizes[name] > room and len(batches[-1]) > 2):
            batches.append(anchors.copy())
            used = sum(sizes[anchor] for anchor in anchors)
        batches[-1].append(name)
        used += sizes[name]
    return batches or [anchors]


def halves(names: Sequence[str]) -> list[list[str]]:
    """Two smaller batches, of at least three columns."""
    shared = 1 if len(names) < 6 else min(max(len(names) // 6, 2), _MOST_ANCHORS)
    return [[*names[:shared], *names[shared + half :: 2]] for half in (0, 1)]


def merge(batches: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Shift and stretch each batch so that its anchors meet their mean over all batches.

    Examples
    --------
    >>> merge([{"a": 0.0, "b": 1.0, "c": 0.5}, {"a": 0.0, "b": 0.5, "d": 0.5}])
    {'a': 0.0, 'b': 0.75, 'c': 0.375, 'd': 0.75}
    """
    if len(batches) == 1:
        return dict(batches[0])
    anchors = [name for name in batches[0] if all(name in batch for batch in batches)]
    given = np.array([[batch[name] for name in anchors] for batch in batches])
    agreed = given.mean(axis=0)
    merged = dict(zip(anchors, agreed.tolist(), strict=True))
    for batch, own in zip(batches, given, strict=True):
        # Anchors that lie close together, or that disagree, say nothing about the stretch.
        telling = min(np.ptp(own), np.ptp(agreed)) > 0.05 and np.corrcoef(own, agreed)[0, 1] > 0.9
        stretch = agreed.std() / own.std() if telling else 1.0
        for name, score in batch.items():
            merged.setdefault(name, round(float(agreed.mean() + (score - own.mean()) * stretch), 12))
    return merged
