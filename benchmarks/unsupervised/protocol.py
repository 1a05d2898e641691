"""What is measured on each set: the defaults, the tuned figures and the ablations."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.unsupervised.ledger import Ledger
from benchmarks.unsupervised.methods import MAIN_METHODS, METHODS

SIZES = range(10, 101, 10)
STAGES = (1, 3, 8)
_PROBES = (40, 100)
_SCREEN_RUNS = 12
_DRAWS = 5


@dataclass(frozen=True)
class Result:
    acc: float
    nmi: float
    k: int = 100
    params: dict[str, Any] = field(default_factory=dict)
    # The feature similarity rate: the percentage of columns in common with the method's default.
    shared: float | None = None


def floors(ledger: Ledger) -> dict[str, Result]:
    draws = [ledger.score(ledger.columns("random", random_state=seed)) for seed in range(_DRAWS)]
    everything = list(range(ledger.x.shape[1]))
    return {
        "all columns": Result(*ledger.score(everything), k=len(everything)),
        "default random": Result(*np.mean(draws, axis=0).tolist()),
    }


def defaults(ledger: Ledger, methods: list[str]) -> dict[str, Result]:
    found = {f"default {name}": Result(*ledger.score(ledger.columns(name))) for name in methods}
    for name in {*MAIN_METHODS} & {*methods}:
        found[f"blind {name}"] = Result(*ledger.score(ledger.columns(name, n_components=None)))
    return found


def tuned(ledger: Ledger, method: str) -> Result:
    """The best size and setting by the labels, as in the papers, found by successive halving."""
    grid = METHODS[method].grid

    def screened(runs: int) -> Any:
        return lambda pair: -ledger.screen(ledger.columns(method, pair[0], **grid[pair[1]]), runs)

    quick = screened(_SCREEN_RUNS if len(ledger.x) > 300 else 50)
    pairs = {(k, number) for k in _PROBES for number in range(len(grid))}
    leaders = list(dict.fromkeys(number for _, number in sorted(sorted(pairs), key=quick)))[:3]
    pairs |= {(k, number) for k in SIZES for number in leaders}
    # The default is always a finalist, so tuning cannot lose to it.
    k, number = min([*sorted(sorted(pairs), key=quick)[:6], (100, 0)], key=screened(50))
    return Result(*ledger.score(ledger.columns(method, k, **grid[number])), k=k, params=grid[number])


def ablations(ledger: Ledger) -> dict[str, Result]:
    changes: dict[str, tuple[str, dict[str, Any]]] = {
        "no entry limit": ("dscofs", {"density": 1.0}),
        "tight entry limit": ("dscofs", {"density": 0.1}),
        "no network": ("spca_net", {"steps": 0}),
        "shared": ("spca_net", {"shared": True}),
        **{f"stages {count}": ("spca_net", {"stages": count}) for count in STAGES},
    }
    if len(ledger.x) <= 600:
        changes["pam"] = ("dscofs_cl", {"solver": "pam"})
    found = {}
    for label, (method, params) in changes.items():
        columns = ledger.columns(method, **params)
        found[label] = Result(*ledger.score(columns), shared=len(set(columns) & set(ledger.columns(method))))
    return found


def measure(ledger: Ledger, in_papers: bool, only: list[str] | None) -> dict[str, Result]:
    methods, found = only or [*METHODS], {} if only else floors(ledger)
    if not in_papers:
        return found | defaults(ledger, [name for name in methods if name in MAIN_METHODS])
    found |= {f"tuned {name}": tuned(ledger, name) for name in methods}
    found |= defaults(ledger, [name for name in methods if name != "random"])
    return found if only else found | ablations(ledger)
