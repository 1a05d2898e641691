"""Does noise show a gain? python -m benchmarks.honesty [--seeds 20]

Each seed shuffles the target of a real table and adds 300 columns of noise.
"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl

from autofs import AutoFS
from benchmarks.judging import SHARED


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    table = pl.read_parquet(options.shared / "data/tables/pima.parquet")
    verdicts, ratios = Counter[str](), []
    for seed in range(options.seeds):
        random = np.random.default_rng(seed)
        noise = pl.DataFrame(
            random.normal(size=(table.height, 300)), schema=[f"noise_{i}" for i in range(300)]
        )
        fs = AutoFS(trials=options.trials, seed=seed, jobs=options.jobs, settings={"search.folds": 2})
        holdout = fs.fit(table.drop("class").hstack(noise), table["class"].shuffle(seed)).summary_["holdout"]
        verdicts[fs.verdict_] += 1
        ratios.append(holdout["best"] / holdout["chance"])
        print(
            f"seed {seed}: {fs.verdict_}, {fs.summary_['pipeline']}, {ratios[-1]:.3f} of chance's loss",
            flush=True,
        )
    print(f"{dict(verdicts)}; loss against chance: mean {fmean(ratios):.3f}, least {min(ratios):.3f}")


if __name__ == "__main__":
    main()
