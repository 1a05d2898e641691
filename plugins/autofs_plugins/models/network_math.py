"""Many networks of two hidden layers, trained side by side so that one matrix product serves them all.

``layers`` holds weights and biases in turn, each with one entry for each network. With ``shares``, the outputs are
the chances of classes. Otherwise they are standardised numbers.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

_WIDTH, _BATCH, _EPOCHS = 64, 128, 30
_FEWEST_STEPS, _MOST_STEPS = 240, 2400
_RATE, _DECAY = 0.01, 0.1
_CHECKS, _PATIENCE, _MOST_CHECKED = 20, 3, 1500

Layers = list[np.ndarray]


def predict(layers: Layers, x: np.ndarray, shares: bool) -> np.ndarray:
    return _forward(layers, x, shares)[-1]


def train(
    x: np.ndarray, y: np.ndarray, rows: Sequence[np.ndarray], shares: bool, seed: int, deadline: float
) -> Layers:
    """One network for each set of ``rows``, by AdamW. Each keeps its best state on a tenth of its own rows."""
    random, x, y = np.random.default_rng(seed), x.astype(np.float32), y.astype(np.float32)
    steps = int(np.clip(_EPOCHS * len(x) / _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    shuffled = [random.permutation(own) for own in rows]
    cuts = [min(len(own) // 10, _MOST_CHECKED) for own in shuffled]
    pairs = list(zip(shuffled, cuts, strict=True))
    checked = np.stack([np.resize(own[: max(cut, 1)], max(*cuts, 1)) for own, cut in pairs])
    batches = np.stack([random.choice(own[cut:], (steps, _BATCH)) for own, cut in pairs], axis=1)
    layers = _initial(len(rows), x.shape[1], y.shape[1], random)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    averaged, best = ([layer.copy() for layer in layers] for _ in range(2))
    least, idle = np.full(len(rows), np.inf), np.zeros(len(rows))
    for step, batch in enumerate(batches, 1):
        rate = float(_RATE * (1 - 0.9 * step / steps) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
        gradients = _gradients(layers, x[batch], y[batch], shares)
        for layer, gradient, mean, square, average in zip(
            layers, gradients, means, squares, averaged, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer -= rate * (mean / (np.sqrt(square) + 1e-7) + _DECAY * layer)
            # A running mean of the weights predicts better than the last of them.
            average += max(0.01, 8 / (step + 7)) * (layer - average)
        if step % (steps // _CHECKS) == 0:
            errors = ((predict(averaged, x[checked], shares) - y[checked]) ** 2).mean(axis=(1, 2))
            better = (errors < least) & (idle < _PATIENCE)
            least, idle = np.where(better, errors, least), np.where(better, 0, idle + 1)
            for kept, average in zip(best, averaged, strict=True):
                kept[better] = average[better]
            if idle.min() >= _PATIENCE or time.monotonic() > deadline:
                break
    return best


def _initial(count: int, inputs: int, outputs: int, random: np.random.Generator) -> Layers:
    layers = []
    for wide, high in ((inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, outputs)):
        layers += [random.normal(0, wide**-0.5, (count, wide, high)), random.normal(0, 0.1, (count, 1, high))]
    return [layer.astype(np.float32) for layer in layers]


def _forward(layers: Layers, x: np.ndarray, shares: bool) -> list[np.ndarray]:
    first = np.maximum(x @ layers[0] + layers[1], 0)
    second = np.maximum(first @ layers[2] + layers[3], 0)
    output = second @ layers[4] + layers[5]
    if shares:
        output = expit(output) if output.shape[-1] == 1 else softmax(output, axis=-1)
    return [x, first, second, output]


def _gradients(layers: Layers, x: np.ndarray, y: np.ndarray, shares: bool) -> Layers:
    *inputs, output = _forward(layers, x, shares)
    # Under squared error and cross-entropy alike, the gradient at the output is the error itself.
    error, gradients = (output - y) / _BATCH, []
    for depth in (2, 1, 0):
        gradients += [error.sum(axis=1, keepdims=True), inputs[depth].swapaxes(1, 2) @ error]
        if depth:
            error = (error @ layers[2 * depth].swapaxes(1, 2)) * (inputs[depth] > 0)
    return gradients[::-1]
