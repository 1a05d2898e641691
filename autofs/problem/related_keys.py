"""What a recipe's related tables say before any is read: which entries are one table, and which keys one entity."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from autofs.errors import UserError, nearest
from autofs.recipe.schema import Data, RelatedTable
from autofs.sources.related.link import table_stem
from autofs.table.cells import quoted
from autofs.table.io.databases import DatabaseTable

Node = TypeVar("Node", bound=Hashable)
# A table, which is None for the main one, and some of its columns.
TableKey = tuple[str | None, tuple[str, ...]]


def origin_of(source: RelatedTable, data: Data) -> Any:
    """Its file, its frame, or its table in the database."""
    return source.path if source.table is None else DatabaseTable(str(data.database), source.table)


def parents_first(sources: Mapping[str, RelatedTable]) -> list[str]:
    order: dict[str, None] = {}
    for name in sources:
        path = [name]
        while (parent := sources[path[-1]].to) is not None:
            title = f"The related table {path[-1]!r}, with the key {quoted([*sources[path[-1]].keys])},"
            if parent not in sources:
                raise UserError(
                    f"{title} joins {parent!r}, which is not under data.related, so it has no path to the main table. "
                    f"{nearest(parent, sources)} To join the main table, leave out 'to'."
                )
            if parent in path:
                circle = " → ".join([*path[path.index(parent) :], parent])
                raise UserError(
                    f"{title} joins in a cycle ({circle}). One of these must join the main table."
                )
            path.append(parent)
        order |= dict.fromkeys(reversed(path))
    return list(order)


def tables_behind(sources: Mapping[str, RelatedTable]) -> dict[str, str]:
    """For each entry, the name of its table. Entries that read one source in one way share that of the first."""
    firsts: dict[str, str] = {}
    for name in sources:
        firsts[name] = next(
            (first for first in firsts.values() if _is_same(sources[name], sources[first])), name
        )
    names: dict[str, str] = {}
    for first in dict.fromkeys(firsts.values()):
        stem = table_stem(first)
        is_free = stem and stem not in names.values() and firsts.get(stem, first) == first
        names[first] = stem if is_free else first
    return {name: names[first] for name, first in firsts.items()}


def _is_same(one: RelatedTable, other: RelatedTable) -> bool:
    is_path = hasattr(one.path, "is_file") and hasattr(other.path, "is_file")
    return (
        (one.path == other.path if is_path else one.path is other.path)
        and all(getattr(one, field) == getattr(other, field) for field in ("table", "formats", "missing"))
        and one.read_options() == other.read_options()
        and all(other.kinds.get(name, kind) == kind for name, kind in one.kinds.items())
    )


def entities_of_keys(sources: Mapping[str, RelatedTable]) -> dict[TableKey, int]:
    """A number for each key, which is the same for keys that are joined, directly or not."""
    return _components(_joined_keys(sources))


def entities_of_columns(sources: Mapping[str, RelatedTable]) -> dict[tuple[str | None, str], int]:
    """The same for each column of a key."""
    pairs = (
        ((above, one), (below, other))
        for (above, theirs), (below, own) in _joined_keys(sources)
        for one, other in zip(theirs, own, strict=True)
    )
    return _components(pairs)


def _joined_keys(sources: Mapping[str, RelatedTable]) -> Iterator[tuple[TableKey, TableKey]]:
    tables = tables_behind(sources)
    for name in parents_first(sources):
        source = sources[name]
        yield (
            (source.to and tables[source.to], tuple(source.keys)),
            (tables[name], tuple(source.keys.values())),
        )


def _components(pairs: Iterable[tuple[Node, Node]]) -> dict[Node, int]:
    numbers: dict[Node, int] = {}
    for pair in pairs:
        low, high = sorted(numbers.setdefault(node, len(numbers)) for node in pair)
        numbers = {node: low if number == high else number for node, number in numbers.items()}
    return numbers
