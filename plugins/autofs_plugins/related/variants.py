"""What is made of a candidate that has paid: its difference from like ones, and narrower conditions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from autofs.plugin import Call, Column, Expression, call, walk
from autofs_plugins._paths import Path
from autofs_plugins.related.candidates import Candidates, where

_MOST_LEVELS = 6
_TYPICAL = ("mean", "faded_mean", "median", "min", "max")


def moved(node: Expression, paths: Mapping[str, str], columns: Mapping[str, str] = {}) -> Expression:
    """With these paths, and these columns of the main table, in place of its own."""
    if isinstance(node, Column):
        if node.table:
            return Column(node.name, paths.get(node.table, node.table))
        return Column(columns.get(node.name, node.name))
    if not isinstance(node, Call):
        return node
    return call(node.op, *(moved(arg, paths, columns) for arg in node.args))


def twin_of(path: Path, shortest: list[Path]) -> Path | None:
    """The same path from another key of one entity, as the away team's is of the home team's."""
    table = path.table

    def among(paths: list[Path], is_same_key: bool) -> Path | None:
        for other in paths:
            theirs = other.table
            is_like = (theirs.table, theirs.sides, [*theirs.keys.values()]) == (
                table.table,
                table.sides,
                [*table.keys.values()],
            )
            if is_like and (theirs.keys == table.keys) == is_same_key:
                return other
        return None

    if path.above and (above := twin_of(path.above, shortest)):
        return among(above.below, True)
    return among(path.above.below if path.above else shortest, False)


def mirrored(node: Expression, path: Path, shortest: list[Path]) -> Expression | None:
    """The same for the other party."""
    read, names = {part.table for part in walk(node) if isinstance(part, Column)} - {""}, dict[str, str]()
    waiting = [*path.line]
    for one in waiting:
        if one.name in read:
            if (twin := twin_of(one, shortest)) is None or twin.is_direct != one.is_direct:
                return None
            names[one.name] = twin.name
        if one in waiting[len(path.line) - 1 :]:
            waiting += [below for below in one.below if any(name.startswith(below.name) for name in read)]
    first, other = path.line[0], twin_of(path.line[0], shortest)
    keys = dict(zip(first.table.keys, other.table.keys, strict=True)) if other else {}
    return moved(node, names, keys | {new: old for old, new in keys.items()}) if read <= {*names} else None


def against_siblings(node: Column | Call, path: Path, others: Iterable[Path]) -> Iterator[Expression]:
    """A lookup or an aggregate beside the same of a wider group: its gap, its share and its place."""
    for other in others:
        by_table = {one.table.table: one for one in other.joined}
        read = [part for part in walk(_value_of(node)) if isinstance(part, Column)]
        own = {one.name: by_table.get(one.table.table) for one in path.joined}
        if not all((to := own.get(part.table)) and part.name in ("", *to.table.kinds) for part in read):
            continue
        value = moved(_value_of(node), {name: to.name for name, to in own.items() if to})
        if isinstance(node, Column):
            if path.table.kinds[node.name] == "number":
                yield from among(node, value)
        elif node.op in _TYPICAL:
            yield call("subtract", node, call("mean", value))
        elif node.op in ("count", "sum"):
            yield call("divide", node, whole := call(node.op, value))
            first = path.joined[0].table
            if (theirs := by_table.get(first.table)) and (
                key := next(iter(first.keys.values()))
            ) in theirs.ids:
                yield call("divide", node, call("divide", whole, call("distinct", Column(key, theirs.name))))


def among(own: Expression, theirs: Expression) -> Iterator[Expression]:
    """A number of the row's among those of its siblings."""
    low, high = call("min", theirs), call("max", theirs)
    yield call("subtract", own, call("mean", theirs))
    yield call("subtract", own, high)
    yield call("divide", own, call("sum", theirs))
    yield call("divide", call("subtract", own, low), call("subtract", high, low))


def narrowed(node: Column | Call, chain: list[Candidates]) -> Iterator[Expression]:
    """A count or share under one more condition, of any table on the way, and a count for each row further up."""
    of, test = chain[-1], _test_of(node)
    if test is None:
        return
    counted, tested = of.of("count", where(of.path.rows, test)), {*walk(test)}
    for above in (one for one in chain[:-1] if not one.path.is_parent):
        yield call("divide", counted, call("count", above.path.rows))
        for other in above.tests[:2]:
            yield call("divide", counted, call("count", where(above.path.rows, other)))
    for one in chain:
        for other in one.levels(_MOST_LEVELS):
            if other.args[0] not in tested:  # type: ignore[union-attr]
                yield of.of("count", where(of.path.rows, call("both", test, other)))


def _value_of(node: Column | Call) -> Expression:
    return node if isinstance(node, Column) else node.args[0]


def _test_of(node: Column | Call) -> Expression | None:
    match node:
        case Call("count", (Call("where", (_, test)), *_)) | Call("mean", (Call("equal") as test, *_)):
            return test
    return None
