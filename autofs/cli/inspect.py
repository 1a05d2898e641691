"""``autofs inspect``"""

import json
from dataclasses import asdict
from typing import Any

from autofs.cli import arguments as take
from autofs.cli.terminal import print_table, say, warn


def inspect(
    table: take.Table,
    target: take.Target = None,
    as_json: take.Json = False,
    task: take.Task = None,
    drop: take.Drop = None,
    time: take.Time = None,
    group: take.Group = None,
    settings: take.Settings = None,
) -> None:
    """Show how a table is read. With a target, also warn of leaks."""
    from autofs.recipe.loading import read_data
    from autofs.run.dataset import leak_notices, make_dataset, read_source
    from autofs.table.kinds.description import describe
    from autofs.table.kinds.type_table import type_table

    fields = {"path": table, "target": target, "task": task, "drop": drop, "time": time, "group": group}
    data = read_data(fields, settings or ())
    raw = read_source(data)
    typed = type_table(raw, kinds=data.kinds, formats=data.formats, missing=data.missing, lenient=data.drop)
    report: dict[str, Any] = {"rows": raw.height, "columns": describe(typed)}
    notices = list(typed.notices)
    if data.target is not None:
        dataset = make_dataset(data, raw)
        report |= {"target": data.target, "task": dataset.task}
        notices = [*dataset.notices, *leak_notices(dataset, data.time, data.group, None)]
    if as_json:
        say(json.dumps({**report, "warnings": [asdict(notice) for notice in notices]}, indent=1))
        return
    say(f"{raw.height:,} rows, {raw.width:,} columns" + (f"; task: {report['task']}" if data.target else ""))
    header = ("name", "kind", "missing", "min", "max")
    rows = ([_shown(column.get(field)) for field in header] for column in report["columns"])
    print_table(header, rows, right=header[2:])
    for notice in notices:
        warn(notice)


def _shown(value: Any) -> Any:
    return f"{value:.10g}" if isinstance(value, float) else value
