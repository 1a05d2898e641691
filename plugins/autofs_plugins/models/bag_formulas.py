"""The bags that a row has in related tables, each as a formula that lists its items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from autofs.plugin import Column, Constant, Expression, Screen, call
from autofs_plugins._paths import Path, nearest_paths

_MOST_VISITED, _MOST_STEPS, _MOST_EVENTS = 120, 3, 2e6
# The items of all rows' bags together.
_MOST_ITEMS = 8e6
# A column with fewer levels is served by their shares.
_MANY_LEVELS = 10
_RECENT_TIMES = 20
# A child is described by its own children if it has few, and by theirs to this depth.
_FEW_CHILDREN, _DEPTH = 8, 2
_FEW_CODES, _MOST_PARTS = 12, 3


@dataclass(frozen=True)
class Bag:
    """One model reads all its ``lists``. The items of one ``of_words`` are texts."""

    name: str
    lists: tuple[Expression, ...]
    of_words: bool = False


def bags(screen: Screen) -> Iterator[Bag]:
    """The nearest first."""
    for path in islice(nearest_paths(screen, _MOST_EVENTS, _MOST_STEPS), _MOST_VISITED):
        is_bag = path.table.many and not path.table.is_labels and (path.is_direct or path.outer)
        if (
            is_bag
            and (found := [*_of_columns(path), *_of_surroundings(path)])
            and _items(path) <= _MOST_ITEMS
        ):
            yield from (bag for bag in found if all(map(screen.can_read, bag.lists)))


def _window(path: Path) -> list[Expression]:
    return [call("last", Constant(_RECENT_TIMES))] if path.table.timed else []


def _items(path: Path) -> float:
    counted = path.feature(call("count", path.rows, *_window(path)), "sum")
    return (
        float(path.screen.values([counted])[0].sum())
        if counted and path.screen.can_read(counted)
        else float("inf")
    )


def _of_columns(path: Path) -> Iterator[Bag]:
    ids = [Column(name, path.name) for name in path.ids if path.repeats(name)]
    for column in (*path.columns("category", "text"), *ids):
        is_text = path.table.kinds[column.name] == "text"
        listed = path.feature(call("listed", column, *_window(path)), "listed")
        if listed and path.values(column.name).n_unique() >= _MANY_LEVELS:
            yield Bag(f"{path.name}_{column.name}", (listed,), is_text)


def _of_surroundings(path: Path) -> Iterator[Bag]:
    """Each child by its own codes, then with its children's, and so on, as Weisfeiler and Leman label a graph."""
    if not path.is_direct or len(path.joined) > 1:
        return
    described = dict.fromkeys(tuple(_parts(path, depth)) for depth in range(_DEPTH + 1))
    lists = [call("listed", call("joined", *parts), *_window(path)) for parts in described if parts]
    if lists[1:] or any(len(parts) > 1 for parts in described):
        yield Bag(f"{path.name}_kinds", tuple(lists))


def _parts(path: Path, depth: int) -> list[Expression]:
    """The codes of a row and of one parent, and a list for one kind of child."""
    parts: list[Expression] = [*_codes(path)]
    below = [one for one in path.below if not one.table.is_labels]
    if parent := next((one for one in below if one.is_parent and _codes(one)), None):
        parts += _codes(parent)
    for child in below if depth else ():
        is_near = child.outer is path and not child.is_parent and not child.table.time
        if is_near and child.table.fan_out <= _FEW_CHILDREN and (inner := _parts(child, depth - 1)):
            return [*parts, call("listed", call("joined", *inner))]
    return parts


def _codes(path: Path) -> list[Column]:
    numbers = [
        one for one in path.columns("number", "boolean") if path.values(one.name).n_unique() <= _FEW_CODES
    ]
    return [*(one for one in path.columns("category") if path.repeats(one.name, 20)), *numbers][:_MOST_PARTS]
