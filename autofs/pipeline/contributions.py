"""LightGBM's own contributions, in the units of what the model predicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from autofs.errors import UserError
from autofs.pipeline.fitted import Fitted

# With several classes, the others' weights change on the way from the usual row to this one, so they are averaged.
_WAY = (np.arange(8) + 0.5) / 8


@dataclass(frozen=True, eq=False)
class Contributions:
    """The ``boosters``' predictions are averaged. A number is then multiplied by ``scale``, and ``offset`` is added."""

    boosters: list[Any]
    link: str
    scale: float
    offset: float

    @classmethod
    def of(cls, model: Fitted) -> Contributions:
        if not hasattr(model.estimator, "lightgbm_models"):
            raise UserError(
                f"Reasons come from LightGBM, and this pipeline's evaluator is {model.spec.name!r}. "
                "Fit or refit it with the evaluator lightgbm."
            )
        import lightgbm

        texts, scale, offset = model.estimator.lightgbm_models()
        link = texts[0].partition("\nobjective=")[2].split(maxsplit=1)[0]
        return cls([lightgbm.Booster(model_str=text) for text in texts], link, scale, offset)

    def __call__(self, x: np.ndarray, classes: np.ndarray, threads: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each row's start, and each column's effect. Together they are its number, or its class's probability."""
        parts = [
            self._of(one.predict(x, pred_contrib=True, num_threads=threads), classes) for one in self.boosters
        ]
        start, effects = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
        return (
            (start, effects)
            if self.link in ("binary", "multiclass")
            else (start * self.scale + self.offset, effects * self.scale)
        )

    def _of(self, raw: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.special import expit, logsumexp, softmax

        if self.link == "multiclass":
            raw, rows = (
                raw.reshape(len(raw), self.boosters[0].num_model_per_iteration(), -1),
                np.arange(len(raw)),
            )
            # The log odds of the class against all others.
            start = np.where(np.arange(raw.shape[1]) == classes[:, None], -np.inf, raw[..., -1])
            others = np.mean(
                [softmax(start + way * raw[..., :-1].sum(axis=2), axis=1) for way in _WAY], axis=0
            )
            odds = raw[rows, classes, :-1] - np.einsum("rc,rcf->rf", others, raw[..., :-1])
            return through(expit, raw[rows, classes, -1] - logsumexp(start, axis=1), odds)
        link = {"binary": expit, "poisson": np.exp, "tweedie": np.exp}.get(self.link, np.positive)
        return through(link, raw[:, -1], raw[:, :-1])


def through(rising: Any, start: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """After a rising function, each effect keeps its sign and its share of their sum."""
    total = effects.sum(axis=1)
    total = np.where(np.abs(total) > 1e-9, total, 1e-9)
    return rising(start), effects * ((rising(start + total) - rising(start)) / total)[:, None]
