"""python -m benchmarks.unsupervised {quality,speed,shapes,page} --shared ../shared"""

from __future__ import annotations

import argparse
import math
from importlib import import_module
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "speed", "shapes", "page"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("runs/unsupervised"))
    parser.add_argument("--docs", type=Path, default=Path("docs"))
    parser.add_argument("--islp", type=Path, help="the wheel of the ISLP package, for two more gene sets")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after so long; a rerun resumes")
    parser.add_argument(
        "--methods", type=lambda text: text.split(","), help="measure and rewrite these alone"
    )
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    import_module(f"benchmarks.unsupervised.{args.part}").run(args)


if __name__ == "__main__":
    main()
