"""The list of commands."""

from typing import Annotated

import typer

from autofs.cli import (
    backtest,
    compare,
    export,
    fit,
    forecast,
    inspect,
    plugins,
    predict,
    refit,
    report,
    run,
    select,
    transform,
    trying,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("autofs"))
        raise typer.Exit


@app.callback()
def _autofs(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Automated feature engineering: readable features, a saved pipeline and an honest verdict."""


for command in (
    fit.fit,
    run.run,
    refit.refit,
    backtest.backtest,
    transform.transform,
    predict.predict,
    forecast.forecast,
    inspect.inspect,
    select.select,
    compare.compare,
    export.export,
    report.report,
):
    app.command()(command)
app.command("try", context_settings={"ignore_unknown_options": True})(trying.try_formulas)
app.add_typer(plugins.app, name="plugins")
