"""Asking a fitted evaluator for predictions."""

from __future__ import annotations

from typing import Any

import numpy as np

from autofs.terms import Task


def predict_with(estimator: Any, x: Any, task: Task, classes: int) -> np.ndarray:
    """Numbers, or a probability for every class, those that the training rows lacked included."""
    if task in ("regression", "clustering"):
        prediction = np.asarray(estimator.predict(x), dtype=float)
        return prediction.ravel() if task == "regression" else prediction
    probabilities = np.asarray(estimator.predict_proba(x), dtype=float)
    if probabilities.shape[1] == classes:
        return probabilities
    complete = np.zeros((len(probabilities), classes))
    complete[:, np.asarray(estimator.classes_, dtype=int)] = probabilities
    return complete
