"""The ways into each related table that paths may take: by any of its keys, and from both sides."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from autofs.problem.event_times import SAMPLE, completion, without_births
from autofs.problem.related_keys import entities_of_keys
from autofs.problem.related_reading import TableReader
from autofs.recipe.schema import Data
from autofs.sources.related.database import Database
from autofs.sources.related.graph import Graph, is_timed
from autofs.sources.related.link import OTHER, OWN, SIDE, Link, Sides, by_table
from autofs.sources.related.paths import Entrance, Paths
from autofs.sources.related.tables import TypedRows
from autofs.table.calendar.day_end import KnownAt
from autofs.table.frames import pick
from autofs.table.kinds.clues import role_of_key
from autofs.table.kinds.rules import ColumnRule
from autofs.table.kinds.schema import Schema

# A table lists both directions if this share of its pairs is there reversed too.
_SYMMETRIC = 0.98


def with_paths(database: Database, data: Data, tables: TableReader) -> Database:
    graph, entities, entrances = database.graph, entities_of_keys(data.tables), list[Entrance]()
    for table, links in by_table(graph.links.values()).items():
        keys = {columns: entity for (name, columns), entity in entities.items() if name == table}
        # What any entry leaves out may be a leak by another path too.
        common = [name for name in links[0].schema.kinds if all(name in link.schema.kinds for link in links)]
        rules = {rule.name: rule for link in links for rule in link.schema.columns}
        needed = [*common, *(name for columns in keys for name in columns), *(one.time for one in links)]
        whole = replace(
            links[0], schema=Schema(tuple(rule for name, rule in rules.items() if name in needed))
        )
        ways = [_entrance(whole, links, columns, entity, graph, tables) for columns, entity in keys.items()]
        entrances += _with_both_sides(ways, tables.rows[table])
    main = {columns: entity for (name, columns), entity in entities.items() if name is None}
    return replace(database, graph=replace(graph, paths=Paths(graph.links, entrances, main)))


def _entrance(
    whole: Link,
    listed: Sequence[Link],
    columns: tuple[str, ...],
    entity: int,
    graph: Graph,
    tables: TableReader,
) -> Entrance:
    counts = tables.counts(whole.table, columns)
    link = replace(whole, keys=dict(zip(columns, columns, strict=True)), unique=not counts.repeats)
    link = replace(link, time=None, known=KnownAt(), pause=0.0)
    alike = [one for one in listed if one.unique == link.unique]
    time = next((one.time for one in (*alike, *listed) if one.time), None)
    if graph.time and not (link.unique or any(one.time for one in alike)):
        time = _event_time(link, graph, tables) or time
    link = tables.timed(link, time)
    chains = [graph.chain(one.name) for one in listed if tuple(one.keys.values()) == columns]
    if graph.time and not time and not link.unique and all(map(is_timed, chains)):
        events = (
            one.table for link in listed for one in graph.chain(link.name) if one.time and not one.unique
        )
        link = replace(link, timed_with=[*dict.fromkeys(events)])
    return Entrance(link, entity, counts.fan_out)


def _event_time(link: Link, graph: Graph, tables: TableReader) -> str | None:
    """For a table that the recipe reads only as a parent, and that a path reads as events."""
    if not graph.dated:
        return graph.time if link.schema.kinds.get(str(graph.time)) == "number" else None
    names = [name for name, kind in link.schema.kinds.items() if kind == "datetime"]
    rows = link.schema.select([*names, *link.keys]).parse(tables.raw(link))
    dates = without_births({name: rows.get_column(name).alias("time") for name in names})
    return completion(dates, pick(rows, link.keys))


def _with_both_sides(ways: list[Entrance], rows: TypedRows) -> Iterator[Entrance]:
    """The first two keys of a table that name one entity are its parties."""
    single = [one for one in ways if len(one.columns) == 1 and not one.link.unique]
    pair = next(((a, b) for a, b in combinations(single, 2) if a.entity == b.entity), None)
    if pair is None:
        yield from ways
    elif _is_symmetric(rows, *pair):
        yield from (replace(one, is_mirror=one is pair[1]) for one in ways)
    else:
        yield from (
            *ways,
            replace(pair[0], link=_from_both_sides(pair[0].link, *pair[0].columns, *pair[1].columns)),
        )


def _is_symmetric(rows: TypedRows, first: Entrance, second: Entrance) -> bool:
    time = [first.link.time] if first.link.time else []
    pairs, reverse = (
        rows.only([*a.columns, *b.columns, *time]).scan for a, b in ((first, second), (second, first))
    )
    sample = pairs.head(SAMPLE).drop_nulls().unique().collect()
    found = reverse.join(sample.lazy(), sample.columns, "semi").unique().collect(engine="streaming")
    return found.height > _SYMMETRIC * sample.height


def _from_both_sides(link: Link, first: str, second: str) -> Link:
    """Columns whose names differ as the two keys' do, such as home_score and away_score, change places too."""
    roles = [role_of_key([name]).split("_") for name in (first, second)]
    ours, theirs = ("_".join(word for word in a if word not in b) for a, b in (roles, roles[::-1]))
    rules = {rule.name: rule for rule in link.schema.columns}
    columns = {OWN: [first, second], OTHER: [second, first]}
    for words in {(ours, theirs): 0, (ours[:1], theirs[:1]): 0} if ours and theirs else ():
        rests = [{_rest(name, word): name for name in rules if name not in (first, second)} for word in words]
        for rest in (rest for rest in rests[0] if rest and rest in rests[1]):
            a, b = rests[0][rest], rests[1][rest]
            if a != b and rules[a].kind == rules[b].kind:
                columns |= {f"own_{rest}": [a, b], f"other_{rest}": [b, a]}
    paired = {name for pair in columns.values() for name in pair}
    seen = [replace(rules[pair[0]], name=name) for name, pair in columns.items()]
    seen += [rule for name, rule in rules.items() if name not in (*paired, *columns, SIDE)]
    sides = Sides([ours or first, theirs or second], columns)
    return replace(link, keys={OWN: OWN}, schema=Schema((*seen, ColumnRule(SIDE, "category"))), sides=sides)


def _rest(name: str, word: str) -> str | None:
    """A name without this word, if it has it."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
    rest, count = re.subn(rf"(^|_){re.escape(word)}(_|$)", "_", spaced, count=1)
    return rest.strip("_") if count else None
