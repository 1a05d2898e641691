"""Candidates that allow for whom an entity met."""

from __future__ import annotations

from collections.abc import Iterator

from autofs.plugin import Column, Expression, call, name_of
from autofs_plugins._paths import Path
from autofs_plugins.related.candidates import Candidates, last
from autofs_plugins.related.variants import moved

_RATES = (0.02, 0.06)
_MOST_VALUES, _MOST_PARTIES = 8, 3
# A rating goes through its table's events one by one, about a million in a second.
_MOST_EVENTS = 1_000_000
# Each round of allowing for the opponents' opponents is another pass over the table.
_ROUNDS = 3


def ratings(of: Candidates) -> Iterator[tuple[Expression, str]]:
    """Each with its name."""
    path, table = of.path, of.path.table
    if not (table.time and table.many and path.is_direct) or of.match or len(path.joined) > 1:
        return
    beside = path.above.below if path.above else Path.shortest(path.screen)
    if not table.sides and any(one.table.sides and one.table.table == table.table for one in beside):
        return
    if len(table.keys) > 1 or table.rows > _MOST_EVENTS:
        return
    own = Column(next(iter(table.keys.values())), path.name)
    met = [Column(name, path.name) for name in path.ids if name in table.entities and path.repeats(name, 2)]
    values = [*of.margins, *of.tests[: len(of.margins) or 1 if table.sides else 0], *path.columns("number")]
    for value in values[:_MOST_VALUES]:
        short = name_of(value).replace(f"{path.name}_", "")
        if not path.screen.context.exportable:
            for other in met[:1] if table.sides else met[:_MOST_PARTIES]:
                against = "" if table.sides else f"_against_{other.name}"
                for rate, pace in zip(_RATES, ("slow", "quick"), strict=True):
                    rating = call("rating", value, own, other, rate)
                    yield call("mean", rating, *last(1)), f"{path.name}_{short}_{pace}_rating{against}"
        if value in of.margins and of.spans:
            half_life = call("span", *of.spans[-1][0].args)  # type: ignore[union-attr]
            yield _adjusted(value, path, half_life, _ROUNDS), f"{path.name}_{short}_allowing_for_opponents"


def _adjusted(margin: Expression, path: Path, half_life: Expression, rounds: int) -> Expression:
    """A faded mean of the margin plus the opponent's own such mean at that time. SQL can compute it."""
    theirs = (one for one in path.below if one.table.sides and [*one.table.keys] == ["other_id"])
    opponent = next((one for one in theirs if one.table.table == path.table.table), None)
    if not rounds or opponent is None:
        return call("faded_mean", margin, half_life)
    strength = _adjusted(moved(margin, {path.name: opponent.name}), opponent, half_life, rounds - 1)
    return call("faded_mean", call("add", margin, call("coalesce", strength, 0)), half_life)
