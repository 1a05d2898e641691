"""``autofs select``"""

from typing import Annotated

from typer import Option

from autofs.cli import arguments as take
from autofs.cli.terminal import say, warn


def select(
    table: take.Table,
    method: Annotated[str, Option(metavar="NAME", help="A selector from autofs plugins.")],
    k: Annotated[int, Option("--k", "-k", metavar="K", min=1, help="How many columns to choose.")],
    target: take.Target = None,
    task: take.Task = None,
    drop: take.Drop = None,
    seed: take.Seed = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Set a parameter of the selector, or a field under data."),
    ] = None,
) -> None:
    """Run one selector on all rows, and print the chosen columns, best first."""
    from autofs.recipe.loading import make_recipe, read_setting
    from autofs.run.select import select_alone

    changes = [
        (place if place[0] == "data" else ("selectors", method, *place), value)
        for place, value in map(read_setting, settings or ())
    ]
    data = {"path": table, "target": target, "task": task, "drop": drop}
    recipe = make_recipe(
        {"data": data, "selectors": {method: {"k": k}}, "search": {"seed": seed or 0}}, changes
    )
    for name in select_alone(recipe, warn):
        say(name)
