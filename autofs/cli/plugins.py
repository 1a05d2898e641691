"""``autofs plugins``"""

import json
from dataclasses import asdict

import typer

from autofs.cli import arguments as take
from autofs.cli.terminal import print_table, say

app = typer.Typer(rich_markup_mode=None)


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
        say(json.dumps([*loaded, *broken], indent=1, default=str))
        return
    rows = [(plugin.spec.name, plugin.role, plugin.package, plugin.spec.description) for plugin in found]
    rows += [(name, "failed to load", "", error) for name, error in registry.errors.items()]
    print_table(("name", "kind", "package", "description"), rows)
