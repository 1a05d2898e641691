"""Passing the effect of a column that a model made back to the readable features that it was made of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from autofs.pipeline.blocks import Opaque

# The model is run again for each of this many groups of its inputs, the most important ones.
_MOST_GROUPS = 12


def pass_back(
    block: Opaque,
    features: pl.DataFrame,
    effects: np.ndarray,
    names: Sequence[str],
    groups: Sequence[Sequence[int]],
    usual: Mapping[str, Any],
) -> None:
    """Change ``effects``, which has a column for each of ``names``. Each row's sum stays as it is.

    A group's share follows how far the model's column moves when that group is given its usual values.
    """
    spec, ranks = block.fitted.spec, {name: rank for rank, name in enumerate(usual) if name in block.inputs}
    made = {name: names.index(name) for name in block.features if isinstance(usual.get(name), float)}
    if (
        spec.learns_nothing
        or spec.needs_time
        or spec.needs_related
        or not (made and ranks and {*block.inputs} <= {*features.columns})
    ):
        return
    read = (own for group in groups if (own := [at for at in group if names[at] in ranks]))
    tried = sorted(read, key=lambda group: min(ranks[names[at]] for at in group))[:_MOST_GROUPS]

    def output(group: Sequence[int]) -> np.ndarray:
        columns = features.to_dict()
        for name in (names[at] for at in group):
            columns[name] = pl.repeat(usual[name], features.height, dtype=columns[name].dtype, eager=True)
        found = block.transform(pl.DataFrame(columns))
        return np.column_stack([found.get_column(name).to_numpy() for name in made])

    try:
        whole = output(())
        moves = [np.nan_to_num(whole - output(group)) for group in tried]
    except Exception:
        # A plugin may refuse rows that were made up. Its column is then a reason of its own.
        return
    for place, (name, at) in enumerate(made.items()):
        away = np.nan_to_num(whole[:, place] - usual[name])
        shares = np.array([np.maximum(move[:, place] * np.sign(away), 0) for move in moves])
        # What they do not account for, such as a text's part, stays with the column.
        passed = effects[:, at] * shares / np.maximum(np.maximum(shares.sum(axis=0), np.abs(away)), 1e-300)
        effects[:, at] -= passed.sum(axis=0)
        for group, share in zip(tried, passed, strict=True):
            effects[:, group] += share[:, None] / len(group)
