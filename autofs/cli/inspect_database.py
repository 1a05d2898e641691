"""``autofs inspect`` for a database, or a folder of tables."""

import json
from collections.abc import Iterator
from typing import Any

from autofs.cli.terminal import print_table, say
from autofs.problem.database_keys import keys_of, readable_sample
from autofs.table.io.databases import DatabaseTable, read_keys, table_names


def inspect_database(address: str, as_json: bool) -> None:
    keys, declared = keys_of(address), read_keys(address)
    primary = {key.table: key.columns for key in keys if not key.parent}
    primary = {key.parent: key.theirs for key in keys if key.parent} | primary
    tables = [one | {"key": [*primary.get(one["name"], ())]} for one in _tables(address)]
    joins = [
        {"table": key.table, "columns": key.columns, "parent": key.parent, "theirs": key.theirs}
        | {"declared": key in declared}
        for key in keys
        if key.parent
    ]
    if as_json:
        say(json.dumps({"tables": tables, "joins": joins}, indent=1))
        return
    rows = ([one["name"], f"{one['rows']:,}", len(one["columns"]), ", ".join(one["key"])] for one in tables)
    print_table(("table", "rows", "columns", "key"), rows, right=("rows", "columns"))
    say("" if joins else "\nNo key joins these tables. List the joins under data.related.")
    if joins:
        print_table(("table", "by", "refers to", "by its", "join"), map(_join, joins))


def _tables(address: str) -> Iterator[dict[str, Any]]:
    for name in table_names(address):
        if (sample := readable_sample(address, name)) is not None:
            yield {"name": name, "rows": DatabaseTable(address, name).height(), "columns": sample.columns}


def _join(join: dict[str, Any]) -> list[str]:
    own, theirs = (", ".join(join[side]) for side in ("columns", "theirs"))
    return [join["table"], own, join["parent"], theirs, "declared" if join["declared"] else "proposed"]
