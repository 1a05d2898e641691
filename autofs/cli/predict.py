"""``autofs predict``"""

from autofs.cli import arguments as take


def predict(
    run: take.Run,
    table: take.Rows = None,
    as_of: take.AsOf = None,
    explain: take.Explain = None,
    into: take.Into = None,
    out: take.OutFile = None,
    settings: take.ReadSettings = None,
    related: take.Related = None,
    database: take.Database = None,
    history: take.History = None,
    keep: take.Keep = None,
    plugins: take.Plugins = None,
    spreadsheet: take.Spreadsheet = False,
) -> None:
    """Write a prediction for each new row, with the probability of each class."""
    from autofs.cli.applying import apply_to_rows
    from autofs.cli.rows_to_score import RowsToScore

    apply_to_rows(
        RowsToScore(run, table, as_of, database),
        out,
        settings or [],
        related or [],
        history,
        keep=keep or [],
        plugins=plugins,
        spreadsheet=spreadsheet,
        predict=True,
        explain=explain,
        into=into,
    )
