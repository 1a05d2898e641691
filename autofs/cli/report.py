"""``autofs report``"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from autofs.cli.terminal import say


def report(run: Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]) -> None:
    """Write a run's report.html anew, and print its path."""
    from autofs.report import write_report

    say(str(write_report(run.parent if run.is_file() else run)))
