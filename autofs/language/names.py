"""Shortening a generated column's name. Its formula and its sentence say the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

# PostgreSQL cuts names at 63 bytes, and a table's header has less room than that.
LONGEST_NAME = 60
_FILLERS = ("_last(?=_\\d)", "_(?:of|the|is|equal|equals|rows)(?=_)")
_SHORTEST_WORD, _GAP = 4, "_etc_"


def short_name(name: str) -> str:
    """The first form that fits, each of which gives up more than the last.

    Examples
    --------
    >>> short_name("orders_amount_mean_last_30d_minus_orders_amount_mean_last_365d_by_shop")
    'orders_amount_mean_30d_minus_orders_amount_mean_365d_by_shop'
    >>> short_name("home_matches_goals_scored_mean_last_10_minus_away_matches_goals_scored_mean_last_10")
    'home_matches_goals_scored_mean_10_minus_away'
    """
    return next(form for form in _forms(name) if len(form) <= LONGEST_NAME)


def _forms(name: str) -> Iterator[str]:
    yield name
    yield (name := re.sub("_+", "_", re.sub("[()]", "", name)).replace("_where_", "_if_"))
    for filler in _FILLERS:
        yield (name := re.sub(filler, "", name))
    words = _without_repeats(name.split("_"))
    yield "_".join(words)
    for length in range(8, _SHORTEST_WORD - 1, -2):
        yield (name := "_".join(word[:length] if word.isalpha() else word for word in words))
    head = name[: 2 * LONGEST_NAME // 3].rsplit("_", 1)[0]
    yield head + _GAP + name[len(head) + len(_GAP) - LONGEST_NAME :].split("_", 1)[-1]


def _without_repeats(words: list[str]) -> list[str]:
    """A run of two or more words is said once."""
    pairs = [*pairwise(words)]
    again = {at + side for at, pair in enumerate(pairs) if pair in pairs[: max(at - 1, 0)] for side in (0, 1)}
    return [word for at, word in enumerate(words) if at not in again]
