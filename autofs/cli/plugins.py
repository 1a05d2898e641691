"""``autofs plugins``"""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from autofs.cli import arguments as take
from autofs.cli.terminal import print_table, say

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The plugin's name.")]


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context, as_json: take.Json = False) -> None:
    """List the installed plugins, and any that failed to load."""
    if context.invoked_subcommand:
        return
    from autofs.registry import installed
    from autofs.terms import ROLES

    registry = installed()
    found = [registry.plugins[name] for role in ROLES for name in registry.names(role)]
    if as_json:
        loaded = [{**asdict(plugin.spec), "kind": plugin.role, "package": plugin.package} for plugin in found]
        broken = [{"name": name, "kind": None, "error": error} for name, error in registry.errors.items()]
        loaded += [
            {"name": name, "kind": "function", "package": one.origin, "description": one.function.sentence}
            for name, one in registry.functions.items()
        ]
        say(json.dumps([*loaded, *broken], indent=1, default=str))
        return
    rows: list[tuple[str, ...]] = [
        (plugin.spec.name, plugin.role, plugin.package, plugin.spec.description) for plugin in found
    ]
    rows += [(name, "function", one.origin, one.function.example) for name, one in registry.functions.items()]
    rows += [(name, "failed to load", "", error) for name, error in registry.errors.items()]
    print_table(("name", "kind", "package", "description"), rows)


@app.command()
def new(
    name: Name,
    kind: Annotated[
        str, typer.Option(metavar="NAME", help="representation, selector or evaluator.")
    ] = "representation",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The package's folder.  [default: autofs-NAME]")
    ] = None,
) -> None:
    """Write an installable package with a working plugin and its test."""
    from autofs.cli.scaffold import write_package

    folder, plugin = write_package(name, kind.lower(), out), name.replace("-", "_")
    # pip would look a bare name up in its index.
    path = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    say(f"Wrote {folder}. Put your method in its estimator.py. Next:")
    say(f"  pip install -e {path}\n  autofs plugins check {plugin}")
    say(f"  autofs fit TABLE --target COL --use {plugin}")


@app.command()
def check(
    name: Name,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter of the plugin. Repeats."),
    ] = None,
    plugins: take.Plugins = None,
) -> None:
    """Test a plugin against its contract. Exits with 1 if a check fails."""
    from autofs.conformance.contract import findings
    from autofs.recipe.loading import apply_changes, read_setting
    from autofs.recipe.plugin_files import supplied

    failed = False
    for finding in findings(name, apply_changes({}, map(read_setting, settings or ())), supplied(plugins)):
        failed |= finding.status == "failed"
        status = "FAILED" if finding.status == "failed" else finding.status
        say(f"{status:8} {finding.check}" + f": {finding.message}" * bool(finding.message))
    if failed:
        raise typer.Exit(1)
