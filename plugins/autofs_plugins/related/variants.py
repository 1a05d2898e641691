"""What is made of a candidate that has paid: its difference from like ones, and narrower conditions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import polars as pl

from autofs.plugin import Call, Column, Expression, call, walk
from autofs_plugins._paths import Path
from autofs_plugins.related.candidates import Candidates, Window, where

_MOST_LEVELS, _MOST_PAIRED, _MOST_SIBLINGS = 6, 6, 2
_TYPICAL = ("mean", "faded_mean", "median", "min", "max")
_READING = (*_TYPICAL, "count", "sum", "rating", "rank")


def variants(
    node: Expression, of: Candidates, shortest: list[Path], others: Sequence[Path]
) -> Iterator[Expression]:
    """``shortest`` are the paths from the main table, and ``others`` all that are known."""
    path = of.path
    if (other := mirrored(node, path, shortest)) and path.screen.values([node])[0].dtype.is_numeric():
        yield from (other, call("subtract", node, other))
    if not isinstance(node, Column | Call):
        return
    depth = sum(isinstance(part, Call) and part.op in _READING for part in walk(node))
    if isinstance(node, Column) or (depth == 1 and node.op in _READING and path.is_direct):
        chain = [*map(Candidates, path.joined[:-1]), of]
        yield from against_siblings(node, path, _siblings(of, others))
        yield from restated(node)
        yield from narrowed(node, chain)
        yield from paired(node, chain)
        for parent in (one for one in path.below if one.is_parent and one.joined[:-1] == path.joined):
            yield from (
                ()
                if parent.table.is_labels
                else paired(node, [*chain, Candidates(parent, _match_beside(of, parent))])
            )
    elif depth == 2 and path.outer and path.outer.is_direct:
        match node:
            case Call("mean" | "max" | "sum", (Call(op) as inner,)) if op in _READING:
                tests = Candidates(path.outer).levels(_MOST_LEVELS)
                yield from (
                    call(function, where(inner, test)) for test in tests for function in ("max", "mean")
                )


def restated(node: Column | Call) -> Iterator[Expression]:
    """The other statistics of a number in a window that has paid."""
    match node:
        case Call("sum" | "mean", (Column(), _, *_) as args):
            yield from (Call(function, args) for function in ("sum", "mean", "max"))


def _siblings(of: Candidates, others: Sequence[Path]) -> list[Path]:
    """The paths to the same table from the row's other keys, straight down. That of a matched key comes first."""
    path, matched = of.path, {part for one in of.match for part in walk(one)}
    tables = {one.table.table for one in path.joined if not one.is_parent} or {path.table.table}
    straight = [
        one
        for one in others
        if one.table.table in tables and one.table.many and one.is_direct and one.anchors != path.anchors
        if one.joined[0].is_of_the_row
        and not (one.multiplies or any(above.is_parent for above in one.joined[1:]))
        # Another entity of the same kind is a rival, and no group.
        if [*one.joined[0].table.keys.values()] != [*path.joined[0].table.keys.values()]
        or not path.table.many
    ]
    straight.sort(key=lambda one: (matched.isdisjoint(one.anchors), len(one.line)))
    return straight[:_MOST_SIBLINGS]


def _match_beside(of: Candidates, path: Path) -> Window:
    """The further key, if it is that of a table which the path joins."""
    tables = {part.table for one in of.match for part in walk(one) if isinstance(part, Column)}
    return of.match if tables & {one.name for one in path.joined} else ()


def moved(node: Expression, paths: Mapping[str, str], columns: Mapping[str, str] = {}) -> Expression:
    """With these paths, and these columns of the main table, in place of its own."""
    if isinstance(node, Column):
        if node.table:
            return Column(node.name, paths.get(node.table, node.table))
        return Column(columns.get(node.name, node.name))
    if not isinstance(node, Call):
        return node
    return call(node.op, *(moved(arg, paths, columns) for arg in node.args))


def with_matches(node: Expression, matches: Mapping[str, Window]) -> Expression:
    """With a second key in each plain aggregate of these paths."""
    if not isinstance(node, Call):
        return node
    if node.op not in (*_READING, "faded_sum", "std", "distinct", "time_since_first", "time_since_last"):
        return call(node.op, *(with_matches(arg, matches) for arg in node.args))
    paths = {part.table for part in walk(node) if isinstance(part, Column)}
    is_plain = not any(
        isinstance(part, Call) and part.op in (*_READING, "by") for arg in node.args for part in walk(arg)
    )
    if not is_plain or not paths <= matches.keys() or len({matches[name] for name in paths}) != 1:
        return node
    return call(node.op, *node.args, *matches[paths.pop()])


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


def paired(node: Column | Call, chain: list[Candidates]) -> Iterator[Expression]:
    """A mean or sum of one number with another of the same event: weighted by it, times it, or less it."""
    if not (
        isinstance(node, Call) and node.op in (*_TYPICAL, "sum") and isinstance(value := node.args[0], Column)
    ):
        return
    own = next((one for one in chain if one.path.name == value.table), None)
    if own is None or value not in own.path.columns("number"):
        return
    sizes, of = own.path.values(value.name).drop_nulls(), chain[-1]
    others = (
        (column, one.path.values(column.name).drop_nulls())
        for one in chain
        for column in one.path.columns("number")
    )
    for other, theirs in islice((pair for pair in others if pair[0] != value and len(pair[1])), _MOST_PAIRED):
        if (theirs >= 0).all():
            yield (total := of.of("sum", call("multiply", value, other)))
            yield call(
                "divide", total, of.of("sum", where(other, call("equal", call("is_missing", value), 0)))
            )
        if _are_alike(value.name, other.name, sizes, theirs):
            yield from (of.of(function, call("subtract", value, other)) for function in ("mean", "max"))


def _are_alike(name: str, other: str, values: pl.Series, others: pl.Series) -> bool:
    """Whether two columns seem to be in one unit: their names share a word, or their middle halves overlap."""
    (low, high), (least, most) = ((one.quantile(0.25), one.quantile(0.75)) for one in (values, others))
    words = [{*re.findall("[A-Z]?[a-z]+", one)} for one in (name, other)]
    return bool(words[0] & words[1]) or (len(values) > 0 and low < most and least < high)  # type: ignore[operator]


def _value_of(node: Column | Call) -> Expression:
    return node if isinstance(node, Column) else node.args[0]


def _test_of(node: Column | Call) -> Expression | None:
    match node:
        case Call("count", (Call("where", (_, test)), *_)) | Call("mean", (Call("equal") as test, *_)):
            return test
    return None
