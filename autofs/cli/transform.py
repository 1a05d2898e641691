"""``autofs transform``"""

from autofs.cli import arguments as take


def transform(
    run: take.Run,
    table: take.Rows = None,
    as_of: take.AsOf = None,
    out: take.OutFile = None,
    settings: take.ReadSettings = None,
    related: take.Related = None,
    database: take.Database = None,
    history: take.History = None,
    keep: take.Keep = None,
    plugins: take.Plugins = None,
    spreadsheet: take.Spreadsheet = False,
) -> None:
    """Write the features of new rows, in order."""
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
        predict=False,
    )
