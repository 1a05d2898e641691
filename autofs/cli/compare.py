"""``autofs compare``"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from autofs.cli import arguments as take
from autofs.cli.terminal import plain, print_table, say, warn

if TYPE_CHECKING:
    from autofs.compare.results import Comparison, Estimate

_REASONS_SHOWN = 5


def compare(recipe: take.RecipeFile, out: take.OutFolder = None, settings: take.Settings = None) -> None:
    """Score a recipe's generators, and its selectors over a range of sizes, on the same splits."""
    from rich.console import Console
    from rich.text import Text

    from autofs.compare import comparing, files
    from autofs.compare.plan import record_environment
    from autofs.recipe.loading import load_recipe, to_yaml
    from autofs.run.driver import default_folder

    loaded, folder = load_recipe(recipe, settings or ()), out or default_folder(recipe)
    record_environment(loaded)
    identity = files.identify(loaded)
    files.check_folder(folder, identity)
    with Console(stderr=True).status("Reading the table") as status:
        found = comparing.compare(loaded, warn, lambda text: status.update(Text(plain(text))))
        files.write_comparison(found, folder, identity, to_yaml(loaded))
    if found.generated:
        _print_generators(found)
    if found.entries:
        _print_summary(found)
    _print_reasons(found)
    for label, reason in found.failures.items():
        say(f"\nNot compared: {label}. {reason}")
    say(f"\n{folder} holds the report in comparison.html, and every score in comparison.csv.")


def _print_generators(found: Comparison) -> None:
    best, metric = found.ranked_generated[0], found.metric.title
    say(f"Mean {metric} of {found.evaluator} over {len(found.raw)} splits, best first, with 95% intervals:")
    rows = [
        (
            one.label,
            _interval(found.estimate(one.scores)),
            _share(found.gain(one.scores, found.raw)),
            "" if one is best else _share(found.gain(one.scores, best.scores)),
            f"{one.columns:.0f}",
            f"{one.seconds:.1f}",
            _cost(one.usage),
        )
        for one in found.ranked_generated
    ]
    header = ("generator", metric, "gain", "against the best", "new columns", "s a fit", "cost")
    print_table(
        header, [*rows, ("(raw columns)", _interval(found.estimate(found.raw)), *[""] * 5)], header[2:6]
    )
    if found.entries:
        say("\nThe selectors choose among the raw columns and those of all generators.")


def _share(estimate: Estimate) -> str:
    return f"{estimate.mean:+z.1%} ± {estimate.high - estimate.mean:.1%}"


def _print_summary(found: Comparison) -> None:
    best, metric = found.ranked[0], found.metric.title
    say(
        f"Mean {metric} of {found.evaluator} over {len(found.everything)} splits and k = "
        f"{', '.join(map(str, found.sizes))}, best first, with 95% intervals:"
    )
    rows = [
        (
            entry.label,
            _interval(found.overall(entry)),
            "" if entry is best else _interval(found.against_best(entry), "+"),
            _correlation(entry.stability),
            "" if entry is best else _correlation(found.agreement(entry, best)),
            f"{entry.seconds:.2f}",
            _cost(entry.usage),
        )
        for entry in found.ranked
    ]
    header = ("selector", metric, "against the best", "stability", "agreement", "s a fit", "cost")
    print_table(
        header,
        [*rows, ("(all columns)", _interval(found.estimate(found.everything)), *[""] * 5)],
        header[3:6],
    )
    say("Stability is the rank correlation between splits, and agreement that with the best selector.")


def _print_reasons(found: Comparison) -> None:
    for entry in found.ranked:
        if entry.reasons:
            say(f"\nThe first choices of {entry.label}, and its reasons:")
            first = [
                found.columns[place] for place in (-entry.merits[0]).argsort(kind="stable")[:_REASONS_SHOWN]
            ]
            print_table(("column", "reason"), [(name, entry.reasons.get(name)) for name in first])


def _interval(estimate: Estimate, sign: str = "") -> str:
    digits = 4 if abs(estimate.mean) < 100 else 1
    return f"{estimate.mean:{sign}.{digits}f} ± {estimate.high - estimate.mean:.{digits}f}"


def _correlation(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2f}"


def _cost(usage: Mapping[str, float]) -> str:
    if not usage.get("llm_calls"):
        return "cached" if usage.get("llm_cached_replies") else ""
    dollars = usage.get("llm_cost_usd", math.nan)
    tokens = usage.get("llm_input_tokens", math.nan) + usage.get("llm_output_tokens", math.nan)
    counted = "" if math.isnan(tokens) else f", {tokens:,.0f} tokens"
    price = "unknown" if math.isnan(dollars) else f"${dollars:.4f}"
    return f"{price} ({usage['llm_calls']:.0f} call(s){counted})"
