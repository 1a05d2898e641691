"""Whether a run at the default budget judges the papers' methods and keeps its workers busy, and how quick `try` is."""

from __future__ import annotations

import json
import tempfile
from itertools import combinations, islice
from pathlib import Path

from benchmarks.judging import AUTOFS, RANDOM, measure, yardstick

_PAPERS, _WORKERS = ("switchtab", "dscofs", "dscofs_cl", "spca_net"), 2


def main(name: str, shared: Path) -> None:
    """The search is given no end but its budget."""
    split = yardstick("judge", shared).load(name, 0)
    with tempfile.TemporaryDirectory() as place:
        table, run = Path(place, "rows.parquet"), Path(place, "run")
        split.train.assign(**{split.target: split.y_train}).to_parquet(table)
        flags = ("--jobs", _WORKERS, "--set", "search.patience=1000", *RANDOM)
        took = measure([*AUTOFS, "fit", table, "--target", split.target, "--out", run, *flags]).seconds
        summary = json.loads((run / "summary.json").read_text())
        pairs = combinations(split.train.select_dtypes("number").columns, 2)
        trying = measure([*AUTOFS, "try", run, *(f'"{a}" * "{b}"' for a, b in islice(pairs, 10))]).seconds
    found = {
        "table": name,
        "seconds": round(took),
        "ended": summary["ended"],
        "papers' methods judged": [
            one for one in _PAPERS if one not in {*summary["untested"], *summary["skipped"]}
        ],
        "untested": [*summary["untested"]],
        "workers busy": f"{summary['worker_seconds']['all'] / _WORKERS / took:.0%}",
        "try of ten, to the run's time": round(trying / took, 3),
    }
    print(json.dumps(found), flush=True)
