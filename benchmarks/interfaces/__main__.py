"""python -m benchmarks.interfaces [table|database|forecast|serving] [--rows N] [--release CHECKOUT]"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.interfaces.calls import timings
from benchmarks.interfaces.inputs import KINDS
from benchmarks.interfaces.serving import serving
from benchmarks.parts import print_parts


def rows_of(part: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = (options.keep or Path(name)).resolve() / part
        folder.mkdir(parents=True)
        if part == "serving":
            yield from serving(folder, options.release.resolve(), options.shared) if options.release else ()
            return
        sizes = []
        for rows in (options.rows, 10 * options.rows):
            (place := folder / str(rows)).mkdir()
            sizes.append([*timings(KINDS[part](place, rows), place)])
        for (call, own, floor), (_, larger, larger_floor) in zip(*sizes, strict=True):
            yield {
                "call": call,
                "s": f"{own:.3g}",
                "ratio": round(own / floor, 1),
                "s, ten times": f"{larger:.3g}",
                "ratio, ten times": round(larger / larger_floor, 1),
                "growth": round(larger / larger_floor / (own / floor), 1),
            }


logging.getLogger("autofs").setLevel(logging.ERROR)
parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--rows", type=int, default=5000)
parser.add_argument("--release", type=Path, help="A checkout of another release, for the part serving.")
print_parts(parser, (*KINDS, "serving"), rows_of)
