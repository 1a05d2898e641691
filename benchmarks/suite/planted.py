"""A ratio, a three-way cross and a group deviation, each hidden among 50 noise columns."""

from __future__ import annotations

import numpy as np
import polars as pl

from autofs import AutoFS

ROWS = 6000


def tables(seed: int = 0) -> dict[str, pl.DataFrame]:
    """Each table under the formula that explains its target."""
    random = np.random.default_rng(seed)
    noise = {f"n{i}": random.uniform(1, 9, ROWS) for i in range(30)}
    noise |= {f"k{i}": random.choice(list("abcdef"), ROWS) for i in range(20)}
    debt, income = random.uniform(1, 9, (2, ROWS))
    a, b, c = random.integers(0, 6, (3, ROWS))
    shop, excess = random.integers(0, 100, ROWS), random.normal(size=ROWS)
    names = np.array([f"v{i}" for i in range(100)])
    planted = {
        "debt / income": ({"debt": debt, "income": income}, np.sin(3 * np.log(debt / income))),
        # No column and no pair of them tells anything.
        "target_mean_by(a, b, c)": ({"a": names[a], "b": names[b], "c": names[c]}, (a + b + c) % 6 < 3),
        "price - mean_by(price, shop)": (
            {"shop": names[shop], "price": 50 + 5 * random.normal(size=100)[shop] + excess},
            excess,
        ),
    }
    return {
        formula: pl.DataFrame({**noise, **columns, "y": signal + random.normal(0, 0.5, ROWS)})
        for formula, (columns, signal) in planted.items()
    }


def main(budget: float = 60) -> None:
    for formula, table in tables().items():
        summary = AutoFS(budget).fit(table, "y").summary_
        names = [feature["name"] for feature in summary["features"] if feature["formula"] == formula]
        print(
            f"{formula}: {names[0] if names else 'NOT FOUND'}, gain {summary['holdout']['gain']:.1%}",
            flush=True,
        )
