"""Two columns that draw a shape, hidden among seven of Gaussian noise."""

from __future__ import annotations

import json
from argparse import Namespace
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons
from threadpoolctl import threadpool_limits

from benchmarks.unsupervised.methods import MAIN_METHODS, METHODS, load

SHAPES = ("Two spirals", "Banana", "Dartboard")
SHOWN = ("variance", "laplacian_score", "fspca", "spcafs", *MAIN_METHODS)
# The noise's standard deviation, where the shape's is 1.
LEVELS = (0.5, 0.8, 1.0)
_PICTURED = 0.8
_ROWS, _SEEDS = 600, 3


def draw(shape: str, noise: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The table, with the shape in columns 3 and 4, and each row's class."""
    rng = np.random.default_rng(seed)
    along = rng.random(_ROWS)
    if shape == "Banana":
        plane, y = make_moons(_ROWS, noise=0.06, random_state=seed)
    else:
        y = np.arange(_ROWS) % (2 if shape == "Two spirals" else 4)
        radius, turns = (0.2 + along, 1.5 * along + y / 2) if shape == "Two spirals" else (1.0 + y, along)
        plane = radius[:, None] * np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    x = rng.normal(scale=noise, size=(_ROWS, 9))
    x[:, 3:5] = (plane - plane.mean(axis=0)) / plane.std(axis=0)
    return x, y


def choose(method: str, x: np.ndarray) -> list[int]:
    selector = load(method)(k=2)
    if "n_components" in selector.get_params():
        selector.set_params(n_components=2)
    with threadpool_limits(1):
        return selector.fit(x).get_support(indices=True).tolist()


def run(args: Namespace) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = figure.subplots(len(SHAPES), len(SHOWN))
    hits = {method: dict.fromkeys(LEVELS, 0) for method in SHOWN}
    for (row, shape), noise, seed in product(enumerate(SHAPES), LEVELS, range(_SEEDS)):
        x, y = draw(shape, noise, seed)
        for axis, method in zip(axes[row], SHOWN, strict=True):
            pair = choose(method, x)
            hits[method][noise] += pair == [3, 4]
            if (noise, seed) == (_PICTURED, 0):
                axis.scatter(*x[:, pair].T, c=y, s=3, cmap="tab10", vmin=0, vmax=10, linewidths=0)
                axis.set(xticks=[], yticks=[], ylabel=shape if method == SHOWN[0] else None)
                axis.set_title("" if row else METHODS[method].title, fontsize=10)
    figure.savefig(args.docs / "images" / "unsupervised-shapes.png", dpi=80)
    (args.out / "shapes.json").write_text(json.dumps(hits, indent=1))
    print(hits)
