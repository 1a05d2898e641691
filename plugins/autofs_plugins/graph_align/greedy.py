"""Greedy maximisation of the alignment between the chosen columns' kernel and a target's."""

from __future__ import annotations

import time

import numpy as np

_WEAK = 0.4


def align(x: np.ndarray, target: np.ndarray, k: int, deadline: float) -> tuple[np.ndarray, list[float]]:
    """Add, ``k`` times, the column that maximises Σⱼ‖Fᵀxⱼ‖² / √(Σᵢⱼ(xᵢ·xⱼ)²) over the chosen set.

    Returns all columns in order, those left over by their last gain, and the alignment after each choice,
    which dividing by ‖FᵀF‖ puts between 0 and 1. Columns that F explains far less well than the best one wait
    until the others are taken.
    """
    relevance = np.asarray(np.sum((x.T @ target) ** 2, axis=1, dtype=np.float64))
    relevance /= np.linalg.norm(target.T @ target) or 1
    squares = np.einsum("ij,ij->j", x, x, dtype=np.float64) + 1e-30
    # The ratio alone would sooner add a faint column of noise than a second one that carries the structure.
    weak = relevance / squares < _WEAK * np.max(relevance / squares)
    # What each column would add under the root.
    overlap = squares**2
    explained = redundancy = 0.0
    chosen: list[int] = []
    history: list[float] = []
    while True:
        gain = (explained + relevance) / np.sqrt(redundancy + overlap)
        rank = gain - weak
        rank[chosen] = -np.inf
        if len(chosen) == k or (chosen and time.monotonic() > deadline):
            rest = np.argsort(-rank, kind="stable")[: len(gain) - len(chosen)]
            return np.concatenate([chosen, rest]), history
        best = int(rank.argmax())
        chosen.append(best)
        history.append(float(gain[best]))
        explained += relevance[best]
        redundancy += overlap[best]
        overlap += 2 * (np.ascontiguousarray(x[:, best]) @ x).astype(np.float64) ** 2
