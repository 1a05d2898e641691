"""``autofs run``"""

from autofs.cli import arguments as take


def run(
    recipe: take.RecipeFile,
    out: take.OutFolder = None,
    jobs: take.Jobs = None,
    cluster: take.Cluster = None,
    settings: take.Settings = None,
) -> None:
    """Run a recipe. Running it again resumes it."""
    from autofs.cli.outcome import run_and_print
    from autofs.recipe.loading import load_recipe
    from autofs.run.driver import default_folder

    flags = [
        f"search.{name}={value}"
        for name, value in (("jobs", jobs), ("cluster", cluster))
        if value is not None
    ]
    run_and_print(load_recipe(recipe, [*(settings or ()), *flags]), out or default_folder(recipe))
