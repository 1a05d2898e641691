"""Many networks of two hidden layers, trained side by side so that one matrix product serves them all.

``layers`` holds weights and biases in turn, each with one entry for each network. With ``shares``, the outputs are
the chances of classes. Otherwise they are standardised numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, softmax

from autofs_plugins._adam import Adam

_WIDTH, _BATCH, _EPOCHS = 64, 128, 30
_FEWEST_STEPS, _MOST_STEPS = 240, 1200
_RATE, _DECAY = 0.01, 0.1
_CHECKS, _PATIENCE, _MOST_CHECKED = 20, 3, 1500

Layers = list[np.ndarray]


def predict(layers: Layers, x: np.ndarray, shares: bool) -> np.ndarray:
    return _forward(layers, x, shares)[-1]


def train(
    x: np.ndarray,
    y: np.ndarray,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    shares: bool,
    seed: int,
    spent: Callable[[], float],
) -> Layers:
    """One network for each split, by AdamW. It trains on the first rows, and keeps its best state on the second."""
    random, x, y = np.random.default_rng(seed), x.astype(np.float32), y.astype(np.float32)
    steps = int(np.clip(_EPOCHS * len(x) / _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    most = min(_MOST_CHECKED, max(len(check) for _, check in splits))
    checked = np.stack([np.resize(check, most) for _, check in splits])
    batches = np.stack([random.choice(own, (steps, _BATCH)) for own, _ in splits], axis=1)
    layers = _initial(len(splits), x.shape[1], y.shape[1], random)
    adams = [Adam(layer, 1.0, beta2=0.99) for layer in layers]
    averaged, best = ([layer.copy() for layer in layers] for _ in range(2))
    least, idle = np.full(len(splits), np.inf), np.zeros(len(splits))
    for step, batch in enumerate(batches, 1):
        rate, gradients = _RATE * (1 - 0.9 * step / steps), _gradients(layers, x[batch], y[batch], shares)
        for layer, gradient, adam, average in zip(layers, gradients, adams, averaged, strict=True):
            layer -= rate * (adam.step(gradient) + _DECAY * layer)
            # A running mean of the weights predicts better than the last of them.
            average += max(0.01, 8 / (step + 7)) * (layer - average)
        if step % (steps // _CHECKS) == 0:
            errors = ((predict(averaged, x[checked], shares) - y[checked]) ** 2).mean(axis=(1, 2))
            better = (errors < least) & (idle < _PATIENCE)
            least, idle = np.where(better, errors, least), np.where(better, 0, idle + 1)
            for kept, average in zip(best, averaged, strict=True):
                kept[better] = average[better]
            if idle.min() >= _PATIENCE or spent() >= 1:
                break
    return best


def _initial(count: int, inputs: int, outputs: int, random: np.random.Generator) -> Layers:
    layers = []
    for wide, high in ((inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, outputs)):
        layers += [random.normal(0, wide**-0.5, (count, wide, high)), random.normal(0, 0.1, (count, 1, high))]
    return [layer.astype(np.float32) for layer in layers]


def _forward(layers: Layers, x: np.ndarray, shares: bool) -> list[np.ndarray]:
    values = [x]
    for depth in (0, 1, 2):
        sums = values[-1] @ layers[2 * depth]
        sums += layers[2 * depth + 1]
        values.append(np.maximum(sums, 0, out=sums) if depth < 2 else sums)
    if shares:
        values[-1] = expit(sums) if sums.shape[-1] == 1 else softmax(sums, axis=-1)
    return values


def _gradients(layers: Layers, x: np.ndarray, y: np.ndarray, shares: bool) -> Layers:
    *inputs, output = _forward(layers, x, shares)
    # Under squared error and cross-entropy alike, the gradient at the output is the error itself.
    error, gradients, ones = (output - y) / _BATCH, [], np.ones((1, _BATCH), np.float32)
    for depth in (2, 1, 0):
        gradients += [ones @ error, inputs[depth].swapaxes(1, 2) @ error]
        if depth:
            back = np.ascontiguousarray(layers[2 * depth].swapaxes(1, 2))
            # NumPy's matrix product is slow for a single output.
            error = error * back if error.shape[-1] == 1 else error @ back
            error *= inputs[depth] > 0
    return gradients[::-1]
