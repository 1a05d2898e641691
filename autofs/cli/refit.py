"""``autofs refit``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autofs.cli import arguments as take


def refit(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A run's folder, or a features.yaml.")],
    table: Annotated[
        str, Argument(metavar="TABLE", help="A file with the target, or a table of the database.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The new folder.  [default: runs/NAME-refit]")
    ] = None,
    without: Annotated[list[str] | None, Option(metavar="NAME", help="Leave a feature out. Repeats.")] = None,
    related: take.Related = None,
    database: take.Database = None,
    jobs: take.Jobs = None,
    settings: take.Settings = None,
) -> None:
    """Fit exactly a run's features on new rows, with no search, and say whether they still help."""
    from autofs.cli.applying import named_file
    from autofs.cli.outcome import print_outcome, watching
    from autofs.recipe.loading import read_setting
    from autofs.run.driver import default_folder
    from autofs.run.refit import refit_in_folder, table_changes

    changes = table_changes(dict(map(named_file, related or ())), database)
    changes += map(read_setting, [*(settings or ()), *[f"search.jobs={jobs}"] * (jobs is not None)])
    out = out or Path(f"{default_folder(Path(table))}-refit")
    with watching() as watcher:
        result = refit_in_folder(source, table, out, without or (), changes, watcher)
    print_outcome(result, out)
