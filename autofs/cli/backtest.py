"""``autofs backtest``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autofs.cli import arguments as take


def backtest(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder.")],
    table: Annotated[
        str | None, Argument(metavar="[TABLE]", help="Rows with the target.  [default: the run's own]")
    ] = None,
    cutoffs: Annotated[int, Option(metavar="N", min=1, max=200, help="How many of the last cut-offs.")] = 8,
    related: take.Related = None,
    database: take.Database = None,
    jobs: take.Jobs = None,
    settings: take.Settings = None,
) -> None:
    """At each past cut-off, fit a run's features on what was known then, and score what followed."""
    from autofs.cli.outcome import watching
    from autofs.cli.refit import refit_changes
    from autofs.cli.terminal import print_table, say
    from autofs.report.backtest import backtest_sentence
    from autofs.report.outcome import RIVALS, metric_title
    from autofs.run.backtest import backtest as replay
    from autofs.storage.run_folder import BACKTEST, REPORT, SUMMARY, read_summary

    folder = run.parent if run.is_file() else run
    with watching() as watcher:
        rows = replay(
            folder, table, cutoffs, refit_changes(related, database, jobs, settings), watcher
        ).to_dicts()
    summary = read_summary((folder / SUMMARY).read_bytes())
    header = ("cutoff", "rows", metric_title(summary), RIVALS[rows[0]["baseline_is"]], "seen by the search")
    cells = (
        [
            one["cutoff"],
            f"{one['rows']:,}",
            f"{one['score']:.5g}",
            f"{one['baseline']:.5g}",
            "yes" if one["seen"] else "no",
        ]
        for one in rows
    )
    print_table(header, cells, header[1:4])
    say(f"\n{backtest_sentence(rows, summary['higher_is_better'])}")
    say(f"It is in {folder / BACKTEST}, and drawn in {folder / REPORT}.")
