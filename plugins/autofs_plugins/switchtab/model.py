"""Trained networks applied to a table, in NumPy and float64: no torch, and the same result in any batch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from autofs_plugins.switchtab import network
from autofs_plugins.switchtab.columns import BLOCK_CELLS, Coding
from autofs_plugins.switchtab.network import Weights

PARTS = ("head", "salient", "mutual")


def block_rows(weights: Weights, coding: Coding) -> int:
    """How many rows go through a network at once. Attention grows with the square of the columns."""
    if "position" in weights:
        return max(8, BLOCK_CELLS // (4 * coding.width * max(coding.width, 48)))
    return int(np.clip(BLOCK_CELLS // coding.width, 16, 2_048))


def run(
    weights: Weights, frame: pl.DataFrame, coding: Coding, part: str, blend: np.ndarray | None = None
) -> np.ndarray:
    """One row of outputs for each row of the frame: the members' outputs times ``blend``, summed."""
    size = block_rows(weights, coding)
    result = np.empty((frame.height, weights["predict.bias" if part == "head" else f"{part}.bias"].shape[1]))
    for start in range(0, frame.height, size):
        cells = network.network_input(coding.encode(frame.slice(start, size)), coding)
        outputs = network.infer(weights, cells, part)
        result[start : start + size] = (outputs[0] if blend is None else np.tensordot(blend, outputs, 1)).T
    return result


@dataclass(frozen=True)
class Head:
    """Supervised networks. A row of ``targets`` is a member's target centre and scale, and its row count."""

    weights: Weights
    targets: np.ndarray

    @staticmethod
    def join(heads: list[Head]) -> Head:
        return Head(network.stack([h.weights for h in heads]), np.concatenate([h.targets for h in heads]))

    def member(self, index: int) -> Head:
        return Head(network.members_of(self.weights, [index]), self.targets[[index]])

    def output(self, frame: pl.DataFrame, coding: Coding) -> np.ndarray:
        """The mean logits or prediction. With folds in time, members that saw more rows count for more."""
        centre, scale, rows = self.targets.T
        share = rows / rows.sum()
        result = run(self.weights, frame, coding, "head", share * scale)
        result += share @ centre
        return result


@dataclass(frozen=True)
class Model:
    """All that a fit learned. ``named`` says that the training table had names of its own for ``columns``."""

    columns: list[str]
    named: bool
    coding: Coding
    parts: list[str]
    classes: list[str]
    autoencoder: Weights
    head: Head | None

    def features(self, frame: pl.DataFrame, out_of_fold: np.ndarray | None = None) -> np.ndarray:
        """The parts side by side. For training rows, ``out_of_fold`` stands in for the head's output."""
        blocks = [run(self.autoencoder, frame, self.coding, part) for part in self.parts if part != "head"]
        if self.head:
            output = self.head.output(frame, self.coding) if out_of_fold is None else out_of_fold
            blocks.insert(0, softmax(output, axis=1)[:, len(self.classes) == 2 :] if self.classes else output)
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def described(self) -> list[tuple[str, str]]:
        """The name and the meaning of each feature."""
        columns = []
        if self.head and not self.classes:
            columns.append(("prediction", "the target as predicted by SwitchTab's head, out of fold"))
        elif self.head:
            columns += [
                (f"probability_{label}", f"the probability of {label} from SwitchTab's head, out of fold")
                for label in self.classes[len(self.classes) == 2 :]
            ]
        for part in self.parts[bool(self.head) :]:
            size = self.autoencoder[f"{part}.bias"].shape[1]
            columns += [
                (f"{part}_{i}", f"{part} feature {i} of {size} from SwitchTab, learned without labels")
                for i in range(1, size + 1)
            ]
        return columns

    def get_state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in ("parts", "classes", "columns", "named")}
        state["targets"] = self.head.targets if self.head else None
        head = self.head.weights if self.head else {}
        for group, values in (
            ("coding", vars(self.coding)),
            ("autoencoder", self.autoencoder),
            ("head", head),
        ):
            state |= {f"{group}.{name}": value for name, value in values.items()}
        # As pairs, since the order of the columns matters and JSON objects need not keep it.
        state["coding.levels"] = [[name, levels] for name, levels in self.coding.levels.items()]
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Model:
        def group(name: str) -> dict[str, Any]:
            return {
                key.partition(".")[2]: value for key, value in state.items() if key.startswith(f"{name}.")
            }

        coding = group("coding")
        coding["levels"] = dict(coding["levels"])
        columns, parts, classes = (list(state[name]) for name in ("columns", "parts", "classes"))
        head = Head(group("head"), state["targets"]) if "head" in parts else None
        return cls(columns, state["named"], Coding(**coding), parts, classes, group("autoencoder"), head)
