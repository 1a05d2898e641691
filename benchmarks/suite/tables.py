"""The results as Markdown, with each target's figure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean, median, stdev
from typing import Any

from benchmarks.markdown import table
from benchmarks.suite.runs import BUDGET, CURVE_TABLES, Results, peers, suite_tables, unseen_tables

_DEFAULT = {"tool": "autofs", "budget": BUDGET, "sampler": "tpe"}


def report(results: Results) -> None:
    for title, names in (("Suite", suite_tables(results.shared)), ("Unseen", unseen_tables(results.shared))):
        if runs := {name: found for name in names if (found := results.find(table=name, **_DEFAULT))}:
            print(f"\n## {title}: {len(runs)} of {len(names)} tables\n")
            _gains(runs, peers(results.shared))
    for tool in ("release", "beside", "busy"):
        if others := results.find(tool=tool):
            print(f"\n## Beside {tool}\n")
            _beside(others, results)
    cases = [(15, "tpe"), (60, "tpe"), (120, "tpe"), (60, "random")]
    print("\n## Budgets and samplers\n")
    _print(
        ["table", *(f"{budget} s, {sampler}" for budget, sampler in cases)],
        (
            [name, *(_first(results.find(table=name, seed=0, budget=b, sampler=s)) for b, s in cases)]
            for name in CURVE_TABLES
        ),
    )
    print("\n## OpenFE\n")
    fields = [
        "table",
        "gain",
        "seconds",
        "candidates",
        "rate",
        "scoring_rate",
        "scoring_ratio",
        "our_rate",
        "ratio",
    ]
    _print(fields, ([row.get(field, "") for field in fields] for row in results.find(tool="openfe")))


def _gains(runs: dict[str, list[dict[str, Any]]], others: dict[str, dict[str, str]]) -> None:
    means = {name: fmean(run["gain"] for run in found) for name, found in runs.items()}
    rows, level = [], []
    for name, found in runs.items():
        first, peer = found[0], others.get(name, {})
        figures = [peer.get("autogluon_tabprep", ""), peer.get("openfe", "")]
        if any(figures):
            level.append(first["gain"] >= max(map(float, filter(None, figures))) - 0.5)
        mean = f"{means[name]:.1f} ({len(found)})" if len(found) > 1 else ""
        interval = "{:.1f} to {:.1f}".format(*first["interval"])
        own = [
            first["verdict"],
            interval,
            first["new_columns"],
            round(first["seconds"]),
            f"{first['peak_gb']:.1f}",
        ]
        rows.append([name, f"{first['gain']:.1f}", mean, *figures, *own])
    header = [
        "table",
        "gain",
        "mean (seeds)",
        "AutoGluon",
        "OpenFE",
        "verdict",
        "own interval",
        "new columns",
        "s",
        "GB",
    ]
    _print(header, rows)
    firsts, every = [found[0] for found in runs.values()], [run for found in runs.values() for run in found]
    inside = sum(run["interval"][0] <= run["gain"] <= run["interval"][1] for run in firsts)
    print(f"\nmedian gain {median(means.values()):.1f}, worst {min(means.values()):.1f}")
    print(f"level with the best peer or ahead on {sum(level)} of {len(level)}")
    print(f"median new columns {median(run['new_columns'] for run in firsts)}")
    print(f"the judge's gain is inside the run's interval on {inside} of {len(firsts)}")
    print(f"'better' with a loss above 1%: {sum(r['verdict'] == 'better' and r['gain'] < -1 for r in every)}")
    gaining = [run for run in every if run["new_columns"]]
    for field in ("listed_gains", "gains_on_sample"):
        near = sum(abs(run[field] - run["own_gain"]) <= abs(run["own_gain"]) / 5 for run in gaining)
        print(f"{field} within a fifth of the verdict's gain: {near} of {len(gaining)}")
    print(f"longest run {max(run['seconds'] for run in every)} s")
    print(f"least share of the workers' time in plugins {min(run['in_plugins'] for run in every):.0%}")


def _beside(others: list[dict[str, Any]], results: Results) -> None:
    pairs = [
        (own, other) for other in others for own in results.find(table=other["table"], seed=0, **_DEFAULT)
    ]
    fields = ("gain", "verdict", "new_columns", "seconds")
    _print(
        ["table", *fields, *fields],
        ([pair[0]["table"], *(run[f] for run in pair for f in fields)] for pair in pairs),
    )
    for side in zip(*pairs, strict=True):
        gains = [run["gain"] for run in side]
        columns = median(run["new_columns"] for run in side)
        print(
            f"{side[0]['tool']}: median {median(gains):.2f}, mean {fmean(gains):.2f}, median new columns {columns}"
        )
    if len(changes := [own["gain"] - other["gain"] for own, other in pairs]) > 1:
        print(f"difference {fmean(changes):+.2f}, standard error {stdev(changes) / len(changes) ** 0.5:.2f}")


def _first(found: list[dict[str, Any]]) -> str:
    return f"{found[0]['gain']:.1f} ({found[0]['seconds']:.0f} s)" if found else ""


def _print(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(table(header, ([str(cell) for cell in row] for row in rows)))
