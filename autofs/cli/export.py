"""``autofs export``"""

import sys
from typing import Annotated

from typer import Option

from autofs.cli import arguments as take
from autofs.cli.terminal import note, say
from autofs.errors import UserError, nearest

_LANGUAGES = ("sql", "python")


def export(
    run: take.Run,
    to: Annotated[str, Option(metavar="LANGUAGE", help="sql or python.")],
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="For SQL: duckdb, postgres, sqlite or spark.  [default: duckdb]"),
    ] = None,
    predict: Annotated[
        bool, Option("--predict", help="For SQL: give the model's predictions in place of the features.")
    ] = False,
    source: Annotated[
        str | None,
        Option(
            "--input",
            metavar="TABLE",
            help="For SQL: the table to read, or a dbt reference.  [default: input]",
        ),
    ] = None,
    keep: take.Keep = None,
    plugins: take.Plugins = None,
) -> None:
    """Print the features or predictions as one SQL query, or the features as Python."""
    if to.lower() not in _LANGUAGES:
        raise UserError(f"There is no export to {to!r}. {nearest(to, _LANGUAGES)}")
    if dialect and to.lower() != "sql":
        raise UserError("--dialect names a kind of SQL. Leave it out, or pass --to sql.")
    if (predict or keep or source) and to.lower() != "sql":
        flag = "--predict" if predict else "--keep" if keep else "--input"
        raise UserError(f"Only the SQL export takes {flag}. Leave it out, or pass --to sql.")

    from autofs.export.dialects import DIALECTS
    from autofs.export.python import to_python
    from autofs.export.sql import to_sql
    from autofs.pipeline.pipeline import load_parts

    engine = (dialect or "duckdb").lower().replace("postgresql", "postgres")
    if engine not in DIALECTS:
        raise UserError(f"There is no dialect {dialect!r}. {nearest(engine, DIALECTS)}")
    parts = load_parts(run, with_model=predict, plugins=plugins)
    exported = (
        to_sql(parts, DIALECTS[engine], predict, keep or (), source or "input")
        if to.lower() == "sql"
        else to_python(parts)
    )
    if sys.stdout.isatty():
        say(exported.code.rstrip())
    else:
        # As bytes: the code is UTF-8 with its own line ends, whatever the locale.
        sys.stdout.buffer.write(exported.code.encode())
        sys.stdout.buffer.flush()
    for message in exported.notes:
        note(f"Warning: {message}")
