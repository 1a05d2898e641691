"""``autofs forecast``"""

from autofs.cli import arguments as take


def forecast(
    run: take.Run,
    out: take.OutFile = None,
    explain: take.Explain = None,
    history: take.History = None,
    plugins: take.Plugins = None,
    settings: take.ReadSettings = None,
    related: take.Related = None,
    database: take.Database = None,
    spreadsheet: take.Spreadsheet = False,
) -> None:
    """Write a forecast for each series and each step of the horizon."""
    from autofs.cli.applying import forecast_to_file

    forecast_to_file(
        run, out, settings or [], related or [], database, history, plugins, spreadsheet, explain
    )
