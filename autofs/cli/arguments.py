"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Table = Annotated[Path, Argument(metavar="TABLE", help="A CSV, Parquet, Excel, JSON Lines or ARFF file.")]
Source = Annotated[
    str, Argument(metavar="TABLE", help="A table's file or, with --entity, a database or a folder.")
]
Rows = Annotated[
    str | None, Argument(metavar="[TABLE]", help="A table's file, or the name of a table in the database.")
]
Run = Annotated[Path, Argument(metavar="RUN", help="A run's folder, or a pipeline.autofs file.")]
RecipeFile = Annotated[Path, Argument(metavar="RECIPE", help="A YAML recipe.")]
Target = Annotated[
    str | None, Option(metavar="COL", help="The column to predict, or with --entity a formula.")
]
Entity = Annotated[
    str | None, Option(metavar="TABLE", help="The database's table whose rows are asked about.")
]
Where = Annotated[
    str | None, Option(metavar="FORMULA", help="With --entity, what a row must meet at a cut-off.")
]
AsOf = Annotated[
    str | None, Option(metavar="TIME", help="Make the rows of the run's question at this time, or today.")
]
Explain = Annotated[
    int | None, Option(metavar="N", help="Add each row's N main reasons, with their effects.")
]
Into = Annotated[str | None, Option(metavar="TABLE", help="Write to this table of the database.")]
Task = Annotated[str | None, Option(metavar="NAME", help="binary, multiclass, regression or clustering.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeats.")]
Time = Annotated[str | None, Option(metavar="COL", help="Train on the past and test on the future.")]
Group = Annotated[str | None, Option(metavar="COL", help="Keep each group on one side of every split.")]
Series = Annotated[
    list[str] | None, Option(metavar="COL", help="A column that names a forecast's series. Repeats.")
]
Horizon = Annotated[
    str | None, Option(metavar="LENGTH", help="Forecast this far ahead: steps, or 24h, 13w, 6mo.")
]
History = Annotated[
    Path | None, Option(metavar="FILE", help="Newer rows with targets, for a forecast to start from.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of every random choice.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run trials on this Dask scheduler.")]
OutFolder = Annotated[Path | None, Option(metavar="DIR", help="The run's folder.  [default: runs/NAME]")]
OutFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv or .parquet file.  [default: CSV on standard output]"),
]
Spreadsheet = Annotated[
    bool,
    Option(
        "--spreadsheet", help="In CSV, put ' before labels such as +ve too, and not only before formulas."
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Copy an input column, such as an id, to the output. Repeats."),
]
Plugins = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A Python file or module with plugins or metrics of your own. Repeats."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set a field of the recipe, as in search.folds=5. Repeats."),
]
Related = Annotated[
    list[str] | None,
    Option(metavar="NAME=FILE", help="Read a related table from this file instead. Repeats."),
]
Database = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Read the other related tables from this file or PostgreSQL URL."),
]
ReadSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set data.sheet, data.header, data.separator or data.skip."),
]
