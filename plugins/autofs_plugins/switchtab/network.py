"""The network as pure functions of its weights, written once for torch (training) and NumPy (inference).

Several networks run side by side: every weight and activation has a leading axis of members. Rows lie along
the last axis, which keeps the many small per-column products contiguous.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from autofs_plugins.switchtab.columns import Cells, Coding
from autofs_plugins.switchtab.waves import (
    COLUMN_WAVES,
    JOINT_WAVES,
    Detail,
    column_frequencies,
    joint_frequencies,
)

Weights = dict[str, Any]

TRANSFORMER_LAYERS = 3
ATTENTION_HEADS = 2
TRANSFORMER_TOKEN = 16
MLP_TOKEN = 4
MLP_LAYERS = 2
# Periodic embeddings cost more than the rest of the network on a wide table, and overfit there.
MAX_PERIODIC_COLUMNS = 100
REBUILT_LEVELS = 8


@dataclass(frozen=True)
class Ops:
    """The few operations that NumPy and torch spell differently."""

    affine: Callable[[Any, Any, Any], Any]
    multiply_add: Callable[[Any, Any, Any], Any]
    cos: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]
    activate: Callable[[Any], Any]
    softmax: Callable[[Any, int], Any]
    concat: Callable[[list[Any], int], Any]
    lookup: Callable[[Any, Any], Any]


NUMPY = Ops(
    affine=lambda bias, weight, x: weight @ x + bias,
    multiply_add=lambda bias, weight, x: weight * x + bias,
    cos=np.cos,
    sigmoid=expit,
    activate=lambda x: x * expit(x),
    softmax=softmax,
    concat=np.concatenate,
    lookup=lambda table, codes: np.take_along_axis(table, codes, axis=2),
)


@dataclass(frozen=True)
class Shape:
    """The sizes that the user chooses. ``outputs`` is 0 for a network with no head."""

    encoder: str
    width: int
    salient: int
    mutual: int
    outputs: int = 0


def is_periodic(coding: Coding) -> bool:
    return 0 < len(coding.centre) <= MAX_PERIODIC_COLUMNS


def initial_weights(
    coding: Coding, shape: Shape, rng: np.random.Generator, detail: Detail | None = None
) -> Weights:
    """One member's random weights. The head starts at zero, so an untrained network predicts a constant."""
    weights: Weights = {}

    def dense(name: str, outputs: int, inputs: int, gain: float = 1.0) -> None:
        weights[f"{name}.weight"] = rng.uniform(-1, 1, (outputs, inputs)) * gain / math.sqrt(inputs)
        weights[f"{name}.bias"] = np.zeros((outputs, 1))

    numbers, categories = len(coding.centre), len(coding.level_counts)
    transformer = shape.encoder == "transformer"
    token = TRANSFORMER_TOKEN if transformer else MLP_TOKEN
    periodic = is_periodic(coding)
    joint = JOINT_WAVES if periodic and not transformer else 0
    detail = detail or Detail.smooth(numbers)
    if periodic:
        frequency = column_frequencies(detail, rng)
        weights["frequency"] = frequency[:, :, None]
        weights["phase"] = rng.uniform(-np.pi, np.pi, (*frequency.shape, 1))
        weights["mix"] = rng.normal(0, 0.3, (numbers, token - 1, COLUMN_WAVES)) / frequency[:, None] ** 0.3
    if joint:
        weights["joint.frequency"] = joint_frequencies(detail, rng)
        weights["joint.phase"] = rng.uniform(-np.pi, np.pi, (joint, 1))
    if categories:
        weights["levels"] = rng.normal(0, 0.1, (token, sum(coding.level_counts)))
    if transformer:
        weights["position"] = rng.normal(0, 0.5, (token, numbers + categories, 1))
        for layer in range(TRANSFORMER_LAYERS):
            dense(f"attend{layer}", 3 * token, token)
            dense(f"merge{layer}", token, token, 0.5)
            dense(f"widen{layer}", 2 * token, token)
            dense(f"narrow{layer}", token, 2 * token, 0.5)
        dense("encode0", shape.width, token * (numbers + categories))
    else:
        dense("encode0", shape.width, numbers * (token if periodic else 1) + categories * token + joint, 1.7)
        for layer in range(1, MLP_LAYERS):
            dense(f"encode{layer}", shape.width, shape.width, 1.7)
    dense("salient", shape.salient, shape.width)
    dense("mutual", shape.mutual, shape.width)
    dense("decode", numbers + len(rebuilt_levels(coding)[0]), shape.mutual + shape.salient)
    if shape.outputs:
        dense("head", shape.width // 2, shape.width, 1.7)
        dense("predict", shape.outputs, shape.width // 2, 0.0)
    return {name: value[None].astype(np.float32) for name, value in weights.items()}


def network_input(cells: Cells, coding: Coding) -> Cells:
    """Turn each category's codes into positions in the one table of embeddings."""
    starts = np.cumsum([0, *coding.level_counts], dtype=np.int64)[:-1]
    return Cells(cells.numbers, cells.codes + starts[:, None])


def rebuilt_levels(coding: Coding) -> tuple[np.ndarray, np.ndarray]:
    """The category and the code of each indicator that the decoder rebuilds: the commonest values."""
    pairs = [
        (column, code)
        for column, count in enumerate(coding.level_counts)
        for code in range(min(1, count - 1), min(count, REBUILT_LEVELS + 1))
    ]
    columns, codes = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return columns, codes


def clean_rows(cells: Cells, coding: Coding) -> np.ndarray:
    """What the decoder should give: min-max scaled numbers, then the indicators."""
    span = np.where(coding.high > coding.low, coding.high - coding.low, 1.0).astype(np.float32)
    numbers = (cells.numbers - coding.low.astype(np.float32)[:, None]) / span[:, None]
    columns, codes = rebuilt_levels(coding)
    return np.concatenate([numbers, cells.codes[columns] == codes[:, None]])


def corrupt(cells: Cells, share: float, rng: np.random.Generator) -> Cells:
    """Replace ``share`` of the cells, each by its column's value in a random row."""

    def replace(block: np.ndarray) -> np.ndarray:
        rows = block.shape[1]
        hit = np.flatnonzero(rng.random(block.size, np.float32) < share)
        result = block.flatten()
        result[hit] = result[hit - hit % rows + rng.integers(rows, size=len(hit))]
        return result.reshape(block.shape)

    return Cells(replace(cells.numbers), replace(cells.codes))


def _dense(ops: Ops, w: Weights, name: str, x: Any) -> Any:
    return ops.affine(w[f"{name}.bias"], w[f"{name}.weight"], x)


def encode(ops: Ops, w: Weights, cells: Cells) -> Any:
    """z = f(x), of shape (members, width, rows)."""
    members, _, rows = cells.numbers.shape
    numbers, waves, levels = cells.numbers[:, :, None], None, None
    if "frequency" in w:
        waves = w["mix"] @ ops.cos(ops.multiply_add(w["phase"], w["frequency"], numbers))
    if "levels" in w:
        levels = ops.lookup(w["levels"], cells.codes.reshape(members, 1, -1))
    if "position" in w:
        tokens = [] if waves is None else [ops.concat([numbers, waves], 2).swapaxes(1, 2)]
        if levels is not None:
            tokens.append(levels.reshape(members, TRANSFORMER_TOKEN, -1, rows))
        parts = [_transform(ops, w, ops.concat(tokens, 2) + w["position"])]
    else:
        parts = [cells.numbers, *(part for part in (waves, levels) if part is not None)]
        if "joint.phase" in w:
            parts.append(ops.cos(ops.affine(w["joint.phase"], w["joint.frequency"], cells.numbers)))
    z = ops.concat([part.reshape(members, -1, rows) for part in parts if part.shape[1]], 1)
    layer = 0
    while f"encode{layer}.weight" in w:
        z = ops.activate(_dense(ops, w, f"encode{layer}", z))
        layer += 1
    return z


def _transform(ops: Ops, w: Weights, tokens: Any) -> Any:
    """Pre-norm transformer layers over one token for each column: (members, token, columns, rows)."""
    members, size, columns, rows = tokens.shape
    part = size // ATTENTION_HEADS
    h = tokens.swapaxes(2, 3).reshape(members, size, -1)
    for layer in range(TRANSFORMER_LAYERS):
        mixed = _dense(ops, w, f"attend{layer}", _normalise(h))
        mixed = mixed.reshape(members, 3, ATTENTION_HEADS, part, rows, columns).swapaxes(3, 4)
        query, key, value = mixed[:, 0], mixed[:, 1], mixed[:, 2]
        attention = ops.softmax((query / math.sqrt(part)).swapaxes(3, 4) @ key, -1)
        heard = (value @ attention.swapaxes(3, 4)).swapaxes(2, 3).reshape(members, size, -1)
        h = h + _dense(ops, w, f"merge{layer}", heard)
        h = h + _dense(ops, w, f"narrow{layer}", ops.activate(_dense(ops, w, f"widen{layer}", _normalise(h))))
    return h.reshape(members, size, rows, columns).swapaxes(2, 3)


def _normalise(h: Any) -> Any:
    centred = h - h.mean(axis=1, keepdims=True)
    return centred * ((centred * centred).mean(axis=1, keepdims=True) + 1e-5) ** -0.5


def infer(w: Weights, cells: Cells, part: str) -> np.ndarray:
    """Every member's ``"head"``, ``"salient"`` or ``"mutual"`` output for the same rows, in float64."""
    outputs = []
    for member in range(len(w["encode0.bias"])):
        own = members_of(w, [member])
        z = encode(NUMPY, own, Cells(cells.numbers[None], cells.codes[None]))
        outputs.append(predict(NUMPY, own, z) if part == "head" else project(NUMPY, own, z, part))
    return np.concatenate(outputs)


def members_of(w: Weights, members: list[int]) -> Weights:
    return {name: value[members].astype(np.float64) for name, value in w.items()}


def stack(networks: list[Weights]) -> Weights:
    return {name: np.concatenate([w[name] for w in networks]) for name in networks[0]}


def project(ops: Ops, w: Weights, z: Any, part: str) -> Any:
    """m = p_m(z) for ``"mutual"``, and s = p_s(z) for ``"salient"``."""
    return ops.sigmoid(_dense(ops, w, part, z))


def decode(ops: Ops, w: Weights, mutual: Any, salient: Any) -> Any:
    """d(m ⊕ s). The input is centred, so that the bias alone gives the mean row."""
    return ops.sigmoid(_dense(ops, w, "decode", ops.concat([mutual, salient], 1) - 0.5))


def predict(ops: Ops, w: Weights, z: Any) -> Any:
    """The head: logits, or the standardised target."""
    return _dense(ops, w, "predict", ops.activate(_dense(ops, w, "head", z)))


def partners(ops: Ops, x: Any) -> Any:
    """Pair the two halves of a batch: each row gives way to the one half a batch away."""
    half = x.shape[2] // 2
    return ops.concat([x[:, :, half:], x[:, :, :half]], 2)


def reconstruction_loss(ops: Ops, w: Weights, z: Any, clean: Any, switching: bool) -> Any:
    """Each member's MSE(x₁, d(m₁, s₁)) + MSE(x₂, d(m₂, s₂)) + MSE(x₁, d(m₂, s₁)) + MSE(x₂, d(m₁, s₂))."""
    mutual, salient = project(ops, w, z, "mutual"), project(ops, w, z, "salient")
    errors = (decode(ops, w, mutual, salient) - clean) ** 2
    if switching:
        errors = errors + (decode(ops, w, partners(ops, mutual), salient) - clean) ** 2
    return 2 * errors.mean(axis=(1, 2))
