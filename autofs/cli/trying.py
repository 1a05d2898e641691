"""``autofs try``"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from autofs.cli import arguments as take


def try_formulas(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder.")],
    formulas: Annotated[list[str], Argument(metavar="FORMULA...", help="Formulas, each in quotes.")],
    as_json: Annotated[bool, Option("--json", help="Print a list of formula, gain and interval.")] = False,
    jobs: take.Jobs = None,
) -> None:
    """Say what each formula would add to a run's features. The held-out rows are not touched."""
    from autofs.cli.outcome import watching
    from autofs.cli.refit import refit_changes
    from autofs.cli.terminal import print_table, say
    from autofs.run import trying
    from autofs.storage.run_folder import FEATURE_LIST

    folder = run.parent if run.is_file() else run
    with watching() as watcher:
        found = trying.try_formulas(folder, formulas, refit_changes(None, None, jobs, None), watcher)
    if as_json:
        echo(json.dumps(found, indent=1, ensure_ascii=False))
        return
    rows = (
        (f"{one['gain']:+z.1%}", f"{low:+z.1%} to {high:+z.1%}", _word(low, high), one["formula"])
        for one in found
        for low, high in [one["interval"]]
    )
    print_table(("gain", "95% interval", "", "formula"), rows, ["gain"])
    say("\nEach gain is the share of the run's loss that the formula alone saves, in cross-validation.")
    if any(one["interval"][0] > 0 for one in found):
        say(f"To keep one, add it under features in {folder / FEATURE_LIST}, and run autofs refit.")


def _word(low: float, high: float) -> str:
    return "helps" if low > 0 else "hurts" if high < 0 else "unclear"
