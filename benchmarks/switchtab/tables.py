"""What is measured, and its figures as Markdown tables. A row appears once it has been measured."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import mean
from typing import Any

from benchmarks.markdown import table

JUDGED = ("kin8nm", "california", "telco")
PLUG_IN = ("bank", "telco", "arrhythmia", "arcene", "shoppers")
SEEDS = (0, 1)
MODELS = ("logistic regression", "random forest", "LightGBM")
COLUMNS = ("raw", "salient", "both", "both unswitched")
SWAPS = ("other_salient", "other_mutual", "other_salient unswitched", "other_mutual unswitched")
PUBLISHED = {"adult": 0.881, "california": 0.442}
NETWORKS = (("mlp", True), ("mlp", False), ("transformer", True))
SHUFFLED = ("kin8nm", "telco")
TIMED = ("head", "self-supervised")
MEMORY_ROWS = (150_000, 1_500_000)


def render(results: dict[str, dict[str, Any]]) -> str:
    def rows(part: str, names: Iterable[Any], *cells: str) -> list[list[str]]:
        found = [(name, results.get(f"{part}-{name}")) for name in names]
        return [[str(name), *(cell.format(**result) for cell in cells)] for name, result in found if result]

    def averaged(name: str, keys: Iterable[str], form: str) -> list[str]:
        return [format(mean(results[f"plug-in-{name}-{seed}"][key] for seed in SEEDS), form) for key in keys]

    def plugged(name: str, model: str) -> str:
        return " / ".join(averaged(name, (f"{model}/{columns}" for columns in COLUMNS), ".3f"))

    def own(encoder: str, switching: bool) -> list[str]:
        found = (results.get(f"own-{name}-{encoder}-{switching}") for name in PUBLISHED)
        scores = [f"{result['score']:.3f}" if result else "" for result in found]
        return [encoder + ("" if switching else ", no switching"), *scores]

    complete = [name for name in PLUG_IN if all(f"plug-in-{name}-{seed}" in results for seed in SEEDS)]
    tables = [
        table(
            ["table", "gain", "verdict", "seconds"],
            rows("judged", JUDGED, "{gain:+.1%}", "{verdict}", "{seconds:.0f}"),
        ),
        table(
            ["raw / salient / both / both, no switching", *MODELS],
            ([name, *(plugged(name, model) for model in MODELS)] for name in complete),
        ),
        table(
            ["network", "adult, accuracy", "california, RMSE"],
            [["the paper", *map(str, PUBLISHED.values())], *(own(*network) for network in NETWORKS)],
        ),
        table(
            [
                "table",
                "another's salient",
                "another's mutual",
                "salient, no switching",
                "mutual, no switching",
            ],
            ([name, *averaged(name, SWAPS, ".2f")] for name in complete),
        ),
        table(
            ["table", "correlation", "standard error"],
            rows("shuffled", SHUFFLED, "{correlation:+.3f}", "{standard_error:.3f}"),
        ),
        table(
            ["training", "rows a second", "plain loop", "ratio"],
            rows("speed", TIMED, "{ours:,.0f}", "{plain:,.0f}", "{ratio:.1f}"),
        ),
        table(
            ["rows", "table, MB", "peak beyond it, MB"],
            rows("memory", MEMORY_ROWS, "{table_mb:.0f}", "{extra_mb:.0f}"),
        ),
    ]
    return "\n\n".join(tables)
