"""``autofs inspect``"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from autofs.cli import arguments as take
from autofs.cli.terminal import print_table, say, warn


def inspect(
    source: Annotated[
        str, Argument(metavar="TABLE", help="A table's file, a YAML recipe, a database or a folder.")
    ],
    target: take.Target = None,
    entity: take.Entity = None,
    where: take.Where = None,
    as_json: take.Json = False,
    task: take.Task = None,
    drop: take.Drop = None,
    time: take.Time = None,
    group: take.Group = None,
    series: take.Series = None,
    horizon: take.Horizon = None,
    settings: take.Settings = None,
) -> None:
    """Show how a table is read. With a target, also warn of leaks. For several tables, show how they join."""
    from autofs.problem.from_evidence import settled
    from autofs.problem.leaks import leak_notices
    from autofs.problem.questions.rows import by_cutoff
    from autofs.problem.reading import make_dataset
    from autofs.problem.source import read_rows
    from autofs.recipe.flags import source_fields
    from autofs.recipe.loading import load_recipe, read_data
    from autofs.table.io.addresses import is_url
    from autofs.table.io.connections import is_database
    from autofs.table.kinds.description import describe
    from autofs.table.kinds.type_table import type_table

    table, is_asked = (
        Path(source),
        bool(entity) or any(one.startswith(("data.entity=", "data.table=")) for one in settings or ()),
    )
    if not (is_asked or target) and (is_url(source) or is_database(table)):
        from autofs.cli.inspect_database import inspect_database

        inspect_database(source, as_json)
        return
    fields: dict[str, Any] = {
        "entity": entity,
        "where": where,
        "target": target,
        "task": task,
        "drop": drop,
        "time": time,
        "group": group,
    }
    fields |= {"series": series, "horizon": horizon}
    if table.suffix.lower() in (".yaml", ".yml"):
        flags = [f"data.{key}={json.dumps(value)}" for key, value in fields.items() if value]
        data = load_recipe(table, [*flags, *(settings or ())]).data
    else:
        data = read_data(fields | source_fields(source, is_asked), settings or ())
    data, raw = read_rows(data)
    typed = type_table(raw, kinds=data.kinds, formats=data.formats, missing=data.missing, lenient=data.drop)
    report: dict[str, Any] = {"rows": raw.height, "columns": describe(typed)}
    notices = list(typed.notices)
    if data.target is not None or data.related or data.horizon:
        dataset = settled(make_dataset(data, raw), data)
        report |= {"target": data.target, "task": dataset.task}
        report |= {"related": [asdict(join) for join in dataset.joins]} if dataset.joins else {}
        report |= {"every": data.every, "gap": data.gap, "cutoffs": by_cutoff(dataset)} if data.entity else {}
        notices = [*dataset.notices, *leak_notices(dataset, data, None)]
    if as_json:
        say(json.dumps({**report, "warnings": [asdict(notice) for notice in notices]}, indent=1))
        return
    say(f"{raw.height:,} rows, {raw.width:,} columns" + (f"; task: {report['task']}" if data.target else ""))
    header: tuple[str, ...] = ("name", "kind", "missing", "min", "max")
    rows = ([_shown(column.get(field)) for field in header] for column in report["columns"])
    print_table(header, rows, right=header[2:])
    if "cutoffs" in report:
        say(f"\nA cut-off every {data.every}, with a gap of {data.gap}:")
        form, header = (
            (".5g", ("cutoff", "rows", "mean"))
            if data.task == "regression"
            else (".1%", ("cutoff", "rows", "rate"))
        )
        print_table(
            header,
            ([one["cutoff"], f"{one['rows']:,}", f"{one['rate']:{form}}"] for one in report["cutoffs"]),
            header[1:],
        )
    if "related" in report:
        say("")
        header = ("related table", "keys", "time", "rows", "matched", "fan-out", "most")
        print_table(header, _joins(report["related"], None, 0), right=header[3:])
    for notice in notices:
        warn(notice)


def _joins(joins: list[dict[str, Any]], to: str | None, depth: int) -> Iterator[list[Any]]:
    """Each table below the one that it joins."""
    for join in joins:
        if join["to"] == to:
            keys = ", ".join(a if a == b else f"{a} = {b}" for a, b in join["keys"].items())
            figures = f"{join['rows']:,}", f"{join['matched']:.1%}", f"{join['mean_fan_out']:,.1f}"
            name = "· " * depth + join["name"]
            yield [name, keys, join["time"], *figures, f"{join['max_fan_out']:,}"]
            yield from _joins(joins, join["name"], depth + 1)


def _shown(value: Any) -> Any:
    return f"{value:.10g}" if isinstance(value, float) else value
