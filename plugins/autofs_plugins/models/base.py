"""What the model representations share: their state, and naming their columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from autofs.plugin import Context, FrameTransformer


class Predictor(FrameTransformer):
    """Subclasses keep all that they learn in the dict ``model_``, and define ``learn`` and ``predict``."""

    model_: dict[str, Any]

    def __init__(
        self, cv: Any = None, random_state: int = 0, n_jobs: int = 1, context: Context | None = None
    ) -> None:
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.context = context

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def compute(self, frame: pl.DataFrame) -> pl.DataFrame:
        return as_frame(self.names_, self.predict(frame)) if self.names_ else pl.DataFrame()

    def named(
        self, model: str, outcomes: Sequence[str], inputs: Sequence[str], values: np.ndarray
    ) -> pl.DataFrame:
        self.formulas_ = [f"{model}({outcome} ~ {listed(inputs)})" for outcome in outcomes]
        return as_frame([f"{outcome}_by_{model}" for outcome in outcomes], values)

    def get_state(self) -> dict[str, Any]:
        return {"names": self.names_, "model": self.model_ if self.names_ else {}}

    def set_state(self, state: dict[str, Any]) -> None:
        self.names_, self.model_ = state["names"], state["model"]


def as_frame(names: Sequence[str], values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(name, column, nan_to_null=True) for name, column in zip(names, values.T, strict=True)]
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
