"""Metrics. Each is handled as a loss that is 0 at best, so that a gain is always ``1 - loss / raw loss``."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from autofs.errors import UserError
from autofs.scoring import losses
from autofs.scoring.losses import Weighted
from autofs.scoring.objectives import Objective
from autofs.terms import Task

if TYPE_CHECKING:
    import polars as pl

BLOCKS = 40
CLASSES: tuple[Task, ...] = ("binary", "multiclass")
_NUMBERS: tuple[Task, ...] = ("regression",)
_LOG_LOSS = Objective("log_loss")


@dataclass(frozen=True)
class Score:
    """The loss on one split, the loss with each block left out, and the number of blocks that held rows.

    ``perfect`` is what perfect predictions of these rows would score, under a user's metric.
    """

    loss: float
    without: Sequence[float]
    blocks: int
    perfect: float | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    """With ``of_labels``, a threshold on the probability of the positive class is tuned for it.

    With ``by_series``, each error is divided by its series' scale first: the mean of that power of its changes.
    """

    name: str
    title: str
    tasks: Sequence[Task]
    loss: Callable[[np.ndarray, np.ndarray], Weighted] | None = None
    _: KW_ONLY
    objective: Objective = Objective()
    higher_is_better: bool = False
    of_labels: bool = False
    needs_both_classes: bool = False
    by_series: int = 0

    @property
    def is_reconstruction(self) -> bool:
        """It judges how well some columns stand in for all of them, and reads no target."""
        return self.name == NEIGHBOUR_ERROR.name

    def loss_of(self, y: np.ndarray, prediction: np.ndarray, rows: pl.DataFrame | None = None) -> Weighted:
        """``rows`` are the raw columns, which a user's scorer may read."""
        assert self.loss is not None
        return self.loss(y, prediction)

    def perfect(self, y: np.ndarray, weights: np.ndarray, rows: pl.DataFrame | None) -> float | None:
        return None

    def score(
        self,
        y: np.ndarray,
        prediction: np.ndarray,
        block: np.ndarray,
        weights: np.ndarray | None = None,
        rows: pl.DataFrame | None = None,
    ) -> Score:
        weights = np.ones(len(y)) if weights is None else weights
        loss_of = self.loss_of(y, prediction, rows)
        loss, used = loss_of(weights), np.unique(block)
        if not np.isfinite(loss):
            raise UserError(f"The metric {self.name} gives {loss}.")
        without = [loss] * BLOCKS
        for left_out in used:
            rest = weights * (block != left_out)
            without[left_out] = found if rest.any() and np.isfinite(found := loss_of(rest)) else loss
        return Score(loss, without, len(used), self.perfect(y, weights, rows))

    def shown(self, *scores: Score) -> float:
        """The mean of the metric's own values, such as an AUROC of 0.9 for a loss of 0.1."""
        sign, usual = (-1, 1.0) if self.higher_is_better else (1, 0.0)
        return fmean((usual if one.perfect is None else one.perfect) + sign * one.loss for one in scores)


def _ranking(name: str, title: str, loss: Callable[..., Weighted], of_labels: bool = False) -> Metric:
    return Metric(
        name,
        title,
        CLASSES,
        loss,
        objective=_LOG_LOSS,
        higher_is_better=True,
        of_labels=of_labels,
        needs_both_classes=True,
    )


def _agreement(name: str, title: str) -> Metric:
    return Metric(name, title, ("clustering",), partial(losses.disagreement, name), higher_is_better=True)


def _pinball(name: str, quantile: float) -> Metric:
    if not 0 < quantile < 1:
        raise UserError("The pinball loss takes a quantile between 0 and 1, as in pinball_0.9.")
    loss, objective = partial(losses.pinball, quantile), Objective("quantile", quantile)
    return Metric(name, f"pinball loss at {quantile:g}", _NUMBERS, loss, objective=objective)


def _tweedie(name: str, power: float) -> Metric:
    if not 1 <= power < 2:
        raise UserError("Tweedie's deviance takes a power from 1 to under 2, as in tweedie_1.5.")
    title = "Poisson deviance" if power == 1 else f"Tweedie deviance at {power:g}"
    objective = Objective("poisson" if power == 1 else "tweedie", power)
    return Metric(name, title, _NUMBERS, partial(losses.deviance, power), objective=objective)


NEIGHBOUR_ERROR = Metric("neighbour_error", "neighbour error", ("clustering",), losses.squared)
# The first that serves a task is its default.
BUNDLED = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", CLASSES, losses.log_loss, objective=_LOG_LOSS),
        _ranking("auroc", "AUROC", losses.auroc),
        # For probabilities that log loss has trained, no threshold does better than the likeliest class.
        Metric(
            "accuracy", "accuracy", CLASSES, losses.error_rate, objective=_LOG_LOSS, higher_is_better=True
        ),
        _ranking("average_precision", "average precision", losses.average_precision),
        _ranking("f1", "F1", losses.f1, of_labels=True),
        Metric("brier", "Brier score", CLASSES, losses.brier, objective=_LOG_LOSS),
        Metric("rmse", "RMSE", _NUMBERS, losses.rmse),
        Metric("mae", "MAE", _NUMBERS, losses.mae, objective=Objective("absolute")),
        Metric("mase", "MASE", _NUMBERS, losses.mae, objective=Objective("absolute"), by_series=1),
        Metric("rmsse", "RMSSE", _NUMBERS, losses.rmse, by_series=2),
        Metric("rmsle", "RMSLE", _NUMBERS, losses.rmsle, objective=Objective(in_logs=True)),
        Metric("mape", "MAPE", _NUMBERS, losses.mape, objective=Objective("absolute", relative=True)),
        _pinball("pinball", 0.5),
        _tweedie("poisson", 1),
        _tweedie("tweedie", 1.5),
        _agreement("acc", "clustering accuracy"),
        _agreement("nmi", "NMI"),
        NEIGHBOUR_ERROR,
    )
}
_SPELLINGS = {
    "logloss": "log_loss",
    "auc": "auroc",
    "roc_auc": "auroc",
    "pr_auc": "average_precision",
    "quantile": "pinball",
    "neighbor_error": "neighbour_error",
}
_WITH_NUMBER = re.compile(r"(pinball|quantile|tweedie)[_:(]+(\d*\.?\d+)\)?")


def bundled(name: str) -> Metric | None:
    """The bundled metric of this name, in any usual spelling."""
    name = re.sub(r"[-\s]", "_", name.strip().lower())
    if found := _WITH_NUMBER.fullmatch(name):
        kind, number = _SPELLINGS.get(found[1], found[1]), float(found[2])
        return (_pinball if kind == "pinball" else _tweedie)(f"{kind}_{number:g}", number)
    return BUNDLED.get(_SPELLINGS.get(name, name))


def names_for(task: Task) -> list[str]:
    return [name for name, metric in BUNDLED.items() if task in metric.tasks and not metric.by_series]
