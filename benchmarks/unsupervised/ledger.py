"""One data set's fits and scores, each computed once and kept on disk."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from autofs_plugins.clustering.estimator import plain_kmeans
from benchmarks.judging import yardstick
from benchmarks.unsupervised.methods import METHODS, load


class OutOfTime(Exception):
    """The next call of the benchmark goes on from here."""


class Ledger:
    def __init__(
        self, name: str, x: np.ndarray, y: np.ndarray, shared: Path, out: Path, until: float
    ) -> None:
        self.x, self.y = x, np.unique(y.ravel(), return_inverse=True)[1]
        self.classes, self.until = int(self.y.max()) + 1, until
        self.yardstick = yardstick("clustering", shared).score
        self.path = out / f"{name}.jsonl"
        self.known = dict(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else {}

    def _once(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self.known:
            if time.time() > self.until:
                raise OutOfTime
            self.known[key] = compute()
            with self.path.open("a") as file:
                file.write(json.dumps([key, self.known[key]]) + "\n")
        return self.known[key]

    def columns(self, method: str, k: int = 100, **params: Any) -> list[int]:
        """The chosen columns. Unless told otherwise, ``n_components`` is the number of classes."""
        selector = load(method)(k=100 if METHODS[method].nested else k)
        if "n_components" in selector.get_params():
            selector.set_params(n_components=self.classes)
        selector.set_params(**params)
        key = f"{method} {sorted(selector.get_params().items())}"
        return sorted(self._once(key, lambda: np.argsort(-selector.fit(self.x).scores_)[:100].tolist())[:k])

    def score(self, columns: list[int]) -> tuple[float, float]:
        """ACC and NMI by the yardstick. Every reported figure comes from here."""
        return self._once(f"score {_digest(columns)}", lambda: self.yardstick(self.x[:, columns], self.y))

    def screen(self, columns: list[int], runs: int) -> float:
        """ACC over the yardstick's first ``runs`` starts, by the evaluator's faster k-means."""

        def accuracy() -> float:
            x = self.x[:, columns].astype(float)
            x = np.ascontiguousarray(x - x.mean(axis=0), dtype=np.float32)
            matched = 0
            for found in (plain_kmeans(x, self.classes, seed).labels_ for seed in range(runs)):
                counts = np.bincount(self.y * self.classes + found, minlength=self.classes**2)
                counts = counts.reshape(self.classes, -1)
                matched += counts[linear_sum_assignment(counts, maximize=True)].sum()
            return 100 * float(matched) / (runs * len(x))

        return self._once(f"screen {runs} {_digest(columns)}", accuracy)


def _digest(columns: list[int]) -> str:
    return hashlib.sha256(str(columns).encode()).hexdigest()[:16]
