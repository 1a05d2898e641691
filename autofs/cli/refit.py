"""``autofs refit``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autofs.cli import arguments as take


def refit(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A run's folder, or a features.yaml.")],
    table: Annotated[
        str | None,
        Argument(
            metavar="[TABLE]",
            help="A file with the target, or a table of the database. A question needs none.",
        ),
    ] = None,
    as_of: Annotated[
        str | None, Option(metavar="TIME", help="For a question: use the labels finished by then.")
    ] = None,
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
    from autofs.cli.outcome import print_outcome, watching
    from autofs.run.driver import default_folder
    from autofs.run.refit import refit_in_folder

    changes = refit_changes(related, database, jobs, settings) + [(("data", "as_of"), as_of)] * (
        as_of is not None
    )
    named = Path(table) if table else source.absolute() if source.is_dir() else source.absolute().parent
    out = out or Path(f"{default_folder(named)}-refit")
    with watching() as watcher:
        result = refit_in_folder(source, table, out, without or (), changes, watcher)
    print_outcome(result, out)


def refit_changes(
    related: list[str] | None, database: str | None, jobs: int | None, settings: list[str] | None
) -> list[tuple[tuple[str, ...], Any]]:
    from autofs.cli.applying import named_file
    from autofs.recipe.loading import read_setting
    from autofs.run.refit import table_changes

    given = map(read_setting, [*(settings or ()), *[f"search.jobs={jobs}"] * (jobs is not None)])
    return [*table_changes(dict(map(named_file, related or ())), database), *given]
