"""``autofs fit``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from autofs.cli import arguments as take


def fit(
    table: take.Source,
    target: take.Target = None,
    entity: take.Entity = None,
    where: take.Where = None,
    out: take.OutFolder = None,
    budget: Annotated[
        float | None, Option(metavar="S", help="Seconds for the whole command.  [default: 120]")
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Run this many trials, reproducibly.")] = None,
    task: take.Task = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Such as auroc, f1, mae or pinball_0.9, or a scikit-learn scorer."),
    ] = None,
    drop: take.Drop = None,
    time: take.Time = None,
    group: take.Group = None,
    series: take.Series = None,
    horizon: take.Horizon = None,
    max_features: Annotated[
        int | None, Option(metavar="K", help="The most columns that may come out.")
    ] = None,
    use: Annotated[
        list[str] | None, Option(metavar="PLUGIN", help="Search only the plugins named. Repeats.")
    ] = None,
    seed: take.Seed = None,
    jobs: take.Jobs = None,
    cluster: take.Cluster = None,
    settings: take.Settings = None,
    plugins: take.Plugins = None,
) -> None:
    """Find better features for a table or a database, and say whether they help."""
    from autofs.cli.outcome import run_and_print
    from autofs.errors import UserError
    from autofs.recipe.flags import recipe_from_flags, source_fields
    from autofs.recipe.loading import read_setting, resolve_paths
    from autofs.run.driver import default_folder

    changes = [read_setting(setting) for setting in settings or ()]
    changes += [(("plugins",), plugins)] * bool(plugins)
    given = {place: value for place, value in changes if place[0] == "data"}
    target, task = given.get(("data", "target"), target), given.get(("data", "task"), task)
    data = source_fields(table, bool(entity or given.keys() & {("data", "entity"), ("data", "table")}))
    data |= {
        "entity": entity,
        "where": where,
        "target": target,
        "task": task,
        "drop": drop,
        "time": time,
        "group": group,
    }
    data |= {"series": series, "horizon": horizon}
    search = {"budget": budget, "trials": trials, "max_features": max_features, "seed": seed}
    recipe = recipe_from_flags(data, {**search, "jobs": jobs, "cluster": cluster}, use or (), metric, changes)
    if target is None and not (task or use or max_features):
        raise UserError(
            "Name the column to predict with --target. To select columns without one, pass --task clustering."
        )
    resolve_paths(recipe.data, Path.cwd())
    run_and_print(recipe, out or default_folder(Path(table)))
